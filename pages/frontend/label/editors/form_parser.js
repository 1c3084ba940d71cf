// Mirrors verbicl_core/tasks/forms.py, so that a form is checked as it is typed. A test checks that the two agree.

const MAX_DEPTH = 100;
const MAX_LENGTH = 20000;
export const CLOSERS = new Map([
  ["(", ")"],
  ["[", "]"],
  ["{", "}"],
]);

// Python's \s and \w, which differ from JavaScript's.
const SPACES = String.raw`\p{White_Space}\x1c-\x1f`;
const LETTERS = String.raw`\p{L}\p{N}_`;
const WORD_TOKENS = new RegExp(String.raw`[\[\]]|[^${SPACES}\[\]]+`, "gu");
const CODE_TOKENS = new RegExp(
  [
    String.raw`[()\[\]{},]`,
    String.raw`"(?:[^"\\]|\\[^\n])*"`,
    String.raw`'(?:[^'\\]|\\[^\n]|'(?=[${LETTERS}]))*'`,
    String.raw`(?:[${SPACES}]*:[${SPACES}]*|[^${SPACES}()\[\]{},":])+`,
    `"`,
  ].join("|"),
  "gu",
);
const OPENING = new RegExp(String.raw`^[${SPACES}]*[(\[{]`, "u");
const OUTER_SPACES = new RegExp(`^[${SPACES}]+|[${SPACES}]+$`, "gu");

/** @param {string} text */
const stripped = (text) => text.replace(OUTER_SPACES, "");
/** @param {FormNode[]} nodes */
const lastOf = (nodes) => nodes[nodes.length - 1];
/** @type {(name: string) => FormNode} */
const leaf = (name) => ({ name, bracket: "", children: [], at: -1 });

// Returns { tree, pairs, open, error, at }: the tree as far as it can be read, the offsets of matching
// brackets, the nodes left open, and what is wrong and where. Offsets are the string's own.
/** @param {string} form */
export function parseForm(form) {
  const root = { ...leaf(""), bracket: "…" };
  const stack = [root];
  /** @type {number[][]} */
  const pairs = [];
  const result = (error = "", at = -1) => {
    const tree = root.children.length === 1 ? root.children[0] : root;
    return { tree, pairs, open: stack.slice(1), error, at };
  };
  if ([...form].length > MAX_LENGTH) return result("The form is longer than 20,000 characters.");
  const opening = stripped(form)[0];
  const [freeText, headFirst] = [opening === "[", CLOSERS.has(opening)];
  let wasWord = false;
  for (const { 0: token, index } of form.matchAll(freeText ? WORD_TOKENS : CODE_TOKENS)) {
    const [node, afterWord] = [lastOf(stack), wasWord];
    const place = () => `at character ${[...form.slice(0, index)].length + 1}`;
    const unnamed = headFirst && node !== root && !node.name && !node.children.length;
    wasWord = false;
    if (CLOSERS.has(token) && (token === "[" || !freeText)) {
      if (!afterWord || headFirst) node.children.push(leaf(""));
      stack.push(Object.assign(lastOf(node.children), { bracket: token, at: index }));
      if (stack.length > MAX_DEPTH) return result(`The form nests more than ${MAX_DEPTH} deep.`, index);
    } else if ([...CLOSERS.values()].includes(token) && (token === "]" || !freeText)) {
      if (token !== CLOSERS.get(node.bracket)) {
        return result(`The "${token}" ${place()} closes nothing that is open.`, index);
      }
      if (unnamed && stack.length === 2) return result("The brackets are empty.", index);
      pairs.push([node.at, index]);
      stack.pop();
    } else if (token !== "," || freeText) {
      if (!freeText && `"'`.includes(token[0]) && !token.includes(token[0], 1)) {
        return result(`The quote ${place()} is never closed.`, index);
      }
      wasWord = true;
      const continues = () => !headFirst && node !== root && !OPENING.test(form.slice(index + token.length));
      if (unnamed) node.name = stripped(token);
      else if (afterWord && node.children.length && (freeText || continues()))
        lastOf(node.children).name += ` ${token}`;
      else node.children.push(leaf(stripped(token)));
    }
  }
  const [innermost, last] = [lastOf(stack), root.children.at(-1)];
  if (innermost !== root) {
    const name = innermost.name && ` of "${innermost.name}"`;
    return result(`The "${innermost.bracket}"${name} is never closed.`, innermost.at);
  }
  if (!last) return result("The form is empty.");
  if (root.children.length === 1 || last.bracket) return result();
  return result(`"${[...last.name].slice(0, 40).join("")}" stands outside all brackets.`);
}
