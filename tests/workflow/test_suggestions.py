"""The quick student on the Label page: its suggestions, its learning curve, and their refresh."""

import json

import pytest
from click.testing import CliRunner

from tests.support.projects import with_picks
from tests.support.scripted_server import ScriptedServer
from tests.support.team import with_team
from verbicl_core import hub
from verbicl_core.cli.settings import status
from verbicl_core.metrics.scores import Estimate
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.predictors.student import Guess, StudentSettings
from verbicl_core.records import Answer, Example, ModelSettings, Row, TaskSpec, Term
from verbicl_core.store import batches, examples, imports
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.jobs import take
from verbicl_core.tasks import task_for
from verbicl_core.workflow import jobs
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.data.removal import remove_import
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.label import learning_curve as curves
from verbicl_core.workflow.label import refresh
from verbicl_core.workflow.label.annotations import Save, save_label, skip
from verbicl_core.workflow.label.assignment import split_batch
from verbicl_core.workflow.label.gold import hide_gold, reveal
from verbicl_core.workflow.label.learning_curve import LearningPoint, learning_curve, stored_curve, trend_at
from verbicl_core.workflow.label.queue import read_queue
from verbicl_core.workflow.label.refresh import refresh_if_due, request_refresh, turn_suggestions
from verbicl_core.workflow.label.suggestions import (
    forecast_suggestions,
    likely_part,
    suggest_by_model,
    suggest_by_student,
)
from verbicl_core.workflow.worker import run_job

QUICK = StudentSettings("quick", encoder="sentence-transformers/all-MiniLM-L6-v2")

pytestmark = pytest.mark.usefixtures("no_worker")


def started(folder, labelled=0, picks=40):
    """The reviews sample with suggestions on, and the ids of its picks."""
    project = with_picks(folder, "reviews", picks)
    project.configure(student=QUICK, suggestions=True)
    ids = [entry.example.id for entry in read_queue(project).entries]
    if labelled:
        reveal(project, ids[:labelled])
    return project, ids


def work(project):
    while jobs.active_jobs(project):
        with project.write() as db:
            job = take(db, "background")
        run_job(project.path, job)
    return jobs.latest_job(project, "refresh")


def suggested(project):
    return {e.example.id: e.suggestion for e in read_queue(project).entries if e.suggestion}


def label_next(project):
    example = next(entry.example for entry in read_queue(project).entries if entry.waiting)
    with project.granted("label").read() as db:
        gold = examples.gold(db, "pool")[example.id]
    save_label(project, Save(f"{project.author} {example.id}", example.id, gold))


def test_an_annotators_labels_refresh_the_suggestions_and_leave_no_trail(tmp_path):
    owner, _ = started(tmp_path, 15)
    [ada] = with_team(owner, "ada")
    for _ in range(2):
        label_next(ada)
        assert refresh_if_due(ada).active
        label_next(ada)
        refresh_if_due(ada)
        request_refresh(owner)
        assert len(jobs.active_jobs(owner)) == 1
        assert work(owner).state == "done"
    assert suggested(ada)
    assert [point.labels for point in stored_curve(owner).points] == [8, 16, 19]
    with owner.read() as db:
        assert [db[each].count for each in ("jobs", "runs", "students", "fits", "replies")] == [1, 0, 0, 0, 0]


def test_a_refresh_is_due_often_at_first_then_less_often_and_at_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr("verbicl_core.workflow.worker.refresh", lambda *arguments: None)
    project, ids = started(tmp_path)
    assert refresh_if_due(project) is None
    due = []
    for count, each in enumerate(ids, 1):
        if count == 26:
            skip(project, each)
            each = read_queue(project).entries[-1].example.id
            assert not refresh_if_due(project).active
        reveal(project, [each])
        if refresh_if_due(project).active:
            due.append(count)
        work(project)
    assert due == [*range(1, 17), 18, 20, 22, 24, 27, 30, 33, 37, 40]
    with project.write() as db:
        batches.append(db, DEMONSTRATIONS, ["p100"], "random")
    assert refresh_if_due(project).active
    turn_suggestions(project, False)
    assert not refresh_if_due(project).active


def test_labels_that_arrive_during_a_refresh_are_taken_up_by_the_same_job(tmp_path):
    project, ids = started(tmp_path, 8)
    job = refresh_if_due(project)
    reveal(project, ids[8:12])
    assert (work(project).id, work(project).arguments["saves"]) == (job.id, 12)
    assert stored_curve(project).current


def test_the_curve_gives_way_and_keeps_the_points_that_it_has_finished(tmp_path, monkeypatch):
    project, _ = started(tmp_path, 12)
    monkeypatch.setattr(curves, "_ASK_SECONDS", -1)
    curves.add_points(project, stop=lambda: stored_curve(project).points)
    assert [point.labels for point in stored_curve(project).points] == [8]


def test_nothing_is_downloaded_until_someone_who_was_told_asks(tmp_path, monkeypatch):
    project, ids = started(tmp_path, 4)
    monkeypatch.setattr(hub, "is_cached", lambda name: False)
    assert "first downloads" in refresh.download_notice(project)
    refresh_if_due(project)
    assert "first downloads" in work(project).message
    reveal(project, ids[4:6])
    assert not refresh_if_due(project).active
    request_refresh(project)
    assert work(project).state == "done"


