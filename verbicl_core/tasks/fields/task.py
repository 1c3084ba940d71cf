"""The `Task` for fields. A label has every field as a key, and null or an empty list where the text gives none."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import ClassVar, Self

from verbicl_core.errors import LabelError
from verbicl_core.records import (
    Answer,
    Demonstration,
    Example,
    Fragment,
    Item,
    Json,
    Label,
    Outcome,
    Term,
    ValueType,
)
from verbicl_core.tasks import replies
from verbicl_core.tasks.base import MISSED, Cells, LabelColumns, Renames, Task, Vocabulary, quoted
from verbicl_core.tasks.fields import comparison, constraints, edits, places, schema, table, values
from verbicl_core.tasks.fields.lists import as_list
from verbicl_core.tasks.fields.misfits import fit_all
from verbicl_core.tasks.fields.schema import PLACES, REMOVED
from verbicl_core.tasks.fields.values import blank, fit, is_empty, meaning, members, shown, type_of
from verbicl_core.tasks.grounding import occurrences
from verbicl_core.tasks.replies import match_name

WRONG_VALUE, WRONG_TYPE = "(wrong value)", "(wrong type)"
# A local model must copy a field's text once this many labels show that people always do.
_ENOUGH_COPIES = 5
_FIGURES = re.compile(r"\+?\d{1,15}(\.\d+)?")


class Fields(Task):
    title = "Fields"
    summary = "Fill in a form for each text: names, amounts, dates, choices and lists."
    vocabularies: ClassVar[Mapping[Vocabulary, str]] = {"labels": "Fields"}
    many_items = has_schema = True
    empty_words = "no values"
    seconds_a_word = 1.0  # Filling a form is careful reading, with some typing.
    label_columns = ("fields", "extraction", "output", "mr")
    side_keys = (PLACES, REMOVED)
    window = 8_000
    reranker = "fields"
    shared_demonstrations = "some"
    metrics = ("f1", "precision", "recall", "exact_match")
    error_kinds: ClassVar[Mapping[str, str]] = {
        comparison.STRUCTURAL: "Structural",
        comparison.VALUE: "Wrong value",
    }
    error_meanings: ClassVar[Mapping[str, str]] = {
        comparison.STRUCTURAL: "a value is missing, is extra, or has the wrong type",
        comparison.VALUE: "the field is filled, but with another value",
    }
    column_meanings: ClassVar[Mapping[str, str]] = {
        WRONG_TYPE: "Wrong type: the field cannot hold what the model gave, such as words for a number."
    }
    error_columns = (WRONG_VALUE, WRONG_TYPE, MISSED)

    @cached_property
    def types(self) -> dict[str, ValueType]:
        return {term.name: type_of(term) for term in self.spec.labels}

    @cached_property
    def slots(self) -> dict[str, ValueType]:
        """Maps each name that values are scored under to its type. A record's fields are named as in `items.price`."""
        slots: dict[str, ValueType] = {}
        for name, type_ in self.types.items():
            slots |= {f"{name}.{term.name}": type_of(term) for term in type_.fields} or {name: type_}
        return slots

    def _types_in(self, *labels: Label) -> dict[str, ValueType]:
        """Returns the fields, and then any other keys that these labels fill."""
        others = (
            name
            for label in labels
            for name in label
            if name not in self.types and name not in self.side_keys
        )
        return self.types | dict.fromkeys(others, values.TEXT)

    # The schema.

    def read_schema(self, source: Json) -> tuple[tuple[Term, ...], str]:
        return schema.read_schema(schema.load_schema(source))

    @property
    def label_schema(self) -> Json:
        return schema.write_schema(self.spec.labels)

    def type_changes(self, before: Mapping[str, Term]) -> list[str]:
        schema.check_fields(self.spec.labels)
        kept = ((name, type_of(before[name]), now) for name, now in self.types.items() if name in before)
        return [step for each in kept for step in edits.changes(*each)]

    def variety(self, label: Label) -> Hashable:
        unknown = (name for name in label if name not in self.types)
        return tuple((name, is_empty(label[name]), values.likely_type([label[name]])) for name in unknown)

    def new_terms(self, names: Sequence[str], labels: Sequence[Label]) -> list[Term]:
        """Gives each new field the type that its values suggest, in the order of the file."""
        ordered = (name for name in self._types_in(*labels) if name in names)
        return [Term(name, type=values.likely_type([each.get(name) for each in labels])) for name in ordered]

    # Labels.

    def validate(self, text: str, label: Json) -> Label:
        if not isinstance(label, dict):
            raise LabelError(
                f'A label is an object, such as {{"city": "Oslo"}}, and not {str(label)[:60]!r}.'
            )
        given = self._by_field({key: each for key, each in label.items() if key not in self.side_keys})
        fitted = {}
        for name, value in given.items():
            try:
                fitted[name] = fit(value, self.types.get(name) or values.likely_type([value]))
            except LabelError as error:
                raise LabelError(f'The field "{name}" does not fit. {error}') from None
        return self._whole(text, fitted, label)

    def _by_field(self, given: Mapping[str, Json]) -> dict[str, Json]:
        """Gives the keys their fields' spelling. Raises LabelError if none of them is a field."""
        names = list(self.types)
        found: dict[str, Json] = {}
        for key, value in given.items():
            name = key if key in self.types else match_name(str(key), names) or " ".join(str(key).split())
            if name and (name in self.types or not self.types or not is_empty(value)):
                found[name] = _joined(found.get(name), value)
        if self.types and given and self.types.keys().isdisjoint(found):
            raise LabelError(
                f"None of {quoted(list(given)[:10])} is a field. The fields are {quoted(names[:20])}."
            )
        return found

    def _whole(self, text: str, fitted: Mapping[str, Json], source: Mapping[str, Json]) -> Label:
        """Returns a label with every field, and with the source's places and removed values."""
        label = {name: blank(type_) for name, type_ in self.types.items()} | dict(fitted)
        if source.get(PLACES):
            known = {
                path: (value, type_) for path, value, type_ in places.leaves(label, self._types_in(label))
            }
            label |= {PLACES: kept} if (kept := places.copied(text, source[PLACES], source, known)) else {}
        removed = source.get(REMOVED)
        return label | {REMOVED: removed} if removed and isinstance(removed, dict) else label

    def refit(self, text: str, label: Label) -> Answer:
        """Sets aside the values of removed fields, and brings them back if such a field has been added again."""
        aside = dict(label.get(REMOVED, {}))
        aside |= {name: label[name] for name in self._types_in(label) if name not in self.types}
        given = {name: label[name] for name in self.types if name in label}
        for name, value in given.items():
            if self.types[name].many and isinstance(value, str):
                given[name] = as_list(value, self.types[name])
        fitted, misfits = fit_all(given, self.types)
        for name in [name for name in self.types if name in aside and name not in label]:
            with suppress(LabelError):
                fitted[name] = fit(aside[name], self.types[name])
                del aside[name]
        kept = {name: value for name, value in aside.items() if not is_empty(value)}
        return Answer(self._whole(text, fitted, label | {REMOVED: kept}), misfits)

    def items(self, label: Label) -> list[Item]:
        found = places.leaves(label, self._types_in(label))
        return [Item(places.slot_name(path), shown(value)) for path, value, _ in found]

    def names(self, label: Label) -> dict[Vocabulary, list[str]]:
        # With no schema yet, a key names a field even if no text fills it.
        used = (name for name in self._types_in(label) if not is_empty(label.get(name)))
        return {"labels": list(used if self.types else self._types_in(label))}

    def symbols(self, label: Label) -> list[str]:
        return [name for name in self._types_in(label) if not is_empty(label.get(name))]

    def is_empty(self, label: Label) -> bool:
        return not self.symbols(label)

    def rename(self, label: Label, renames: Renames) -> Label:
        new = renames.get("labels", {})
        renamed: dict[str, Json] = {}
        for name, value in label.items():
            if name == PLACES:
                value = [
                    each | {"path": [new.get(each["path"][0], each["path"][0]), *each["path"][1:]]}
                    for each in value
                ]
            renamed[new.get(name, name)] = _joined(renamed.get(new.get(name, name)), value)
        return renamed

    def _meanings(self, label: Label) -> dict[str, list[str]]:
        filled = (
            (name, type_) for name, type_ in self._types_in(label).items() if not is_empty(label.get(name))
        )
        return {name: sorted(meaning(each, type_) for each in members(label[name])) for name, type_ in filled}

    def same(self, text: str, one: Label, other: Label) -> bool:
        return bool(one == other or self._meanings(one) == self._meanings(other))

    def checked_form(self, label: Label) -> Json:
        """Reads a text of figures as a number, since a spreadsheet drops the zeros of 007."""
        return {
            name: [str(Decimal(key).normalize()) if _FIGURES.fullmatch(key) else key for key in keys]
            for name, keys in self._meanings(label).items()
        }

    def outline(self, label: Label) -> list[str]:
        lines = (
            f"{name}: {shown(each)}" for name in self._types_in(label) for each in members(label.get(name))
        )
        return [" ".join(line.split()) for line in lines]

    def located(
        self, text: str, label: Label
    ) -> Iterable[tuple[places.Path, Json, ValueType, Fragment | None]]:
        """Yields each value's path, the value, its type, and its place in the text if it has one."""
        return places.located(text, label, self.types, label.get(PLACES))

    # Files.

    @property
    def column_names(self) -> Sequence[str]:
        return list(self.types)

    def from_cell(self, value: Json) -> Json:
        return (table.from_slots(value) or value) if isinstance(value, str) else value

    def to_columns(self, text: str, label: Label | None) -> Sequence[Cells]:
        return [{name: table.to_cell((label or {}).get(name)) for name in self._types_in(label or {})}]

    def find_columns(self, columns: Mapping[str, Iterable[Json]], is_chosen: bool) -> LabelColumns | None:
        return table.find_columns(self.types, columns, is_chosen)

    # Prompts and replies.

    def instruction(self) -> str:
        ask = (
            "Fill in these fields from the input. Answer with one JSON object alone, with every field as a key. "
            "Give null, or [] for a list, where the input does not say."
        )
        return "\n".join([ask, *constraints.field_lines(self.spec.labels)])

    def render(self, label: Label) -> str:
        return json.dumps(
            {name: label.get(name, blank(each)) for name, each in self._types_in(label).items()},
            ensure_ascii=False,
        )

    def parse(self, text: str, reply: str) -> Answer:
        value = replies.json_value(reply)
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        if (
            isinstance(value, dict)
            and len(value) == 1
            and isinstance(inner := next(iter(value.values())), dict)
        ):
            value = value if match_name(next(iter(value)), list(self.types)) else inner
        if not isinstance(value, dict):
            raise LabelError("The reply is not one JSON object.")
        given = {
            name: None if self._says_nothing(text, name, each) else each
            for name, each in self._by_field(value).items()
        }
        fitted, misfits = fit_all(given, self.types)
        return Answer(self._whole(text, fitted, {}), misfits)

    def _says_nothing(self, text: str, name: str, value: Json) -> bool:
        """Returns whether a model wrote words such as "not given" where it should have written null."""
        is_text = self.types.get(name, values.TEXT).kind == "text" and isinstance(value, str)
        return is_text and values.means_nothing(value) and not occurrences(text.lower(), value.lower())

    @property
    def schema(self) -> Json:
        return schema.write_schema(self.spec.labels, strict=True) if self.types else None

    def with_conventions(self, seen: Sequence[Demonstration]) -> Self:
        copies = defaultdict(list)
        for each in seen:
            for path, value, type_ in places.leaves(each.label, self.types):
                if type_.kind == "text":
                    is_copy = shown(value) in each.example.text and occurrences(
                        each.example.text, shown(value)
                    )
                    copies[places.slot_name(path)].append(bool(is_copy))
        copied = (name for name, found in copies.items() if len(found) >= _ENOUGH_COPIES and all(found))
        return replace(self, conventions=replace(self.conventions, copied=frozenset(copied)))

    def grammar(self, text: str, seen: Sequence[Demonstration] = ()) -> str:
        copied = self.conventions.copied if text.strip() else ()
        return constraints.grammar(self.spec.labels, text, copied) if self.types else ""

    def with_items(self, text: str, items: Sequence[Item], like: Sequence[Label]) -> Label:
        """Items do not say how records group, so a list of records comes from the closest label `like` it."""
        label = {}
        for name, type_ in self.types.items():
            slots = {f"{name}.{term.name}" for term in type_.fields} or {name}
            own = [item for item in items if item.type in slots]
            offered = [each.get(name) for each in like]
            gaps = [_gap(Counter(self.items({name: each})), Counter(own)) for each in offered]
            if 0 in gaps or (type_.fields and own and offered):
                label[name] = offered[gaps.index(min(gaps))]
            elif not type_.fields:
                texts = [item.text for item in own]
                label |= fit_all({name: texts if type_.many else next(iter(texts), None)}, self.types)[0]
        kept: Label = next(iter(like), {})
        unchanged = [
            each for each in kept.get(PLACES, ()) if label.get(each["path"][0]) == kept[each["path"][0]]
        ]
        return self.validate(text, label | {PLACES: unchanged, REMOVED: kept.get(REMOVED)})

    def clip(self, text: str, label: Label, start: int, end: int) -> Label:
        """Keeps what the window spells, and what has no place in the text at all."""
        inside, outside = set(), set()
        for path, value, type_, place in self.located(text, label):
            if place and (start <= place[0] < end or places.find(text[start:end], value, type_)):
                inside.add(path[:2])
            elif place:
                outside.add(path[:2])
        gone = outside - inside
        return {
            name: [each for at, each in enumerate(value) if (name, at) not in gone]
            if isinstance(value := label.get(name), list)
            else (None if (name,) in gone else value)
            for name in self._types_in(label)
        }

    def merge(self, text: str, pieces: Sequence[tuple[Fragment, Answer]]) -> Answer:
        """Gives a field the value that most windows found, and a list whatever any of them found."""
        label = {}
        for name, type_ in self.types.items():
            given = [answer.label.get(name) for _, answer in pieces]
            # Windows overlap, so a value counts as often as the one window that has it most often.
            found: dict[tuple[str, int], Json] = {}
            votes = Counter[str]()
            for value in given:
                seen = Counter[str]()
                for each in members(value):
                    seen[key := meaning(each, type_)] += 1
                    found.setdefault((key, seen[key]), each)
                votes += seen
            if not found:
                label[name] = given[0]
            else:
                label[name] = list(found.values()) if type_.many else found[votes.most_common(1)[0][0], 1]
        fitted, misfits = fit_all(label, self.types)
        dropped = (item for _, answer in pieces for item in answer.unaligned)
        return Answer(self._whole(text, fitted, {}), tuple(dict.fromkeys([*dropped, *misfits])))

    # Scores and mistakes.

    def compare(self, example: Example, gold: Label, answer: Answer | None) -> list[Outcome]:
        given = answer.label if answer else {}
        rows = [
            row
            for name, type_ in self._types_in(gold, given).items()
            for row in comparison.compare_field(example.id, name, type_, gold.get(name), given.get(name))
        ]
        misfits = answer.unaligned if answer else ()
        return comparison.with_misfits(example.id, rows, misfits, {*self.types, *self.slots})

    def error_column(self, mistake: Outcome) -> str | None:
        if mistake.gold and mistake.predicted:
            return WRONG_TYPE if mistake.cause == comparison.WRONG_TYPE else WRONG_VALUE
        return super().error_column(mistake)

    def describe(self, mistake: Outcome) -> str:
        return self._explain(mistake)[0]

    def rule_note(self, example: Example, mistake: Outcome) -> str:
        return self._explain(mistake)[1]

    def _explain(self, mistake: Outcome) -> tuple[str, str]:
        item = mistake.predicted or mistake.gold
        type_ = (self.types | self.slots).get(item.type) if item else None
        return comparison.explain(
            mistake, values.described(type_ or values.TEXT) if type_ or mistake.gold else ""
        )


def _joined(one: Json, other: Json) -> Json:
    """Returns what two keys for one field hold together. `fit` refuses it if the field takes only one value."""
    return other if is_empty(one) else one if is_empty(other) else [*members(one), *members(other)]


def _gap(one: Counter[Item], other: Counter[Item]) -> int:
    return (one - other).total() + (other - one).total()
