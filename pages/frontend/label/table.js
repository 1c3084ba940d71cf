// The searchable table of a batch. The server searches, and sends one page at a time.

import { button, h, redraw, same } from "../shared/dom.js";

const COLUMNS = { id: "ID", text: "Text", label: "Label", source: "Source", who: "Who", flag: "Flag" };

export class LabelTable {
  open = false;
  query = { search: "", only: "All", page: 0 };
  // Enter came before the server's answer to the search.
  #openFirst = false;

  /** @param {Workbench} bench */
  constructor(bench) {
    this.bench = bench;
    this.search = h("input", {
      type: "search",
      "aria-label": "Search the labels",
      oninput: () => this.#ask({ search: this.search.value }),
      onkey: (key, event) => this.key(key, event),
    });
    this.filters = h("div.filters", { role: "group", "aria-label": "Show" });
    this.rows = h("div.rows", { tabindex: 0, role: "group", "aria-label": "Labels" });
    this.bulk = h("div");
    this.pager = h("div.pager");
    this.element = h("div.table", {}, h("div.tools", {}, this.search, this.filters, this.bulk, this.pager), this.rows);
  }

  show(only) {
    this.search.value = "";
    this.query = { search: "", only, page: 0 };
    this.bench.showTable(true);
  }

  /** @param {KeyboardEvent} event */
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
        button([only, h("span.quiet", {}, ` ${count.toLocaleString("en")}`)], () => this.#ask({ only }), {
          "aria-pressed": `${only === this.query.only}`,
        }),
      ),
    );
    const automatic = this.query.only === "Flagged" && this.bench.data.automatic;
    this.bulk.hidden = !automatic;
    redraw(this.bulk, automatic, () =>
      button(`Clear ${automatic} from name changes`, () => this.bench.outbox.add({ kind: "clear automatic" })),
    );
    redraw(this.rows, table, () => {
      if (!table?.total) return h("p.quiet.nothing", {}, table ? "Nothing matches." : "Fetching the labels…");
      const head = ["No.", ...Object.values(COLUMNS)].map((title) => h("th", { scope: "col" }, title));
      return h(
        "table",
        {},
        h("thead", {}, h("tr", {}, head)),
        h(
          "tbody",
          {},
          table.rows.map((row) => this.#row(row)),
        ),
      );
    });
    if (this.#openFirst && same(this.bench.data.view.table, this.query)) {
      this.#openFirst = false;
      queueMicrotask(() => this.rows.querySelector("button")?.click());
    }
    const unlisted = `Search the first ${(counts.All - beyond).toLocaleString("en")} in the queue`;
    this.search.placeholder = beyond ? unlisted : "Search IDs, texts, labels, people and flags";
    const { start, total, page, rows = [] } = table ?? {};
    const turn = (text, name, step, disabled) =>
      button(text, () => this.#ask({ page: page + step }), {
        "aria-label": name,
        class: "arrow",
        "data-repeats": "",
        disabled,
      });
    redraw(
      this.pager,
      [start, total],
      () =>
        rows.length < total && [
          `${start + 1}–${start + rows.length} of ${total.toLocaleString("en")}`,
          turn("‹", "Previous page", -1, !start),
          turn("›", "Next page", 1, start + rows.length === total),
        ],
    );
  }

  #row(row) {
    return h(
      "tr",
      { onclick: () => this.bench.openRow(row.id) },
      h("td", {}, button(`${row.number}`, null, { class: "plain", "aria-label": `Open example ${row.number}` })),
      Object.keys(COLUMNS).map((name) => h(`td.${name}-cell`, { dir: "auto" }, row[name])),
    );
  }

  #ask(changes) {
    this.query = { ...this.query, page: 0, ...changes };
    this.#openFirst = false;
    this.bench.draw();
  }
}
