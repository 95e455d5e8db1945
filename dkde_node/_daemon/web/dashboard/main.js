// Ask the node once a second, and show its answers, the token form, or why there is neither.

import { choose, showControls, whenChosen } from "./choice.js";
import { byId, fill, tell } from "./elements.js";
import { figuresOf } from "./figures.js";
import { showNode } from "./node-panels.js";
import { get, Refusal, Silence, token } from "./rest.js";
import { showStream } from "./stream-panels.js";

const POLL_MS = 1000;

let timer, answeredAt;
let latest = 0; // an answer to an earlier refresh is out of date

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const turn = ++latest;
  try {
    const view = await ask();
    if (turn === latest) show(view);
  } catch (error) {
    if (turn !== latest) return;
    if (error instanceof Refusal && error.status === 401) return askForToken();
    showTrouble(error);
  }
  if (turn === latest) timer = setTimeout(refresh, POLL_MS);
}

async function ask() {
  const [node, { peers }, { streams }] = await Promise.all(
    ["v1/node", "v1/peers", "v1/streams"].map((path) => get(path)),
  );
  const choice = choose(streams);
  return { node, peers, streams, choice, figures: choice && (await figuresOf(choice, node)) };
}

function show({ node, peers, streams, choice, figures }) {
  answeredAt = new Date();
  enter("live", "Live");
  showNode(node, peers, figures?.warnings ?? []);
  showControls(streams, choice);
  showStream(choice, figures, node);
}

function askForToken() {
  byId("refused").hidden = !token.get();
  token.forget();
  answeredAt = null;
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
document.addEventListener("visibilitychange", refresh);
whenChosen(refresh);
refresh();
