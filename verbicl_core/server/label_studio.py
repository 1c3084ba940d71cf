"""Label Studio's ML back-end protocol: its requests, and predictions that fit a project's labelling config."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, indent, tostring

from pydantic import BaseModel, Field

from verbicl_core.formats.base import Fields, first_few
from verbicl_core.formats.label_studio import CONTROLS, labelling_config, results_of
from verbicl_core.predictors.base import Predictor
from verbicl_core.records import Example, Json, Label, Term
from verbicl_core.server.messages import Refusal
from verbicl_core.tasks import Task
from verbicl_core.tasks.fields.values import members, shown, type_of
from verbicl_core.workflow.applying.prediction import context_names
from verbicl_core.workflow.results.attribution import Attributed

_FIELD = re.compile(r"\$([\w.-]+)")
# Label Studio keeps a line of an imported text file under this name.
_UNNAMED = "$undefined$"
_VALUE_KEYS = {"labels": "labels", "choices": "choices", "textarea": "text"}
_ADVICE = "GET /label-studio.xml gives a config that fits."


class Setup(BaseModel):
    """Leaves out the rest of the request, which holds a secret."""

    config: str | None = Field(None, alias="schema")


class _Task(BaseModel):
    data: Fields


class Predict(BaseModel):
    tasks: list[_Task] = Field(fail_fast=True)
    label_config: str | None = None


class Layout:
    """Where a labelling config keeps the text, and which of its controls take a labeller's predictions.

    With no config, it goes by the one that `config_for` gives. Raises Refusal if no control fits.
    """

    def __init__(self, predictor: Predictor, config: str | None) -> None:
        self._task, self._context = predictor.task, context_names(predictor)
        try:
            tags = list(fromstring(config or config_for(predictor)).iter())
        except (ParseError, ValueError, LookupError) as error:
            raise Refusal("wrong_config", f"The labelling config is not XML ({error}). {_ADVICE}") from None
        fields = {
            tag.get("name"): found[1]
            for tag in tags
            if _is(tag, "text")
            and tag.get("valueType") != "url"
            and (found := _FIELD.fullmatch(tag.get("value", "")))
        }
        controls = [tag for tag in tags if tag.get("toName") in fields]
        self._controls = (
            _field_controls(self._task, controls) if self._task.has_schema else _control(self._task, controls)
        )
        self._field = fields[next(iter(self._controls.values())).get("toName")]
        self._names = {ours: _names_in(control) for ours, control in self._controls.items()}
        # With no list of relations, Label Studio shows them unnamed.
        self._relations = next((_names_in(tag) for tag in tags if _is(tag, "relations")), {})

    @property
    def missing(self) -> str:
        """Lists the labeller's names that the config lacks. Label Studio would refuse a whole batch that used one."""
        task = self._task
        if task.has_schema:
            return first_few([name for name in task.allowed() if name not in self._controls])
        names = [name for name in task.allowed(task.marked_with) if not _spelt([name], self._names["label"])]
        links = task.allowed("relations") if self._relations else []
        return first_few([*names, *(name for name in links if not _spelt([name], self._relations))])

    def example_of(self, task: _Task) -> Example:
        """Returns a task's text, which is blank if it has none, with any context that the labeller knows."""
        text = _at(task.data, self._field)
        found = {name: _at(task.data, name) or _at(task.data, f"context.{name}") for name in self._context}
        text = task.data.get(_UNNAMED) if text is None else text
        context = {name: str(value) for name, value in found.items() if value}
        return Example("", str(text) if isinstance(text, str | int | float) else "", context)

    def predictions(self, found: Attributed | None, version: str) -> Json:
        """Returns a task's prediction. With no answer it is an empty list, since an empty result would pass for one."""
        if not (found and found.prediction.answer):
            return []
        ours = list(self._results(found.example.text, found.prediction.answer.label))
        regions = [fitted for each in ours if each["type"] != "relation" and (fitted := self._fitted(each))]
        if ours and not regions:
            return []
        ids = {each["id"] for each in regions}
        links = [
            each | {"labels": _spelt(each["labels"], self._relations) if self._relations else []}
            for each in ours
            if each["type"] == "relation" and {each["from_id"], each["to_id"]} <= ids
        ]
        links = [each for each in links if each["labels"] or not self._relations]
        score = {} if found.prediction.confidence is None else {"score": found.prediction.confidence}
        return {"result": [*regions, *links], "model_version": version} | score

    def _results(self, text: str, label: Label) -> Iterator[Fields]:
        """Yields results in our own names. Events have no place in Label Studio, so only their arguments are marked."""
        task = self._task
        if task.shape in CONTROLS:
            yield from results_of(label, task.shape, "r")
        elif task.has_schema:
            for number, (name, control) in enumerate(self._controls.items()):
                if values := list(map(shown, members(label.get(name)))):
                    value: Fields = {_VALUE_KEYS[control.tag.lower()]: values}
                    yield {
                        "id": f"r-{number}",
                        "from_name": name,
                        "type": control.tag.lower(),
                        "value": value,
                    }
        else:
            places = ((item, place) for item in task.items(label) for place in item.fragments)
            for number, (item, (start, end)) in enumerate(places):
                value = {"start": start, "end": end, "text": text[start:end], "labels": [item.type]}
                yield {"id": f"r-{number}", "from_name": "label", "type": "labels", "value": value}

    def _fitted(self, result: Fields) -> Fields | None:
        """Returns a result in the config's own names, or None if the config has none of its label names."""
        control, key = self._controls[result["from_name"]], _VALUE_KEYS[result["type"]]
        values = _spelt(result["value"][key], self._names[result["from_name"]])
        names = {"from_name": control.get("name"), "to_name": control.get("toName")}
        return result | names | {"value": result["value"] | {key: values}} if values else None


