// What the reviewer is looking at, and all that they can do. It touches no element.

import { newKey, Outbox } from "../shared/outbox.js";
import { BrowserStore } from "../shared/storage.js";
import { counted } from "./controls.js";
import { awaitsVerdict, lastStep, replayNotes } from "./replay.js";

const NO_FILTER = { state: "", kind: "", origin: "", search: "" };

export class ReviewState {
  message = "";
  // The draft that was just cancelled, which Undo brings back.
  cancelled = null;

  /** @param {Component} component */
  constructor(component, draw) {
    this.draw = draw;
    this.outbox = new Outbox(component, () => this.refresh());
    // A draft is `{ note, mode, text }`, and its mode is "edit", "own" or "rewrite".
    this.drafts = new BrowserStore(`${component.data.scope}:drafts`);
    this.place = new BrowserStore(component.data.scope);
    this.filter = NO_FILTER;
    this.at = this.place.get("at");
    this.open = new Map(this.drafts.values().map((draft) => [draft.note, draft]));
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
    const among = this.open.has(this.at) ? this.notes : this.shown;
    this.note = among.find(({ id }) => id === this.at) ?? this.shown.find(awaitsVerdict) ?? this.shown[0];
    this.at = this.note?.id;
    this.place.put("at", this.at ?? null);
    this.draft = this.open.get(this.at);
    // A note of one's own can be undone once it has arrived. Until then, undo would take back something else.
    this.undoable = this.outbox.pending.some(({ kind }) => kind === "own") ? [] : lastStep(this.notes, this.data.me);
    this.draw();
  }

  /** @param {Note} note */
  passes(note, { state, kind, origin, search }) {
    const matches = (text) => text.toLowerCase().includes(search.trim().toLowerCase());
    return (
      (!state || note.state === state) &&
      (!kind || note.kind === kind) &&
      (!origin || note.origin === origin) &&
      (!search || [note.text, note.what, note.example, this.data.scenes[note.scene].text].some(matches))
    );
  }

  // The drafts that hold something of the reviewer's.
  get written() {
    return [...this.open.values()].filter(({ text, mode, base }) => text.trim() && (mode !== "edit" || text !== base));
  }

  get filtered() {
    return Object.values(this.filter).some(Boolean);
  }

  // The check or rewrite that is under way on a note, if any.
  /** @param {Note} note */
  working(note) {
    const job = this.data.jobs[note.id];
    const asked = this.outbox.pending.findLast((action) => action.note === note.id && action.kind !== "own");
    return asked?.kind ?? (job?.active ? job.kind : null);
  }

  setFilter(change) {
    this.filter = { ...this.filter, ...change };
    this.refresh();
  }

  go(id) {
    this.at = id;
    this.refresh();
  }

  move(by) {
    this.go((this.shown[this.shown.indexOf(this.note) + by] ?? this.note)?.id);
  }

  verdict(action, value) {
    const [note, position] = [this.note, this.shown.indexOf(this.note)];
    const after = this.shown.slice(position + 1);
    this.at = ([...after, ...this.shown.slice(0, Math.max(0, position))].find(awaitsVerdict) ?? after[0] ?? note).id;
    this.#send(`Note ${note.id} ${action}ed.`, [this.#about(note, action, value)]);
  }

  bulk(action, notes) {
    const reviews = notes.map((note) => ({ ...this.#about(note, action), bulk: true }));
    this.#send(`${counted(notes.length, "note")} ${action}ed.`, reviews);
  }

  grade(grade) {
    const value = this.note.grade === grade ? null : grade;
    this.#send(`Note ${this.at} ${value ? `graded ${value}` : "ungraded"}.`, [this.#about(this.note, "grade", value)]);
  }

  undo() {
    if (this.cancelled) return this.resume(this.cancelled);
    const steps = this.undoable;
    if (!steps.length) return;
    const reviews = steps.map(({ note, event }) => ({ ...this.#about(note, "undo", event.key), bulk: event.bulk }));
    const what = steps.length > 1 ? counted(steps.length, "note") : `note ${steps[0].note.id}`;
    this.#send(`Undid ${steps[0].event.action} on ${what}.`, reviews);
    if (!this.shown.some(({ id }) => id === steps[0].note.id) && steps.length === 1) this.filter = NO_FILTER;
    this.go(steps[0].note.id);
  }

  check() {
    if (this.note.canCheck && !this.working(this.note)) this.outbox.add({ kind: "check", note: this.at });
  }

  fixLabel() {
    this.component.setStateValue("view", { example: this.note.example, key: newKey() });
  }

  begin(mode, text = mode === "edit" ? this.note.text : "") {
    if (mode === "rewrite" && (!this.note.canRewrite || this.working(this.note))) return;
    if (mode === "own" && this.note.disputed) return;
    this.resume({ note: this.at, mode, text, base: this.note.text });
  }

  resume(draft) {
    [this.cancelled, this.message] = [null, ""];
    this.open.set(draft.note, draft);
    this.drafts.put(draft.note, draft);
    this.wantsFocus = true;
    this.go(draft.note);
  }

  type(text, id = this.at) {
    this.drafts.put(id, Object.assign(this.open.get(id), { text }));
    this.draw();
  }

  discard(id = this.at) {
    this.cancelled = this.written.find(({ note }) => note === id);
    if (this.cancelled) this.message = "Draft discarded. Undo brings it back.";
    this.#forget(id);
    this.refresh();
  }

  submit() {
    const { note, draft } = this;
    const text = draft.text.trim().replace(/\s+/g, " ");
    if (!text && draft.mode !== "rewrite") return;
    this.#forget(note.id);
    if (draft.mode === "edit") return text === note.text ? this.verdict("accept") : this.verdict("edit", text);
    [this.cancelled, this.message] = [null, draft.mode === "own" ? "Your note is added." : ""];
    const { example, label, revision } = note;
    this.outbox.add({ kind: draft.mode, note: note.id, text, example, label, revision: revision?.key ?? "" });
  }

  #forget(id) {
    this.open.delete(id);
    this.drafts.remove(id);
  }

  /** @param {Note} note */
  #about(note, action, value = null) {
    return { note_id: note.id, action, value, seen: { text: note.text, state: note.state, label: note.label } };
  }

  #send(message, reviews) {
    [this.cancelled, this.message] = [null, message];
    this.outbox.add({ kind: "review", reviews });
  }
}
