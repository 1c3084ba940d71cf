// Buttons for what a keyboard does with Alt, Shift and A. They show only where there is a touch screen.

import { button, h, redraw } from "../../shared/dom.js";

/** @import { SpanEditor } from "./span_editor.js" */

export class TouchTools {
  element = h("div.touch", { role: "group", "aria-label": "Marking by touch" });
  characters = false;
  joining = false;

  /** @param {SpanEditor} editor */
  constructor(editor) {
    this.editor = editor;
  }

  reset() {
    this.characters = this.joining = false;
  }

  draw() {
    const { editor } = this;
    const disabled = !editor.latest;
    const toggle = (text, name) => {
      const flip = () => {
        this[name] = !this[name];
        this.draw();
      };
      return button(text, flip, { "aria-pressed": `${this[name]}` });
    };
    redraw(this.element, [this.characters, this.joining, disabled], () => [
      toggle("Part of a word", "characters"),
      editor.canJoin && toggle("Join a piece", "joining"),
      button("Mark all repeats", () => editor.markRepeats(editor.latest), { disabled }),
      button("Remove mark", () => editor.remove(editor.latest), { disabled }),
    ]);
  }
}
