"""doccano's JSONL, old and new. Its editor counts offsets in UTF-16, and its files do not say so."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from pydantic import BaseModel, ValidationError

from verbicl_core.errors import LabelError
from verbicl_core.formats import archives, base, delimited, jsonl, spans
from verbicl_core.formats.base import Draft, Fields, Format, ReadOptions, Remarks, as_object
from verbicl_core.formats.source import Source
from verbicl_core.records import Json, Row, TaskSpec
from verbicl_core.tasks import quoted

_KINDS = ("entities", "classify", "parse")
_SPAN_KEYS = ("entities", "label", "labels")
# Our exports state the unit where it matters, and doccano passes the field through.
_UNIT = "offset_unit"
# doccano's importer would take these for its own.
_RESERVED = (*jsonl.NATIVE, _UNIT, "filename", "upload_name", "example_uuid")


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

    return any(map(fits, source.first_objects)) or _is_by_member(source, draft)


def _member_files(source: Source) -> list[str]:
    names = sorted(filter(archives.holds_texts, source.members))
    return names if names[1:] and all(name.endswith((".jsonl", ".json", ".csv")) for name in names) else []


def _records(file: Source, draft: Draft) -> Sequence[tuple[int, Json]]:
    if file.suffix != ".csv":
        return file.values if file.first_lines else []
    table = Draft(draft.spec, ReadOptions("csv", header=True))
    delimited.read(file, table)
    return [*table.records, *((each.line, LabelError(each.cause)) for each in table.problems)]


def _is_by_member(source: Source, draft: Draft) -> bool:
    """Whether this is an export with a file for each member: all have "Comments", or start with one example."""
    files = [_records(source.member(name), draft) for name in _member_files(source)]
    firsts = [first for records in files for _, first in records[:1]]
    if not firsts or not all(isinstance(first, dict) and "id" in first for first in firsts):
        return False
    return all("Comments" in first for first in firsts) or len(set(map(_example, firsts))) == 1 < len(firsts)


def _example(fields: Fields) -> str:
    return jsonl.dumps([fields.get(name) for name in ("id", "text", "data")])


def _read_members(source: Source, draft: Draft) -> None:
    """One record for each example, with the label that its annotators agree on."""
    files = {PurePosixPath(name).stem: source.member(name) for name in _member_files(source)}
    draft.remarks.say(f"The files were read as the work of the annotators {quoted(files)}.")
    copies: dict[str, dict[str, Fields]] = {}
    for member, file in files.items():
        for line, fields in _records(file, draft):
            with draft.checking(line, f"{file.name}: "):
                copies.setdefault(_example(as_object(fields)), {})[member] = fields
    for number, by_member in enumerate(copies.values(), 1):
        with draft.checking(number):
            draft.add(number, _flatten(_merged(by_member, draft), draft))


def _merged(by_member: dict[str, Fields], draft: Draft) -> Fields:
    fields = dict(by_member.get(draft.options.annotator or "") or next(iter(by_member.values())))
    keys = _SPAN_KEYS if draft.spec.kind == "entities" else ("cats", "label", "labels")
    key = next((key for key in (draft.options.label_column, *keys) if key in fields), None)
    if key is None or draft.options.label_column == "":
        return fields
    answers = {member: _answer(each.get(key)) for member, each in by_member.items()}
    if draft.options.annotator is None:
        if not any(answers.values()):
            return fields
        # A member's file lists every example, so an empty label most often means that they never saw it.
        if draft.spec.kind == "entities":
            draft.remarks.tally(
                "Rows with spans from some annotators and none from others", [] in answers.values()
            )
        answers = {member: answer for member, answer in answers.items() if answer}
    return fields | {key: base.agreed(answers, draft)}


def _answer(label: Json) -> list[Json]:
    """A member's label as a list, without the ids that make each member's spans differ."""
    if not isinstance(label, list):
        return [label] if label else []
    return [
        {k: v for k, v in each.items() if k != "id"} if isinstance(each, dict) else each for each in label
    ]


def read(source: Source, draft: Draft) -> None:
    if _member_files(source):
        _read_members(source, draft)
    else:
        draft.convert(source.values, lambda fields: _flatten(fields, draft))
    if any(fields.get(_UNIT) == "utf16" for _, fields in draft.records):
        draft.resolve(offset_unit="utf16")
        draft.rewrite(lambda fields: dict(each for each in fields.items() if each != (_UNIT, "utf16")))
    elif draft.spec.kind == "entities" and draft.options.offset_unit is None:
        _guess_unit(draft)


def _flatten(fields: Fields, draft: Draft) -> Fields:
    if fields.get("Comments") in ([], ""):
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
        fields["label"] = base.agreed(answers, draft)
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
        fields = jsonl.identity(row) | {"label": None}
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
        records.append(jsonl.beside(fields, row.extra, remarks, _RESERVED))
    # doccano reads the rows into a data frame, where a missing or null value becomes a NaN that it cannot store.
    blanks: Fields = {"context": {}, "label": None, _UNIT: "utf16"}
    names = dict.fromkeys(name for record in records for name in record)
    return jsonl.json_lines(
        {name: blanks.get(name, "") if record.get(name) is None else record[name] for name in names}
        for record in records
    )


DOCCANO = Format("doccano", ".jsonl", _KINDS, recognise, read, _KINDS, write)
