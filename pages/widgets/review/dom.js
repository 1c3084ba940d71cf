// Building elements. Strings become text nodes, so nothing that a user or a model wrote is read as HTML.

// el("button.primary", { onclick }, "Accept")
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

// Rebuilds a node's children only when what they show has changed, which keeps focus, typing and scrolling.
export function refill(node, shown, build) {
  const signature = JSON.stringify(shown);
  if (node.signature === signature) return false;
  node.signature = signature;
  const root = node.getRootNode();
  const focused = node.contains(root.activeElement) && root.activeElement.dataset.name;
  node.replaceChildren(...[build()].flat().filter(Boolean));
  if (focused) node.querySelector(`[data-name="${focused}"]`)?.focus();
  return true;
}

export const button = (label, onclick, { key, style, ...attributes } = {}) =>
  el(
    style ? `button.${style}` : "button",
    { type: "button", onclick, "data-name": label, "aria-keyshortcuts": key, ...attributes },
    label,
    key && el("kbd", { "aria-hidden": "true" }, key),
  );

export const capital = (word) => word[0].toUpperCase() + word.slice(1);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
