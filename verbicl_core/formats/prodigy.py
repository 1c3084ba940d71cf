"""Prodigy's JSONL. Only an accepted answer is a label."""

from verbicl_core.errors import LabelError
from verbicl_core.formats.base import Draft, Fields, Format
from verbicl_core.formats.column_hints import whole_number
from verbicl_core.formats.source import Source
from verbicl_core.records import Json

_VERDICTS = ("accept", "reject", "ignore")
_BOOKKEEPING = ("tokens", "options", "config", "_input_hash", "_task_hash")


def recognise(source: Source, draft: Draft) -> bool:
    return any(
        _verdict(each.get("answer")) in _VERDICTS and each.keys() & {"_task_hash", "spans", "label", "accept"}
        for each in source.first_objects
    )


def read(source: Source, draft: Draft) -> None:
    draft.convert(source.values, lambda fields: _flatten(fields, draft))
    if (chosen := draft.options.annotator) is not None:
        keys = ("_annotator_id", "_session_id")
        draft.keep_one_annotator(lambda fields: chosen in map(fields.get, keys))


def _verdict(answer: object) -> str:
    return str(answer or "").strip().lower()


def _option_name(id_: Json, options: Json) -> Json:
    """A choice's id, unless that is only a number. Then it is the text that the annotator saw."""
    if (number := whole_number(str(id_))) and isinstance(options, list):
        for option in options:
            if isinstance(option, dict) and whole_number(str(option.get("id"))) == number:
                return option.get("text") or id_
    return id_


def _flatten(fields: Fields, draft: Draft) -> Fields:
    verdict = _verdict(fields.pop("answer", None))
    if isinstance(fields.get("accept"), list) and not draft.options.label_names:
        fields["accept"] = [_option_name(each, fields.get("options")) for each in fields["accept"]]
    fields = {name: value for name, value in fields.items() if name not in _BOOKKEEPING}
    if draft.options.label_column == "":
        return {name: value for name, value in fields.items() if name not in ("label", "accept", "spans")}
    if isinstance(fields.get("relations"), list):
        draft.remarks.tally("Relations, skipped", len(fields.pop("relations")))
    if draft.spec.kind != "entities":
        label = fields.pop("accept" if "accept" in fields else "label", None)
    elif not fields.get("spans") and ("label" in fields or "accept" in fields):
        raise LabelError("The row is annotated with a class, and not with spans. Check the task kind.")
    else:
        label = fields.pop("spans", None) or []
    if verdict and verdict not in _VERDICTS:
        raise LabelError('Its "answer" is none of Prodigy\'s. Write "accept", "reject" or "ignore".')
    if verdict != "accept":
        draft.remarks.tally("Rejected or ignored answers, whose texts were read with no label")
        return fields | {"label": None} | ({"rejected_label": label} if verdict == "reject" else {})
    if fields.get("_view_id") == "ner":
        draft.remarks.tally("Verdicts on one span, which say nothing of the rest, read with no label")
        return fields | {"label": None, "accepted_spans": label}
    return fields | {"label": label}


PRODIGY = Format("Prodigy", ".jsonl", ("entities", "classify"), recognise, read)
