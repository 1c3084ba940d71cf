// A text on the screen: its words, and where they are. Ranges are [start, end) in code points.
//
// The text stays one untouched node, and marks are drawn on layers around it. So marking cannot shift
// an offset, break a ligature or reorder right-to-left words.

import { defined, h } from "../../shared/dom.js";
import { isLong } from "../editors/parts.js";

/** @typedef {{ clientX: number, clientY: number }} Pointer */

const LANE_HEIGHT = 14;

// Returns the index of the first item that passes a test which, once passed, stays passed.
/** @template T @param {T[]} items @param {(item: T) => boolean} passes */
function firstPassing(items, passes) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

export class Passage {
  // What the underlines were last drawn from.
  drawn = "";
  lineHeight = 0;
  #utf16 = [0];
  /** @type {Record<string, Span[]>} */
  #units = {};

  /** @param {string} text */
  constructor(text) {
    this.text = text;
    this.textHeight = isLong(text) ? 22 : 30;
    for (const character of text) this.#utf16.push(this.#utf16[this.#utf16.length - 1] + character.length);
    this.words = h("div.words", text);
    // With a direction of their own, the names on a layer have no say in the passage's.
    const layer = () => h("div.layer", { "aria-hidden": "true", dir: "ltr" });
    this.underlines = layer();
    this.cursor = layer();
    this.element = h("div.passage.text", { dir: "auto" }, this.cursor, this.underlines, this.words);
    this.element.classList.toggle("long", isLong(text));
  }

  /** Keeps room under each line for this many underlines. @param {number} count */
  set lanes(count) {
    this.lineHeight = this.textHeight + count * LANE_HEIGHT;
    this.element.style.cssText = `line-height:${this.lineHeight}px;--text-height:${this.textHeight}px;--slack:${(count * LANE_HEIGHT) / 2}px`;
  }

  get rightToLeft() {
    return getComputedStyle(this.element).direction === "rtl";
  }

