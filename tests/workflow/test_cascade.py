"""Labelling a pool with a real small student in front of a scripted model."""

import itertools
import json
import shutil
from dataclasses import replace

import pytest

from tests.support.projects import QUICK_STUDENT, query_of, with_labels
from tests.support.scripted_batches import Batches
from tests.support.scripted_server import Fault, ScriptedServer
from verbicl_core import Labeller, Project
from verbicl_core.errors import UserError
from verbicl_core.models import CapReached
from verbicl_core.paths import DATA
from verbicl_core.predictors.icl.recipe import RECOMMENDED, Recipe
from verbicl_core.predictors.student.predictor import TrainedStudent
from verbicl_core.records import Cascade, ModelSettings, Price, Row, Term
from verbicl_core.workflow.applying import label_file
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.export import export
from verbicl_core.workflow.job_kinds import PredictJob
from verbicl_core.workflow.predict.prediction import STUDENT_ALONE, cascade_for, forecast_prediction

ROWS = [
    json.loads(line)
    for split in ("pool", "test")
    for line in (DATA / "samples" / "reviews" / f"{split}.jsonl").read_text(encoding="utf-8").splitlines()
]
GOLD = {(row["text"], row["context"]["aspect"]): row["label"] for row in ROWS}


def always_right(prompt):
    return GOLD.get((query_of(prompt), prompt.rpartition("Aspect: ")[2].partition("\n")[0]), "neutral")


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    with ScriptedServer(always_right) as server:
        project = with_labels(tmp_path_factory.mktemp("cascade"), "reviews", 16, server)
        model = replace(project.settings.model, price=Price(1, 1))
        project.configure(recipe=RECOMMENDED, student=QUICK_STUDENT, model=model)
        yield project, server


@pytest.fixture
def server(labelled):
    labelled[1].calls.clear()
    labelled[1].answer = always_right
    return labelled[1]


@pytest.fixture
def project(labelled, server, tmp_path):
    return Project(shutil.copy(labelled[0].path, tmp_path))


def exported(project, run):
    return [json.loads(line) for line in export(project, "predictions", run_id=run.id).data.splitlines()]


def is_gold(row):
    return row["label"] == GOLD[row["text"], row["context"]["aspect"]]


def test_the_model_sees_its_share_and_no_more_and_a_second_run_is_the_first(project, server, monkeypatch):
    expected = forecast_prediction(project, PredictJob("pool", llm_share=0.4))
    run = project.predict("pool", llm_share=0.4)
    rows, most = exported(project, run), int(0.4 * run.size)
    by_model = [row for row in rows if row["answered_by"] == "llm"]
    assert len(by_model) == len(server.calls) == run.cascade.asked == expected.calls == most
    assert all(map(is_gold, by_model)) and {row["answered_by"] for row in rows} == {"llm", "student"}
    project.predict("test", llm_share=0)
    assert "answers from the language model" in export(project, "student").remarks[0]
    monkeypatch.setattr(TrainedStudent, "train", lambda *arguments: pytest.fail("it trained again"))
    assert project.predict("pool", llm_share=0.4).id == run.id and len(server.calls) == most


def test_copies_of_a_text_count_against_the_share(project):
    project.import_rows([Row("It is what it is.", context={"aspect": "it"})] * 60, keep_repeats=True)
    run = project.predict("pool", llm_share=0.2)
    assert sum(row["answered_by"] == "llm" for row in exported(project, run)) == int(0.2 * run.size)


def test_the_agreement_is_kept_for_fewer_calls_than_texts(project, server):
    run = project.predict("pool", agreement=0.85)
    assert sum(map(is_gold, exported(project, run))) >= 0.85 * run.size
    assert len(server.calls) == run.cascade.asked < run.size


def test_a_run_that_stops_at_its_cap_resumes_and_buys_nothing_twice(project, server):
    with pytest.raises(CapReached), project.capped(0.012) as capped:
        capped.predict("pool", llm_share=0.5, concurrency=1)
    assert server.calls
    run = project.predict("pool", llm_share=0.5)
    assert len(server.prompts) == len(set(server.prompts)) == run.size // 2 and run.statuses == {
        "ok": run.size
    }


def test_an_unusable_reply_leaves_the_students_answer_and_a_missing_one_is_retried(project, server):
    replies = itertools.chain([Fault(400, "Bad input", param="messages")], itertools.repeat("no idea"))
    first = {}
    server.answer = lambda prompt: first.get(prompt) or first.setdefault(prompt, next(replies))
    run = project.predict("test", llm_share=0.25, concurrency=1)
    asked = [each for _, each in project.predictions(run.id) if each.calls]
    assert {(each.status, each.by_student) for each in asked} == {("ok", True), ("failed", False)}
    server.answer = always_right
    assert project.predict("test", llm_share=0.25).statuses == {"ok": run.size}


