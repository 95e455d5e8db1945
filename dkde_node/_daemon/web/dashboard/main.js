// Ask the node once a second, and show its answers, the token form, or why there is neither.

import { choose } from "./choice.js";
import { showControls } from "./controls.js";
import { figuresOf } from "./density/figures.js";
import { showStream } from "./density/panels.js";
import { byId, fill, html, tell } from "./elements.js";
import { duration } from "./format.js";
import { Job } from "./incident/job.js";
import { overview } from "./incident/overview.js";
import { series } from "./incident/series.js";
import { isStale, showGateways, showNode } from "./node-panels.js";
import { get, Refusal, Silence, token } from "./rest.js";

const POLL_MS = 1000;
const OLD_S = 30; // from when the age of a view's figures is shown
const LIST_MS_PER_ITEM = 20; // a long list is asked for less often

const jobs = { overview: new Job(overview, draw), series: new Job(series, draw) };
let timer, answeredAt, answers;
let listed = { dueAt: 0 };
let called = { dueAt: 0 };
let latest = 0; // an answer to an earlier refresh is out of date

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return pauseJobs();
  const turn = ++latest;
  try {
    const fresh = await ask();
    if (turn === latest) show(fresh);
  } catch (error) {
    if (turn !== latest) return;
    if (error instanceof Refusal && error.status === 401) return askForToken();
    showTrouble(error);
  }
  if (turn === latest) timer = setTimeout(refresh, POLL_MS);
}

async function ask() {
  const [node, { peers }, all] = await Promise.all([get("v1/node"), get("v1/peers"), list()]);
  // A gateway holds no history, whatever its streams are defined with.
  const streams = node.calls ? all.map((stream) => ({ ...stream, history_s: null })) : all;
  const choice = choose(streams, node.calls ? "density" : "overview");
  const figures = choice?.view === "density" ? await figuresOf(choice, node) : null;
  const gateways = node.gateways && choice?.view === "density" ? await listGateways() : [];
  return { node, peers, gateways, streams, choice, figures };
}

async function listGateways() {
  if (performance.now() >= called.dueAt) {
    const { gateways } = await get("v1/gateways");
    called = { gateways, dueAt: performance.now() + LIST_MS_PER_ITEM * gateways.length };
  }
  return called.gateways;
}

async function list() {
  if (performance.now() >= listed.dueAt) {
    const { streams } = await get("v1/streams");
    listed = { streams, dueAt: performance.now() + LIST_MS_PER_ITEM * streams.length };
  }
  return listed.streams;
}

function show(fresh) {
  [answers, answeredAt] = [fresh, new Date()];
  const { node, streams, choice } = answers;
  pauseJobs(choice?.view);
  jobs[choice?.view]?.keepUp(choice, streams, node);
  enter("live", "Live");
  draw();
}

function pauseJobs(but) {
  for (const [name, job] of Object.entries(jobs)) if (name !== but) job.pause();
}

function draw() {
  const { node, peers, gateways, streams, choice, figures } = answers;
  const name = choice?.view ?? "density"; // which says how to push
  for (const one of ["overview", "series", "density"]) byId(`${one}-view`).hidden = one !== name;
  const subject = choice && name !== "overview" ? [choice.stream.name] : [];
  document.title = [...subject, node.name, "dkde"].join(" · ");
  showControls(streams, choice);
  const job = jobs[name];
  const warnings = job ? [...staleness(node), ...job.warnings] : (figures?.warnings ?? []);
  showNode(node, peers, [...(choice?.doubts ?? []), ...warnings]);
  showGateways(gateways);
  byId("board").ariaBusy = Boolean(job) && !job.isCurrent;
  const age_s = job?.askedAt ? (performance.now() - job.askedAt) / 1000 : 0;
  fill("again", "Refresh", age_s > OLD_S ? html("small", {}, ` ${duration(age_s)} old`) : "");
  if (job) job.show();
  else showStream(choice, figures, node);
}

function staleness(node) {
  if (!isStale(node)) return [];
  const age = duration(node.estimate.age_s);
  return [`This node has published no round for ${age}, so the newest rows may be missing.`];
}

function askForToken() {
  byId("refused").hidden = !token.get();
  token.forget();
  answeredAt = null;
  pauseJobs();
  enter("locked", "Locked");
  byId("token").focus();
}

function showTrouble(error) {
  const isSilent = error instanceof Silence;
  const cause = isSilent ? "The node does not answer" : `The page cannot update: ${error.message}`;
  const age = answeredAt ? ` What you see is from ${answeredAt.toLocaleTimeString()}.` : "";
  enter("lost", isSilent ? "No answer" : "Error", `${cause}.${age} Trying again every second.`);
}

function enter(state, word, trouble) {
  document.body.dataset.state = state;
  fill("link", word);
  tell("trouble", trouble);
  byId("board").hidden = !answeredAt;
  byId("sign-in").hidden = state !== "locked";
  byId("forget").hidden = !token.get();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  event.target.reset();
  refresh();
});
byId("forget").addEventListener("click", () => {
  token.forget();
  location.reload();
});
byId("again").addEventListener("click", () => {
  jobs[answers.choice.view].hurry();
  refresh();
});
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", refresh);
refresh();
