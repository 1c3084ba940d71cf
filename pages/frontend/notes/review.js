// Puts the filters, the list and the card of the notes' review together, and listens to the keyboard.

import { activeElementOf, counted, defined, h, innerTarget, redraw } from "../shared/dom.js";
import { measureTop, mount } from "../shared/mount.js";
import { isComposing, RepeatGuard } from "../shared/repeat_guard.js";
import { Card } from "./card.js";
import { focusEnd, namedButton, outboxNotices, refusal } from "./controls.js";
import { Filters, List } from "./list.js";
import { ReviewState } from "./review_state.js";

class ReviewView {
  /** @param {Component} component @param {AbortSignal} signal */
  constructor(component, signal) {
    const review = new ReviewState(component, signal, () => this.draw());
    this.review = review;
    this.filters = new Filters(review);
    this.list = new List(review);
    this.card = new Card(review);
    this.notices = h("div.notices");
    this.nothing = h("div.card.nothing.muted", "No card matches these filters.");
    this.status = h("span.muted.status", { role: "status" });
    this.undo = namedButton("Undo", () => review.undo(), { key: "U", class: "quiet" });
    const repeating = { class: "quiet", "data-repeats": "" };
    const previous = namedButton("Previous", () => review.move(-1), { key: "K", ...repeating });
    const next = namedButton("Next", () => review.move(1), { key: "J", ...repeating });
    const styles = h("style", component.data.markupStyles);
    const panes = h("div.panes", this.list.node, this.card.node, this.nothing);
    const footer = h("div.bar", previous, next, this.undo, this.status);
    this.element = h("div.review", { tabindex: -1 }, styles, this.notices, this.filters.node, panes, footer);
    new RepeatGuard(this.element, signal, "textarea");
    document.addEventListener("keydown", this.onKey, { capture: true, signal });
    review.wantsFocus = true;
    measureTop(this.element, component, signal);
  }

  /** @param {Component} component */
  receive(component) {
    this.review.receive(component);
  }

  draw() {
    const { review } = this;
    const wasTyping = activeElementOf(this.element)?.matches(".card textarea");
    for (const part of [this.filters, this.list, this.card]) part.draw();
    this.nothing.hidden = Boolean(review.note);
    this.undo.disabled = !review.undoable.length && !review.cancelled;
    this.status.textContent = `${review.message} ${this.saving}`.trim();
    this.drawNotices(wasTyping);
  }

  get saving() {
    const { outbox, unsavedDrafts } = this.review;
    const { pending, refused } = outbox;
    const parts = [
      pending.length && `Saving ${pending.length}…`,
      refused.length && `${refused.length} not saved`,
      unsavedDrafts.length && counted(unsavedDrafts.length, "draft"),
    ];
    return parts.filter(Boolean).join(", ") || "All saved";
  }

  // Whatever is not saved is shown with the reviewer's own words, until they save or dismiss it.
  /** @param {boolean | undefined} wasTyping */
  drawNotices(wasTyping) {
    const { review } = this;
    const { refused, fault } = review.outbox;
    const others = review.unsavedDrafts.filter(({ note }) => note !== review.currentId);
    const orphans = others.filter((draft) => !review.notes.some(({ id }) => id === draft.note));
    const waiting = others.filter((draft) => !orphans.includes(draft)).map(({ note }) => note);
    const inputs = [refused.map(({ key }) => key), fault, orphans.map(({ note }) => note), waiting];
    const rebuilt = redraw(this.notices, inputs, () => [
      outboxNotices(review.outbox),
      orphans.map((draft) => this.orphan(draft)),
      waiting.length > 0 &&
        h(
          "div.notice.warning.bar",
          { role: "group", "aria-label": "Drafts" },
          "Typed, but not saved:",
          waiting.map((id) => namedButton(`Note ${id}`, () => review.resume(defined(review.drafts.get(id))))),
        ),
    ]);
    // The typing goes on in the notice. With no field to take them, its letters would be verdicts on other notes.
    if (rebuilt && wasTyping && orphans.length && !review.draft)
      focusEnd([...this.notices.querySelectorAll("textarea")].at(-1));
  }

  /** Builds the notice of a draft whose note is gone. @param {NoteDraft} draft */
  orphan({ note, text }) {
    const attributes = { "aria-label": `Your words on note ${note}`, "data-name": `orphan ${note}`, dir: "auto" };
    const field = h("textarea.orphan", attributes, text);
    field.oninput = () => this.review.type(field.value, note);
    return refusal([`Note ${note} was replaced while you were typing. You had written:`, field], "", () =>
      this.review.discard(note),
    );
  }

  /** @param {KeyboardEvent} event */
  onKey = (event) => {
    if (!event.key || isComposing(event) || document.querySelector('[role="dialog"]')) return;
    const target = innerTarget(event);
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

  /** Returns what a key does in a field, or null. @param {KeyboardEvent} event @param {HTMLElement} target */
  whileTyping({ key, shiftKey, altKey }, target) {
    if ((key !== "Enter" && key !== "Escape") || target.matches("select, .orphan")) return null;
    if (target.matches("input")) return () => target.blur();
    if (key === "Escape") return () => this.review.discard();
    return shiftKey || altKey ? null : () => this.review.submit();
  }

  /** Returns what a key does outside any field, if anything. @param {KeyboardEvent} event @param {boolean} inside */
  command(event, inside) {
    const { review } = this;
    // On a keyboard with no Latin letters, a letter goes by its place.
    const key = (/^[^\0-\x7f]$/.test(event.key) ? event.code.replace("Key", "") : event.key).toLowerCase();
    if (event.altKey) return null;
    if (event.ctrlKey || event.metaKey)
      return key === "z" && !event.shiftKey ? () => event.repeat || review.undo() : null;
    // A capital is the start of a sentence, typed in the belief that a field still has the focus.
    if (event.shiftKey && /^[a-z]$/.test(key)) return () => {};
    const scrolls = innerTarget(event).matches?.(".v-text") || !(inside || event.target === document.body);
    /** @type {Record<string, number>} */
    const moves = { j: 1, k: -1, ...(scrolls ? {} : { arrowdown: 1, arrowup: -1 }) };
    if (key in moves) return () => review.move(moves[key]);
    const grades = Object.keys(review.data.grades).map((grade, index) => [index + 1, () => review.grade(grade)]);
    const onNote = {
      a: () => review.verdict("accept"),
      e: () => review.begin("edit"),
      r: () => review.verdict("reject"),
      c: () => review.check(),
      w: () => review.begin("rewrite"),
      n: () => review.begin("own"),
      l: () => review.fixLabel(),
      o: () => review.open(),
      s: () => review.split(),
      t: () => review.tryOnOthers(),
      g: () => review.begin("promote"),
      ...Object.fromEntries(grades),
    }[key];
    const command = { u: () => review.undo(), "/": () => this.filters.search.focus() }[key] ?? (review.note && onNote);
    // A key that is held down must not give verdicts on notes that nobody has read.
    if (command && event.repeat) return () => {};
    return onNote && review.draft ? () => this.card.focusForm() : command;
  }
}

export default mount((component, signal) => new ReviewView(component, signal));
