// The editor for logical forms: checked while typing, with matched brackets, completion and a live tree.

import { button, h, redraw } from "../../shared/dom.js";
import { workbenchFor } from "../workbench.js";
import { CLOSERS, parseForm } from "./form_parser.js";
import { plainText, renamedName, sheet } from "./parts.js";

const MOST_COMPLETIONS = 8;

class FormEditor {
  legend = [
    ["Tab", "complete"],
    ["↑ ↓", "choose a completion"],
    ["Esc", "leave the box, to use shortcuts"],
    ["E", "back to the box"],
  ];
  #choice = 0;

  /** @param {Workbench} bench */
  constructor(bench) {
    this.bench = bench;
    this.sheet = sheet();
    // The box is transparent, over a copy of its text that carries the highlights and sets the height.
    this.mirror = h("div.mirror", { "aria-hidden": "true" });
    this.firstField = this.box = h("textarea", {
      "aria-label": "Logical form",
      placeholder: "Type the logical form",
      spellcheck: "false",
      autocapitalize: "off",
      oninput: () => this.#typed(),
      onkeyup: () => this.draw(),
      onclick: () => this.draw(),
      onkey: (key, event) => this.#boxKey(key, event),
    });
    this.verdict = h("div.verdict", { role: "status" });
    this.completions = h("div.completions");
    this.similar = h("div.similar");
    this.text = h("div");
    const form = h("div.form", this.mirror, this.box);
    this.sheet.append(this.text, form, this.verdict, this.completions, this.similar);
    this.main = h("div.editor", this.sheet);
    this.side = h("section.found.tree", { tabindex: 0, "aria-label": "Tree" });
  }

  /** @param {Example} example */
  open(example) {
    redraw(this.text, example, () => plainText(example));
  }

  get problem() {
    return parseForm(this.bench.label ?? "").error;
  }

