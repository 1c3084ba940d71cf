// The small parts that the review component is built from.

import { h, present } from "../elements.js";

// Rebuilds a node's children only when what they show has changed, which keeps focus, typing and scrolling.
export function refill(node, shown, build) {
  const signature = JSON.stringify(shown);
  if (node.signature === signature) return false;
  node.signature = signature;
  const root = node.getRootNode();
  const focused = node.contains(root.activeElement) && root.activeElement.dataset.name;
  node.replaceChildren(...present([build()]));
  if (focused) node.querySelector(`[data-name="${focused}"]`)?.focus();
  return true;
}

export function focusEnd(field) {
  field?.focus();
  field?.setSelectionRange(field.value.length, field.value.length);
}

export const button = (label, onclick, { key, style, ...attributes } = {}) =>
  h(
    style ? `button.${style}` : "button",
    { type: "button", onclick, "data-name": label, "aria-keyshortcuts": key, ...attributes },
    label,
    key && h("kbd", { "aria-hidden": "true" }, key),
  );

// What could not be saved, with the reviewer's own words.
export const refusal = (message, words, dismiss) =>
  h(
    "div.notice.error.bar",
    { role: "alert" },
    h("div", {}, message, words && h("blockquote", { dir: "auto" }, words)),
    dismiss && button("Dismiss", dismiss),
  );

export const capital = (word) => word[0].toUpperCase() + word.slice(1);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
