"""doccano's JSONL, old and new. Its editor counts offsets in UTF-16, and its files do not say so."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from verbicl_core.errors import LabelError
from verbicl_core.formats import annotators, flat, spans
from verbicl_core.formats.base import Draft, Fields, Format, Remarks
from verbicl_core.formats.source import Source
from verbicl_core.records import Json, Row, TaskSpec

_KINDS = ("entities", "classify", "parse")
_SPAN_KEYS = ("entities", "label", "labels")
# Our exports state the unit where it matters, and doccano passes the field through.
_UNIT = "offset_unit"


class _OldAnnotation(BaseModel):
    label: int | str
    user: Json = None
    start_offset: int | None = None
    end_offset: int | None = None


class _OldRow(BaseModel):
    annotations: list[_OldAnnotation]


def recognise(source: Source, draft: Draft) -> bool:
    def fits(fields: Fields) -> bool:
        firsts = [value[0] for key in _SPAN_KEYS if isinstance(value := fields.get(key), list) and value]
        is_spans = any(
            isinstance(each, list) or (isinstance(each, dict) and "start_offset" in each) for each in firsts
        )
        return is_spans or "annotation_approver" in fields or isinstance(fields.get("Comments"), list)

    return any(map(fits, source.first_objects))


def read(source: Source, draft: Draft) -> None:
    draft.convert(source.values, lambda fields: _flatten(fields, draft))
    if any(fields.get(_UNIT) == "utf16" for _, fields in draft.records):
        draft.resolve(offset_unit="utf16")
        draft.rewrite(lambda fields: dict(each for each in fields.items() if each != (_UNIT, "utf16")))
    elif draft.spec.kind == "entities" and draft.options.offset_unit is None:
        _guess_unit(draft)


def _flatten(fields: Fields, draft: Draft) -> Fields:
    if fields.get("Comments") == []:
        del fields["Comments"]
    if isinstance(fields.get("relations"), list):
        draft.remarks.tally("Relations, skipped", len(fields.pop("relations")))
    if "annotation_approver" in fields and "annotations" in fields:
        answers: dict[str, list[Json]] = {}
        for each in _OldRow.model_validate(fields).annotations:
            is_span = each.start_offset is not None
            answer = [each.start_offset, each.end_offset, each.label] if is_span else each.label
            answers.setdefault(str(each.user), []).append(answer)
        del fields["annotations"]
        fields["label"] = annotators.agreed(answers, draft)
        if not draft.options.label_names:
            draft.remarks.say("This old export numbers its labels and does not name them. Give their names.")
    if draft.spec.kind == "entities" and any(fields.get(key) == [] for key in _SPAN_KEYS):
        draft.remarks.tally('Rows read as "no entities", which in doccano look the same as unlabelled ones')
    return fields


def _unquoted_spans(draft: Draft) -> Iterator[tuple[str, list[spans.Span]]]:
    for _, fields in draft.records:
        text = fields.get(draft.options.text_column or "text", fields.get("data"))
        listed: list[Json] = next(
            (fields[key] for key in _SPAN_KEYS if isinstance(fields.get(key), list)), []
        )
        if isinstance(text, str):
            with suppress(LabelError, ValidationError):  # reported when the row is checked
                yield text, [span for span in map(spans.Span.of, listed) if span.text is None]


def _guess_unit(draft: Draft) -> None:
    if unit := spans.likely_unit(_unquoted_spans(draft), usual="utf16"):
        draft.resolve(offset_unit=unit)
        draft.remarks.say(
            "The file does not say how it counts emoji. Its offsets were read as "
            f"{'UTF-16' if unit == 'utf16' else 'code points'}: check a span that follows an emoji."
        )


def write(rows: Sequence[Row], spec: TaskSpec, remarks: Remarks) -> bytes:
    records = []
    for row in rows:
        fields = flat.identity(row)
        if row.label is not None and spec.kind == "entities":
            offsets = spans.Offsets(row.text)
            fields["label"] = [
                [offsets.to_utf16(s["start"]), offsets.to_utf16(s["end"]), s["type"]] for s in row.label
            ]
            if any(offsets.to_utf16(span["end"]) != span["end"] for span in row.label):
                fields[_UNIT] = "utf16"
                remarks.tally("Rows with emoji, whose offsets count UTF-16 as doccano's editor does")
        elif row.label is not None:
            fields["label"] = [row.label]
        records.append(flat.beside(fields, row.extra, remarks, (*flat.NATIVE, _UNIT)))
    return flat.json_lines(records)


DOCCANO = Format("doccano", ".jsonl", _KINDS, recognise, read, _KINDS, write)
