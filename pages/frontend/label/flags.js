// An example's flags: each person's thread, and the box for a question or a reply.

import { button, h } from "../shared/dom.js";
import { BrowserStore } from "../shared/storage.js";

// The thread of the flags that a change of label names raises.
export const AUTOMATIC = "";

const threadOf = (entry, asker) => entry.flag?.threads.find((thread) => thread.asker === asker);

// The thread that F writes in: the first question that waits for a reviewer, or else the person's own.
export function usualThread({ state, data }) {
  const waiting = state.entry.flag?.threads.find(({ asker, comments }) => comments.at(-1).author === asker);
  return waiting?.asker ?? data.me;
}

/** @param {Workbench} bench */
export function flagNotices(bench) {
  const { draft } = bench.composer;
  const threads = bench.state.entry.flag?.threads ?? [];
  return [
    threads.map((thread) => [threadNotice(bench, thread), draft?.thread === thread.asker && flagForm(bench, draft)]),
    draft && !threadOf(bench.state.entry, draft.thread) && flagForm(bench, draft),
  ];
}

/** @param {Workbench} bench */
function threadNotice(bench, { asker, comments }) {
  const { composer, data } = bench;
  const lead = (author, index) =>
    asker === AUTOMATIC
      ? []
      : [h("b", {}, author === asker ? (index ? "Then" : "Flagged") : "Reply"), ` ${index ? "from" : "by"} ${author}`];
  const line = ({ author, text }, index) => h("div", { dir: "auto" }, lead(author, index), text && asker && ": ", text);
  const unread = ![AUTOMATIC, data.me, comments.at(-1).author].includes(asker);
  const write = () => composer.open(asker);
  return h(
    "div.notice.thread",
    {},
    h("div", {}, comments.map(line), unread && h("div.quiet", {}, `Leave it up for ${asker} to read and clear.`)),
    !composer.draft && [
      asker !== AUTOMATIC &&
        button(asker === data.me ? "Add to it" : "Reply", write, { key: asker === usualThread(bench) ? "F" : "" }),
      button("Clear flag", () => composer.clear(asker)),
    ],
  );
}

function flagForm({ composer, data }, { thread }) {
  const [hint, action] =
    thread === data.me ? ["What needs another look?", "Add flag"] : [`Your reply to ${thread}`, "Send reply"];
  const { field } = composer;
  field.placeholder = field.ariaLabel = hint;
  return h(
    "div.notice",
    {},
    field,
    button(action, () => composer.send(), { key: "Enter" }),
    button("Cancel", () => composer.close(), { key: "Esc" }),
  );
}

// Writing in a thread. The draft, `{ thread, seen, text }`, is kept in the browser's storage for each example.
export class FlagComposer {
  draft = null;
  #store;
  // One field for good. If news from the server rebuilt it, the next letters typed would be taken as commands.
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
    this.draft = this.#store.get(this.bench.at);
    this.field.value = this.draft?.text ?? "";
  }

  open(thread = usualThread(this.bench)) {
    this.draft ??= { ...this.#about(thread), text: "" };
    this.bench.draw();
    this.field.focus();
  }

  forget(id) {
    this.#store.remove(id);
  }

  close() {
    this.forget(this.bench.at);
    this.restore();
    this.bench.draw();
    this.bench.focus();
  }

  send() {
    const { text, thread, seen } = this.draft;
    // A bare flag says something, but an empty reply or follow-up does not.
    if (text.trim() || !seen) this.bench.send({ kind: "flag", comment: text.trim(), thread, seen });
    this.close();
  }

  clear(thread) {
    if (threadOf(this.bench.state.entry, thread))
      this.bench.send({ kind: "flag", comment: null, ...this.#about(thread) });
  }

  #typed() {
    Object.assign(this.draft, { text: this.field.value, number: this.bench.state.entry.number });
    this.#store.put(this.bench.at, this.draft);
    this.bench.draw();
  }

  /** @param {KeyboardEvent} event */
  #key(key, event) {
    if (key === "Escape") this.close();
    else if (key === "Enter" && !event.shiftKey) this.send();
    else return false;
    return true;
  }

  #about(thread) {
    return { thread, seen: threadOf(this.bench.state.entry, thread)?.comments.at(-1).key };
  }
}
