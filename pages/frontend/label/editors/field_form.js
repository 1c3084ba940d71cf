// The form of the editor for fields. Its controls are made once and then kept up to date, so typing is never disturbed.

import { button, h, keycap } from "../../shared/dom.js";
import { echo, faultOf, NOUNS, optionsOf, shown } from "./field_values.js";
import { colour } from "./parts.js";

// A field with more options than digit keys gets a menu.
const MOST_CHIPS = 9;

/** @typedef {import("./fields.js").FieldEditor} FieldEditor */
/** @typedef {{ element: HTMLElement, control: HTMLElement, path: Path, type: ValueType, draw(): void }} Cell */

/** @param {Term} term @returns {ValueType} */
export const typeOf = (term) => term.type ?? { kind: "text", many: false };

/** Returns whether all of a field's options are chips, so that it is one cell even if it is a list.
 * @param {ValueType} type */
export const hasChips = (type) =>
  optionsOf(type).length > 0 && optionsOf(type).length <= MOST_CHIPS && !(type.many && type.kind === "boolean");

export class FieldRow {
  /** @type {{ element: HTMLElement, cells: Cell[] }[]} A list has an entry for each value, and a blank one to fill. */
  #entries = [];

  /** @param {FieldEditor} editor @param {Term} term @param {number} index */
  constructor(editor, term, index) {
    this.editor = editor;
    this.term = term;
    this.type = typeOf(term);
    this.isList = this.type.many && !hasChips(this.type);
    const name = button(
      [keycap(index < 9 && index + 1), h("span.name", { dir: "auto" }, term.name)],
      () => editor.goTo(this.next),
      {
        class: "plain title",
        tabindex: -1,
        title: term.definition,
      },
    );
    const heads = this.type.fields?.map((part) => h("bdi.cell", part.name));
    // The hidden button keeps the heads over their columns.
    const spacer = button("×", () => {}, { class: "plain remove" });
    this.values = heads
      ? h("div.values.records", h("div.entry.heads", { "aria-hidden": "true" }, heads, spacer))
      : h("div.values");
    this.element = h("div.field", { role: "group", "aria-label": term.name, style: colour(index) }, name, this.values);
  }

  get cells() {
    return this.#entries.flatMap((entry) => entry.cells);
  }

  // Returns the cell that a new value goes to.
  get next() {
    return this.#entries[this.#entries.length - 1].cells[0];
  }

  draw() {
    const value = this.editor.valueAt([this.term.name]);
    const held = this.#entries.findLastIndex(({ element }) => element.matches(":focus-within"));
    // An entry that has just been emptied stays while it has the focus.
    const wanted = this.isList ? Math.max((Array.isArray(value) ? value.length : 0) + 1, held + 1) : 1;
    for (const { element } of this.#entries.splice(wanted)) element.remove();
    while (this.#entries.length < wanted) {
      const entry = this.#entry(this.#entries.length);
      this.#entries.push(entry);
      this.values.append(entry.element);
    }
    for (const cell of this.cells) {
      cell.draw();
      cell.element.classList.toggle("current", cell === this.editor.current);
    }
  }

  /** @param {number} at */
  #entry(at) {
    const { editor, term, type } = this;
    if (!this.isList) {
      const cell = (hasChips(type) ? chips : single)(editor, [term.name], type, term.name);
      return { element: cell.element, cells: [cell] };
    }
    const title = `${term.name} ${at + 1}`;
    const cells = type.fields?.map((part) =>
      single(editor, [term.name, at, part.name], typeOf(part), `${title}: ${part.name}`),
    ) ?? [single(editor, [term.name, at], type, title)];
    const attributes = { class: "plain remove", tabindex: -1, "aria-label": `Remove ${title}` };
    const remove = button("×", () => editor.remove(term.name, at), attributes);
    return { element: h("div.entry", [...cells.map((cell) => cell.element), remove]), cells };
  }
}

/** Builds a box to type one value in, or a menu of its options.
 * @param {FieldEditor} editor @param {Path} path @param {ValueType} type @param {string} title @returns {Cell} */
