// The base of the editors for entities, events and relations, which marks spans of a text by pointer and by key.
// A subclass fills in the abstract members, which say how its label and a list of marks turn into each other.

import { button, defined, h, redraw, same } from "../../shared/dom.js";
import { contextOf, isLong, Palette, sheet } from "../editors/parts.js";
import { byPlace, idOf, nudged, overlaps, repeatsOf } from "./marks.js";
import { Passage, WordCursor } from "./passage.js";
import { startDrag, TouchTools } from "./pointer.js";
import { drawUnderlines } from "./underlines.js";

// The edge that each key moves, and which way.
/** @type {Record<string, [number, number]>} */
const NUDGES = { "{": [0, -1], "}": [0, 1], "[": [1, -1], "]": [1, 1] };

/** @returns {never} */
function abstract() {
  throw new Error("A subclass of SpanEditor must define this.");
}

export class SpanEditor {
  // The name of an empty answer.
  none = "";
  // Whether a mark may have several pieces. If so, the subclass defines `join`.
  canJoin = false;
  legend = [
    ["← →", "word cursor"],
    ["Shift", "extend"],
    ["Alt", "characters"],
    ["1 2 3", "choose"],
    ["[ ]", "move end"],
    ["{ }", "move start"],
    ["A", "all repeats"],
    ["M", "select mark"],
    ["X", "remove"],
  ];
  group = 0;
  // Room is kept for this many underlines, so that lines do not jump as a short text is marked.
  lanes = 2;
  passage = new Passage("");
  cursor = new WordCursor(this.passage);
  leastLanes = 0;
  scrolledAt = -Infinity;
  // The id of the mark last made or touched. A label's key renames it only if it is also selected.
  #latest = "";
  #selected = false;

