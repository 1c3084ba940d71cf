// Keeps one view alive for as long as its component is on the page.

/**
 * Makes the function that Streamlit calls on each update. A view is built from the first `component`, with a
 * signal that aborts when it leaves the page.
 * @type {(create: (component: Component, signal: AbortSignal) => View) => (component: Component) => () => void}
 */
export const mount = (create) => (component) => {
  const root = component.parentElement;
  if (!root.view) {
    root.closing = new AbortController();
    root.view = create(component, root.closing.signal);
    root.append(root.view.element);
  }
  root.view.receive(component);
  return () => {
    // Streamlit also calls this when one update overtakes another, and the component is staying.
    if (root.host.isConnected) return;
    root.closing?.abort();
    root.view = null;
  };
};

// Keeps `--top` on a view at its distance from the top of the page, so that its styles can fill the rest of
// the window whatever comes and goes above it.
/** @param {HTMLElement} element @param {Component} component @param {AbortSignal} signal */
export function measureTop(element, component, signal) {
  const page = component.parentElement.host.closest('[data-testid="stMainBlockContainer"]');
  if (!page) return;
  /** @param {Element} node */
  const top = (node) => node.getBoundingClientRect().top;
  const measure = () => element.style.setProperty("--top", `${top(element) - top(page)}px`);
  const resizing = new ResizeObserver(() => requestAnimationFrame(measure));
  resizing.observe(page);
  signal.addEventListener("abort", () => resizing.disconnect());
  // The view is on the page by then, and has not been painted yet.
  queueMicrotask(measure);
}
