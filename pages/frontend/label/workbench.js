// The work around an editor: moving through a batch, and saving, skipping and flagging through the outbox.
// `Editor` in types.d.ts says what each task's editor provides.

import { innerTarget, same } from "../shared/dom.js";
import { measureTop, mount } from "../shared/mount.js";
import { Outbox } from "../shared/outbox.js";
import { isComposing, RepeatGuard } from "../shared/repeat_guard.js";
import { BrowserStore } from "../shared/storage.js";
import { EditorState, UndoStack } from "./editor_state.js";
import { AUTOMATIC, FlagComposer } from "./flags.js";
import { Layout } from "./layout.js";
import { isWaiting, Queue, ViewSync } from "./queue.js";
import { LabelTable } from "./table.js";

/** @typedef {new (bench: Workbench) => Editor} EditorClass */

export class Workbench {
  // The examples that were asked for, and that the server does not have in this person's queue.
  gone = new Set();
  #closing = new AbortController();
  #fromTable = false;
  // What to do once the example that was last gone to is open.
  #onArrival;
  // While set, the outbox draws nothing, since the next example is about to be drawn.
  #leaving = false;

  /** @param {Component} component @param {EditorClass} TaskEditor */
  constructor(component, TaskEditor) {
    this.component = component;
    this.data = component.data;
    this.store = new BrowserStore(this.data.scope);
    this.at = this.store.get("at");
    this.outbox = new Outbox(component, () => this.#leaving || this.draw());
    this.state = new EditorState(this);
    this.composer = new FlagComposer(this);
    this.undoStack = new UndoStack(this);
    /** @type {Editor} */
    this.editor = new TaskEditor(this);
    this.table = new LabelTable(this);
    this.viewSync = new ViewSync(this);
    this.layout = new Layout(this);
    this.element = this.layout.element;
    const { signal } = this.#closing;
    this.repeatGuard = new RepeatGuard(this.element, signal);
    listenForKeys(this, signal);
    if (!this.data.only) measureTop(this.element, component, signal);
  }

  /** @param {Component} component */
  receive(component) {
    if (component.data.renames.length !== this.names) this.state.close();
    this.component = component;
    this.data = component.data;
    this.outbox.receive(component);
    this.draw();
  }

  close() {
    for (const part of [this.outbox, this.viewSync]) part.close();
    this.#closing.abort();
  }

  draw() {
    this.queue = new Queue(this);
    this.layout.draw(this.#settle());
    this.viewSync.sync();
  }

  // Opens the example that `at` names. Returns whether it is a new one.
  #settle() {
    const { state, queue, data } = this;
    if (!data.only && data.view.at === this.at && !queue.withId(this.at)) {
      this.gone.add(this.at);
      this.at = this.#onArrival = null;
    }
    this.at = data.only ?? this.at ?? queue.nextWaiting()?.example.id ?? null;
    const entry = queue.withId(this.at);
    const opened = entry && state.id !== this.at;
    if (opened) {
      state.open(entry);
      this.editor.open(entry.example);
      this.composer.restore();
      this.say("");
    } else if (entry) state.refresh(entry);
    else if (state.id !== this.at) state.entry = null;
    if (entry) {
      this.gone.delete(this.at);
      const arrived = this.#onArrival;
      this.#onArrival = null;
      arrived?.();
    }
    return opened;
  }

  focus() {
    (this.editor.firstField || this.element).focus({ preventScroll: true });
  }

  /** @param {KeyboardEvent} event */
  key(key, event) {
    if (isHeld(key, event)) return true;
    if (key === "l" && !this.data.only) this.showTable(!this.table.open);
    else if (this.table.open) return this.table.key(key, event);
    else if (key === "," || key === "PageUp") this.turn(-1);
    else if (key === "." || key === "PageDown") this.turn(1);
    else if (key === "Ctrl+z" && !event.shiftKey) this.undoStack.undo(event.repeat);
    else if (!this.state.entry) return false;
    else if (key === "Ctrl+z" || key === "Ctrl+y") this.stepHistory("redo");
    else if (key === "Enter") this.save();
    else if (key === "n" && this.editor.none) this.saveAs([]);
    else if (key === "s" && !this.state.entry.saved && !this.state.entry.elsewhere) this.skip();
    else if (key === "f") this.composer.open();
    else return this.editor.key(key, event);
    return true;
  }

  get label() {
    return this.state.label;
  }

  // A vocabulary, with the names that are still on their way to the server.
  terms(vocabulary) {
    const known = this.data.spec[vocabulary];
    const added = this.outbox.pending.filter((action) => action.vocabulary === vocabulary);
    return [
      ...known,
      ...added.filter(({ name }) => !known.some((term) => term.name === name)).map(({ name }) => ({ name })),
    ];
  }

  // How many renamings this page knows of. Whatever is kept or sent carries it, so that it can follow later ones.
  get names() {
    return this.data.renames.length;
  }

  withCurrentNames(label, names = this.names) {
    return label && this.data.renames.slice(names).reduce((each, renames) => this.editor.renamed(each, renames), label);
  }

  change(label, options) {
    this.state.change(label, options);
    this.#edited();
  }

  stepHistory(from) {
    this.state.stepHistory(from);
    this.#edited();
  }

  revert() {
    this.state.revert();
    this.#edited();
  }

  #edited() {
    this.undoStack.justStepped = false;
    this.say("");
    this.draw();
  }

  forget(id) {
    for (const part of [this.state, this.composer]) part.forget(id);
    this.draw();
  }

  say(hint) {
    this.layout.parts.hint.textContent = hint;
  }

  announce(words) {
    this.layout.parts.spoken.textContent = words;
  }

