// Holds what the reviewer is looking at, and does their actions. It touches no element.

import { counted, defined, oneLine } from "../shared/dom.js";
import { newKey, Outbox } from "../shared/outbox.js";
import { BrowserStore } from "../shared/storage.js";
import { awaitsVerdict, lastStep, replayNotes } from "./replay.js";

const NO_FILTER = { state: "", kind: "", origin: "", search: "" };

export class ReviewState {
  message = "";
  /** @type {NoteDraft | null | undefined} The draft that was just cancelled, which Undo brings back. */
  cancelled = null;
  /** @type {Note[]} */
  notes = [];
  // The notes that pass the filter.
  shown = this.notes;
  /** @type {ReturnType<typeof lastStep>} */
  undoable = [];

  /** @param {Component} component @param {AbortSignal} signal @param {() => void} draw */
  constructor(component, signal, draw) {
    this.component = component;
    this.draw = draw;
    this.outbox = new Outbox(component, signal, () => this.refresh());
    this.draftStore = new BrowserStore(`${component.data.scope}:drafts`);
    this.store = new BrowserStore(component.data.scope);
    this.filter = NO_FILTER;
    this.currentId = this.store.get("at");
    /** @type {Map<number, NoteDraft>} */
    this.drafts = new Map(this.draftStore.values().map((draft) => [draft.note, draft]));
  }

  /** @param {Component} component */
  receive(component) {
    this.component = component;
    /** @type {Json} */
    this.data = component.data;
    this.outbox.receive(component);
    this.refresh();
  }

  refresh() {
    this.notes = replayNotes(this.data, this.outbox.pending);
    this.shown = this.notes.filter((note) => this.passes(note, this.filter));
    // A note that is being typed in stays, whatever becomes of it.
    const among = this.drafts.has(this.currentId) ? this.notes : this.shown;
    this.note = among.find(({ id }) => id === this.currentId) ?? this.shown.find(awaitsVerdict) ?? this.shown[0];
    this.currentId = this.note?.id;
    this.store.put("at", this.currentId ?? null);
    this.draft = this.drafts.get(this.currentId);
    // A note of one's own can be undone once it has arrived. Until then, undo would take back something else.
    this.undoable = this.outbox.pending.some(({ kind }) => kind === "own") ? [] : lastStep(this.notes, this.data.me);
    this.draw();
  }

  /** @param {Note} note @param {NoteFilter} filter */
  passes(note, { state, kind, origin, search }) {
    const texts = [note.text, note.what, note.example, this.data.scenes[note.scene].text];
    return (
      (!state || note.state === state) &&
      (!kind || note.kind === kind) &&
      (!origin || note.origin === origin) &&
      (!search || texts.some((text) => text.toLowerCase().includes(search.trim().toLowerCase())))
    );
  }

  // Returns the drafts in which the reviewer has typed something.
  get unsavedDrafts() {
    return [...this.drafts.values()].filter(
      ({ text, mode, base }) => text.trim() && (mode !== "edit" || text !== base),
    );
  }

  get filtered() {
    return Object.values(this.filter).some(Boolean);
  }

  /** Returns the check or rewrite that is under way on a note, if any. @param {Note} note */
  working(note) {
    const job = this.data.jobs[note.id];
    const asked = this.outbox.pending.findLast((action) => action.note === note.id && action.kind !== "own");
    return asked?.kind ?? (job?.active ? job.kind : null);
  }

  /** @param {Partial<NoteFilter>} change */
  setFilter(change) {
    this.filter = { ...this.filter, ...change };
    this.refresh();
  }

  /** @param {number} id */
  go(id) {
    this.currentId = id;
    this.refresh();
  }

  /** @param {number} step */
  move(step) {
    if (this.note) this.go((this.shown[this.shown.indexOf(this.note) + step] ?? this.note).id);
  }

