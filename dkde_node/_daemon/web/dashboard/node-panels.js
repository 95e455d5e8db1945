// What the page says about the node itself: who it is, its round, its peers and its warnings.

import { byId, fill, html } from "./elements.js";
import { duration } from "./format.js";

const STALE_ROUNDS = 3;
const SHOWN_GATEWAYS = 100; // the longest silent

export const isStale = ({ estimate, progress }) =>
  Boolean(estimate) && estimate.age_s > STALE_ROUNDS * progress.period_s;

export function showNode(node, peers, streamWarnings) {
  const nodes = node.estimate?.nodes > 1 ? `, ${node.estimate.nodes} nodes` : "";
  const where = node.calls ? ", a gateway of" : ` at ${node.address} in`;
  const place = `${where} cluster ${node.cluster}${nodes}`;
  fill("identity", html("b", {}, node.name), place);
  const facts = [
    `dkde ${node.version}`,
    `node ${node.id}`,
    `up ${duration(node.uptime_s)}`,
    node.durable ? "data on disk" : "data in memory only",
  ];
  fill("about", facts.join(" · "));
  const warnings = [...new Set([...node.warnings, ...streamWarnings])];
  fill("warnings", ...warnings.map((text) => html("li", { class: "notice" }, text)));
  (node.calls ? showCalls : showRound)(node);
  byId("peers-card").hidden = Boolean(node.calls);
  showPeers(peers, node.progress.period_s);
}

function showRound({ round, mixing, progress: { age_s, length_s, period_s } }) {
  fill("round", String(round));
  byId("progress").value = Math.min(age_s / length_s, 1);
  const doing = mixing === "gather" ? "Gathering" : "Gossiping";
  const [phase, end_s] =
    age_s < length_s ? [`${doing}; it ends`, length_s] : ["Resting; the next starts", period_s];
  fill("phase", `${phase} in ${duration(Math.ceil(Math.max(end_s - age_s, 0)))}`);
}

function showCalls({ round, calls: { interval_s, next_in_s, waiting_rows } }) {
  fill("round", String(round));
  byId("progress").value = 1 - next_in_s / interval_s;
  const rows = Math.round(waiting_rows).toLocaleString("en");
  fill("phase", `Next call in ${duration(Math.ceil(next_in_s))}; rows waiting: ${rows}`);
}

export function showGateways(gateways) {
  const row = ({ name, id, age_s, interval_s, overdue }) =>
    html(
      "li",
      { class: overdue ? "quiet" : "heard", title: `${id}, every ${duration(interval_s)}` },
      html("span", {}, name),
      html("small", {}, `${overdue ? "overdue, " : ""}${duration(age_s)} ago`),
    );
  byId("gateways-card").hidden = !gateways.length;
  fill("gateway-count", String(gateways.length));
  fill("gateways", ...gateways.slice(0, SHOWN_GATEWAYS).map(row));
}

function showPeers(peers, period_s) {
  const row = ({ id, address, age }) =>
    html(
      "li",
      { class: age > period_s ? "quiet" : "heard", title: `node ${id}` },
      html("span", {}, address),
      html("small", {}, age < 1 ? "just now" : `${duration(age)} ago`),
    );
  const advice = ["None yet. Start a node with ", html("code", {}, "--seed"), " and this address."];
  fill("peer-count", String(peers.length));
  fill("peers", ...(peers.length ? peers.map(row) : [html("li", {}, html("p", {}, ...advice))]));
}
