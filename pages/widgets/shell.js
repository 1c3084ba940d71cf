// What every page does, whatever it shows. Streamlit may run this again, so it sets itself up only once.
if (!window.verbiclShell) {
  window.verbiclShell = true;

  // A button often puts another in its own place, so the second half of a double-click must press nothing.
  const BUTTONS = ":is(.stButton, .stFormSubmitButton, .stDownloadButton) button, [data-testid=stPopoverButton]";
  const DOUBLE_TAP_MS = 400;
  const DOUBLE_TAP_PIXELS = 30;
  let pressed = null;

  const repeats = (event) =>
    event.detail > 1 ||
    (event.pointerType === "touch" &&
      DOUBLE_TAP_MS > event.timeStamp - pressed.timeStamp &&
      DOUBLE_TAP_PIXELS > Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY));

  const guard = (event) => {
    if (pressed && repeats(event)) {
      event.preventDefault();
      event.stopImmediatePropagation();
    } else if (event.type === "click") {
      pressed = event.target.closest?.(BUTTONS) ? event : null;
    }
  };
  for (const type of ["mousedown", "click"]) addEventListener(type, guard, true);

  // A tab that outlives its sign-in would show Streamlit's connection error. Loading it again shows the way in.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  new PerformanceObserver((list) => {
    if (list.getEntries().some((each) => each.responseStatus === 401 && each.name.includes("/_stcore/"))) location.reload();
  }).observe({ type: "resource" });
}
