// Carries a component's actions to Python without losing any. Its other half is components.py.
//
// Streamlit keeps only the newest of a burst of events, so every action has a key, and all that are
// unconfirmed are sent again and again until `data.receipts` names them. Each is mirrored in localStorage
// as an item of its own, so a reload keeps them and two tabs never overwrite each other's.
//
//   new Outbox(component, onChange)          `onChange` is called when `pending` or `refused` changes
//   outbox.receive(component)                takes the server's news, before each drawing
//   outbox.add({ kind: "accept", note: 7 })  queues an action, and returns it with its `key`
//   outbox.pending                           unconfirmed actions, oldest first: draw them on top of `data`
//   outbox.refused                           refused actions, each with its `refusal`, until `dismiss(key)`
//   outbox.fault                             why nothing can be saved just now, or ""
//
// An action may arrive twice, so Python must treat a key that it has stored as done.

import { watchConnection } from "./connection.js";

// Each event restarts the server's script, so a slow one finishes only if the waits between them grow.
export const longer = (milliseconds) => Math.min(Math.max(1000, 2 * milliseconds), 16_000);

// Streamlit's own work on an event takes longer than ours, so it waits until the next frame is shown.
export const AFTER_PAINT_MS = 50;

export const newKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

// The items of the browser's storage under a prefix. Where storage is full or forbidden, work goes on without it.
export class Shelf {
  constructor(prefix, storage = "localStorage") {
    this.prefix = `verbicl:${prefix}:`;
    this.storage = storage;
  }

  static #tried(work, otherwise) {
    try {
      return work();
    } catch {
      return otherwise;
    }
  }

  get(name) {
    return Shelf.#tried(() => JSON.parse(window[this.storage].getItem(this.prefix + name)), null);
  }

  put(name, value) {
    Shelf.#tried(() => window[this.storage].setItem(this.prefix + name, JSON.stringify(value)));
  }

  remove(name) {
    Shelf.#tried(() => window[this.storage].removeItem(this.prefix + name));
  }

  entries() {
    const keys = Shelf.#tried(() => Object.keys(window[this.storage]), []).filter((key) => key.startsWith(this.prefix));
    const names = keys.map((key) => key.slice(this.prefix.length));
    return names.map((name) => [name, this.get(name)]).filter(([, value]) => value);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }
}

export class Outbox {
  #actions;
  #closing = new AbortController();
  #cutOff = false;
  #fault = "";
  #component;
  #delay;
  #onChange;
  #shelf;
  #timer;
  // The address of a link that was clicked while actions were unconfirmed.
  #wayOut = null;

  constructor(component, onChange) {
    this.#component = component;
    this.#onChange = onChange;
    this.#shelf = new Shelf(`${component.data.scope}:outbox`);
    this.#actions = this.#shelf.values().sort((one, other) => one.order - other.order);
    const { signal } = this.#closing;
    // What is unconfirmed would wait in this browser until the page is next open, which may be never.
    window.addEventListener("beforeunload", (event) => this.pending.length && event.preventDefault(), { signal });
    window.addEventListener("click", (event) => this.#holdLink(event), { capture: true, signal });
    watchConnection(component.parentElement, (cutOff) => this.#connectionChanged(cutOff), signal);
  }

  get fault() {
    return this.#cutOff ? "The server cannot be reached. If this lasts, reload the page." : this.#fault;
  }

  get pending() {
    return this.#actions.filter((action) => !action.refusal);
  }

  get refused() {
    return this.#actions.filter((action) => action.refusal);
  }

  add(fields) {
    const order = Math.max(Date.now(), (this.#actions.at(-1)?.order ?? 0) + 1);
    const action = { ...fields, key: newKey(), order };
    this.#actions.push(action);
    this.#wayOut = null;
    this.#shelf.put(action.key, action);
    this.#sendIn(AFTER_PAINT_MS);
    this.#onChange();
    return action;
  }

  dismiss(key) {
    this.#drop(key);
    this.#onChange();
  }

  receive(component) {
    this.#component = component;
    const { confirmed, refused, fault } = component.data.receipts;
    this.#fault = fault;
    for (const action of this.pending) {
      if (confirmed.includes(action.key)) this.#drop(action.key);
      else if (refused[action.key]) this.#shelf.put(action.key, Object.assign(action, { refusal: refused[action.key] }));
    }
    if (this.#wayOut && (!this.pending.length || fault)) this.#followLink();
    // The server has answered, so it can be asked again soon.
    if (this.#delay > 1000 || !this.#timer) this.#sendIn(this.#timer ? 1000 : 0);
  }

  close() {
    clearTimeout(this.#timer);
    this.#closing.abort();
  }

  // Another page would overtake the unconfirmed actions, so its link waits for them. Clicked again later, it goes.
  #holdLink(event) {
    const link = event.target.closest?.('[data-testid="stSidebar"] a[href]');
    if (!link || !this.pending.length || this.fault || event.ctrlKey || event.metaKey) return;
    if (this.#wayOut === link.href && event.detail < 2) return;
    this.#wayOut = link.href;
    event.preventDefault();
    event.stopPropagation();
  }

  // The page stays if it has bad news to show.
  #followLink() {
    const link = [...document.links].find(({ href }) => href === this.#wayOut);
    this.#wayOut = null;
    if (!this.fault && !this.refused.length) link?.click();
  }

  #connectionChanged(cutOff) {
    this.#cutOff = cutOff;
    if (!cutOff) this.#sendIn(AFTER_PAINT_MS);
    this.#onChange();
  }

  #drop(key) {
    this.#actions = this.#actions.filter((action) => action.key !== key);
    this.#shelf.remove(key);
  }

  #sendIn(delay) {
    clearTimeout(this.#timer);
    this.#delay = delay;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      if (!this.pending.length) return;
      this.#component.setStateValue("outbox", { actions: this.pending, nonce: newKey() });
      this.#sendIn(longer(delay));
    }, delay);
  }
}
