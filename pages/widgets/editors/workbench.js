// The work around an editor: moving through a batch, and saving, skipping and flagging through the outbox.
//
// An editor has `main` (and perhaps `side`) elements, `open(example)`, `draw()`, `key(name, event)`, a `legend`,
// its scrolling `sheet`, `renamed(label, renames)`, a `problem` that stops a save, and perhaps a `firstField` to
// focus and `none`, its name for an empty answer. It reads `bench.label`, and edits it with `bench.change`.
import { measureTop, mounting } from "../mounting.js";
import { Outbox, Shelf } from "../outbox.js";
import { Presses } from "../presses.js";
import { Desk } from "./desk.js";
import { same } from "./dom.js";
import { AUTOMATIC, Flagging } from "./flags.js";
import { Frame } from "./frame.js";
import { isHeld, listenForKeys } from "./keys.js";
import { isWaiting, Queue } from "./queue.js";
import { LabelTable } from "./table.js";
import { Undoing } from "./undoing.js";
import { Viewpoint } from "./viewpoint.js";

class Workbench {
  // The examples that were asked for, and that the server does not have in this person's queue.
  gone = new Set();
  #closing = new AbortController();
  #fromTable = false;
  // What to do once the example that was last gone to is on the desk.
  #onArrival;
  // While set, the outbox draws nothing, since the next example is about to be drawn.
  #leaving = false;

  constructor(component) {
    ({ data: this.data } = this.component = component);
    this.shelf = new Shelf(this.data.scope);
    this.at = this.shelf.get("at");
    this.outbox = new Outbox(component, () => this.#leaving || this.draw());
    this.desk = new Desk(this);
    this.flagging = new Flagging(this);
    this.undoing = new Undoing(this);
    this.editor = new Editor(this);
    this.table = new LabelTable(this);
    this.viewpoint = new Viewpoint(this);
    this.frame = new Frame(this);
    this.element = this.frame.element;
    const { signal } = this.#closing;
    this.presses = new Presses(this.element, signal);
    listenForKeys(this, signal);
    if (!this.data.only) measureTop(this.element, component, signal);
  }

  receive(component) {
    if (component.data.renames.length !== this.names) this.desk.close();
    ({ data: this.data } = this.component = component);
    this.outbox.receive(component);
    this.draw();
  }

  close() {
    for (const part of [this.outbox, this.viewpoint]) part.close();
    this.#closing.abort();
  }

  draw() {
    this.queue = new Queue(this);
    this.frame.draw(this.#settle());
    this.viewpoint.sync();
  }

  // Puts the example that `at` names on the desk. Returns whether it is a new one.
  #settle() {
    const { desk, queue, data } = this;
    if (!data.only && data.view.at === this.at && !queue.withId(this.at)) {
      this.gone.add(this.at);
      this.at = this.#onArrival = null;
    }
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

  key(key, event) {
    if (isHeld(key, event)) return true;
    if (key === "l" && !this.data.only) this.showTable(!this.table.open);
    else if (this.table.open) return this.table.key(key, event);
    else if (key === "," || key === "PageUp") this.turn(-1);
    else if (key === "." || key === "PageDown") this.turn(1);
    else if (key === "Ctrl+z" && !event.shiftKey) this.undoing.undo(event.repeat);
    else if (!this.desk.entry) return false;
    else if (key === "Ctrl+z" || key === "Ctrl+y") this.travel("redo");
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

  // How many renamings this page knows of. Whatever is kept or sent carries it, so that it can follow later ones.
  get names() {
    return this.data.renames.length;
  }

  inTodaysNames(label, names = this.names) {
    return label && this.data.renames.slice(names).reduce((each, renames) => this.editor.renamed(each, renames), label);
  }

  change(label, options) {
    this.desk.change(label, options);
    this.#edited();
  }

  travel(from) {
    this.desk.travel(from);
    this.#edited();
  }

  revert() {
    this.desk.revert();
    this.#edited();
  }

  #edited() {
    this.undoing.justStepped = false;
    this.say("");
    this.draw();
  }

  forget(id) {
    for (const part of [this.desk, this.flagging]) part.forget(id);
    this.draw();
  }

  say(hint) {
    this.frame.parts.hint.textContent = hint;
  }

  announce(words) {
    this.frame.parts.spoken.textContent = words;
  }

  save() {
    const problem = !this.#isSaved(this.label) && !this.accepting && this.editor.problem;
    if (problem) this.say(problem);
    else this.saveAs(this.label);
  }

  // In a review, saving the model's answer as it stands accepts it, even if it marks nothing.
  get accepting() {
    return this.data.purpose === "review" && this.desk.suggested && !this.desk.edited;
  }

  // Why the open example cannot be saved by this person, if so.
  get closed() {
    return this.desk.entry.elsewhere && !this.data.reviews && "A reviewer has settled this one, or it has gone to someone else.";
  }

  // Passing over a label stores nothing, or gold and other people's work would become this person's typing.
  saveAs(label) {
    if (this.closed) return this.say(this.closed);
    // This was the other look that it asked for.
    this.flagging.clear(AUTOMATIC);
    const passing = this.#isSaved(label) && !this.desk.entry.rivals.length && !this.data.only;
    this.#leave(passing ? null : this.desk.saving(label));
  }

  #isSaved(label) {
    const { saved } = this.desk.entry;
    return Boolean(saved) && same(saved.label, label);
  }

  skip() {
    if (this.desk.entry.skipped) this.send({ kind: "put back" });
    else this.#leave({ kind: "skip" });
  }

  reveal() {
    this.#handIn({ kind: "reveal" });
    this.draw();
  }

  recover(refused) {
    this.goTo(refused.id, () => {
      this.desk.resume(refused);
      this.outbox.dismiss(refused.key);
      this.say("This is your version. Save it to replace the other, or undo to see the other.");
    });
  }

  turn(step) {
    const entry = this.queue.numbered((this.desk.entry?.number ?? this.queue.size + 1) + step);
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
    return this.outbox.add({ id: this.at, number: this.desk.entry.number, names: this.names, ...action });
  }

  // Ends the work on the open example with an action, or with none, as a step that can be undone.
  #handIn(action) {
    const { desk } = this;
    this.#leaving = true;
    this.undoing.record(action ? this.send(action) : { id: this.at });
    this.#leaving = false;
    desk.release();
    this.queue = new Queue(this);
    desk.refresh(this.queue.withId(this.at));
  }

  // A correction made from the table returns there. Otherwise the next unlabelled example follows.
  #leave(action) {
    const { entry } = this.desk;
    const [backToTable, reviewing] = [this.#fromTable && !isWaiting(entry), !this.queue.waiting];
    this.#handIn(action);
    if (this.data.only) return this.draw();
    if (backToTable) return this.showTable(true);
    const next = reviewing ? this.queue.numbered(entry.number + 1) : this.queue.nextWaiting(entry.number);
    this.#show(next?.example.id ?? null);
  }

  goTo(id, onArrival) {
    this.undoing.justStepped = false;
    this.#show(id, onArrival);
  }

  #show(id, onArrival) {
    [this.at, this.#onArrival] = [id, onArrival];
    this.shelf.put("at", id);
    const wasTable = this.table.open;
    this.table.open = this.#fromTable = false;
    this.draw();
    if (wasTable) this.focus();
  }
}

export default mounting(Workbench);
