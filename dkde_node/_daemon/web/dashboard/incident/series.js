// One series, or a part of a stream: over time, against an earlier span, and split by a tag.

import { go, linkTo } from "../address.js";
import { current, lengths, offer } from "../controls.js";
import { byId, fill, html, tell } from "../elements.js";
import { duration, period, zone } from "../format.js";
import { binsOf, innerEdges } from "./bins.js";
import { at } from "./change.js";
import { showComparison } from "./comparison.js";
import { showOddNodes } from "./odd-nodes.js";
import { narrowing } from "./overview.js";
import { addTrends, bothSpans, dimensionsOf, focusOf, rowsOf, stepFor } from "./rows.js";
import { showTable } from "./table.js";
import { LINES, showTimeline } from "./timeline.js";

const RANGES_S = [60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 86400, 7 * 86400];
const SPANS_IN_A_RANGE = 6;
const MOST_STEPS = 150;
const MAP_BINS = 44;
const [FEWEST_BINS, MOST_BINS] = [16, 48]; // of the curves

let drawn = [];

export const series = {
  keyOf: ({ stream, doubts, ...rest }) => [stream.name, stream.history_s, stream.tags, rest],

  async fetch(inquiry, choice) {
    const { stream, label, where, columns: [column] } = choice;
    const filter = { label, ...where, column: column.name };
    const focus = focusOf(choice);
    const by = splitOf(choice);
    const spans = await bothSpans(inquiry, choice, stream, { ...filter, by: by ?? [] });
    const timeline = spans.span && (await timelineOf(inquiry, choice, filter));
    const curves = await curvesOf(inquiry, stream, column, filter, spans);
    const odd = (await inquiry.during(focus, stream, "/odd-nodes"))?.odd_nodes ?? [];
    // The summary has the stream's own warnings. No bandwidth is used here, so a fixed one spares
    // the node the search for it, and the reader the warnings about it.
    const bandwidth = stream.columns.map(() => 1).join();
    await inquiry.during(focus, stream, "", { label, ...where, bandwidth });
    const own = odd.map((node) => aboutChoice(node, choice));
    const inPart = own.filter((entry) => !entry.isElsewhere).map((entry) => entry.node);
    const groups = by ? rowsOf(spans, stream, column, inPart) : [];
    if (groups.length) await addTrends(inquiry, groups, spans.span, { ...filter, by });
    return { choice, spans, timeline, curves, odd: own, by, groups };
  },

  show(found) {
    if (found === drawn[0] && location.hash === drawn[1]) return;
    drawn = [found, location.hash];
    const { choice, spans, timeline, curves, odd = [], by, groups = [] } = found ?? {};
    showOddNodes("own-odd", odd.toSorted((a, b) => a.isElsewhere - b.isElsewhere), spans);
    tell("series-note", found ? noteOn(found) : "Loading");
    byId("timeline-card").hidden = !timeline;
    if (timeline) showMoves(timeline, choice);
    const marked = odd.filter((entry) => !entry.isElsewhere).map((entry) => entry.node);
    showTimeline(timeline && { ...timeline, ...spans, odd: marked });
    showComparison(curves && { ...curves, ...spans });
    byId("split-card").hidden = !groups.length;
    if (groups.length) showSplit(choice, by, groups);
  },
};

/** The tag that the address names, or else the first that is not yet narrowed to one value. */
function splitOf({ stream, by, label, where }) {
  const isOpen = (name) =>
    stream.tags.includes(name) ? where[`where.${name}`]?.length !== 1 : !label;
  const names = dimensionsOf(stream);
  return names.includes(by) ? by : names.find(isOpen);
}

/** The node's oddest finding that may be about the chosen rows, if it has one. */
function aboutChoice(node, { stream, label, where, columns: [column] }) {
  const isNarrowed = Boolean(label) || Object.keys(where).length > 0;
  const fits = (finding) =>
    finding.column === column.name &&
    (!label || [null, label].includes(finding.label)) &&
    Object.entries(finding.tags).every(([tag, is]) => where[`where.${tag}`]?.includes(is) ?? true);
  // What is odd in all of a node's rows may come from just one route, which is not the chosen one.
  const isWhole = (finding) => finding.label === null && !Object.keys(finding.tags).length;
  const isTrace = (finding) => isNarrowed && isWhole(finding) && !isWhole(node);
  const finding = node.findings.find((one) => fits(one) && !isTrace(one));
  return { stream, node, finding, isElsewhere: !finding };
}

