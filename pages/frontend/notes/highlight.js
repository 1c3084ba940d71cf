// An example's picture, with one mistake singled out from its others.

import { h } from "../shared/dom.js";

// `html` was escaped in Python. A bare carriage return would be dropped in parsing, and shift the offsets.
export function picture(html, focus) {
  const node = h("div.picture");
  node.innerHTML = html.replaceAll("\r", "&#13;");
  const [label, model] = node.querySelectorAll(".v-pair .v-text");
  if (label && focus) {
    node.classList.add("focused");
    highlightItem(label, focus.gold);
    highlightItem(model, focus.predicted);
  }
  return node;
}

function highlightItem(row, item) {
  let start = 0;
  for (const piece of item ? row.childNodes : []) {
    const text = piece.nodeName === "MARK" ? piece.firstChild.textContent : piece.textContent;
    const end = start + [...text].length;
    // A string that the model invented has no place in the text, and is shown after it.
    const invented = !item.fragments.length && piece.textContent.startsWith(`${item.text}${item.type},`);
    if (invented || item.fragments.some(([from, to]) => from < end && start < to)) piece.classList?.add("this");
    start = end;
  }
}

// A long text scrolls within its row.
export function scrollToMistake(node) {
  for (const row of node.querySelectorAll(".v-text")) {
    if (row.scrollHeight <= row.clientHeight) continue;
    row.tabIndex = 0;
    const mark = row.querySelector(".this") ?? node.querySelector(".this");
    if (mark) row.scrollTop = mark.offsetTop - row.clientHeight / 2;
  }
}
