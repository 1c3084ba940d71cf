// The editor for classes: one key labels a text and goes on.
import { h } from "../elements.js";
import { plainText, redraw, renamedName, sheet } from "./dom.js";
import { Palette } from "./palette.js";

export class Editor {
  legend = [
    ["1 2 3", "label and go on"],
    ["/", "find a class"],
  ];

  constructor(bench) {
    this.bench = bench;
    this.palette = new Palette(bench, "labels", (name) => bench.saveAs(name), { keyed: true, defined: true });
    this.sheet = sheet();
    this.main = h("div.editor.classes", {}, this.sheet, this.palette.element);
  }

  open(example) {
    redraw(this.sheet, example, () => plainText(example));
  }

  draw() {
    this.palette.draw(this.bench.label);
  }

  renamed(label, { labels }) {
    return renamedName(label, labels);
  }

  get firstField() {
    return (this.palette.crowded || !this.palette.names.length) && this.palette.field;
  }

  get problem() {
    return this.bench.label ? "" : "Choose a class first.";
  }

  key(key) {
    return this.palette.key(key);
  }
}
