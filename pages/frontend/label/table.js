// The searchable table of a batch. The server searches, and sends one page at a time.

import { arrowButton, button, counted, formatted, h, redraw, same } from "../shared/dom.js";

export class LabelTable {
  open = false;
  query = { search: "", only: "All", page: 0 };
  // Whether Enter came before the server's answer to the search.
  #openFirst = false;

  /** @param {Workbench} bench */
  constructor(bench) {
    this.bench = bench;
    this.search = h("input", {
      type: "search",
      "aria-label": "Search the labels",
      oninput: ({ target }) => this.#ask({ search: target.value }),
      onkey: (key, event) => this.key(key, event),
    });
    this.filters = h("div.filters", { role: "group", "aria-label": "Show" });
    this.rows = h("div.rows", { tabindex: 0, role: "group", "aria-label": "Labels" });
    this.bulk = h("div");
    this.pager = h("div.pager");
    this.element = h("div.table", h("div.tools", this.search, this.filters, this.bulk, this.pager), this.rows);
  }

  /** @param {string} only */
  show(only) {
    this.search.value = "";
    this.query = { search: "", only, page: 0 };
    this.bench.showTable(true);
  }

  /** @param {string} key @param {KeyboardEvent} event */
  key(key, event) {
    this.#openFirst = false;
    const links = [...this.rows.querySelectorAll("button")];
    const at = links.findIndex((link) => link.matches(":focus"));
    if (key === "Escape") this.bench.showTable(false);
    else if (key === "Ctrl+z" && !event.shiftKey && !(this.search.matches(":focus") && this.search.value))
      this.bench.undoStack.undo(event.repeat);
    else if (key === "ArrowDown") links[at + 1]?.focus();
    else if (key === "ArrowUp") (links[at - 1] ?? this.search).focus();
    else if (key !== "Enter") return false;
    else if (same(this.bench.data.view.table, this.query)) links[0]?.click();
    else this.#openFirst = true;
    return true;
  }

  draw() {
    const { counts, table, beyond } = this.bench.data;
    redraw(this.filters, [counts, this.query.only], () =>
      Object.entries(counts).map(([only, count]) =>
        button([only, h("span.quiet", ` ${formatted(count)}`)], () => this.#ask({ only }), {
          "aria-pressed": `${only === this.query.only}`,
        }),
      ),
    );
    const automatic = this.query.only === "Flagged" && this.bench.data.automatic;
    this.bulk.hidden = !automatic;
    redraw(this.bulk, automatic, () =>
      button(`Clear ${counted(automatic, "flag")} from name changes`, () =>
        this.bench.outbox.add({ kind: "clear automatic" }),
      ),
    );
    redraw(this.rows, table, () => {
      if (!table?.total) return h("p.quiet.nothing", table ? "Nothing matches." : "Fetching the labels…");
      const head = ["No.", ...Object.values(this.#columns)].map((title) => h("th", { scope: "col" }, title));
      const body = h("tbody", table.rows.map(this.#row, this));
      return h("table", h("thead", h("tr", head)), body);
    });
    if (this.#openFirst && same(this.bench.data.view.table, this.query)) {
      this.#openFirst = false;
      queueMicrotask(() => this.rows.querySelector("button")?.click());
    }
    const unlisted = `Search the first ${formatted(counts.All - beyond)} texts`;
    this.search.placeholder = beyond ? unlisted : "Search IDs, texts, labels, people and flags";
    const { start, total, page, rows = [] } = table ?? {};
    /** @param {number} step */
    const move = (step) => this.#ask({ page: page + step });
    redraw(this.pager, [start, total], () => {
      if (!table || rows.length >= total) return null;
      const range = `${start + 1}–${start + rows.length} of ${formatted(total)}`;
      const isLast = start + rows.length === total;
      return [range, arrowButton(-1, "page", move, !start), arrowButton(1, "page", move, isLast)];
    });
  }

  /** @returns {Record<string, string>} */
  get #columns() {
    return Object.fromEntries(this.bench.data.columns);
  }

  /** @param {Json} row */
  #row(row) {
    return h(
      "tr",
      { onclick: () => this.bench.openRow(row.id) },
      h("td", button(`${row.number}`, null, { class: "plain", "aria-label": `Open text ${row.number}` })),
      Object.keys(this.#columns).map((name) => h(`td.${name}-cell`, { dir: "auto" }, row[name])),
    );
  }

  /** @param {object} changes */
  #ask(changes) {
    this.query = { ...this.query, page: 0, ...changes };
    this.#openFirst = false;
    this.bench.draw();
  }
}
