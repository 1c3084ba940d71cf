// Makes one gesture one action. The first click of a double click, or the first beat of a held key, often
// changes what is on the screen, and the rest must not act on something that nobody has seen.
//
// Separate key presses are never dropped, however fast they come. A button with `data-repeats` takes every click.

import { activeElementOf, innerTarget } from "./dom.js";

const DOUBLE_TAP_MS = 400;
const DOUBLE_TAP_PIXELS = 24;
const FIELD = "input, textarea, select";
// These keys move the focus or the place, and are meant to go on doing so while they are held.
const NAVIGATION_KEYS = /^(Tab|Arrow|Page)/;

export class RepeatGuard {
  // Whether the pointer's latest press is the second, or a later one, of a double click or double tap.
  repeated = false;
  #element;
  #keepingFocus;
  /** @type {PointerEvent | undefined} */
  #lastDown;
  /** @type {HTMLElement | undefined} */
  #keyTarget;

  // Build it before any other listener for keys, since it must hear them first.
  // The fields that match `keepingFocus` keep it when a button is clicked.
  /** @param {HTMLElement} element @param {AbortSignal} signal */
  constructor(element, signal, keepingFocus = FIELD) {
    this.#element = element;
    this.#keepingFocus = keepingFocus;
    const options = { capture: true, signal };
    window.addEventListener("pointerdown", (event) => this.#pointerDown(event), options);
    window.addEventListener("keydown", (event) => this.#keyDown(event), options);
    element.addEventListener("mousedown", (event) => this.#mouseDown(event), options);
    element.addEventListener("click", (event) => this.#click(event), options);
  }

  // The system counts a mouse's clicks, at the speed that its owner chose. Not every browser counts taps.
  /** @param {PointerEvent} down */
  #pointerDown(down) {
    const last = this.#lastDown;
    this.#lastDown = down;
    this.repeated =
      down.pointerType !== "mouse" &&
      last !== undefined &&
      down.timeStamp - last.timeStamp < DOUBLE_TAP_MS &&
      Math.hypot(down.clientX - last.clientX, down.clientY - last.clientY) < DOUBLE_TAP_PIXELS;
  }

  /** @param {MouseEvent} event */
  #mouseDown(event) {
    this.repeated ||= event.detail > 1;
    const activeElement = activeElementOf(this.#element);
    const onButton = innerTarget(event).closest("button");
    // The first press may have opened a field, which must keep the focus.
    if (this.repeated && activeElement?.matches(FIELD) && !innerTarget(event).matches(FIELD)) event.preventDefault();
    else if (onButton) {
      // A clicked button must not take the focus, or the next Enter or Space would press it again.
      event.preventDefault();
      if (!activeElement?.matches(this.#keepingFocus)) this.#element.focus({ preventScroll: true });
    }
  }

  /** @param {MouseEvent} event */
  #click(event) {
    // A click that a key made has a `detail` of 0.
    this.repeated = event.detail > 1 || (event.detail === 1 && this.repeated);
    if (this.repeated && !innerTarget(event).closest(`[data-repeats], ${FIELD}`)) swallow(event);
  }

  /** @param {KeyboardEvent} event */
  #keyDown(event) {
    const target = innerTarget(event);
    if (!event.repeat) this.#keyTarget = target;
    else if (this.#element.contains(target) && !NAVIGATION_KEYS.test(event.key)) {
      const pressing = target.matches("button, summary") && (event.key === "Enter" || event.key === " ");
      if (pressing || target !== this.#keyTarget) swallow(event);
    }
  }
}

// Safari reports the Enter that ends an input method's composition only by its `keyCode`.
/** @param {KeyboardEvent} event */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}
