// The editor for fields: a form, whose current field takes the words that are dragged over in the text.

import { button, h, oneLine, redraw, same } from "../../shared/dom.js";
import { Passage, spanning, WordCursor } from "../spans/passage.js";
import { drawUnderlines } from "../spans/underlines.js";
import { workbenchFor } from "../workbench.js";
import { FieldRow, hasChips, typeOf } from "./field_form.js";
import { faultOf, NOUNS, read, shown } from "./field_values.js";
import { colour, contextOf, renamedName, sheet } from "./parts.js";

// How far a click may wander, and how far from a word it may land.
const SLACK = 8;

/** @typedef {import("./field_form.js").Cell} Cell */
/** @typedef {{ path: Path, start: number, end: number }} Place */

/** @type {(path: Path, start: Path) => boolean} */
const startsWith = (path, start) => start.every((step, at) => step === path[at]);

export class FieldEditor {
  none = "No values";
  legend = [
    ["Tab", "next field"],
    ["1 2 3", "choose an option"],
    ["Esc", "go to the text"],
    ["← →", "move by a word"],
    ["Shift", "take more words"],
    ["Space", "copy the words"],
    ["E", "go to the form"],
  ];
  passage = new Passage("");
  cursor = new WordCursor(this.passage);
  /** @type {FieldRow[]} */
  rows = [];
  /** @type {Cell | undefined} The cell that copied words go to. */
  current;
  // A finger has no Alt key, so a button says whether a drag may take part of a word.
  #characters = false;

