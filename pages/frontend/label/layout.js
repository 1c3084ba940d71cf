// The workbench's elements around the editor. Each `draw` function fills one of them from the workbench's state.

import { arrowButton, button, counted, formatted, h, redraw, same } from "../shared/dom.js";
import { doubtActions, doubtNotices, keepTitle } from "./doubts.js";
import { colour } from "./editors/parts.js";
import { flagNotices, usualThread } from "./flags.js";

const MOST_DRAFTS_LISTED = 8;
/** @type {Record<string, string>} */
const SOURCES = {
  typed: "Labelled",
  revealed: "Revealed gold",
  imported: "Imported",
  adjudicated: "Settled",
  reviewed: "From a review",
};
const VERDICTS = { kept: "Kept", replaced: "Replaced" };
/** @type {Record<string, string>} */
const DONE = { review: "reviewed", suspects: "reviewed" };
const COMMON_KEYS = [
  [", .", "previous, next"],
  ["Ctrl Z Y", "undo, redo"],
];

export class Layout {
  /** @param {Workbench} bench */
  constructor(bench) {
    this.bench = bench;
    const { editor, table, data } = bench;
    const parts = {
      place: h("div.place"),
      progress: h("div.progress.quiet"),
      toRead: h("div"),
      saving: h("div.saving"),
      alerts: h("div.alerts"),
      drafts: h("div.alerts"),
      notices: h("div.notices"),
      hint: h("div.hint", { role: "status" }),
      spoken: h("div.spoken", { "aria-live": "polite" }),
      actions: h("div.actions"),
      guide: h("section.guide", { tabindex: 0, "aria-label": "Guidelines" }),
      ending: h("div.ending"),
      toggle: button(tableTitle(bench), () => bench.showTable(!table.open), { key: "L" }),
    };
    const card = h("div.card", parts.notices, editor.main, parts.hint, parts.actions);
    const legend = h("div.legend.quiet", legendOf(bench));
    const stage = h("div.stage", card, h("div.aside", editor.side, parts.guide, legend));
    this.parts = { ...parts, stage };
    const bar = h("div.bar", parts.place, parts.toRead, parts.progress, parts.saving, parts.toggle);
    const body = [bar, parts.alerts, parts.drafts, stage, parts.ending, table.element, parts.spoken];
    this.element = h(data.only ? "div.bench.single" : "div.bench", { tabindex: -1, "data-focus-fallback": "" }, body);
  }

  // Shows the editor, the table or the end of the queue. `opened` says that the example is a new one.
  /** @param {boolean} opened */
  draw(opened) {
    const { bench, parts } = this;
    const { state, table } = bench;
    parts.stage.hidden = table.open || !state.entry;
    parts.ending.hidden = table.open || Boolean(state.entry);
    table.element.hidden = !table.open;
    parts.toggle.setAttribute("aria-pressed", String(table.open));
    drawPlace(parts.place, bench);
    drawProgress(parts.progress, bench);
    drawToRead(parts.toRead, bench);
    drawSaving(parts.saving, bench);
    drawAlerts(parts.alerts, bench);
    drawDrafts(parts.drafts, bench);
    if (table.open) table.draw();
    else if (!state.entry) drawEnding(parts.ending, bench);
    else {
      drawNotices(parts.notices, bench);
      drawActions(parts.actions, bench);
      drawGuide(parts.guide, bench);
      bench.editor.draw();
      if (opened) this.#showFromTheTop();
    }
  }

  #showFromTheTop() {
    const { editor } = this.bench;
    for (const part of [editor.sheet, editor.side]) part?.scrollTo(0, 0);
    // Only a small window has to scroll the page itself.
    if (this.element.getBoundingClientRect().top < 0) this.element.scrollIntoView();
    this.bench.focus();
  }
}

/** @param {Workbench} bench */
const tableTitle = ({ data }) => (data.purpose === "suspects" ? "All doubtful labels" : "All labels");

/** @param {Workbench["state"]} state */
function statusOf({ entry, edited }) {
  if (edited) return "Draft";
  if (entry?.skipped) return "Skipped";
  if (entry?.doubt?.verdict) return VERDICTS[entry.doubt.verdict];
  return entry?.rivals.length ? "Disputed" : entry?.saved && SOURCES[entry.saved.source];
}

