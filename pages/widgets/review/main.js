// Puts the parts together, and listens to the keyboard.

import { Card } from "./card.js";
import { Desk } from "./desk.js";
import { h } from "../elements.js";
import { measureTop, mounting } from "../mounting.js";
import { Presses, isComposing } from "../presses.js";
import { button, counted, focusEnd, refill, refusal } from "./dom.js";
import { Filters, List } from "./list.js";

class ReviewView {
  #closing = new AbortController();

  constructor(component) {
    const desk = (this.desk = new Desk(component, () => this.draw()));
    [this.filters, this.list, this.card] = [new Filters(desk), new List(desk), new Card(desk)];
    this.notices = h("div.notices");
    this.nothing = h("div.card.nothing.muted", {}, "No note matches these filters.");
    this.status = h("span.muted.status", { role: "status" });
    this.undo = button("Undo", () => desk.undo(), { key: "U", style: "quiet" });
    this.element = h(
      "div.review",
      { tabindex: -1 },
      h("style", {}, component.data.markupStyles),
      this.notices,
      this.filters.node,
      h("div.panes", {}, this.list.node, this.card.node, this.nothing),
      h(
        "div.bar",
        {},
        button("Previous", () => desk.move(-1), { key: "K", style: "quiet", "data-repeats": "" }),
        button("Next", () => desk.move(1), { key: "J", style: "quiet", "data-repeats": "" }),
        this.undo,
        this.status,
      ),
    );
    const { signal } = this.#closing;
    new Presses(this.element, signal, "textarea");
    document.addEventListener("keydown", this.onKey, { capture: true, signal });
    desk.wantsFocus = true;
    measureTop(this.element, component, signal);
  }

  receive(component) {
    this.desk.receive(component);
  }

  close() {
    this.#closing.abort();
    this.desk.outbox.close();
  }

  draw() {
    const { desk } = this;
    const wasTyping = this.element.getRootNode().activeElement?.matches(".card textarea");
    for (const part of [this.filters, this.list, this.card]) part.draw();
    this.nothing.hidden = Boolean(desk.note);
    this.undo.disabled = !desk.undoable.length && !desk.cancelled;
    this.status.textContent = `${desk.said} ${this.saving}`.trim();
    this.drawNotices(wasTyping);
  }

  get saving() {
    const { outbox, written } = this.desk;
    const { pending, refused } = outbox;
    const parts = [
      pending.length && `Saving ${pending.length}…`,
      refused.length && `${refused.length} not saved`,
      written.length && counted(written.length, "draft"),
    ];
    return parts.filter(Boolean).join(", ") || "All saved";
  }

  // Whatever is not saved is shown with the reviewer's own words, until they save or dismiss it.
  drawNotices(wasTyping) {
    const { desk } = this;
    const { refused, fault } = desk.outbox;
    const others = desk.written.filter(({ note }) => note !== desk.at);
    const orphans = others.filter((draft) => !desk.notes.some(({ id }) => id === draft.note));
    const waiting = others.filter((draft) => !orphans.includes(draft)).map(({ note }) => note);
    const rebuilt = refill(this.notices, [refused.map(({ key }) => key), fault, orphans.map(({ note }) => note), waiting], () => [
      fault && refusal(`${fault} Your work waits in this browser.`),
      ...refused.map(({ key, refusal: why, text, reviews }) =>
        refusal(why, text ?? reviews?.find(({ action }) => action === "edit")?.value, () => desk.outbox.dismiss(key)),
      ),
      ...orphans.map((draft) => this.orphan(draft)),
      waiting.length > 0 &&
        h(
          "div.notice.warning.bar",
          { role: "group", "aria-label": "Drafts" },
          "Typed, but not saved:",
          waiting.map((id) => button(`Note ${id}`, () => desk.resume(desk.open.get(id)))),
        ),
    ]);
    // The typing goes on in the notice. With no field to take them, its letters would be verdicts on other notes.
    if (rebuilt && wasTyping && orphans.length && !desk.draft) focusEnd([...this.notices.querySelectorAll("textarea")].at(-1));
  }

  orphan({ note, text }) {
    const oninput = (event) => this.desk.type(event.target.value, note);
    const field = h("textarea.orphan", { "aria-label": `Your words on note ${note}`, "data-name": `orphan ${note}`, dir: "auto", oninput }, text);
    return refusal([`Note ${note} was replaced while you were typing. You had written:`, field], "", () => this.desk.discard(note));
  }

  onKey = (event) => {
    if (!event.key || isComposing(event) || document.querySelector('[role="dialog"]')) return;
    const [target] = event.composedPath();
    const inside = this.element.contains(target);
    const typing = target.matches?.("input, textarea, select, [contenteditable]");
    if (typing && !inside) return;
    const command = typing ? this.whileTyping(event, target) : this.command(event, inside);
    // Streamlit has keys of its own, and cannot tell that a field in a shadow root is being typed in.
    if (typing || command) event.stopPropagation();
    if (!command) return;
    event.preventDefault();
    command();
  };

  whileTyping({ key, shiftKey, altKey }, target) {
    if ((key !== "Enter" && key !== "Escape") || target.matches("select, .orphan")) return null;
    if (target.matches("input")) return () => target.blur();
    if (key === "Escape") return () => this.desk.discard();
    return shiftKey || altKey ? null : () => this.desk.submit();
  }

  command(event, inside) {
    const { desk } = this;
    // On a keyboard with no Latin letters, a letter goes by its place.
    const key = (/^[^\0-\x7f]$/.test(event.key) ? event.code.replace("Key", "") : event.key).toLowerCase();
    if (event.altKey) return null;
    if (event.ctrlKey || event.metaKey) return key === "z" && !event.shiftKey ? () => event.repeat || desk.undo() : null;
    // A capital is the start of a sentence, typed in the belief that a field still has the focus.
    if (event.shiftKey && /^[a-z]$/.test(key)) return () => {};
    const scrolls = event.composedPath()[0].matches?.(".v-text") || !(inside || event.target === document.body);
    const moves = { j: 1, k: -1, ...(scrolls ? {} : { arrowdown: 1, arrowup: -1 }) };
    if (key in moves) return () => desk.move(moves[key]);
    const grades = Object.keys(desk.data.grades).map((grade, index) => [index + 1, () => desk.grade(grade)]);
    const onNote = {
      a: () => desk.verdict("accept"),
      e: () => desk.begin("edit"),
      r: () => desk.verdict("reject"),
      c: () => desk.check(),
      w: () => desk.begin("rewrite"),
      n: () => desk.begin("own"),
      l: () => desk.fixLabel(),
      ...Object.fromEntries(grades),
    }[key];
    const command = { u: () => desk.undo(), "/": () => this.filters.search.focus() }[key] ?? (desk.note && onNote);
    // A key that is held down must not give verdicts on notes that nobody has read.
    if (command && event.repeat) return () => {};
    return onNote && desk.draft ? () => this.card.focusForm() : command;
  }
}

export default mounting(ReviewView);
