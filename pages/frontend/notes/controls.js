// The buttons, notices and wording that the review of notes and the box for one's own note share.

import { button, h } from "../shared/dom.js";

/** @param {HTMLTextAreaElement | null | undefined} field */
export function focusEnd(field) {
  field?.focus();
  field?.setSelectionRange(field.value.length, field.value.length);
}

// Builds a button that says its shortcut to a screen reader, and that `redraw` finds again by its name.
/** @type {typeof button} */
export const namedButton = (label, onclick, attributes = {}) =>
  button(label, onclick, { "data-name": label, "aria-keyshortcuts": attributes.key, ...attributes });

// Builds a notice of what could not be saved, with the reviewer's own words.
/** @param {Child} message @param {string} [words] @param {() => unknown} [dismiss] */
export const refusal = (message, words, dismiss) =>
  h(
    "div.notice.error.bar",
    { role: "alert" },
    h("div", message, words && h("blockquote", { dir: "auto" }, words)),
    dismiss && namedButton("Dismiss", dismiss),
  );

// Builds the notices of an outbox's fault and of the actions that were refused.
/** @param {import("../shared/outbox.js").Outbox} outbox */
export const outboxNotices = (outbox) => [
  outbox.fault && refusal(`${outbox.fault} Your work is kept in this browser.`),
  outbox.refused.map(({ key, refusal: why, text, reviews }) => {
    const edit = reviews?.find((/** @type {Json} */ review) => review.action === "edit");
    return refusal(why, text ?? edit?.value, () => outbox.dismiss(key));
  }),
];

/** @param {string} word */
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

/** @type {Record<string, string>} */
export const STATES = { pending: "○", accepted: "✓", edited: "✎", rejected: "✕", stale: "!" };

/** @type {Record<string, string>} */
const STATE_WORDS = { "": "All", pending: "Waiting", stale: "Out of date", marked: "In conflict" };

/** Returns what the page calls a state, or a filter by state. @param {string} state */
export const stateTitle = (state) => STATE_WORDS[state] ?? capital(state);

/** @param {string} state */
export const stateSign = (state) =>
  h(`span.sign.${state}`, { role: "img", "aria-label": stateTitle(state), title: stateTitle(state) }, STATES[state]);

/** Builds a named row of a card. @param {string} name @param {unknown} content */
export const row = (name, content) => h("div.row", h("div.v-who", name), content);
