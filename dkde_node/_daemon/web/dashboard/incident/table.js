// A table of series, for the overview and for a split. The address holds its order and its length.

import { linkTo, wishes } from "../address.js";
import { polyline } from "../axes.js";
import { hasHistory } from "../choice.js";
import { fill, html, svg } from "../elements.js";
import { count, counted, duration, number, rate } from "../format.js";
import { at, FEWEST_ROWS, ratio } from "./change.js";
import { worstFirst } from "./rows.js";

const PAGE_ROWS = 40;
const TREND = { width: 132, height: 22 };
const FEWEST_IN_A_STEP = 5;

export const textOf = ({ stream, column, tags }) =>
  [stream.name, ...Object.values(tags), stream.columns.length > 1 ? column.name : ""].join(" ");

const largest = (figure) => (first, second) =>
  (second.now ? figure(second.now) : -Infinity) - (first.now ? figure(first.now) : -Infinity) || 0;

const ORDERS = {
  name: (first, second) => textOf(first).localeCompare(textOf(second)),
  rate: largest((side) => side.rate ?? side.count),
  p50: largest((side) => at(side, 0.5)),
  p99: largest((side) => at(side, 0.99)),
  change: worstFirst,
};

const order = () => (Object.hasOwn(ORDERS, wishes().get("sort")) ? wishes().get("sort") : "change");
const length = () => Math.max(PAGE_ROWS, Math.floor(Number(wishes().get("rows"))) || 0);

export const shownOf = (rows) => rows.toSorted(ORDERS[order()]).slice(0, length());

/** `nameOf` gives a row's link: its `href`, and the `parts` of its text. */
export function showTable(id, moreId, rows, title, nameOf) {
  const shown = shownOf(rows);
  const isTimed = shown.some(({ stream }) => hasHistory(stream));
  const trend = shown.find((row) => row.trend)?.trend.range;
  const head = (key, text) =>
    html(
      "th",
      { class: key, ...(key === order() && { "aria-sort": "other" }) },
      html("a", { href: linkTo({ sort: key === "change" ? null : key }), "data-key": key }, text),
    );
  const heads = [
    head("name", title),
    head("rate", isTimed ? "Rate" : "Rows"),
    head("p50", "p50"),
    head("p99", "p99"),
    head("change", "Change"),
    html("th", { class: "trend" }, trend ? `p99 over ${duration(trend.end - trend.start)}` : ""),
  ];
  const body = html("tbody", {}, ...shown.map((row) => line(row, nameOf(row))));
  fill(id, ...(shown.length ? [html("thead", {}, html("tr", {}, ...heads)), body] : []));
  const more = { href: linkTo({ rows: 5 * length() }), "data-key": "more" };
  const text = `Show more of the other ${count(rows.length - shown.length)}`;
  fill(moreId, ...(rows.length > shown.length ? [html("a", more, text)] : []));
}

function line(row, { href, parts }) {
  const { now, hosts, isInDoubt, change } = row;
  const figure = (level) => {
    const resolution = now && (at(now, 0.9) - at(now, 0.1)) / 10;
    return now ? number(at(now, level), resolution) : "–";
  };
  const isWorse = change?.isSure && change.size > 0;
  return html(
    "tr",
    { class: isWorse || hosts.length ? "worse" : "" },
    html(
      "th",
      { class: "name", scope: "row" },
      html("a", { href, "data-key": href }, ...parts.flatMap((part) => [part, " "])),
      ...hosts.map((name) => html("b", { class: "host", title: "An odd host" }, name)),
      isInDoubt ? html("b", { class: "doubt", title: "See the warnings above" }, "in doubt") : "",
    ),
    html("td", { class: "rate", title: counted(now?.count ?? 0, "row") }, ...traffic(row)),
    html("td", { class: "p50" }, figure(0.5)),
    html("td", { class: "p99" }, figure(0.99)),
    html("td", { class: "change" }, ...verdict(row)),
    html("td", { class: "trend" }, row.trend ? sparkline(row.trend, now) : ""),
  );
}

function traffic({ now, before }) {
  if (!now) return ["–"];
  if (now.rate === null) return [counted(now.count, "row")];
  const factor = before && before.count >= FEWEST_ROWS ? now.rate / before.rate : 1;
  const isFar = factor >= 2 || factor <= 0.5;
  return [isFar ? html("small", {}, `${ratio(factor)} `) : "", rate(now.rate)];
}

function verdict({ stream, column, now, before, change, versus, isNew }) {
  const note = (text) => [html("small", {}, text)];
  if (!now && before?.count >= FEWEST_ROWS) return [html("b", { class: "doubt" }, "stopped")];
  if (!now) return note("no rows");
  if (!hasHistory(stream)) return note("no history");
  if (column.period) return note("periodic");
  if (!change) return note(isNew ? "new" : "no earlier rows");
  const against = versus ? note(` against ${versus}`) : [];
  if (change.isSure) return [moveBadge(change, `${change.name} ${change.text}`), ...against];
  if (Math.min(now.count, before?.count ?? Infinity) < FEWEST_ROWS) return note("few rows");
  const title = "Within chance, or under 10%";
  return [html("small", { title }, `${change.name} ${change.text}`), ...against];
}

export const moveBadge = ({ size }, text) => html("b", { class: size > 0 ? "rise" : "fall" }, text);

/** Its scale is never so fine that a steady series looks wild. */
function sparkline({ range, span, steps }, now) {
  const { width, height } = TREND;
  const held = steps.filter((step) => step.count >= FEWEST_IN_A_STEP);
  const values = held.map((step) => step.values[0]);
  const spread = now ? at(now, 0.9) - at(now, 0.01) : 0;
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const reach = Math.max(high - low, 4 * spread) || 1;
  const x = (time) => Math.max(0, (width * (time - range.start)) / (range.end - range.start));
  const y = (value) => height / 2 - ((height - 4) * (value - (low + high) / 2)) / reach;
  const points = held.map((step) => [x((step.start + step.end) / 2), y(step.values[0])]);
  return svg(
    "svg",
    { ...TREND, "aria-hidden": "true" },
    svg("rect", { x: x(span.start), width: width - x(span.start), height, rx: 3 }),
    points.length ? svg("path", { d: polyline(points) }) : "",
  );
}
