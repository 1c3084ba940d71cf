// Lets a person go on working while the server is away.
//
// Streamlit's "Connection error" box takes the focus in the middle of a word, and the next letters would be lost
// or taken as commands. Our components keep their work in the browser, so they close it and say so themselves.

// Calls `onChange` with true when the box appears, and with false when the server is back.
/** @param {ShadowRoot} root @param {(disconnected: boolean) => void} onChange @param {AbortSignal} signal */
export function watchConnection(root, onChange, signal) {
  const app = /** @type {HTMLElement} */ (document.querySelector('[data-testid="stApp"]'));
  const connected = () => app.dataset.testConnectionState === "CONNECTED";
  /** @type {HTMLElement | null} */
  let lastFocused = null;
  /** @type {KeyboardEvent[] | null} The keys pressed while the box has the focus, or null when it does not. */
  let held = null;

  /** @type {(box: Element) => unknown} */
  const giveBackFocus = (box) => {
    if (box.isConnected) return requestAnimationFrame(() => giveBackFocus(box));
    const keys = held ?? [];
    held = null;
    lastFocused?.focus({ preventScroll: true });
    for (const key of keys) pressAgain(root.activeElement ?? document.body, key);
  };

  /** @param {FocusEvent} event */
  const onFocus = (event) => {
    const box = /** @type {Element} */ (event.target).closest('[role="dialog"]');
    // A dialog of the app's own holds a block of its elements.
    if (connected() || !box || box.querySelector('[data-testid="stVerticalBlock"]')) {
      if (!held && event.target !== root.host) lastFocused = null;
      return;
    }
    box.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
    if (lastFocused && !held) {
      held = [];
      giveBackFocus(box);
    }
    onChange(true);
  };

  /** @param {KeyboardEvent} event */
  const hold = (event) => {
    if (!held || event.key === "Escape") return;
    held.push(event);
    event.preventDefault();
    event.stopImmediatePropagation();
  };

  root.addEventListener("focusin", ({ target }) => (lastFocused = /** @type {HTMLElement} */ (target)), { signal });
  window.addEventListener("focusin", onFocus, { signal });
  window.addEventListener("keydown", hold, { capture: true, signal });
  const watcher = new MutationObserver(() => connected() && onChange(false));
  watcher.observe(app, { attributeFilter: ["data-test-connection-state"] });
  signal.addEventListener("abort", () => watcher.disconnect());
}

// A browser types nothing for an event that a script made, so a key that no listener takes is typed here.
/** @param {Element} target @param {KeyboardEvent} event */
function pressAgain(target, event) {
  const unhandled = target.dispatchEvent(new KeyboardEvent("keydown", event));
  if (!unhandled || !target.matches("input, textarea") || event.ctrlKey || event.metaKey) return;
  if (event.key === "Backspace") document.execCommand("delete");
  else if (event.key.length === 1) document.execCommand("insertText", false, event.key);
}
