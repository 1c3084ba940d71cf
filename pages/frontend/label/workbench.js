// The workbench holds a task's editor. It moves through a batch, and saves, skips and flags through the outbox.
// `Editor` in types.d.ts says what each task's editor provides.

import { defined, innerTarget, same } from "../shared/dom.js";
import { measureTop, mount } from "../shared/mount.js";
import { Outbox } from "../shared/outbox.js";
import { isComposing, RepeatGuard } from "../shared/repeat_guard.js";
import { BrowserStore } from "../shared/storage.js";
import { REPLACE_KEY } from "./doubts.js";
import { EditorState, UndoStack } from "./editor_state.js";
import { AUTOMATIC, FlagComposer } from "./flags.js";
import { Layout } from "./layout.js";
import { isWaiting, Queue, ViewSync } from "./queue.js";
import { LabelTable } from "./table.js";

const TYPING = "input, textarea, select, [contenteditable], [role=dialog], [role=dialog] *";
const PRESSABLE = "button, a, summary";
// Holding one of these down repeats it. Holding any other must not label example after example.
const REPEATING = /^(Arrow|Page|Tab$|Ctrl\+[zy]$|[[\]{},.]$)/;

/** @typedef {new (bench: Workbench) => Editor} EditorClass */

export class Workbench {
  // The examples that were asked for, and that the server does not have in this person's queue.
  missing = new Set();
  #fromTable = false;
  /** @type {(() => void) | null | undefined} What to do once the example that was asked for is open. */
  #onArrival;
  // While set, the outbox draws nothing, since the next example is about to be drawn.
  #leaving = false;

  /** @param {Component} component @param {AbortSignal} signal @param {EditorClass} TaskEditor */
  constructor(component, signal, TaskEditor) {
    this.component = component;
    this.data = component.data;
    this.store = new BrowserStore(this.data.scope);
    /** @type {string | null} */
    this.currentId = this.data.opens ?? this.store.get("at");
    this.#followCheck();
    this.outbox = new Outbox(component, signal, () => this.#leaving || this.draw());
    this.state = new EditorState(this);
    this.composer = new FlagComposer(this);
    this.undoStack = new UndoStack(this);
    /** @type {Editor} */
    this.editor = new TaskEditor(this);
    this.queue = new Queue(this);
    this.table = new LabelTable(this);
    this.viewSync = new ViewSync(this, signal);
    this.layout = new Layout(this);
    this.element = this.layout.element;
    this.repeatGuard = new RepeatGuard(this.element, signal);
    listenForKeys(this, signal);
    if (!this.data.only) measureTop(this.element, component, signal);
  }

  /** @param {Component} component */
  receive(component) {
    if (component.data.renames.length !== this.renameCount) this.state.close();
    this.component = component;
    this.data = component.data;
    this.#followCheck();
    this.outbox.receive(component);
    this.draw();
  }

  // A new check ranks the suspects anew, so the work starts again from its likeliest error.
  #followCheck() {
    if (same(this.data.check, this.store.get("check"))) return;
    this.store.put("check", this.data.check);
    this.currentId = null;
    this.store.put("at", null);
  }

  draw() {
    this.queue = new Queue(this);
    this.layout.draw(this.#openCurrent());
    this.viewSync.sync();
  }

  // Opens the example that `currentId` names. Returns whether it is a new one.
  #openCurrent() {
    const { state, queue, data } = this;
    if (!data.only && data.view.at === this.currentId && !queue.withId(this.currentId)) {
      this.missing.add(this.currentId);
      this.currentId = this.#onArrival = null;
    }
    this.currentId = data.only ?? this.currentId ?? queue.nextWaiting()?.example.id ?? null;
    const entry = queue.withId(this.currentId);
    const opened = entry !== undefined && state.id !== this.currentId;
    if (opened) {
      state.open(entry);
      this.editor.open(entry.example);
      this.composer.restore();
      this.showHint("");
    } else if (entry) state.refresh(entry);
    else if (state.id !== this.currentId) state.entry = null;
    if (entry) {
      this.missing.delete(this.currentId);
      const arrived = this.#onArrival;
      this.#onArrival = null;
      arrived?.();
    }
    return opened;
  }

  focus() {
    // A field would take the key that replaces a doubted label.
    ((!this.state.entry?.doubt && this.editor.firstField) || this.element).focus({ preventScroll: true });
  }

