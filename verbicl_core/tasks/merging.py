"""Joins the spans that overlapping windows of one text have given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

from verbicl_core.records import Answer, Fragment, Item
from verbicl_core.tasks.grounding import folded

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
