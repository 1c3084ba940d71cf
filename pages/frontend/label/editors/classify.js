// The editor for classes: one key labels a text and goes on.

import { h, redraw } from "../../shared/dom.js";
import { workbenchFor } from "../workbench.js";
import { Palette, plainText, renamedName, sheet } from "./parts.js";

class ClassEditor {
  legend = [
    ["1 2 3", "label and go on"],
    ["/", "find a class"],
  ];

  /** @param {Workbench} bench */
  constructor(bench) {
    this.bench = bench;
    this.palette = new Palette(bench, "labels", (name) => bench.saveAs(name), { keyed: true, defined: true });
    this.sheet = sheet();
    this.main = h("div.editor.classes", this.sheet, this.palette.element);
  }

  /** @param {Example} example */
  open(example) {
    redraw(this.sheet, example, () => plainText(example));
  }

  draw() {
    this.palette.draw(this.bench.label);
  }

  /** @param {Json} label @param {Renames} renames */
  renamed(label, { labels }) {
    return renamedName(label, labels);
  }

  get firstField() {
    return (this.palette.crowded || !this.palette.names.length) && this.palette.field;
  }

  get problem() {
    return this.bench.label ? "" : "Choose a class first.";
  }

  /** @param {string} key */
  key(key) {
    return this.palette.key(key);
  }
}

export default workbenchFor(ClassEditor);
