// The workbench's parts for going through doubted labels: the label beside its suggestion, and the verdicts.

import { button, h, same } from "../shared/dom.js";

// The palettes and the editors leave this letter free.
export const REPLACE_KEY = "c";

/** Returns an entry's doubt as it stands once this label is saved.
 * @param {Doubt} doubt @param {Json} label @param {string} by @returns {Doubt} */
export const judged = (doubt, label, by) => ({ ...doubt, verdict: same(label, doubt.label) ? "kept" : "replaced", by });

/** Names what Enter does, which is to save whatever the editor holds. @param {Workbench} bench @param {Doubt} doubt */
export const keepTitle = (bench, doubt) => (same(bench.label, doubt.label) ? "Keep label" : "Save and next");

/** @param {Workbench} bench @param {Doubt} doubt */
export function doubtNotices(bench, doubt) {
  /** @type {(lead: string, words: string, label: Json, ...more: unknown[]) => unknown[]} */
  const row = (lead, words, label, ...more) => {
    const isLoaded = same(label, bench.label);
    const load = () => {
      bench.change(label);
      bench.focus();
    };
    return [
      h("span", { dir: "auto" }, h("b", `${lead}: `), words),
      more,
      button(isLoaded ? "In the editor" : "Start from this", load, { disabled: isLoaded }),
    ];
  };
  const score = h("span.quiet", { title: "From 0 to 1. Higher means likelier to be wrong." }, scoreOf(doubt));
  return [
    h("div.notice.doubted", row(doubt.verdict === "replaced" ? "Was" : "Label", doubt.label_words, doubt.label)),
    h("div.notice.model", row("Suggested", doubt.suggested_words, doubt.suggested, score)),
  ];
}

/** @param {Doubt} doubt */
const scoreOf = ({ score }) => (score > 0.99 ? "Doubt over 0.99" : `Doubt ${score.toFixed(2)}`);

/** @param {Workbench} bench @param {Doubt} doubt */
export function doubtActions(bench, doubt) {
  const takeBack = () => {
    const before = { doubt: { ...doubt, verdict: null, by: "" } };
    bench.send({ kind: "take back", saveKey: bench.entry.saved?.key, before });
    bench.focus();
  };
  return [
    doubt.by === bench.data.me && button("Take back", takeBack, { class: "plain" }),
    button("Replace", () => bench.saveAs(doubt.suggested), { key: REPLACE_KEY.toUpperCase() }),
  ];
}