  /** @param {string} action @param {string} [value] */
  verdict(action, value) {
    const [note, position] = [this.#note, this.shown.indexOf(this.#note)];
    const [before, after] = [this.shown.slice(0, Math.max(0, position)), this.shown.slice(position + 1)];
    this.currentId = ([...after, ...before].find(awaitsVerdict) ?? after[0] ?? note).id;
    this.#send(`Note ${note.id} ${action}ed.`, [this.#reviewOf(note, action, value)]);
  }

  /** @param {string} action @param {Note[]} notes */
  bulk(action, notes) {
    const reviews = notes.map((note) => ({ ...this.#reviewOf(note, action), bulk: true }));
    this.#send(`${counted(notes.length, "note")} ${action}ed.`, reviews);
  }

  /** @param {string} grade */
  grade(grade) {
    const value = this.#note.grade === grade ? null : grade;
    this.#send(`Note ${this.currentId} ${value ? `graded ${value}` : "ungraded"}.`, [
      this.#reviewOf(this.#note, "grade", value),
    ]);
  }

  undo() {
    if (this.cancelled) return this.resume(this.cancelled);
    const steps = this.undoable;
    if (!steps.length) return;
    const reviews = steps.map(({ note, event }) => ({ ...this.#reviewOf(note, "undo", event.key), bulk: event.bulk }));
    const what = steps.length > 1 ? counted(steps.length, "note") : `note ${steps[0].note.id}`;
    this.#send(`Undid ${steps[0].event.action} on ${what}.`, reviews);
    if (!this.shown.some(({ id }) => id === steps[0].note.id) && steps.length === 1) this.filter = NO_FILTER;
    this.go(steps[0].note.id);
  }

  check() {
    if (this.#note.canCheck && !this.working(this.#note)) this.outbox.add({ kind: "check", note: this.currentId });
  }

  fixLabel() {
    this.component.setStateValue("view", { example: this.#note.example, key: newKey() });
  }

  /** @param {NoteDraft["mode"]} mode */
  begin(mode, text = mode === "edit" ? this.#note.text : "") {
    if (mode === "rewrite" && (!this.#note.canRewrite || this.working(this.#note))) return;
    if (mode === "own" && this.#note.disputed) return;
    this.resume({ note: this.currentId, mode, text, base: this.#note.text });
  }

  /** @param {NoteDraft} draft */
  resume(draft) {
    [this.cancelled, this.message] = [null, ""];
    this.drafts.set(draft.note, draft);
    this.draftStore.put(draft.note, draft);
    this.wantsFocus = true;
    this.go(draft.note);
  }

  /** @param {string} text */
  type(text, id = this.currentId) {
    this.draftStore.put(id, Object.assign(defined(this.drafts.get(id)), { text }));
    this.draw();
  }

  discard(id = this.currentId) {
    this.cancelled = this.unsavedDrafts.find(({ note }) => note === id);
    if (this.cancelled) this.message = "Draft discarded. Undo brings it back.";
    this.#forget(id);
    this.refresh();
  }

  submit() {
    const [note, draft] = [this.#note, defined(this.draft)];
    const text = oneLine(draft.text);
    if (!text && draft.mode !== "rewrite") return;
    this.#forget(note.id);
    if (draft.mode === "edit") return text === note.text ? this.verdict("accept") : this.verdict("edit", text);
    [this.cancelled, this.message] = [null, draft.mode === "own" ? "Your note is added." : ""];
    const { example, label, revision } = note;
    this.outbox.add({ kind: draft.mode, note: note.id, text, example, label, revision: revision?.key ?? "" });
  }

  // Returns the current note, for actions that are offered only while there is one.
  get #note() {
    return defined(this.note);
  }

  /** @param {number} id */
  #forget(id) {
    this.drafts.delete(id);
    this.draftStore.remove(id);
  }

  /** @param {Note} note @param {string} action @param {string | null} value */
  #reviewOf(note, action, value = null) {
    return { note_id: note.id, action, value, seen: { text: note.text, state: note.state, label: note.label } };
  }

  /** @param {string} message @param {object[]} reviews */
  #send(message, reviews) {
    [this.cancelled, this.message] = [null, message];
    this.outbox.add({ kind: "review", reviews });
  }
}
