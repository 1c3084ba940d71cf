// Undo, latest first: the open example's edits, then what was submitted, which the server takes back too.
//
// A step is `{ kind, id, number, key, names, before, draft, label, suggestion, seconds }`. `before` is how the
// example stood, `draft` is what the editor held, and `label` is what was saved.

import { BrowserStore } from "../shared/storage.js";

/** @import { Workbench } from "./workbench.js" */

const MOST_STEPS = 30;
// The action that takes back each kind of step. Passing over a label stored nothing.
const OPPOSITES = { save: "take back", reveal: "take back", skip: "put back" };

export class UndoStack {
  #bench;
  #store;
  #steps;
  // The edits that led up to each step, which can be undone again once it is taken back.
  #histories = new WeakMap();
  // Whether a step is the last thing done. If so, it comes before the older edits of the example that it led to.
  justStepped = false;

  /** @param {Workbench} bench */
  constructor(bench) {
    this.#bench = bench;
    // The steps outlive a reload, but not the tab.
    this.#store = new BrowserStore(bench.data.scope, "sessionStorage");
    this.#steps = this.#store.get("steps") ?? [];
  }

  get possible() {
    return this.#hasEdits || this.#steps.length > 0;
  }

  // Call it while the editor still holds the example as it was.
  record(action) {
    const { state, data, names } = this.#bench;
    if (data.only) return;
    const { saved, rivals, skipped, suggestion, has_gold } = state.entry;
    const before = { saved, rivals, skipped, suggestion, has_gold };
    const step = { suggestion: state.suggestion, ...action, names, draft: state.label, before };
    this.#histories.set(step, state.takeHistory());
    // An audit's older labels may have been set beside the predictions since, so a new one would not be blind.
    this.#keep([...this.#steps, step].slice(data.purpose === "audit" ? -1 : -MOST_STEPS));
    this.justStepped = true;
  }

  // A held key or a double click stops where the edits end, short of anything that is stored.
  undo(repeated) {
    const bench = this.#bench;
    if (this.#hasEdits && !this.justStepped) bench.stepHistory("undo");
    else if (this.#steps.length && !repeated) this.#takeBack(this.#steps.at(-1));
  }

  get #hasEdits() {
    const { state, table } = this.#bench;
    return Boolean(state.entry) && !table.open && state.history.undo.length > 0;
  }

  #takeBack(step) {
    const bench = this.#bench;
    const { kind, id, number, key, names, before } = step;
    this.#keep(this.#steps.slice(0, -1));
    if (kind in OPPOSITES) {
      bench.outbox.dismiss(key);
      // With its label, a refused undo can still be opened as an edit.
      const save = kind === "save" ? { saveKey: key, label: step.draft } : { saveKey: null };
      bench.outbox.add({ kind: OPPOSITES[kind], id, number, names, before, ...save });
    }
    bench.goTo(id, () => {
      const history = names === bench.names ? this.#histories.get(step) : undefined;
      bench.state.resume({ ...step, label: step.draft }, history, step.label);
      if (kind in OPPOSITES)
        bench.say(`Undid the ${kind}.${bench.state.edited ? " Your changes are now a draft." : ""}`);
    });
  }

  #keep(steps) {
    this.#steps = steps;
    this.#store.put("steps", steps);
  }
}
