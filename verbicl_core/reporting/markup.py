"""Labels as HTML, for pages and the report. Every piece of a user's or a model's text is escaped here."""

import difflib
import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise

from verbicl_core.records import CORRECT, Answer, Example, Fragment, Item, Label
from verbicl_core.tasks import Task

_NO_ANSWER = "(no valid answer)"
COLOUR_KEY = "Blue is in the label but was not predicted. Red was predicted wrongly."
# The colours are translucent, so that one palette serves light and dark pages.
CSS = """
.v-text { white-space: pre-wrap; overflow-wrap: anywhere; line-height: 1.8; }
.v-text mark { color: inherit; background: #6366f126; border-bottom: 2px solid #6366f1; padding: 1px 0; }
.v-text mark[style] { background: oklch(0.63 0.17 var(--hue) / 0.15); border-color: oklch(0.63 0.17 var(--hue)); }
.v-text mark.right { background: #16a34a1f; border-color: #16a34a; }
.v-text mark.wanted { background: #2563eb2e; border-color: #3b82f6; }
.v-text mark.wrong { background: #dc26262e; border-color: #ef4444; border-bottom-style: dashed; }
.v-name { font-size: 0.72em; font-weight: 600; margin-inline: 0.3em 0.1em; opacity: 0.85;
  unicode-bidi: isolate; white-space: nowrap; }
.v-pair { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 0.3rem 0.9rem;
  align-items: baseline; }
.v-who, .v-context { font-size: 0.8rem; opacity: 0.8; }
.v-who { font-weight: 600; }
.v-trees { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); gap: 1rem; margin-top: 0.4rem; }
.v-tree { font-family: ui-monospace, monospace; font-size: 0.85rem; white-space: pre-wrap;
  overflow-wrap: anywhere; }
.v-tree div { padding: 0 0.4rem; border-inline-start: 3px solid transparent; }
.v-lines { grid-column: 2; margin-block: 0.2rem; }
.v-lines .v-tree { font-family: inherit; font-size: 0.9rem; }
.v-lines .v-tree div { unicode-bidi: plaintext; }
.v-tree .wanted { background: #2563eb24; border-color: #3b82f6; }
.v-tree .wrong { background: #dc262624; border-color: #ef4444; }
"""


@dataclass(frozen=True)
class Mark:
    """Describes a highlight. `tone` is "right", "wanted", "wrong" or empty, and `hue` is in degrees."""

    fragments: Sequence[Fragment]
    name: str = ""
    tone: str = ""
    hue: float | None = None


def marked_text(text: str, marks: Sequence[Mark] = (), after: str = "") -> str:
    """Renders the text with each mark highlighted and named at its end, followed by the HTML in `after`."""
    opening: dict[int, list[tuple[int, int]]] = defaultdict(list)
    # Roles that share the words, or one role in several events, are named together and once.
    closing: dict[int, dict[str, None]] = defaultdict(dict)
    for index, mark in enumerate(marks):
        for start, end in mark.fragments:
            opening[start].append((index, end))
            closing[end][mark.name] = None
    # Two heaps hold the marks that are open, the first listed on top: all of them, and those that are not right.
    open_marks: list[tuple[int, int]] = []
    open_errors: list[tuple[int, int]] = []
    parts = []
    for start, end in pairwise(sorted({0, len(text), *opening, *closing})):
        for entry in opening.get(start, ()):
            heapq.heappush(open_marks, entry)
            if marks[entry[0]].tone != "right":
                heapq.heappush(open_errors, entry)
        for heap in (open_marks, open_errors):
            while heap and heap[0][1] <= start:
                heapq.heappop(heap)
        piece = escape(text[start:end])
        if open_marks:
            hue, tone = marks[open_marks[0][0]].hue, marks[open_errors[0][0]].tone if open_errors else "right"
            style = "" if hue is None else f' style="--hue: {hue:g}"'
            names = " · ".join(filter(None, closing.get(end, ())))
            piece = f'<mark class="{tone}"{style}>{piece}{_name(names) if names else ""}</mark>'
        parts.append(piece)
    return f'<div class="v-text" dir="auto">{"".join(parts)}{after}</div>'


def labelled(task: Task, example: Example, label: Label) -> str:
    """Renders an example with its label, or alone when the label is None."""
    if label is None or task.marks_text:
        hues, items = _hues(task), task.items(label) if label else []
        marks = [
            Mark(item.fragments, item.type, hue=hues.get(item.type)) for item in items if task.is_mark(item)
        ]
        return marked_text(example.text, marks) + _context(example) + _lines(task, (("", i) for i in items))
    lines = (task.outline(label) or [f"({task.empty_words})"]) if task.many_items else [task.render(label)]
    return marked_text(example.text) + _context(example) + tree([("", line) for line in lines])


