"""What the kinds that mark spans share: validating offsets, comparing items, and merging windows."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import ClassVar, Literal, Self

from verbicl_core.errors import LabelError
from verbicl_core.records import CORRECT, Answer, Demonstration, Example, Fragment, Item, Json, Label, Outcome
from verbicl_core.tasks.base import MISSED, Task
from verbicl_core.tasks.grounding import fold, learn_conventions, overlap

BOUNDARY = "(wrong boundary)"
# This is a window of a long text and an item that was found in it, with offsets into the whole text.
WindowItem = tuple[Fragment, Item]


def validate_fragments(text: str, fragments: Json, quoted_text: Json) -> tuple[Fragment, ...]:
    """Returns the offsets, sorted and trimmed of spaces. Raises LabelError unless they fit the text and the quote."""
    if not isinstance(fragments, list | tuple) or not fragments:
        raise LabelError("A span needs offsets, such as [[0, 4]].")
    for pair in fragments:
        if not isinstance(pair, list | tuple) or [type(each) for each in pair] != [int, int]:
            raise LabelError(f"A span needs a whole-number start and end, not {str(pair)[:60]}.")
        if not 0 <= pair[0] < pair[1] <= len(text):
            raise LabelError(f"The span {pair[0]}–{pair[1]} does not fit a text of {len(text)} characters.")
    trimmed = sorted({_trimmed(text, start, end) for start, end in fragments})
    if quoted_text is not None and quoted_text not in (text_at(text, fragments), text_at(text, trimmed)):
        raise LabelError(
            f'The span says "{quoted_text}", but its offsets hold "{text_at(text, fragments)}". '
            "Offsets count code points, and the end is exclusive."
        )
    return tuple(trimmed)


def _trimmed(text: str, start: int, end: int) -> Fragment:
    piece = text[start:end]
    if not piece.strip():
        raise LabelError(f"The span {start}–{end} holds only spaces.")
    return end - len(piece.lstrip()), start + len(piece.rstrip())


def text_at(text: str, fragments: Sequence[Sequence[int]]) -> str:
    return " ".join(text[start:end] for start, end in fragments)


def objects(value: Json, what: str) -> list[dict[str, Json]]:
    """Returns the value if it is a list of objects, or else raises a LabelError that says `what` was expected."""
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise LabelError(f"Expected a list of {what}, not {str(value)[:60]!r}.")
    return value


def name_in(record: Mapping[str, Json], field: str) -> str:
    name = record.get(field)
    if type(name) not in (str, int) or not str(name).strip():
        raise LabelError(f'"{field}" is missing or is not a name.')
    return str(name).strip()


class SpanTask(Task):
    """A kind whose items are typed spans of the text."""

    many_items = marks_text = True
    seconds_a_word = 0.6  # Marking is careful reading.
    fits_cell = False
    window = 1_000
    beams = 1  # More mark no better, and take twice as long.
    reranker: ClassVar[Literal["spans", "relations"]] = "spans"
    error_kinds: ClassVar[Mapping[str, str]] = {
        "boundary_mismatch": "Wrong boundary",
        "type_error": "Wrong type",
        "false_positive": "Spurious",
        "false_negative": "Missed",
    }
    error_meanings: ClassVar[Mapping[str, str]] = {
        "boundary_mismatch": "the right place, with too many or too few words",
        "type_error": "the right words with another label name",
        "false_positive": "marked in the prediction, and not in the label",
        "false_negative": "marked in the label, and not in the prediction",
    }
    error_columns = (BOUNDARY, MISSED)

    def with_conventions(self, seen: Sequence[Demonstration]) -> Self:
        marked = ((each.example.text, self.items(each.label)) for each in seen)
        return replace(self, conventions=learn_conventions(marked))

    def merge(self, text: str, pieces: Sequence[tuple[Fragment, Answer]]) -> Answer:
        """Merges the labels, and keeps each unaligned item unless another window has aligned it."""
        label = self.merge_labels(text, [(window, answer.label) for window, answer in pieces])
        aligned = {(fold(item.text), item.type) for item in self.items(label)}
        items = (item for window, answer in pieces for _, item in in_whole_text(window, answer.unaligned))
        return Answer(label, tuple(dict.fromkeys(i for i in items if (fold(i.text), i.type) not in aligned)))

    @abstractmethod
    def merge_labels(self, text: str, labels: Sequence[tuple[Fragment, Label]]) -> Label:
        """Joins the labels of a long text's windows."""

    def predicted_items(self, text: str, answer: Answer) -> list[Item]:
        return self.items(answer.label)

    def compare(self, example: Example, gold: Label, answer: Answer | None) -> list[Outcome]:
        """Pairs overlapping items one to one, the closest matches first."""
        golds = self.items(gold)
        predictions = self.predicted_items(example.text, answer) if answer else []
        touching = sorted(
            (one != other, one.fragments != other.fragments, -shared, one.type != other.type, i, j)
            for i, j in _overlapping_pairs(golds, predictions)
            for one, other in [(golds[i], predictions[j])]
            if (shared := overlap(one.fragments, other.fragments))
        )
        missed, spurious = dict(enumerate(golds)), dict(enumerate(predictions))
        rows = []
        for differs, moved, _, _, i, j in touching:
            if i in missed and j in spurious:
                kind = "boundary_mismatch" if moved else "type_error" if differs else CORRECT
                rows.append(Outcome(example.id, missed.pop(i), spurious.pop(j), kind))
        rows += [Outcome(example.id, item, None, "false_negative") for item in missed.values()]
        unaligned = answer.unaligned if answer and self.scoring != "lenient" else ()
        rows += [
            Outcome(example.id, None, item, "false_positive") for item in (*spurious.values(), *unaligned)
        ]
        return sorted(rows, key=_position)

    def error_column(self, mistake: Outcome) -> str | None:
        return BOUNDARY if mistake.kind == "boundary_mismatch" else super().error_column(mistake)

    def describe(self, mistake: Outcome) -> str:
        return _explain(mistake)[0]

    def rule_note(self, example: Example, mistake: Outcome) -> str:
        return _explain(mistake)[1]


