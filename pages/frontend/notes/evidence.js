// The parts of a card that help to judge it: its mistakes, the labels for and against it, and its effect in a trial.

import { counted, h } from "../shared/dom.js";
import { namedButton, row, stateSign } from "./controls.js";

// So many lines show at first, so that the wording, the mistakes and both sides fit one screen.
const SHOWN = 3;

/** @param {Excerpt} excerpt @param {Child} [first] @param {Child} [last] */
const line = ({ words: [before, marked, after], remark }, first, last) =>
  h(
    "li",
    first,
    h("div", h("div", { dir: "auto" }, before, marked && h("mark", marked), after), h("div.muted", h("bdi", remark))),
    last,
  );

/** @param {HTMLElement[]} lines @param {number} total */
function listOf(lines, total = lines.length) {
  const unlisted = total > lines.length && h("div.muted", `and ${total - lines.length} more`);
  const rest = h("details", h("summary", `${total - SHOWN} more`), h("ul", lines.slice(SHOWN)), unlisted);
  return [h("ul", lines.slice(0, SHOWN)), total > SHOWN && rest];
}

/** @param {ReviewState} review @param {NoteCard} card */
export function mistakes(review, card) {
  const lines = card.members.map(({ id, excerpt, state, text }) => {
    const remark = text === card.text ? excerpt.remark : `${excerpt.remark} Its own note: ${text}`;
    const open = namedButton("Open", () => review.draft || review.open(id), { class: "quiet" });
    return line({ ...excerpt, remark }, stateSign(state), open);
  });
  return h(
    "div.lines",
    { role: "group", "aria-label": "Mistakes" },
    h("h3", counted(lines.length, "mistake")),
    listOf(lines),
  );
}

/** @param {ReviewState} review @param {ConventionData} convention */
export function sides(review, { support, against }) {
  /** @param {Excerpt} each */
  const fix = (each) => namedButton("Correct the label", () => review.fixLabel(each.example), { class: "quiet" });
  /** @param {string} name @param {number} total @param {HTMLElement[]} lines */
  const side = (name, total, lines) =>
    h("div.lines", { role: "group", "aria-label": name }, h("h3", `${name}: ${total}`), listOf(lines, total));
  return [
    side(
      "Labels that agree",
      support.total,
      support.shown.map((each) => line(each)),
    ),
    side(
      "Labels that disagree",
      against.total,
      against.shown.map((each) => line(each, null, fix(each))),
    ),
  ];
}

/** Returns the result of a card's trial, unless it has been reworded or split since. @param {NoteCard} card */
export const effectOf = ({ effect, text, split }) => (effect?.of === text && effect.split === split ? effect : null);

/** @param {ReviewState} review @param {NoteCard} card */
export function effect(review, card) {
  const found = effectOf(card);
  if (review.isPromoted(card))
    return row("", h("div.muted", "This is in the guidelines, which people who label see too."));
  if (!found) return row("Effect", h("div.muted", `Not tried on your other labels yet. ${review.data.trialCost}`));
  const tone = found.breaks > found.fixes ? "warning" : found.fixes > found.breaks ? "success" : "pending";
  const summary = [h("b", found.sentence), found.tried > 0 && " With so few texts, this is only a hint."];
  const changed = found.changed.map((each) => line(each));
  const body = changed.length ? h("details.lines", h("summary", summary), h("ul", changed)) : summary;
  return row("Effect", h(`div.notice.${tone}`, body));
}