/** @param {number} seconds */
function timeLeft(seconds) {
  if (seconds < 60) return "under a minute left";
  return seconds < 5400 ? `about ${Math.round(seconds / 60)} min left` : `about ${(seconds / 3600).toFixed(1)} h left`;
}

/** @param {HTMLElement} element @param {Workbench} bench */
function drawPlace(element, bench) {
  const { entry, edited } = bench.state;
  const number = bench.table.open ? null : entry?.number;
  const status = statusOf(bench.state);
  /** @param {number} step */
  const move = (step) => bench.move(step);
  const id = entry?.example.id;
  redraw(element, [number, id, status, bench.queue.size, bench.table.open], () => [
    !bench.table.open && arrowButton(-1, "text", move, number === 1),
    number && [arrowButton(1, "text", move, number === bench.queue.size), h("b", `Text ${number}`)],
    number &&
      h("span.id.quiet", { title: `${id}\nAnyone can find it by this ID under All labels.` }, "ID ", h("bdi", id)),
    number && status && h("span.badge", status),
    number && edited && button("Discard draft", () => bench.revert(), { class: "plain discard" }),
    bench.table.open && h("b", tableTitle(bench)),
  ]);
}

/** @param {HTMLElement} element @param {Workbench} bench */
function drawProgress(element, { queue, data }) {
  const { total, waiting, disputed } = queue;
  const done = total - waiting - disputed;
  const toSettle = disputed ? `, ${formatted(disputed)} to settle` : "";
  const time = waiting && data.secondsEach ? `, ${timeLeft(waiting * data.secondsEach)}` : "";
  redraw(element, [total, done, toSettle, time], () => [
    h("progress", { value: done, max: total || 1, "aria-label": "Progress" }),
    `${formatted(done)} of ${formatted(total)} ${DONE[data.purpose] ?? "labelled"}${toSettle}${time}`,
  ]);
}

/** @param {HTMLElement} element @param {Workbench} bench */
function drawToRead(element, { data, table }) {
  const [one, many] = data.reviews ? ["flag", "flags"] : ["reply", "replies"];
  element.hidden = !data.toRead;
  const title = `${data.toRead} ${data.toRead === 1 ? one : many} to read`;
  redraw(element, title, () => button(title, () => table.show("Flagged"), { class: "to-read" }));
}

/** @param {HTMLElement} element @param {Workbench} bench */
function drawAlerts(element, bench) {
  const { refused, fault } = bench.outbox;
  /** @param {...unknown} parts */
  const alert = (...parts) => h("div.notice.error", { role: "alert" }, parts);
  redraw(element, [refused, fault], () => [
    fault && alert(h("span", `${fault} Your work is kept in this browser, and will be sent again.`)),
    refused.map((action) =>
      alert(
        h("span", action.number && h("b", `Text ${action.number}: `), action.refusal),
        action.label && button("Open my version", () => bench.recover(action)),
        button(action.kind === "save" ? "Discard it" : "Dismiss", () => bench.outbox.dismiss(action.key)),
      ),
    ),
  ]);
}

// Returns what a person should know before labelling this example, as a bold lead and the rest.
/** @param {Workbench} bench */
function introductionOf(bench) {
  const { data, state } = bench;
  const { saved, skipped, suggestion, confidence, elsewhere } = bench.entry;
  if (elsewhere && !saved)
    return [data.reviews ? "This one is with someone else." : bench.lockedReason, " You see it because it is flagged."];
  if (data.purpose === "audit" && skipped) return ["Skipped.", " Each skip makes the audit's score less certain."];
  if (data.purpose !== "review") return state.suggested && ["This is a suggestion.", " Check it before you save."];
  if (saved) return false;
  if (suggestion === null) return ["The model gave no usable answer.", " Label this one yourself."];
  const sure = confidence === null ? "" : `, with confidence ${confidence.toFixed(2)}`;
  return [
    `This is the prediction${sure}.`,
    bench.isEmpty(suggestion) ? " It marked nothing." : " Accept or correct it.",
  ];
}