def _explain(mistake: Outcome) -> tuple[str, str]:
    """Returns a sentence on what went wrong, and a note on what to do instead."""
    gold, given = mistake.gold, mistake.predicted
    if given is None:
        assert gold
        return f'Missed the {gold.type} "{gold.text}".', f'Mark "{gold.text}" as {gold.type}.'
    if not given.fragments:
        return (
            f'Gave "{given.text}" as {given.type}, but those words are not in the text.',
            f'Copy words exactly as the input has them; "{given.text}" is not there.',
        )
    if gold is None:
        return (
            f'Marked "{given.text}" as {given.type}, which the label does not.',
            f'Do not mark "{given.text}" as {given.type} here.',
        )
    if gold.fragments == given.fragments:
        return (
            f'Called "{gold.text}" {given.type}, but it is {gold.type}.',
            f'"{gold.text}" is {gold.type}, not {given.type}.',
        )
    return (
        f'Marked "{given.text}" as {given.type}, but the {gold.type} is "{gold.text}".',
        f'Mark exactly "{gold.text}" as {gold.type}, not "{given.text}".',
    )


def _overlapping_pairs(ones: Sequence[Item], others: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """Yields the indexes of each pair of items whose extents overlap, in one sweep along the text."""
    extents = sorted(
        (*_extent(item), side, at)
        for side, items in enumerate((ones, others))
        for at, item in enumerate(items)
    )
    unended: list[list[tuple[int, int]]] = [[], []]
    for start, end, side, at in extents:
        unended[1 - side] = [
            (other_end, other) for other_end, other in unended[1 - side] if other_end > start
        ]
        yield from ((other, at) if side else (at, other) for _, other in unended[1 - side])
        unended[side].append((end, at))


def _position(row: Outcome) -> tuple[bool, tuple[Fragment, ...]]:
    item = row.gold or row.predicted
    fragments = item.fragments if item else ()
    return not fragments, fragments


def merge_items(found: Sequence[WindowItem], length: int) -> list[Item]:
    """Joins the items of overlapping windows. Where two mark the same words, the one with more context wins."""
    kept = []
    for (start, end), group in _overlapping_groups(found):
        margins = {
            (low, high): min(start - low if low else inf, high - end if high < length else inf)
            for (low, high), _ in group
        }
        best = max(margins, key=margins.__getitem__)
        # An item that lies wholly outside the best window is kept, since that window could not see it.
        kept += [item for window, item in group if window == best or not overlap([_extent(item)], [best])]
    return kept


def _overlapping_groups(found: Sequence[WindowItem]) -> list[tuple[Fragment, list[WindowItem]]]:
    """Returns each run of items that overlap one another, with the offsets that it covers."""
    groups: list[tuple[Fragment, list[WindowItem]]] = []
    for window, item in sorted(found, key=lambda each: each[1].fragments):
        start, end = _extent(item)
        group: list[WindowItem] = []
        if groups and start < groups[-1][0][1]:
            (start, reach), group = groups.pop()
            end = max(end, reach)
        group.append((window, item))
        groups.append(((start, end), group))
    return groups


def in_whole_text(window: Fragment, items: Iterable[Item]) -> list[WindowItem]:
    """Returns a window's items, each with the window and with offsets into the whole text."""
    by = window[0]
    return [(window, replace(i, fragments=tuple((a + by, b + by) for a, b in i.fragments))) for i in items]


def _extent(item: Item) -> Fragment:
    return item.fragments[0][0], max(end for _, end in item.fragments)
