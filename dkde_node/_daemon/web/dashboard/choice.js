// Which stream, columns and label are shown. The address holds them, so a view can be shared.

import { byId, fill, html } from "./elements.js";

const wishes = () => new URLSearchParams(location.hash.slice(1));

/** What the address asks for, as far as these streams have it; null if there is no stream. */
export function choose(streams) {
  const wished = wishes();
  const named = (items, key) => items.find((item) => item.name === wished.get(key));
  const stream = named(streams, "stream") ?? streams.find((one) => one.count) ?? streams[0];
  if (!stream) return null;
  const x = named(stream.columns, "x") ?? stream.columns[0];
  const others = stream.columns.filter((column) => column !== x);
  const y = wished.get("y") === "" ? undefined : (named(others, "y") ?? others[0]);
  // A label whose rows have left the window stays chosen, so that no other data takes its place.
  const label = stream.name === wished.get("stream") ? (wished.get("label") ?? "") : "";
  return { stream, columns: y ? [x, y] : [x], label };
}

export function showControls(streams, choice) {
  byId("controls").hidden = !choice;
  if (!choice) return;
  const { stream, columns, label } = choice;
  const names = stream.columns.map((column) => column.name);
  const [x, y = ""] = columns.map((column) => column.name);
  offer("stream", streams.map((one) => one.name), stream.name);
  offer("x", names, x);
  offer("y", names.filter((name) => name !== x), y, "nothing");
  offer("label", [...new Set([...stream.classes, label])].filter(Boolean), label, "all rows");
}

function offer(id, values, chosen, none) {
  const options = values.map((value) => html("option", { value }, value));
  fill(id, ...(none ? [html("option", { value: "" }, none)] : []), ...options);
  if (byId(id).value !== chosen) byId(id).value = chosen;
  byId(id).parentElement.hidden = !values.length;
}

export function whenChosen(react) {
  byId("controls").addEventListener("change", ({ target }) => {
    const ids = target.id === "stream" ? ["stream"] : ["stream", "x", "y", "label"];
    location.hash = new URLSearchParams(ids.map((id) => [id, byId(id).value]));
  });
  addEventListener("hashchange", react);
}
