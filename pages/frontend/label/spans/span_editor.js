// What the editors for entities and events share: marking stretches of a text by pointer and by key.
// A subclass fills in the abstract members, which say how its label and a list of marks turn into each other.

import { button, h, redraw } from "../../shared/dom.js";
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
  // The mark last made or touched. Only one that is also `selected` is renamed by a label's key.
  #latest;
  #selected = false;

  /** @param {Workbench} bench */
  constructor(bench, vocabulary) {
    this.bench = bench;
    this.palette = new Palette(bench, vocabulary, (name) => this.#name(name));
    this.sheet = sheet();
    this.sheet.onscroll = (event) => (this.scrolledAt = event.timeStamp);
    this.tools = new TouchTools(this);
    this.main = h("div.editor", {}, this.palette.element, this.sheet, this.tools.element);
    this.side = h("section.found", { tabindex: 0, "aria-label": "Marks" });
    new ResizeObserver(() => this.passage && this.#drawText()).observe(this.sheet);
  }

  /** @returns {Mark[]} */
  get marks() {
    return abstract();
  }

  /** The marks that a click on their words selects. @returns {Mark[]} */
  get clickable() {
    return abstract();
  }

  /** @param {Mark[]} _marks @returns {Json} */
  labelFrom(_marks) {
    return abstract();
  }

  /** @param {Mark} _mark @returns {string} */
  captionOf(_mark) {
    return abstract();
  }

  /** The contents of the side panel. @returns {unknown} */
  list() {
    return abstract();
  }

  /** Adds a piece to the latest mark. @param {Span} _range */
  join(_range) {
    abstract();
  }

  /** Whether a new mark takes the place of another. @param {Mark} _mark @param {Mark} _other */
  displaces(_mark, _other) {
    return false;
  }

  /** The type that the next event would get, which the side panel shows. @returns {string | undefined} */
  get newType() {
    return undefined;
  }

  open(example) {
    this.passage = new Passage(example.text);
    this.passage.lanes = this.leastLanes = isLong(example.text) ? 1 : this.lanes;
    this.passage.element.onpointerdown = (event) => startDrag(this, event);
    this.cursor = new WordCursor(this.passage);
    [this.#latest, this.#selected] = [null, false];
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
    const facts = [this.passage.text, this.bench.label, this.#selected && this.#latest, this.group, this.palette.names];
    redraw(this.side, [facts, this.newType], () => this.list());
  }

  /** @param {KeyboardEvent} event */
  key(key, event) {
    const [range, target] = [this.cursor.range, this.#target];
    if (this.cursor.move(key, event)) {
      this.select(null);
      this.passage.cursor.lastElementChild?.scrollIntoView({ block: "nearest" });
      this.bench.announce(this.passage.slice(this.cursor.range));
    } else if (key === " " && range) this.add(range);
    else if (key === "m" && this.marks.length) this.#selectNext(event.shiftKey ? -1 : 1);
    else if (["x", "Delete", "Backspace"].includes(key) && target) this.remove(target);
    else if (key === "a" && target) this.markRepeats(target);
    else if (key in NUDGES && target) this.replace(target, nudged(this.passage, target, ...NUDGES[key]));
    else if (key === "Ctrl+c" && document.getSelection().isCollapsed) {
      navigator.clipboard?.writeText(range ? this.passage.slice(range) : this.passage.text);
    } else if (key === "Escape" && (range || this.#selected)) {
      this.cursor.hide();
      this.select(null);
    } else return this.palette.key(key);
    return true;
  }

  withId(id) {
    return this.marks.find((mark) => idOf(mark) === id);
  }

  get latest() {
    return this.withId(this.#latest);
  }

  add(range, insteadOf) {
    if (this.firstField) {
      this.bench.say("Type a name to mark it with first.");
      return this.firstField.focus();
    }
    const mark = { name: this.palette.active, fragments: [range], group: this.group };
    const stays = (each) => !this.displaces(mark, each) && !(insteadOf && idOf(each) === idOf(insteadOf));
    this.#put([...this.marks.filter(stays), mark], mark);
  }

  replace(mark, changed) {
    if (changed)
      this.#put(
        this.marks.map((each) => (idOf(each) === idOf(mark) ? changed : each)),
        changed,
      );
  }

  remove(mark) {
    this.#put(this.marks.filter((each) => idOf(each) !== idOf(mark)));
  }

  markRepeats(mark) {
    const repeats = repeatsOf(this.passage, this.marks, mark);
    this.#put([...this.marks, ...repeats], mark);
    this.bench.say(repeats.length ? `Marked ${repeats.length} more.` : "No other occurrence to mark.");
  }

  select(mark) {
    this.#selected = Boolean(mark);
    if (mark) [this.#latest, this.group] = [idOf(mark), mark.group];
    this.draw();
  }

  highlight(range) {
    const style = (box) => this.passage.place(box) + this.palette.colourOf(this.palette.active);
    const boxes = range ? this.passage.boxes(range) : [];
    this.passage.cursor.replaceChildren(...boxes.map((box) => h("div.cursor", { style: style(box) })));
  }

  textOf(mark, gap = " ") {
    return mark.fragments.map((range) => this.passage.slice(range)).join(gap);
  }

  // The marks as "name: words" lines, for the side of the page.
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

  // The mark that a key acts on: the selected one, else one under the word cursor, else the latest.
  get #target() {
    const range = this.cursor.range;
    if (this.#selected || !range || (this.latest && overlaps(this.latest, range))) return this.latest;
    return this.marks.toSorted(byPlace).findLast((mark) => overlaps(mark, range));
  }

  #isSelected(mark) {
    return this.#selected && idOf(mark) === this.#latest;
  }

  #name(name) {
    if (this.#selected && this.latest) this.replace(this.latest, { ...this.latest, name });
    else if (this.cursor.range) this.add(this.cursor.range);
    else this.draw();
  }

  #selectNext(step) {
    const marks = this.marks.toSorted(byPlace);
    const at = marks.findIndex((mark) => this.#isSelected(mark));
    const mark = marks.at(at < 0 ? Math.min(step, 0) : (at + step) % marks.length);
    this.cursor.hide();
    this.select(mark);
    this.sheet.querySelector(".selected .tint")?.scrollIntoView({ block: "nearest" });
    this.bench.announce(`${mark.name}: ${this.textOf(mark)}`);
  }

  #put(marks, latest) {
    [this.#latest, this.#selected] = [latest && idOf(latest), false];
    this.bench.change(this.labelFrom([...new Map(marks.map((mark) => [idOf(mark), mark])).values()]));
    this.bench.announce(latest ? `${latest.name}: ${this.textOf(latest)}` : "Removed");
  }

  #drawText() {
    const shown = this.marks.map((mark) => ({
      id: idOf(mark),
      caption: this.captionOf(mark),
      fragments: mark.fragments,
      style: this.palette.colourOf(mark.name),
      state: this.#isSelected(mark) ? "selected" : mark.group === this.group ? "current" : "other",
    }));
    const facts = JSON.stringify([shown, this.passage.element.clientWidth]);
    if (facts !== this.passage.drawn) drawUnderlines(this.passage, shown, this.leastLanes);
    this.passage.drawn = facts;
    if (!this.passage.element.onpointermove) this.highlight(this.cursor.range);
  }
}
