// From a column's values to pixels, and round values to mark on the way.

import { number } from "./format.js";

const CHARACTER_PX = 7;

export class Scale {
  /** `low` and `high` are in the column's units, and land on the pixels `from` and `to`. */
  constructor(column, [low, high], [from, to]) {
    Object.assign(this, { column, low, high, from, to, isLog: column.scale === "log" });
    this.start = this.place(low);
    this.span = this.place(high) - this.start || 1;
  }

  place(value) {
    return this.isLog ? Math.log(value) : value;
  }

  pixel(value) {
    return this.from + ((this.place(value) - this.start) / this.span) * (this.to - this.from);
  }

  value(pixel) {
    const place = this.start + ((pixel - this.from) / (this.to - this.from)) * this.span;
    return this.isLog ? Math.exp(place) : place;
  }

  /** Turns a density into one per decade on a log axis, so that equal areas hold equal shares. */
  stretch(value) {
    return this.isLog ? value * Math.LN10 : 1;
  }

  /** The value at a pixel, to the digits that a pixel resolves. */
  textAt(pixel) {
    return number(this.value(pixel), Math.abs(this.value(pixel + 1) - this.value(pixel)));
  }

  /** Marks at least `gap` pixels apart; with `across`, further if their texts need the room. */
  ticks(gap, across = false) {
    const most = Math.max(2, Math.abs(this.to - this.from) / gap);
    const wide = this.isLog && this.high > 10 * this.low;
    const ticks = wide ? decades(this.low, this.high, most) : steps(this, most);
    const needed = widthOf(ticks) + 12;
    return across && needed > gap ? this.ticks(needed) : ticks;
  }
}

export const widthOf = (ticks) =>
  CHARACTER_PX * Math.max(0, ...ticks.map(({ text }) => text.length));

const whole = (first, last) =>
  Array.from({ length: Math.min(last - first + 1, 1000) }, (_, at) => first + at);

function steps({ low, high, column }, most) {
  const least = (high - low) / most;
  const unit = 10 ** Math.floor(Math.log10(least));
  const sizes = column.period
    ? [12, 8, 4, 2].map((parts) => column.period / parts)
    : [1, 2, 5, 10].map((factor) => factor * unit);
  const step = sizes.find((size) => size >= least);
  if (!step) return [{ value: low, text: number(low) }];
  return whole(Math.ceil(low / step - 1e-9), Math.floor(high / step + 1e-9)).map((multiple) => ({
    value: multiple * step,
    text: number(multiple * step, step),
  }));
}

function decades(low, high, most) {
  const room = most / Math.log10(high / low);
  const factors = room >= 3 ? [1, 2, 5] : room >= 1.8 ? [1, 3] : [1];
  return whole(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high)))
    .filter((power) => power % Math.ceil(1 / room) === 0)
    .flatMap((power) => factors.map((factor) => factor * 10 ** power))
    .filter((value) => low <= value && value <= high)
    .map((value) => ({ value, text: number(value) }));
}
