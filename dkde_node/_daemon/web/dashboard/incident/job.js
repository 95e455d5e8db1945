// Fetch a view's figures in the background, and again after a rest that spares the node.

import { Silence } from "../rest.js";
import { Abandoned, Inquiry } from "./inquiry.js";

const REST_PER_WORK = 10;
const [LEAST_REST_MS, LONGEST_ROUND_MS] = [2000, 10_000];

export class Job {
  warnings = [];
  askedAt = null; // when the asking for what was found began
  isCurrent = false; // whether all that was found answers the present choice
  #view;
  #react;
  #found = null;
  #inquiry = null;
  #dueAt = 0;
  #key;

  /** A view has `keyOf`, which tells when to start anew, `fetch` and `show`. */
  constructor(view, react) {
    [this.#view, this.#react] = [view, react];
  }

  show() {
    this.#view.show(this.#found);
  }

  hurry() {
    this.#dueAt = 0;
  }

  pause() {
    if (!this.#inquiry) return;
    this.#inquiry.abandon();
    [this.#inquiry, this.#dueAt] = [null, 0];
  }

  keepUp(choice, streams, node) {
    const key = JSON.stringify([node.id, this.#view.keyOf(choice)]);
    if (key !== this.#key) {
      this.pause();
      [this.#key, this.#dueAt, this.isCurrent] = [key, 0, false];
    }
    if (!this.#inquiry && performance.now() >= this.#dueAt) this.#run(choice, streams, node);
  }

  async #run(choice, streams, node) {
    const inquiry = (this.#inquiry = new Inquiry());
    const askedAt = performance.now();
    const take = (found) => {
      [this.#found, this.warnings, this.askedAt] = [found, inquiry.warnings, askedAt];
      this.#react();
    };
    try {
      // A refresh replaces all at once, but a new view shows each part as it comes.
      const early = this.isCurrent ? () => {} : take;
      const found = await this.#view.fetch(inquiry, choice, streams, early);
      this.isCurrent = true;
      take(found);
    } catch (error) {
      if (error instanceof Abandoned) return;
      const cause = error instanceof Silence ? "the node did not answer in time" : error.message;
      this.warnings = [`These figures could not be brought up to date: ${cause}.`];
      this.isCurrent = false;
    }
    const round_ms = Math.min(1000 * node.progress.period_s, LONGEST_ROUND_MS);
    const rest_ms = this.isCurrent ? REST_PER_WORK * inquiry.took_ms : 0;
    this.#dueAt = performance.now() + Math.max(LEAST_REST_MS, round_ms, rest_ms);
    this.#inquiry = null;
  }
}
