// Pick a span of whole steps on the timeline, by dragging or with the keyboard.

import { go } from "../address.js";

export class Picker {
  #box;
  #describe;
  #plot = null;
  #anchor = null; // the two ends are times, so that they outlast a redraw
  #head = null;
  #isDragging = false;

  /** `describe` is told which steps are marked. */
  constructor(box, describe) {
    [this.#box, this.#describe] = [box, describe];
    const on = (type, react) => box.addEventListener(type, (event) => this.#plot && react(event));
    on("pointerdown", (event) => {
      if (event.button) return;
      box.setPointerCapture(event.pointerId);
      this.#isDragging = true;
      this.#mark(this.#timeAt(event), false);
    });
    on("pointermove", (event) => this.#mark(this.#timeAt(event), this.#isDragging));
    on("pointerup", () => this.#isDragging && this.#pick());
    on("pointercancel", () => this.#drop());
    on("pointerleave", () => this.#isDragging || this.#drop());
    on("blur", () => this.#drop());
    on("keydown", (event) => this.#press(event));
  }

  /** The plot has its `steps`, its time scale `x`, `across` for a span's pixels, and a `cursor`. */
  attach(plot) {
    this.#plot = plot;
    if (plot) this.#show();
    else this.#describe([]);
  }

  #timeAt({ clientX }) {
    return this.#plot.x.value(clientX - this.#box.getBoundingClientRect().left);
  }

  #placeOf(time) {
    return Math.max(this.#plot.steps.findLastIndex(({ start }) => start <= time), 0);
  }

  get #marked() {
    if (this.#head === null) return [];
    const places = [this.#anchor, this.#head].map((time) => this.#placeOf(time));
    return this.#plot.steps.slice(Math.min(...places), Math.max(...places) + 1);
  }

  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { steps } = this.#plot;
    const last = steps.length - 1;
    const place = this.#head === null ? last + 1 : this.#placeOf(this.#head);
    const goals = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: last };
    const goal = { ...goals, PageUp: place - 10, PageDown: place + 10 }[event.key];
    const step = steps[Math.min(Math.max(goal, 0), last)];
    if (step) this.#mark(step.start, event.shiftKey);
    else if (event.key === "Enter") this.#pick();
    else if (event.key !== "Escape") return;
    else if (this.#isDragging) this.#drop();
    else go({ from: null, to: null });
    event.preventDefault();
  }

  #mark(time, isExtending) {
    this.#head = time;
    if (!isExtending || this.#anchor === null) this.#anchor = time;
    this.#show();
  }

  #pick() {
    const marked = this.#marked;
    this.#isDragging = false;
    this.#anchor = this.#head;
    if (!marked.length) return;
    const [from, to] = [marked[0].start, marked.at(-1).end].map((time) => Number(time.toFixed(3)));
    go({ from, to, range: this.#plot.length_s });
  }

  #drop() {
    [this.#anchor, this.#head, this.#isDragging] = [null, null, false];
    this.#show();
  }

  #show() {
    const marked = this.#marked;
    const span = marked.length && { start: marked[0].start, end: marked.at(-1).end };
    const [from, to] = span ? this.#plot.across(span) : [0, 0];
    this.#plot.cursor.setAttribute("x", from);
    this.#plot.cursor.setAttribute("width", to - from);
    this.#describe(marked);
  }
}
