// Runs on every page. Streamlit may run this again, so it sets itself up only once.
if (!window.verbiclShell) {
  window.verbiclShell = true;

  // A button often puts another in its own place, so the second half of a double-click must press nothing.
  const BUTTONS = ":is(.stButton, .stFormSubmitButton, .stDownloadButton) button, [data-testid=stPopoverButton]";
  const DOUBLE_TAP_MS = 400;
  const DOUBLE_TAP_PIXELS = 30;
  /** @type {PointerEvent | null} */
  let pressed = null;

  /** @param {PointerEvent} event @param {PointerEvent} first */
  const repeats = (event, first) =>
    event.detail > 1 ||
    (event.pointerType === "touch" &&
      DOUBLE_TAP_MS > event.timeStamp - first.timeStamp &&
      DOUBLE_TAP_PIXELS > Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY));

  /** @param {PointerEvent} event */
  const guard = (event) => {
    if (pressed && repeats(event, pressed)) {
      event.preventDefault();
      event.stopImmediatePropagation();
    } else if (event.type === "click") {
      pressed = event.target instanceof Element && event.target.closest(BUTTONS) ? event : null;
    }
  };
  for (const type of ["mousedown", "click"]) addEventListener(type, /** @type {EventListener} */ (guard), true);

  // An editor takes the focus as it opens. The tour's link keeps it until the next key or press, so that Enter goes on.
  /** @type {HTMLElement | null} */
  let tourLink = null;
  /** @param {Event} event */
  const followTour = ({ type, target }) => {
    tourLink = type === "click" && target instanceof Element ? target.closest(".st-key-sample_bar a") : null;
  };
  for (const type of ["click", "keydown", "pointerdown"]) addEventListener(type, followTour, true);
  addEventListener("focusin", () => tourLink?.isConnected && tourLink.focus());

  // A tab that outlives its sign-in would show Streamlit's connection error. Loading it again shows the way in.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  new PerformanceObserver((list) => {
    const pings = list.getEntries().filter((each) => each.name.includes("/_stcore/"));
    if (pings.some((each) => each.responseStatus === 401)) location.reload();
    else if (pings.some((each) => each.responseStatus === 200)) reloadIfPersonChanged();
  }).observe({ type: "resource" });

  // A shared app drops the connection when a person's access changes, and Streamlit reconnects without redrawing.
  const reloadIfPersonChanged = async () => {
    const shown = document.querySelector("[data-person]")?.getAttribute("data-person");
    const response = shown ? await fetch("/whoami").catch(() => null) : null;
    if (response?.ok && (await response.text()) !== shown) location.reload();
  };
}