  /** @param {Workbench} bench */
  constructor(bench) {
    this.bench = bench;
    this.sheet = sheet();
    this.form = h("div.fields");
    this.tools = h("div.touch");
    const advice = h("p.advice.quiet", "Choose a field. Then type its value, or drag over the words that give it.");
    this.main = h("div.editor.filling", this.sheet, h("div.beside", h("div.above", advice, this.tools), this.form));
    new ResizeObserver(() => this.passage.element.isConnected && this.#drawText()).observe(this.sheet);
  }

  /** @param {Example} example */
  open(example) {
    this.passage = new Passage(example.text);
    this.passage.lanes = 1;
    this.passage.element.onpointerdown = (event) => this.#startDrag(event);
    // The field keeps the focus while its value is dragged over.
    this.passage.element.onmousedown = (event) => event.preventDefault();
    this.cursor = new WordCursor(this.passage);
    this.sheet.replaceChildren(this.passage.element, ...contextOf(example));
    [this.current, this.#characters] = [undefined, false];
    redraw(this.form, null, () => null);
    this.form.scrollTo(0, 0);
  }

  draw() {
    const terms = this.#terms;
    redraw(this.form, terms, () => {
      this.rows = terms.map((term, index) => new FieldRow(this, term, index));
      const missing = h("p.quiet", "There are no fields yet. An owner adds them on the Data page.");
      return terms.length ? this.rows.map((row) => row.element) : missing;
    });
    for (const row of this.rows) row.draw();
    if (!this.#cells.some((cell) => cell === this.current) && this.rows.length) this.select(this.#cells[0]);
    const flip = () => {
      this.#characters = !this.#characters;
      this.draw();
    };
    redraw(this.tools, this.#characters, () =>
      button("Part of a word", flip, { "aria-pressed": `${this.#characters}` }),
    );
    this.#drawText();
  }

  // On a touch screen the focus would raise a keyboard over the text. A verdict on a doubted label is one letter key.
  get firstField() {
    const waits = matchMedia("(hover: none)").matches || this.bench.data.purpose === "suspects";
    return !waits && (this.current?.control ?? false);
  }

  get empty() {
    return this.#labelOf(() => null, []);
  }

  get problem() {
    const given = this.#cells.map(({ path, type }) => ({ path, type, values: [this.valueAt(path) ?? []].flat() }));
    for (const { path, type, values } of given) {
      const fault = values.map((value) => faultOf(value, type)).find(Boolean);
      if (fault) return `“${[path[0], ...path.slice(2)].join(" ")}” must be ${fault}.`;
    }
    const isFilled = given.some(({ values }) => values.length);
    return isFilled ? "" : `No field is filled. If the text gives none of them, press “${this.none}”.`;
  }

  /** @param {Json} label @param {Renames} renames */
  renamed(label, { labels }) {
    /** @param {Place} place */
    const moved = ({ path: [name, ...rest], ...range }) => ({
      path: [renamedName(String(name), labels), ...rest],
      ...range,
    });
    // Of two fields that were merged, the one that is filled comes last and stays.
    const entries = Object.entries(label).map(([name, value]) => [
      renamedName(name, labels),
      name === "_places" ? value.map(moved) : value,
    ]);
    return Object.fromEntries([...entries, ...entries.filter(([, value]) => shown(value))]);
  }

  /** @param {string} key @param {KeyboardEvent} event */
  key(key, event) {
    const row = /^[1-9]$/.test(key) && this.rows[Number(key) - 1];
    const { range } = this.cursor;
    if (this.cursor.move(key, event)) this.#highlight(this.cursor.range, true);
    else if (key === " " && range && this.current) this.#copy(range, this.current) && this.goTo(this.current);
    else if (row && range && !hasChips(row.type)) this.#copy(range, row.next);
    else if (row) this.goTo(row.next);
    else if (key === "e" && this.current) this.goTo(this.current);
    else return false;
    return true;
  }

  /** Handles a key that a control of the form has no use for. @param {string} key @param {KeyboardEvent} event */
  controlKey(key, event) {
    if (key !== "Escape") return (key === "Enter" || /^Ctrl\+[zy]$/.test(key)) && this.bench.key(key, event);
    this.bench.element.focus({ preventScroll: true });
    this.#highlight(this.cursor.range);
    return true;
  }

  /** @param {Cell} cell */
  select(cell) {
    this.current = cell;
    for (const each of this.#cells) each.element.classList.toggle("current", each === cell);
    this.#highlight(null);
  }

  /** @param {Cell} cell */
  goTo(cell) {
    this.select(cell);
    const byFinger = matchMedia("(hover: none)").matches && this.bench.element.matches(":active, :hover");
    (byFinger ? this.bench.element : cell.control).focus();
  }

  /** @param {Path} path @returns {Json} */
  valueAt(path) {
    /** @type {(held: Json, step: string | number) => Json} */
    const inside = (held, step) => (held != null && Object.hasOwn(held, step) ? held[step] : null);
    return path.reduce(inside, this.bench.label) ?? null;
  }

  // Words that spell no value stay in the draft as they are, and keep it from being saved.
  /** @param {string} words @param {ValueType} type */
  typed(words, type) {
    return words.trim() ? (read(words.trim(), type, this.#year) ?? words) : null;
  }

  // An emptied member of a list stays as a null, so that the later ones do not move. The server drops it.
  /** @param {Path} path @param {Json} value @param {{ typing?: boolean, keepsPlace?: boolean, range?: Span }} options */
  put(path, value, { typing = false, keepsPlace = false, range } = {}) {
    const [name, at, part] = path;
    let whole = value;
    if (typeof at === "number") {
      const parts = this.rows.find((row) => row.term.name === name)?.type.fields;
      const record = parts?.map((each) => [
        each.name,
        each.name === part ? value : this.valueAt([name, at, each.name]),
      ]);
      const list = [this.valueAt([name]) ?? []].flat();
      list[at] = record ? (record.some(([, each]) => each !== null) ? Object.fromEntries(record) : null) : value;
      whole = Array.from(list.slice(0, list.findLastIndex((each) => each != null) + 1), (each) => each ?? null);
    }
    const kept = this.#places.filter((place) => (keepsPlace && value !== null) || !startsWith(place.path, path));
    const places = range ? [...kept, { path, start: range[0], end: range[1] }] : kept;
    this.bench.change(
      this.#labelOf((each) => (each === name ? whole : this.valueAt([each])), places),
      { typing },
    );
  }

  /** @param {string} name @param {number} at */
  remove(name, at) {
    const list = [this.valueAt([name]) ?? []].flat().toSpliced(at, 1);
    const places = this.#places.flatMap((place) => {
      const [field, index, ...rest] = place.path;
      if (field !== name || Number(index) < at) return place;
      return index === at ? [] : { ...place, path: [field, Number(index) - 1, ...rest] };
    });
    this.bench.change(this.#labelOf((each) => (each === name ? list : this.valueAt([each])), places));
  }

  get #terms() {
    return this.bench.terms("labels");
  }

  get #cells() {
    return this.rows.flatMap((row) => row.cells);
  }

  /** @returns {Place[]} */
  get #places() {
    return this.valueAt(["_places"]) ?? [];
  }

  // A date with no year gets that of the nearest labelled date, or else this one.
  get #year() {
    const labels = [
      this.bench.state.suggestion,
      ...this.bench.data.entries.map((/** @type {Entry} */ each) => each.saved?.label),
    ];
    const dated = JSON.stringify(labels).match(/"(\d{4})-\d\d-\d\d["T]/);
    return dated ? Number(dated[1]) : new Date().getFullYear();
  }