def config_for(predictor: Predictor) -> bytes:
    """Returns a labelling config that shows all that this labeller predicts."""
    task, context = predictor.task, context_names(predictor)
    if task.shape in CONTROLS:
        return labelling_config(task, [each.label for each in predictor.demonstrations], context)
    view, text = Element("View"), "text" if "text" not in task.allowed() else "the_text"
    SubElement(view, "Text", name=text, value="$text")
    for number, name in enumerate(context, 1):
        SubElement(view, "Text", name=f"context{number}", value=f"$context.{name}")
    if task.has_schema:
        for term in task.spec.labels:
            SubElement(view, "Header", value=term.name)
            _add_field(view, term, text)
    else:
        control = SubElement(view, "Labels", name="label", toName=text)
        for name in task.allowed(task.marked_with):
            SubElement(control, "Label", value=name)
    indent(view)
    return (tostring(view, encoding="unicode") + "\n").encode()


def _add_field(view: Element, term: Term, text: str) -> None:
    type_ = type_of(term)
    if choices := (True, False) if type_.kind == "boolean" else type_.choices:
        choice = "multiple" if type_.many else "single"
        control = SubElement(view, "Choices", name=term.name, toName=text, choice=choice, showInline="true")
        for each in choices:
            SubElement(control, "Choice", value=shown(each))
    else:
        most = {} if type_.many else {"maxSubmissions": "1"}
        SubElement(view, "TextArea", most, name=term.name, toName=text, editable="true")


def _control(task: Task, controls: Sequence[Element]) -> dict[str, Element]:
    """Finds the control of the right kind that offers most of the task's names."""
    tag = "Labels" if task.marks_text else CONTROLS[task.shape][1]
    names = [] if tag == "TextArea" else task.allowed(task.marked_with)
    fitting = [each for each in controls if _is(each, tag)]
    if not fitting:
        raise Refusal(
            "wrong_config",
            f'The labelling config needs a <{tag}> for a <Text> whose value is one field, such as "$text". {_ADVICE}',
        )
    best = max(fitting, key=lambda each: len(_spelt(names, _names_in(each))) if _names_in(each) else 0.5)
    if names and not _spelt(names, _names_in(best)):
        raise Refusal(
            "wrong_config",
            f"The config's <{tag}> has none of the labeller's names: {first_few(names)}. {_ADVICE}",
        )
    if task.shape == "classes" and best.get("choice") != "multiple":
        raise Refusal(
            "wrong_config",
            f'A text may have several classes, so <Choices> needs choice="multiple". {_ADVICE}',
        )
    return {"label": best}


def _field_controls(task: Task, controls: Sequence[Element]) -> dict[str, Element]:
    """Finds the control that is named after each field."""
    named = {each.get("name", "").casefold(): each for each in controls if _is(each, "textarea", "choices")}
    if found := {name: named[name.casefold()] for name in task.allowed() if name.casefold() in named}:
        return found
    raise Refusal(
        "wrong_config",
        f"The labelling config needs a <TextArea> or <Choices> named after each field: {first_few(task.allowed())}. "
        + _ADVICE,
    )


def _names_in(control: Element) -> dict[str, str]:
    """Maps each spelling that a control takes, in lower case, to what its results hold. It is empty for free text."""
    options = [
        each for each in control.iter() if _is(each, "label", "choice", "relation") and each.get("value")
    ]
    stored = [(each, each.get("alias") or each.attrib["value"]) for each in options]
    predicted = {name: own for each, own in stored for name in each.get("predicted_values", "").split(",")}
    spellings = (
        predicted | {own: own for _, own in stored} | {each.attrib["value"]: own for each, own in stored}
    )
    return {name.strip().casefold(): own for name, own in spellings.items() if name.strip()}


def _spelt(names: Sequence[str], spellings: dict[str, str]) -> list[str]:
    """Returns those of the names that a control takes, as it spells them. One that lists none takes any."""
    if not spellings:
        return list(names)
    return list(dict.fromkeys(spellings[name.casefold()] for name in names if name.casefold() in spellings))


def _at(data: Json, path: str) -> Json:
    """Returns the value under a key, or else at the end of a path of keys with dots between them."""
    if not isinstance(data, dict):
        return None
    first, dot, rest = path.partition(".")
    return _at(data.get(first), rest) if dot and path not in data else data.get(path)


def _is(tag: Element, *names: str) -> bool:
    return tag.tag.lower() in map(str.lower, names)
