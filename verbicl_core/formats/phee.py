"""PHEE: drug events whose arguments nest, flattened to sixteen roles."""

from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict

from verbicl_core.errors import LabelError
from verbicl_core.formats.base import Fields, Format, ReadState
from verbicl_core.formats.source import Source
from verbicl_core.formats.spans import Offsets
from verbicl_core.records import Json

# Every other role is the argument's own name in lower case.
_ROLES = {
    ("Subject", "Disorder"): "subject_disorder",
    ("Treatment", "Disorder"): "indication",
    ("Treatment", "Freq"): "frequency",
    ("Combination", "Drug"): "combination_drug",
}
_NOT_ARGUMENTS = ("Trigger", "Negated", "Speculated", "Severity")


class _Node(BaseModel):
    """An event or an argument. `text` and `start` list mentions, each a list of fragments."""

    model_config = ConfigDict(extra="allow")
    event_type: str = ""
    text: list[list[str]] = []
    start: list[list[int]] = []


class _Events(BaseModel):
    events: list[_Node]


class _Report(BaseModel):
    context: str
    annotations: list[_Events]


def recognise(source: Source, state: ReadState) -> bool:
    return any(
        "context" in each and "text" not in each and "'events'" in str(each.get("annotations"))[:100]
        for each in source.first_objects
    )


def read(source: Source, state: ReadState) -> None:
    def flatten(fields: Fields) -> Fields:
        sentence = _Report.model_validate(fields)
        del fields["context"], fields["annotations"]
        if len(sentence.annotations) > 1:
            raise LabelError("The sentence is annotated more than once. Keep one annotation.")
        offsets = Offsets(sentence.context)
        labels = [
            [
                {"type": event.event_type.lower(), "arguments": list(_arguments("", event, offsets, state))}
                for event in annotation.events
            ]
            for annotation in sentence.annotations
        ]
        return fields | {"text": sentence.context, "label": labels[0] if labels else None}

    state.convert(source.values, flatten)


def _arguments(parent: str, node: _Node, offsets: Offsets, state: ReadState) -> Iterator[Json]:
    for name, value in (node.model_extra or {}).items():
        if name in _NOT_ARGUMENTS:
            state.remarks.tally("Triggers and cues of negation, speculation or severity, skipped")
        elif name[:1].isupper():
            for child in map(_Node.model_validate, value if isinstance(value, list) else [value]):
                if list(map(len, child.text)) != list(map(len, child.start)):
                    raise LabelError(f'"{name}" needs one start for each of its texts.')
                for texts, starts in zip(child.text, child.start, strict=True):
                    fragments = [_place(*each, offsets, state) for each in zip(texts, starts, strict=True)]
                    yield {"role": _ROLES.get((parent, name), name.lower()), "fragments": sorted(fragments)}
                yield from _arguments(name, child, offsets, state)


def _place(text: str, start: int, offsets: Offsets, state: ReadState) -> list[int]:
    if not offsets.text.startswith(text, start):  # A quoted text may have a doubled space.
        text = " ".join(text.split())
    return list(offsets.locate(start, start + len(text), text, state))


PHEE = Format("PHEE", ".json", ("events",), recognise, read)
