// Building elements. Text only ever becomes text nodes, so nothing that a person or a model wrote is markup.

/**
 * @template {string} Selector
 * @typedef {Selector extends `${infer Tag}.${string}` ? Tag : Selector} TagOf
 */

/**
 * Builds an element, as in `h("div.card.wide", { title: "…", onclick }, ...children)`.
 * Empty attributes and children are left out.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {Record<string, unknown>} attributes
 * @param {unknown[]} children
 * @returns {TagOf<Selector> extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[TagOf<Selector>] : HTMLElement}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) Object.assign(element, { [name]: value });
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return /** @type {never} */ (element);
}

/** @param {unknown[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.flat(Infinity).filter(Boolean));

/** @param {unknown} key */
export const keycap = (key) => key && h("kbd", { "aria-hidden": "true" }, key);

/**
 * @param {unknown} label
 * @param {(() => unknown) | null} onclick
 * @param {Record<string, unknown>} attributes Its `key` is the shortcut that is printed on the button.
 */
export const button = (label, onclick, { key, ...attributes } = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label, keycap(key));

/** @type {(one: unknown, other: unknown) => boolean} */
export const same = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

/** The element that has the focus in a node's shadow root. @param {Node} node */
export const focusedBeside = (node) =>
  /** @type {HTMLElement | null} */ (/** @type {ShadowRoot} */ (node.getRootNode()).activeElement);

/** The element that an event began at, even inside a shadow root. @param {Event} event */
export const innerTarget = (event) => /** @type {HTMLElement} */ (event.composedPath()[0]);

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Rebuilds an element's children only when `facts` have changed, so that news from the server never takes away
 * the focus, the typing or a button that is half clicked. Returns whether it rebuilt them.
 * @param {HTMLElement} element
 * @param {unknown} facts
 * @param {() => unknown} build
 */
export function redraw(element, facts, build) {
  const signature = JSON.stringify(facts);
  if (drawn.get(element) === signature) return false;
  drawn.set(element, signature);
  const focused = focusedBeside(element);
  const hadFocus = focused && element.contains(focused);
  element.replaceChildren(...present([build()]));
  if (hadFocus) restoreFocus(element, focused);
  return true;
}

/**
 * The focus goes to the element of the same `data-name`, or to the same element, or else to `data-focus-fallback`.
 * @param {HTMLElement} element
 * @param {HTMLElement} focused
 */
function restoreFocus(element, focused) {
  const { name } = focused.dataset;
  const kept = focused.isConnected ? focused : element.closest("[data-focus-fallback]");
  const next = name ? element.querySelector(`[data-name="${name}"]`) : kept;
  if (next instanceof HTMLElement) next.focus({ preventScroll: !name });
}
