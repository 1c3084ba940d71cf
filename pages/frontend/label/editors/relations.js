// The editor for relations: mark entities, then link one to another. Links read as triples beside the text.

import { button, defined, h } from "../../shared/dom.js";
import { byPlace, idOf } from "../spans/marks.js";
import { SpanEditor } from "../spans/span_editor.js";
import { workbenchFor } from "../workbench.js";
import { Palette, renamedName } from "./parts.js";

/** @typedef {{ head: Mark, type: string, tail: Mark }} Link */

/** @param {Link} link */
const linkId = ({ head, type, tail }) => JSON.stringify([idOf(head), type, idOf(tail)]);
/** @param {Link} link @returns {Link} */
const reversed = ({ head, type, tail }) => ({ head: tail, type, tail: head });
/** @param {string} one @param {string} other */
const byName = (one, other) => Number(one > other) - Number(one < other);
// The way that each key goes through the entities while a link waits for its tail.
/** @type {Record<string, number>} */
const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

class RelationEditor extends SpanEditor {
  none = "No entities";
  empty = { entities: [], relations: [] };
  // These are ids: of the link last made or touched, and of the ends of one that is being made by keyboard.
  #latestLink = "";
  #linkIsSelected = false;
  /** @type {{ head: string, tail: string } | null} */
  #pending = null;

  /** @param {Workbench} bench */
  constructor(bench) {
    super(bench, "labels");
    this.legend.push(["K", "start a link"], ["J", "select a link"], ["D", "reverse a link"]);
    this.types = new Palette(bench, "relations", (type) => this.#applyType(type));
    this.types.element.classList.add("link-types");
    this.palette.element.classList.add("entity-types");
    this.palette.element.after(this.types.element);
    this.prompt = h("div.prompt.quiet");
    this.sheet.before(this.prompt);
    this.main.classList.add("relations");
    this.side.classList.add("triples");
  }

  /** @returns {RelationLabel} */
  get #label() {
    return this.bench.label ?? this.empty;
  }

  get marks() {
    return this.#label.entities.map(({ start, end, type }) => ({ name: type, fragments: [[start, end]], group: 0 }));
  }

  /** @returns {Link[]} */
  get links() {
    const { marks } = this;
    return this.#label.relations.map(({ head, tail, type }) => ({ head: marks[head], type, tail: marks[tail] }));
  }

  /** A link follows an entity that changes, and goes with one that is removed.
   * @param {Mark[]} marks @param {(mark: Mark) => Mark} successor */
  labelFrom(marks, successor) {
    const moved = this.links.map(({ head, type, tail }) => ({ head: successor(head), type, tail: successor(tail) }));
    return this.#labelOf(marks, moved);
  }

