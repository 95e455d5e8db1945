// A stream's series as rows: each with its figures in a span, and in an earlier one.

import { hasHistory } from "../choice.js";
import { changeOf, FEWEST_ROWS, LEVELS, shareIn } from "./change.js";
import { findingsIn } from "./odd-nodes.js";

const TREND_SPANS = 6;
const TREND_STEPS = 18; // with 1,000 series, just within the limit of one answer
const STEPS_S = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];
const STOPPED_SCORE = 0.1;
const ODD_SCORE = 1;
const YOUNG_GROWTH = 2; // of a rate, if the series began late in the earlier span

/** The tags that part a stream's series; `by` also takes the label. */
export const dimensionsOf = ({ tags, classes }) =>
  classes.length && !tags.includes("label") ? ["label", ...tags] : tags;

export const focusOf = ({ picked, last }) => picked ?? { last };

/** A round length of which at most that many fill the span. */
export const stepFor = (length_s, most) =>
  STEPS_S.find((step) => step * most >= length_s) ?? 86400 * Math.ceil(length_s / most / 86400);

/** Quantiles of the chosen span and of the earlier one, each null if it has no rows. */
export async function bothSpans(inquiry, choice, stream, parameters) {
  const ask = (span) => inquiry.during(span, stream, "/quantiles", { ...parameters, q: LEVELS });
  const now = await ask(focusOf(choice));
  if (!hasHistory(stream)) return { now, before: null };
  const time = await inquiry.now(stream);
  const { start, end } = now ?? choice.picked ?? { start: time - choice.last, end: time };
  const shift = choice.against ?? end - start;
  const earlier = { start: start - shift, end: end - shift };
  const before = await ask(earlier);
  return { now, before, span: { start, end }, earlier: before ?? earlier };
}

export function rowsOf({ now, before }, stream, column, odd) {
  const [present, past] = [now, before].map(sidesOf);
  const elderOf = elders([...past.values()]);
  return [...new Set([...present.keys(), ...past.keys()])].map((key) => {
    const [own, earlier] = [present.get(key), past.get(key)];
    const { tags } = own ?? earlier;
    const isJudged = own && !column.period;
    const [change = null, versus = null] = isJudged ? judged(own, earlier, elderOf(tags)) : [];
    const hasStopped = !own && earlier.count >= FEWEST_ROWS;
    const found = findingsIn(odd, column, tags, present.size);
    const hosts = [...new Set(found.map(({ name }) => name))];
    // Of the series that an odd host's finding covers, first the one that has the odd values.
    const oddness = Math.max(0, ...found.map((one) => 1 + (own ? shareIn(own, one) : 0)));
    const score = (change?.score ?? 0) + hasStopped * STOPPED_SCORE + oddness * ODD_SCORE;
    const isNew = !earlier && Boolean(before);
    const figures = { now: own, before: earlier, change, versus, isNew, hosts, score };
    return { stream, column, key, tags, ...figures };
  });
}

/** The change, and the elder's name if it is against that. A young series has little past. */
function judged(own, earlier, [name, elder]) {
  const change = earlier ? changeOf(own, earlier) : null;
  const isYoung = !earlier || (own.rate > YOUNG_GROWTH * earlier.rate && !change.isSure);
  if (!isYoung || !elder || elder === earlier) return [change];
  const other = changeOf(own, elder);
  return !earlier || other.isSure ? [other, name] : [change];
}

function sidesOf(answer) {
  const groups = answer ? (answer.groups ?? [{ ...answer, tags: {} }]) : [];
  const side = ({ tags, count, values }) => {
    const rate = answer.end > answer.start ? count / (answer.end - answer.start) : null;
    return [JSON.stringify(tags), { tags, count, values, rate }];
  };
  return new Map(groups.map(side));
}

/**
 * A new series, as of a new version, has no past. It is compared with the heaviest earlier series
 * that differs only in the tag with the fewest values. Gives that tag's text, and that series.
 */
function elders(sides) {
  const names = Object.keys(sides[0]?.tags ?? {});
  if (names.length < 2) return () => [];
  const variety = (name) => new Set(sides.map(({ tags }) => tags[name])).size;
  const [name] = names.toSorted((first, second) => variety(first) - variety(second));
  const rest = (tags) => JSON.stringify({ ...tags, [name]: null });
  const heaviest = new Map(sides.toReversed().map((side) => [rest(side.tags), side]));
  return (tags) => {
    const elder = heaviest.get(rest(tags));
    return elder ? [`${name} ${elder.tags[name] ?? "(none)"}`, elder] : [];
  };
}

export const worstFirst = (first, second) =>
  second.score - first.score || (second.now?.count ?? 0) - (first.now?.count ?? 0);

/** Gives each row a `trend`: its p99 in steps that lead up to the end of the span. */
export async function addTrends(inquiry, rows, span, parameters) {
  const { stream } = rows[0];
  if (!span) return;
  const length_s = TREND_SPANS * (span.end - span.start);
  const step = stepFor(length_s / 1.05, TREND_STEPS); // a span is a little longer than was asked
  const range = { start: step * Math.ceil((span.end - TREND_STEPS * step) / step), end: span.end };
  const asked = { ...parameters, q: 0.99, step };
  const answer = await inquiry.during(range, stream, "/quantiles", asked);
  const groups = answer ? (answer.groups ?? [{ tags: {}, steps: answer.steps }]) : [];
  const steps = new Map(groups.map((group) => [JSON.stringify(group.tags), group.steps]));
  for (const row of rows) row.trend = { range, span, steps: steps.get(row.key) ?? [] };
}