  // A draft may not parse yet. A name is the word after a bracket in a form that starts with one, else before one.
  /** @param {string} form @param {Renames} renames */
  renamed(form, { labels }) {
    const name = CLOSERS.has(form.trimStart()[0]) ? /(?<=[([{]\s*)[^\s()[\]{},]+/g : /[^\s()[\]{},]+(?=\s*\()/g;
    return form.replace(name, (word) => renamedName(word, labels));
  }

  /** @param {string} key */
  key(key) {
    if (key === "e") this.box.focus();
    return key === "e";
  }

  draw() {
    const form = this.bench.label ?? "";
    if (this.box.value !== form.replace(/\r\n?/g, "\n")) this.box.value = form;
    const parsed = parseForm(this.box.value);
    const [error, closed] = [form.trim() && parsed.error, this.#closed];
    this.box.setAttribute("aria-invalid", String(Boolean(error)));
    this.#drawMirror(parsed);
    redraw(this.verdict, [error, closed, !form.trim()], () => [
      error ? h("span.wrong", error) : form.trim() && h("span.right", "Well formed"),
      closed && button("Close brackets", () => this.#set(closed), { key: "Ctrl ]", tabindex: -1 }),
    ]);
    const { names, stem } = this.#suggestions;
    redraw(this.completions, [names, stem, this.#choice], () =>
      names.map((name, index) =>
        button(name, () => this.#complete(name), { key: stem && index === this.#choice && "Tab", tabindex: -1 }),
      ),
    );
    const similar = this.#similar;
    redraw(this.similar, [similar, !form], () => {
      if (!similar) return null;
      const title = "Start from the most similar labelled text";
      const start = button(title, () => this.#set(similar.label), { key: !form && "↑" });
      return [start, h("div", { dir: "auto" }, similar.text), h("code", similar.label)];
    });
    redraw(this.side, form, () => [
      h("h2", "Tree"),
      form.trim() ? this.#branch(parsed.tree, parsed.open) : h("p.quiet", "It grows as you type."),
    ]);
  }

  get #similar() {
    return this.bench.data.similar[this.bench.entry.example.id];
  }

  // Returns the form with its open brackets closed, where that is all that it lacks.
  get #closed() {
    const { open, error } = parseForm(this.box.value);
    const gap = this.box.value.trimStart()[0] === "[" ? " " : "";
    const closers = open.map((node) => gap + CLOSERS.get(node.bracket));
    const closed = this.box.value.trimEnd() + closers.reverse().join("");
    return error && !parseForm(closed).error && closed;
  }

  // Returns the symbols that fit the word before the caret, or with no word, the commonest.
  get #suggestions() {
    const before = this.box.value.slice(0, this.box.selectionStart);
    const stem = before.split(/[\s()[\]{},]/).at(-1) ?? "";
    const lowered = stem.toLowerCase();
    /** @type {string[]} */
    const symbols = this.bench.data.symbols;
    const names = symbols
      .filter((name) => name.toLowerCase().includes(lowered))
      .sort((a, b) => Number(b.toLowerCase().startsWith(lowered)) - Number(a.toLowerCase().startsWith(lowered)));
    return { stem, names: names.slice(0, MOST_COMPLETIONS) };
  }

  /** @param {string} key @param {KeyboardEvent} event */
  #boxKey(key, event) {
    const { stem, names } = this.#suggestions;
    const choosing = stem && names.length && !event.shiftKey;
    if (key === "Tab" && choosing) this.#complete(names[this.#choice] ?? names[0]);
    else if ((key === "ArrowDown" || key === "ArrowUp") && choosing) {
      this.#choice = (this.#choice + (key === "ArrowUp" ? names.length - 1 : 1)) % names.length;
      this.draw();
    } else if (key === "ArrowUp" && !this.box.value && this.#similar) this.#set(this.#similar.label);
    else if (key === "Ctrl+]" && this.#closed) this.#set(this.#closed);
    else if (key === "Escape") this.bench.element.focus();
    else return ((key === "Enter" && !event.shiftKey) || /^Ctrl\+[zy]$/.test(key)) && this.bench.key(key, event);
    return true;
  }

  #typed() {
    this.#choice = 0;
    this.bench.change(this.box.value, { typing: true });
  }

  /** @param {string} form */
  #set(form) {
    this.bench.change(form);
    this.box.focus();
  }

  /** @param {string} name */
  #complete(name) {
    const { selectionStart: caret, value } = this.box;
    const after = CLOSERS.has(value.trimStart()[0]) ? " " : "(";
    const end = value[caret] === after ? caret + 1 : caret;
    this.box.setRangeText(name + after, caret - this.#suggestions.stem.length, end, "end");
    this.box.focus();
    this.#typed();
  }

  /** @param {{ pairs: number[][], at: number }} parsed */
  #drawMirror({ pairs, at }) {
    const { selectionStart: caret, value } = this.box;
    const pair = pairs.find((ends) => ends.includes(caret - 1)) ?? pairs.find((ends) => ends.includes(caret)) ?? [];
    const spots = [...pair, at].filter((spot) => spot >= 0).sort((a, b) => a - b);
    const pieces = spots.flatMap((spot, index) => [
      value.slice(index ? spots[index - 1] + 1 : 0, spot),
      h(spot === at ? "mark.fault" : "mark.pair", value[spot]),
    ]);
    this.mirror.replaceChildren(...pieces, value.slice((spots.at(-1) ?? -1) + 1), "\n");
  }

  // Leading constants stay on their predicate's line, which keeps a tree short.
  /** @param {FormNode} node @param {FormNode[]} open @returns {HTMLElement} */
  #branch(node, open) {
    const firstBranch = node.children.findIndex((child) => child.bracket);
    const leading = firstBranch < 0 ? node.children.length : firstBranch;
    const constants = node.children.slice(0, leading).map((child) => ` ${child.name}`);
    const name = node.bracket ? h(open.includes(node) ? "b.wrong" : "b", node.name || "( )") : node.name;
    const branches = node.children.slice(leading).map((child) => this.#branch(child, open));
    return h("div.node", name, constants, branches);
  }
}

export default workbenchFor(FormEditor);
