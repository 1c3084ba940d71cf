// The current card: its mistakes, its wording, its evidence, what can be done with it, and its history.

import { overlaps } from "../label/spans/marks.js";
import { counted, h, redraw } from "../shared/dom.js";
import { capital, focusEnd, namedButton, row, stateTitle } from "./controls.js";
import { effect, effectOf, mistakes, sides } from "./evidence.js";
import { coveredBy } from "./grouping.js";
import { awaitsVerdict } from "./replay.js";

/** @type {Record<string, string>} */
export const ORIGINS = { model: "By a model", rule: "From a template", person: "By a person" };

const FORMS = {
  edit: { name: "Note", title: "Note", submit: "Save and accept", hint: null },
  own: {
    name: "Yours",
    title: "Your own note",
    submit: "Add my note",
    hint: "A rule that would also get similar texts right",
  },
  promote: { name: "Guideline", title: "The line for the guidelines", submit: "Add to the guidelines", hint: null },
  rewrite: {
    name: "Request",
    title: "How the note should change (optional)",
    submit: "Rewrite the note",
    hint: "Shorter, more general…",
  },
};
/** @type {Record<string, string>} */
const PAST_TENSE = {
  accept: "accepted",
  edit: "edited",
  reject: "rejected",
  write: "wrote",
  promote: "added it to the guidelines",
  split: "split it off its card",
  rewrite: "asked for a rewrite",
};

export class Card {
  /** @param {ReviewState} review */
  constructor(review) {
    this.review = review;
    const names = "head stale marks scene wording form result effect members sides history actions".split(" ");
    this.parts = Object.fromEntries(names.map((name) => [name, h(`div.${name}`)]));
    const { head, actions, ...middle } = this.parts;
    this.body = h("div.body", Object.values(middle));
    this.node = h("section.card", { "aria-label": "The note at hand" }, head, this.body, actions);
  }

  draw() {
    const { review, parts } = this;
    const { note, draft } = review;
    this.node.hidden = !note;
    if (!note) return;
    const { id, state, text, origin, grade, label, members, group, contradicts } = note;
    const [working, scene] = [review.working(note), review.data.scenes[note.scene]];
    const [whole, convention] = [members.length > 1, review.data.conventions[note.convention]];
    const [place, { advanced }] = [placeOf(review, note), review.data];
    const failure = working ? "" : review.data.jobs[id]?.failure;
    const [states, promoted] = [members.map((each) => [each.id, each.state, each.text]), review.isPromoted(note)];
    redraw(parts.head, [id, state, place, whole], () => head(note, whole && convention.title, place));
    redraw(parts.stale, [states, label], () => state === "stale" && whyStale(coveredBy(note, "accept")[0]));
    redraw(parts.marks, contradicts, () => contradicts.length > 0 && marks(contradicts));
    const shown = () => !whole && picture(scene.picture, note.gone ? null : note.focus);
    if (redraw(parts.scene, [id, label, note.what, whole], shown)) {
      this.body.scrollTop = 0;
      scrollToMistake(parts.scene);
    }
    redraw(parts.effect, [id, effectOf(note), promoted, review.data.trialCost], () => effect(review, note));
    redraw(parts.members, [states, members.map((each) => each.excerpt)], () => whole && mistakes(review, note));
    redraw(parts.sides, convention ?? null, () => convention && sides(review, convention));
    redraw(parts.wording, [id, text, state, origin, note.set_aside, draft?.mode], () => wording(review, note, draft));
    redraw(parts.form, [id, draft?.mode], () => draft && form(review, draft));
    redraw(parts.result, [id, note.check, working, failure, whole], () => result(review, note, working, failure));
    redraw(parts.history, [id, note.events.length], () => history(note, parts.history.querySelector("details")?.open));
    redraw(parts.actions, [states, group.length, label, grade, working, promoted, draft?.mode, advanced], () =>
      draft ? formActions(review, draft) : actions(review, note, working),
    );
    if (review.wantsFocus) this.focusForm();
    review.wantsFocus = false;
  }

  focusForm() {
    focusEnd(this.node.querySelector("textarea"));
  }
}

/** Returns the card's place in the list, and an open note's on its card. @param {ReviewState} review @param {NoteCard} card */
function placeOf({ shown }, { id, members, group }) {
  const firsts = [...new Set(shown.map((card) => card.group[0].id))];
  const [card, note] = [firsts.indexOf(group[0].id) + 1, group.findIndex((each) => each.id === id) + 1];
  const within = members.length < group.length ? `, mistake ${note} of ${group.length}` : "";
  return card ? `Card ${card} of ${firsts.length}${within}` : "";
}

/** @param {Note} note @param {string | false} title @param {string} place */
const head = (note, title, place) => [
  h("span.tag", note.kind),
  h("h2", { dir: "auto" }, title || note.excerpt?.remark || note.what || "A note on this text as a whole"),
  h(`span.state.${note.state}`, stateTitle(note.state)),
  place !== "" && h("span.muted.place", place),
];

