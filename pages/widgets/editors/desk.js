// The example being edited: its label, undo and redo, its draft in the browser's storage, and the time spent.
import { Shelf } from "../outbox.js";
import { same } from "./dom.js";

// A longer pause counts as a break.
const LONGEST_PAUSE_MS = 60_000;
const TYPING_BURST_MS = 700;

export class Desk {
  entry = null;
  label = null;
  #drafts;
  #histories = new Map();
  #replaces;
  #suggestion;
  #start;
  #spent;
  #activeAt;
  #typedAt = 0;

  constructor(scope) {
    this.#drafts = new Shelf(`${scope}:draft`);
  }

  get id() {
    return this.entry?.example.id;
  }

  get edited() {
    return !same(this.label, this.#start);
  }

  get suggested() {
    return this.#suggestion != null;
  }

  open(entry) {
    this.entry = entry;
    this.#follow();
    const draft = this.#drafts.get(this.id);
    if (draft) [this.label, this.#replaces, this.#suggestion] = [draft.label, draft.replaces, draft.suggestion];
    if (!this.edited) this.#follow();
    [this.#spent, this.#activeAt, this.#typedAt] = [draft?.spent ?? 0, performance.now(), 0];
  }

  // News of the open example. An edit keeps the label that it began from, so the server can spot a conflict.
  refresh(entry) {
    this.entry = entry;
    if (!this.edited) this.#follow();
  }

  change(label, { typing = false } = {}) {
    const continuing = typing && performance.now() - this.#typedAt < TYPING_BURST_MS;
    this.#typedAt = typing ? performance.now() : 0;
    if (same(label, this.label)) return;
    if (!continuing) this.history.undo.push(this.label);
    this.history.redo.length = 0;
    this.#keep(label);
  }

  get history() {
    if (!this.#histories.has(this.id)) this.#histories.set(this.id, { undo: [], redo: [] });
    return this.#histories.get(this.id);
  }

  // `from` is "undo" or "redo". Returns whether there was a step to take.
  travel(from) {
    if (!this.history[from].length) return false;
    this.history[from === "undo" ? "redo" : "undo"].push(this.label);
    this.#typedAt = 0;
    this.#keep(this.history[from].pop());
    return true;
  }

  tick() {
    const now = performance.now();
    this.#spent += Math.min(now - this.#activeAt, LONGEST_PAUSE_MS);
    this.#activeAt = now;
  }

  // The action that saves the label. The draft ends here, since the outbox keeps the label from now on.
  handIn() {
    this.tick();
    const timed = { seconds: Math.round(this.#spent) / 1000, suggestion: this.#suggestion };
    const action = { kind: "save", id: this.id, label: this.label, replaces: this.#replaces, ...timed };
    this.discard();
    this.#spent = 0;
    return this.entry.rivals.length ? { ...action, adjudicate: true } : action;
  }

  discard() {
    this.#drafts.remove(this.id);
    this.#start = this.label;
  }

  // Brings back a refused save, now as an edit of whatever is saved.
  recover({ label, suggestion }) {
    this.#follow();
    this.#suggestion = suggestion;
    this.change(label);
  }

  #follow() {
    const { saved, suggestion } = this.entry;
    this.#replaces = saved?.key ?? null;
    this.#suggestion = saved ? null : suggestion;
    this.label = this.#start = saved ? saved.label : suggestion;
  }

  #keep(label) {
    this.label = label;
    const draft = { label, replaces: this.#replaces, suggestion: this.#suggestion, spent: this.#spent };
    if (this.edited) this.#drafts.put(this.id, draft);
    else this.#drafts.remove(this.id);
  }
}
