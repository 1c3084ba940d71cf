"""The task kind for named entities, which are typed spans that may overlap."""

import json
from collections.abc import Mapping, Sequence
from typing import ClassVar

from verbicl_core.errors import LabelError
from verbicl_core.records import Answer, Demonstration, Fragment, Item, Json, Label
from verbicl_core.tasks import replies
from verbicl_core.tasks.base import Renames, Vocabulary, quoted
from verbicl_core.tasks.grounding import ground, unmarked_repeats
from verbicl_core.tasks.replies import literal, match_name, name_schema, one_of, record_schema
from verbicl_core.tasks.spans import (
    SpanTask,
    in_whole_text,
    merge_items,
    name_in,
    objects,
    validate_fragments,
)

FIELD = "named entities"


class Entities(SpanTask):
    title = "Entities"
    summary = "Mark names and terms in each text, and give each a type."
    vocabularies: ClassVar[Mapping[Vocabulary, str]] = {"labels": "Entity types"}
    shape = "spans"
    label_columns = ("entities", "spans", "ents", "annotations")
    encoder_head = "token"
    shared_demonstrations = "some"
    scorings: ClassVar[Mapping[str, str]] = {
        "strict": "Strict",
        "lenient": "Lenient, as published: invented strings are ignored, and repeats are filled in",
    }

    def validate(self, text: str, label: Json) -> Label:
        spans = set()
        for span in objects(label, 'spans, each with "start", "end" and "type"'):
            offsets = [span.get("start"), span.get("end")]
            [(start, end)] = validate_fragments(text, [offsets], span.get("text"))
            spans.add((start, end, name_in(span, "type")))
        return [_span(text, *span) for span in sorted(spans)]

    def items(self, label: Label) -> list[Item]:
        return [Item(span["type"], span["text"], ((span["start"], span["end"]),)) for span in label]

    def names(self, label: Label) -> dict[Vocabulary, list[str]]:
        return {"labels": [span["type"] for span in label]}

    def rename(self, label: Label, renames: Renames) -> Label:
        new = renames.get("labels", {})
        return [span | {"type": new.get(span["type"], span["type"])} for span in label]

    def instruction(self) -> str:
        shape = json.dumps({FIELD: [{"name": "words from the input", "type": "entity type"}]})
        ask = (
            f"List every entity of type {quoted(self.allowed())} in the input, in the order of the text, "
            f"copying its words exactly. Answer with the JSON alone, and with {self.render([])} when there is none."
        )
        return "\n".join(["Entities are reported in this JSON shape:", shape, "", ask, *self.definitions()])

    def render(self, label: Label) -> str:
        entities = [{"name": span["text"], "type": span["type"]} for span in label]
        return json.dumps({FIELD: entities}, ensure_ascii=False)

    @property
    def schema(self) -> Json:
        entity = record_schema({"name": {"type": "string"}, "type": name_schema(self.allowed())})
        return record_schema({FIELD: {"type": "array", "items": entity}})

    def with_items(self, text: str, items: Sequence[Item], like: Sequence[Label]) -> Label:
        return self.validate(text, [_span(text, *item.fragments[0], item.type) for item in items])

    def grammar(self, text: str, seen: Sequence[Demonstration] = ()) -> str:
        opening, closing = map(literal, (f'{{"{FIELD}": [', "]}"))
        name, between = map(literal, ('{"name": "', '", "type": '))
        types = one_of(literal(kind) + "}" for kind in self.allowed())
        return (
            f'reply: {opening} (entity (", " entity)*)? {closing}\n'
            f"entity: {name} WORDS {between} {types}\n"
            f"{replies.json_substring(text, self.conventions.affixes)}"
        )

    def parse(self, text: str, reply: str) -> Answer:
        entities = replies.objects_under(replies.json_value(reply), FIELD)
        return self.answer_of(text, self.grounded(text, entities))

    def grounded(self, text: str, entities: Sequence[Mapping[str, Json]]) -> list[Item]:
        """Returns an item for each of a reply's entities. It may have no place in the text, or an unknown type."""
        if not all(type(each.get("name")) in (str, int) and "type" in each for each in entities):
            raise LabelError('An entity in the reply lacks its "name" or "type".')
        names = [str(each["name"]).strip() for each in entities]
        places = ground(text, names, self.conventions.affixes)
        items = []
        for name, entity, place in zip(names, entities, places, strict=True):
            kind = match_name(str(entity["type"]), self.allowed())
            if place and kind:
                items.append(Item(kind, text[slice(*place)], (place,)))
            else:
                items.append(Item(kind or str(entity["type"]), name, (place,) if place else ()))
        return items

    def answer_of(self, text: str, grounded: Sequence[Item]) -> Answer:
        fits = {item: bool(item.fragments) and item.type in self.allowed() for item in grounded}
        label = self._label_with_repeats(text, [item for item in grounded if fits[item]])
        return Answer(label, tuple(item for item in fits if not fits[item]))

    def predicted_items(self, text: str, answer: Answer) -> list[Item]:
        items = self.items(answer.label)
        return [*items, *unmarked_repeats(text, items)] if self.scoring == "lenient" else items

    def merge_labels(self, text: str, labels: Sequence[tuple[Fragment, Label]]) -> Label:
        found = [each for window, label in labels for each in in_whole_text(window, self.items(label))]
        return self._label_with_repeats(text, merge_items(found, len(text)))

    def _label_with_repeats(self, text: str, items: list[Item]) -> Label:
        repeats = unmarked_repeats(text, items) if self.conventions.marks_repeats else []
        return self.with_items(text, [*items, *repeats], ())

    def clip(self, text: str, label: Label, start: int, end: int) -> Label:
        inside = (span for span in label if start <= span["start"] and span["end"] <= end)
        return [span | {"start": span["start"] - start, "end": span["end"] - start} for span in inside]


def _span(text: str, start: int, end: int, kind: str) -> dict[str, Json]:
    return {"start": start, "end": end, "type": kind, "text": text[start:end]}