function single(editor, path, type, title) {
  const options = optionsOf(type);
  const hint = `${path.length === 2 && path[1] ? "another " : ""}${NOUNS[type.kind].replace(/^an? /, "")}`;
  // This is the value that the control last showed or gave. Any other has come from a drag or an undo.
  /** @type {Json} */
  let held = null;
  const shared = {
    "aria-label": title,
    onfocus: () => editor.select(cell),
    /** @param {string} key @param {KeyboardEvent} event */
    onkey: (key, event) => editor.controlKey(key, event),
  };
  const control = options.length
    ? h(
        "select",
        shared,
        h("option", "(empty)"),
        options.map((each) => h("option", shown(each))),
      )
    : h("input", { ...shared, placeholder: hint, dir: "auto", autocomplete: "off", enterkeyhint: "done" });
  const show = () => {
    if (control instanceof HTMLSelectElement) control.selectedIndex = options.indexOf(held) + 1;
    else control.value = shown(held);
  };
  control.oninput = () => {
    held =
      control instanceof HTMLSelectElement
        ? (options[control.selectedIndex - 1] ?? null)
        : editor.typed(control.value, type);
    editor.put(path, held, { typing: true, keepsPlace: type.kind !== "text" && !options.length });
  };
  control.onblur = show;
  const note = h("small.quiet");
  /** @type {Cell} */
  const cell = {
    element: h("div.cell", control, note),
    control,
    path,
    type,
    draw() {
      const value = editor.valueAt(path);
      if (value !== held) {
        held = value;
        show();
      }
      note.textContent = echo(value, type);
      control.setAttribute("aria-invalid", String(Boolean(faultOf(value, type))));
    },
  };
  return cell;
}

/** Builds a chip for each option. They are one stop for Tab, and a digit or a first letter presses one.
 * @param {FieldEditor} editor @param {Path} path @param {ValueType} type @param {string} title @returns {Cell} */
function chips(editor, path, type, title) {
  const options = optionsOf(type);
  const chosen = () => [editor.valueAt(path)].flat();
  /** @param {number} at */
  const toggle = (at) => {
    const [option, before] = [options[at], chosen()];
    const isOn = !before.includes(option);
    const listed = options.filter((each) => (each === option ? isOn : before.includes(each)));
    editor.put(path, type.many ? listed : isOn ? option : null);
  };
  /** @type {(at: number, key: string, event: KeyboardEvent) => boolean} */
  const onkey = (at, key, event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[key];
    const starting = options.flatMap((each, index) => (shown(each).toLowerCase().startsWith(key) ? index : []));
    // A letter that several options start with goes on to the next of them.
    const next = starting.find((index) => index > at && chosen().includes(options[at])) ?? starting[0];
    const pressed = /^[1-9]$/.test(key) ? Number(key) - 1 : /^\p{L}$/u.test(key) ? next : undefined;
    if (step) boxes.at((at + step) % boxes.length)?.focus();
    else if (key === "Backspace" || key === "Delete") editor.put(path, null);
    else if (pressed === undefined || pressed >= options.length) return editor.controlKey(key, event);
    else if (!event.repeat) {
      boxes[pressed].focus();
      toggle(pressed);
    }
    return true;
  };
  const boxes = options.map((option, at) =>
    h("input", {
      type: "checkbox",
      "aria-label": `${title}: ${shown(option)}`,
      tabindex: at ? -1 : 0,
      onfocus: () => {
        for (const box of boxes) box.tabIndex = box === boxes[at] ? 0 : -1;
        editor.select(cell);
      },
      // The second click of a double click would take the choice off again.
      onclick: () => (editor.bench.repeatGuard.repeated ? cell.draw() : toggle(at)),
      onkey: (key, event) => onkey(at, key, event),
    }),
  );
  const labels = options.map((option, at) =>
    h("label.option", boxes[at], keycap(at + 1), h("span", { dir: "auto" }, shown(option))),
  );
  /** @type {Cell} */
  const cell = {
    element: h("div.cell.options", labels),
    control: boxes[0],
    path,
    type,
    draw() {
      for (const [at, box] of boxes.entries()) box.checked = chosen().includes(options[at]);
    },
  };
  return cell;
}