  /** @param {string} key @param {KeyboardEvent} event */
  key(key, event) {
    if (event.repeat && !REPEATING.test(key)) return true;
    if (key === "l" && !this.data.only) this.showTable(!this.table.open);
    else if (this.table.open) return this.table.key(key, event);
    else if (key === "," || key === "PageUp") this.move(-1);
    else if (key === "." || key === "PageDown") this.move(1);
    else if (key === "Ctrl+z" && !event.shiftKey) this.undoStack.undo(event.repeat);
    else if (!this.state.entry) return false;
    else if (key === "Ctrl+z" || key === "Ctrl+y") this.stepHistory("redo");
    else if (key === "Enter") this.save();
    else if (key === "n" && this.editor.none) this.saveEmpty();
    else if (key === "s" && !this.entry.saved && !this.entry.elsewhere) this.skip();
    else if (key === REPLACE_KEY && this.entry.doubt) this.saveAs(this.entry.doubt.suggested);
    else if (key === "f" && !this.entry.doubt) this.composer.open();
    else return this.editor.key(key, event);
    return true;
  }

  // Returns the open example. Use it only while one is open.
  get entry() {
    return defined(this.state.entry);
  }

  get label() {
    return this.state.label;
  }

  // Returns a vocabulary, with the names that are still on their way to the server.
  /** @param {string} vocabulary @returns {Term[]} */
  terms(vocabulary) {
    /** @type {Term[]} */
    const known = this.data.spec[vocabulary] ?? [];
    const added = this.outbox.pending.filter((action) => action.vocabulary === vocabulary);
    const unknown = added.filter(({ name }) => !known.some((term) => term.name === name));
    return [...known, ...unknown.map(({ name }) => ({ name }))];
  }

  // Counts the renames so far. Drafts and actions carry it as `names`, so that later renames can be applied to them.
  get renameCount() {
    return this.data.renames.length;
  }

  /** @param {Json} label */
  withCurrentNames(label, names = this.renameCount) {
    /** @type {Renames[]} */
    const later = this.data.renames.slice(names);
    return label && later.reduce((each, renames) => this.editor.renamed(each, renames), label);
  }

  /** @param {Json} label @param {{ typing?: boolean }} [options] */
  change(label, options) {
    this.state.change(label, options);
    this.#edited();
  }

  /** @param {"undo" | "redo"} from */
  stepHistory(from) {
    this.state.stepHistory(from);
    this.#edited();
  }

  revert() {
    this.state.revert();
    this.#edited();
  }

  takeSuggestion() {
    this.state.takeSuggestion();
    this.#edited();
    this.focus();
  }

