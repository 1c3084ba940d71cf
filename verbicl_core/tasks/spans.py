"""What entities and event arguments share: checking offsets, and comparing marked stretches of text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import ClassVar, Self

from verbicl_core.errors import LabelError
from verbicl_core.records import CORRECT, Answer, Demonstration, Example, Fragment, Item, Json, Label, Outcome
from verbicl_core.tasks.base import MISSED, Task
from verbicl_core.tasks.grounding import conventions_of, folded, overlap

BOUNDARY = "(wrong boundary)"


def checked_fragments(text: str, fragments: Json, quoted_text: Json) -> list[Fragment]:
    """Offsets that fit the text and agree with what the label quotes, in order and trimmed of spaces."""
    if not isinstance(fragments, list | tuple) or not fragments:
        raise LabelError("A span needs offsets, such as [[0, 4]].")
    for pair in fragments:
        if not isinstance(pair, list | tuple) or [type(each) for each in pair] != [int, int]:
            raise LabelError(f"A span needs a whole-number start and end, not {str(pair)[:60]}.")
        if not 0 <= pair[0] < pair[1] <= len(text):
            raise LabelError(f"The span {pair[0]}–{pair[1]} does not fit a text of {len(text)} characters.")
    trimmed = sorted({_trimmed(text, start, end) for start, end in fragments})
    if quoted_text is not None and quoted_text not in (covered(text, fragments), covered(text, trimmed)):
        raise LabelError(
            f'The span says "{quoted_text}", but its offsets hold "{covered(text, fragments)}". '
            "Offsets count code points, and the end is exclusive."
        )
    return trimmed


def _trimmed(text: str, start: int, end: int) -> Fragment:
    piece = text[start:end]
    if not piece.strip():
        raise LabelError(f"The span {start}–{end} holds only spaces.")
    return end - len(piece.lstrip()), start + len(piece.rstrip())


def covered(text: str, fragments: Sequence[Sequence[int]]) -> str:
    return " ".join(text[start:end] for start, end in fragments)


def objects(value: Json, what: str) -> list[dict[str, Json]]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise LabelError(f"Expected a list of {what}, not {str(value)[:60]!r}.")
    return value


def name_in(record: Mapping[str, Json], field: str) -> str:
    name = record.get(field)
    if type(name) not in (str, int) or not str(name).strip():
        raise LabelError(f'"{field}" is missing or is not a name.')
    return str(name).strip()


class SpanTask(Task):
    many_items = marks_text = True
    seconds_a_word = 0.6  # Marking is careful reading.
    fits_cell = False
    window = 1_000
    reranker = "spans"
    error_kinds: ClassVar[Mapping[str, str]] = {
        "boundary_mismatch": "Wrong boundary",
        "type_error": "Wrong type",
        "false_positive": "Spurious",
        "false_negative": "Missed",
    }
    error_meanings: ClassVar[Mapping[str, str]] = {
        "boundary_mismatch": "the right place, but too much or too little of it",
        "type_error": "the right words under the wrong name",
        "false_positive": "marked in the answer alone",
        "false_negative": "marked in the label alone",
    }
    error_columns = (BOUNDARY, MISSED)

    def following(self, seen: Sequence[Demonstration]) -> Self:
        marked = ((each.example.text, self.items(each.label)) for each in seen)
        return replace(self, conventions=conventions_of(marked))

    def predicted_items(self, text: str, answer: Answer) -> list[Item]:
        return self.items(answer.label)

    def compare(self, example: Example, gold: Label, answer: Answer | None) -> list[Outcome]:
        golds = self.items(gold)
        predictions = self.predicted_items(example.text, answer) if answer else []
        touching = sorted(
            (one != other, one.fragments != other.fragments, -shared, one.type != other.type, i, j)
            for i, j in _near(golds, predictions)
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
        strays = answer.strays if answer and self.scoring != "lenient" else ()
        rows += [Outcome(example.id, None, item, "false_positive") for item in (*spurious.values(), *strays)]
        return sorted(rows, key=_position)

    def error_column(self, mistake: Outcome) -> str | None:
        return BOUNDARY if mistake.kind == "boundary_mismatch" else super().error_column(mistake)

    def describe(self, mistake: Outcome) -> str:
        match mistake.gold, mistake.predicted:
            case Item() as gold, None:
                return f'Missed the {gold.type} "{gold.text}".'
            case None, Item(fragments=()) as stray:
                return f'Gave "{stray.text}" as {stray.type}, but those words are not in the text.'
            case None, Item() as extra:
                return f'Marked "{extra.text}" as {extra.type}, which the label does not.'
            case Item() as gold, Item() as given if gold.fragments == given.fragments:
                return f'Called "{gold.text}" {given.type}, but it is {gold.type}.'
            case Item() as gold, Item() as given:
                return f'Marked "{given.text}" as {given.type}, but the {gold.type} is "{gold.text}".'
        raise ValueError("a mistake has a gold or a predicted item")

    def rule_note(self, example: Example, mistake: Outcome) -> str:
        match mistake.gold, mistake.predicted:
            case Item() as gold, None:
                return f'Mark "{gold.text}" as {gold.type}.'
            case None, Item(fragments=()) as stray:
                return f'Copy words exactly as the input has them; "{stray.text}" is not there.'
            case None, Item() as extra:
                return f'Do not mark "{extra.text}" as {extra.type} here.'
            case Item() as gold, Item() as given if gold.fragments == given.fragments:
                return f'"{gold.text}" is {gold.type}, not {given.type}.'
            case Item() as gold, Item() as given:
                return f'Mark exactly "{gold.text}" as {gold.type}, not "{given.text}".'
        raise ValueError("a mistake has a gold or a predicted item")


def _near(ones: Sequence[Item], others: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """The positions of each pair whose extents overlap, found in one sweep along the text."""
    extents = sorted(
        (item.fragments[0][0], max(end for _, end in item.fragments), side, at)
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


# An item, with offsets into the whole text, and the window that gave it.
Sighting = tuple[Fragment, Item]


def moved(item: Item, by: int) -> Item:
    return replace(item, fragments=tuple((start + by, end + by) for start, end in item.fragments))


def merged_items(seen: Sequence[Sighting], length: int) -> list[Item]:
    """Where two windows mark the same stretch, the one that saw more of the text around it is believed."""
    kept = []
    for (start, end), group in _overlapping(seen):
        margins = {
            (low, high): min(start - low if low else inf, high - end if high < length else inf)
            for (low, high), _ in group
        }
        best = max(margins, key=margins.__getitem__)
        # What lies wholly outside the best window's sight has only the other's word for it.
        kept += [item for window, item in group if window == best or not _touches(item, best)]
    return kept


def merged_strays(pieces: Sequence[tuple[Fragment, Answer]], kept: Sequence[Item]) -> tuple[Item, ...]:
    """A name that one window could not place is no stray if another has placed it."""
    placed = {(folded(item.text), item.type) for item in kept}
    strays = (moved(stray, window[0]) for window, answer in pieces for stray in answer.strays)
    return tuple(dict.fromkeys(each for each in strays if (folded(each.text), each.type) not in placed))


def _overlapping(seen: Sequence[Sighting]) -> Iterator[tuple[Fragment, list[Sighting]]]:
    """Each run of items that overlap one another, with the stretch that it covers."""
    group: list[Sighting] = []
    start = end = 0
    for sighting in sorted(seen, key=lambda each: each[1].fragments):
        low, high = _extent(sighting[1])
        if group and low >= end:
            yield (start, end), group
            group = []
        start, end = (start, max(end, high)) if group else (low, high)
        group.append(sighting)
    if group:
        yield (start, end), group


def _extent(item: Item) -> Fragment:
    return item.fragments[0][0], max(end for _, end in item.fragments)


def _touches(item: Item, window: Fragment) -> bool:
    start, end = _extent(item)
    return start < window[1] and window[0] < end
