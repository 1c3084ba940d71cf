"""Finding the strings that a model names in the text that it read."""

import html
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import regex  # type: ignore[import-untyped]

from verbicl_core.records import Fragment, Item

# Scripts without letter case either have no spaces or attach particles, so a name may end anywhere in them.
_LETTER = r"[\p{Cased}\p{Nd}\p{Numeric_Type=Digit}]"
_MARK = r"\P{ccc=0}"
# Soft hyphens and zero-width joiners do not end a word.
_INSIDE_WORD = regex.compile(
    rf"(?<=.){_MARK}|(?<={_LETTER}[{_MARK}\xad\u200c\u200d]*)[\xad\u200c\u200d]*{_LETTER}", regex.DOTALL
)
_EXACT_UNITS = regex.compile(r"(?P<gap>\s+)|.", regex.DOTALL)
_LOOSE_UNITS = regex.compile(
    rf"(?P<gap>(?<={_LETTER}{_MARK}*)[\s\u200b\p{{Pd}}]+(?={_LETTER}))|&#?\w{{2,8}};|.\p{{M}}*", regex.DOTALL
)
_UNSEEN = regex.compile(r"[\s\p{Cf}\p{Variation_Selector}\u0300-\u036f]")
_LOOK_ALIKES = {
    regex.compile(r"[\p{Pd}−]"): "-",
    regex.compile(r"[\p{Quotation_Mark}`´ʼʻ′″]"): "'",
}
_GRAM = 4
_OUTER_MARKS = " \"'“”‘’«».,"


@dataclass(frozen=True, slots=True)
class Affixes:
    """What a project's labels leave unmarked at the start or the end of a word, as the `s` of `Bremens`.

    One affix allows just that one. Several show that the project marks stems, and allow any.
    """

    prefixes: frozenset[str] = frozenset()
    suffixes: frozenset[str] = frozenset()

    def allow_start(self, text: str, at: int) -> bool:
        return _is_among(prefix_at(text, at), self.prefixes)

    def allow_end(self, text: str, at: int) -> bool:
        return _is_among(suffix_at(text, at), self.suffixes)


WHOLE_WORDS = Affixes()


def _is_among(affix: str, seen: frozenset[str]) -> bool:
    return not affix or len(seen) > 1 or affix in seen


def inside_word(text: str, at: int) -> bool:
    return bool(_INSIDE_WORD.match(text, at))


def prefix_at(text: str, at: int) -> str:
    """The part of a word that lies before this offset, in lower case."""
    start = at
    while inside_word(text, start):
        start -= 1
    return text[start:at].lower()


def suffix_at(text: str, at: int) -> str:
    """The part of a word that lies after this offset, in lower case."""
    end = at
    while inside_word(text, end):
        end += 1
    return text[at:end].lower()


def word_edges(text: str, affixes: Affixes = WHOLE_WORDS) -> list[int]:
    """Every offset at which a word starts or ends, or at which one of the very affixes joins it."""
    return [
        at
        for at in range(len(text) + 1)
        if not inside_word(text, at)
        or (affixes.prefixes and prefix_at(text, at) in affixes.prefixes)
        or (affixes.suffixes and suffix_at(text, at) in affixes.suffixes)
    ]


def folded(name: str) -> str:
    """Equal for spellings that differ only in case, accents, spacing or the style of quotes and dashes."""
    return "".join(key for key, _ in _units(name.strip(), loose=True))


def occurrences(text: str, name: str) -> list[Fragment]:
    """Where the name stands as whole words. Case must match; any run of spaces matches any other."""
    return [span for span in _matches(text, name, loose=False) if _is_whole(text, span)]


def overlap(one: Sequence[Fragment], other: Sequence[Fragment]) -> int:
    return sum(max(0, min(end, b) - max(start, a)) for start, end in one for a, b in other)


def ground(text: str, names: Sequence[str], affixes: Affixes = WHOLE_WORDS) -> list[Fragment | None]:
    """A place for each name, or None. Names are expected in reading order, and repeats move along."""
    found = {name: _candidates(text, name, affixes) for name in dict.fromkeys(names)}
    nested = _nested(span for tiers in found.values() for span in next(iter(tiers), ()))
    # The closest spelling comes first, and within it the places that are not part of a longer name.
    free = {
        name: [[s for s in spans if (s in nested) == inner] for spans in tiers for inner in (False, True)]
        for name, tiers in found.items()
    }
    places: list[Fragment | None] = []
    taken: set[Fragment] = set()
    latest: dict[str, Fragment] = {}
    cursor = 0
    for name in names:
        if place := _take(free[name], taken, cursor):
            taken.add(place)
            latest[name] = place
            cursor = max(cursor, place[1])
        # A name with no free place left is given twice, perhaps with two types.
        places.append(latest.get(name) or next((spans[0] for spans in found[name]), None))
    return places


def ground_pieces(
    text: str, pieces: Sequence[str], affixes: Affixes = WHOLE_WORDS
) -> tuple[Fragment, ...] | None:
    """The tightest stretch of the text that holds the pieces in order, as one fragment each."""
    first, *rest = (next(iter(_candidates(text, piece, affixes)), []) for piece in pieces)
    chains = []
    for start in first:
        chain = [start]
        for spans in rest:
            chain += spans[bisect_left(spans, (chain[-1][1], 0)) :][:1]
        if len(chain) == len(pieces):
            chains.append(tuple(chain))
    return min(chains, key=lambda chain: chain[-1][1] - chain[0][0], default=None)


