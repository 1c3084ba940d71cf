// An example's flags: each person's thread, and the box for a question or a reply.
import { h } from "../elements.js";
import { button } from "./dom.js";

// The thread of the flags that a change of label names raises.
export const AUTOMATIC = "";

const threadOf = (entry, asker) => entry.flag?.threads.find((thread) => thread.asker === asker);

// The thread that F writes in: the first question that waits for a reviewer, or else the person's own.
export function usualThread({ desk, data }) {
  const waiting = desk.entry.flag?.threads.find(({ asker, comments }) => comments.at(-1).author === asker);
  return waiting?.asker ?? data.me;
}

export function flagNotices(bench) {
  const { draft } = bench.flagging;
  const threads = bench.desk.entry.flag?.threads ?? [];
  return [
    threads.map((thread) => [threadNotice(bench, thread), draft?.thread === thread.asker && flagForm(bench, draft)]),
    draft && !threadOf(bench.desk.entry, draft.thread) && flagForm(bench, draft),
  ];
}

function threadNotice(bench, { asker, comments }) {
  const { flagging, data } = bench;
  const lead = (author, index) =>
    asker === AUTOMATIC ? [] : [h("b", {}, author === asker ? (index ? "Then" : "Flagged") : "Reply"), ` ${index ? "from" : "by"} ${author}`];
  const line = ({ author, text }, index) => h("div", { dir: "auto" }, lead(author, index), text && asker && ": ", text);
  const unread = ![AUTOMATIC, data.me, comments.at(-1).author].includes(asker);
  const write = () => flagging.open(asker);
  return h(
    "div.notice.thread",
    {},
    h("div", {}, comments.map(line), unread && h("div.quiet", {}, `Leave it up for ${asker} to read and clear.`)),
    !flagging.draft && [
      asker !== AUTOMATIC && button(asker === data.me ? "Add to it" : "Reply", asker === usualThread(bench) ? "F" : "", write),
      button("Clear flag", "", () => flagging.clear(asker)),
    ],
  );
}

function flagForm({ flagging, data }, { thread, text }) {
  const keys = { Enter: () => flagging.send(), Escape: () => flagging.close() };
  const onkey = (key) => key in keys && (keys[key](), true);
  const [hint, action] = thread === data.me ? ["What needs another look?", "Add flag"] : [`Your reply to ${thread}`, "Send reply"];
  const oninput = () => flagging.type(field.value);
  const field = h("input", { "aria-label": hint, placeholder: hint, maxlength: 2000, value: text, onkey, oninput });
  return h("div.notice", {}, field, button(action, "Enter", keys.Enter), button("Cancel", "Esc", keys.Escape));
}

// Writing in a thread. The draft, `{ thread, seen, text }`, is kept in the browser's storage for each example.
export class Flagging {
  draft = null;

  constructor(bench) {
    this.bench = bench;
  }

  get #name() {
    return `comment:${this.bench.at}`;
  }

  restore() {
    this.draft = this.bench.shelf.get(this.#name);
  }

  open(thread = usualThread(this.bench)) {
    this.draft ??= { ...this.#about(thread), text: "" };
    this.bench.draw();
    const field = this.bench.parts.notices.querySelector("input");
    field.focus();
    field.setSelectionRange(field.value.length, field.value.length);
  }

  type(text) {
    this.bench.shelf.put(this.#name, Object.assign(this.draft, { text }));
  }

  close() {
    this.draft = null;
    this.bench.shelf.remove(this.#name);
    this.bench.draw();
    this.bench.focus();
  }

  send() {
    const { text, ...about } = this.draft;
    // A bare flag says something, but an empty reply or follow-up does not.
    if (text.trim() || !about.seen) this.bench.send({ kind: "flag", comment: text.trim(), ...about });
    this.close();
  }

  clear(thread) {
    if (threadOf(this.bench.desk.entry, thread)) this.bench.send({ kind: "flag", comment: null, ...this.#about(thread) });
  }

  #about(thread) {
    return { thread, seen: threadOf(this.bench.desk.entry, thread)?.comments.at(-1).key };
  }
}
