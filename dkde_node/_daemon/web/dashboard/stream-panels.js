// What the page says about the chosen stream: how far to trust it, its counts and its quantiles.

import { byId, fill, html, tell } from "./elements.js";
import { LEVELS } from "./figures.js";
import { count, duration, levelName, number, percent } from "./format.js";
import { showPlot, SIDE_NAMES } from "./plot.js";
import { token } from "./rest.js";

const STALE_ROUNDS = 3;

export function showStream(choice, figures, node) {
  const sides = [figures?.cluster, figures?.local].filter(Boolean);
  byId("empty").hidden = sides.length > 0;
  byId("tiles").hidden = byId("quantiles-card").hidden = !sides.length;
  const trust = sides.length ? trustIn(figures.cluster, node) : {};
  tell("caveat", trust.caveat);
  if (sides.length) {
    showTiles(figures, trust);
    fill("quantiles", ...figures.columns.map((column, at) => quantileTable(column, at, sides)));
  } else {
    showHowToPush(choice);
  }
  showPlot(figures);
}

function trustIn(cluster, { estimate, progress }) {
  if (!cluster || !estimate) {
    const caveat = "This is this node's own data alone. No finished round holds it yet.";
    return { word: "Local only", note: "waiting for a round", caveat };
  }
  const age = duration(estimate.age_s);
  if (estimate.age_s > STALE_ROUNDS * progress.period_s) {
    const caveat = `The cluster's figures are ${age} old: no newer round has been published here.`;
    return { word: "Stale", note: `${age} old`, caveat };
  }
  if (!cluster.converged) {
    const caveat =
      `The last round did not mix fully (imbalance ${number(cluster.imbalance)}), ` +
      "so some nodes' data weighs more than it should.";
    return { word: "Not converged", note: `${age} old`, caveat };
  }
  return { word: "Converged", note: `${age} old` };
}

function showTiles({ cluster, local, drift }, trust) {
  const tile = (id, name, value, note, tone = "") =>
    html(
      "div",
      { id, class: "card" },
      html("dt", {}, name),
      html("dd", { class: `value ${tone}` }, value),
      html("dd", {}, note),
    );
  const share = cluster && local && ` (${percent(Math.min(local.count / cluster.count, 1))})`;
  const own = local ? `${count(local.count)} on this node${share ?? ""}` : "none on this node";
  const alone = cluster?.nodes === 1;
  fill(
    "tiles",
    tile("samples", "Samples", cluster ? count(cluster.count) : "–", own),
    tile("nodes", "Nodes", cluster ? count(cluster.nodes) : "–", alone ? "alone in the round" : "in the estimate"),
    tile("estimate", "Estimate", trust.word, trust.note, trust.caveat ? "doubtful" : "sound"),
    tile("drift", "This node's drift", drift ? drift.distance.toFixed(2) : "–", "0 is alike, 1 is apart"),
  );
}

function quantileTable(column, at, sides) {
  const cell = ({ quantiles }, row) => {
    const values = quantiles[at];
    const spread = values[LEVELS.indexOf(0.9)] - values[LEVELS.indexOf(0.5)];
    const resolution = (spread || values.at(-1) - values[0] || Math.abs(values[0]) / 1e4) / 10;
    return html("td", {}, number(values[row], resolution));
  };
  const heads = sides.map(({ scope }) => html("th", { class: scope }, SIDE_NAMES[scope]));
  const rows = LEVELS.map((level, row) =>
    html("tr", {}, html("th", { scope: "row" }, levelName(level)), ...sides.map((s) => cell(s, row))),
  );
  const head = html("tr", {}, html("th", { title: column.name }, column.name), ...heads);
  return html("table", {}, html("thead", {}, head), html("tbody", {}, ...rows));
}

function showHowToPush(choice) {
  const name = choice?.stream.name ?? "default";
  const url = new URL(".", location).href.slice(0, -1);
  const rows = JSON.stringify({ samples: choice ? [choice.stream.columns.map(sample)] : [3, 4, 6] });
  const subject = choice?.label ? `The label “${choice.label}”` : `The stream “${name}”`;
  const [option, header] = token.get()
    ? [" --api-token-file api.token", ' \\\n  -H "Authorization: Bearer $(head -1 api.token)"']
    : ["", ""];
  fill("empty-title", choice ? `${subject} has no data` : "No data yet");
  fill("push-command", `dkde push readings.csv --node ${url} --stream ${name}${option}`);
  fill("curl-command", `curl ${url}/v1/streams/${name}/samples${header} \\\n  -d '${rows}'`);
}

const sample = ({ lower, upper }) => upper ?? (lower ?? 0) + 1;
