// Holds what the reviewer is looking at, and does their actions. It touches no element.

import { counted, defined, oneLine } from "../shared/dom.js";
import { newKey, Outbox } from "../shared/outbox.js";
import { BrowserStore } from "../shared/storage.js";
import { capital } from "./controls.js";
import { cardOf, cardsOf, coveredBy } from "./grouping.js";
import { awaitsVerdict, lastStep, replayNotes } from "./replay.js";

const NO_FILTER = { state: "", kind: "", origin: "", search: "" };
/** @type {Record<string, string>} */
const DONE = { accept: "Accepted", reject: "Rejected", edit: "Edited", promote: "Added to the guidelines:" };

/** @param {NoteCard} card @param {number} id */
const holds = (card, id) => card.members.some((note) => note.id === id);

/** @param {Note[]} notes */
const named = (notes) => (notes.length > 1 ? counted(notes.length, "note") : `note ${notes[0].id}`);

/** Guidelines outlive a count of labels, so a promotion starts without it.
 * @param {NoteCard} card @param {NoteDraft["mode"]} mode */
function openingText({ text, uncounted }, mode) {
  if (mode === "promote") return uncounted.of === text ? uncounted.text : text;
  return mode === "edit" ? text : "";
}

export class ReviewState {
  message = "";
  /** @type {NoteDraft | null | undefined} The draft that was just cancelled, which Undo brings back. */
  cancelled = null;
  /** @type {Note[]} */
  notes = [];
  /** @type {NoteCard[]} */
  cards = [];
  // The cards that pass the filter. An open one gives way to a card for each of its notes.
  shown = this.cards;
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
    /** @type {Set<string>} The conventions whose cards are open. */
    this.opened = new Set(this.store.get("opened") ?? []);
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
    this.cards = cardsOf(this.notes);
    /** @param {NoteCard[]} cards */
    const unfolded = (cards) =>
      cards.flatMap((card) => (this.#isOpen(card) ? card.members.map((note) => cardOf([note], card.members)) : card));
    this.shown = unfolded(this.cards.filter((card) => this.passes(card, this.filter)));
    // A note that is being typed in stays, whatever becomes of it.
    const among = this.drafts.has(this.currentId) ? [...this.shown, ...unfolded(this.cards)] : this.shown;
    this.note = among.find((card) => holds(card, this.currentId)) ?? this.shown.find(awaitsVerdict) ?? this.shown[0];
    this.draft = this.note && this.draftOn(this.note);
    this.currentId = this.draft?.note ?? this.note?.id;
    this.store.put("at", this.currentId ?? null);
    // A note of one's own can be undone once it has arrived. Until then, undo would take back something else.
    this.undoable = this.outbox.pending.some(({ kind }) => kind === "own") ? [] : lastStep(this.notes, this.data.me);
    this.draw();
  }

  /** A draft keeps its card as it was when the typing began, open or closed. @param {NoteCard} card */
  #isOpen(card) {
    const draft = this.draftOn(card);
    return card.members.length > 1 && (draft ? !draft.whole : this.opened.has(card.convention));
  }

  /** @param {NoteCard} card */
  draftOn(card) {
    return card.members.map(({ id }) => this.drafts.get(id)).find(Boolean);
  }

  /** @param {NoteCard} card @param {NoteFilter} filter */
  passes(card, { state, kind, origin, search }) {
    /** @param {Note} note */
    const texts = (note) => [note.text, note.what, note.example, this.data.scenes[note.scene].text];
    return (
      (!state || (state === "marked" ? card.contradicts.length > 0 : card.state === state)) &&
      (!kind || card.kind === kind) &&
      (!origin || card.origin === origin) &&
      (!search || card.members.flatMap(texts).some((text) => text.toLowerCase().includes(search.trim().toLowerCase())))
    );
  }

