"""Label Studio's JSON and JSON-MIN. An export is a zip of the tasks and the labelling config they need."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pydantic import AliasChoices, BaseModel, Field

from verbicl_core.errors import LabelError
from verbicl_core.formats import annotators, flat
from verbicl_core.formats.base import Draft, Fields, Format, Remarks
from verbicl_core.formats.source import Source
from verbicl_core.records import Json, Row, TaskSpec
from verbicl_core.tasks import task_for

# For each task kind, the type of its results and the tag that makes them.
_CONTROLS = {
    "entities": ("labels", "Labels"),
    "classify": ("choices", "Choices"),
    "parse": ("textarea", "TextArea"),
}
_KINDS = tuple(_CONTROLS)


class _Result(BaseModel):
    type: str
    to_name: str = ""
    value: Fields = {}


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


def recognise(source: Source, draft: Draft) -> bool:
    return any(
        _is_full(each) or {"annotator", "annotation_id"} <= each.keys() for each in source.first_objects
    )


def read(source: Source, draft: Draft) -> None:
    if any(map(_is_full, source.first_objects)):
        annotated = any(
            isinstance(task, dict) and (task.get("annotations") or task.get("completions"))
            for _, task in source.values
        )
        draft.convert(source.values, lambda fields: _flatten(_Task.model_validate(fields), annotated, draft))
        return
    draft.convert(source.values, dict)  # JSON-MIN is flat already, with a row for each annotation
    if (chosen := draft.options.annotator) is not None:
        draft.keep_one_annotator(lambda fields: str(fields.get("annotator")) == chosen)


def _flatten(task: _Task, file_is_annotated: bool, draft: Draft) -> Fields:
    data = task.data if task.id is None else {"id": task.id} | task.data
    draft.remarks.tally("A model's predictions, skipped", len(task.predictions))
    if not file_is_annotated or draft.options.label_column == "":
        return data
    if data.get("labelled_by") == "model" and task.annotations:  # it went out as a prediction
        data = data | {"labelled_by": "person"}
    return flat.beside({"label": _label(task, draft)}, data, draft.remarks)


def _label(task: _Task, draft: Draft) -> list[Json] | None:
    finished = [each for each in task.annotations if not each.was_cancelled and not each.skipped]
    draft.remarks.tally("Cancelled annotations, skipped", len(task.annotations) - len(finished))
    if draft.options.annotator is None:
        finished = [each for each in finished if each.ground_truth] or finished
    wanted, _ = _CONTROLS[draft.spec.kind]
    answers: dict[str, list[Json]] = {}
    for number, annotation in enumerate(finished, 1):
        results = [result for result in annotation.result if result.type == wanted]
        others = [result.type for result in annotation.result if result.type != wanted]
        if not results and any(other == type_ for other in others for type_, _ in _CONTROLS.values()):
            raise LabelError(
                f'The task is annotated with "{others[0]}", and not with "{wanted}". Check the task kind.'
            )
        for other in others:
            draft.remarks.tally(f'Results of the type "{other}", skipped')
        if len(targets := {result.to_name for result in results}) > 1 and wanted == "labels":
            raise LabelError("The spans lie in more than one text. Export each text on its own.")
        if targets and (target := min(targets)) in task.data and wanted == "labels":
            draft.resolve(text_column=target)
        name = annotation.annotator
        answers[f"{name} ({number})" if name in answers else name] = [a for r in results for a in _answers(r)]
    return annotators.agreed(answers, draft)


def _answers(result: _Result) -> list[Json]:
    if result.type == "labels":
        return [{key: result.value.get(key) for key in ("start", "end", "labels", "text")}]
    values = result.value.get("choices" if result.type == "choices" else "text")
    return values if isinstance(values, list) else [values]


def write(rows: Sequence[Row], spec: TaskSpec, remarks: Remarks) -> bytes:
    type_, _ = _CONTROLS[spec.kind]
    context = list(dict.fromkeys(name for row in rows for name in row.context))
    tasks = []
    for number, row in enumerate(rows, 1):
        # Label Studio refuses a task that lacks a field which the config shows.
        shown = {"context": {name: row.context.get(name, "") for name in context}} if context else {}
        task: Fields = {"data": flat.beside(flat.identity(row) | shown, row.extra, remarks, flat.NATIVE)}
        if row.label is not None:
            results = [
                {
                    "id": f"r{number}-{index}",
                    "from_name": "label",
                    "to_name": "text",
                    "type": type_,
                    "value": value,
                }
                for index, value in enumerate(_values(type_, row.label), 1)
            ]
            if row.extra.get("labelled_by") == "model":
                remarks.tally("Rows that the model labelled, written as predictions to review")
                confidence = row.extra.get("confidence")
                task["predictions"] = [{"result": results} | ({"score": confidence} if confidence else {})]
            else:
                task["annotations"] = [{"result": results}]
        tasks.append(task)
    files = {"tasks.json": flat.dumps(tasks).encode(), "labelling_config.xml": _config(rows, spec, context)}
    return flat.zipped(files)


def _values(type_: str, label: Json) -> list[Fields]:
    if type_ == "labels":
        return [
            {"start": s["start"], "end": s["end"], "text": s["text"], "labels": [s["type"]]} for s in label
        ]
    return [{"choices" if type_ == "choices" else "text": [label]}]


def _config(rows: Sequence[Row], spec: TaskSpec, context: list[str]) -> bytes:
    view = Element("View")
    SubElement(view, "Text", name="text", value="$text")
    for number, name in enumerate(context, 1):
        SubElement(view, "Text", name=f"context{number}", value=f"$context.{name}")
    _, tag = _CONTROLS[spec.kind]
    control = SubElement(view, tag, name="label", toName="text")
    if tag != "TextArea":
        task = task_for(spec)
        used = [name for row in rows if row.label is not None for name in task.names(row.label)["labels"]]
        for name in dict.fromkeys([*task.allowed(), *used]):
            SubElement(control, tag.removesuffix("s"), value=name)
    indent(view)
    return (tostring(view, encoding="unicode") + "\n").encode()


LABEL_STUDIO = Format("Label Studio", ".zip", _KINDS, recognise, read, _KINDS, write)
