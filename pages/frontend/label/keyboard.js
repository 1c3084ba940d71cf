// Routing key presses to the workbench, ahead of Streamlit's own shortcuts and other components'.

import { innerTarget } from "../shared/dom.js";
import { isComposing } from "../shared/repeat_guard.js";

/** @import { Workbench } from "./workbench.js" */

const TYPING = "input, textarea, select, [contenteditable], [role=dialog], [role=dialog] *";
const PRESSABLE = "button, a, summary";
// Holding one of these down repeats it. Holding any other must not label example after example.
const REPEATING = /^(Arrow|Page|Tab$|Ctrl\+[zy]$|[[\]{},.]$)/;

/** @param {KeyboardEvent} event */
export const isHeld = (key, event) => event.repeat && !REPEATING.test(key);

// "a", "Ctrl+z", "ArrowLeft". Letters go by their place on keyboards that have no Latin ones.
/** @param {KeyboardEvent} event */
function nameOf(event) {
  const foreign = /^\p{L}$/u.test(event.key) && !/^[a-z]$/i.test(event.key) && event.code.startsWith("Key");
  const key = foreign ? event.code.slice(3) : event.key;
  // Windows reports AltGr, which many keyboards need for brackets, as Ctrl and Alt.
  const command = (event.ctrlKey && !event.altKey) || event.metaKey;
  // Alt with a letter belongs to the browser's menus.
  const menu = event.altKey && /^[a-z]$/i.test(key);
  return (command ? "Ctrl+" : menu ? "Alt+" : "") + (key.length === 1 ? key.toLowerCase() : key);
}

// A field gets its own keys through its `onkey`. An embedded editor hears keys only while it has the focus.
/** @param {Workbench} bench */
export function listenForKeys(bench, signal) {
  const route = (event) => {
    const target = innerTarget(event);
    const inside = event.composedPath().includes(bench.element);
    if (!event.key || isComposing(event) || (!inside && bench.data.only)) return;
    const key = nameOf(event);
    const typing = target.matches(TYPING);
    const pressing = target.matches(PRESSABLE) && (key === "Enter" || key === " ");
    if (!inside && (typing || pressing)) return;
    bench.state.tick();
    let handled = false;
    if (typing && !key.startsWith("Page")) handled = target.onkey?.(key, event);
    else if (!pressing) handled = bench.key(key, event);
    if (handled) event.preventDefault();
    // A dialog around the editor still needs Tab and Escape.
    if (handled || (inside && key !== "Tab" && key !== "Escape")) event.stopPropagation();
  };
  window.addEventListener("keydown", route, { capture: true, signal });
  bench.element.addEventListener("pointerdown", () => bench.state.tick());
}