def _candidates(text: str, name: str, affixes: Affixes) -> list[list[Fragment]]:
    """The name's places by how closely they match: exactly, once folded, and as a stem. No tier is empty."""
    exact = dict.fromkeys(_matches(text, name, loose=False))
    loose = [span for span in _matches(text, name, loose=True) if span not in exact]
    stems = [
        (start, end)
        for start, end in sorted([*exact, *loose] if affixes != WHOLE_WORDS else [])
        if not _is_whole(text, (start, end))
        and affixes.allow_start(text, start)
        and affixes.allow_end(text, end)
    ]
    whole = ([span for span in spans if _is_whole(text, span)] for spans in (exact, loose))
    tiers = [tier for tier in (*whole, stems) if tier]
    # A model may quote a name, or give "Acme Inc" its full stop.
    unwrapped = name.lstrip(_OUTER_MARKS.replace(".", "")).rstrip(_OUTER_MARKS)
    return tiers if tiers or unwrapped == name else _candidates(text, unwrapped, affixes)


def _is_whole(text: str, span: Fragment) -> bool:
    return not (inside_word(text, span[0]) or inside_word(text, span[1]))


def _take(groups: list[list[Fragment]], taken: set[Fragment], cursor: int) -> Fragment | None:
    """Removes the next free place from the first group that has one, going back to its start if need be."""
    for spans in groups:
        while spans:
            place = spans.pop(bisect_left(spans, (cursor, 0)) % len(spans))
            if place not in taken:
                return place
    return None


def _nested(spans: Iterable[Fragment]) -> set[Fragment]:
    """The spans that lie inside a longer one."""
    inner, reach = set(), 0
    for span in sorted(set(spans), key=lambda span: (span[0], -span[1])):
        if span[1] <= reach:
            inner.add(span)
        reach = max(reach, span[1])
    return inner


def _matches(text: str, name: str, loose: bool) -> Iterator[Fragment]:
    wanted = folded(name) if loose else " ".join(name.split())
    spelling, starts, ends = _index(text, loose)
    for at in _finds(spelling, wanted) if wanted else ():
        if at in starts and at + len(wanted) in ends:
            yield starts[at], ends[at + len(wanted)]


def _finds(spelling: str, wanted: str) -> list[int]:
    """Every offset of a string. Only the places of its rarest few characters are tried, since a text may be long."""
    size = min(len(wanted), _GRAM)
    places = _grams(spelling, size)
    rarest = min(range(len(wanted) - size + 1), key=lambda at: len(places.get(wanted[at : at + size], ())))
    tried = (at - rarest for at in places.get(wanted[rarest : rarest + size], ()))
    return [at for at in tried if at >= 0 and spelling.startswith(wanted, at)]


@lru_cache(2 * _GRAM)
def _grams(spelling: str, size: int) -> dict[str, list[int]]:
    places = defaultdict(list)
    for at in range(len(spelling) - size + 1):
        places[spelling[at : at + size]].append(at)
    return dict(places)


@lru_cache(2)
def _index(text: str, loose: bool) -> tuple[str, dict[int, int], dict[int, int]]:
    """The text as it is searched, and the offsets in the text at which each of its units starts and ends."""
    keys, starts, ends, at = [], {}, {}, 0
    for key, (start, end) in _units(text, loose):
        keys.append(key)
        starts[at], ends[at + len(key)] = start, end
        at += len(key)
    return "".join(keys), starts, ends


def _units(text: str, loose: bool) -> Iterator[tuple[str, Fragment]]:
    for unit in (_LOOSE_UNITS if loose else _EXACT_UNITS).finditer(text):
        if key := " " if unit.lastgroup else _fold(unit[0]) if loose else unit[0]:
            yield key, unit.span()


@lru_cache(4_096)
def _fold(unit: str) -> str:
    unit = html.unescape(unit)
    for pattern, plain in _LOOK_ALIKES.items():
        unit = pattern.sub(plain, unit)
    return str(_UNSEEN.sub("", unicodedata.normalize("NFKD", unit).casefold())).replace("ı", "i")


# Real labels miss the odd repeat, so one that is left in this many does not break the convention.
_REPEATS_FOR_A_SLIP = 10


@dataclass(frozen=True, slots=True)
class Conventions:
    """`marks_repeats` says that a name which is marked once in a text is marked wherever it recurs there."""

    affixes: Affixes = WHOLE_WORDS
    marks_repeats: bool = False


def conventions_of(labelled: Iterable[tuple[str, Sequence[Item]]]) -> Conventions:
    """Learns from each text with its marked items."""
    prefixes, suffixes = set(), set()
    marked = left = 0
    for text, items in labelled:
        for start, end in (fragment for item in items for fragment in item.fragments):
            prefixes.add(prefix_at(text, start))
            suffixes.add(suffix_at(text, end))
        marked += len(items) - len({(item.text, item.type) for item in items})
        left += len(unmarked_repeats(text, items))
    affixes = Affixes(frozenset(prefixes - {""}), frozenset(suffixes - {""}))
    return Conventions(affixes, marks_repeats=marked > 0 and _REPEATS_FOR_A_SLIP * left <= marked + left)


def unmarked_repeats(text: str, items: Sequence[Item]) -> list[Item]:
    """Each name's other free occurrences, longest name first, with its commonest type."""
    covered = {at for item in items for start, end in item.fragments for at in range(start, end)}
    types: dict[str, str] = {}
    for (name, kind), _ in Counter((item.text, item.type) for item in items).most_common():
        types.setdefault(name, kind)
    repeats = []
    for name in sorted(types, key=lambda name: (-len(name), name)):
        for start, end in occurrences(text, name):
            if covered.isdisjoint(range(start, end)):
                covered.update(range(start, end))
                repeats.append(Item(types[name], text[start:end], ((start, end),)))
    return repeats