  /** Builds a label in the server's order, so that one which has not changed is seen not to have.
   * @param {Mark[]} marks @param {Link[]} links @returns {RelationLabel} */
  #labelOf(marks, links) {
    const entities = marks
      .map((mark) => ({ mark, start: mark.fragments[0][0], end: mark.fragments[0][1] }))
      .sort((one, other) => one.start - other.start || one.end - other.end || byName(one.mark.name, other.mark.name));
    const places = new Map(entities.map(({ mark }, at) => [idOf(mark), at]));
    const relations = [...new Map(links.map((link) => [linkId(link), link])).values()]
      .map(({ head, type, tail }) => ({ head: places.get(idOf(head)) ?? -1, tail: places.get(idOf(tail)) ?? -1, type }))
      .filter(({ head, tail }) => head >= 0 && tail >= 0)
      .sort((one, other) => one.head - other.head || one.tail - other.tail || byName(one.type, other.type));
    return {
      entities: entities.map(({ mark, start, end }) => ({ start, end, type: mark.name, text: this.textOf(mark) })),
      relations,
    };
  }

  /** @param {RelationLabel} label @param {Renames} renames */
  renamed(label, { labels, relations }) {
    return {
      entities: label.entities.map((each) => ({ ...each, type: renamedName(each.type, labels) })),
      relations: label.relations.map((each) => ({ ...each, type: renamedName(each.type, relations) })),
    };
  }

  /** @param {Mark} mark */
  stateOf(mark) {
    const shown = this.#waiting ?? this.#selectedLink;
    if (shown && idOf(mark) === idOf(shown.head)) return "head";
    return shown && idOf(mark) === idOf(shown.tail) ? "tail" : super.stateOf(mark);
  }

  get sideState() {
    return [this.#linkIsSelected && this.#latestLink, this.bench.terms("relations")];
  }

  get problem() {
    if (this.#waiting) return "Choose a relation type to finish the link, or press Esc.";
    const broken = this.links.find((link) => !this.#fits(link));
    return broken ? `${this.#limits(broken.type)} Change or remove “${this.#inWords(broken)}”.` : super.problem;
  }

  /** @param {Example} example */
  open(example) {
    [this.#latestLink, this.#linkIsSelected, this.#pending] = ["", false, null];
    super.open(example);
  }

  draw() {
    const link = this.#selectedLink;
    this.types.draw(link?.type ?? this.types.active);
    this.main.classList.toggle("linking", Boolean(this.#waiting ?? link));
    this.prompt.textContent = this.#nextStep;
    super.draw();
  }

  /** @param {Mark | null | undefined} mark */
  select(mark) {
    [this.#linkIsSelected, this.#pending] = [false, null];
    super.select(mark);
  }

  /** @param {Span} range @param {Mark} [insteadOf] */
  add(range, insteadOf) {
    [this.#latestLink, this.#linkIsSelected, this.#pending] = ["", false, null];
    super.add(range, insteadOf);
  }

  /** A click on a second entity links the first to it. @param {Mark} mark */
  clickOn(mark) {
    const head = this.#waiting?.head ?? this.selected;
    if (!head) this.select(mark);
    else if (!this.dragBetween(head, mark)) this.select(null);
  }

  // The chosen type is used if it can link the two. If not, another is, and failing that the other direction.
  /** @param {Mark} head @param {Mark} tail */
  dragBetween(head, tail) {
    if (idOf(head) === idOf(tail)) return false;
    if (!this.#hasTypes()) return true;
    const forwards = [this.types.active, ...this.types.names].map((type) => ({ head, type, tail }));
    const link = [...forwards, ...forwards.map(reversed)].find((each) => this.#fits(each));
    if (link) this.#putLink(link);
    else {
      this.select(tail);
      this.bench.showHint(`No relation type links ${head.name} and ${tail.name}.`);
    }
    return true;
  }

  /** @param {string} key @param {KeyboardEvent} event */
  key(key, event) {
    const [waiting, link] = [this.#waiting, this.#selectedLink];
    if (waiting) return this.#keyWhileLinking(key, event, waiting);
    const latest = this.links.find((each) => linkId(each) === this.#latestLink);
    if (key === "k") this.#startLink();
    else if (key === "j" && this.links.length) this.#selectNextLink(event.shiftKey ? -1 : 1);
    else if (key === "d" && latest) this.#changeLink(latest, reversed(latest));
    else if (link && ["x", "Delete", "Backspace"].includes(key)) this.#removeLink(link);
    else if (link && key === "Escape") this.select(null);
    // While a link is selected, no name's key may reach an entity.
    else if (link && !/^(Arrow|Home$|End$|m$)/.test(key)) return this.types.key(key);
    else return super.key(key, event);
    return true;
  }

  list() {
    const links = this.links.map((link) => this.#linkRow(link));
    const entities = this.rows(this.marks);
    return [
      h("h2", "Relations"),
      links.length ? links : h("p.quiet", "None yet."),
      h("h2", "Entities"),
      entities.length ? entities : h("p.quiet", "None yet."),
    ];
  }

  /** @param {Link} link */
  #linkRow(link) {
    /** @param {Mark} mark */
    const end = (mark) => h("bdi.name", { style: this.palette.colourOf(mark.name) }, this.textOf(mark));
    const [words, pressed] = [this.#inWords(link), this.#linkIsSelected && linkId(link) === this.#latestLink];
    const parts = [end(link.head), " ", h("span.link-type", h("bdi", link.type), " →"), " ", end(link.tail)];
    const turn = { "aria-label": `Reverse ${words}`, title: "Reverse", tabindex: -1 };
    return h(
      this.#fits(link) ? "div.row.link" : "div.row.link.broken",
      button(parts, () => this.#selectLink(pressed ? null : link), { "aria-pressed": `${pressed}`, tabindex: -1 }),
      this.#fits(reversed(link)) && button("⇄", () => this.#changeLink(link, reversed(link)), turn),
      button("×", () => this.#removeLink(link), { "aria-label": `Remove ${words}`, tabindex: -1 }),
    );
  }

  get #selectedLink() {
    return this.#linkIsSelected ? this.links.find((link) => linkId(link) === this.#latestLink) : undefined;
  }

  // Returns the link that the keyboard is making, unless an undo has taken one of its entities.
  get #waiting() {
    const [head, tail] = [this.withId(this.#pending?.head), this.withId(this.#pending?.tail)];
    return head && tail ? { head, type: this.types.active, tail } : undefined;
  }

  get #nextStep() {
    const [waiting, link, head] = [this.#waiting, this.#selectedLink, this.selected];
    if (waiting) {
      const ends = `“${this.textOf(waiting.head)}” to “${this.textOf(waiting.tail)}”`;
      return `From ${ends}: press a relation type’s number. ← → change the entity, and Esc cancels.`;
    }
    if (link) return `Choose another relation type for “${this.#inWords(link)}”, or reverse or remove it.`;
    if (head) return `Now choose the entity to link “${this.textOf(head)}” to.`;
    return this.marks.length < 2
      ? "Mark the entities first: choose a type, then drag over the words."
      : "To link two entities, choose one and then the other.";
  }

  /** @param {Link} link */
  #inWords({ head, type, tail }) {
    return `${this.textOf(head)} ${type} ${this.textOf(tail)}`;
  }

  /** @param {string} type */
  #termOf(type) {
    return this.bench.terms("relations").find((term) => term.name === type);
  }

  /** @param {Link} link */
  #fits({ head, type, tail }) {
    const { heads, tails } = this.#termOf(type) ?? {};
    return (heads?.includes(head.name) ?? true) && (tails?.includes(tail.name) ?? true);
  }

  /** @param {string} type */
  #limits(type) {
    const { heads, tails } = this.#termOf(type) ?? {};
    const [from, to] = [heads, tails].map((names) => names?.join(" or ") ?? "any entity");
    return `“${type}” links only from ${from} to ${to}.`;
  }

  #hasTypes() {
    if (this.types.names.length) return true;
    this.bench.showHint("There is no relation type yet. Type a name for one.");
    this.types.field.focus();
    return false;
  }

  /** Returns the entities that some type links with this one, in either direction. @param {Mark} head */
  #partners(head) {
    /** @param {Link} link */
    const fits = (link) => this.#fits(link) || this.#fits(reversed(link));
    return this.marks
      .toSorted(byPlace)
      .filter((tail) => idOf(tail) !== idOf(head) && this.types.names.some((type) => fits({ head, type, tail })));
  }

  // The tail that is offered first is the next entity in the text, or else the one before.
  #startLink() {
    const head = this.#selectedLink?.head ?? this.target;
    if (!head) return this.bench.showHint("Select the entity to link from first. M goes through them.");
    if (!this.#hasTypes()) return;
    const partners = this.#partners(head);
    const tail = partners.find((each) => byPlace(each, head) > 0) ?? partners.at(-1);
    if (!tail) return this.bench.showHint(`There is no entity that “${this.textOf(head)}” can be linked to.`);
    this.cursor.hide();
    this.select(head);
    this.#offer(head, tail);
  }

  /** @param {Mark} head @param {Mark} tail */
  #offer(head, tail) {
    this.#pending = { head: idOf(head), tail: idOf(tail) };
    this.bench.showHint("");
    this.draw();
    this.sheet.querySelector(".tail .tint")?.scrollIntoView({ block: "nearest" });
    this.bench.announce(this.#nextStep);
  }

  /** @param {string} key @param {KeyboardEvent} event @param {Link} link */
  #keyWhileLinking(key, event, { head, type, tail }) {
    const flipped = this.passage.rightToLeft && /Left|Right/.test(key);
    const step = key === "m" || key === "k" ? (event.shiftKey ? -1 : 1) : STEPS[key] * (flipped ? -1 : 1);
    if (step) {
      const partners = this.#partners(head);
      const at = partners.findIndex((each) => idOf(each) === idOf(tail));
      this.#offer(head, partners.at((at + step) % partners.length) ?? tail);
    } else if (key === "d") this.#offer(tail, head);
    else if (key === " ") this.#applyType(type);
    else if (key === "Escape") {
      this.bench.showHint("");
      this.select(head);
    } else return this.types.key(key);
    return true;
  }

  /** A type that fits only the other way round turns the link. @param {string} type */
  #applyType(type) {
    const [waiting, selected] = [this.#waiting, this.#selectedLink];
    const given = waiting ?? selected;
    if (!given) return this.draw();
    const link = [{ ...given, type }, reversed({ ...given, type })].find((each) => this.#fits(each));
    if (link) this.#putLink(link, waiting ? undefined : selected);
    else this.bench.showHint(this.#limits(type));
  }

  /** @param {Link} link @param {Link} changed */
  #changeLink(link, changed) {
    if (this.#fits(changed)) this.#putLink(changed, link);
    else this.bench.showHint(this.#limits(changed.type));
  }

  /** @param {Link} link @param {Link} [insteadOf] */
  #putLink(link, insteadOf) {
    const others = this.links.filter((each) => !insteadOf || linkId(each) !== linkId(insteadOf));
    // The head stays the latest entity, so that K starts another link from it.
    this.select(this.withId(idOf(this.#waiting?.head ?? link.head)));
    this.select(null);
    this.#latestLink = linkId(link);
    this.bench.change(this.#labelOf(this.marks, [...others, link]));
    this.bench.announce(this.#inWords(link));
    this.#showRow(link);
  }

  /** @param {Link} link */
  #removeLink(link) {
    const others = this.links.filter((each) => linkId(each) !== linkId(link));
    this.select(null);
    // A second X must not fall on an entity.
    this.forgetLatest();
    this.bench.change(this.#labelOf(this.marks, others));
    this.bench.announce("Removed");
  }

  /** @param {Link | null} link */
  #selectLink(link) {
    this.cursor.hide();
    this.select(null);
    if (!link) return;
    [this.#latestLink, this.#linkIsSelected] = [linkId(link), true];
    this.draw();
    this.sheet.querySelector(".head .tint")?.scrollIntoView({ block: "nearest" });
    this.#showRow(link);
    this.bench.announce(this.#inWords(link));
  }

  /** The first press takes the latest link. @param {number} step */
  #selectNextLink(step) {
    const { links } = this;
    const at = links.findIndex((link) => linkId(link) === this.#latestLink);
    const next = at < 0 ? Math.min(step, 0) : this.#linkIsSelected ? (at + step) % links.length : at;
    this.#selectLink(defined(links.at(next)));
  }

  /** @param {Link} link */
  #showRow(link) {
    const at = this.links.findIndex((each) => linkId(each) === linkId(link));
    this.side.querySelectorAll(".link")[at]?.scrollIntoView({ block: "nearest" });
  }
}

export default workbenchFor(RelationEditor);