/** @param {HTMLElement} element @param {Workbench} bench */
function drawNotices(element, bench) {
  const { entry } = bench;
  const introduction = introductionOf(bench);
  const { flag, rivals, doubt } = entry;
  /** @param {...unknown} parts */
  const words = (...parts) => h("span", { dir: "auto" }, parts);
  const loaded = rivals.map(({ label }) => same(label, bench.label));
  /** @param {Json} label @param {boolean} isLoaded */
  const load = (label, isLoaded) =>
    button(isLoaded ? "In the editor" : "Start from this", () => bench.change(label), { disabled: isLoaded });
  const doubted = doubt && [doubt, bench.label];
  redraw(element, [entry.example.id, flag, rivals, loaded, introduction, doubted, bench.composer.draft?.thread], () => [
    doubt && doubtNotices(bench, doubt),
    introduction && h("div.notice.model", words(h("b", introduction[0]), introduction[1])),
    rivals.length > 0 && h("div.notice", words(h("b", "People disagree."), " The label that you save settles it.")),
    rivals.map(({ author, label, summary }, index) =>
      h("div.notice", words(h("b", `${author}: `), summary), load(label, loaded[index])),
    ),
    flagNotices(bench),
  ]);
}

/** @param {HTMLElement} element @param {Workbench} bench */
function drawActions(element, bench) {
  const { editor, state, data } = bench;
  const { saved, skipped, elsewhere, has_gold: hasGold, doubt } = bench.entry;
  const [canUndo, canRedo] = [bench.undoStack.possible, state.history.redo.length > 0];
  const repeating = { class: "plain", "data-repeats": "" };
  const flagKey = usualThread(bench) === data.me ? "F" : "";
  const usualTitle = data.only ? "Save label" : bench.accepting ? "Accept and next" : "Save and next";
  const saveTitle = doubt ? keepTitle(bench, doubt) : usualTitle;
  const late = state.hasLateSuggestion;
  const inputs = [Boolean(saved), skipped, elsewhere, flagKey, hasGold, late, canUndo, canRedo, saveTitle, doubt];
  redraw(element, inputs, () => [
    button("Undo", () => bench.undoStack.undo(bench.repeatGuard.repeated), { ...repeating, disabled: !canUndo }),
    button("Redo", () => bench.stepHistory("redo"), { ...repeating, disabled: !canRedo }),
    !doubt && button("Flag", () => bench.composer.open(data.me), { key: flagKey, class: "plain" }),
    hasGold && button("Reveal gold", () => bench.reveal(), { class: "plain" }),
    late && button("Use suggestion", () => bench.takeSuggestion(), { class: "plain" }),
    h("span.spacer"),
    doubt && doubtActions(bench, doubt),
    !saved && !elsewhere && button(skipped ? "Put back" : "Skip", () => bench.skip(), { key: "S" }),
    !bench.lockedReason && editor.none && button(editor.none, () => bench.saveEmpty(), { key: "N" }),
    !bench.lockedReason && button(saveTitle, () => bench.save(), { key: "Enter", class: "primary" }),
  ]);
}

/** @param {HTMLElement} element @param {Workbench} bench */
function drawGuide(element, bench) {
  const { guidelines } = bench.data.spec;
  const vocabularies = Object.keys(bench.data.titles);
  const lists = vocabularies.map((vocabulary) => bench.terms(vocabulary));
  const coloured = vocabularies.indexOf(bench.data.markedWith);
  /** @type {(term: Term, style: string | false) => unknown} */
  const line = ({ name, definition }, style) =>
    definition && h("p", { dir: "auto", style }, h("span.name", name), " ", definition);
  redraw(element, [guidelines, lists], () => [
    h("h2", "Guidelines"),
    guidelines ? h("p", { dir: "auto" }, guidelines) : h("p.quiet", "None yet. An owner writes them on the Data page."),
    lists.map((terms, at) => terms.map((term, index) => line(term, at === coloured && colour(index)))),
  ]);
}

/** @param {Workbench} bench */
const legendOf = ({ editor, data }) =>
  [...editor.legend, ...COMMON_KEYS.slice(data.only ? 1 : 0)].map(([keys, meaning]) =>
    h("span", h("kbd", keys), meaning),
  );

