// The tabs, menus and filters above a view. Each only changes the address.

import { amend, go, linkTo, only, TIME_NAMES, wishes } from "./address.js";
import { hasHistory } from "./choice.js";
import { byId, fill, html } from "./elements.js";
import { duration } from "./format.js";

const VIEWS = { overview: "Overview", series: "Series", density: "Density and node" };
const LASTS_S = [60, 300, 900, 3600, 6 * 3600, 86400];
const SHIFTS_S = [900, 3600, 6 * 3600, 86400, 7 * 86400];

let shown = null;

export function showControls(streams, choice) {
  shown = choice;
  byId("controls").hidden = byId("views").hidden = !choice;
  if (!choice) return;
  const { view, stream, columns, label, where, last, against, picked } = choice;
  const tab = ([name, text]) =>
    html("a", { href: linkTo({ view: name }), "data-key": name, ...current(name === view) }, text);
  fill("views", ...Object.entries(VIEWS).map(tab));

  const isOfStream = view !== "overview";
  const names = stream.columns.map((column) => column.name);
  const [x, y = ""] = columns.map((column) => column.name);
  const others = names.filter((name) => name !== x);
  const labels = [...new Set([...stream.classes, label])].filter(Boolean);
  offer("stream", isOfStream && plain(streams.map((one) => one.name)), stream.name);
  offer("x", (view === "density" || (isOfStream && others.length)) && plain(names), x);
  offer("y", view === "density" && others.length && [["", "nothing"], ...plain(others)], y);
  offer("label", isOfStream && labels.length && [["", "all rows"], ...plain(labels)], label);
  fill("chips", ...(isOfStream ? Object.entries(where).map(chip) : []));

  byId("again").hidden = view === "density";
  byId("finder").hidden = isOfStream;
  const find = wishes().get("find") ?? "";
  if (byId("find").value !== find) byId("find").value = find;

  const isTimed = isOfStream ? view === "series" && hasHistory(stream) : streams.some(hasHistory);
  const lasts = lengths(LASTS_S, last, (text) => `last ${text}`);
  const shifts = lengths(SHIFTS_S, against, (text) => `${text} earlier`);
  offer("last", isTimed && [...(picked ? [["", "as picked"]] : []), ...lasts], picked ? "" : last);
  offer("against", isTimed && [["", "the span before"], ...shifts], against ?? "");
}

export const current = (isCurrent) => (isCurrent ? { "aria-current": "true" } : {});

const plain = (values) => values.map((value) => [value, value]);

/** The usual lengths of time and the chosen one, as options. */
export const lengths = (usual, chosen, say) =>
  [...new Set([...usual, chosen ?? usual[0]])]
    .sort((first, second) => first - second)
    .map((seconds) => [seconds, say(duration(seconds))]);

/** `options` are pairs of a value and its text. Without them the menu is hidden. */
export function offer(id, options, chosen) {
  byId(id).parentElement.hidden = !options;
  fill(id, ...(options || []).map(([value, text]) => html("option", { value }, text)));
  if (byId(id).value !== String(chosen)) byId(id).value = chosen;
}

function chip([key, values]) {
  const name = key.slice("where.".length);
  const text = `${name} = ${values.map((value) => value || "(none)").join(" or ")}`;
  const link = { href: linkTo({ [key]: null, by: name }), title: `Show every ${name}` };
  return html("li", {}, html("a", link, text, html("span", { "aria-hidden": "true" }, " ×")));
}

byId("find").addEventListener("input", ({ target }) => amend({ find: target.value || null }));
byId("controls").addEventListener("change", ({ target: { id, value } }) => {
  const { view, stream } = shown;
  if (id === "stream") go({ view, stream: value }, only(...TIME_NAMES, "range", "until"));
  else if (id === "last") go({ last: value, from: null, to: null, until: null });
  else if (id === "against") go({ against: value || null });
  else if (id !== "find") {
    const y = view === "density" && id === "x" ? { y: byId("y").value } : {};
    go({ view, stream: stream.name, ...y, [id]: value });
  }
});
