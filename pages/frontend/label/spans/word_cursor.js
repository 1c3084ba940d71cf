// The word cursor, for marking by keyboard. It appears with the first arrow key.

import { spanning } from "./passage.js";

/** @import { Passage } from "./passage.js" */

export class WordCursor {
  #anchor;
  #head;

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
  move(key, { shiftKey, altKey }) {
    const units = this.passage.units(altKey);
    if (!/^(Arrow|Home$|End$)/.test(key) || !units.length) return false;
    const forwards = key === (this.passage.rightToLeft ? "ArrowLeft" : "ArrowRight");
    const range = this.range;
    const inside = range && altKey ? units.filter(([start, end]) => range[0] <= start && end <= range[1]) : [];
    const enteringWord = inside.length > 1 && this.#head[1] - this.#head[0] > inside.at(-1)[1] - inside.at(-1)[0];
    if (enteringWord) [this.#anchor, this.#head] = [inside[0], inside.at(-1)];

    if (key === "Home" || key === "End") this.#head = units.at(key === "End" ? -1 : 0);
    else if (!range) this.#head = forwards || key === "ArrowDown" ? units[0] : units.at(-1);
    else if (key === "ArrowUp" || key === "ArrowDown")
      this.#head = this.#onNextLine(key === "ArrowUp" ? -1 : 1, altKey);
    else if (enteringWord && !shiftKey) this.#head = inside.at(forwards ? 0 : -1);
    else this.#head = this.passage.beside(shiftKey ? this.#head : range, forwards ? 1 : -1, altKey) ?? this.#head;
    if (!shiftKey || !range) this.#anchor = this.#head;
    return true;
  }

  #onNextLine(step, fine) {
    const [box] = this.passage.boxes(this.#head);
    const found = this.passage.at((box.left + box.right) / 2, box.line + step, fine);
    const unit = found[0] < found[1] ? found : this.passage.beside(found, 1, fine);
    // Going up over a blank line finds this line again.
    return step < 0 && this.passage.boxes(unit)[0].line === box.line ? this.#onLineAbove(box.line, fine) : unit;
  }

  #onLineAbove(line, fine) {
    const before = this.passage.units(fine).filter((unit) => unit[0] < this.#head[0]);
    return before.findLast((unit) => this.passage.boxes(unit)[0].line < line) ?? this.#head;
  }
}