/** @param {Workbench} bench */
function endingTitle({ queue: { disputed, total }, data }) {
  if (data.purpose === "suspects") return "You have been through every doubtful label";
  if (data.inATeam) return disputed ? "Only disputes wait for you" : "Nothing more for you to label";
  if (disputed) return "Only disputes are left";
  if (!total) return "Every text is skipped";
  return total === 1 ? "The text is labelled" : `All ${formatted(total)} texts are labelled`;
}

// Returns the tally of a check and the way on. The server counts, so this waits until it has every verdict.
/** @param {Workbench} bench */
function afterCheck({ data: { purpose, counts, canExport } }) {
  if (purpose !== "suspects" || counts["To review"]) return "";
  const next = canExport ? "Export, above, gives you the corrected file." : "An owner can export the corrected file.";
  return `${counted(counts.Kept, "label")} kept and ${formatted(counts.Replaced)} replaced. ${next}`;
}

// Draws the end of the queue, with whatever still needs another look.
/** @param {HTMLElement} element @param {Workbench} bench */
function drawEnding(element, bench) {
  const { queue, outbox, currentId, data } = bench;
  const loading = Boolean(currentId || queue.waiting || outbox.pending.some((action) => action.kind === "skip"));
  const [all, tally] = [endingTitle(bench), afterCheck(bench)];
  const unfinished = ["Flagged", "Disputed", "Skipped"].filter((only) => data.counts?.[only]);
  const titles = unfinished.map((only) => `See ${formatted(data.counts[only])} ${only.toLowerCase()}`);
  const canUndo = bench.undoStack.possible;
  redraw(element, [loading, all, tally, titles, canUndo], () => {
    if (loading) return h("p.quiet", "Fetching the next text…");
    return [
      h("b", all),
      tally !== "" && h("p", tally),
      h("p.quiet", `To change one, open ${tableTitle(bench)}.`),
      unfinished.map((only, index) => button(titles[index], () => bench.table.show(only))),
      canUndo && button("Undo", () => bench.undoStack.undo(bench.repeatGuard.repeated)),
    ];
  });
}

/** Returns the id and number of each example with a draft of a label or of a flag. @param {Workbench} bench */
function draftsOf({ state, composer, queue }) {
  const numbers = new Map([...composer.drafts, ...state.drafts].map(([id, { number }]) => [id, number]));
  const drafts = [...numbers].map(([id, number]) => ({ id, number: queue.withId(id)?.number ?? number }));
  return drafts.sort((one, other) => one.number - other.number);
}

/** @param {HTMLElement} element @param {Workbench} bench */
function drawSaving(element, bench) {
  const { pending, refused } = bench.outbox;
  const [unsaved, drafts] = [pending.length + refused.length, draftsOf(bench).length];
  const words = [unsaved && `${unsaved} unsaved`, drafts && counted(drafts, "draft")].filter(Boolean);
  element.classList.toggle("unsaved", words.length > 0);
  redraw(element, words, () => words.join(", ") || "All saved");
}

/** @param {HTMLElement} element @param {Workbench} bench */
function drawDrafts(element, bench) {
  const others = draftsOf(bench).filter(({ id }) => bench.table.open || id !== bench.currentId);
  const gone = others.filter(({ id }) => bench.missing.has(id));
  const listed = others.filter(({ id }) => !bench.missing.has(id));
  /** @param {{ id: string, number?: number }} draft */
  const name = ({ id, number }) => `Text ${number ?? id}`;
  redraw(element, [listed, gone], () => [
    listed.length > 0 &&
      h(
        "div.notice.drafts",
        { role: "group", "aria-label": "Drafts" },
        h("span", "Changed, but not saved:"),
        listed.slice(0, MOST_DRAFTS_LISTED).map((draft) => button(name(draft), () => bench.goTo(draft.id))),
        listed.length > MOST_DRAFTS_LISTED && `and ${listed.length - MOST_DRAFTS_LISTED} more`,
      ),
    gone.map((draft) =>
      h(
        "div.notice",
        h("span", `${name(draft)} is no longer yours to label, so its draft cannot be saved.`),
        button("Discard the draft", () => bench.forget(draft.id)),
      ),
    ),
  ]);
}