/** @param {string[]} sentences */
const marks = (sentences) =>
  h(
    "div.notice.error",
    h("b", "This conflicts with a label or another note, so “Accept all” skips it."),
    sentences.slice(0, 3).map((sentence) => h("div", { dir: "auto" }, sentence)),
  );

/** @param {Note} note */
function whyStale(note) {
  const change = note.oldNames ? "The label or its names have changed" : "The label has changed";
  const why = note.disputed
    ? "People now disagree on this text's label. Settle that, then review this note again."
    : `${change}, so this note is not used until you review it again.`;
  return h(
    "div.notice.warning",
    h("div", why, note.gone && !note.disputed && " The mistake was found with the old label."),
    note.earlierLabel && h("div", h("b", "The old label: "), h("bdi", note.earlierLabel)),
  );
}

/** @param {ReviewState} review @param {Note} note @param {NoteDraft} [draft] */
function wording(review, note, draft) {
  const editing = draft?.mode === "edit";
  const onclick = () =>
    !review.draft && !String(review.component.parentElement.getSelection?.() ?? "") && review.begin("edit");
  return [
    note.diagnosis && row("Cause", h("div", { dir: "auto" }, note.diagnosis)),
    !editing && row("Note", h("div.note", { dir: "auto", onclick, title: "Click to edit" }, note.text)),
    editing && draft.base !== note.text && row("Now reads", h("div.notice.warning", { dir: "auto" }, note.text)),
    !editing && note.origin === "rule" && note.state !== "edited" && row("", byRule(review, note)),
    !editing && note.origin === "person" && row("", h("span.muted", `Written by ${note.writer}`)),
  ];
}

/** @param {ReviewState} review @param {Note} note */
function byRule(review, note) {
  const tag = h("span.tag.rule", ORIGINS.rule);
  if (!note.set_aside)
    return h(
      "div",
      tag,
      h("span.muted", note.convention ? " It is filled in from your labels." : " The model wrote no usable note."),
    );
  return h(
    "details",
    h("summary", tag, " See the model's own wording, which is not used"),
    h("blockquote", { dir: "auto" }, note.set_aside),
    namedButton("Start from this wording", () => review.draft || review.begin("edit", note.set_aside)),
  );
}

/** @param {ReviewState} review @param {NoteDraft} draft */
function form(review, draft) {
  const { name, title, hint } = FORMS[draft.mode];
  const attributes = { "aria-label": title, placeholder: hint, maxlength: review.data.longest, dir: "auto" };
  return row(name, h("textarea", { ...attributes, oninput: ({ target }) => review.type(target.value) }, draft.text));
}

/** @param {ReviewState} review @param {NoteCard} card @param {string | null} working @param {string} failure */
function result(review, { check, members }, working, failure) {
  if (working) {
    const rewriting = `${review.data.writer} is rewriting this note…`;
    const doing =
      { check: "Asking the model again, with this note…", try_note: "Trying it on the other labels…" }[working] ??
      rewriting;
    return row("", h("div.muted.working", { role: "status" }, doing));
  }
  return [
    failure && row("", h("div.notice.error", { role: "alert" }, failure)),
    check && members.length === 1 && row("Check", checked(check)),
  ];
}

/** @param {{ fixes: boolean, answer: string }} check */
const checked = ({ fixes, answer }) =>
  h(
    `div.notice.${fixes ? "success" : "warning"}`,
    { role: "status" },
    h("div", h("b", fixes ? "Fixed. " : "Not fixed. "), "With the note: ", h("bdi", answer)),
    h("div.muted", "A note that quotes the answer always passes, and one that fails may still help on other texts."),
  );

