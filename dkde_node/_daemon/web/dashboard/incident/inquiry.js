// One pass of queries, asked one at a time. It keeps the node's clock, and every answer's doubts.

import { hasHistory } from "../choice.js";
import { get, Refusal } from "../rest.js";

const PATIENCE_MS = 30_000;
const QUICK_MS = 1000;
const MOST_TRIES = 3; // of a request that may have been held up on its way
const NAMED_STREAMS = 3;
const LOCAL = "no finished round holds these rows yet, so they are this node's own alone";
const UNSETTLED = "not converged, so rows may be missing, or weigh more than they should";

/** Nobody waits for the answers any more. */
export class Abandoned extends Error {}

export class Inquiry {
  took_ms = 0;
  #isAbandoned = false;
  #offset_s = null; // of the node's clock from `performance.now`; the browser's may be wrong
  #isInStep = false; // whether a quick answer has told it
  #probes = 0;
  #doubts = new Map(); // each text, with the names of the streams that it is about

  abandon() {
    this.#isAbandoned = true;
  }

  get warnings() {
    return [...this.#doubts].map(([text, streams]) => {
      if (text !== LOCAL && text !== UNSETTLED) return text;
      const rest = streams.size - NAMED_STREAMS;
      const names = [...streams].slice(0, NAMED_STREAMS).join(", ");
      return `${names}${rest > 0 ? ` and ${rest} more` : ""}: ${text}.`;
    });
  }

  isInDoubt(stream) {
    return [...this.#doubts.values()].some((streams) => streams.has(stream.name));
  }

  /** The node's time in Unix seconds, which a stream with history can tell. */
  async now(stream) {
    for (; !this.#isInStep && this.#probes < MOST_TRIES; this.#probes++) {
      await this.ask(stream, "/odd-nodes", { last: 0.001 });
    }
    return this.#offset_s === null ? Date.now() / 1000 : this.#offset_s + performance.now() / 1000;
  }

  /** For a span with a `start` and an `end`, or with `last`. Null if there are no such rows. */
  async during(span, stream, route, parameters = {}) {
    if (!hasHistory(stream)) return this.ask(stream, route, parameters);
    if (span.last) return this.ask(stream, route, { ...parameters, last: span.last });
    // The node counts back from when the request arrives, and widens the span to whole slices.
    // A margin within one slice keeps the request's delay from taking in the next slice too.
    const finest_s = Math.min(4, (stream.window_s ?? stream.history_s) / 100);
    const margin_s = Math.min(finest_s, (span.end - span.start) / 3);
    for (let tries = 1; ; tries++) {
      const now = await this.now(stream);
      const ago = span.end < now ? now - span.end + margin_s : 0;
      const last = now - ago - span.start - margin_s;
      if (last < 0.001 || ago >= stream.history_s) return null;
      const times = { last: last.toFixed(3), ago: ago.toFixed(3) };
      const answer = await this.ask(stream, route, { ...parameters, ...times });
      const wasQuick = (await this.now(stream)) < now + margin_s;
      const isLate = answer && (answer.start > span.start + 1e-3 || answer.end > span.end + 1e-3);
      if (wasQuick || !isLate || tries === MOST_TRIES) return answer;
    }
  }

  /** Null if it is refused. One stream's trouble must leave the others within reach. */
  async ask(stream, route, parameters) {
    const doubt = (text) =>
      this.#doubts.set(text, (this.#doubts.get(text) ?? new Set()).add(stream.name));
    const askedAt = performance.now();
    let answer = null;
    try {
      answer = await get(`v1/streams/${stream.name}${route}`, parameters, PATIENCE_MS);
      // A span up to the present ends at the node's time. The quickest request tells that best.
      if (parameters?.last && !Number(parameters.ago)) {
        this.#offset_s = Math.min(this.#offset_s ?? Infinity, answer.end - askedAt / 1000);
        this.#isInStep ||= performance.now() < askedAt + QUICK_MS;
      }
      // What `odd-nodes` says of the rows, their quantiles say too. The rest is not about them.
      if (route !== "/odd-nodes") answer.warnings?.forEach(doubt);
      if (!answer.converged) doubt(answer.scope === "local" ? LOCAL : UNSETTLED);
    } catch (error) {
      if (this.#isAbandoned) throw new Abandoned();
      if (!(error instanceof Refusal) || error.status === 401) throw error;
      if (!error.isOfNoData) doubt(error.message);
    }
    if (this.#isAbandoned) throw new Abandoned();
    this.took_ms += performance.now() - askedAt;
    return answer;
  }
}
