// The small parts that every editor is built from.

import { h } from "../../shared/dom.js";

// Hues a golden angle apart, so that neighbours differ however many there are.
/** @param {number} index */
export const colour = (index) => `--hue:${(270 + Math.max(index, 0) * 137.5) % 360};`;

/** @param {Example} example */
export const contextOf = (example) =>
  Object.entries(example.context).map(([name, value]) =>
    h("div.context", {}, h("span.quiet", { dir: "auto" }, name), h("b", { dir: "auto" }, value)),
  );

// A long text is set smaller, so that more of it is in view.
/** @param {string} text */
export const isLong = (text) => text.length >= 400;

/** @param {Example} example */
export const plainText = (example) => [
  h(isLong(example.text) ? "div.text.long" : "div.text", { dir: "auto" }, example.text),
  contextOf(example),
];

/** @param {string} name @param {Record<string, string>} renames */
export const renamedName = (name, renames = {}) => (Object.hasOwn(renames, name) ? renames[name] : name);

// An editor's scrolling area.
export const sheet = () => h("div.sheet", { tabindex: 0, role: "group", "aria-label": "Text to label" });
