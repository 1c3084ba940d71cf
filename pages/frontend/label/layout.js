// The workbench's elements, and which of them show: the editor, the table, or the end of the queue.

import { button, h } from "../shared/dom.js";
import { drawDrafts, drawSaving } from "./drafts.js";
import {
  drawActions,
  drawAlerts,
  drawEnding,
  drawGuide,
  drawNotices,
  drawPlace,
  drawProgress,
  drawToRead,
  legendOf,
} from "./panels.js";

/** @import { Workbench } from "./workbench.js" */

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
      toggle: button("All labels", () => bench.showTable(!table.open), { key: "L" }),
    };
    const card = h("div.card", {}, parts.notices, editor.main, parts.hint, parts.actions);
    const legend = h("div.legend.quiet", {}, legendOf(bench));
    const stage = h("div.stage", {}, card, h("div.aside", {}, editor.side, parts.guide, legend));
    this.parts = { ...parts, stage };
    const bar = h("div.bar", {}, parts.place, parts.toRead, parts.progress, parts.saving, parts.toggle);
    const body = [bar, parts.alerts, parts.drafts, stage, parts.ending, table.element, parts.spoken];
    this.element = h(data.only ? "div.bench.single" : "div.bench", { tabindex: -1, "data-focus-fallback": "" }, body);
  }

  // `opened` says that the example is a new one.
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
