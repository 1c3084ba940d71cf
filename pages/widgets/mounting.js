// Keeps one view alive for as long as its component is on the page.
//
//   export default mounting(View);
//
// A view is built from the first `component`. It has an `element`, `receive(component)` and `close()`.

export const mounting = (View) => (component) => {
  const root = component.parentElement;
  if (!root.view) {
    root.view = new View(component);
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
export function measureTop(element, component, signal) {
  const page = component.parentElement.host.closest('[data-testid="stMainBlockContainer"]');
  const top = (node) => node.getBoundingClientRect().top;
  const measure = () => element.style.setProperty("--top", `${top(element) - top(page)}px`);
  const resizing = new ResizeObserver(() => requestAnimationFrame(measure));
  resizing.observe(page);
  signal.addEventListener("abort", () => resizing.disconnect());
  // The view is on the page by then, and has not been painted yet.
  queueMicrotask(measure);
}