async function timelineOf(inquiry, choice, filter) {
  const { stream, picked, columns: [column] } = choice;
  const now = await inquiry.now(stream);
  const wanted_s = SPANS_IN_A_RANGE * (picked ? picked.end - picked.start : choice.last);
  const length_s = choice.range ?? RANGES_S.find((one) => one >= wanted_s) ?? wanted_s;
  // A span that was picked stays in sight, however much later its link is opened.
  const isOld = picked && Math.min(picked.start, picked.end - length_s / 2) < now - length_s;
  const until = choice.until ?? (isOld ? (picked.start + picked.end) / 2 + length_s / 3 : now);
  const end = Math.min(until, now);
  const step = stepFor(length_s, MOST_STEPS);
  const ask = (route, parameters) => {
    const range = until < now ? { start: end - length_s, end } : { last: length_s };
    return inquiry.during(range, stream, route, { ...filter, step, ...parameters });
  };
  const levels = [...LINES, 0, 0.001, 0.999, 1];
  const lines = await ask("/quantiles", { q: levels });
  const timeline = { length_s, end, isLive: until >= now, range: { start: end - length_s, end } };
  if (!lines) return timeline;
  const [least, low, high, most] = lines.values.slice(LINES.length);
  const top = ({ count, values }) => values?.[levels.indexOf(count < 1000 ? 0.99 : 0.999)] ?? low;
  const highest = Math.max(high, ...lines.steps.map(top));
  const bins = binsOf(column, [[least, low, highest, most]], MAP_BINS);
  const heat = await ask("/cdf", { at: innerEdges(bins) });
  // The rows of a young stream would be a sliver at the right.
  const first = lines.steps.find((one) => one.count).start;
  const start = choice.range ? lines.start : Math.max(lines.start, Math.min(first, lines.end - 60));
  const inSight = (answer) => answer?.steps.filter((one) => one.end > start) ?? [];
  const range = { start, end: lines.end };
  return { ...timeline, range, bins, lines: inSight(lines), heat: inSight(heat) };
}

async function curvesOf(inquiry, stream, column, filter, { now, before }) {
  const sides = [now, before].filter(Boolean);
  if (!sides.length) return null;
  const ranges = sides.map((side) => [0, 0.01, 0.999, 1].map((level) => at(side, level)));
  const suited = Math.round(3 * Math.cbrt(sides[0].count));
  const bins = binsOf(column, ranges, Math.min(Math.max(suited, FEWEST_BINS), MOST_BINS));
  const asked = { ...filter, at: innerEdges(bins) };
  const ask = (side) => side && inquiry.during(side, stream, "/cdf", asked);
  return { bins, cdfs: [await ask(now), await ask(before)] };
}

function noteOn({ choice: { stream }, spans: { now, span } }) {
  if (!span) {
    const remedy = stream.min_kernel_weight
      ? " while it has a min_kernel_weight"
      : ". Define it with history_s to see it over time";
    return `${now ? "" : "No rows match. "}This stream keeps no history${remedy}.`;
  }
  const kept = `The stream keeps its rows for ${duration(stream.history_s)}.`;
  return now ? "" : `No rows match in ${period(span)}. ${kept}`;
}

function showMoves({ range, length_s, end, isLive }, { stream, picked }) {
  fill("timeline-span", `${period(range)} ${zone(range.end)}`);
  const move = (text, changes) => html("a", { href: linkTo(changes), "data-key": text }, text);
  const shifted = (by_s) => ({ range: length_s, until: Math.round(end + by_s) });
  const moves = [move("← Earlier", shifted(-length_s / 2))];
  if (!isLive) {
    const live = { until: null, from: null, to: null };
    moves.push(move("Later →", shifted(length_s / 2)), move("Now", live));
  }
  if (picked) {
    const picked_s = picked.end - picked.start;
    const around = { range: Math.ceil(3 * picked_s), until: Math.ceil(picked.end + picked_s / 2) };
    moves.unshift(move("Zoom in", around), move("Unpick", { from: null, to: null }));
  }
  fill("moves", ...moves);
  const kept = RANGES_S.filter((_, place) => !(RANGES_S[place - 1] >= stream.history_s));
  offer("range", lengths(kept, length_s, String), length_s);
}

function showSplit({ stream }, by, groups) {
  const tab = (name) =>
    html("a", { href: linkTo({ by: name }), "data-key": name, ...current(name === by) }, name);
  fill("splits", ...dimensionsOf(stream).map(tab));
  showTable("groups", "more-groups", groups, by, ({ tags }) => ({
    href: linkTo({ stream: stream.name, ...narrowing(stream, tags), by: null }),
    parts: [html("span", { class: tags[by] === null ? "lacking" : "tag" }, tags[by] ?? `no ${by}`)],
  }));
}

byId("range").addEventListener("change", ({ target }) => go({ range: target.value }));