def test_a_shared_example_gets_no_suggestion(tmp_path):
    owner, _ = started(tmp_path, 16)
    ada, _ = with_team(owner, "ada", "bo")
    suggest_by_student(owner)
    before = suggested(owner)
    split_batch(owner, ["ada", "bo"], overlap=1)
    assert before and read_queue(ada).entries and not suggested(ada)


def test_the_students_suggestions_follow_renames_and_let_an_import_go(tmp_path):
    project, _ = started(tmp_path, 16)
    import_rows(project, [Row("Terrible, it broke at once and I want my money back.", "late")])
    with project.write() as db:
        batches.append(db, DEMONSTRATIONS, ["late"], "random")
    suggest_by_student(project)
    before, swap = suggested(project), {"positive": "negative", "negative": "positive"}
    apply_edit(project, Edit({"labels": {old: Term(new) for old, new in swap.items()}}))
    assert suggested(project) == {each: swap.get(name, name) for each, name in before.items()}
    with project.read() as db:
        late = imports.listed(db)[-1]
    remove_import(project, late)
    assert before.keys() - suggested(project).keys() == {"late"}


def test_the_model_is_asked_only_on_request_and_the_student_takes_over_later(tmp_path):
    project, ids = started(tmp_path)
    with ScriptedServer(lambda prompt: "neutral") as server:
        project.configure(model=ModelSettings("scripted", server.url), recipe=Recipe("bm25"))
        turn_suggestions(project, True)
        assert (work(project).state, suggested(project), server.calls) == ("done", {}, [])
        assert forecast_suggestions(project).calls == 40
        suggest_by_model(project)
    for labelled, only_the_models in ((31, True), (32, False)):
        reveal(project, ids[:labelled])
        suggest_by_student(project)
        assert list(suggested(project)) == ids[labelled:]
        assert (set(suggested(project).values()) == {"neutral"}) == only_the_models


def test_a_student_with_few_labels_and_its_doubtful_marks_are_held_back(tmp_path):
    project, ids = started(tmp_path)
    for labelled, shown in ((7, 0), (8, 32)):
        reveal(project, ids[:labelled])
        suggest_by_student(project)
        assert len(suggested(project)) == shown
    task, example = task_for(TaskSpec("entities", (Term("City"),))), Example("1", "Oslo or not")
    marks = task.validate(
        example.text, [{"start": at, "end": end, "type": "City"} for at, end in ((0, 4), (8, 11))]
    )
    guess = Guess(Answer(marks), 0.1, items=tuple(zip(task.items(marks), (0.9, 0.3), strict=True)))
    assert likely_part(task, example, guess) == marks[:1]


def test_the_curve_follows_the_order_of_labelling_and_reuses_its_points(tmp_path, monkeypatch):
    project, ids = started(tmp_path)
    measured, measure = [], curves.measure_point

    def recording(training, data, progress):
        measured.append([each.example.id for each in data.labels])
        return measure(training, data, progress)

    monkeypatch.setattr(curves, "measure_point", recording)
    reveal(project, ids[20:27])
    assert learning_curve(project).points == []
    reveal(project, ids[:3])
    learning_curve(project)
    assert measured == [[*ids[20:27], ids[0]], [*ids[20:27], *ids[:3]]]
    reveal(project, ids[3:10])
    assert not stored_curve(project).current
    learning_curve(project)
    saved = read_queue(project).find(ids[9]).saved
    save_label(project, Save("fix", ids[9], "neutral" if saved.label != "neutral" else "positive", saved.key))
    curve = learning_curve(project)
    assert [len(each) for each in measured] == [8, 10, 16, 17, 17]
    assert [point.labels for point in curve.points] == [8, 16, 17] and curve.current

    shown = json.loads(CliRunner().invoke(status, [str(project.path), "--json"]).output)["learning_curve"]
    assert (shown["trend"], shown["points"][-1]["score"]["value"]) == (
        "unclear",
        curve.points[-1].score.value,
    )
    assert "Learning curve: It is too early" in CliRunner().invoke(status, [str(project.path)]).output
    hide_gold(project, ids[:9])
    assert [point.labels for point in stored_curve(project).points] == [8]


@pytest.mark.parametrize(
    ("labels", "score", "gain", "trend"),
    [
        (16, 0.6, (0.1, 0.5), "unclear"),
        (64, 0.6, (0.02, 0.2), "rising"),
        (64, 0.6, (-0.04, 0.2), "unclear"),
        (400, 0.9, (-0.02, 0.03), "level"),
        (4000, 0.9, (0.01, 0.02), "level"),
        (100, 0.0, (-0.04, 0.04), "unclear"),
    ],
)
def test_a_trend_is_called_only_where_the_interval_of_the_gain_shows_it(labels, score, gain, trend):
    assert (
        trend_at(LearningPoint(labels, "", Estimate(score, (0, 1)), Estimate(sum(gain) / 2, gain))) == trend
    )
