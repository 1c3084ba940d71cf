// The parts around the card: the filters with their counts, the list of notes, bulk actions and the grades so far.

import { h, redraw } from "../shared/dom.js";
import { ORIGINS } from "./card.js";
import { capital, namedButton } from "./controls.js";

/** @type {Record<string, string>} */
const STATES = { pending: "○", accepted: "✓", edited: "✎", rejected: "✕", stale: "!" };
/** @type {Record<string, string>} */
const SHORT_ORIGINS = { rule: "by rule", person: "by a person" };

export class Filters {
  /** @param {ReviewState} review */
  constructor(review) {
    this.review = review;
    this.states = h("div.bar", { role: "group", "aria-label": "State" });
    this.choices = h("div.bar");
    const attributes = { type: "search", placeholder: "Search", "aria-label": "Search the notes" };
    this.search = h("input", { ...attributes, oninput: ({ target }) => review.setFilter({ search: target.value }) });
    this.node = h("div.bar.filters", this.states, this.choices, this.search);
  }

  draw() {
    const { review } = this;
    const { filter, notes } = review;
    /** @param {Partial<NoteFilter>} change */
    const count = (change) => notes.filter((note) => review.passes(note, { ...filter, ...change })).length;
    /** @type {[string, number][]} */
    const states = ["", ...Object.keys(STATES)].map((state) => [state, count({ state })]);
    redraw(this.states, [states, filter.state], () =>
      states.map(([state, total]) => {
        const pressed = { class: "chip", "aria-pressed": String(filter.state === state) };
        const chip = namedButton(capital(state || "all"), () => review.setFilter({ state }), pressed);
        chip.append(" ", h("b", String(total)));
        return (state !== "stale" || total > 0 || filter.state === state) && chip;
      }),
    );
    /** @param {"kind" | "origin"} field @param {Record<string, string>} names */
    const options = (field, names = {}) =>
      [...new Set([...notes.map((note) => note[field]), filter[field]])]
        .filter(Boolean)
        .sort()
        .map((value) => [value, `${names[value] ?? value} (${count({ [field]: value })})`]);
    /** @type {[field: "kind" | "origin", title: string, options: string[][]][]} */
    const selects = [
      ["kind", "Kind of error", [["", "Any error"], ...options("kind")]],
      ["origin", "Origin", [["", "Any origin"], ...options("origin", ORIGINS)]],
    ];
    redraw(this.choices, [selects, filter.kind, filter.origin], () =>
      selects.map(([field, title, listed]) => {
        const items = listed.map(([value, text]) => h("option", { value, selected: value === filter[field] }, text));
        const select = h("select", { "aria-label": title, "data-name": field }, items);
        select.onchange = () => review.setFilter({ [field]: select.value });
        return select;
      }),
    );
    if (this.search.value !== filter.search) this.search.value = filter.search;
  }
}

export class List {
  #rows = new Map();

  /** @param {ReviewState} review */
  constructor(review) {
    this.review = review;
    this.rows = h("div.rows", { role: "listbox", "aria-label": "Notes", tabindex: 0 });
    this.bulk = h("div.bar.bulk");
    this.grades = h("div.tally", { role: "group", "aria-label": "Grades so far" });
    this.node = h("div.list", this.bulk, this.rows, this.grades);
  }

  draw() {
    const { shown, currentId, drafts } = this.review;
    const rows = shown.map((note) => this.#row(note, drafts.has(note.id)));
    const ids = shown.map(({ id }) => id);
    const rebuilt = redraw(this.rows, ids, () => rows);
    this.rows.hidden = !rows.length;
    const row = this.#rows.get(currentId);
    if (rebuilt || row !== this.current) {
      this.current?.setAttribute("aria-selected", "false");
      this.current = row;
      row?.setAttribute("aria-selected", "true");
      this.rows.setAttribute("aria-activedescendant", row?.isConnected ? row.id : "");
      row?.scrollIntoView({ block: "nearest" });
    }
    this.#drawBulk();
    this.#drawGrades();
  }

  /** @param {Note} note @param {boolean} drafted */
  #row({ id, state, kind, text, origin }, drafted) {
    if (!this.#rows.has(id)) {
      const onclick = () => this.review.go(id);
      this.#rows.set(id, h("div", { role: "option", id: `note-${id}`, "aria-selected": "false", onclick }));
    }
    const row = this.#rows.get(id);
    const details = [kind, SHORT_ORIGINS[origin], drafted && "draft open"];
    redraw(row, [state, text, details], () => [
      h(`span.sign.${state}`, { role: "img", "aria-label": state, title: capital(state) }, STATES[state]),
      h("span.line", { dir: "auto" }, text.slice(0, 120)),
      h("span.muted", details.filter(Boolean).join(" · ")),
    ]);
    return row;
  }

  #drawBulk() {
    const { review } = this;
    /** @type {[action: string, label: string, targets: () => Note[]][]} */
    const offers = review.filtered
      ? [
          ["accept", "Accept shown", () => review.shown.filter(({ state }) => !["accepted", "edited"].includes(state))],
          ["reject", "Reject shown", () => review.shown.filter(({ state }) => state !== "rejected")],
        ]
      : [["accept", "Accept all", () => review.notes.filter(({ state }) => state === "pending")]];
    const counts = offers.map(([, , targets]) => targets().length);
    const stale = review.notes.filter(({ state }) => state === "stale").length;
    const noneLeft = stale
      ? namedButton(`See ${stale} stale`, () => review.setFilter({ state: "stale" }))
      : "None pending";
    redraw(this.bulk, [counts, stale], () => [
      ...offers.map(([action, label, targets], index) => {
        const offer = namedButton(label, () => review.bulk(action, targets()), { disabled: !counts[index] });
        if (review.filtered) offer.append(" ", h("b", String(counts[index])));
        return offer;
      }),
      !review.filtered && h("span.muted", counts[0] ? `${counts[0]} pending` : noneLeft),
    ]);
  }

  #drawGrades() {
    const { notes, data } = this.review;
    /** @type {[string, number][]} */
    const counts = Object.keys(data.grades).map((name) => [name, notes.filter(({ grade }) => grade === name).length]);
    const total = counts.reduce((sum, [, count]) => sum + count, 0);
    this.grades.hidden = !total;
    redraw(this.grades, counts, () =>
      counts.flatMap(([name, count]) => {
        const share = `${Math.round((100 * count) / (total || 1))}%`;
        const bar = h("span.meter", h("span", { style: `width: ${share}` }));
        return [h("span", capital(name)), bar, h("span", `${count} (${share})`)];
      }),
    );
  }
}
