// Every series of every stream, the worst first, under the hosts that are odd.

import { linkTo, only, TIME_NAMES, wishes } from "../address.js";
import { hasHistory } from "../choice.js";
import { fill, html } from "../elements.js";
import { count, period, zone } from "../format.js";
import { nameOf, showOddNodes } from "./odd-nodes.js";
import { addTrends, bothSpans, dimensionsOf, focusOf, rowsOf } from "./rows.js";
import { shownOf, showTable, textOf } from "./table.js";

const SHOW_EVERY_MS = 500;
const SAME_SPAN_S = 10;
const MOST_TRENDS = 40; // queries for them, in one pass

let drawn = [];

export const overview = {
  keyOf: ({ last, picked, against }) => [last, picked, against],

  async fetch(inquiry, choice, streams, showEarly) {
    const [odd, parts] = [[], []];
    const found = (done) => {
      const rows = parts.flatMap((part) => part.rows);
      const timed = parts.find((part) => part.span);
      return { rows, odd, span: timed?.span, earlier: timed?.earlier, done, of: streams.length };
    };
    let shownAt = -Infinity;
    let began = null;
    for (const [done, stream] of streams.toSorted((a, b) => b.count - a.count).entries()) {
      if (performance.now() > shownAt + SHOW_EVERY_MS) {
        showEarly(found(done));
        shownAt = performance.now();
      }
      // A long pass must give the same span for the last stream as for the first.
      if (hasHistory(stream) && !choice.picked) {
        const now = await inquiry.now(stream);
        began ??= now;
        const picked = { start: began - choice.last, end: began };
        if (now > began + SAME_SPAN_S) choice = { ...choice, picked };
      }
      const answer = await inquiry.during(focusOf(choice), stream, "/odd-nodes");
      const nodes = answer?.odd_nodes ?? [];
      odd.push(...nodes.map((node) => ({ stream, node })));
      for (const column of stream.columns) {
        parts.push(await partOf(inquiry, choice, stream, column, nodes));
      }
    }
    showEarly(found(streams.length));
    const inSight = new Set(shownOf(matching(found().rows)));
    const wanted = parts.filter(({ rows }) => rows.some((row) => row.key && inSight.has(row)));
    for (const { rows, span, parameters } of wanted.slice(0, MOST_TRENDS)) {
      await addTrends(inquiry, rows, span, parameters);
    }
    return found(streams.length);
  },

  show(found) {
    if (found === drawn[0] && location.hash === drawn[1]) return;
    drawn = [found, location.hash];
    const all = found?.rows ?? [];
    const rows = matching(all);
    const odd = (found?.odd ?? []).toSorted((a, b) => b.node.distance - a.node.distance);
    showOddNodes("all-odd", odd, found);
    const size = ({ length }) => count(length);
    const risen = rows.filter(({ change }) => change?.isSure && change.size > 0);
    const amount = rows.length < all.length ? `${size(rows)} of ${size(all)}` : size(all);
    const isJudged = rows.some(({ change }) => change) && found.done === found.of;
    fill("series-count", amount, isJudged ? `, ${risen.length ? size(risen) : "none"} risen` : "");
    fill("overview-state", stateOf(found));
    showTable("all-series", "more", rows, "Stream and tags", linkOf);
    if (all.length && !rows.length) fill("more", "No series matches the filter.");
  },
};

/** A stream without rows still gets a row, so that it can be reached. */
async function partOf(inquiry, choice, stream, column, odd) {
  const parameters = { column: column.name, by: dimensionsOf(stream) };
  const spans = await bothSpans(inquiry, choice, stream, parameters);
  const rows = rowsOf(spans, stream, column, odd);
  if (!rows.length) rows.push({ stream, column, tags: {}, hosts: odd.map(nameOf), score: -1 });
  const isInDoubt = inquiry.isInDoubt(stream);
  for (const row of rows) row.isInDoubt = isInDoubt;
  return { rows, parameters, span: spans.span, earlier: spans.earlier };
}

function matching(rows) {
  const words = (wishes().get("find") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  return rows.filter((row) => {
    const pairs = Object.entries(row.tags).map(([name, value]) => `${name}=${value ?? ""}`);
    const text = [textOf(row), ...pairs, ...row.hosts].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

function stateOf(found) {
  if (!found) return "Loading";
  const { span, earlier, done, of } = found;
  if (done < of) return `Read ${count(done)} of ${count(of)} streams, so the order may yet change`;
  return span ? `${period(span)} ${zone(span.end)}, against ${period(earlier)}` : "";
}

function linkOf({ stream, column, tags }) {
  const isPlain = !hasHistory(stream) && !stream.tags.length;
  const x = stream.columns.length > 1 ? column.name : null;
  const place = { view: isPlain ? "density" : "series", stream: stream.name, x };
  const values = Object.entries(tags).map(([name, value]) =>
    html("span", { class: value === null ? "lacking" : "tag", title: name }, value ?? `no ${name}`),
  );
  return {
    href: linkTo({ ...place, ...narrowing(stream, tags) }, only(...TIME_NAMES)),
    parts: [html("span", { class: "stream" }, stream.name), ...values, html("small", {}, x ?? "")],
  };
}

/** The changes to the address that pick the rows with these tags. */
export const narrowing = (stream, tags) =>
  Object.fromEntries(
    Object.entries(tags).map(([name, value]) =>
      stream.tags.includes(name) ? [`where.${name}`, value ?? ""] : ["label", value],
    ),
  );