/** @param {Note} note @param {boolean | undefined} open */
function history(note, open) {
  const written = note.events.some(({ action }) => action === "write");
  const first = { key: "", action: "write", value: null, author: note.writer, at: note.at, label: "", number: 0 };
  /** @type {NoteEvent[]} */
  const events = written ? note.events : [first, ...note.events];
  const steps = events.map((event) => {
    const [verb, words] = describeEvent(note, event);
    const when = new Date(event.at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
    const ending = `${event.bulk ? ", in bulk" : ""}${note.undone.has(event.key) ? " (undone)" : ""}`;
    const line = [h("span.muted", when), " ", h("b", event.author), ` ${verb}${ending}`];
    return h("li", line, words && h("blockquote", { dir: "auto" }, words));
  });
  const summary = `History of note ${note.id}, on text ${note.example}: ${counted(steps.length, "step")}`;
  return row("", h("details", { open: Boolean(open) }, h("summary", summary), h("ol", steps)));
}

/** @param {Note} note @param {NoteEvent} event */
function describeEvent(note, { action, value }) {
  if (action === "grade") return [value ? `graded it ${value}` : "took its grade off"];
  if (action === "check") return [`checked it: ${value.fixes ? "fixed" : "not fixed"}`];
  if (action === "try") return ["tried it on the other labels"];
  if (action === "undo") return [`undid: ${note.events.find(({ key }) => key === value)?.action}`];
  if (action === "rewrite")
    return [`${PAST_TENSE.rewrite} from ${value.writer}${value.wish && ` (${value.wish})`}`, value.text];
  if (action === "write")
    return [note.first.origin === "rule" ? "gave no note, so a template wrote" : PAST_TENSE.write, note.first.text];
  return [PAST_TENSE[action], value];
}

/** @param {ReviewState} review @param {NoteCard} note @param {string | null} working */
function actions(review, note, working) {
  const grades = Object.entries(review.data.grades).map(([grade, title], index) =>
    namedButton(capital(grade), () => review.grade(grade), {
      key: String(index + 1),
      class: "chip",
      title,
      "aria-pressed": String(note.grade === grade),
    }),
  );
  const aboutChecking = note.oldNames
    ? "Labels were renamed after this prediction, so a check cannot repeat it"
    : "Ask the model again, with this note";
  const canRewrite = note.canRewrite && !working;
  /** @type {(label: string, key: string, onclick: () => void, able: boolean, title: string) => HTMLElement} */
  const quiet = (label, key, onclick, able, title) =>
    namedButton(label, onclick, { key, class: "quiet", disabled: !able, title });
  const [whole, grouped, promoted] = [note.members.length > 1, note.group.length > 1, review.isPromoted(note)];
  const [opening, { advanced }] = [whole ? "Show each mistake" : "Show as one card", review.data];
  const count = coveredBy(note, "accept").length;
  const covered = count < note.members.length ? ` ${counted(count, "note")}` : "";
  const canPromote = review.data.canPromote && !promoted;
  const aboutPromoting = review.data.canPromote
    ? "Accept it, and show it to people who label and in every prompt"
    : "Only an owner can change the guidelines";
  return [
    h(
      "div.bar",
      namedButton(`Accept${covered}`, () => review.verdict("accept"), {
        key: "A",
        "data-name": "Accept",
        class: awaitsVerdict(note) && "primary",
      }),
      namedButton("Edit", () => review.begin("edit"), { key: "E" }),
      namedButton(`Reject${covered}`, () => review.verdict("reject"), { key: "R", "data-name": "Reject" }),
      grouped && namedButton(opening, () => review.open(), { key: "O", "data-name": "Open card" }),
      advanced && h("div.bar.grades", { role: "group", "aria-label": "Grade" }, grades),
    ),
    h(
      "div.bar.extras",
      !whole && quiet("Correct the label", "L", () => review.fixLabel(), true, "For when the model was right"),
      quiet("Try on my labels", "T", () => review.tryOnOthers(), !promoted && !working, review.data.trialCost),
      quiet("Ask for a rewrite", "W", () => review.begin("rewrite"), canRewrite, "Ask the model for a better note"),
      quiet("Add to guidelines", "G", () => review.begin("promote"), canPromote, aboutPromoting),
      advanced && [
        quiet("Write my own", "N", () => review.begin("own"), !note.disputed, "Add your own note beside this one"),
        grouped &&
          quiet(whole ? "Split all" : "Split off", "S", () => review.split(), true, "Give each note its own card"),
        !whole && quiet("Check this note", "C", () => review.check(), note.canCheck && !working, aboutChecking),
      ],
    ),
  ];
}

/** @param {ReviewState} review @param {NoteDraft} draft */
const formActions = (review, draft) =>
  h(
    "div.bar",
    namedButton(FORMS[draft.mode].submit, () => review.submit(), { key: "Enter", class: "primary" }),
    namedButton("Cancel", () => review.discard(), { key: "Escape" }),
  );

// Builds an example's picture, with one mistake singled out. `html` was escaped in Python.
// A bare carriage return would be dropped in parsing, and shift the offsets.
/** @param {string} html @param {Json} focus */
function picture(html, focus) {
  const node = h("div.picture");
  node.innerHTML = html.replaceAll("\r", "&#13;");
  const [label, model] = node.querySelectorAll(".v-pair .v-text");
  if (label && focus) {
    node.classList.add("focused");
    highlightItem(label, focus.gold);
    highlightItem(model, focus.predicted);
  }
  return node;
}

/** @param {Element} row @param {{ fragments: Span[], text: string, type: string } | null} item */
function highlightItem(row, item) {
  if (!item) return;
  let start = 0;
  for (const piece of row.childNodes) {
    const text = (piece.nodeName === "MARK" ? piece.firstChild : piece)?.textContent ?? "";
    const end = start + [...text].length;
    // A string that the model invented has no place in the text, and is shown after it.
    const invented = !item.fragments.length && piece.textContent?.startsWith(`${item.text}${item.type},`);
    if (piece instanceof Element && (invented || overlaps(item, [start, end]))) piece.classList.add("this");
    start = end;
  }
}

/** A long text scrolls within its row. @param {HTMLElement} node */
function scrollToMistake(node) {
  for (const row of /** @type {NodeListOf<HTMLElement>} */ (node.querySelectorAll(".v-text"))) {
    if (row.scrollHeight <= row.clientHeight) continue;
    row.tabIndex = 0;
    const mark = row.querySelector(".this") ?? node.querySelector(".this");
    if (mark instanceof HTMLElement) row.scrollTop = mark.offsetTop - row.clientHeight / 2;
  }
}
