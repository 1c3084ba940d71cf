"""Grounding: finding the strings that a model names in the text that it read."""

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
_INVISIBLE = regex.compile(r"[\s\p{Cf}\p{Variation_Selector}\u0300-\u036f]")
_LOOK_ALIKES = {
    regex.compile(r"[\p{Pd}−]"): "-",
    regex.compile(r"[\p{Quotation_Mark}`´ʼʻ′″]"): "'",
}
_NGRAM, _SHORT_TEXT = 4, 5_000
# Real labels miss the odd repeat, so one miss in this many does not break the convention.
_REPEATS_PER_MISS = 10
_OUTER_MARKS = " \"'“”‘’«».,"


@dataclass(frozen=True, slots=True)
class Affixes:
    """The starts and ends of words that a project's labels leave unmarked, such as the `s` of `Bremens`.

    One affix allows just that one. Several show that the project marks stems, and allow any.
    """

    prefixes: frozenset[str] = frozenset()
    suffixes: frozenset[str] = frozenset()

    def allow(self, text: str, span: Fragment) -> bool:
        """Returns whether what the span leaves of its first and last words may be left."""
        ends = ((prefix_at(text, span[0]), self.prefixes), (suffix_at(text, span[1]), self.suffixes))
        return all(not affix or len(seen) > 1 or affix in seen for affix, seen in ends)


WHOLE_WORDS = Affixes()


@dataclass(frozen=True, slots=True)
class Conventions:
    """What a project's labels show about marking spans, where a reply cannot say it.

    `marks_repeats` means that a name which is marked once in a text is marked wherever it recurs there.
    `copied` names the fields whose values are always the text's own words.
    """

    affixes: Affixes = WHOLE_WORDS
    marks_repeats: bool = False
    copied: frozenset[str] = frozenset()


def inside_word(text: str, at: int) -> bool:
    return bool(_INSIDE_WORD.match(text, at))


def prefix_at(text: str, at: int) -> str:
    """Returns the part of a word that lies before this offset, in lower case."""
    start = at
    while inside_word(text, start):
        start -= 1
    return text[start:at].lower()


def suffix_at(text: str, at: int) -> str:
    """Returns the part of a word that lies after this offset, in lower case."""
    end = at
    while inside_word(text, end):
        end += 1
    return text[at:end].lower()


def word_edges(text: str, affixes: Affixes = WHOLE_WORDS) -> list[int]:
    """Returns every offset at which a word starts or ends, or at which one of the listed affixes joins it."""
    return [
        at
        for at in range(len(text) + 1)
        if not inside_word(text, at)
        or (affixes.prefixes and prefix_at(text, at) in affixes.prefixes)
        or (affixes.suffixes and suffix_at(text, at) in affixes.suffixes)
    ]


def fold(name: str) -> str:
    """Returns a key that is equal for spellings that differ only in case, accents, spacing, quotes or dashes."""
    return "".join(key for key, _ in _units(name.strip(), loose=True))


def occurrences(text: str, name: str) -> list[Fragment]:
    """Returns where the name stands as whole words. Case must match, and any run of spaces matches any other."""
    return [span for span in _matches(text, name, loose=False) if _is_whole(text, span)]


def overlap(one: Sequence[Fragment], other: Sequence[Fragment]) -> int:
    """Counts the characters that two lists of fragments share."""
    return sum(max(0, min(end, b) - max(start, a)) for start, end in one for a, b in other)


def ground(text: str, names: Sequence[str], affixes: Affixes = WHOLE_WORDS) -> list[Fragment | None]:
    """Returns a span or None for each name. Names are expected in reading order, and a repeat takes the next span."""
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
        if place := _take_next(free[name], taken, cursor):
            taken.add(place)
            latest[name] = place
            cursor = max(cursor, place[1])
        # A name with no free place left is given twice, perhaps with two types.
        places.append(latest.get(name) or next((spans[0] for spans in found[name]), None))
    return places


def ground_pieces(
    text: str, pieces: Sequence[str], affixes: Affixes = WHOLE_WORDS
) -> tuple[Fragment, ...] | None:
    """Returns one fragment for each piece, in order and as close together as the text allows, or None."""
    first, *rest = (next(iter(_candidates(text, piece, affixes)), []) for piece in pieces)
    chains = []
    for start in first:
        chain = [start]
        for spans in rest:
            chain += spans[bisect_left(spans, (chain[-1][1], 0)) :][:1]
        if len(chain) == len(pieces):
            chains.append(tuple(chain))
    return min(chains, key=lambda chain: chain[-1][1] - chain[0][0], default=None)


def learn_conventions(labelled: Iterable[tuple[str, Sequence[Item]]]) -> Conventions:
    """Learns the conventions from each text with its marked items."""
    prefixes, suffixes = set(), set()
    marked = left = 0
    for text, items in labelled:
        for start, end in (fragment for item in items for fragment in item.fragments):
            prefixes.add(prefix_at(text, start))
            suffixes.add(suffix_at(text, end))
        marked += len(items) - len({(item.text, item.type) for item in items})
        left += len(unmarked_repeats(text, items))
    affixes = Affixes(frozenset(prefixes - {""}), frozenset(suffixes - {""}))
    return Conventions(affixes, marks_repeats=marked > 0 and _REPEATS_PER_MISS * left <= marked + left)


