"""The multilabel task. A label is a sorted list of distinct names, and an empty one says that no class applies."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from verbicl_core.errors import LabelError
from verbicl_core.records import (
    CORRECT,
    Answer,
    Demonstration,
    Example,
    Fragment,
    Item,
    Json,
    Label,
    Outcome,
)
from verbicl_core.tasks import replies
from verbicl_core.tasks.base import LabelColumns, Renames, Task, Vocabulary, quoted
from verbicl_core.tasks.classify import Classify, match_class, wording_of
from verbicl_core.tasks.multilabel import table
from verbicl_core.tasks.replies import literal, name_schema, one_of, record_schema

# A name that a reply makes up is an item of this type.
_UNKNOWN = "no such class"
_LIST_FIELD = re.compile(r"(labels?|class(es)?|categor(y|ies)|tags?|topics?)", re.IGNORECASE)
_LEAD_IN = re.compile(rf"\A[\s*]*{_LIST_FIELD.pattern}[\s*]*:", re.IGNORECASE)
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
_LONGEST_LIST = 4_000


def is_unknown_class(item: Item) -> bool:
    return item.type == _UNKNOWN


class Multilabel(Task):
    title = "Several classes"
    summary = "Give each text any number of classes, or none, such as its topics or its intents."
    vocabularies: ClassVar[Mapping[Vocabulary, str]] = {"labels": "Classes"}
    many_items = True
    takes_proposals = True
    shared_demonstrations = "some"
    empty_words = "no classes"
    seconds_a_word = 0.4
    shape = "classes"
    label_columns = (
        *("tags", "topics", "categories", "classes", "intents", "emotions", "themes", "label_names"),
        *Classify.label_columns,
    )
    expects_context = True
    window = Classify.window
    beams = 1  # More choose worse, and take twice as long.
    reranker = "multilabel"
    error_kinds: ClassVar[Mapping[str, str]] = {
        "missed": "Missed class",
        "added": "Added class",
        "swapped": "Swapped class",
    }
    error_meanings: ClassVar[Mapping[str, str]] = {
        "swapped": "the prediction lacks one of the label’s classes, and has another in its place"
    }
    metrics = ("micro_f1", "macro_f1", "precision", "recall")

    # Labels.

    def validate(self, text: str, label: Json) -> Label:
        if not isinstance(label, list) or not all(isinstance(each, str) and each.strip() for each in label):
            raise LabelError(
                f'A label is a list of names, such as ["late", "damaged"], not {str(label)[:60]!r}.'
            )
        return sorted({" ".join(name.split()) for name in label})

    def items(self, label: Label) -> list[Item]:
        return [Item(name, name) for name in label]

    def names(self, label: Label) -> dict[Vocabulary, list[str]]:
        return {"labels": list(label)}

    def rename(self, label: Label, renames: Renames) -> Label:
        return sorted({renames.get("labels", {}).get(name, name) for name in label})

    def item_line(self, item: Item) -> str:
        return item.text

    # Tables.

    @cached_property
    def _joinable(self) -> set[str]:
        return table.joinable(self.allowed())

    def to_cell(self, label: Label) -> Json:
        return table.JOINER.join(label) if label and self._joinable.issuperset(label) else label

    @property
    def column_names(self) -> Sequence[str]:
        return self.allowed()

    def find_columns(self, columns: Mapping[str, Iterable[Json]], is_chosen: bool) -> LabelColumns | None:
        return table.class_columns(columns, self.allowed(), self.label_columns, is_chosen)

    # Prompts and replies.

    def instruction(self) -> str:
        ask = (
            f"Give the input every one of these labels that applies: {quoted(self.allowed())}. Several may apply, "
            'or none. Answer with JSON alone, in the shape {"labels": ["a label", "another label"]}, and with '
            f"{self.render([])} when none applies."
        )
        return "\n".join([ask, *self.definitions()])

    def render(self, label: Label) -> str:
        return json.dumps({"labels": label}, ensure_ascii=False)

    @property
    def schema(self) -> Json:
        return record_schema({"labels": {"type": "array", "items": name_schema(self.allowed())}})

    def grammar(self, text: str, seen: Sequence[Demonstration] = ()) -> str:
        """The names may come in any order, so that a model can start with the one that it is surest of."""
        opening, count = literal('{"labels": ['), len(self.allowed())
        more = f' (", " name){{0,{count - 1}}}' if count > 1 else ""
        return f'reply: {opening} (name{more})? "]}}"\nname: {one_of(map(literal, self.allowed()))}'

    def parse(self, text: str, reply: str) -> Answer:
        answer, allowed = replies.strip_wrapping(reply), self.allowed()
        if not re.search(r"[\[{]", answer) or answer in allowed:
            return Answer(sorted(self._in_words(answer)))
        found = {
            each: match_class(each, allowed) for each in _listed(replies.json_value(reply)) if each.strip()
        }
        known = sorted(set(filter(None, found.values())))
        unknown = [each for each, name in found.items() if not name and not table.means_none(each)]
        if unknown and not known:
            raise LabelError(f'"{unknown[0][:60]}" is not one of the labels.')
        return Answer(known, tuple(Item(_UNKNOWN, each) for each in unknown))

    def _in_words(self, answer: str) -> set[str]:
        """Reads a reply that only lists names. A sentence is refused, since it may mention a class to deny it."""
        listed, allowed = _LEAD_IN.sub("", answer[:_LONGEST_LIST]).strip(), self.allowed()

        def names(words: str, joiners: Sequence[str]) -> set[str]:
            words = _BULLET.sub("", words).strip()
            if name := match_class(words, allowed):
                return {name}
            if not joiners:
                raise LabelError(f'"{words[:60]}" is not one of the labels.')
            parts = filter(str.strip, re.split(joiners[0], words))
            return {name for part in parts for name in names(part, joiners[1:])}

        if table.means_none(listed) and not match_class(listed, allowed):
            return set()
        if found := names(listed, ("\n", "[;|]", "[,，、]", r"(?:^|\s)and\s")):
            return found
        raise LabelError("The reply names no label, and does not say that none applies.")

    # Parts of a label.

    def with_items(self, text: str, items: Sequence[Item], like: Sequence[Label]) -> Label:
        return sorted({item.type for item in items})

    def merge(self, text: str, pieces: Sequence[tuple[Fragment, Answer]]) -> Answer:
        """A class that applies to any window applies to the text."""
        names = {name for _, answer in pieces for name in answer.label}
        unaligned = dict.fromkeys(item for _, answer in pieces for item in answer.unaligned)
        return Answer(sorted(names), tuple(unaligned))

    # Scores and mistakes.

    def compare(self, example: Example, gold: Label, answer: Answer | None) -> list[Outcome]:
        """With several classes missed or added, nothing tells which took whose place, so none is a swap."""
        wanted, given = self.items(gold), [*self.items(answer.label), *answer.unaligned] if answer else []
        added = [item for item in given if item not in wanted]
        is_swap = len(added) == 1 and len(set(wanted) - set(given)) == 1
        instead, kind = (added.pop(), "swapped") if is_swap else (None, "missed")
        rows = [(item, item, CORRECT) if item in given else (item, instead, kind) for item in wanted]
        return [Outcome(example.id, *row) for row in (*rows, *((None, item, "added") for item in added))]

    def describe(self, mistake: Outcome) -> str:
        gold, given = mistake.gold, mistake.predicted
        if gold:
            return (
                f'Answered "{given.text}" in place of "{gold.text}".' if given else f'Left out "{gold.text}".'
            )
        assert given
        return (
            f'Added "{given.text}", which {"is no class" if is_unknown_class(given) else "does not apply"}.'
        )

    def rule_note(self, example: Example, mistake: Outcome) -> str:
        sides = (("", mistake.gold), ("not ", mistake.predicted))
        verdict = ", ".join(f'{denial}"{item.text}"' for denial, item in sides if item)
        return f"{wording_of(example)} is {verdict}."


def _listed(value: Json) -> list[str]:
    """Returns the names in a reply's JSON: a list, an object that holds one, or true or false for each name."""
    if isinstance(value, dict):
        fields = [each for key, each in value.items() if _LIST_FIELD.fullmatch(key)]
        value = fields[0] if fields and not isinstance(fields[0], bool) else value
    if isinstance(value, dict) and value and all(isinstance(each, bool) for each in value.values()):
        return [name for name, applies in value.items() if applies]
    value = [value] if isinstance(value, str) and value.strip() else value
    if not isinstance(value, list) or not all(isinstance(each, str | int) for each in value):
        raise LabelError('The reply has no list of names under "labels".')
    return list(map(str, value))
