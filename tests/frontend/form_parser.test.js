// tests/browser/test_label_forms.py checks that this parser agrees with Python's on random forms.

import assert from "node:assert/strict";
import { test } from "node:test";
import { parseForm } from "../../pages/frontend/label/editors/form_parser.js";

const shape = ({ name, bracket, children }) => (bracket ? [name, ...children.map(shape)] : name);

const TREES = {
  "answer(city(new york), 'o'hare')": ["answer", ["city", "new york"], "'o'hare'"],
  '(and (flight $0) "a, b")': ["and", ["flight", "$0"], '"a, b"'],
  "[IN:GO to (the) town [SL:TIME at 5 ] ]": ["IN:GO", "to (the) town", ["SL:TIME", "at 5"]],
};
for (const [form, tree] of Object.entries(TREES)) {
  test(`reads ${form}`, () => {
    const parsed = parseForm(form);
    assert.deepEqual([parsed.error, shape(parsed.tree)], ["", tree]);
  });
}

// A message counts characters as a reader does, and `at` is an offset into the string.
const ERRORS = [
  [" ", "The form is empty.", -1],
  ["()", "The brackets are empty.", 1],
  ["f(g(x)", 'The "(" of "f" is never closed.', 1],
  ["f(🌧))", 'The ")" at character 5 closes nothing that is open.', 5],
  ["f(x]", 'The "]" at character 4 closes nothing that is open.', 3],
  ['f("x)', "The quote at character 3 is never closed.", 2],
  ["f(x) y", '"y" stands outside all brackets.', -1],
  ["f(".repeat(100), "The form nests more than 100 deep.", 199],
  ["x".repeat(20_001), "The form is longer than 20,000 characters.", -1],
];
for (const [form, error, at] of ERRORS) {
  test(`says: ${error}`, () => {
    const parsed = parseForm(form);
    assert.deepEqual([parsed.error, parsed.at], [error, at]);
  });
}

test("an unfinished form gives its matched brackets, and the nodes that are left open", () => {
  const { pairs, open } = parseForm("f(g(x), h(");
  assert.deepEqual(pairs, [[3, 5]]);
  assert.deepEqual(open.map(shape), [["f", ["g", "x"], ["h"]], ["h"]]);
});