def comparison(task: Task, example: Example, label: Label, answer: Answer | None) -> str:
    """Renders the person's label against the model's answer, with the differences highlighted."""
    return comparisons(task, example, label, {"Model": answer})


def comparisons(task: Task, example: Example, label: Label, answers: Mapping[str, Answer | None]) -> str:
    """Renders the label against several named answers, highlighted wherever any of them differs."""
    if task.marks_text:
        return _spans_compared(task, example, label, answers) + _context(example)
    nothing = [f"({task.empty_words})"]
    wanted = task.outline(label) or nothing
    left, trees = [("", line) for line in wanted], {}
    for title, answer in answers.items():
        given = (task.outline(answer.label) or nothing) if answer else [_NO_ANSWER]
        given = [
            *given,
            *(f"{i.type}: {i.text} (does not fit)" for i in (answer.unaligned if answer else ())),
        ]
        trees[title] = right = [("", line) for line in given]
        if any(row.kind != CORRECT for row in task.compare(example, label, answer)):
            # Depth is ignored where it can be, or one missing wrapper would mark everything under it.
            flat = [[line.strip() for line in side] for side in (wanted, given)]
            one, other = (wanted, given) if flat[0] == flat[1] else flat
            for action, a, b, c, d in difflib.SequenceMatcher(None, one, other, autojunk=False).get_opcodes():
                if action != "equal":
                    left[a:b] = [("wanted", line) for line in wanted[a:b]]
                    right[c:d] = [("wrong", line) for line in given[c:d]]
    sides = "".join(
        f"<div>{_title(title)}{tree(lines)}</div>" for title, lines in [("Label", left), *trees.items()]
    )
    return f'{marked_text(example.text)}{_context(example)}<div class="v-trees">{sides}</div>'


def _spans_compared(task: Task, example: Example, label: Label, answers: Mapping[str, Answer | None]) -> str:
    wanted, lines = dict.fromkeys(task.items(label), "right"), []
    for title, answer in answers.items():
        given, unaligned, others = [], [], []
        for row in task.compare(example, label, answer):
            if row.gold and row.kind != CORRECT:
                wanted[row.gold] = "wanted"
            tone = "right" if row.kind == CORRECT else "wrong"
            if row.predicted and not task.is_mark(row.predicted):
                others.append((tone, row.predicted))
            elif row.predicted and row.predicted.fragments:
                given.append(Mark(row.predicted.fragments, row.predicted.type, tone))
            elif row.predicted:
                name = _name(f"{row.predicted.type}, not in the text")
                unaligned.append(f' + <mark class="wrong">{escape(row.predicted.text)}{name}</mark>')
        answer_html = (
            marked_text(example.text, given, "".join(unaligned)) if answer else marked_text(_NO_ANSWER)
        )
        lines.append(_title(title) + answer_html + _lines(task, others))
    marks = [Mark(item.fragments, item.type, tone) for item, tone in wanted.items() if task.is_mark(item)]
    gold = marked_text(example.text, marks) + _lines(task, ((tone, item) for item, tone in wanted.items()))
    return f'<div class="v-pair">{_title("Label")}{gold}{"".join(lines)}</div>'


def _lines(task: Task, items: Iterable[tuple[str, Item]]) -> str:
    """Renders the items that are not marks, each given after its tone, as lines under the text."""
    lines = [(tone, task.item_line(item)) for tone, item in items if not task.is_mark(item)]
    return f'<div class="v-lines">{tree(lines)}</div>' if lines else ""


def _hues(task: Task) -> dict[str, float]:
    """Returns the hues that the editors use, so that a name has one colour everywhere."""
    return {name: (270 + 137.5 * index) % 360 for index, name in enumerate(task.allowed(task.marked_with))}


def _name(name: str) -> str:
    return f'<span class="v-name">{escape(name)}</span>'


def _title(title: str) -> str:
    return f'<div class="v-who">{escape(title)}</div>'


def _context(example: Example) -> str:
    fields = example.context.items()
    return "".join(
        f'<div class="v-context" dir="auto"><b>{escape(k)}:</b> {escape(v)}</div>' for k, v in fields
    )


def tree(lines: Sequence[tuple[str, str]]) -> str:
    """Renders the lines of an outline, each given after its tone."""
    rows = "".join(f'<div class="{tone}">{escape(line)}</div>' for tone, line in lines)
    return f'<div class="v-tree">{rows}</div>'
