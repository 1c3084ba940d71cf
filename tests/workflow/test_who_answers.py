"""Results for runs with a student: the curve between it and the language model, and who is credited with what."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner
from streamlit.testing.v1 import AppTest

from tests.support.pages import open_page
from tests.support.projects import with_labels
from tests.support.results import teachable, with_notes_run
from tests.support.runs import by_a_student, laid_down, with_test_set
from tests.support.scripted_server import ScriptedServer
from verbicl_core.cli.main import cli
from verbicl_core.predictors.icl.recipe import RECOMMENDED
from verbicl_core.predictors.student import StudentSettings
from verbicl_core.records import ModelSettings, Term, Usage
from verbicl_core.store import audits
from verbicl_core.workflow import jobs
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.try_sentence import try_sentence
from verbicl_core.workflow.results.audits import reveal_audit
from verbicl_core.workflow.results.cascade_curve import cascade_curve
from verbicl_core.workflow.results.comparisons import compare, headline_run, make_baseline
from verbicl_core.workflow.results.counterparts import Pair, complete_pair, pair_of
from verbicl_core.workflow.results.default_runs import resolve_run
from verbicl_core.workflow.results.report import report
from verbicl_core.workflow.results.run_costs import time_taken
from verbicl_core.workflow.results.scoring import score
from verbicl_core.workflow.results.summary import summarise
from verbicl_core.workflow.select.picks import select

GOLD = ["cat"] * 5 + ["dog"] * 5
# The student is least sure of the last text, and then of the first, the second and so on.
GUESSES = [("dog", 0.2), ("cat", 0.3), ("dog", 0.4), ("cat", 0.5), ("cat", 0.6)]
GUESSES += [("dog", 0.7), ("dog", 0.8), ("dog", 0.9), ("cat", 0.95), ("cat", 0.1)]
REPLIES = ["cat", "no idea", "cat", "cat", "dog", "dog", "dog", "dog", "dog", "dog"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, no_worker):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def project(home):
    """It has one label, and 100 texts left in its pool."""
    project = with_test_set(home, GOLD, ("cat", "dog"), ["cat"] * 101)
    reveal(project, ["0"])
    return project


def with_pair(project):
    shown = build_predictor(project).demonstrations
    student = by_a_student(project, GUESSES, shown)
    model = laid_down(project, REPLIES, usage=Usage(1, 100, 2, 0.01, 4.0), demonstrations=shown)
    with project.write() as db:
        audits.set_baseline(db, model.id, True)
    return student, model


def macro_f1(cats_right, dogs_right):
    wrong = 10 - cats_right - dogs_right
    return sum(2 * right / (2 * right + wrong) for right in (cats_right, dogs_right)) / 2


def shown(page):
    assert not page.exception
    return " ".join(each.proto.body for each in page.get("html"))


def test_the_model_takes_over_the_least_sure_answers_unless_its_reply_is_unusable(project):
    student, model = with_pair(project)
    project.configure(concurrency=2)
    curve = cascade_curve(project, student)
    assert curve == cascade_curve(project, model)
    expected = {  # The right cats and dogs, and the agreement.
        0.0: (3, 3, 0.4),
        0.05: (3, 3, 0.4),
        0.1: (3, 4, 0.5),
        0.2: (4, 4, 0.6),
        0.3: (4, 4, 0.7),
        0.4: (5, 4, 0.8),
        0.6: (4, 4, 0.9),
        0.9: (4, 4, 0.9),
        1.0: (4, 5, 1.0),
    }
    for share, (cats, dogs, agreement) in expected.items():
        point = curve.at(share)
        assert (point.value, point.agreement) == pytest.approx((macro_f1(cats, dogs), agreement)), share
    assert curve.model.value == score(project, model.id).value < curve.at(1).value
    assert curve.student.interval == score(project, student.id).interval
    # The student trains for 30 s and answers 10 texts a second. A call takes 4 s, and two go at once.
    pools = [each.pool for each in (curve.student, curve.at(0.2), curve.model)]
    assert pools == [
        Usage(0, 0, 0, 0, 40),
        Usage(20, 2000, 40, pytest.approx(0.2), 80),
        Usage(100, 10_000, 200, pytest.approx(1), 200),
    ]
    # Half of the texts leave room for two rounds of teaching, which take 5 s each.
    assert curve.at(0.5).pool.seconds == 40 + 100 + 10


def test_the_curve_takes_the_models_own_answers_and_only_from_the_same_texts_and_labels(project):
    labels = build_predictor(project).demonstrations
    student = by_a_student(project, GUESSES, labels)
    laid_down(project, GOLD[:9], demonstrations=labels)
    laid_down(project, GOLD, demonstrations=(replace(labels[0], label="dog"),))
    assert pair_of(project, student) == Pair(student) and cascade_curve(project, student) is None
    weighed = laid_down(project, ["cat"] * 10, GOLD, demonstrations=labels, weights={"model": 1.0})
    assert score(project, weighed.id).value == 1
    assert cascade_curve(project, student).model.value == pytest.approx(macro_f1(5, 0))


def test_the_command_and_the_report_give_the_same_figures_and_credit_the_student(project):
    student, model = with_pair(project)
    assert headline_run(project) == student
    text, as_json = (
        CliRunner().invoke(cli, ["score", str(project.path), *more]) for more in ([], ["--json"])
    )
    found = json.loads(as_json.stdout)
    assert (found["run"], found["by_student"], found["cascade"]["model_run"]) == (student.id, 10, model.id)
    assert found["cascade"]["points"][3]["value"] == pytest.approx(0.8)
    html = report(project)
    for written in (text.stdout, html):
        assert all(each in written for each in ("Both, at 20%", "80.0%", "$0.20", "may be luck"))
    assert "31 s, with 30 s of that to train the student" in html and '"v-who">Student<' in html
    assert not any(each in html for each in ('"v-who">Model<', "was not trained", "SmolLM", "prompts"))
    comparison = compare(project)
    assert (comparison.against, comparison.changed) == (model.id, ["who answers"])
    assert [(each.setting, each.after) for each in comparison.differences] == [
        ("who answers", "The student alone")
    ]
    again = by_a_student(project, GUESSES, build_predictor(project).demonstrations, "pool")
    assert time_taken(project, again) == f"1 s, with the student that run {student.id} trained in 30 s"


def test_results_explains_a_students_answer_and_labels_the_pool_at_the_chosen_point(project):
    with_pair(project)
    page = open_page(project, "results")
    for view in ("mistakes", "names", "compare", "notes", "advanced", "try", "overview"):
        page.query_params["view"] = view
        assert 'v-notice error"' not in shown(page.run())
    next(each for each in page.button if each.label == "Details").click().run()
    assert "most like this one" in shown(page) and "pool text 0" in shown(page)
    assert "Exact prompt" not in [each.label for each in page.tabs]

    page.query_params["view"] = "student"
    page.run().select_slider[0].set_value(0.4).run()
    next(
        each for each in page.button if each.label == "Predict the pool with 40% sent to the model"
    ).click().run()
    asked = jobs.latest_job(project, "predict").arguments
    assert (asked["split"], asked["llm_share"], asked["model"]["name"]) == ("pool", 0.4, "scripted")

    jobs.cancel(project, jobs.latest_job(project, "predict").id)
    said = "Resume goes on with the pool, and sends the language model at most 40% of it."
    assert said in shown(open_page(project, "predict"))


def test_after_a_renaming_the_pages_say_where_they_show_the_old_names(project):
    with_pair(project)
    assert "label names have changed" not in shown(open_page(project, "predict"))
    apply_edit(project, Edit({"labels": {"cat": Term("kitten")}}))
    assert "label names have changed" in shown(open_page(project, "predict"))
    page = open_page(project, "results")
    next(each for each in page.run().button if each.label == "Details").click().run()
    assert "old label names" in shown(page)


def test_an_audited_run_of_the_student_says_nothing_of_a_language_model_or_its_prompts(project):
    labels = build_predictor(project).demonstrations
    run = by_a_student(project, GUESSES * 4, labels, "pool")
    reveal_audit(project, run.id)
    page = open_page(project, "results")
    page.query_params["view"] = "advanced"
    assert "Student or model" not in [each.label for each in page.run().tabs]
    for written in (shown(page), report(project, run.id)):
        assert "Every prediction is by the student" in written and "drawn at random" in written
        assert not any(each in written for each in ("model’s", "prompt", "SmolLM"))


def test_the_export_menu_offers_only_a_student_that_a_run_has_trained(project):
    def menu(path, run_id):
        from pages.shared.export import export_menu
        from verbicl_core.workflow.project import Project

        export_menu(Project(path), run_id)

    def offered(run_id=None):
        page = AppTest.from_function(menu, args=(project.path, run_id), default_timeout=120).run()
        assert not page.exception
        return "Student" in page.selectbox("export_what").options

    labels = build_predictor(project).demonstrations
    model = laid_down(project, REPLIES, demonstrations=labels)
    assert not offered() and not offered(model.id)
    student = by_a_student(project, GUESSES, labels)
    assert offered() and offered(student.id) and not offered(model.id)


@pytest.mark.parametrize(
    ("model", "split", "who", "options", "asks"),
    [
        (ModelSettings(), "test", None, (None, None), True),
        (ModelSettings(), "pool", None, (0, None), False),
        (ModelSettings(), "pool", "The student first", (0.2, None), True),
        (ModelSettings("gpt-4o-mini"), "pool", None, (1, None), True),
        (ModelSettings("gpt-4o-mini"), "test", "The student alone", (0, None), False),
    ],
)
def test_predict_starts_what_it_describes(home, model, split, who, options, asks):
    project = with_labels(home, "reviews")
    project.configure(model=model, recipe=RECOMMENDED, student=StudentSettings(encoder="not/cached"))
    page = open_page(project, "predict")
    page.session_state["split"] = split
    (page.radio[0].set_value(who) if who else page).run()
    assert ("The run asks " in shown(page)) == bool(page.metric) == asks
    assert ("very small model" in shown(page)) == (asks and model.is_local)
    assert ("downloads not/cached" in shown(page)) == (options[0] != 1)
    page.session_state["split"] = split
    next(each for each in page.button if each.label == "Start predicting").click().run()
    asked = jobs.latest_job(project, "predict").arguments
    assert (asked["split"], asked["llm_share"], asked["agreement"]) == (split, *options)


def test_a_missing_run_is_made_on_the_same_labels_and_notes_are_measured_without_the_student(home):
    with ScriptedServer(teachable("reviews")) as server:
        project, noted = with_notes_run(home, server, "reviews", limit=12)
        project.configure(student=StudentSettings("quick", encoder="sentence-transformers/all-MiniLM-L6-v2"))
        select(project, 10, "random")
        reveal(project)
        calls = len(server.calls)
        pair = complete_pair(project, noted.id)
        assert (pair.model, pair.student.label_count, len(server.calls)) == (noted, noted.label_count, calls)
        assert complete_pair(project, noted.id) == pair == pair_of(project, pair.student)
        assert headline_run(project) == resolve_run(project) == noted

        trial = try_sentence(project, "Lovely food.", run_id=pair.student.id)
        assert trial.answered_by == "student" and trial.demonstrations and not trial.exchanges
        assert not any(each.hints for each in trial.demonstrations) and len(server.calls) == calls

        baseline = make_baseline(project, pair.student.id)
        summary = summarise(project, pair.student.id)
        assert (summary.effect.run, summary.effect.against) == (noted.id, baseline.id)
        assert summary.cards[1].question == "Did the notes help the language model?"
        assert compare(project, pair.student.id) == summary.effect

        later = predict(project, limit=12, llm_share=0)
        made = complete_pair(project, later.id).model
        assert made.label_count == 10 and made.note_count and headline_run(project) == later


def test_predict_turns_to_a_model_that_was_connected_after_the_students_run(home):
    project = with_labels(home, "reviews")
    by_a_student(project, [("neutral", 0.5)] * 10, build_predictor(project).demonstrations, "pool")
    project.configure(recipe=RECOMMENDED)
    assert open_page(project, "predict").radio[0].value == "The student alone"
    project.configure(model=ModelSettings("gpt-4o-mini"))
    page = open_page(project, "predict")
    assert (page.radio[0].value, page.session_state["split"]) == ("The language model", "test")


def test_predict_says_beforehand_that_a_cap_needs_a_price(project):
    project.configure(model=ModelSettings("unlisted"))
    assert "cannot start yet" not in shown(open_page(project, "predict"))
    project.configure(cap=2)
    assert "cannot start yet" in shown(open_page(project, "predict"))


@pytest.mark.parametrize(
    ("guesses", "share"), [(GUESSES, 0.2), ([(each, 0.5) for each in ("cat",) * 5] + [("dog", 0.4)] * 5, 0.0)]
)
def test_the_curve_opens_on_the_student_alone_if_the_model_would_lower_the_score(project, guesses, share):
    labels = build_predictor(project).demonstrations
    by_a_student(project, guesses, labels)
    laid_down(project, ["cat"] * 10, demonstrations=labels)
    page = open_page(project, "results")
    page.query_params["view"] = "student"
    assert page.run().select_slider[0].value == share
    assert "Both, at 20%" in shown(page)
