// Drawing marks as named underlines, stacked where they or their names would collide.

import { h } from "../../shared/dom.js";
import { overlaps } from "./marks.js";

const ruler = new OffscreenCanvas(1, 1).getContext("2d");

// Each mark is { id, caption, fragments, style, state }. Short marks lie nearest the text.
/** @param {Passage} passage */
export function drawUnderlines(passage, marks, leastLanes) {
  ruler.font = `600 11px ${getComputedStyle(passage.element).fontFamily}`;
  const [width, rightToLeft] = [passage.element.clientWidth, passage.rightToLeft];
  const extent = ({ fragments }) => fragments.at(-1)[1] - fragments[0][0];
  const taken = new Map();
  const laid = marks
    .toSorted((one, other) => extent(one) - extent(other))
    .map((mark) => {
      const pieces = mark.fragments.map((fragment, index) => {
        const boxes = passage.boxes(fragment).filter((box) => box.right > box.left);
        const caption = mark.caption + (mark.fragments.length > 1 ? ` ${index + 1}/${mark.fragments.length}` : "");
        return boxes.length && { boxes, caption, index, tag: tagBox(boxes[0], caption, width, rightToLeft) };
      });
      const shown = pieces.filter(Boolean);
      const lane = takeLane(
        taken,
        shown.flatMap(({ boxes, tag }) => [...boxes, tag]),
      );
      const over = (other) => other !== mark && mark.fragments.some((range) => overlaps(other, range));
      return { mark, shown, lane, nearest: !lane || !marks.some(over) };
    });
  passage.lanes = Math.max(leastLanes, ...laid.map(({ lane }) => lane + 1));
  passage.underlines.replaceChildren(...laid.map((each) => underline(passage, each)));
}

function tagBox(under, caption, width, rightToLeft) {
  const size = Math.min(width, ruler.measureText(caption).width + 6);
  const left = Math.max(0, Math.min(rightToLeft ? under.right - size : under.left, width - size));
  return { left, right: left + size, line: under.line };
}

function takeLane(taken, boxes) {
  const others = (box, lane) => taken.get(`${box.line} ${lane}`) ?? [];
  const collides = (box, lane) =>
    others(box, lane).some((each) => each.left < box.right - 1 && box.left < each.right - 1);
  let lane = 0;
  while (boxes.some((box) => collides(box, lane))) lane++;
  for (const box of boxes) taken.set(`${box.line} ${lane}`, [...others(box, lane), box]);
  return lane;
}

/** @param {Passage} passage */
function underline(passage, { mark, shown, lane, nearest }) {
  const element = h(`div.mark.${mark.state}`, { style: mark.style, "data-mark": mark.id });
  for (const { boxes, caption, index, tag } of shown) {
    for (const box of boxes) {
      // Only the nearest mark tints the text, since tints on top of each other turn to mud.
      if (nearest || mark.state === "selected") element.append(h("div.tint", { style: passage.place(box) }));
      element.append(h("div.rule", { style: passage.place(box, lane) }));
    }
    element.append(h("div.tag", { style: passage.place(tag, lane) }, caption));
    for (const edge of [0, 1]) {
      const style = passage.place(edgeBox(passage, mark.fragments[index], edge, boxes), lane);
      element.append(h("div.handle", { style, "data-piece": index, "data-edge": edge }));
    }
  }
  return element;
}

// A fragment's start (0) or end (1), which is on the other side in a right-to-left word.
/** @param {Passage} passage */
function edgeBox(passage, [start, end], edge, boxes) {
  const [character] = passage.boxes(edge ? [end - 1, end] : [start, start + 1]);
  const around = boxes.find(
    (box) => box.line === character?.line && box.left < character.right && character.left < box.right,
  );
  const box = around ?? boxes.at(-edge);
  const lean = around ? character.left + character.right - box.left - box.right : 0;
  const x = (Math.abs(lean) > 1 ? lean > 0 : Boolean(edge) !== passage.rightToLeft) ? box.right : box.left;
  return { left: x - 5, right: x + 5, line: box.line };
}
