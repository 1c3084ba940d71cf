"""What every task kind must do, and a toy kind that needs no change outside this file."""

import json
from dataclasses import replace
from typing import ClassVar

import pytest

from tests.support.data import exported, file_of
from tests.support.projects import query_of
from tests.support.scripted_server import ScriptedServer
from verbicl_core import Labeller, Project
from verbicl_core.errors import LabelError
from verbicl_core.metrics.scores import METRICS
from verbicl_core.paths import DATA
from verbicl_core.predictors.icl.recipe import RECOMMENDED
from verbicl_core.records import CORRECT, Answer, Example, Item, ModelSettings, Outcome, TaskSpec, Term
from verbicl_core.tasks import TASKS, Task, task_for
from verbicl_core.tasks.replies import json_value
from verbicl_core.workflow.projects.datasets import samples
from verbicl_core.workflow.results.report import report


class Measure(Task):
    """A label is an amount with its unit, such as {"amount": 3, "unit": "kg"}."""

    title, summary = "Measures", "Find how much of something a text asks for."
    vocabularies: ClassVar = {"labels": "Units"}
    error_kinds: ClassVar = {"wrong": "Wrong measure"}
    metrics = ("exact_match",)

    def validate(self, text, label):
        match label:
            case {"amount": int(amount), "unit": str(unit)}:
                return {"amount": amount, "unit": unit}
        raise LabelError("A measure has a whole amount and a unit.")

    def items(self, label):
        return [Item(label["unit"], f"{label['amount']} {label['unit']}")]

    def names(self, label):
        return {"labels": [label["unit"]]}

    def rename(self, label, renames):
        return label | {"unit": renames.get("labels", {}).get(label["unit"], label["unit"])}

    def instruction(self):
        return f"Give the amount and its unit, one of {self.allowed()}, as JSON."

    def render(self, label):
        return json.dumps(label)

    def parse(self, text, reply):
        return Answer(self.validate(text, json_value(reply)))

    def compare(self, example, gold, answer):
        given = self.items(answer.label)[0] if answer else None
        kind = CORRECT if answer and answer.label == gold else "wrong"
        return [Outcome(example.id, self.items(gold)[0], given, kind)]

    def describe(self, mistake):
        return f"The measure is {mistake.gold.text}."

    def rule_note(self, example, mistake):
        return f"Write {mistake.gold.text}."


MEASURES = [
    {"text": f"Send {amount} {unit} of flour", "label": {"amount": amount, "unit": unit}}
    for amount in range(1, 11)
    for unit in ("kg", "sacks")
]


@pytest.fixture(params=[*TASKS, "measure"])
def labelled(request):
    """A task of each kind, with some valid labels."""
    if request.param in TASKS:
        sample = next(each for each in samples().values() if each.spec.kind == request.param)
        lines = (DATA / "samples" / sample.name / "pool.jsonl").read_text(encoding="utf-8").splitlines()
        task, rows = task_for(sample.spec), map(json.loads, lines[:40])
    else:
        task, rows = Measure(TaskSpec("measure", (Term("kg"), Term("sacks")))), MEASURES
    return task, [(Example("1", row["text"]), task.validate(row["text"], row["label"])) for row in rows]


def test_a_valid_label_is_canonical_and_survives_json(labelled):
    task, pairs = labelled
    for example, label in pairs:
        assert task.validate(example.text, json.loads(json.dumps(label))) == label


@pytest.mark.parametrize("bad", [None, "", {"x": 1}, [1, 2], [{"start": -1}]])
def test_a_label_of_the_wrong_shape_is_a_label_error(labelled, bad):
    with pytest.raises(LabelError):
        labelled[0].validate("some text", bad)


def test_a_rendered_label_is_one_line_that_parses_to_the_same_answer(labelled):
    task, pairs = labelled
    for example, label in pairs:
        reply = task.render(label)
        answer = task.parse(example.text, f"<think>Hm.</think>\n```\n{reply}\n```")
        assert "\n" not in reply and not answer.strays
        assert task.render(answer.label) == reply


@pytest.mark.parametrize("reply", ["", "I cannot say (sorry", '{"x": '])
def test_an_unreadable_reply_is_a_label_error(labelled, reply):
    with pytest.raises(LabelError):
        labelled[0].parse("some text", reply)


def test_a_label_is_right_against_itself_and_all_missed_with_no_answer(labelled):
    task, pairs = labelled
    for example, label in pairs:
        right, missed = (task.compare(example, label, each) for each in (Answer(label), None))
        assert task.same(example.text, label, label)
        assert [row.kind for row in right] == [CORRECT] * len(task.items(label))
        assert [row.gold for row in missed] == [row.gold for row in right]
        for row in missed:
            assert row.kind in task.error_kinds and task.describe(row) and task.rule_note(example, row)


def test_different_labels_are_not_the_same(labelled):
    task, [(example, label), *others] = labelled
    other = next(each for _, each in others if task.outline(each) != task.outline(label))
    assert not task.same(example.text, label, other)


def test_renaming_there_and_back_changes_nothing(labelled):
    task, pairs = labelled
    for example, label in pairs:
        there = {each: {name: f"new_{name}" for name in task.symbols(label)} for each in task.vocabularies}
        back = {each: {new: old for old, new in names.items()} for each, names in there.items()}
        renamed = task.validate(example.text, task.rename(label, there))
        assert all(name.startswith("new_") for name in task.symbols(renamed))
        assert task.validate(example.text, task.rename(renamed, back)) == label


def test_its_scores_are_known_and_its_instruction_has_its_names(labelled):
    task, _ = labelled
    assert task.metrics and set(task.metrics) <= set(METRICS)
    assert not task.limits_names or all(name in task.instruction() for name in task.allowed())


def test_a_new_kind_goes_through_import_notes_prediction_scoring_and_export(tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, "measure", Measure)
    gold = {row["text"]: row["label"] for row in MEASURES}

    def always_in_kilos(prompt):
        return "No idea." if "### Case" in prompt else json.dumps(gold[query_of(prompt)] | {"unit": "kg"})

    project = Project.create(tmp_path / "measures.verbicl", "measure")
    project.import_file(file_of(tmp_path, MEASURES[:14], "pool.jsonl"))
    project.import_file(file_of(tmp_path, MEASURES[14:], "test.jsonl"), "test")
    with ScriptedServer(always_in_kilos) as server:
        recipe = replace(RECOMMENDED, retriever="bm25")
        project.configure(model=ModelSettings("scripted", server.url), recipe=recipe)
        project.select(10, "random")
        project.reveal()
        assert project.make_notes().written and project.accept_all()
        assert project.score(project.predict().id).value == 0.5
        assert "Wrong measure" in report(project)
        project.export("labeller", tmp_path / "labeller.json")
        [prediction] = Labeller.load(tmp_path / "labeller.json").label(["Send 1 kg of flour"])
    assert prediction.answer.label == {"amount": 1, "unit": "kg"}
    assert sorted(row["label"]["amount"] for row in exported(project, "predictions")) == [8, 8, 9, 9, 10, 10]

    project.export("labels", tmp_path / "labels.csv")
    again = Project.create(tmp_path / "again.verbicl", "measure")
    again.import_file(tmp_path / "labels.csv")
    assert all(row["label"] == gold[row["text"]] for row in exported(again, "examples", with_gold=True))
