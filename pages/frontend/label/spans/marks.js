// Compares and changes marks. A mark is an entity, or an argument of an event.

/** @param {Mark} mark */
export const idOf = (mark) => JSON.stringify([mark.group, mark.name, mark.fragments]);

/** @type {(mark: { fragments: Span[] }, range: Span) => boolean} */
export const overlaps = (mark, [start, end]) => mark.fragments.some(([from, to]) => from < end && start < to);

/** @param {Mark} mark */
const endOf = ({ fragments }) => fragments[fragments.length - 1][1];

/** @param {Mark} one @param {Mark} other */
export const byPlace = (one, other) => one.fragments[0][0] - other.fragments[0][0] || endOf(other) - endOf(one);

// Returns the mark over these ranges, in order, with those that touch merged.
/** @param {Mark} mark @param {Span[]} ranges @returns {Mark} */
export function withRanges(mark, ranges) {
  /** @type {Span[]} */
  const fragments = [];
  for (const [start, end] of ranges.toSorted((one, other) => one[0] - other[0])) {
    const last = fragments.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else fragments.push([start, end]);
  }
  return { ...mark, fragments };
}

// Returns the mark with a fragment's start (edge 0) or end (1) at that of a unit, or null if that leaves nothing.
/** @param {Mark} mark @param {number} piece @param {number} edge @param {Span | undefined} unit */
export function withEdge(mark, piece, edge, unit) {
  const moved = unit && mark.fragments[piece].with(edge, unit[edge]);
  return moved && moved[0] < moved[1] ? withRanges(mark, mark.fragments.with(piece, moved)) : null;
}

// Returns the mark with its start or end one word further on (step 1) or back (-1).
/** @param {Passage} passage @param {Mark} mark @param {number} edge @param {number} step */
export function nudged(passage, mark, edge, step) {
  const piece = edge ? mark.fragments.length - 1 : 0;
  const now = mark.fragments[piece][edge];
  const words = passage.units(false);
  const word = step > 0 ? words.find((unit) => unit[edge] > now) : words.findLast((unit) => unit[edge] < now);
  return withEdge(mark, piece, edge, word);
}

// Returns marks on the other occurrences of a mark's words, in any letter case. "cell" is not found in "cellar".
/** @param {Passage} passage @param {Mark[]} marks @param {Mark} mark */
export function repeatsOf(passage, marks, mark) {
  const [start, end] = mark.fragments[0];
  const words = passage.units(false);
  const whole = words.some((word) => word[0] === start) && words.some((word) => word[1] === end);
  const units = passage.units(!whole);
  const ends = new Set(units.map((unit) => unit[1]));
  const wanted = passage.slice([start, end]).toLowerCase();
  /** @type {Mark[]} */
  const found = [];
  const alike = marks.filter((each) => each.name === mark.name && each.group === mark.group);
  for (const [from] of mark.fragments.length === 1 ? units : []) {
    const range = [from, from + end - start];
    if (!ends.has(range[1]) || passage.slice(range).toLowerCase() !== wanted) continue;
    if (![...alike, ...found.slice(-1)].some((each) => overlaps(each, range))) found.push(withRanges(mark, [range]));
  }
  return found;
}
