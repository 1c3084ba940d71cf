// The parts that the editors are built from: the text, its context, and the palette of label names.

import { button, h, keycap, oneLine, redraw } from "../../shared/dom.js";

const HOTKEYS = [..."1234567890qwertyuiop"];

/** Hues are a golden angle apart, so that neighbours differ however many there are. @param {number} index */
export const colour = (index) => `--hue:${(270 + Math.max(index, 0) * 137.5) % 360};`;

/** @param {Example} example */
export const contextOf = (example) =>
  Object.entries(example.context).map(([name, value]) =>
    h("div.context", h("span.quiet", { dir: "auto" }, name), h("b", { dir: "auto" }, value)),
  );

/** A long text is set smaller, so that more of it is in view. @param {string} text */
export const isLong = (text) => text.length >= 400;

/** @param {Example} example */
export const plainText = (example) => [
  h(isLong(example.text) ? "div.text.long" : "div.text", { dir: "auto" }, example.text),
  contextOf(example),
];

/** @param {string} name @param {Record<string, string>} renames */
export const renamedName = (name, renames = {}) => (Object.hasOwn(renames, name) ? renames[name] : name);

// Builds an editor's scrolling area.
export const sheet = () => h("div.sheet", { tabindex: 0, role: "group", "aria-label": "Text to label" });

// Shows a vocabulary as a row of chips, each with its key, and a field to find a name or add one.
export class Palette {
  #bench;
  #vocabulary;
  #choose;
  #options;
  #last = "";
  /** @type {string | string[] | undefined} The names that are shown as pressed. */
  #pressed;

  // `keyed` prints and obeys hotkeys; `defined` shows each name's definition on its chip; `several` lets one name
  // after another be typed.
  /** @param {Workbench} bench @param {string} vocabulary @param {(name: string) => unknown} choose
   * @param {{ keyed: boolean, defined?: boolean, several?: boolean }} options */
  constructor(bench, vocabulary, choose, options = { keyed: true }) {
    this.#bench = bench;
    this.#vocabulary = vocabulary;
    this.#choose = choose;
    this.#options = options;
    this.title = bench.data.titles[vocabulary];
    this.field = h("input", {
      "aria-label": `${this.title}: ${bench.data.reviews ? "find or add" : "find"}`,
      maxlength: 100,
      oninput: () => this.draw(this.#pressed),
      onkey: (key, event) => this.#fieldKey(key, event),
    });
    this.adder = button("Add", () => this.#add());
    this.chips = h("div.chips");
    const finder = h("span.finder", this.field, this.adder);
    this.element = h("div.palette", { role: "group", "aria-label": this.title }, this.chips, finder);
  }

  get names() {
    return this.#bench.terms(this.#vocabulary).map((term) => term.name);
  }

  // With more names than keys, typing is the quicker way.
  get crowded() {
    return this.names.length > HOTKEYS.length;
  }

  // Returns the name used last, or else the first.
  get active() {
    return this.names.includes(this.#last) ? this.#last : this.names[0];
  }

  /** @param {string} name */
  colourOf(name) {
    return colour(this.names.indexOf(name));
  }

  /** @param {string} name */
  choose(name) {
    const keepsTyping = this.#options.several && this.crowded && this.field.matches(":focus");
    this.#last = name;
    this.#clearField();
    this.#choose(name);
    if (keepsTyping) this.field.focus();
  }

  /** @param {string} key */
  key(key) {
    const name = this.#hotkeys.includes(key) && this.names[HOTKEYS.indexOf(key)];
    if (name) this.choose(name);
    else if (key === "/") this.field.focus();
    return Boolean(name) || key === "/";
  }

  /** @param {string | string[] | undefined} pressed */
  draw(pressed) {
    this.#pressed = pressed;
    const [names, terms, typed] = [this.names, this.#bench.terms(this.#vocabulary), this.#typed];
    const { reviews } = this.#bench.data;
    if (reviews) this.field.placeholder = names.length ? "Find or add" : `${this.title}: type the first name`;
    else this.field.placeholder = names.length ? "Find" : "Ask a reviewer to add names";
    this.element.classList.toggle("bare", !names.length);
    this.element.classList.toggle("crowded", this.crowded);
    this.adder.hidden = !reviews || !typed || names.some((name) => name.toLowerCase() === typed.toLowerCase());
    redraw(this.chips, [terms, typed, pressed], () =>
      this.#matches.map((name, rank) => {
        const index = names.indexOf(name);
        const { definition } = terms[index];
        const onclick = () => this.choose(name);
        const isPressed = [pressed].flat().includes(name);
        return h(
          "button.chip",
          { type: "button", style: colour(index), title: definition, "aria-pressed": `${isPressed}`, onclick },
          keycap(typed ? !rank && "Enter" : this.#hotkeys[index]?.toUpperCase()),
          h("span", { dir: "auto" }, name),
          this.#options.defined && !this.crowded && definition && h("small", { "aria-hidden": "true" }, definition),
        );
      }),
    );
  }

  get #hotkeys() {
    return this.#options.keyed ? HOTKEYS.slice(0, this.crowded ? 10 : undefined) : [];
  }

  get #typed() {
    return oneLine(this.field.value);
  }

  // Returns the exact name first, then those that begin with what was typed, then those that hold it.
  get #matches() {
    const typed = this.#typed.toLowerCase();
    /** @param {string} name */
    const rank = (name) => (name.toLowerCase() === typed ? 0 : name.toLowerCase().startsWith(typed) ? 1 : 2);
    return this.names.filter((name) => name.toLowerCase().includes(typed)).sort((a, b) => rank(a) - rank(b));
  }

  /** @param {string} key @param {KeyboardEvent} event */
  #fieldKey(key, event) {
    if (key === "Escape") this.#clearField();
    else if (!this.#typed) {
      const hotkey = /^\d$/.test(key) && !this.names.some((name) => /^\d/.test(name));
      return (hotkey || key === "Enter" || key.startsWith("Ctrl+z")) && this.#bench.key(key, event);
    } else if (key !== "Enter") return false;
    else if (this.#matches.length) this.choose(this.#matches[0]);
    // A slip of the finger must not become a label, so adding to a list takes a second Enter.
    else if (this.names.length) this.adder.focus();
    else this.#add();
    return true;
  }

  #add() {
    if (!this.#bench.data.reviews) return;
    this.#last = this.#typed;
    this.#clearField();
    this.#bench.outbox.add({ kind: "name", vocabulary: this.#vocabulary, name: this.#last });
    const { total, waiting } = this.#bench.queue;
    if (total > waiting)
      this.#bench.showHint("The texts that were labelled without this name are flagged for another look.");
  }

  #clearField() {
    if (this.element.matches(":focus-within")) this.#bench.element.focus({ preventScroll: true });
    this.field.value = "";
    this.draw(this.#pressed);
  }
}
