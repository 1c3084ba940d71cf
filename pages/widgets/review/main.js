// Puts the parts together, and listens to the keyboard.

import { Card } from "./card.js";
import { Desk } from "./desk.js";
import { h } from "../elements.js";
import { mounting } from "../mounting.js";
import { button, refill, refusal } from "./dom.js";
import { Filters, List } from "./list.js";

class ReviewView {
  constructor(component) {
    const desk = (this.desk = new Desk(component, () => this.draw()));
    [this.filters, this.list, this.card] = [new Filters(desk), new List(desk), new Card(desk)];
    this.notices = h("div.notices");
    this.nothing = h("div.card.nothing.muted", {}, "No note matches these filters.");
    this.status = h("span.muted.status", { role: "status" });
    this.undo = button("Undo", () => desk.undo(), { key: "U", style: "quiet" });
    this.element = h(
      "div.review",
      {},
      h("style", {}, component.data.markupStyles),
      this.notices,
      this.filters.node,
      h("div.panes", {}, this.list.node, this.card.node, this.nothing),
      h(
        "div.bar",
        {},
        button("Previous", () => desk.move(-1), { key: "K", style: "quiet" }),
        button("Next", () => desk.move(1), { key: "J", style: "quiet" }),
        this.undo,
        this.status,
      ),
    );
    document.addEventListener("keydown", this.onKey, true);
    desk.wantsFocus = true;
    this.fillTheWindow(component.parentElement.host.closest('[data-testid="stMainBlockContainer"]'));
  }

  receive(component) {
    this.desk.receive(component);
  }

  close() {
    document.removeEventListener("keydown", this.onKey, true);
    this.resizing.disconnect();
    this.desk.outbox.close();
  }

  // What lies above comes and goes, and the buttons at the foot should stay in sight.
  fillTheWindow(page) {
    const top = (node) => node.getBoundingClientRect().top;
    const fit = () => this.element.style.setProperty("--top", `${top(this.element) - top(page)}px`);
    this.resizing = new ResizeObserver(() => requestAnimationFrame(fit));
    this.resizing.observe(page);
  }

  draw() {
    const { desk } = this;
    for (const part of [this.filters, this.list, this.card]) part.draw();
    this.nothing.hidden = Boolean(desk.note);
    this.undo.disabled = !desk.undoable.length;
    const unsaved = desk.outbox.pending.length;
    this.status.textContent = `${desk.said} ${unsaved ? `Saving ${unsaved}…` : "All saved"}`.trim();
    this.drawNotices();
  }

  // Whatever could not be saved is shown with the reviewer's own words, until they dismiss it.
  drawNotices() {
    const { desk } = this;
    const { refused, fault } = desk.outbox;
    const orphans = [...desk.open.values()].filter((draft) => !desk.notes.some(({ id }) => id === draft.note));
    refill(this.notices, [refused.map(({ key }) => key), fault, orphans], () => [
      fault && refusal(`${fault} Your work waits in this browser.`),
      ...refused.map(({ key, refusal: why, text, reviews }) =>
        refusal(why, text ?? reviews?.find(({ action }) => action === "edit")?.value, () => desk.outbox.dismiss(key)),
      ),
      ...orphans.map(({ note, text }) =>
        refusal(`Note ${note} was replaced while you were typing. You had written:`, text, () => desk.discard(note)),
      ),
    ]);
  }

  onKey = (event) => {
    if (!event.key || event.isComposing || document.querySelector('[role="dialog"]')) return;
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

  whileTyping({ key, repeat }, target) {
    if (repeat || (key !== "Enter" && key !== "Escape") || target.matches("select")) return null;
    if (target.matches("input")) return () => target.blur();
    return () => (key === "Enter" ? this.desk.submit() : this.desk.discard());
  }

  command(event, inside) {
    const { desk } = this;
    // On a keyboard with no Latin letters, a letter goes by its place.
    const key = (/^[^\0-\x7f]$/.test(event.key) ? event.code.replace("Key", "") : event.key).toLowerCase();
    if (event.altKey) return null;
    if (event.ctrlKey || event.metaKey) return key === "z" && !event.shiftKey ? () => desk.undo() : null;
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
