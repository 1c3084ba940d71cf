// Carries a component's actions to Python without losing any. Its other half is components.py.
//
// Streamlit keeps only the newest of a burst of events, so every action has a key, and all that are
// unconfirmed are sent again and again until `data.receipts` names them. Each is mirrored in localStorage
// as an item of its own, so a reload keeps them and two tabs never overwrite each other's.
//
//   new Outbox(component, signal, onChange)  `onChange` is called when `pending` or `refused` changes
//   outbox.receive(component)                takes the server's receipts, before each drawing
//   outbox.add({ kind: "accept", note: 7 })  queues an action, and returns it with its `key`
//   outbox.pending                           unconfirmed actions, oldest first: draw them on top of `data`
//   outbox.refused                           refused actions, each with its `refusal`, until `dismiss(key)`
//   outbox.fault                             why nothing can be saved just now, or ""
//
// An action may arrive twice, so Python must treat a key that it has stored as done.

import { watchConnection } from "./connection.js";
import { BrowserStore } from "./storage.js";

// Each event restarts the server's script, so a slow one finishes only if the waits between them grow.
/** @param {number} milliseconds */
export const backOff = (milliseconds) => Math.min(Math.max(1000, 2 * milliseconds), 16_000);

// Streamlit's own work on an event takes longer than ours, so it waits until the next frame is shown.
export const AFTER_PAINT_MS = 50;

const PAGE_CONTROLS = '[data-testid="stSidebar"] a[href], [data-testid="stPageLink"] a, .stButton button';

export const newKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

export class Outbox {
  /** @type {Action[]} */
  #actions;
  #disconnected = false;
  #fault = "";
  #component;
  #delay = 0;
  #onChange;
  #store;
  /** @type {number | undefined} */
  #timer;
  /** @type {HTMLElement | null} A link or button of the page that was clicked while actions were unconfirmed. */
  #held = null;

  /** @param {Component} component @param {AbortSignal} signal @param {() => unknown} onChange */
  constructor(component, signal, onChange) {
    this.#component = component;
    this.#onChange = onChange;
    this.#store = new BrowserStore(`${component.data.scope}:outbox`);
    this.#actions = this.#store.values().sort((one, other) => one.order - other.order);
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
    // What is unconfirmed would wait in this browser until the page is next open, which may be never.
    window.addEventListener("beforeunload", (event) => this.pending.length && event.preventDefault(), { signal });
    window.addEventListener("click", (event) => this.#holdClick(event), { capture: true, signal });
    watchConnection(component.parentElement, (disconnected) => this.#connectionChanged(disconnected), signal);
  }

  get fault() {
    return this.#disconnected ? "The server cannot be reached. If this lasts, reload the page." : this.#fault;
  }

  get pending() {
    return this.#actions.filter((action) => !action.refusal);
  }

  get refused() {
    return this.#actions.filter((action) => action.refusal);
  }

  /** @param {Record<string, Json>} fields @returns {Action} */
  add(fields) {
    const order = Math.max(Date.now(), (this.#actions.at(-1)?.order ?? 0) + 1);
    const action = { ...fields, key: newKey(), order };
    this.#actions.push(action);
    this.#held = null;
    this.#store.put(action.key, action);
    this.#sendIn(AFTER_PAINT_MS);
    this.#onChange();
    return action;
  }

  /** @param {string} key */
  dismiss(key) {
    this.#drop(key);
    this.#onChange();
  }

  /** @param {Component} component */
  receive(component) {
    this.#component = component;
    const { confirmed, refused, fault } = component.data.receipts;
    this.#fault = fault;
    for (const action of this.pending) {
      if (confirmed.includes(action.key)) this.#drop(action.key);
      else if (refused[action.key])
        this.#store.put(action.key, Object.assign(action, { refusal: refused[action.key] }));
    }
    if (this.#held && (!this.pending.length || fault)) this.#releaseClick();
    // The server has answered, so it can be asked again soon.
    if (this.#delay > 1000 || !this.#timer) this.#sendIn(this.#timer ? 1000 : 0);
  }

  // A click would overtake the unconfirmed actions, and sending them again would undo it. So it waits for them.
  // Clicked again later, it goes.
  /** @param {MouseEvent} event */
  #holdClick(event) {
    const control = event.target instanceof Element && event.target.closest(PAGE_CONTROLS);
    if (!(control instanceof HTMLElement) || !this.pending.length || this.fault || event.ctrlKey || event.metaKey)
      return;
    const again = this.#held === control && event.detail < 2;
    this.#held = again ? null : control;
    if (again) return;
    event.preventDefault();
    event.stopPropagation();
  }

  // Makes the click that was held, unless there is an error to show.
  #releaseClick() {
    const control = this.#held;
    this.#held = null;
    if (!this.fault && !this.refused.length) control?.click();
  }

  /** @param {boolean} disconnected */
  #connectionChanged(disconnected) {
    this.#disconnected = disconnected;
    if (!disconnected) this.#sendIn(AFTER_PAINT_MS);
    this.#onChange();
  }

  /** @param {string} key */
  #drop(key) {
    this.#actions = this.#actions.filter((action) => action.key !== key);
    this.#store.remove(key);
  }

  /** @param {number} delay */
  #sendIn(delay) {
    clearTimeout(this.#timer);
    this.#delay = delay;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      if (!this.pending.length) return;
      this.#component.setStateValue("outbox", { actions: this.pending, nonce: newKey() });
      this.#sendIn(backOff(delay));
    }, delay);
  }
}
