// One gesture is one action. The first click of a double click, or the first beat of a held key, often
// changes what is on the screen, and the rest must not act on something that nobody has seen.
//
// Separate key presses are never dropped, however fast they come. A button with `data-repeats` takes every click.

const DOUBLE_TAP_MS = 400;
const DOUBLE_TAP_PIXELS = 24;
const FIELD = "input, textarea, select";
// These keys move the focus or the place, and are meant to go on doing so while they are held.
const TRAVELLING = /^(Tab|Arrow|Page)/;

export class Presses {
  // Whether the pointer's latest press is the second, or a later one, of a double click or double tap.
  repeated = false;
  #element;
  #keepingFocus;
  #lastDown;
  #keyTarget;

  // Build it before any other listener for keys, since it must hear them first.
  // The fields that match `keepingFocus` keep it when a button is clicked.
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
  #pointerDown(down) {
    const last = this.#lastDown;
    this.#lastDown = down;
    this.repeated =
      down.pointerType !== "mouse" &&
      down.timeStamp - last?.timeStamp < DOUBLE_TAP_MS &&
      Math.hypot(down.clientX - last.clientX, down.clientY - last.clientY) < DOUBLE_TAP_PIXELS;
  }

  #mouseDown(event) {
    this.repeated ||= event.detail > 1;
    const { activeElement } = this.#element.getRootNode();
    const onButton = event.target.closest("button");
    // The first press may have opened a field, which must keep the focus.
    if (this.repeated && activeElement?.matches(FIELD) && !event.target.matches(FIELD)) event.preventDefault();
    else if (onButton) {
      // A clicked button must not take the focus, or the next Enter or Space would press it again.
      event.preventDefault();
      if (!activeElement?.matches(this.#keepingFocus)) this.#element.focus({ preventScroll: true });
    }
  }

  #click(event) {
    // A click that a key made has a `detail` of 0.
    this.repeated = event.detail > 1 || (event.detail === 1 && this.repeated);
    if (this.repeated && !event.target.closest(`[data-repeats], ${FIELD}`)) swallow(event);
  }

  #keyDown(event) {
    const [target] = event.composedPath();
    if (!event.repeat) this.#keyTarget = target;
    else if (this.#element.contains(target) && !TRAVELLING.test(event.key)) {
      const pressing = target.matches("button, summary") && (event.key === "Enter" || event.key === " ");
      if (pressing || target !== this.#keyTarget) swallow(event);
    }
  }
}

// Safari reports the Enter that ends an input method's composition only by its `keyCode`.
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}
