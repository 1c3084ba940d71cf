// Keeps one view alive for as long as its component is on the page.

/**
 * Makes the function that Streamlit calls on each update. A view is built from the first `component`.
 * @example export default mount((component) => new ReviewView(component));
 * @type {(createView: (component: Component) => View) => (component: Component) => () => void}
 */
export const mount = (createView) => (component) => {
  const root = component.parentElement;
  if (!root.view) {
    root.view = createView(component);
    root.append(root.view.element);
  }
  root.view.receive(component);
  return () => {
    // Streamlit also calls this when one update overtakes another, and the component is staying.
    if (root.host.isConnected) return;
    root.view?.close();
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
