// Helpers for building elements and their text. Text becomes text nodes, so nothing that anyone wrote is markup.

/**
 * Builds an element, as in `h("div.card.wide", { title: "…", onclick }, ...children)`.
 * The attributes are optional. Empty attributes and children are left out.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {Attributes | Child} first
 * @param {unknown[]} children
 * @returns {ElementOf<Selector>}
 */
export function h(selector, first = {}, ...children) {
  const hasAttributes = first?.constructor === Object;
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  for (const [name, value] of Object.entries(hasAttributes ? first : {})) {
    if (name.startsWith("on")) Object.assign(element, { [name]: value });
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  element.append(...present(hasAttributes ? children : [first, children]));
  return /** @type {never} */ (element);
}

/** @param {unknown[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.flat(Infinity).filter(Boolean));

/** @param {Json} key */
export const keycap = (key) => key && h("kbd", { "aria-hidden": "true" }, key);

/**
 * @param {unknown} label
 * @param {(() => unknown) | null} onclick
 * @param {Record<string, unknown>} attributes Its `key` is the shortcut that is printed on the button.
 */
export const button = (label, onclick, { key, ...attributes } = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label, keycap(key));

/** Builds the button that goes one back or one on, and takes every click of a quick series.
 * @param {number} step @param {string} noun @param {(step: number) => unknown} move @param {boolean} disabled */
export function arrowButton(step, noun, move, disabled) {
  const title = `${step < 0 ? "Previous" : "Next"} ${noun}`;
  const attributes = { "aria-label": title, title, class: "arrow", "data-repeats": "", disabled };
  return button(step < 0 ? "‹" : "›", () => move(step), attributes);
}

/** @param {number} count */
export const formatted = (count) => count.toLocaleString("en");
/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${formatted(count)} ${noun}${count === 1 ? "" : "s"}`;
/** @param {string} text */
export const oneLine = (text) => text.trim().replace(/\s+/g, " ");

/** Returns a value that the caller knows to be there, or throws. @template T @param {T} value */
export function defined(value) {
  if (value == null) throw new Error("A value is missing.");
  return value;
}

/** @type {(one: unknown, other: unknown) => boolean} */
export const same = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

/** Returns the element that has the focus in a node's shadow root. @param {Node} node */
export const activeElementOf = (node) =>
  /** @type {HTMLElement | null} */ (/** @type {ShadowRoot} */ (node.getRootNode()).activeElement);

/** Returns the element that an event began at, even inside a shadow root. @param {Event} event */
export const innerTarget = (event) => /** @type {HTMLElement} */ (event.composedPath()[0]);

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Rebuilds an element's children only when `inputs` have changed, so that news from the server never takes away
 * the focus, the typing or a button that is half clicked. Returns whether it rebuilt them.
 * @param {HTMLElement} element
 * @param {unknown} inputs
 * @param {() => unknown} build
 */
export function redraw(element, inputs, build) {
  const signature = JSON.stringify(inputs);
  if (drawn.get(element) === signature) return false;
  drawn.set(element, signature);
  const focused = activeElementOf(element);
  const hadFocus = focused && element.contains(focused);
  element.replaceChildren(...present([build()]));
  if (hadFocus) restoreFocus(element, focused);
  return true;
}

/** Gives the focus to the element of the same `data-name`, or the same element, or else `data-focus-fallback`.
 * @param {HTMLElement} element @param {HTMLElement} focused */
function restoreFocus(element, focused) {
  const { name } = focused.dataset;
  const kept = focused.isConnected ? focused : element.closest("[data-focus-fallback]");
  const next = name ? element.querySelector(`[data-name="${name}"]`) : kept;
  if (next instanceof HTMLElement) next.focus({ preventScroll: !name });
}
