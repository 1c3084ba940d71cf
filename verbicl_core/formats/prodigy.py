"""Prodigy's JSONL. Only an accepted answer is a label."""

from verbicl_core.errors import LabelError
from verbicl_core.formats import jsonl, relations, spans
from verbicl_core.formats.base import Fields, Format, ReadState
from verbicl_core.formats.column_hints import whole_number
from verbicl_core.formats.source import Source
from verbicl_core.records import Json

_ANSWERS = ("label", "accept", "spans", "relations")
_VERDICTS = ("accept", "reject", "ignore")
# Until a text's rows are joined, this holds the class that a row asked about, and the verdict.
_QUESTION = "_verdict_on"
_BOOKKEEPING = ("tokens", "options", "config", "_input_hash", "_task_hash")


def recognise(source: Source, state: ReadState) -> bool:
    return any(
        _verdict(each.get("answer")) in _VERDICTS and each.keys() & {"_task_hash", "spans", "label", "accept"}
        for each in source.first_objects
    )


def read(source: Source, state: ReadState) -> None:
    state.convert(source.values, lambda fields: _flatten(fields, state))
    if (chosen := state.options.annotator) is not None:
        for line, fields in (every := state.take_records()):
            if chosen in (fields.get("_annotator_id"), fields.get("_session_id")):
                state.add(line, fields)
        state.remarks.tally("Rows of other annotators, skipped", len(every) - len(state.records))
    if state.task.shape == "classes" and any(_QUESTION in fields for _, fields in state.records):
        _join_verdicts(state)


def _join_verdicts(state: ReadState) -> None:
    """Makes one record of a text that was asked about a class at a time. Its label is the accepted classes."""
    texts: dict[str, list[tuple[int, Fields]]] = {}
    for line, fields in state.take_records():
        key = (
            jsonl.dumps(fields.get(state.options.text_column or "text")) if _QUESTION in fields else str(line)
        )
        texts.setdefault(key, []).append((line, fields))
    questions = (fields[_QUESTION][0] for own in texts.values() for _, fields in own if _QUESTION in fields)
    classes = set(map(spans.name_key, [*state.task.allowed(), *questions]))
    for (line, first), *others in texts.values():
        if _QUESTION not in first:
            state.add(line, first)
            continue
        verdicts = [fields[_QUESTION] for fields in (first, *(fields for _, fields in others))]
        accepted, rejected = ({name for name, said in verdicts if said == each} for each in _VERDICTS[:2])
        if both := sorted(accepted & rejected):
            state.reject(
                line, f'"{both[0]}" is both accepted and rejected. Choose one annotator, or correct it.'
            )
            continue
        is_complete = classes <= set(map(spans.name_key, accepted | rejected))
        label = sorted(accepted) if accepted or (is_complete and state.task.allowed()) else None
        state.remarks.tally("Texts with no accepted class, which were read with no label", label is None)
        state.remarks.tally(
            "Texts with no verdict on some classes, which were taken not to apply",
            bool(accepted) and not is_complete,
        )
        state.add(line, {name: each for name, each in first.items() if name != _QUESTION} | {"label": label})


def _verdict(answer: object) -> str:
    return str(answer or "").strip().lower()


def _option_name(id_: Json, options: Json) -> Json:
    """Returns a choice's id or, if that is only a number, the text that the annotator saw."""
    if (number := whole_number(str(id_))) and isinstance(options, list):
        for option in options:
            if isinstance(option, dict) and whole_number(str(option.get("id"))) == number:
                return option.get("text") or id_
    return id_


def _span(span: Json) -> Json:
    """Prodigy's own "type" is "span", and ours is its "label"."""
    return span | {"type": span["label"]} if isinstance(span, dict) and "label" in span else span


def _link(link: Json, state: ReadState) -> Fields:
    """Its "head" and "child" count tokens, so only its spans are read. One may be a bare token, with no type."""
    match link:
        case {"head_span": dict(head), "child_span": dict(child)}:
            untyped = sum(not end.get("label") for end in (head, child))
            state.remarks.tally(f'Linked words that are in no span, read as "{spans.UNTYPED}"', untyped)
            head, child = (end | {"type": end.get("label") or spans.UNTYPED} for end in (head, child))
            return {"head": head, "tail": child, "type": link.get("label")}
    raise LabelError('A relation lacks its "head_span" or "child_span". Export it from Prodigy again.')


def _flatten(fields: Fields, state: ReadState) -> Fields:
    verdict = _verdict(fields.pop("answer", None))
    if isinstance(fields.get("accept"), list) and not state.options.label_names:
        fields["accept"] = [_option_name(each, fields.get("options")) for each in fields["accept"]]
    fields = {name: value for name, value in fields.items() if name not in _BOOKKEEPING}
    if state.options.label_column == "":
        return {name: value for name, value in fields.items() if name not in _ANSWERS}
    links = fields.pop("relations") if isinstance(fields.get("relations"), list) else []
    if state.task.shape != "relations":
        state.remarks.tally("Relations, skipped", len(links))
    if state.task.shape not in spans.WITH_ENTITIES:
        label = fields.pop("accept" if "accept" in fields else "label", None)
    elif not fields.get("spans") and ("label" in fields or "accept" in fields):
        raise LabelError("The row is annotated with a class, and not with spans. Check the task kind.")
    else:
        label = fields.pop("spans", None) or []
        label = list(map(_span, label)) if isinstance(label, list) else label
        if state.task.shape == "relations" and verdict == "accept":
            label = relations.flat(label, [_link(each, state) for each in links], state)
    if verdict and verdict not in _VERDICTS:
        raise LabelError('Its "answer" is none of Prodigy\'s. Write "accept", "reject" or "ignore".')
    if state.task.shape == "classes" and isinstance(label, str):
        return fields | {_QUESTION: [label, verdict]}
    if verdict != "accept":
        state.remarks.tally("Rejected or ignored answers, whose texts were read with no label")
        return fields | {"label": None} | ({"rejected_label": label} if verdict == "reject" else {})
    if fields.get("_view_id") == "ner":
        state.remarks.tally(
            "Answers about a single span, which do not label the whole text, read with no label"
        )
        return fields | {"label": None, "accepted_spans": label}
    return fields | {"label": label}


PRODIGY = Format("Prodigy", ".jsonl", ("spans", "relations", "class", "classes"), recognise, read)
