// The examples that the server has sent, as they will stand once the outbox is empty.

/** @import { Workbench } from "./workbench.js" */

const EFFECTS = {
  save: ({ key, label, names }, _, bench) => {
    const saved = { key, label: bench.withCurrentNames(label, names), source: "typed" };
    return { saved, rivals: [], skipped: false, has_gold: false };
  },
  "take back": ({ before }) => before,
  skip: () => ({ skipped: true }),
  "put back": () => ({ skipped: false }),
  flag: ({ key, comment, thread }, { flag }, { data: { me } }) => {
    const [asker, before] = [thread ?? me, flag?.threads ?? []];
    const begun = before.some((each) => each.asker === asker) ? before : [...before, { asker, comments: [] }];
    const changed = ({ comments }) =>
      comment === null ? [] : { asker, comments: [...comments, { key, author: me, text: comment }] };
    const threads = begun.flatMap((each) => (each.asker === asker ? changed(each) : each));
    return { flag: threads.length ? { threads } : null };
  },
};

export const isWaiting = (entry) => !entry.saved && !entry.skipped && !entry.elsewhere;

export class Queue {
  /** @param {Workbench} bench */
  constructor(bench) {
    const { data, outbox } = bench;
    const byId = new Map(data.entries.map((entry) => [entry.example.id, entry]));
    for (const action of outbox.pending) {
      const entry = byId.get(action.id);
      if (entry) byId.set(action.id, { ...entry, ...EFFECTS[action.kind]?.(action, entry, bench) });
    }
    this.entries = [...byId.values()];
    const count = (name, passes) =>
      (data.counts?.[name] ?? 0) + this.entries.filter(passes).length - data.entries.filter(passes).length;
    this.size = data.counts?.All ?? 1;
    this.waiting = count("Unlabelled", isWaiting);
    this.disputed = count("Disputed", (entry) => entry.rivals.length);
    this.total = this.size - count("Skipped", (entry) => entry.skipped) - (data.elsewhere ?? 0);
  }

  withId(id) {
    return this.entries.find((entry) => entry.example.id === id);
  }

  numbered(number) {
    return this.entries.find((entry) => entry.number === number);
  }

  // The next example to label after this number, going round to the first.
  nextWaiting(number = 0) {
    const waiting = this.entries.filter(isWaiting);
    return waiting.find((entry) => entry.number > number) ?? waiting[0];
  }
}
