// The frame around an editor: moving through a batch, and saving, skipping and flagging through the outbox.
//
// An editor has `main` (and perhaps `side`) elements, `open(example)`, `draw()`, `key(name, event)`, a `legend`,
// a `problem` that stops a save, and perhaps a `firstField` to focus and `none`, its name for an empty answer.
// It reads `bench.label`, and edits it with `bench.change`.
import { mounting } from "../mounting.js";
import { Outbox, Shelf } from "../outbox.js";
import { Desk } from "./desk.js";
import { h } from "../elements.js";
import { button, same } from "./dom.js";
import { AUTOMATIC, Flagging } from "./flags.js";
import { listenForKeys } from "./keys.js";
import { drawActions, drawAlerts, drawEnding, drawGuide, drawNotices, drawPlace, drawProgress, drawSaving, drawToRead, legendOf } from "./panels.js";
import { isWaiting, Queue } from "./queue.js";
import { LabelTable } from "./table.js";
import { Viewpoint } from "./viewpoint.js";

class Workbench {
  flagging = new Flagging(this);
  #closing = new AbortController();
  // The last save or skip, which Undo goes back to when the open example has nothing to undo.
  #left;
  #fromTable = false;
  #recovering;
  // While set, the outbox draws nothing, since the next example is about to be drawn.
  #leaving = false;

  constructor(component) {
    ({ data: this.data } = this.component = component);
    this.shelf = new Shelf(this.data.scope);
    this.at = this.shelf.get("at");
    this.outbox = new Outbox(component, () => this.#leaving || this.draw());
    this.desk = new Desk(this.data.scope);
    this.editor = new Editor(this);
    this.table = new LabelTable(this);
    this.viewpoint = new Viewpoint(this);
    this.#build();
    listenForKeys(this, this.#closing.signal);
  }

  #build() {
    const parts = (this.parts = {
      place: h("div.place"),
      progress: h("div.progress.quiet"),
      toRead: h("div"),
      saving: h("div.saving"),
      alerts: h("div.alerts"),
      notices: h("div.notices"),
      hint: h("div.hint", { role: "status" }),
      spoken: h("div.spoken", { "aria-live": "polite" }),
      actions: h("div.actions"),
      guide: h("section.guide", { tabindex: 0, "aria-label": "Guidelines" }),
      ending: h("div.ending"),
      toggle: button("All labels", "L", () => this.showTable(!this.table.open)),
    });
    const card = h("div.card", {}, parts.notices, this.editor.main, parts.hint, parts.actions);
    const legend = h("div.legend.quiet", {}, legendOf(this));
    parts.stage = h("div.stage", {}, card, h("div.aside", {}, this.editor.side, parts.guide), legend);
    const bar = h("div.bar", {}, parts.place, parts.toRead, parts.progress, parts.saving, parts.toggle);
    const body = [bar, parts.alerts, parts.stage, parts.ending, this.table.element, parts.spoken];
    this.element = h(this.data.only ? "div.bench.single" : "div.bench", { tabindex: -1 }, body);
  }

  receive(component) {
    ({ data: this.data } = this.component = component);
    this.outbox.receive(component);
    this.draw();
  }

  close() {
    for (const part of [this.outbox, this.viewpoint]) part.close();
    this.#closing.abort();
  }

  draw() {
    const { parts, desk, table } = this;
    this.queue = new Queue(this.data, this.outbox.pending);
    const opened = this.#settle();
    parts.stage.hidden = table.open || !desk.entry;
    parts.ending.hidden = table.open || Boolean(desk.entry);
    table.element.hidden = !table.open;
    parts.toggle.setAttribute("aria-pressed", table.open);
    drawPlace(parts.place, this);
    drawProgress(parts.progress, this);
    drawToRead(parts.toRead, this);
    drawSaving(parts.saving, this);
    drawAlerts(parts.alerts, this);
    if (table.open) table.draw();
    else if (!desk.entry) drawEnding(parts.ending, this);
    else {
      drawNotices(parts.notices, this);
      drawActions(parts.actions, this);
      drawGuide(parts.guide, this);
      this.editor.draw();
      if (opened) this.focus();
    }
    this.viewpoint.sync();
  }

  // Puts the example that `at` names on the desk. Returns whether it is a new one.
  #settle() {
    const { desk, queue, data } = this;
    if (!data.only && data.view.at === this.at && !queue.withId(this.at)) this.at = null;
    this.at = data.only ?? this.at ?? queue.nextWaiting()?.example.id ?? null;
    const entry = queue.withId(this.at);
    const opened = entry && desk.id !== this.at;
    if (opened) {
      desk.open(entry);
      this.editor.open(entry.example);
      this.flagging.restore();
      this.say("");
    } else if (entry) desk.refresh(entry);
    else if (desk.id !== this.at) desk.entry = null;
    if (entry && this.#recovering?.id === this.at) {
      const refused = this.#recovering;
      this.#recovering = null;
      desk.recover(refused);
      this.outbox.dismiss(refused.key);
      this.say("This is your version. Save it to replace the other, or undo to see the other.");
    }
    return opened;
  }

