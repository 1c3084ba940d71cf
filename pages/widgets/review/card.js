// The card of the note at hand: its mistake, its wording, what can be done with it, and its history.

import { h } from "../elements.js";
import { button, capital, counted, focusEnd, refill } from "./dom.js";
import { picture, scrollToMistake } from "./focus.js";
import { awaitsVerdict } from "./replay.js";

export const ORIGINS = { model: "Written by a model", rule: "Made by rule", person: "Written by a person" };

const FORMS = {
  edit: { title: "Note", submit: "Save and accept" },
  own: { title: "Your own note", submit: "Add my note", hint: "A rule that would also get similar texts right" },
  rewrite: { title: "Your wish for the rewrite (optional)", submit: "Ask for a rewrite", hint: "Shorter, more general…" },
};
const DEEDS = { accept: "accepted", edit: "edited", reject: "rejected", write: "wrote", rewrite: "asked for a rewrite" };

export class Card {
  constructor(desk) {
    this.desk = desk;
    this.parts = Object.fromEntries(
      ["head", "stale", "scene", "wording", "form", "result", "history", "actions"].map((name) => [name, h(`div.${name}`)]),
    );
    const { head, actions, ...middle } = this.parts;
    this.body = h("div.body", {}, Object.values(middle));
    this.node = h("section.card", { "aria-label": "The note at hand" }, head, this.body, actions);
  }

  draw() {
    const { desk, parts } = this;
    const { note, draft } = desk;
    this.node.hidden = !note;
    if (!note) return;
    const { id, state, text, origin, grade, label } = note;
    const [working, scene] = [desk.working(note), desk.data.scenes[note.scene]];
    const position = [desk.shown.indexOf(note) + 1, desk.shown.length];
    const failure = working ? "" : desk.data.jobs[id]?.failure;
    refill(parts.head, [id, state, position], () => head(note, position));
    refill(parts.stale, [id, state, label], () => state === "stale" && whyStale(note));
    if (refill(parts.scene, [id, label, note.what], () => picture(scene.picture, note.gone ? null : note.focus))) {
      this.body.scrollTop = 0;
      scrollToMistake(parts.scene);
    }
    refill(parts.wording, [id, text, origin, note.set_aside, draft?.mode], () => wording(desk, note, draft));
    refill(parts.form, [id, draft?.mode], () => draft && form(desk, draft));
    refill(parts.result, [id, note.check, working, failure], () => result(desk, note, working, failure));
    refill(parts.history, [id, note.events.length], () => history(note, parts.history.querySelector("details")?.open));
    refill(parts.actions, [id, state, label, grade, working, draft?.mode], () =>
      draft ? formActions(desk, draft) : actions(desk, note, working),
    );
    if (desk.wantsFocus) this.focusForm();
    desk.wantsFocus = false;
  }

  focusForm() {
    focusEnd(this.node.querySelector("textarea"));
  }
}

const head = (note, [place, count]) => [
  h("span.tag", {}, note.kind),
  h("h2", { dir: "auto" }, note.what || "A note on this example as a whole"),
  h(`span.state.${note.state}`, {}, capital(note.state)),
  place > 0 && h("span.muted.place", {}, `${place} of ${count}`),
];

function whyStale(note) {
  const change = note.oldNames ? "The label or its names have changed" : "The label has changed";
  const why = note.disputed
    ? "This example's label is now disputed. Settle the label, then give this note a new verdict."
    : `${change}, so this note is out of the prompts until it gets a new verdict.`;
  return h(
    "div.notice.warning",
    {},
    h("div", {}, why, note.gone && !note.disputed && " The mistake above was found against the earlier one."),
    note.earlierLabel && h("div", {}, h("b", {}, "When it was written: "), h("bdi", {}, note.earlierLabel)),
  );
}

function wording(desk, note, draft) {
  const editing = draft?.mode === "edit";
  const onclick = () => !desk.draft && !String(desk.component.parentElement.getSelection?.() ?? "") && desk.begin("edit");
  return [
    note.diagnosis && row("Diagnosis", h("div", { dir: "auto" }, note.diagnosis)),
    !editing && row("Note", h("div.note", { dir: "auto", onclick, title: "Click to edit" }, note.text)),
    editing && draft.base !== note.text && row("Now reads", h("div.notice.warning", { dir: "auto" }, note.text)),
    !editing && note.origin === "rule" && row("", byRule(desk, note)),
    !editing && note.origin === "person" && row("", h("span.muted", {}, `Written by ${note.writer}`)),
  ];
}

function byRule(desk, note) {
  const tag = h("span.tag.rule", {}, ORIGINS.rule);
  if (!note.set_aside) return h("div", {}, tag, h("span.muted", {}, " The writer gave no usable note."));
  return h(
    "details",
    {},
    h("summary", {}, tag, " See the writer's wording, which was set aside"),
    h("blockquote", { dir: "auto" }, note.set_aside),
    button("Start from this wording", () => desk.draft || desk.begin("edit", note.set_aside)),
  );
}

