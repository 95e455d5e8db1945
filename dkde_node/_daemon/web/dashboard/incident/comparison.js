// A span laid over an earlier one: the two shapes, the two tails, and the figures of both.

import { frame, polyline } from "../axes.js";
import { hill } from "../density/curve.js";
import { byId, fill, html, svg } from "../elements.js";
import { count, levelName, number, period, rate } from "../format.js";
import { innerEdges, sharesOf } from "./bins.js";
import { at, moveOf, ratio } from "./change.js";
import { moveBadge } from "./table.js";

const KINDS = ["picked", "earlier"];
const LISTED = [0.5, 0.9, 0.99, 0.999, 1];
const ROOM = { top: 8, right: 14 };

let shown = null;

export function showComparison(comparison) {
  shown = comparison;
  byId("comparison-card").hidden = !shown;
  if (!shown) return;
  const { now, before, span, earlier } = shown;
  const key = (kind, text) =>
    html("span", { class: kind }, html("i", { class: "swatch stroke" }), text);
  const title = span
    ? [
        key("picked", `This span, ${period(span)}`),
        key("earlier", `Earlier, ${period(earlier)}${before ? "" : ", has no rows"}`),
      ]
    : [key("picked", "At present")];
  fill("comparison-title", ...title);
  showFigures(span ? [now, before] : [now], shown.bins.column);
  draw();
}

new ResizeObserver(draw).observe(byId("comparison"));

function draw() {
  if (!shown || !byId("shape").clientWidth) return;
  const { bins, cdfs } = shown;
  const sides = cdfs.flatMap((side, place) => (side ? [{ kind: KINDS[place], ...side }] : []));
  const across = { column: bins.column, range: [bins.edges[0], bins.edges.at(-1)] };
  for (const [id, plot, name] of [["shape", shapes, "Shapes"], ["tail", tails, "Tails"]]) {
    const size = { width: byId(id).clientWidth, height: byId(id).clientHeight };
    const parts = sides.length ? plot(size, across, bins, sides.toReversed()) : [];
    const label = { role: "img", "aria-label": `${name} of ${bins.column.name}` };
    byId(id).replaceChildren(svg("svg", { ...size, ...label }, ...parts));
  }
}

function shapes(size, across, { edges }, sides) {
  const heights = sides.map(({ cdf }) => sharesOf(cdf).map((share) => 100 * share));
  const up = { column: { name: "% of rows" }, range: [0, 1.06 * Math.max(...heights.flat())] };
  const { x, y, marks } = frame(size, across, up, ROOM);
  const middle = (bin) => (x.pixel(edges[bin]) + x.pixel(edges[bin + 1])) / 2;
  const hills = sides.map(({ kind }, side) => {
    const points = heights[side].map((height, bin) => [middle(bin), y.pixel(height)]);
    return hill(kind, points, [[points.at(-1)[0], y.from], [points[0][0], y.from]]);
  });
  return [marks, ...hills];
}

function tails(size, across, bins, sides) {
  const rows = Math.max(...sides.map((side) => side.count));
  const least = 100 / 10 ** Math.min(Math.max(Math.ceil(Math.log10(rows)), 2), 4);
  const up = { column: { name: "% of rows above", scale: "log", hidesScale: true }, range: [least, 100] };
  const { x, y, marks } = frame(size, across, up, ROOM);
  const lines = sides.map(({ kind, cdf }) => {
    const above = cdf.map((share) => 100 * (1 - share));
    const reach = above.findIndex((share) => share < least) + 1 || above.length;
    const points = innerEdges(bins)
      .slice(0, reach)
      .map((edge, place) => [x.pixel(edge), y.pixel(Math.max(above[place], least))]);
    return svg("path", { class: `line ${kind}`, d: polyline(points) });
  });
  return [marks, ...lines];
}

function showFigures(sides, column) {
  const [now, before] = sides;
  const row = (name, text, change) =>
    html(
      "tr",
      {},
      html("th", {}, name),
      ...sides.map((side) => html("td", {}, side ? text(side) : "–")),
      sides.length > 1 ? html("td", {}, now && before ? change() : "") : "",
    );
  const perSecond = (side) => side.count / (side.end - side.start);
  const quiet = (text) => html("small", {}, text);
  const quantile = (level) =>
    row(
      levelName(level),
      (side) => number(at(side, level), (at(side, 0.9) - at(side, 0.1)) / 10),
      () => {
        const move = moveOf(level, now, before);
        return column.period ? "" : move.isSure ? moveBadge(move, move.text) : quiet(move.text);
      },
    );
  const rows = [...LISTED.map(quantile), row("rows", (side) => count(side.count), () => "")];
  if (sides.length > 1) {
    const change = () => quiet(ratio(perSecond(now) / perSecond(before)));
    rows.push(row("rate", (side) => rate(perSecond(side)), change));
  }
  const names = sides.length > 1 ? ["This span", "Earlier", "Change"] : ["At present"];
  const heads = names.map((name, place) => html("th", { class: KINDS[place] ?? "" }, name));
  const head = html("tr", {}, html("th", { title: column.name }, column.name), ...heads);
  fill("figures", html("thead", {}, head), html("tbody", {}, ...rows));
}
