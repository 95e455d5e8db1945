// How a stream's columns go together, and a form that asks how unusual a point is, and why.

import { byId, fill, html, tell } from "../elements.js";
import { percent } from "../format.js";
import { post, Refusal } from "../rest.js";

const UNUSUAL = 0.01;

let chosen = null;
let asked = 0; // an answer that is overtaken by a later question is dropped

/** `summary` is null if there are no rows. */
export function showColumns(choice, summary) {
  const names = summary?.columns.map((column) => column.name) ?? [];
  byId("columns").hidden = !summary;
  byId("correlation-card").hidden = names.length < 2;
  if (!summary) return;
  fill("correlation", ...correlationRows(names, summary.correlation));
  const key = JSON.stringify([choice.stream.name, names, choice.label, choice.where]);
  if (key !== chosen?.key) {
    asked += 1;
    byId("point").replaceChildren(...names.map((name, at) => field(name, summary.median[at])));
    showVerdict(null, []);
  }
  chosen = { key, names, ...choice };
}

function correlationRows(names, matrix) {
  const head = (name) => html("th", { title: name }, name);
  const cell = (r) => {
    if (r === null) return html("td", { title: "A constant has no correlation" }, "–");
    const shade = `${r < 0 ? "against" : "along"} by-${Math.round(4 * Math.abs(r))}`;
    return html("td", { class: shade }, r.toFixed(2).replace(/^-(?=0.00)/, ""));
  };
  const rows = names.map((name, at) => html("tr", {}, head(name), ...matrix[at].map(cell)));
  const heads = html("tr", {}, head(""), ...names.map(head));
  return [html("thead", {}, heads), html("tbody", {}, ...rows)];
}

function field(name, median) {
  const value = Number(median.toPrecision(Math.abs(median) < 1e4 ? 4 : 15));
  return html("label", {}, name, html("input", { type: "number", step: "any", value }));
}

async function score() {
  const [{ stream, label, where, names }, question] = [chosen, ++asked];
  const inputs = [...byId("point").querySelectorAll("input")];
  const body = { points: [inputs.map((input) => input.valueAsNumber)], explain: true };
  let verdict;
  try {
    const answer = await post(`v1/streams/${stream.name}/score`, { label, ...where }, body);
    verdict = verdictOn(answer, names);
  } catch (error) {
    verdict = [error instanceof Refusal ? error.message : "The node did not answer.", []];
  }
  if (question === asked) showVerdict(...verdict);
}

function verdictOn({ tail: [tail], culprits: [culprit], by_column: without }, names) {
  if (tail === null) return ["This point lacks a value, so it has no score.", []];
  const share = tail < 1e-5 ? "Almost no rows are" : `${percent(tail)} of rows are`;
  if (tail >= UNUSUAL) return [`Ordinary. ${share} less likely than this point.`, []];
  const text = `Unusual, above all in ${culprit}. ${share} less likely than this point.`;
  const known = names.filter((name) => names.length > 1 && without[name][0] !== null);
  const ranked = known.sort((a, b) => without[b][0] - without[a][0]);
  return [text, ranked.map((name) => [name, without[name][0]])];
}

function showVerdict(text, reasons) {
  tell("verdict", text);
  const row = ([name, tail]) =>
    html("tr", {}, html("th", { title: name }, `Without ${name}`), html("td", {}, percent(tail)));
  fill("reasons", ...reasons.map(row));
}

byId("score").addEventListener("submit", (event) => {
  event.preventDefault();
  score();
});
