// Two columns: the first side as shades, the second as outlines, and both in the margins.
// Each shade or outline bounds the densest region that holds some share of the data.

import { extent, frame, polyline } from "../axes.js";
import { levelsHolding, outlines } from "./contours.js";
import { hill } from "./curve.js";
import { svg } from "../elements.js";

const SHADED = [0.99, 0.97, 0.94, 0.9, 0.82, 0.72, 0.61, 0.5, 0.38, 0.26, 0.15, 0.06];
const OUTLINED = [0.9, 0.5];

export function heatMap(size, columns, sides) {
  const margin = size.width < 500 ? 30 : 52;
  const [across, up] = columns.map((column, axis) => ({ column, range: extent(sides, axis) }));
  const { x, y, marks } = frame(size, across, up, { top: margin + 8, right: margin + 8 });
  const layers = sides.map(({ scope, axes: [us, vs], pdf }) => ({
    scope,
    xs: us.map((u) => x.pixel(u)),
    ys: vs.map((v) => y.pixel(v)),
    heights: pdf.map((row, i) => row.map((p, j) => p * x.stretch(us[i]) * y.stretch(vs[j]))),
  }));
  const shades = regions(layers[0], SHADED, "shade");
  shades.forEach((shade, at) => shade.style.setProperty("--heat", at / (SHADED.length - 1)));
  const rings = layers.slice(1).flatMap((layer) => regions(layer, OUTLINED, "ring"));

  function describe(left, top) {
    const point = new DOMPoint(left, top);
    const share = SHADED.findLast((_, at) => shades[at].isPointInFill(point));
    const where = share ? `within the densest ${Math.round(100 * share)}%` : "in the rarest 1%";
    return `${columns[0].name} ${x.textAt(left)}, ${columns[1].name} ${y.textAt(top)}: ${where}`;
  }
  return { x, y, parts: [marks, ...shades, ...rings, ...margins(layers, x, y, margin)], describe };
}

function regions({ scope, xs, ys, heights }, shares, kind) {
  return levelsHolding(heights, shares).map((level, at) => {
    const d = outlines(heights, xs, ys, level).map((loop) => `${polyline(loop)}Z`).join("");
    return svg("path", { class: `${kind} ${scope}`, "data-share": shares[at], d });
  });
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Each column alone, above and beside the map. */
function margins(layers, x, y, depth) {
  const strip = (placesOf, sumsOf, point) => {
    const densities = layers.map((layer) => {
      const [places, sums] = [placesOf(layer), sumsOf(layer)];
      const area = sum(sums) * Math.abs(places.at(-1) - places[0]) || 1;
      return sums.map((value) => value / area);
    });
    const peak = Math.max(...densities.flat()) || 1;
    return layers.map((layer, side) => {
      const places = placesOf(layer);
      const points = places.map((place, at) => point(place, (depth * densities[side][at]) / peak));
      return hill(layer.scope, points, [point(places.at(-1), 0), point(places[0], 0)]);
    });
  };
  const columnSums = ({ ys, heights }) => ys.map((_, j) => sum(heights.map((row) => row[j])));
  const rowSums = ({ heights }) => heights.map(sum);
  return [
    ...strip(({ xs }) => xs, rowSums, (at, rise) => [at, y.to - 5 - rise]),
    ...strip(({ ys }) => ys, columnSums, (at, rise) => [x.to + 5 + rise, at]),
  ];
}
