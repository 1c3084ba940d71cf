// The pointer over a passage: drag or click to mark, click a mark to select it, drag a handle to move an edge.
import { overlaps, withEdge } from "./marks.js";
import { spanning } from "./passage.js";

// How far a click may wander, and how far a drag may overshoot into the next word.
const SLACK = 3;

export function startDrag(editor, down) {
  const { passage } = editor;
  if (down.button !== 0 || !passage.units(false).length) return;
  const mark = editor.withId(down.target.closest(".mark")?.dataset.mark);
  const { piece, edge } = down.target.dataset;
  const moved = (event) => Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > SLACK;
  const unitAt = (event, towards, now) => {
    const fine = now.altKey || now.ctrlKey || now.metaKey;
    const apart = towards.clientX - event.clientX;
    const inwards = Math.abs(apart) > 3 * SLACK ? Math.sign(apart) * (fine ? 1 : SLACK) : 0;
    // The page may have scrolled since the press.
    const scrolled = event === down ? passage.element.getBoundingClientRect().top - top : 0;
    return passage.underPointer({ clientX: event.clientX + inwards, clientY: event.clientY + scrolled }, fine);
  };
  const { top } = passage.element.getBoundingClientRect();
  const range = (event) => spanning(unitAt(down, event, event), unitAt(event, down, event));
  const resized = (event) => withEdge(mark, +piece, +edge, unitAt(event, event, event));

  const stop = () => {
    passage.element.onpointermove = passage.element.onpointerup = passage.element.onpointercancel = null;
    editor.highlight(null);
  };
  editor.cursor.hide();
  passage.element.setPointerCapture(down.pointerId);
  passage.element.onpointercancel = stop;
  passage.element.onpointermove = (event) => editor.highlight(edge ? resized(event)?.fragments[piece] : range(event));
  passage.element.onpointerup = (up) => {
    stop();
    const words = range(up);
    if (edge && moved(up)) return editor.replace(mark, resized(up));
    if (words && up.shiftKey && editor.join) return editor.join(words);
    const clicked = !moved(up) && (mark ?? (words && editor.clickable.find((each) => overlaps(each, words))));
    if (clicked || !words) editor.select(clicked);
    else editor.add(words);
  };
}
