// The parts around the card: the filters with their counts, the list of cards, bulk actions and the grades so far.

import { counted, h, redraw } from "../shared/dom.js";
import { ORIGINS } from "./card.js";
import { capital, namedButton, STATES, stateSign, stateTitle } from "./controls.js";
import { effectOf } from "./evidence.js";
import { cardOf } from "./grouping.js";

/** @type {Record<string, string>} */
const SHORT_ORIGINS = { rule: "from a template", person: "by a person" };

export class Filters {
  /** @param {ReviewState} review */
  constructor(review) {
    this.review = review;
    this.states = h("div.bar", { role: "group", "aria-label": "State" });
    this.choices = h("div.bar");
    const attributes = { type: "search", placeholder: "Search", "aria-label": "Search the notes" };
    this.search = h("input", { ...attributes, oninput: ({ target }) => review.setFilter({ search: target.value }) });
    const title = "See what each card fixes and breaks on your other labels, and put the best first";
    this.tryAll = namedButton("Try all cards…", () => review.tryAll(), { class: "quiet", title });
    this.node = h("div.bar.filters", h("span.muted", "Cards"), this.states, this.tryAll, this.choices, this.search);
  }

  draw() {
    const { review } = this;
    const { filter, cards } = review;
    /** @param {Partial<NoteFilter>} change */
    const count = (change) => cards.filter((card) => review.passes(card, { ...filter, ...change })).length;
    /** @type {[string, number][]} */
    const states = ["", ...Object.keys(STATES), "marked"].map((state) => [state, count({ state })]);
    redraw(this.states, [states, filter.state], () =>
      states.map(([state, total]) => {
        const pressed = { class: "chip", "aria-pressed": String(filter.state === state) };
        const chip = namedButton(stateTitle(state), () => review.setFilter({ state }), pressed);
        chip.append(" ", h("b", String(total)));
        return (!["stale", "marked"].includes(state) || total > 0 || filter.state === state) && chip;
      }),
    );
    /** @param {"kind" | "origin"} field @param {Record<string, string>} names */
    const options = (field, names = {}) =>
      [...new Set([...cards.map((card) => card[field]), filter[field]])]
        .filter(Boolean)
        .sort()
        .map((value) => [value, `${names[value] ?? value} (${count({ [field]: value })})`]);
    /** @type {[field: "kind" | "origin", title: string, options: string[][]][]} */
    const selects = [
      ["kind", "Kind of mistake", [["", "Any mistake"], ...options("kind")]],
      ["origin", "Author", [["", "Any author"], ...options("origin", ORIGINS)]],
    ];
    redraw(this.choices, [selects, filter.kind, filter.origin], () =>
      selects.map(([field, title, listed]) => {
        const items = listed.map(([value, text]) => h("option", { value, selected: value === filter[field] }, text));
        const select = h("select", { "aria-label": title, "data-name": field }, items);
        select.onchange = () => review.setFilter({ [field]: select.value });
        return select;
      }),
    );
    // A filter that is in force stays in sight.
    this.choices.hidden = !(review.data.advanced || filter.kind || filter.origin);
    this.tryAll.disabled = !review.data.canTryAll;
    if (this.search.value !== filter.search) this.search.value = filter.search;
  }
}

export class List {
  #rows = new Map();
  #headings = new Map();

  /** @param {ReviewState} review */
  constructor(review) {
    this.review = review;
    this.rows = h("div.rows", { role: "listbox", "aria-label": "Notes", tabindex: 0 });
    this.bulk = h("div.bar.bulk");
    this.grades = h("div.tally", { role: "group", "aria-label": "Grades so far" });
    this.node = h("div.list", this.bulk, this.rows, this.grades);
  }

