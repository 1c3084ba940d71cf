"""Label Studio's JSON, JSON-MIN and CSV. An export is a zip of the tasks and the labelling config they need."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pydantic import AliasChoices, BaseModel, Field

from verbicl_core.errors import LabelError
from verbicl_core.formats import archives, columns, json_values, jsonl, relations
from verbicl_core.formats.base import Fields, Format, ReadState, Remarks
from verbicl_core.formats.source import Source
from verbicl_core.formats.spans import WITH_ENTITIES, entities_and_relations
from verbicl_core.records import Json, Label, Row, TaskSpec
from verbicl_core.tasks import LabelShape, Task, Vocabulary, task_for

# This gives, for each shape of label, the type of its results and the tag that makes them.
CONTROLS: dict[LabelShape, tuple[str, str]] = {
    "spans": ("labels", "Labels"),
    "relations": ("labels", "Labels"),
    "class": ("choices", "Choices"),
    "classes": ("choices", "Choices"),
    "form": ("textarea", "TextArea"),
}
_SHAPES = tuple(CONTROLS)
# The flat exports add these to each annotation's row.
_BOOKKEEPING = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "history")
# They also overwrite "id" with the task's number, so our exports carry each id under this name too.
_OUR_ID = "verbicl_id"
_REGIONS = re.compile(r"""\[\{.*?["']labels["']:""")


class _Result(BaseModel):
    type: str
    to_name: str = ""
    value: Fields = {}
    id: Json = None
    # A relation has these in place of a value.
    from_id: Json = None
    to_id: Json = None
    direction: Json = "right"
    labels: Json = None


class _Annotation(BaseModel):
    result: list[_Result] = []
    completed_by: Json = None
    was_cancelled: bool | None = False
    skipped: bool | None = False
    ground_truth: bool | None = False

    @property
    def annotator(self) -> str:
        return str(self.completed_by.get("id") if isinstance(self.completed_by, dict) else self.completed_by)


class _Task(BaseModel):
    id: Json = None
    data: Fields
    annotations: list[_Annotation] = Field([], validation_alias=AliasChoices("annotations", "completions"))
    predictions: list[Json] = []


def _is_full(fields: Fields) -> bool:
    return isinstance(fields.get("data"), dict) and "text" not in fields


def _is_flat(fields: Fields) -> bool:
    return "annotator" in fields and "annotation_id" in fields


def recognise(source: Source, state: ReadState) -> bool:
    return any(_is_full(each) or _is_flat(each) for each in source.first_objects)


def read(source: Source, state: ReadState) -> None:
    if any(map(_is_full, source.first_objects)):
        annotated = any(
            isinstance(task, dict) and (task.get("annotations") or task.get("completions"))
            for _, task in source.values
        )
        state.convert(source.values, lambda fields: _flatten(_Task.model_validate(fields), annotated, state))
    else:
        state.convert(source.values, dict)
        _join_annotations(state)


def convert_table(state: ReadState) -> None:
    """Reads a table as Label Studio's CSV or TSV, if it is that."""
    if _is_flat(fields := state.records[0][1]) and {"id", "lead_time"} <= fields.keys():
        _join_annotations(state)


def _task_data(data: Fields, is_annotated: bool) -> Fields:
    data = dict(data)
    if (id_ := data.pop(_OUR_ID, None)) not in (None, ""):
        data["id"] = id_
    if data.get("labelled_by") == "model" and is_annotated:  # It went out as a prediction.
        data["labelled_by"] = "person"
    return data


def _flatten(task: _Task, file_is_annotated: bool, state: ReadState) -> Fields:
    data = _task_data(task.data if task.id is None else {"id": task.id} | task.data, bool(task.annotations))
    state.remarks.tally("A model's predictions, skipped", len(task.predictions))
    if not file_is_annotated or state.options.label_column == "":
        return data
    return jsonl.with_extra({"label": _label(task, state)}, data, state.remarks)


def _join_annotations(state: ReadState) -> None:
    """Makes one record of each task in a flat export, which has a row for each annotation."""
    control = _control(state) if state.records else ""
    state.resolve(label_column=control)
    if control and state.task.shape == "relations":
        state.remarks.say("Label Studio leaves relations out of JSON-MIN and CSV. For them, export its JSON.")
    for _, group in itertools.groupby(state.take_records(), lambda each: each[1].get("id", each[0])):
        lines, rows = zip(*group, strict=True)
        with state.catching(lines[0]):
            answers: dict[str, list[Json]] = {}
            for row in filter(_is_annotation, rows):
                _add_answer(answers, str(row.get("annotator")), _flat_answer(row.get(control), state))
            data = _task_data({k: v for k, v in rows[0].items() if k not in _BOOKKEEPING}, bool(answers))
            state.add(lines[0], data | ({control: state.agreed_answer(answers)} if control else {}))


def _add_answer(answers: dict[str, list[Json]], annotator: str, answer: list[Json]) -> None:
    """Adds an answer under its annotator's name, which is numbered if they annotated the task before."""
    answers[f"{annotator} ({len(answers) + 1})" if annotator in answers else annotator] = answer


def _is_annotation(row: Fields) -> bool:
    return row.get("annotation_id") not in (None, "")


def _flat_answer(value: Json, state: ReadState) -> list[Json]:
    """Returns a flat export's answer as a list. An annotation that marks nothing has no value at all."""
    if isinstance(value, str) and value.startswith(('[{"', '{"')):
        value = json_values.parse_literal(value)
    match value:
        case None | "":
            return []
        case {"choices": list(values)} | {"text": list(values)}:
            return values
        case [{"taxonomy": paths}] if state.task.shape == "classes":
            return _taxonomy_names(paths)
        case list():
            return [{k: v for k, v in x.items() if k != "score"} if isinstance(x, dict) else x for x in value]
    if state.task.shape in WITH_ENTITIES:
        raise LabelError(
            "The row is labelled with a class or a text, and not with spans. Check the task kind."
        )
    return [value]


def _control(state: ReadState) -> str:
    """Returns the column that holds the answers, which a project names as it likes, or "" if there is none."""
    if state.options.label_column is not None:
        return _label_column(state, state.task)
    after_id: Fields = {}
    for row in filter(_is_annotation, (fields for _, fields in state.records)):
        for name, value in row.items():
            if state.task.shape in WITH_ENTITIES and _REGIONS.match(str(value)):
                return name
        # JSON-MIN lists the task's data, its id, the answers and then the annotator.
        names = list(itertools.takewhile(lambda name: name != "annotator", row))
        after_id |= dict.fromkeys(names[names.index("id") + 1 :] if "id" in names[1:] else [])
    if len(after_id) == 1:
        return next(iter(after_id))
    if state.task.shape not in WITH_ENTITIES:
        return _label_column(state, state.task)
    # With no span in the file, its annotations either mark nothing or are for another kind of task.
    is_annotated = any(_is_annotation(fields) for _, fields in state.records)
    return (_label_column(state, task_for(TaskSpec("classify"))) or "label") if is_annotated else ""


def _label_column(state: ReadState, task: Task) -> str:
    guess = replace(state, task=task, remarks=Remarks())
    columns.choose(guess)
    return guess.options.label_column or ""


def _label(task: _Task, state: ReadState) -> list[Json] | None:
    finished = [each for each in task.annotations if not each.was_cancelled and not each.skipped]
    state.remarks.tally("Cancelled annotations, skipped", len(task.annotations) - len(finished))
    if state.options.annotator is None:
        finished = [each for each in finished if each.ground_truth] or finished
    wanted, _ = CONTROLS[state.task.shape]
    taken = (wanted, "taxonomy") if state.task.shape == "classes" else (wanted,)
    answers: dict[str, list[Json]] = {}
    for annotation in finished:
        results = [result for result in annotation.result if result.type in taken]
        others = [result.type for result in annotation.result if result.type not in taken]
        if state.task.shape == "relations":
            others = [other for other in others if other != "relation"]
        if not results and any(other == type_ for other in others for type_, _ in CONTROLS.values()):
            raise LabelError(
                f'The row is labelled with "{others[0]}", and not with "{wanted}". Check the task kind.'
            )
        for other in others:
            state.remarks.tally(f'Results of the type "{other}", skipped')
        if len(targets := {result.to_name for result in results}) > 1 and wanted == "labels":
            raise LabelError("The spans lie in more than one text. Export each text on its own.")
        if targets and (target := min(targets)) in task.data and wanted == "labels":
            state.resolve(text_column=target)
        answer = [each for result in results for each in _answers(result)]
        if state.task.shape == "relations":
            answer = _with_relations(annotation, results, state)
        _add_answer(answers, annotation.annotator, answer)
    return state.agreed_answer(answers)


def _with_relations(annotation: _Annotation, results: list[_Result], state: ReadState) -> list[Json]:
    """Returns an annotation's spans and links as a flat list. A region has a result for each of its controls."""
    ids = [f"#{at}" if result.id is None else str(result.id) for at, result in enumerate(results)]
    first = {id_: at for at, id_ in reversed(list(enumerate(ids)))}
    spans = [
        _answers(result)[0] | {"id": ids[at] if first[ids[at]] == at else f"#{at}"}
        for at, result in enumerate(results)
    ]
    others = {str(result.id) for result in annotation.result if result.id is not None} - first.keys()
    every = [result for result in annotation.result if result.type == "relation"]
    links = [each for each in every if others.isdisjoint(map(str, (each.from_id, each.to_id)))]
    state.remarks.tally("Relations to regions that are not spans, skipped", len(every) - len(links))
    keys = {"from_id", "to_id", "direction", "labels"}
    return relations.flat(spans, [each.model_dump(include=keys) for each in links], state)


def _answers(result: _Result) -> list[Json]:
    if result.type == "labels":
        return [{key: result.value.get(key) for key in ("start", "end", "labels", "text")}]
    if result.type == "taxonomy":
        return _taxonomy_names(result.value.get("taxonomy"))
    values = result.value.get("choices" if result.type == "choices" else "text")
    return values if isinstance(values, list) else [values]


def _taxonomy_names(paths: Json) -> list[Json]:
    """A taxonomy's choice is the path to it from the top."""
    return (
        [" > ".join(map(str, each)) if isinstance(each, list) else each for each in paths]
        if isinstance(paths, list)
        else [paths]
    )


def write(rows: Sequence[Row], task: Task, remarks: Remarks) -> bytes:
    context = list(dict.fromkeys(name for row in rows for name in row.context))
    tasks = []
    for number, row in enumerate(rows, 1):
        # Label Studio refuses a task that lacks a field which the config shows.
        shown = {"context": {name: row.context.get(name, "") for name in context}} if context else {}
        data = jsonl.base_fields(row) | shown | ({} if row.id is None else {_OUR_ID: row.id})
        record: Fields = {"data": jsonl.with_extra(data, row.extra, remarks, (*jsonl.NATIVE, _OUR_ID))}
        if row.label is not None:
            results = results_of(row.label, task.shape, f"r{number}")
            if row.extra.get("labelled_by") == "model":
                remarks.tally("Rows that the model labelled, written as predictions to review")
                confidence = row.extra.get("confidence")
                record["predictions"] = [{"result": results} | ({"score": confidence} if confidence else {})]
            else:
                record["annotations"] = [{"result": results}]
        tasks.append(record)
    config = labelling_config(task, [row.label for row in rows if row.label is not None], context)
    return archives.zipped({"tasks.json": jsonl.dumps(tasks).encode(), "labelling_config.xml": config})


def results_of(label: Label, shape: LabelShape, prefix: str) -> list[Fields]:
    """Returns a label as results for the controls of `labelling_config`, with ids that begin with `prefix`."""
    type_, _ = CONTROLS[shape]
    results: list[Fields] = [
        {"id": f"{prefix}-{index}", "from_name": "label", "to_name": "text", "type": type_, "value": value}
        for index, value in enumerate(_values(type_, label), 1)
    ]
    if shape == "relations":
        results += _relation_results(label["relations"], [each["id"] for each in results])
    return results


def _values(type_: str, label: Json) -> list[Fields]:
    if type_ == "labels":
        spans, _ = entities_and_relations(label)
        return [
            {"start": s["start"], "end": s["end"], "text": s["text"], "labels": [s["type"]]} for s in spans
        ]
    values = label if isinstance(label, list) else [label]
    return [{"choices" if type_ == "choices" else "text": values}] if values else []


def _relation_results(links: list[Fields], ids: list[str]) -> list[Fields]:
    """Label Studio keeps one relation from a region to another, with any number of labels."""
    pairs = itertools.groupby(links, lambda link: (ids[link["head"]], ids[link["tail"]]))
    return [
        {"type": "relation", "from_id": head, "to_id": tail, "direction": "right"}
        | {"labels": [link["type"] for link in own]}
        for (head, tail), own in pairs
    ]


def labelling_config(task: Task, labels: Sequence[Label], context: Sequence[str]) -> bytes:
    """Returns a config that shows these columns of context, and offers the task's names and any that `labels` use."""
    view = Element("View")
    SubElement(view, "Text", name="text", value="$text")
    for number, name in enumerate(context, 1):
        SubElement(view, "Text", name=f"context{number}", value=f"$context.{name}")
    _, tag = CONTROLS[task.shape]
    control = SubElement(view, tag, name="label", toName="text")
    if task.shape == "classes":
        control.set("choice", "multiple")
    lists: dict[Vocabulary, Element] = {} if tag == "TextArea" else {"labels": control}
    if task.shape == "relations":
        lists["relations"] = SubElement(view, "Relations", choice="multiple")
    for each, element in lists.items():
        used = [name for label in labels for name in task.names(label)[each]]
        for name in dict.fromkeys([*task.allowed(each), *used]):
            SubElement(element, element.tag.removesuffix("s"), value=name)
    indent(view)
    return (tostring(view, encoding="unicode") + "\n").encode()


LABEL_STUDIO = Format("Label Studio", ".zip", _SHAPES, recognise, read, _SHAPES, write)