  focus() {
    (this.editor.firstField || this.element).focus({ preventScroll: true });
  }

  key(key, event) {
    if (key === "l" && !this.data.only) this.showTable(!this.table.open);
    else if (this.table.open) return this.table.key(key);
    else if (key === "," || key === "PageUp") this.turn(-1);
    else if (key === "." || key === "PageDown") this.turn(1);
    else if (key === "Ctrl+z" && !event.shiftKey) this.undo();
    else if (!this.desk.entry) return false;
    else if (key === "Ctrl+z" || key === "Ctrl+y") this.redo();
    else if (key === "Enter") this.save();
    else if (key === "n" && this.editor.none) this.saveAs([]);
    else if (key === "s" && !this.desk.entry.saved && !this.desk.entry.elsewhere) this.skip();
    else if (key === "f") this.flagging.open();
    else return this.editor.key(key, event);
    return true;
  }

  get label() {
    return this.desk.label;
  }

  // A vocabulary, with the names that are still on their way to the server.
  terms(vocabulary) {
    const known = this.data.spec[vocabulary];
    const added = this.outbox.pending.filter((action) => action.vocabulary === vocabulary);
    return [...known, ...added.filter(({ name }) => !known.some((term) => term.name === name)).map(({ name }) => ({ name }))];
  }

  change(label, options) {
    this.desk.change(label, options);
    this.say("");
    this.draw();
  }

  say(hint) {
    this.parts.hint.textContent = hint;
  }

  announce(words) {
    this.parts.spoken.textContent = words;
  }

  get canUndo() {
    return this.desk.history.undo.length > 0 || Boolean(this.#left && this.#left.id !== this.at);
  }

  undo() {
    const left = this.#left;
    if (this.desk.entry && this.desk.travel("undo")) return this.draw();
    if (!left) return;
    this.#left = null;
    if (left.kind === "skip") this.outbox.add({ kind: "put back", id: left.id, number: left.number });
    this.#goTo(left.id);
  }

  redo() {
    this.desk.travel("redo");
    this.draw();
  }

  save() {
    const problem = !this.#unchanged && !this.accepting && this.editor.problem;
    if (problem) this.say(problem);
    else this.#handIn();
  }

  // In a review, saving the model's answer as it stands accepts it, even if it marks nothing.
  get accepting() {
    return this.data.purpose === "review" && this.desk.suggested && !this.desk.edited;
  }

  // Why the open example cannot be saved by this person, if so.
  get closed() {
    return this.desk.entry.elsewhere && !this.data.reviews && "A reviewer has settled this one, or it has gone to someone else.";
  }

  saveAs(label) {
    if (this.closed) return this.say(this.closed);
    this.desk.change(label);
    this.#handIn();
  }

  get #unchanged() {
    const { saved } = this.desk.entry;
    return Boolean(saved) && same(saved.label, this.label);
  }

  // Passing over a label stores nothing, or gold and other people's work would become this person's typing.
  #handIn() {
    if (this.closed) return this.say(this.closed);
    // This was the other look that it asked for.
    this.flagging.clear(AUTOMATIC);
    const passing = this.#unchanged && !this.desk.entry.rivals.length && !this.data.only;
    const action = this.desk.handIn();
    this.#leave(passing ? null : action);
  }

  skip() {
    if (this.desk.entry.skipped) this.send({ kind: "put back" });
    else this.#leave({ kind: "skip" });
  }

  reveal() {
    this.desk.discard();
    this.send({ kind: "reveal" });
  }

  recover(refused) {
    this.#recovering = refused;
    this.#goTo(refused.id);
  }

  turn(step) {
    const entry = this.queue.numbered((this.desk.entry?.number ?? this.queue.size + 1) + step);
    if (entry) this.#goTo(entry.example.id);
  }

  showTable(open) {
    this.table.open = open;
    this.draw();
    if (open) this.table.search.focus();
    else this.focus();
  }

  openRow(id) {
    this.#goTo(id);
    this.#fromTable = true;
    this.focus();
  }

  send(action) {
    return this.outbox.add({ id: this.at, number: this.desk.entry.number, ...action });
  }

  // A correction made from the table returns there. Otherwise the next unlabelled example follows.
  #leave(action) {
    const { desk } = this;
    const { entry } = desk;
    const [backToTable, reviewing] = [this.#fromTable && !isWaiting(entry), !this.queue.waiting];
    this.#leaving = true;
    this.#left = action ? this.send(action) : { id: this.at };
    this.#leaving = false;
    if (this.data.only) return this.draw();
    this.queue = new Queue(this.data, this.outbox.pending);
    desk.refresh(this.queue.withId(this.at));
    if (backToTable) return this.showTable(true);
    const next = reviewing ? this.queue.numbered(entry.number + 1) : this.queue.nextWaiting(entry.number);
    this.#goTo(next?.example.id ?? null);
  }

  #goTo(id) {
    this.at = id;
    this.shelf.put("at", id);
    this.table.open = this.#fromTable = false;
    this.draw();
  }
}

export default mounting(Workbench);