  /** @param {NoteCard} card */
  isPromoted(card) {
    return this.data.guidelines.includes(`- ${card.text}`);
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

  /** Returns the check, trial or rewrite that is under way on a card, if any. @param {NoteCard} card */
  working(card) {
    const job = card.members.map(({ id }) => this.data.jobs[id]).find((each) => each?.active);
    const asked = this.outbox.pending.findLast((action) => holds(card, action.note) && action.kind !== "own");
    return asked?.kind ?? job?.kind ?? null;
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
    const covered = coveredBy(note, action);
    const reviews = covered.map((each) => this.#reviewOf(each, action, value));
    const what = covered.length === note.group.length ? "1 card" : counted(covered.length, "note");
    this.#send(`${DONE[action]} ${what}.`, reviews);
  }

  /** @param {string} action @param {NoteCard[]} cards */
  bulk(action, cards) {
    const notes = cards.flatMap((card) => coveredBy(card, action));
    const reviews = notes.map((note) => ({ ...this.#reviewOf(note, action), bulk: true }));
    this.#send(`${DONE[action]} ${counted(cards.length, "card")}.`, reviews);
  }

  /** @param {string} grade */
  grade(grade) {
    const [{ members }, value] = [this.#note, this.#note.grade === grade ? null : grade];
    const reviews = members.map((note) => this.#reviewOf(note, "grade", value));
    this.#send(`${capital(named(members))} ${value ? `graded ${value}` : "no longer graded"}.`, reviews);
  }

  // Opens the current card at one of its notes, or closes it again.
  open(id = (this.#note.members.find(awaitsVerdict) ?? this.#note).id) {
    const { group, members, convention } = this.#note;
    if (group.length < 2) return;
    if (members.length > 1) this.opened.add(convention);
    else this.opened.delete(convention);
    this.store.put("opened", [...this.opened]);
    this.go(id);
  }

  // Gives the current note a card of its own, or does so for every note of a closed card.
  split() {
    const { group, members } = this.#note;
    const reviews = members.map((note) => this.#reviewOf(note, "split"));
    if (group.length > 1) this.#send(`${capital(named(members))} split off.`, reviews);
  }

  undo() {
    if (this.cancelled) return this.resume(this.cancelled);
    const steps = this.undoable;
    if (!steps.length) return;
    const reviews = steps.map(({ note, event }) => ({ ...this.#reviewOf(note, "undo", event.key), bulk: event.bulk }));
    this.#send("Your last step is undone.", reviews);
    if (!this.shown.some((card) => holds(card, steps[0].note.id)) && !steps[0].event.bulk) this.filter = NO_FILTER;
    this.go(steps[0].note.id);
  }

  check() {
    const card = this.#note;
    if (card.canCheck && card.members.length === 1 && !this.working(card))
      this.outbox.add({ kind: "check", note: card.id });
  }

  tryOnOthers() {
    const card = this.#note;
    if (!this.isPromoted(card) && !this.working(card)) this.outbox.add({ kind: "try_note", note: card.id });
  }

  tryAll() {
    this.component.setStateValue("view", { key: newKey() });
  }

  /** A closed card has many labels, so it is opened first. @param {string} [example] */
  fixLabel(example) {
    if (!example && this.#note.members.length > 1) this.open();
    else this.component.setStateValue("view", { example: example ?? this.#note.example, key: newKey() });
  }

  /** @param {NoteDraft["mode"]} mode */
  begin(mode, text = openingText(this.#note, mode)) {
    if (mode === "promote" && (!this.data.canPromote || this.isPromoted(this.#note))) return;
    if (mode === "rewrite" && (!this.#note.canRewrite || this.working(this.#note))) return;
    if (mode === "own" && this.#note.disputed) return;
    this.resume({ note: this.currentId, mode, text, base: this.#note.text, whole: this.#note.members.length > 1 });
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
    this.#forget(draft.note);
    if (draft.mode === "promote") return this.verdict("promote", text);
    if (draft.mode === "edit") return text === note.text ? this.verdict("accept") : this.verdict("edit", text);
    [this.cancelled, this.message] = [null, draft.mode === "own" ? "Your note is added." : ""];
    const { example, label, revision } = note;
    const { mode: kind, whole } = draft;
    this.outbox.add({ kind, note: note.id, text, example, label, revision: revision?.key ?? "", whole });
  }

  // Returns the current card, for actions that are offered only while there is one.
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
