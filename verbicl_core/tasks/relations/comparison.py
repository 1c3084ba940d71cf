"""Pairs a label's relations with an answer's, and says what is wrong with each pair."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from verbicl_core.records import CORRECT, Fragment, Item, Outcome
from verbicl_core.tasks.grounding import overlap
from verbicl_core.tasks.relations.triples import ARROW, Triple, ends_of

ERROR_KINDS = {
    "wrong_direction": "Wrong direction",
    "wrong_type": "Wrong relation type",
    "wrong_argument": "Wrong argument",
    "spurious_relation": "Spurious relation",
    "missed_relation": "Missed relation",
}
ERROR_MEANINGS = {
    "wrong_direction": "the right two entities and relation type, linked the wrong way round",
    "wrong_type": "the right two entities, linked by another relation type",
    "wrong_argument": "the right relation type, with another entity at one end",
}
_WRONG_ENTITY, _RIGHT_ENTITIES = "an entity was wrong too", "both entities were right"


def compare_relations(
    example_id: str, gold: Sequence[Triple], given: Sequence[Triple], dropped: Sequence[Item], typed: bool
) -> list[Outcome]:
    """Pairs relations one to one, the closest first. With `typed`, their entities' types must match too.

    The `dropped` ones were in the reply and are not in its label, so they are never right.
    """
    golds, predictions = _with_entity_types(gold, typed), _with_entity_types(given, typed)
    missed, spurious = dict(enumerate(golds)), dict(enumerate([*predictions, *dropped]))
    pairs = []
    for i, j in _related_pairs(missed, spurious):
        one, other = missed[i], spurious[j]
        if one == other and j < len(predictions) and golds[one] == predictions[other]:
            pairs.append((0, i, j, CORRECT))
        elif mistake := _mistake(one, other):
            pairs.append((mistake[0], i, j, mistake[1]))
    rows = []
    for _, i, j, kind in sorted(pairs):
        if i in missed and j in spurious:
            rows.append((i, Outcome(example_id, missed.pop(i), spurious.pop(j), kind)))
    rows += [(i, Outcome(example_id, item, None, "missed_relation")) for i, item in missed.items()]
    in_order = [row for _, row in sorted(rows, key=lambda each: each[0])]
    return in_order + [Outcome(example_id, None, item, "spurious_relation") for item in spurious.values()]


def _with_entity_types(triples: Sequence[Triple], typed: bool) -> dict[Item, set[tuple[str, str]]]:
    found: dict[Item, set[tuple[str, str]]] = defaultdict(set)
    for each in triples:
        found[each.item].update([(each.head.type, each.tail.type)] if typed else ())
    return dict(found)


def _related_pairs(ones: dict[int, Item], others: dict[int, Item]) -> Iterator[tuple[int, int]]:
    """Yields the pairs that have some word of an entity in common, without trying every pair of a long text."""
    at_offset = defaultdict(set)
    for j, item in others.items():
        for start, end in item.fragments:
            for offset in range(start, end):
                at_offset[offset].add(j)
    for i, item in ones.items():
        near = (at_offset.get(offset, ()) for start, end in item.fragments for offset in range(start, end))
        yield from ((i, j) for j in set[int]().union(*near))


def _mistake(gold: Item, given: Item) -> tuple[int, str] | None:
    """Returns how far apart two relations are and the kind of error, or None if they are simply different ones."""
    same_type = gold.type == given.type
    if gold.fragments == given.fragments:
        # Only an entity's type can be wrong where all else is right.
        return (1, "wrong_argument") if same_type else (3, "wrong_type")
    if gold.fragments == given.fragments[::-1]:
        return (2, "wrong_direction") if same_type else (4, "wrong_type")
    touching = sum(overlap([a], [b]) > 0 for a, b in zip(gold.fragments, given.fragments, strict=True))
    return (7 - touching, "wrong_argument") if same_type and touching else None


def cause_of(mistake: Outcome, right_entities: set[Fragment]) -> str:
    """Says whether a relation went wrong by itself, or along with one of its entities."""
    ends = [item.fragments or (None,) for item in (mistake.gold, mistake.predicted) if item]
    return _RIGHT_ENTITIES if all(map(right_entities.issuperset, ends)) else _WRONG_ENTITY


def in_words(item: Item) -> str:
    head, tail = ends_of(item)
    return f"{head} — {item.type}{ARROW}{tail}"


def explain(mistake: Outcome) -> tuple[str, str]:
    """Returns a sentence on what went wrong, and a note on what to do instead."""
    gold, given = mistake.gold, mistake.predicted
    if given is None:
        assert gold
        return f"Missed the {gold.type} link {_span_of(gold)}.", f"Give {gold.type} {_span_of(gold)}."
    if gold is None:
        why = "which the label does not" if given.fragments else "but those words are not both in the text"
        return (
            f"Gave {given.type} {_span_of(given)}, {why}.",
            f"Do not give {given.type} {_span_of(given)} here.",
        )
    if mistake.kind == "wrong_direction":
        return (
            f"Gave {given.type} {_span_of(given)}, but it runs the other way.",
            f"{gold.type} runs {_span_of(gold)}, not the other way.",
        )
    if mistake.kind == "wrong_type":
        return (
            f"Gave {given.type} {_span_of(given)}, but the label has {gold.type} {_span_of(gold)}.",
            f"The relation {_span_of(gold)} is {gold.type}, not {given.type}.",
        )
    if gold.text == given.text:
        wrong = (
            "an entity unmarked or of the wrong type"
            if gold == given
            else "another mention of the same words"
        )
        return (
            f"Gave {given.type} {_span_of(given)}, but with {wrong}.",
            f"For {gold.type} {_span_of(gold)}, check each entity's type, and which mention is meant.",
        )
    return (
        f"Gave {given.type} {_span_of(given)}, but it runs {_span_of(gold)}.",
        f"{gold.type} runs {_span_of(gold)}, not {_span_of(given)}.",
    )


def _span_of(item: Item) -> str:
    head, tail = ends_of(item)
    return f'from "{head}" to "{tail}"'
