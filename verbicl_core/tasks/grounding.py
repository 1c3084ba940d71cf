"""Finding the strings that a model names in the text that it read."""

import re
import unicodedata
from collections.abc import Sequence

from verbicl_core.records import Fragment


def occurrences(text: str, name: str) -> list[Fragment]:
    """Where the name stands as whole words. Case must match; any run of spaces matches any other."""
    if not (words := name.split()):
        return []
    pattern = re.compile("(?=(" + r"\s+".join(map(re.escape, words)) + "))")
    spans = (match.span(1) for match in pattern.finditer(text))
    return [span for span in spans if not any(_inside_word(text, edge) for edge in span)]


def word_edges(text: str) -> list[int]:
    """Every offset at which a name may start or end."""
    return [at for at in range(len(text) + 1) if not _inside_word(text, at)]


def _inside_word(text: str, at: int) -> bool:
    if not 0 < at < len(text):
        return False
    if unicodedata.combining(text[at]):
        return True
    # Scripts without letter case either have no spaces or attach particles, so a name may end anywhere.
    return all(char.isdigit() or char.islower() or char.isupper() for char in text[at - 1 : at + 1])


def overlap(one: Sequence[Fragment], other: Sequence[Fragment]) -> int:
    return sum(max(0, min(end, b) - max(start, a)) for start, end in one for a, b in other)


def ground(text: str, names: Sequence[str]) -> list[Fragment | None]:
    """A place for each name, or None. Names are expected in reading order, and repeats move along."""
    found = {name: occurrences(text, name) for name in names}
    nested = {
        name: {(a, b) for a, b in spans for start, end in holders if start <= a and b <= end}
        for name, spans in found.items()
        for holders in [[span for other in found if other != name and name in other for span in found[other]]]
    }
    places: list[Fragment | None] = []
    taken: set[Fragment] = set()
    cursor = 0
    for name in names:
        ranked = [(span in taken, span in nested[name], span[0] < cursor, span) for span in found[name]]
        place = min(ranked)[-1] if ranked else None
        places.append(place)
        if place:
            taken.add(place)
            cursor = max(cursor, place[1])
    return places


def ground_pieces(text: str, pieces: Sequence[str]) -> tuple[Fragment, ...] | None:
    """The tightest stretch of the text that holds the pieces in order, as one fragment each."""
    first, *rest = (occurrences(text, piece) for piece in pieces)
    chains = []
    for start in first:
        chain = [start]
        for spans in rest:
            if following := next((span for span in spans if span[0] >= chain[-1][1]), None):
                chain.append(following)
        if len(chain) == len(pieces):
            chains.append(tuple(chain))
    return min(chains, key=lambda chain: chain[-1][1] - chain[0][0], default=None)
