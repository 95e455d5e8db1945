// One column: each side's density as a curve, with the first side's quantiles.

import { extent, frame, polyline } from "../axes.js";
import { svg } from "../elements.js";
import { LEVELS } from "./figures.js";
import { levelName } from "../format.js";
import { Scale } from "../scale.js";

const MARKED = [0.5, 0.9, 0.99];
const NAME_PX = 30;

export function curve(size, [column], sides) {
  const across = { column, range: extent(sides, 0) };
  const unit = new Scale(column, across.range, [0, 1]);
  const heights = sides.map(({ axes, pdf }) => pdf.map((p, at) => p * unit.stretch(axes[0][at])));
  const up = {
    column: { name: unit.isLog ? "density per decade" : "density" },
    range: [0, 1.06 * Math.max(...heights.flat())],
  };
  const { x, y, marks } = frame(size, across, up, { top: 22, right: 18 });

  const shapes = sides.map(({ scope, axes: [values] }, side) => {
    const points = values.map((value, at) => [x.pixel(value), y.pixel(heights[side][at])]);
    return hill(scope, points, [[points.at(-1)[0], y.from], [points[0][0], y.from]]);
  });
  return {
    x,
    y,
    parts: [marks, ...shapes, ...quantileLines(sides[0].quantiles[0], x, y)],
    describe: (left) => `${column.name} ${x.textAt(left)}`,
  };
}

/** A line through the points, over an area that the `base` points close. */
export function hill(scope, points, base) {
  return svg(
    "g",
    { class: `hill ${scope}` },
    svg("path", { class: "area", d: `${polyline([...points, ...base])}Z` }),
    svg("path", { class: "line", d: polyline(points) }),
  );
}

function* quantileLines(values, x, y) {
  let taken = -Infinity;
  for (const level of MARKED) {
    const at = x.pixel(values[LEVELS.indexOf(level)]);
    if (at < taken + NAME_PX || at < x.from || at > x.to) continue;
    taken = at;
    yield svg(
      "g",
      { class: "quantile" },
      svg("line", { x1: at, x2: at, y1: y.from, y2: y.to }),
      svg("text", { x: at, y: y.to - 7 }, levelName(level)),
    );
  }
}
