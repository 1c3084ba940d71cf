// The small parts that every editor is built from.
import { h, present } from "../elements.js";

export const keycap = (key) => key && h("kbd", { "aria-hidden": "true" }, key);

export const button = (text, key, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, text, keycap(key));

export const same = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

// Rebuilds an element's children only when `facts` have changed, so that news from the server never
// takes away the focus, or a button that is half clicked.
export function redraw(element, facts, build) {
  const signature = JSON.stringify(facts);
  if (element.signature === signature) return;
  element.signature = signature;
  const { activeElement } = element.getRootNode();
  const focused = element.contains(activeElement);
  element.replaceChildren(...present([build()]));
  if (focused) (activeElement.isConnected ? activeElement : element.closest(".bench")).focus({ preventScroll: true });
}

// Hues a golden angle apart, so that neighbours differ however many there are.
export const colour = (index) => `--hue:${(270 + Math.max(index, 0) * 137.5) % 360};`;

export const contextOf = (example) =>
  Object.entries(example.context).map(([name, value]) =>
    h("div.context", {}, h("span.quiet", { dir: "auto" }, name), h("b", { dir: "auto" }, value)),
  );

// A long text is set smaller, so that more of it is in view.
export const isLong = (text) => text.length >= 400;

export const plainText = (example) => [
  h(isLong(example.text) ? "div.text.long" : "div.text", { dir: "auto" }, example.text),
  contextOf(example),
];

export const renamedName = (name, renames = {}) => (Object.hasOwn(renames, name) ? renames[name] : name);

// An editor's scrolling area.
export const sheet = () => h("div.sheet", { tabindex: 0, role: "group", "aria-label": "Text to label" });