  /** @param {Span} range */
  slice([start, end]) {
    return this.text.slice(this.#utf16[start], this.#utf16[end]);
  }

  // Returns the words and punctuation marks or, when `fine`, the graphemes. Spaces are left out.
  /** @param {boolean} fine */
  units(fine) {
    const granularity = fine ? "grapheme" : "word";
    /** @param {number} offset */
    const point = (offset) => firstPassing(this.#utf16, (each) => each >= offset);
    this.#units[granularity] ??= [...new Intl.Segmenter(undefined, { granularity }).segment(this.text)]
      .filter(({ segment }) => segment.trim())
      .map(({ segment, index }) => [point(index), point(index + segment.length)]);
    return this.#units[granularity];
  }

  // Returns the boxes that a range covers, in pixels from the passage's corner.
  /** @param {Span} range @returns {Box[]} */
  boxes([start, end]) {
    const [range, node] = [new Range(), /** @type {Text} */ (this.words.firstChild)];
    range.setStart(node, this.#utf16[start]);
    range.setEnd(node, this.#utf16[end]);
    const origin = this.element.getBoundingClientRect();
    return [...range.getClientRects()].map((box) => ({
      left: box.left - origin.left,
      right: box.right - origin.left,
      line: Math.floor(((box.top + box.bottom) / 2 - origin.top) / this.lineHeight),
    }));
  }

  // Returns CSS that puts an element over a box's text or, given a lane, under it.
  /** @param {Box} box @param {number} [lane] */
  place({ left, right, line }, lane) {
    const top = line * this.lineHeight + (lane === undefined ? 1 : this.textHeight - 1 + lane * LANE_HEIGHT);
    return `left:${left}px;width:${right - left}px;top:${top}px;`;
  }

  /** @param {Pointer} pointer @param {boolean} fine */
  underPointer({ clientX, clientY }, fine) {
    const origin = this.element.getBoundingClientRect();
    return this.at(clientX - origin.left, Math.floor((clientY - origin.top) / this.lineHeight), fine);
  }

  // Returns whether a pointer is over a range's text, give or take `slack` pixels.
  /** @param {Span} range @param {Pointer} pointer @param {number} slack */
  touches(range, { clientX, clientY }, slack) {
    const origin = this.element.getBoundingClientRect();
    const [x, line] = [clientX - origin.left, Math.floor((clientY - origin.top) / this.lineHeight)];
    return this.boxes(range).some((box) => box.line === line && box.left - slack <= x && x <= box.right + slack);
  }

  // Returns the unit at a point. Between two units it is a reversed range, so that `spanning` takes in neither.
  /** @param {number} x @param {number} wantedLine @param {boolean} fine @returns {Span} */
  at(x, wantedLine, fine) {
    const units = this.units(fine);
    /** @param {Span} unit */
    const lastLine = (unit) => this.boxes(unit).at(-1)?.line ?? 0;
    const first = Math.min(
      units.length - 1,
      firstPassing(units, (unit) => lastLine(unit) >= wantedLine),
    );
    const line = Math.max(this.boxes(units[first])[0]?.line ?? 0, Math.min(wantedLine, lastLine(units[first])));
    const from = firstPassing(units, (unit) => lastLine(unit) >= line);
    /** @type {{ unit: Span, gap: number } | undefined} */
    let left;
    /** @type {typeof left} */
    let right;
    for (const unit of units.slice(from, firstPassing(units, (each) => lastLine(each) > line) + 1)) {
      for (const box of this.boxes(unit).filter((each) => each.line === line)) {
        if (box.left <= x && x < box.right) return unit;
        if (box.right <= x && !(left && left.gap < x - box.right)) left = { unit, gap: x - box.right };
        if (box.left > x && !(right && right.gap < box.left - x)) right = { unit, gap: box.left - x };
      }
    }
    if (!left || !right) return (left ?? right)?.unit ?? units[first];
    const gap = [Math.max(left.unit[0], right.unit[0]), Math.min(left.unit[1], right.unit[1])];
    // Where the direction of writing changes, neighbours on the screen are far apart in the text.
    return this.slice([gap[1], gap[0]]).trim() ? (left.gap < right.gap ? left : right).unit : gap;
  }

  // Returns the unit after a range or, with a step of -1, before it.
  /** @param {Span} range @param {number} step @param {boolean} fine */
  neighbour([start, end], step, fine) {
    const units = this.units(fine);
    return step > 0 ? units.find((unit) => unit[1] > end) : units.findLast((unit) => unit[0] < start);
  }
}

// Returns the span from one range to another, or null when that holds nothing.
/** @param {Span} one @param {Span} other */
export function spanning(one, other) {
  const range = [Math.min(one[0], other[0]), Math.max(one[1], other[1])];
  return range[0] < range[1] ? range : null;
}

// The word cursor, for marking by keyboard. It appears with the first arrow key.
export class WordCursor {
  /** @type {Span} */
  #anchor = [];
  /** @type {Span | null} */
  #head = null;

  /** @param {Passage} passage */
  constructor(passage) {
    this.passage = passage;
  }

  get range() {
    return this.#head ? spanning(this.#anchor, this.#head) : null;
  }

  hide() {
    this.#head = null;
  }

  // Shift extends the selection, and Alt steps by characters. Returns whether the key was a move.
  /** @param {string} key @param {KeyboardEvent} event */
  move(key, { shiftKey, altKey }) {
    const units = this.passage.units(altKey);
    if (!/^(Arrow|Home$|End$)/.test(key) || !units.length) return false;
    const forwards = key === (this.passage.rightToLeft ? "ArrowLeft" : "ArrowRight");
    const { range } = this;
    const inside = range && altKey ? units.filter(([start, end]) => range[0] <= start && end <= range[1]) : [];
    const last = inside[inside.length - 1];
    const enteringWord = this.#head && inside.length > 1 && this.#head[1] - this.#head[0] > last[1] - last[0];
    if (enteringWord) [this.#anchor, this.#head] = [inside[0], last];

    let head = this.#head;
    if (key === "Home" || key === "End") head = units[key === "End" ? units.length - 1 : 0];
    else if (!range || !head) head = units[forwards || key === "ArrowDown" ? 0 : units.length - 1];
    else if (key === "ArrowUp" || key === "ArrowDown")
      head = this.#onNextLine(head, key === "ArrowUp" ? -1 : 1, altKey);
    else if (enteringWord && !shiftKey) head = forwards ? inside[0] : last;
    else head = this.passage.neighbour(shiftKey ? head : range, forwards ? 1 : -1, altKey) ?? head;
    this.#head = head;
    if (!shiftKey || !range) this.#anchor = head;
    return true;
  }

  /** @param {Span} head @param {number} step @param {boolean} fine */
  #onNextLine(head, step, fine) {
    const { passage } = this;
    const [box] = passage.boxes(head);
    const found = passage.at((box.left + box.right) / 2, box.line + step, fine);
    const unit = found[0] < found[1] ? found : defined(passage.neighbour(found, 1, fine));
    if (step > 0 || passage.boxes(unit)[0].line !== box.line) return unit;
    // Going up over a blank line finds this line again.
    return passage.units(fine).findLast((each) => each[0] < head[0] && passage.boxes(each)[0].line < box.line) ?? head;
  }
}
