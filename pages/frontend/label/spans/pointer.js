// Marking by mouse and by touch. A drag or a click marks, a click on a mark selects it, and a handle moves an edge.

import { button, defined, h, redraw } from "../../shared/dom.js";
import { overlaps, withEdge } from "./marks.js";
import { spanning } from "./passage.js";

// How far a click may wander, and how far a drag may overshoot into the next word.
const SLACK = 3;
const FINGER_SLACK = 8;
// A touch this soon after the text moved is there to stop it.
const SCROLLING_MS = 100;

/** @param {SpanEditor} editor @param {PointerEvent} down */
export function startDrag(editor, down) {
  const { passage } = editor;
  const stop = () => {
    passage.element.onpointermove = passage.element.onpointerup = passage.element.onpointercancel = null;
    editor.highlight(null);
  };
  // A second finger means a pinch, or a palm on the glass.
  if (!down.isPrimary) return stop();
  if (down.button !== 0 || !passage.units(false).length) return;
  const finger = down.pointerType !== "mouse";
  // A browser moves a touch onto whatever is clickable nearby, so `down.target` may be a neighbouring mark.
  const root = editor.bench.component.parentElement;
  const target = /** @type {HTMLElement} */ (root.elementFromPoint(down.clientX, down.clientY) ?? down.target);
  const mark = editor.withId(target.closest(".mark")?.getAttribute("data-mark"));
  // A mouse shows a handle by hovering. A finger can see only those of the selected mark.
  const { piece, edge } = !finger || target.closest(".selected") ? target.dataset : {};
  const stopsScrolling = finger && down.timeStamp - editor.scrolledAt < SCROLLING_MS;

  /** @param {PointerEvent} event */
  const moved = (event) =>
    Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > (finger ? FINGER_SLACK : SLACK);
  /** @param {PointerEvent} event @param {PointerEvent} towards @param {PointerEvent} now */
  const unitAt = (event, towards, now) => {
    const fine = editor.tools.characters || now.altKey || now.ctrlKey || now.metaKey;
    const apart = towards.clientX - event.clientX;
    const inwards = Math.abs(apart) > 3 * SLACK ? Math.sign(apart) * (fine ? 1 : SLACK) : 0;
    // The page may have scrolled since the press.
    const scrolled = event === down ? passage.element.getBoundingClientRect().top - top : 0;
    return passage.underPointer({ clientX: event.clientX + inwards, clientY: event.clientY + scrolled }, fine);
  };
  const { top } = passage.element.getBoundingClientRect();
  /** @param {PointerEvent} event */
  const range = (event) => spanning(unitAt(down, event, event), unitAt(event, down, event));
  /** @param {PointerEvent} event */
  const resized = (event) => mark && withEdge(mark, Number(piece), Number(edge), unitAt(event, event, event));
  /** @param {PointerEvent} up */
  const joins = (up) => editor.canJoin && (up.shiftKey || editor.tools.joining);

  /** @param {PointerEvent} event */
  const markAt = (event) => {
    const id = root.elementFromPoint(event.clientX, event.clientY)?.closest(".mark")?.getAttribute("data-mark");
    return editor.withId(id) ?? editor.clickable.find((each) => overlaps(each, unitAt(event, event, event)));
  };

  /** @param {PointerEvent} up */
  const dragged = (up) => {
    const words = range(up);
    const from = mark ?? markAt(down);
    const onto = from && !edge && markAt(up);
    // A drag within one mark's words makes a mark inside it.
    if (from && onto && (mark || !overlaps(from, onto.fragments[0])) && editor.dragBetween(from, onto)) return;
    if (mark && edge) editor.replace(mark, resized(up));
    else if (!words) editor.select(null);
    else if (joins(up)) editor.join(words);
    // A double click that goes on into a drag means one mark, which its first click began.
    else if (editor.bench.repeatGuard.repeated && editor.latest && overlaps(editor.latest, words))
      editor.add(words, editor.latest);
    else editor.add(words);
  };
  /** @param {PointerEvent} up */
  const clicked = (up) => {
    const nearest = range(down);
    // A click in the margin, or after the end of a line, is on no word.
    const words = nearest && passage.touches(nearest, down, finger ? FINGER_SLACK : SLACK) ? nearest : null;
    const chosen = mark ?? (words && editor.clickable.find((each) => overlaps(each, words)));
    if (words && joins(up)) editor.join(words);
    else if (chosen) editor.clickOn(chosen);
    else if (!words) editor.select(null);
    else editor.add(words);
  };

  editor.cursor.hide();
  passage.element.setPointerCapture(down.pointerId);
  passage.element.onpointercancel = stop;
  passage.element.onpointermove = (event) =>
    editor.highlight(edge ? resized(event)?.fragments[Number(piece)] : range(event));
  passage.element.onpointerup = (up) => {
    stop();
    if (moved(up)) dragged(up);
    else if (!editor.bench.repeatGuard.repeated && !stopsScrolling) clicked(up);
  };
}

// Offers buttons for what a keyboard does with Alt, Shift and A. They show only where there is a touch screen.
export class TouchTools {
  element = h("div.touch", { role: "group", "aria-label": "Marking by touch" });
  characters = false;
  joining = false;

  /** @param {SpanEditor} editor */
  constructor(editor) {
    this.editor = editor;
  }

  reset() {
    this.characters = this.joining = false;
  }

  draw() {
    const { editor } = this;
    const disabled = !editor.latest;
    /** @param {string} text @param {"characters" | "joining"} name */
    const toggle = (text, name) => {
      const flip = () => {
        this[name] = !this[name];
        this.draw();
      };
      return button(text, flip, { "aria-pressed": `${this[name]}` });
    };
    redraw(this.element, [this.characters, this.joining, disabled], () => [
      toggle("Part of a word", "characters"),
      editor.canJoin && toggle("Join a piece", "joining"),
      button("Mark all repeats", () => editor.markRepeats(defined(editor.latest)), { disabled }),
      button("Remove mark", () => editor.remove(defined(editor.latest)), { disabled }),
    ]);
  }
}
