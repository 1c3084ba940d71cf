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
