// A text area sends its text only when it is left, or on Ctrl+Enter. This presses that at each pause in typing.

const PAUSE_MS = 800;
let timer = 0;

/** @param {{ target: EventTarget | null, isComposing?: boolean }} event */
function typed({ target, isComposing }) {
  if (!(target instanceof Element && target.matches(".st-key-autosaving textarea"))) return;
  clearTimeout(timer);
  const press = new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true, bubbles: true });
  if (!isComposing) timer = setTimeout(() => target.dispatchEvent(press), PAUSE_MS);
}

export default function () {
  document.addEventListener("input", typed);
  // The typing may have begun before this script arrived.
  typed({ target: document.activeElement });
}