def unmarked_repeats(text: str, items: Sequence[Item]) -> list[Item]:
    """Returns each name's unmarked occurrences with its commonest type, the longest name first."""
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


def _candidates(text: str, name: str, affixes: Affixes) -> list[list[Fragment]]:
    """Returns the name's spans in tiers: exact matches, folded ones, then stems. Empty tiers are left out."""
    exact = dict.fromkeys(_matches(text, name, loose=False))
    loose = [span for span in _matches(text, name, loose=True) if span not in exact]
    matches = sorted([*exact, *loose]) if affixes != WHOLE_WORDS else []
    stems = [span for span in matches if not _is_whole(text, span) and affixes.allow(text, span)]
    whole = ([span for span in spans if _is_whole(text, span)] for spans in (exact, loose))
    tiers = [tier for tier in (*whole, stems) if tier]
    # A model may quote a name, or give "Acme Inc" its full stop.
    unwrapped = name.lstrip(_OUTER_MARKS.replace(".", "")).rstrip(_OUTER_MARKS)
    return tiers if tiers or unwrapped == name else _candidates(text, unwrapped, affixes)


def _is_whole(text: str, span: Fragment) -> bool:
    return not (inside_word(text, span[0]) or inside_word(text, span[1]))


def _take_next(groups: list[list[Fragment]], taken: set[Fragment], cursor: int) -> Fragment | None:
    """Removes and returns the next free span of the first group that has one, wrapping round to its start."""
    for spans in groups:
        while spans:
            place = spans.pop(bisect_left(spans, (cursor, 0)) % len(spans))
            if place not in taken:
                return place
    return None


def _nested(spans: Iterable[Fragment]) -> set[Fragment]:
    """Returns the spans that lie inside a longer one."""
    inner, reach = set(), 0
    for span in sorted(set(spans), key=lambda span: (span[0], -span[1])):
        if span[1] <= reach:
            inner.add(span)
        reach = max(reach, span[1])
    return inner


def _matches(text: str, name: str, loose: bool) -> Iterator[Fragment]:
    wanted = fold(name) if loose else " ".join(name.split())
    spelling, starts, ends = _index(text, loose)
    for at in _find_all(spelling, wanted) if wanted else ():
        if at in starts and at + len(wanted) in ends:
            yield starts[at], ends[at + len(wanted)]


def _find_all(spelling: str, wanted: str) -> list[int]:
    """Returns every offset of a string. In a long text, only the offsets of its rarest n-gram are tried."""
    if len(spelling) <= _SHORT_TEXT:
        found = [spelling.find(wanted)]
        while found[-1] >= 0:
            found.append(spelling.find(wanted, found[-1] + 1))
        return found[:-1]
    size = min(len(wanted), _NGRAM)
    places = _ngram_index(spelling, size)
    rarest = min(range(len(wanted) - size + 1), key=lambda at: len(places.get(wanted[at : at + size], ())))
    tried = (at - rarest for at in places.get(wanted[rarest : rarest + size], ()))
    return [at for at in tried if at >= 0 and spelling.startswith(wanted, at)]


@lru_cache(2 * _NGRAM)
def _ngram_index(spelling: str, size: int) -> dict[str, list[int]]:
    places = defaultdict(list)
    for at in range(len(spelling) - size + 1):
        places[spelling[at : at + size]].append(at)
    return dict(places)


@lru_cache(2)
def _index(text: str, loose: bool) -> tuple[str, dict[int, int] | range, dict[int, int] | range]:
    """Returns the text as it is searched, and maps from its offsets to the original's starts and ends."""
    if not loose and " ".join(text.split()) == text:
        return text, range(len(text)), range(len(text) + 1)
    keys, starts, ends, at = [], {}, {}, 0
    for key, (start, end) in _units(text, loose):
        keys.append(key)
        starts[at], ends[at + len(key)] = start, end
        at += len(key)
    return "".join(keys), starts, ends


def _units(text: str, loose: bool) -> Iterator[tuple[str, Fragment]]:
    """Yields each character or run of spaces as it is searched, with its span in the text."""
    for unit in (_LOOSE_UNITS if loose else _EXACT_UNITS).finditer(text):
        if key := " " if unit.lastgroup else _fold_unit(unit[0]) if loose else unit[0]:
            yield key, unit.span()


@lru_cache(4_096)
def _fold_unit(unit: str) -> str:
    unit = html.unescape(unit)
    for pattern, plain in _LOOK_ALIKES.items():
        unit = pattern.sub(plain, unit)
    return str(_INVISIBLE.sub("", unicodedata.normalize("NFKD", unit).casefold())).replace("ı", "i")