def test_an_exported_student_labels_as_its_run_did_with_no_model_and_holds_no_pickle(
    project, server, tmp_path
):
    run = project.predict("test", llm_share=0)
    project.export("student", path := tmp_path / "student.json")
    examples, stored = zip(*project.predictions(run.id), strict=True)
    student = Labeller.load(path)
    assert [each.answer for each in student.label(examples)] == [each.answer for each in stored]
    (source := tmp_path / "in.txt").write_text("The soup was lovely\n")
    done = label_file(student, source, tmp_path / "out.jsonl", cap=0)
    assert json.loads(done.file.read_text())["answered_by"] == "student"
    contents = json.loads(path.read_bytes())
    assert not server.calls and server.url not in path.read_text()
    assert json.loads(
        (weights := student.predictor.student.weights)[8 : 8 + int.from_bytes(weights[:8], "little")]
    )
    for tensors in (contents["tensors"][:-8], "x", "é", None):
        path.write_text(json.dumps(contents | {"tensors": tensors}))
        with pytest.raises(UserError, match="damaged"):
            Labeller.load(path)


def test_an_english_student_warns_of_a_text_in_another_language(project, tmp_path):
    project.export(
        "student", path := tmp_path / "student.json", run_id=project.predict("test", 2, llm_share=0).id
    )
    texts = ["The soup was lovely", "Die Suppe war leider kalt und viel zu salzig"]
    english, german = Labeller.load(path).label(texts)
    assert not english.remark and "not to be in English" in german.remark and german.answer
    (source := tmp_path / "in.txt").write_text("\n".join(texts))
    remarks = label_file(Labeller.load(path), source, tmp_path / "out.jsonl").remarks
    assert [each[-4:] for each in remarks if "English" in each] == [": 1."]


def test_a_student_that_answers_in_old_label_names_says_so_when_exported(project):
    project.predict("test", limit=2, llm_share=0)
    assert "label names" not in export(project, "student").remarks[0]
    apply_edit(project, Edit({"labels": {"positive": Term("upbeat")}}))
    assert "label names, which have since changed" in export(project, "student").remarks[0]


def test_an_exported_cascade_asks_about_the_new_texts_that_its_student_is_unsure_of(
    project, server, tmp_path
):
    project.export(
        "labeller", path := tmp_path / "labeller.json", run_id=project.predict("pool", llm_share=0.5).id
    )
    texts = [example for example, _ in project.predictions(project.predict("test", llm_share=0).id)]
    labeller = Labeller.load(path)
    alone = Labeller(labeller.predictor.student_alone).label(texts)
    unsure = [each.confidence < labeller.predictor.cutoff for each in alone]
    assert [not each.by_student for each in labeller.label(texts)] == unsure and len(set(unsure)) == 2


@pytest.mark.parametrize(("share", "says"), [(0, "asks no language model"), (0.5, "student answers first")])
def test_an_exported_labeller_says_when_a_student_answers(project, share, says):
    project.predict("pool", limit=20, llm_share=share)
    assert says in export(project, "labeller").remarks[-1]


def test_a_student_learns_from_the_models_run_over_the_pool_and_never_from_the_test_set(project):
    project.predict("test", limit=5)
    assert export(project, "student").remarks == ["This is a new student. It learnt from 16 labels."]
    project.predict("pool", limit=20)
    assert "16 labels and 20 answers" in export(project, "student").remarks[0]


def test_only_the_built_in_model_with_the_recommended_recipe_leaves_the_texts_to_the_student(project):
    assert cascade_for(project) is None
    assert cascade_for(project, ModelSettings()) == STUDENT_ALONE
    assert cascade_for(project, ModelSettings(), Recipe()) is None
    assert cascade_for(project, ModelSettings(), llm_share=1) is None
    assert cascade_for(project, agreement=0.9) == Cascade(agreement=0.9)
    for options in (
        {"llm_share": 20},
        {"llm_share": float("nan")},
        {"agreement": 95},
        {"agreement": 0.9, "llm_share": 0},
    ):
        with pytest.raises(UserError, match=r"must be|not both"):
            project.predict("pool", **options)


def test_in_a_batch_the_rounds_are_ordinary_calls_and_the_rest_go_as_one(project, server, monkeypatch):
    monkeypatch.setattr(server, "batches", Batches())
    monkeypatch.setattr("verbicl_core.predictors.cascade._TEXTS_AT_ONCE", 8)
    expected = forecast_prediction(project, PredictJob(llm_share=0.6, batch=True))
    run = project.predict(llm_share=0.6, batch=True)
    assert run.statuses == {"ok": 40} and expected.calls == run.cascade.asked == 24
    assert (len(server.calls), server.batches.sizes) == (17, [7])
