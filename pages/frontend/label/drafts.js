// What is not saved yet, and where it is: the status in the bar, and the list of drafts on other examples.

import { button, h, redraw } from "../shared/dom.js";

/** @import { Workbench } from "./workbench.js" */

const MOST_LISTED = 8;

// One `{ id, number }` for each example with a draft of a label or of a flag.
function draftsOf({ state, composer, queue }) {
  const kept = [...composer.drafts, ...state.drafts];
  const numbered = kept.map(([id, { number }]) => ({ id, number: queue.withId(id)?.number ?? number }));
  return [...new Map(numbered.map((draft) => [draft.id, draft])).values()].sort(
    (one, other) => one.number - other.number,
  );
}

/** @param {HTMLElement} element @param {Workbench} bench */
export function drawSaving(element, bench) {
  const { pending, refused } = bench.outbox;
  const [unsaved, drafts] = [pending.length + refused.length, draftsOf(bench).length];
  const words = [unsaved && `${unsaved} unsaved`, drafts && `${drafts} draft${drafts === 1 ? "" : "s"}`].filter(
    Boolean,
  );
  element.classList.toggle("unsaved", words.length > 0);
  redraw(element, words, () => words.join(", ") || "All saved");
}

/** @param {HTMLElement} element @param {Workbench} bench */
export function drawDrafts(element, bench) {
  const others = draftsOf(bench).filter(({ id }) => bench.table.open || id !== bench.at);
  const gone = others.filter(({ id }) => bench.gone.has(id));
  const listed = others.filter(({ id }) => !bench.gone.has(id));
  const name = ({ id, number }) => `Example ${number ?? id}`;
  redraw(element, [listed, gone], () => [
    listed.length > 0 &&
      h(
        "div.notice.drafts",
        { role: "group", "aria-label": "Drafts" },
        h("span", {}, "Changed, but not saved:"),
        listed.slice(0, MOST_LISTED).map((draft) => button(name(draft), () => bench.goTo(draft.id))),
        listed.length > MOST_LISTED && `and ${listed.length - MOST_LISTED} more`,
      ),
    gone.map((draft) =>
      h(
        "div.notice",
        {},
        h("span", {}, `${name(draft)} is no longer in your queue, so its draft cannot be saved.`),
        button("Discard the draft", () => bench.forget(draft.id)),
      ),
    ),
  ]);
}
