// Telling the server which part of the batch to send. It is asked again until it answers.

import { same } from "../shared/dom.js";
import { AFTER_PAINT_MS, backOff, newKey } from "../shared/outbox.js";

/** @import { Workbench } from "./workbench.js" */

// The server sends ten neighbours each way, so a move this short needs no new ones.
const NEAR = 3;

export class ViewSync {
  #asked;
  #timer;

  /** @param {Workbench} bench */
  constructor(bench) {
    this.bench = bench;
  }

  sync() {
    const wanted = this.#wanted;
    if (same(wanted, this.#asked)) return;
    this.#asked = wanted;
    this.#askIn(AFTER_PAINT_MS);
  }

  close() {
    clearTimeout(this.#timer);
  }

  // Null when what the server last sent will do.
  get #wanted() {
    const { at, data, queue, table } = this.bench;
    if (data.only) return null;
    const wanted = { at, table: table.open ? table.query : null };
    const near = Math.abs(queue.withId(at)?.number - queue.withId(data.view.at)?.number) <= NEAR;
    return same(wanted.table, data.view.table) && (near || same(at, data.view.at)) ? null : wanted;
  }

  #askIn(delay) {
    this.close();
    if (!this.#asked) return;
    this.#timer = setTimeout(() => {
      this.bench.component.setStateValue("view", { ...this.#asked, nonce: newKey() });
      this.#askIn(backOff(delay));
    }, delay);
  }
}
