// A distribution over time: a heat map with quantile lines, above a strip of the rate.

import { polyline, rules } from "../axes.js";
import { byId, fill, html, svg } from "../elements.js";
import { counted, levelName, number, period, rate } from "../format.js";
import { Scale, widthOf } from "../scale.js";
import { sharesOf } from "./bins.js";
import { nameOf } from "./odd-nodes.js";
import { Picker } from "./picker.js";
import { timeTicks } from "./time-axis.js";

export const LINES = [0.5, 0.9, 0.99];
const SHADES = 14;
const FEWEST_IN_A_CELL = 0.3; // rows; less is only the edge of a kernel
const [TOP_PX, STRIP_PX, BOTTOM_PX, RIGHT_PX] = [22, 34, 22, 34];
const NAME_PX = 13;

const box = byId("timeline");
const picker = new Picker(box, describe);
let shown = null;

export function showTimeline(timeline) {
  shown = timeline;
  draw();
}

new ResizeObserver(draw).observe(box);

function draw() {
  const size = { width: box.clientWidth, height: box.clientHeight };
  if (!shown?.lines || !size.width) {
    picker.attach(null);
    fill("timeline-legend");
    return box.replaceChildren(html("p", {}, "No rows in this stretch of time."));
  }
  const { range, bins, lines, heat, span, earlier, odd } = shown;
  const floor = size.height - BOTTOM_PX;
  const ends = [bins.edges[0], bins.edges.at(-1)];
  const y = new Scale(bins.column, ends, [floor - STRIP_PX - 14, TOP_PX]);
  const rows = y.ticks(30);
  const peak = Math.max(...lines.map(rateOf));
  const left = widthOf([...rows, { text: rate(peak) }]) + 12;
  const x = new Scale({}, [range.start, range.end], [left, size.width - RIGHT_PX]);
  const across = ({ start, end }) => [start, end].map((time) => within(x, x.pixel(time)));

  const bars = lines.map((step) => {
    const [from, to] = across(step);
    return `M${from} ${floor}V${floor - (STRIP_PX * rateOf(step)) / peak}H${to}V${floor}Z`;
  });
  const bands = [band("earlier", earlier, across, floor), band("picked", span, across, floor)];
  const cursor = svg("rect", { class: "cursor", y: TOP_PX, height: floor - TOP_PX, width: 0 });
  const parts = [
    axes(x, y, rows, floor),
    svg("text", { class: "y-tick rate", x: left - 8, y: floor - STRIP_PX + 6 }, rate(peak)),
    svg("text", { class: "column", y: 11 }, bins.column.name.slice(0, Math.max(left / 7, 6))),
    ...bands,
    ...shades(heat, bins, across, y),
    svg("path", { class: "bars", d: bars.join("") }),
    ...(bins.column.period ? [] : quantileLines(lines, across, x, y)),
    ...onsets(odd, x, floor),
    cursor,
  ];
  box.replaceChildren(svg("svg", { ...size, "aria-hidden": "true" }, ...parts));
  picker.attach({ steps: lines, x, across, cursor, length_s: shown.length_s });
  const key = (kind, text) => html("span", {}, html("i", { class: `swatch ${kind}` }), text);
  fill("timeline-legend", key("shade cluster", "rare to common"), key("bars", "rate"));
}

const rateOf = ({ count, start, end }) => count / (end - start);
const within = ({ from, to }, pixel) =>
  Number(Math.min(Math.max(pixel, Math.min(from, to)), Math.max(from, to)).toFixed(1));

function axes(x, y, rows, floor) {
  const marks = svg("g", { class: "axes" }, svg("path", { d: `M${x.from} ${floor}H${x.to}` }));
  for (const { value, text } of timeTicks(x)) {
    const at = x.pixel(value);
    marks.append(
      svg("line", { x1: at, x2: at, y1: floor + 4, y2: y.to }),
      svg("text", { class: "x-tick", x: at, y: floor + 17 }, text),
    );
  }
  marks.append(...rules(rows, x, y));
  return marks;
}

