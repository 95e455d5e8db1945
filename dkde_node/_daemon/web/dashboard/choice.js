// What the address asks for, as far as the node's streams have it.

import { wishes } from "./address.js";

const DEFAULT_LAST_S = 300;
const LONGEST_S = 366 * 86400;
const LATEST = 1e11; // in Unix seconds

export const hasHistory = (stream) => Boolean(stream.history_s) && !stream.min_kernel_weight;

/** Null if there is no stream. `doubts` tells of whatever in the address could not be followed. */
export function choose(streams, usualView) {
  if (!streams.length) return null;
  const wished = wishes();
  const doubts = [];
  const named = (items, key) => items.find((item) => item.name === wished.get(key));
  const seconds = (key, most = LONGEST_S) => {
    if (!wished.has(key)) return null;
    const value = Number(wished.get(key));
    if (value >= 0.1 && value <= most) return value;
    doubts.push(`The link's “${key}” is not a usable number of seconds, so it is ignored.`);
    return null;
  };

  const view = viewOf(wished, usualView);
  const stream = named(streams, "stream") ?? streams.find((one) => one.count) ?? streams[0];
  const isWished = stream.name === wished.get("stream");
  if (!isWished && wished.has("stream") && view !== "overview") {
    doubts.push(`There is no stream “${wished.get("stream")}”, so this is “${stream.name}”.`);
  }
  const x = named(stream.columns, "x") ?? stream.columns[0];
  const others = stream.columns.filter((column) => column !== x);
  const y = wished.get("y") === "" ? undefined : (named(others, "y") ?? others[0]);
  const filters = isWished ? [...wished.keys()].filter((key) => key.startsWith("where.")) : [];
  const [start, end] = [seconds("from", LATEST), seconds("to", LATEST)];
  const isPicked = Boolean(start && end) && start < end && end - start <= LONGEST_S;
  if (!isPicked && (start || end)) {
    doubts.push("The link's “from” and “to” are not a span of time, so they are ignored.");
  }
  return {
    view,
    stream,
    columns: y ? [x, y] : [x],
    // A label whose rows have left the window stays chosen, so that no other data takes its place.
    label: isWished ? (wished.get("label") ?? "") : "",
    where: Object.fromEntries(filters.map((key) => [key, wished.getAll(key)])),
    by: wished.get("by"),
    last: seconds("last") ?? DEFAULT_LAST_S,
    against: seconds("against"),
    picked: isPicked ? { start, end } : null,
    range: seconds("range"),
    until: seconds("until", LATEST),
    doubts,
  };
}

/** A link that names no view, but a stream or a column, is one to its density. */
function viewOf(wished, usual) {
  const view = wished.get("view");
  if (["overview", "series", "density"].includes(view)) return view;
  return ["stream", "x", "y", "label"].some((key) => wished.has(key)) ? "density" : usual;
}