  save() {
    const problem = !this.#isSaved(this.label) && !this.accepting && this.editor.problem;
    if (problem) this.say(problem);
    else this.saveAs(this.label);
  }

  // In a review, saving the model's answer as it stands accepts it, even if it marks nothing.
  get accepting() {
    return this.data.purpose === "review" && this.state.suggested && !this.state.edited;
  }

  // Why the open example cannot be saved by this person, if so.
  get closed() {
    return (
      this.state.entry.elsewhere &&
      !this.data.reviews &&
      "A reviewer has settled this one, or it has gone to someone else."
    );
  }

  // Passing over a label stores nothing, or gold and other people's work would become this person's typing.
  saveAs(label) {
    if (this.closed) return this.say(this.closed);
    // This was the other look that it asked for.
    this.composer.clear(AUTOMATIC);
    const passing = this.#isSaved(label) && !this.state.entry.rivals.length && !this.data.only;
    this.#leave(passing ? null : this.state.saving(label));
  }

  #isSaved(label) {
    const { saved } = this.state.entry;
    return Boolean(saved) && same(saved.label, label);
  }

  skip() {
    if (this.state.entry.skipped) this.send({ kind: "put back" });
    else this.#leave({ kind: "skip" });
  }

  reveal() {
    this.#submit({ kind: "reveal" });
    this.draw();
  }

  recover(refused) {
    this.goTo(refused.id, () => {
      this.state.resume(refused);
      this.outbox.dismiss(refused.key);
      this.say("This is your version. Save it to replace the other, or undo to see the other.");
    });
  }

  turn(step) {
    const entry = this.queue.numbered((this.state.entry?.number ?? this.queue.size + 1) + step);
    if (entry) this.goTo(entry.example.id);
  }

  showTable(open) {
    this.table.open = open;
    this.draw();
    if (open) this.table.search.focus();
    else this.focus();
  }

  openRow(id) {
    this.goTo(id);
    this.#fromTable = true;
  }

  send(action) {
    return this.outbox.add({ id: this.at, number: this.state.entry.number, names: this.names, ...action });
  }

  // Ends the work on the open example with an action, or with none, as a step that can be undone.
  #submit(action) {
    const { state } = this;
    this.#leaving = true;
    this.undoStack.record(action ? this.send(action) : { id: this.at });
    this.#leaving = false;
    state.release();
    this.queue = new Queue(this);
    state.refresh(this.queue.withId(this.at));
  }

  // A correction made from the table returns there. Otherwise the next unlabelled example follows.
  #leave(action) {
    const { entry } = this.state;
    const [backToTable, reviewing] = [this.#fromTable && !isWaiting(entry), !this.queue.waiting];
    this.#submit(action);
    if (this.data.only) return this.draw();
    if (backToTable) return this.showTable(true);
    const next = reviewing ? this.queue.numbered(entry.number + 1) : this.queue.nextWaiting(entry.number);
    this.#show(next?.example.id ?? null);
  }

  goTo(id, onArrival) {
    this.undoStack.justStepped = false;
    this.#show(id, onArrival);
  }

  #show(id, onArrival) {
    [this.at, this.#onArrival] = [id, onArrival];
    this.store.put("at", id);
    const wasTable = this.table.open;
    this.table.open = this.#fromTable = false;
    this.draw();
    if (wasTable) this.focus();
  }
}

/** @param {EditorClass} TaskEditor */
export const workbenchFor = (TaskEditor) => mount((component) => new Workbench(component, TaskEditor));

const TYPING = "input, textarea, select, [contenteditable], [role=dialog], [role=dialog] *";
const PRESSABLE = "button, a, summary";
// Holding one of these down repeats it. Holding any other must not label example after example.
const REPEATING = /^(Arrow|Page|Tab$|Ctrl\+[zy]$|[[\]{},.]$)/;

/** @param {KeyboardEvent} event */
export const isHeld = (key, event) => event.repeat && !REPEATING.test(key);

// "a", "Ctrl+z", "ArrowLeft". Letters go by their place on keyboards that have no Latin ones.
/** @param {KeyboardEvent} event */
function nameOf(event) {
  const foreign = /^\p{L}$/u.test(event.key) && !/^[a-z]$/i.test(event.key) && event.code.startsWith("Key");
  const key = foreign ? event.code.slice(3) : event.key;
  // Windows reports AltGr, which many keyboards need for brackets, as Ctrl and Alt.
  const command = (event.ctrlKey && !event.altKey) || event.metaKey;
  // Alt with a letter belongs to the browser's menus.
  const menu = event.altKey && /^[a-z]$/i.test(key);
  return (command ? "Ctrl+" : menu ? "Alt+" : "") + (key.length === 1 ? key.toLowerCase() : key);
}

// A field gets its own keys through its `onkey`. An embedded editor hears keys only while it has the focus.
/** @param {Workbench} bench */
export function listenForKeys(bench, signal) {
  const route = (event) => {
    const target = innerTarget(event);
    const inside = event.composedPath().includes(bench.element);
    if (!event.key || isComposing(event) || (!inside && bench.data.only)) return;
    const key = nameOf(event);
    const typing = target.matches(TYPING);
    const pressing = target.matches(PRESSABLE) && (key === "Enter" || key === " ");
    if (!inside && (typing || pressing)) return;
    bench.state.tick();
    let handled = false;
    if (typing && !key.startsWith("Page")) handled = target.onkey?.(key, event);
    else if (!pressing) handled = bench.key(key, event);
    if (handled) event.preventDefault();
    // A dialog around the editor still needs Tab and Escape.
    if (handled || (inside && key !== "Tab" && key !== "Escape")) event.stopPropagation();
  };
  window.addEventListener("keydown", route, { capture: true, signal });
  bench.element.addEventListener("pointerdown", () => bench.state.tick());
}