/** A cell's shade is its share of its step's rows. Its root is taken, so that a thin tail shows. */
function shades(steps, { edges }, across, y) {
  const held = steps.filter((step) => step.cdf).map((step) => [step, sharesOf(step.cdf)]);
  const peaks = held.map(([, shares]) => Math.max(...shares)).sort((a, b) => a - b);
  const usual = peaks[Math.floor(0.8 * peaks.length)];
  const paths = Array(SHADES).fill("");
  const pixels = edges.map((edge) => y.pixel(edge).toFixed(1));
  for (const [step, shares] of held) {
    const [from, to] = across(step);
    shares.forEach((share, bin) => {
      if (share * Math.max(step.count, 15) < FEWEST_IN_A_CELL) return;
      const shade = Math.min(Math.floor(SHADES * (share / usual) ** 0.45), SHADES - 1);
      paths[shade] += `M${from} ${pixels[bin]}H${to}V${pixels[bin + 1]}H${from}Z`;
    });
  }
  return paths.map((d, shade) => {
    const path = svg("path", { class: "cells cluster", d });
    path.style.setProperty("--heat", (shade + 1) / SHADES);
    return path;
  });
}

function* quantileLines(steps, across, x, y) {
  let taken = Infinity;
  for (const [at, level] of LINES.entries()) {
    const runs = [[]];
    for (const step of steps) {
      if (!step.values) runs.push([]);
      else runs.at(-1).push(...across(step).map((to) => [to, within(y, y.pixel(step.values[at]))]));
    }
    const drawn = runs.filter((run) => run.length);
    const d = drawn.map(polyline).join("");
    taken = Math.min(drawn.at(-1).at(-1)[1], taken - NAME_PX);
    yield svg(
      "g",
      { class: `level ${levelName(level)}` },
      svg("path", { class: "halo", d }),
      svg("path", { class: "trace", d }),
      svg("text", { x: x.to + 6, y: taken }, levelName(level)),
    );
  }
}

function band(kind, span, across, floor) {
  const [from, to] = across(span);
  if (to <= from) return "";
  const text = { picked: "this span", earlier: "earlier" }[kind];
  return svg(
    "g",
    { class: `band ${kind}` },
    svg("rect", { x: from, width: to - from, y: TOP_PX, height: floor - TOP_PX }),
    svg("path", { d: `M${from} ${TOP_PX}H${to}` }),
    to - from > 56 ? svg("text", { x: (from + to) / 2, y: TOP_PX - 7 }, text) : "",
  );
}

function* onsets(nodes, x, floor) {
  const inSight = nodes.filter(({ since }) => x.low <= since && since <= x.high).slice(0, 3);
  for (const [place, node] of inSight.entries()) {
    const at = x.pixel(node.since);
    const [side, shift] = at > (x.from + x.to) / 2 ? ["before", -6] : ["after", 6];
    const text = `${nameOf(node).slice(0, 24)} found odd`;
    yield svg(
      "g",
      { class: `onset ${side}` },
      svg("line", { x1: at, x2: at, y1: TOP_PX, y2: floor }),
      svg("text", { x: at + shift, y: floor - STRIP_PX - 8 - 15 * place }, text),
    );
  }
}

/** Of the steps under the pointer or the keyboard's cursor. */
function describe(steps) {
  if (!steps.length) return fill("timeline-readout");
  const span = { start: steps[0].start, end: steps.at(-1).end };
  const count = steps.reduce((total, step) => total + step.count, 0);
  const values = steps.length === 1 ? (steps[0].values ?? []).slice(0, LINES.length) : [];
  const figures = values.map((value, at) => `${levelName(LINES[at])} ${number(value)}`);
  const rows = `${counted(count, "row")}, ${rate(rateOf({ ...span, count }))}`;
  fill("timeline-readout", [period(span), rows, ...figures].join(" · "));
}