function form(desk, draft) {
  const { title, hint } = FORMS[draft.mode];
  const oninput = (event) => desk.type(event.target.value);
  const attributes = { "aria-label": title, placeholder: hint, maxlength: desk.data.longest, dir: "auto", oninput };
  return row({ edit: "Note", own: "Yours", rewrite: "Wish" }[draft.mode], h("textarea", attributes, draft.text));
}

function result(desk, note, working, failure) {
  const doing = { check: "Asking the model again, with this note…", rewrite: `${desk.data.writer} is rewriting this note…` };
  if (working) return row("", h("div.muted.working", { role: "status" }, doing[working]));
  const { check } = note;
  return [
    failure && row("", h("div.notice.error", { role: "alert" }, failure)),
    check &&
      row(
        "Check",
        h(
          `div.notice.${check.fixes ? "success" : "warning"}`,
          { role: "status" },
          h("div", {}, h("b", {}, check.fixes ? "Fixed. " : "Not fixed. "), "With the note: ", h("bdi", {}, check.answer)),
          h("div.muted", {}, "A note that quotes the answer passes trivially, and one that fails may still help on other texts."),
        ),
      ),
  ];
}

function history(note, open) {
  const written = note.events.some(({ action }) => action === "write");
  const events = [...(written ? [] : [{ action: "write", author: note.writer, at: note.at }]), ...note.events];
  const steps = events.map((event) => {
    const [deed, words] = told(note, event);
    const when = new Date(event.at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
    const ending = `${event.bulk ? ", in bulk" : ""}${note.undone.has(event.key) ? " (undone)" : ""}`;
    const line = [h("span.muted", {}, when), " ", h("b", {}, event.author), ` ${deed}${ending}`];
    return h("li", {}, line, words && h("blockquote", { dir: "auto" }, words));
  });
  const summary = `History of note ${note.id}, on example ${note.example}: ${counted(steps.length, "step")}`;
  return row("", h("details", { open: Boolean(open) }, h("summary", {}, summary), h("ol", {}, steps)));
}

function told(note, { action, value }) {
  if (action === "grade") return [value ? `graded it ${value}` : "took its grade off"];
  if (action === "check") return [`checked it: ${value.fixes ? "fixed" : "not fixed"}`];
  if (action === "undo") return [`undid: ${note.events.find(({ key }) => key === value)?.action}`];
  if (action === "rewrite") return [`${DEEDS.rewrite} from ${value.writer}${value.wish && ` (${value.wish})`}`, value.text];
  if (action === "write") return [note.first.origin === "rule" ? "gave no usable note, so a rule wrote" : DEEDS.write, note.first.text];
  return [DEEDS[action], value];
}

function actions(desk, note, working) {
  const grades = Object.entries(desk.data.grades).map(([grade, title], index) =>
    button(capital(grade), () => desk.grade(grade), {
      key: String(index + 1),
      style: "chip",
      title,
      "aria-pressed": String(note.grade === grade),
    }),
  );
  const aboutChecking = note.oldNames
    ? "Labels were renamed after this prediction, so a check cannot repeat it"
    : "Ask the model again, with this note";
  const quiet = (label, key, onclick, able, title) => button(label, onclick, { key, style: "quiet", disabled: !able, title });
  return [
    h(
      "div.bar",
      {},
      button("Accept", () => desk.verdict("accept"), { key: "A", style: awaitsVerdict(note) && "primary" }),
      button("Edit", () => desk.begin("edit"), { key: "E" }),
      button("Reject", () => desk.verdict("reject"), { key: "R" }),
      h("div.bar.grades", { role: "group", "aria-label": "Grade" }, grades),
    ),
    h(
      "div.bar.extras",
      {},
      quiet("Check this note", "C", () => desk.check(), note.canCheck && !working, aboutChecking),
      quiet("Rewrite", "W", () => desk.begin("rewrite"), note.canRewrite && !working, "Ask the writer for a better note"),
      quiet("Write my own", "N", () => desk.begin("own"), !note.disputed, "Add a note of your own beside this one"),
      quiet("The label is wrong", "L", () => desk.fixLabel(), true, "The label is wrong, not the model: fix it here"),
    ),
  ];
}

const formActions = (desk, draft) =>
  h(
    "div.bar",
    {},
    button(FORMS[draft.mode].submit, () => desk.submit(), { key: "Enter", style: "primary" }),
    button("Cancel", () => desk.discard(), { key: "Escape" }),
  );

const row = (name, content) => h("div.row", {}, h("div.v-who", {}, name), content);
