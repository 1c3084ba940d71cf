// The box for a note on any labelled example. Its draft outlives the dialog, and brings its example back.

import { h, oneLine, redraw } from "../shared/dom.js";
import { mount } from "../shared/mount.js";
import { Outbox } from "../shared/outbox.js";
import { isComposing, RepeatGuard } from "../shared/repeat_guard.js";
import { BrowserStore } from "../shared/storage.js";
import { namedButton, outboxNotices } from "./controls.js";

const LATE = "Your note is not saved yet. If this lasts, reload the page and open this dialog again.";

class OwnNote {
  /** @param {Component} component @param {AbortSignal} signal */
  constructor(component, signal) {
    this.data = component.data;
    this.store = new BrowserStore(component.data.scope);
    this.outbox = new Outbox(component, signal, () => this.draw());
    const draft = this.store.get("draft");
    const placeholder = "A rule that would also get similar texts right";
    const attributes = { "aria-label": "Your note", placeholder, maxlength: component.data.longest, dir: "auto" };
    this.box = h("textarea", attributes, draft?.text);
    this.box.oninput = () => this.storeDraft();
    this.box.onkeydown = (event) => this.key(event);
    this.add = namedButton("Add my note", () => this.submit(), { key: "Enter", class: "primary" });
    this.status = h("span.muted.status", { role: "status" });
    this.notices = h("div.notices");
    this.element = h("div.review.alone", this.box, this.notices, h("div.bar", this.add, this.status));
    new RepeatGuard(this.element, signal);
    this.awaited = draft?.example;
    if (draft) component.setStateValue("view", { example: draft.example });
  }

  /** @param {Component} component */
  receive(component) {
    this.data = component.data;
    // The draft follows a change of example only once its own has been shown, or is known to be gone.
    if (this.data.asked === this.awaited) this.awaited = undefined;
    this.outbox.receive(component);
    this.storeDraft();
  }

  storeDraft() {
    const text = this.box.value;
    if (text.trim()) this.store.put("draft", { example: this.awaited ?? this.data.example, text });
    else this.store.remove("draft");
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    if (event.key === "Escape" || event.key === "Tab") return;
    // Streamlit has keys of its own, and cannot tell that a field in a shadow root is being typed in.
    event.stopPropagation();
    if (event.key !== "Enter" || event.shiftKey || event.altKey || isComposing(event)) return;
    event.preventDefault();
    this.add.click();
  }

  submit() {
    const { example, label } = this.data;
    this.outbox.add({ example, label, text: oneLine(this.box.value) });
    this.box.value = "";
    this.storeDraft();
  }

  draw() {
    const { pending, refused, fault } = this.outbox;
    const typed = Boolean(this.box.value.trim());
    this.add.disabled = !typed || this.awaited !== undefined;
    this.status.textContent = pending.length ? "Saving…" : typed ? "Draft kept in this browser" : "";
    redraw(this.notices, [refused.map(({ key }) => key), fault, pending.length], () => [
      // A server that has restarted ignores the events of a dialog that was open before.
      !fault && pending.length > 0 && h("div.notice.warning.late", LATE),
      outboxNotices(this.outbox),
    ]);
  }
}

export default mount((component, signal) => new OwnNote(component, signal));