  /** @param {Workbench} bench @param {string} vocabulary */
  constructor(bench, vocabulary) {
    this.bench = bench;
    this.palette = new Palette(bench, vocabulary, (name) => this.#applyName(name));
    this.sheet = sheet();
    this.sheet.onscroll = (event) => (this.scrolledAt = event.timeStamp);
    this.tools = new TouchTools(this);
    this.main = h("div.editor", this.palette.element, this.sheet, this.tools.element);
    this.side = h("section.found", { tabindex: 0, "aria-label": "Marks" });
    new ResizeObserver(() => this.passage.element.isConnected && this.#drawText()).observe(this.sheet);
  }

  /** @returns {Mark[]} */
  get marks() {
    return abstract();
  }

  /** Returns the marks that a click on their words selects, the innermost first. @returns {Mark[]} */
  get clickable() {
    return this.marks.toSorted(byPlace).reverse();
  }

  /** `successor` gives what each of the earlier marks has become.
   * @param {Mark[]} _marks @param {(mark: Mark) => Mark} _successor @returns {Json} */
  labelFrom(_marks, _successor) {
    return abstract();
  }

  /** @param {Mark} mark @returns {string} */
  captionOf(mark) {
    return mark.name;
  }

  /** Builds the contents of the side panel. @returns {unknown} */
  list() {
    return abstract();
  }

  /** Adds a piece to the latest mark. @param {Span} _range */
  join(_range) {
    abstract();
  }

  // Marking the very same words again changes their type.
  /** Returns whether a new mark takes the place of another. @param {Mark} mark @param {Mark} other */
  displaces(mark, other) {
    return same(mark.fragments, other.fragments);
  }

  /** Returns whatever the side panel shows beyond the label and the selected mark. @returns {unknown} */
  get sideState() {
    return undefined;
  }

  /** Returns the class that a mark is drawn with. @param {Mark} mark @returns {string} */
  stateOf(mark) {
    return this.#isSelected(mark) ? "selected" : mark.group === this.group ? "current" : "other";
  }

  /** @param {Mark} mark */
  clickOn(mark) {
    this.select(mark);
  }

  /** Handles a drag from one mark's underline to another mark, and returns whether it did.
   * @param {Mark} _from @param {Mark} _to @returns {boolean} */
  dragBetween(_from, _to) {
    return false;
  }

  /** @param {Example} example */
  open(example) {
    this.passage = new Passage(example.text);
    this.passage.lanes = this.leastLanes = isLong(example.text) ? 1 : this.lanes;
    this.passage.element.onpointerdown = (event) => startDrag(this, event);
    this.cursor = new WordCursor(this.passage);
    [this.#latest, this.#selected, this.group] = ["", false, 0];
    this.sheet.replaceChildren(this.passage.element, ...contextOf(example));
    this.tools.reset();
  }

  get firstField() {
    return !this.palette.names.length && this.palette.field;
  }

  get problem() {
    return this.marks.length ? "" : `Nothing is marked. If that is right, choose “${this.none}”.`;
  }

  draw() {
    this.palette.draw(this.palette.active);
    this.tools.draw();
    this.#drawText();
    const selected = this.#selected && this.#latest;
    const inputs = [this.passage.text, this.bench.label, selected, this.group, this.palette.names, this.sideState];
    redraw(this.side, inputs, () => this.list());
  }

  /** @param {string} key @param {KeyboardEvent} event */
  key(key, event) {
    const [range, target] = [this.cursor.range, this.target];
    if (this.cursor.move(key, event)) {
      this.select(null);
      this.passage.cursor.lastElementChild?.scrollIntoView({ block: "nearest" });
      this.bench.announce(this.passage.slice(defined(this.cursor.range)));
    } else if (key === " " && range) this.add(range);
    else if (key === "m" && this.marks.length) this.#selectNext(event.shiftKey ? -1 : 1);
    else if (["x", "Delete", "Backspace"].includes(key) && target) this.remove(target);
    else if (key === "a" && target) this.markRepeats(target);
    else if (key in NUDGES && target) this.replace(target, nudged(this.passage, target, ...NUDGES[key]));
    else if (key === "Ctrl+c" && document.getSelection()?.isCollapsed) {
      navigator.clipboard?.writeText(range ? this.passage.slice(range) : this.passage.text);
    } else if (key === "Escape" && (range || this.#selected)) {
      this.cursor.hide();
      this.select(null);
    } else return this.palette.key(key);
    return true;
  }

  /** @param {string | null | undefined} id */
  withId(id) {
    return this.marks.find((mark) => idOf(mark) === id);
  }

  get latest() {
    return this.withId(this.#latest);
  }

  get selected() {
    return this.#selected ? this.latest : undefined;
  }

  forgetLatest() {
    this.#latest = "";
  }

  /** @param {Span} range @param {Mark} [insteadOf] */
  add(range, insteadOf) {
    if (this.firstField) {
      this.bench.showHint("Add a label name first.");
      return this.firstField.focus();
    }
    const mark = { name: this.palette.active, fragments: [range], group: this.group };
    /** @param {Mark} each */
    const goes = (each) => (insteadOf && idOf(each) === idOf(insteadOf)) || this.displaces(mark, each);
    this.#setMarks([...this.marks.filter((each) => !goes(each)), mark], mark, (each) => (goes(each) ? mark : each));
  }

  /** @param {Mark} mark @param {Mark | null | undefined} changed */
  replace(mark, changed) {
    if (!changed) return;
    /** @param {Mark} each */
    const successor = (each) => (idOf(each) === idOf(mark) ? changed : each);
    this.#setMarks(this.marks.map(successor), changed, successor);
  }

  /** @param {Mark} mark */
  remove(mark) {
    this.#setMarks(this.marks.filter((each) => idOf(each) !== idOf(mark)));
  }

  /** @param {Mark} mark */
  markRepeats(mark) {
    const repeats = repeatsOf(this.passage, this.marks, mark);
    this.#setMarks([...this.marks, ...repeats], mark);
    this.bench.showHint(repeats.length ? `Marked ${repeats.length} more.` : "There are no repeats to mark.");
  }

  /** @param {Mark | null | undefined} mark */
  select(mark) {
    this.#selected = Boolean(mark);
    if (mark) [this.#latest, this.group] = [idOf(mark), mark.group];
    this.draw();
  }

  /** @param {Span | null | undefined} range */
  highlight(range) {
    const colour = this.palette.colourOf(this.palette.active);
    const boxes = range ? this.passage.boxes(range) : [];
    this.passage.cursor.replaceChildren(
      ...boxes.map((box) => h("div.cursor", { style: this.passage.place(box) + colour })),
    );
  }

  /** @param {Mark} mark */
  textOf(mark, gap = " ") {
    return mark.fragments.map((range) => this.passage.slice(range)).join(gap);
  }

  /** Builds the marks as "name: words" lines, for the side of the page. @param {Mark[]} marks */
  rows(marks) {
    return marks.toSorted(byPlace).map((mark) => {
      const [words, pressed] = [this.textOf(mark, " … "), this.#isSelected(mark)];
      const parts = [h("span.name", { dir: "auto" }, mark.name), " ", h("span", { dir: "auto" }, words)];
      return h(
        "div.row",
        { style: this.palette.colourOf(mark.name) },
        button(parts, () => this.select(mark), { "aria-pressed": `${pressed}`, tabindex: -1 }),
        button("×", () => this.remove(mark), { "aria-label": `Remove ${words}`, tabindex: -1 }),
      );
    });
  }

  // Returns the mark that a key acts on: the selected one, else one under the word cursor, else the latest.
  get target() {
    const range = this.cursor.range;
    if (this.#selected || !range || (this.latest && overlaps(this.latest, range))) return this.latest;
    return this.marks.toSorted(byPlace).findLast((mark) => overlaps(mark, range));
  }

  /** @param {Mark} mark */
  #isSelected(mark) {
    return this.#selected && idOf(mark) === this.#latest;
  }

  /** @param {string} name */
  #applyName(name) {
    if (this.#selected && this.latest) this.replace(this.latest, { ...this.latest, name });
    else if (this.cursor.range) this.add(this.cursor.range);
    else this.draw();
  }

  /** @param {number} step */
  #selectNext(step) {
    const marks = this.marks.toSorted(byPlace);
    const at = marks.findIndex((mark) => this.#isSelected(mark));
    const mark = defined(marks.at(at < 0 ? Math.min(step, 0) : (at + step) % marks.length));
    this.cursor.hide();
    this.select(mark);
    this.sheet.querySelector(".selected .tint")?.scrollIntoView({ block: "nearest" });
    this.bench.announce(`${mark.name}: ${this.textOf(mark)}`);
  }

  /** @param {Mark[]} marks @param {Mark} [latest] @param {(mark: Mark) => Mark} successor */
  #setMarks(marks, latest, successor = (mark) => mark) {
    [this.#latest, this.#selected] = [latest ? idOf(latest) : "", false];
    this.bench.change(this.labelFrom([...new Map(marks.map((mark) => [idOf(mark), mark])).values()], successor));
    this.bench.announce(latest ? `${latest.name}: ${this.textOf(latest)}` : "Removed");
  }

  #drawText() {
    const shown = this.marks.map((mark) => ({
      id: idOf(mark),
      caption: this.captionOf(mark),
      fragments: mark.fragments,
      style: this.palette.colourOf(mark.name),
      state: this.stateOf(mark),
    }));
    const inputs = JSON.stringify([shown, this.passage.element.clientWidth]);
    if (inputs !== this.passage.drawn) drawUnderlines(this.passage, shown, this.leastLanes);
    this.passage.drawn = inputs;
    if (!this.passage.element.onpointermove) this.highlight(this.cursor.range);
  }
}
