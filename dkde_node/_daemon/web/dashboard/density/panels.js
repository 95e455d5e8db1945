// What the page says about the chosen stream: how far to trust it, its counts and its quantiles.

import { byId, fill, html, tell } from "../elements.js";
import { count, counted, duration, levelName, number } from "../format.js";
import { isStale } from "../node-panels.js";
import { token } from "../rest.js";
import { showColumns } from "./columns.js";
import { LEVELS } from "./figures.js";
import { showPlot, SIDE_NAMES } from "./plot.js";

/** Without any stream, `choice` and `figures` are null. */
export function showStream(choice, figures, node) {
  const sides = figures?.sides ?? [];
  const trust = sides.length ? trustIn(figures.cluster, node) : { word: "–", note: "no data" };
  tell("caveat", trust.caveat);
  showTiles(figures ?? {}, trust, node);
  byId("empty").hidden = sides.length > 0;
  byId("quantiles-card").hidden = !sides.length;
  if (sides.length) {
    fill("quantiles", ...figures.columns.map((column, at) => quantileTable(column, at, sides)));
  } else {
    showHowToPush(choice);
  }
  showPlot(figures);
  showColumns(choice, figures?.summary?.correlation ? figures.summary : null);
}

function trustIn(cluster, node) {
  const { estimate } = node;
  if (!cluster || !estimate) {
    const caveat = "This is this node's own data alone. No finished round holds it yet.";
    return { word: "Local only", note: "waiting for a round", tone: "doubtful", caveat };
  }
  const age = duration(estimate.age_s);
  if (isStale(node)) {
    const caveat = `The cluster's figures are ${age} old: no newer round has been published here.`;
    return { word: "Stale", note: `${age} old`, tone: "doubtful", caveat };
  }
  if (!cluster.converged) {
    const caveat = estimate.converged
      ? "Rows may be missing from the cluster's figures."
      : `The last round did not mix fully (imbalance ${number(cluster.imbalance)}), ` +
        "so some nodes' data weighs more than it should.";
    return { word: "Not converged", note: `${age} old`, tone: "doubtful", caveat };
  }
  return { word: "Converged", note: `${age} old`, tone: "sound" };
}

function showTiles({ cluster, local, drift }, trust, node) {
  const tile = (id, name, value, note, tone = "") =>
    html(
      "div",
      { id, class: "card" },
      html("dt", {}, name),
      html("dd", { class: `value ${tone}` }, value ?? "–"),
      html("dd", {}, note),
    );
  const own = `${local ? count(local.count) : "none"} on this node`;
  fill(
    "tiles",
    tile("samples", "Samples", cluster && count(cluster.count), own),
    tile("nodes", "Nodes", cluster && count(cluster.nodes), membersOf(cluster, node)),
    tile("estimate", "Estimate", trust.word, trust.note, trust.tone),
    tile("drift", "This node's drift", drift?.distance.toFixed(2), "0 is alike, 1 is apart"),
  );
}

function membersOf(cluster, { calls, gateways }) {
  if (calls) return "not counting gateways";
  if (gateways) return `and ${counted(gateways, "gateway")}`;
  return cluster?.nodes === 1 ? "alone in its round" : "in the estimate";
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
    html("tr", {}, html("th", {}, levelName(level)), ...sides.map((side) => cell(side, row))),
  );
  const head = html("tr", {}, html("th", { title: column.name }, column.name), ...heads);
  return html("table", {}, html("thead", {}, head), html("tbody", {}, ...rows));
}

function showHowToPush(choice) {
  const name = choice?.stream.name ?? "default";
  const url = new URL(".", location).href.slice(0, -1);
  const inBounds = ({ lower, upper }) => upper ?? (lower ?? 0) + 1;
  const samples = choice ? [choice.stream.columns.map(inBounds)] : [3, 4, 6];
  const [option, header] = token.get()
    ? [" --api-token-file api.token", ' \\\n  -H "Authorization: Bearer $(head -1 api.token)"']
    : ["", ""];
  const body = ` \\\n  -d '${JSON.stringify({ samples })}'`;
  fill("empty-title", whyEmpty(choice));
  fill("push-command", `dkde push readings.csv --node ${url} --stream ${name}${option}`);
  fill("curl-command", `curl ${url}/v1/streams/${name}/samples${header}${body}`);
}

function whyEmpty(choice) {
  if (!choice) return "No data yet";
  const { stream, label, where } = choice;
  if (Object.keys(where).length) return "No rows have these tags at present";
  const subject = label ? `The label “${label}”` : `The stream “${stream.name}”`;
  return stream.local_count && stream.min_kernel_weight
    ? `${subject} has fewer rows than its min_kernel_weight lets a node show`
    : `${subject} has no data`;
}
