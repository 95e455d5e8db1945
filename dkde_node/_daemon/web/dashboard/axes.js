// The frame of a plot: its two scales, with their grid lines, numbers and titles.

import { svg } from "./elements.js";
import { Scale, widthOf } from "./scale.js";

const BOTTOM_PX = 46;
const TITLE_CHARS = 36;

/** Each axis is a column and its range. `top` and `right` are the pixels to leave free. */
export function frame(size, across, up, { top, right }) {
  const y = new Scale(up.column, up.range, [size.height - BOTTOM_PX, top]);
  const rows = y.ticks(40);
  const x = new Scale(across.column, across.range, [widthOf(rows) + 32, size.width - right]);
  const marks = svg("g", { class: "axes" });
  for (const { value, text } of x.ticks(52, true)) {
    const at = x.pixel(value);
    marks.append(
      svg("line", { x1: at, x2: at, y1: y.from, y2: y.to }),
      svg("text", { class: "x-tick", x: at, y: y.from + 18 }, text),
    );
  }
  marks.append(...rules(rows, x, y));
  const upright = `translate(11 ${(y.from + y.to) / 2}) rotate(-90)`;
  marks.append(
    svg("path", { d: `M${x.from} ${y.to}V${y.from}H${x.to}` }),
    svg("text", { class: "title", x: (x.from + x.to) / 2, y: y.from + 40 }, title(x.column)),
    svg("text", { class: "title", transform: upright }, title(y.column)),
  );
  return { x, y, marks };
}

/** A line across the plot for each tick of `y`, with its number. */
export function* rules(ticks, x, y) {
  for (const { value, text } of ticks) {
    const at = y.pixel(value);
    yield svg("line", { x1: x.from, x2: x.to, y1: at, y2: at });
    yield svg("text", { class: "y-tick", x: x.from - 8, y: at }, text);
  }
}

/** The range that holds every side's grid on an axis. */
export function extent(sides, axis) {
  const ends = sides.flatMap(({ axes }) => [axes[axis][0], axes[axis].at(-1)]);
  return [Math.min(...ends), Math.max(...ends)];
}

export const polyline = (points) =>
  `M${points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}`;

function title({ name, scale, period, hidesScale }) {
  const short = name.length > TITLE_CHARS ? `${name.slice(0, TITLE_CHARS)}…` : name;
  if (hidesScale) return short;
  return short + (scale === "log" ? " (log scale)" : period ? " (wraps around)" : "");
}
