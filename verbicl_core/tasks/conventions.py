"""What a project's labels show about marking spans, where a reply cannot say it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from verbicl_core.records import Item
from verbicl_core.tasks.grounding import WHOLE_WORDS, Affixes, occurrences, prefix_at, suffix_at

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
