// Round times to mark on an axis, in the browser's time zone.

import { clock, day } from "../format.js";

const GAP_PX = 76;
const DAY_S = 86400;
const STEPS_S = [1, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

export function timeTicks({ low, high, from, to }) {
  const least_s = ((high - low) * GAP_PX) / (to - from);
  const step = STEPS_S.find((one) => one >= least_s) ?? DAY_S * Math.ceil(least_s / DAY_S);
  const offsetAt = (time) => 60 * new Date(1000 * time).getTimezoneOffset();
  const ticks = [];
  for (let local = step * Math.ceil((low - offsetAt(low)) / step); ; local += step) {
    const value = local + offsetAt(local + offsetAt(low));
    if (value > high) return ticks;
    ticks.push({ value, text: local % DAY_S ? clock(value, step < 60) : day(value) });
  }
}
