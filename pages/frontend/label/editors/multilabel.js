// The editor for several classes: each key turns one on or off, and Enter saves.

import { h, redraw } from "../../shared/dom.js";
import { workbenchFor } from "../workbench.js";
import { Palette, plainText, renamedName, sheet } from "./parts.js";

/** A label is stored sorted, so the same classes are always the same label. @param {string[]} names */
const labelOf = (names) => [...new Set(names)].sort();

class MultilabelEditor {
  none = "No classes";
  legend = [
    ["1 2 3", "turn a class on or off"],
    ["/", "find a class"],
  ];

  /** @param {Workbench} bench */
  constructor(bench) {
    this.bench = bench;
    const options = { keyed: true, defined: true, several: true };
    this.palette = new Palette(bench, "labels", (name) => this.#toggle(name), options);
    this.sheet = sheet();
    this.summary = h("p.chosen", { dir: "auto" });
    this.main = h("div.editor.classes.several", this.sheet, this.summary, this.palette.element);
  }

  /** @returns {string[]} */
  get #chosen() {
    return this.bench.label ?? [];
  }

  /** @param {string} name */
  #toggle(name) {
    const wasOn = this.#chosen.includes(name);
    this.bench.change(labelOf(wasOn ? this.#chosen.filter((each) => each !== name) : [...this.#chosen, name]));
    this.bench.announce(`${name} ${wasOn ? "off" : "on"}`);
  }

  /** @param {Example} example */
  open(example) {
    redraw(this.sheet, example, () => plainText(example));
  }

  draw() {
    const chosen = this.#chosen;
    const isNone = this.bench.state.entry?.saved?.label?.length === 0;
    this.palette.draw(chosen);
    redraw(this.summary, [chosen, isNone], () =>
      chosen.length
        ? [h("span.quiet", "Chosen"), chosen.map((name) => h("b", { style: this.palette.colourOf(name) }, name))]
        : h("span.quiet", isNone ? "Saved with no classes." : "Choose every class that applies."),
    );
  }

  /** @param {string[]} label @param {Renames} renames */
  renamed(label, { labels }) {
    return labelOf(label.map((name) => renamedName(name, labels)));
  }

  get firstField() {
    return (this.palette.crowded || !this.palette.names.length) && this.palette.field;
  }

  get problem() {
    return this.#chosen.length ? "" : "No class is chosen. Choose one or more, or press “No classes”.";
  }

  /** @param {string} key */
  key(key) {
    return this.palette.key(key);
  }
}

export default workbenchFor(MultilabelEditor);