  /** Builds a label as the server would store it. @param {(name: string) => Json} valueFor @param {Place[]} places */
  #labelOf(valueFor, places) {
    const entries = this.#terms.map((term) => {
      const [value, { many, nullable }] = [valueFor(term.name), typeOf(term)];
      return [term.name, many && !value?.length ? (nullable ? null : []) : value];
    });
    const removed = this.valueAt(["_removed"]);
    return {
      ...Object.fromEntries(entries),
      ...(places.length && { _places: places }),
      ...(removed && { _removed: removed }),
    };
  }

  /** Fills a cell with some of the text, and returns whether it could. @param {Span} range @param {Cell} cell */
  #copy(range, cell) {
    const { path, type } = cell;
    const words = oneLine(this.passage.slice(range));
    const value = read(words, type, this.#year);
    if (value === null) {
      this.bench.showHint(`“${words.slice(0, 60)}” is not ${NOUNS[type.kind]}, so “${path[0]}” is unchanged.`);
      return false;
    }
    const isSet = type.many && path.length === 1;
    if (isSet) this.put(path, [...new Set([...(this.valueAt(path) ?? []), value])]);
    else this.put(path, value, { range });
    this.bench.announce(`${path[0]}: ${shown(value)}`);
    // In a list, the next words go to the next cell.
    const cells = this.#cells;
    this.select(path.length > 1 ? cells[cells.indexOf(cell) + 1] : cell);
    return true;
  }

  /** @param {PointerEvent} down */
  #startDrag(down) {
    const { passage } = this;
    const { element } = passage;
    const stop = () => {
      element.onpointermove = element.onpointerup = element.onpointercancel = null;
      this.#highlight(null);
    };
    if (!down.isPrimary || down.button !== 0 || !passage.units(false).length) return stop();
    /** @param {PointerEvent} event */
    const unitAt = (event) =>
      passage.underPointer(event, this.#characters || down.altKey || down.ctrlKey || down.metaKey);
    const first = unitAt(down);
    this.cursor.hide();
    element.setPointerCapture(down.pointerId);
    element.onpointercancel = stop;
    element.onpointermove = (event) => this.#highlight(spanning(first, unitAt(event)));
    element.onpointerup = (up) => {
      stop();
      const range = spanning(first, unitAt(up));
      const isClick = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) <= SLACK;
      const isStray = isClick && (this.bench.repeatGuard.repeated || !(range && passage.touches(range, down, SLACK)));
      if (range && !isStray && this.current && this.#copy(range, this.current) && up.pointerType === "mouse")
        this.goTo(this.current);
    };
  }

  /** @param {Span | null} range */
  #highlight(range, scroll = false) {
    const style = colour(this.#terms.findIndex((term) => term.name === this.current?.path[0]));
    const boxes = range ? this.passage.boxes(range) : [];
    this.passage.cursor.replaceChildren(
      ...boxes.map((box) => h("div.cursor", { style: this.passage.place(box) + style })),
    );
    if (scroll) this.passage.cursor.lastElementChild?.scrollIntoView({ block: "nearest" });
  }

  // Underlines each copied value. A text that was typed or suggested is dotted where it first occurs.
  #drawText() {
    const { passage } = this;
    const marks = this.#cells.flatMap(({ path, type }) => {
      const [value, place] = [this.valueAt(path), this.#places.find((each) => same(each.path, path))];
      const at =
        type.kind === "text" && typeof value === "string" && value.length > 1 ? passage.text.indexOf(value) : -1;
      if (!place && at < 0) return [];
      const start = place?.start ?? [...passage.text.slice(0, at)].length;
      const style = colour(this.#terms.findIndex((term) => term.name === path[0]));
      const fragments = [[start, place?.end ?? start + [...value].length]];
      return {
        id: JSON.stringify(path),
        caption: String(path[2] ?? path[0]),
        fragments,
        style,
        state: place ? "plain" : "other",
      };
    });
    const drawn = JSON.stringify([marks, passage.element.clientWidth]);
    if (passage.drawn !== drawn) drawUnderlines(passage, marks, 1);
    passage.drawn = drawn;
  }
}

export default workbenchFor(FieldEditor);
