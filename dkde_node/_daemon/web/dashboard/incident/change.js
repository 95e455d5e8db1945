// How a series has changed between two spans, and whether by more than chance.
// A side has a `count`, and `values` at each of the LEVELS.

import { levelName, number } from "../format.js";

export const LEVELS = [
  0, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.97, 0.98, 0.985, 0.99, 0.995, 0.998, 0.999, 1,
];
const JUDGED = [0.5, 0.9, 0.99, 0.999];
export const FEWEST_ROWS = 30;
const FEWEST_BEYOND = 3; // rows above a quantile, for it to be judged
const LEAST_EVIDENCE = 10; // as a log of odds; chance gives that once in about 100,000 tests
const LEAST_SIZE = Math.log(1.1);

export const at = (side, level) => side.values[LEVELS.indexOf(level)];

/** The quantile that has surely moved the most, a rise before a fall; or else p99, not sure. */
export function changeOf(now, before) {
  const rows = Math.min(now.count, before.count);
  const moves = JUDGED.map((level) => moveOf(level, now, before));
  const sure = moves.filter((move) => move.isSure);
  // A large move of a few rows matters less than the same move of many.
  const weight = ({ size }) => (size > 0 ? size : -size / 1000) * Math.log10(rows);
  const worst = sure.toSorted((first, second) => weight(second) - weight(first))[0];
  if (!worst) return { ...moves[JUDGED.indexOf(0.99)], score: 0 };
  // The lowest quantile that tells the same story speaks of the most rows.
  return { ...sure.find((move) => weight(move) >= 0.7 * weight(worst)), score: weight(worst) };
}

export function moveOf(level, now, before) {
  const [to, from] = [at(now, level), at(before, level)];
  const isRatio = at(now, 0.01) >= 0 && at(before, 0.01) >= 0 && to > 0 && from > 0;
  const spread = at(before, 0.9) - at(before, 0.1) || Math.abs(from) || Math.abs(to) || 1;
  const size = isRatio
    ? Math.log(to / from)
    : Math.sign(to - from) * Math.log1p(Math.abs(to - from) / spread);
  const rows = Math.min(now.count, before.count);
  const between = [0.1, 0.5, 0.9].map((part) => from + part * (to - from));
  const isSure =
    rows >= Math.max(FEWEST_ROWS, FEWEST_BEYOND / (1 - level)) &&
    Math.abs(size) >= LEAST_SIZE &&
    between.some((value) => evidence(now, before, value) >= LEAST_EVIDENCE);
  const text = isRatio ? ratio(to / from) : gap(to - from);
  return { name: levelName(level), size, isSure, text };
}

const sign = (value) => (value > 0 ? "+" : value < 0 ? "−" : "");
const gap = (difference) => sign(difference) + number(Math.abs(difference));

export function ratio(factor) {
  if (factor >= 2) return `×${number(Number(factor.toPrecision(2)))}`;
  const points = Math.round(100 * (factor - 1));
  return `${sign(points)}${Math.abs(points)}%`;
}

/** The log of how much likelier the two sides' shares above a value are if they truly differ. */
function evidence(first, second, value) {
  const sides = [first, second].map((side) => [side.count, shareAbove(side, value)]);
  const common = sum(sides.map(([rows, share]) => rows * share)) / (first.count + second.count);
  const term = (found, expected) => (found > 0 ? found * Math.log(found / expected) : 0);
  return sum(sides.map(([rows, p]) => rows * (term(p, common) + term(1 - p, 1 - common))));
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** A null bound leaves that side open. */
export const shareIn = (side, { lower, upper }) =>
  shareAbove(side, lower ?? -Infinity) - shareAbove(side, upper ?? Infinity);

function shareAbove({ values }, value) {
  const above = values.findIndex((one) => one > value);
  if (above <= 0) return above ? 0 : 1;
  const part = (value - values[above - 1]) / (values[above] - values[above - 1]);
  return 1 - LEVELS[above - 1] - part * (LEVELS[above] - LEVELS[above - 1]);
}
