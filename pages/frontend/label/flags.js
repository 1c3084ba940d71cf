// Draws each person's flag on an example as a thread, with the box for a question or a reply.

import { button, defined, h } from "../shared/dom.js";
import { BrowserStore } from "../shared/storage.js";

// The thread of the flags that a change of label names raises.
export const AUTOMATIC = "";

/** @param {Entry} entry @param {string} asker */
const threadOf = (entry, asker) => entry.flag?.threads.find((thread) => thread.asker === asker);

// Returns the thread that F writes in: the first question that waits for a reviewer, or else the person's own.
/** @param {Workbench} bench */
export function usualThread({ entry, data }) {
  const waiting = entry.flag?.threads.find(({ asker, comments }) => comments.at(-1)?.author === asker);
  return waiting?.asker ?? data.me;
}

/** @param {Workbench} bench */
export function flagNotices(bench) {
  const { draft } = bench.composer;
  const threads = bench.entry.flag?.threads ?? [];
  const form = draft && flagForm(bench, draft.thread);
  return [
    threads.map((thread) => [threadNotice(bench, thread), draft?.thread === thread.asker && form]),
    draft && !threadOf(bench.entry, draft.thread) && form,
  ];
}

/** @param {Workbench} bench @param {Thread} thread */
function threadNotice(bench, { asker, comments }) {
  const { composer, data } = bench;
  /** @param {string} author @param {number} index */
  const lead = (author, index) =>
    asker === AUTOMATIC
      ? []
      : [h("b", author === asker ? (index ? "Then" : "Flagged") : "Reply"), ` ${index ? "from" : "by"} ${author}`];
  const lines = comments.map(({ author, text }, index) =>
    h("div", { dir: "auto" }, lead(author, index), text && asker && ": ", text),
  );
  const unread = ![AUTOMATIC, data.me, comments.at(-1)?.author].includes(asker);
  const write = () => composer.open(asker);
  return h(
    "div.notice.thread",
    h("div", lines, unread && h("div.quiet", `${asker} has not read this yet, and can clear the flag then.`)),
    !composer.draft && [
      asker !== AUTOMATIC &&
        button(asker === data.me ? "Add to it" : "Reply", write, { key: asker === usualThread(bench) ? "F" : "" }),
      button("Clear flag", () => composer.clear(asker)),
    ],
  );
}

/** @param {Workbench} bench @param {string} thread */
function flagForm({ composer, data }, thread) {
  const [hint, action] =
    thread === data.me ? ["What needs another look?", "Add flag"] : [`Your reply to ${thread}`, "Send reply"];
  const { field } = composer;
  field.placeholder = field.ariaLabel = hint;
  const send = button(action, () => composer.send(), { key: "Enter" });
  const cancel = button("Cancel", () => composer.close(), { key: "Esc" });
  return h("div.notice", field, send, cancel);
}

// Holds what is being written in a thread. Each example's draft is kept in the browser's storage.
export class FlagComposer {
  /** @type {{ thread: string, seen?: string, text: string } | null} `seen` is the key of the last comment. */
  draft = null;
  #store;
  // The field is never rebuilt. If an update from the server rebuilt it, the next letters would be commands.
  field = h("textarea.comment", {
    rows: 1,
    maxlength: 2000,
    dir: "auto",
    oninput: () => this.#typed(),
    onkey: (key, event) => this.#key(key, event),
  });

  /** @param {Workbench} bench */
  constructor(bench) {
    this.bench = bench;
    this.#store = new BrowserStore(`${bench.data.scope}:comment`);
  }

  get drafts() {
    return this.#store.entries().filter(([, { text }]) => text.trim());
  }

  restore() {
    this.draft = this.#store.get(this.bench.entry.example.id);
    this.field.value = this.draft?.text ?? "";
  }

  open(thread = usualThread(this.bench)) {
    this.draft ??= { ...this.#threadState(thread), text: "" };
    this.bench.draw();
    this.field.focus();
  }

  /** @param {string} id */
  forget(id) {
    this.#store.remove(id);
  }

  close() {
    this.forget(this.bench.entry.example.id);
    this.restore();
    this.bench.draw();
    this.bench.focus();
  }

  send() {
    const { text, thread, seen } = defined(this.draft);
    // A bare flag says something, but an empty reply or follow-up does not.
    if (text.trim() || !seen) this.bench.send({ kind: "flag", comment: text.trim(), thread, seen });
    this.close();
  }

  /** @param {string} thread */
  clear(thread) {
    if (threadOf(this.bench.entry, thread))
      this.bench.send({ kind: "flag", comment: null, ...this.#threadState(thread) });
  }

  #typed() {
    Object.assign(defined(this.draft), { text: this.field.value, number: this.bench.entry.number });
    this.#store.put(this.bench.entry.example.id, this.draft);
    this.bench.draw();
  }

  /** @param {string} key @param {KeyboardEvent} event */
  #key(key, event) {
    if (key === "Escape") this.close();
    else if (key === "Enter" && !event.shiftKey) this.send();
    else return false;
    return true;
  }

  /** @param {string} thread */
  #threadState(thread) {
    return { thread, seen: threadOf(this.bench.entry, thread)?.comments.at(-1)?.key };
  }
}