  draw() {
    const { shown, note } = this.review;
    const rows = shown.flatMap((card) => [...this.#heading(card), this.#row(card)]);
    const ids = shown.map(({ id, members, group }) => [id, members.length, group.length]);
    const rebuilt = redraw(this.rows, ids, () => rows);
    this.rows.hidden = !rows.length;
    const row = this.#rows.get(note?.id);
    if (rebuilt || row !== this.current) {
      this.current?.setAttribute("aria-selected", "false");
      this.current = row;
      row?.setAttribute("aria-selected", "true");
      this.rows.setAttribute("aria-activedescendant", row?.isConnected ? row.id : "");
      if (row?.previousElementSibling?.matches(".heading"))
        row.previousElementSibling.scrollIntoView({ block: "nearest" });
      row?.scrollIntoView({ block: "nearest" });
    }
    this.#drawBulk();
    this.#drawGrades();
  }

  // Returns the row that stands for an open card above its first note, or none. A click on it closes the card.
  /** @param {NoteCard} card */
  #heading({ id, members, group }) {
    if (members.length === group.length || id !== group[0].id) return [];
    if (!this.#headings.has(id)) {
      const onclick = () => {
        this.review.go(id);
        this.review.open();
      };
      // The keys pass over it, and a screen reader hears the card's place with each note.
      this.#headings.set(id, h("div.heading", { "aria-hidden": "true", title: "Show as one card", onclick }));
    }
    const [heading, { state, text, kind }] = [this.#headings.get(id), cardOf(group)];
    redraw(heading, [state, text, group.length], () => [
      stateSign(state),
      h("span.line", { dir: "auto" }, text.slice(0, 120)),
      h("span.muted", `▾ ${counted(group.length, "mistake")} · ${kind}`),
    ]);
    return [heading];
  }

  /** @param {NoteCard} card */
  #row(card) {
    const { id, state, kind, text, excerpt, origin, members, group, contradicts } = card;
    if (!this.#rows.has(id)) {
      const onclick = () => this.review.go(id);
      this.#rows.set(id, h("div", { role: "option", id: `note-${id}`, "aria-selected": "false", onclick }));
    }
    const row = this.#rows.get(id);
    const [inGroup, effect] = [members.length < group.length, effectOf(card)];
    const details = [
      contradicts.length > 0 && stateTitle("marked"),
      !inGroup && effect?.tried && `fixes ${effect.fixes}, breaks ${effect.breaks}`,
      members.length > 1 && counted(members.length, "mistake"),
      kind,
      !card.convention && SHORT_ORIGINS[origin],
      this.review.draftOn(card) && "draft open",
    ];
    row.classList.toggle("member", inGroup);
    redraw(row, [state, text, details, inGroup], () => [
      stateSign(state),
      h("span.line", { dir: "auto" }, (inGroup ? excerpt.remark : text).slice(0, 120)),
      h("span.muted", details.filter(Boolean).join(" · ")),
    ]);
    return row;
  }

  #drawBulk() {
    const { review } = this;
    /** @param {string[]} states */
    const without = (states) =>
      review.cards.filter((card) => review.passes(card, review.filter) && !states.includes(card.state));
    /** @param {NoteCard[]} cards */
    const unmarked = (cards) => cards.filter(({ contradicts }) => !contradicts.length);
    const pending = () => review.cards.filter(({ state }) => state === "pending");
    /** @type {[action: string, label: string, targets: () => NoteCard[]][]} */
    const offers = review.filtered
      ? [
          ["accept", "Accept shown", () => unmarked(without(["accepted", "edited"]))],
          ["reject", "Reject shown", () => without(["rejected"])],
        ]
      : [["accept", "Accept all", () => unmarked(pending())]];
    const counts = offers.map(([, , targets]) => targets().length);
    /** @type {[string, number][]} */
    const left = [
      ["marked", pending().length - unmarked(pending()).length],
      ["stale", review.cards.filter(({ state }) => state === "stale").length],
    ];
    const [state, count] = left.find(([, total]) => total) ?? ["", 0];
    const noneLeft = state
      ? namedButton(`See the other ${counted(count, "card")}`, () => review.setFilter({ state }))
      : "All reviewed";
    const spared = left[0][1] ? `, but not ${left[0][1]} in conflict` : "";
    redraw(this.bulk, [counts, left, review.filtered], () => [
      ...offers.map(([action, label, targets], index) => {
        const apply = () => review.bulk(action, targets());
        const offer = namedButton(label, apply, { disabled: !counts[index] });
        if (review.filtered) offer.append(" ", h("b", String(counts[index])));
        return offer;
      }),
      !review.filtered && h("span.muted", counts[0] ? `${counted(counts[0], "card")}${spared}` : noneLeft),
    ]);
  }

  #drawGrades() {
    const { cards, data } = this.review;
    /** @type {[string, number][]} */
    const counts = Object.keys(data.grades).map((name) => [name, cards.filter(({ grade }) => grade === name).length]);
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