  #edited() {
    this.undoStack.justStepped = false;
    this.showHint("");
    this.draw();
  }

  /** @param {string} id */
  forget(id) {
    for (const part of [this.state, this.composer]) part.forget(id);
    this.draw();
  }

  /** @param {string} hint */
  showHint(hint) {
    this.layout.parts.hint.textContent = hint;
  }

  /** @param {string} words */
  announce(words) {
    this.layout.parts.spoken.textContent = words;
  }

  save() {
    const problem = !this.#isSaved(this.label) && !this.accepting && this.editor.problem;
    if (problem) this.showHint(problem);
    else this.saveAs(this.label);
  }

  saveEmpty() {
    this.saveAs(this.editor.empty ?? []);
  }

  /** Returns whether a label holds nothing. @param {Json} label */
  isEmpty(label) {
    return label == null || label === "" || same(label, this.editor.empty ?? []);
  }

  // In a review, saving the model's answer as it stands accepts it, even if it marks nothing.
  get accepting() {
    return this.data.purpose === "review" && this.state.suggested && !this.state.edited;
  }

  // Returns why this person cannot save the open example, or false.
  get lockedReason() {
    const locked = this.entry.elsewhere && !this.data.reviews;
    return locked && "A reviewer has settled this one, or it has gone to someone else.";
  }

  // Saving an unchanged label stores nothing, or gold and other people's work would become this person's typing.
  /** @param {Json} label */
  saveAs(label) {
    if (this.lockedReason) return this.showHint(this.lockedReason);
    // Saving is the second look that an automatic flag asks for.
    this.composer.clear(AUTOMATIC);
    const { rivals, doubt } = this.entry;
    // Keeping a doubted label is a verdict.
    const unchanged = this.#isSaved(label) && !rivals.length && !this.data.only && !(doubt && !doubt.verdict);
    this.#leave(unchanged ? null : this.state.saveAction(label));
  }

  /** @param {Json} label */
  #isSaved(label) {
    const { saved } = this.entry;
    return saved !== null && same(saved.label, label);
  }

  skip() {
    if (this.entry.skipped) this.send({ kind: "put back" });
    else this.#leave({ kind: "skip" });
  }

  reveal() {
    this.#submit({ kind: "reveal" });
    this.draw();
  }

  /** @param {Action} refused */
  recover(refused) {
    this.goTo(refused.id, () => {
      this.state.resume(refused);
      this.outbox.dismiss(refused.key);
      this.showHint("This is your version. Save it to replace the other, or undo to see the other.");
    });
  }

  /** @param {number} step */
  move(step) {
    const entry = this.queue.numbered((this.state.entry?.number ?? this.queue.size + 1) + step);
    if (entry) this.goTo(entry.example.id);
  }

  /** @param {boolean} open */
  showTable(open) {
    this.table.open = open;
    this.draw();
    if (open) this.table.search.focus();
    else this.focus();
  }

  /** @param {string} id */
  openRow(id) {
    this.goTo(id);
    this.#fromTable = true;
  }

  /** @param {Json} action */
  send(action) {
    return this.outbox.add({ id: this.currentId, number: this.entry.number, names: this.renameCount, ...action });
  }

  // Ends the work on the open example with an action, or with none, as a step that can be undone.
  /** @param {Json} action */
  #submit(action) {
    const { state } = this;
    this.#leaving = true;
    this.undoStack.record(action ? this.send(action) : { id: this.currentId });
    this.#leaving = false;
    state.release();
    this.queue = new Queue(this);
    state.refresh(defined(this.queue.withId(this.currentId)));
  }

  // A correction made from the table returns there. Otherwise the next unlabelled example follows.
  /** @param {Json} action */
  #leave(action) {
    const { entry } = this;
    const [backToTable, reviewing] = [this.#fromTable && !isWaiting(entry), !this.queue.waiting];
    this.#submit(action);
    if (this.data.only) return this.draw();
    if (backToTable) return this.showTable(true);
    const next = reviewing ? this.queue.numbered(entry.number + 1) : this.queue.nextWaiting(entry.number);
    this.#show(next?.example.id ?? null);
  }

  /** @param {string} id @param {() => void} [onArrival] */
  goTo(id, onArrival) {
    this.undoStack.justStepped = false;
    this.#show(id, onArrival);
  }

  /** @param {string | null} id @param {() => void} [onArrival] */
  #show(id, onArrival) {
    [this.currentId, this.#onArrival] = [id, onArrival];
    this.store.put("at", id);
    const wasTable = this.table.open;
    this.table.open = this.#fromTable = false;
    this.draw();
    if (wasTable) this.focus();
  }
}

/** @param {EditorClass} TaskEditor */
export const workbenchFor = (TaskEditor) => mount((component, signal) => new Workbench(component, signal, TaskEditor));

// Returns a name such as "a" or "Ctrl+z". Letters go by their place on keyboards that have no Latin ones.
/** @param {KeyboardEvent} event */
function keyName(event) {
  const foreign = /^\p{L}$/u.test(event.key) && !/^[a-z]$/i.test(event.key) && event.code.startsWith("Key");
  const key = foreign ? event.code.slice(3) : event.key;
  // Windows reports AltGr, which many keyboards need for brackets, as Ctrl and Alt.
  const command = (event.ctrlKey && !event.altKey) || event.metaKey;
  // Alt with a letter belongs to the browser's menus.
  const menu = event.altKey && /^[a-z]$/i.test(key);
  return (command ? "Ctrl+" : menu ? "Alt+" : "") + (key.length === 1 ? key.toLowerCase() : key);
}

// Routes keys ahead of Streamlit's shortcuts. A field gets its own through its `onkey`.
// An embedded editor hears keys only while it has the focus.
/** @param {Workbench} bench @param {AbortSignal} signal */
function listenForKeys(bench, signal) {
  /** @param {KeyboardEvent} event */
  const route = (event) => {
    const target = innerTarget(event);
    const inside = event.composedPath().includes(bench.element);
    if (!event.key || isComposing(event) || (!inside && bench.data.only)) return;
    const key = keyName(event);
    const typing = target.matches(TYPING);
    const pressing = target.matches(PRESSABLE) && (key === "Enter" || key === " ");
    if (!inside && (typing || pressing)) return;
    bench.state.tick();
    let handled = false;
    if (typing && !key.startsWith("Page")) handled = target.onkey?.(key, event) ?? false;
    else if (!pressing) handled = bench.key(key, event);
    if (handled) event.preventDefault();
    // A dialog around the editor still needs Tab and Escape.
    if (handled || (inside && key !== "Tab" && key !== "Escape")) event.stopPropagation();
  };
  window.addEventListener("keydown", route, { capture: true, signal });
  bench.element.addEventListener("pointerdown", () => bench.state.tick());
}
