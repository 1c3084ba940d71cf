from dataclasses import replace

import pytest

from tests.support.projects import TRIAL_CALLS, fallible, query_of, with_labels
from tests.support.scripted_server import Fault, ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.recipe import Feedback, Recipe
from verbicl_core.records import ModelSettings
from verbicl_core.workflow.job_kinds import PredictJob
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.notes.review import accept_all
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.overview import spent
from verbicl_core.workflow.predict import runs
from verbicl_core.workflow.predict.prediction import forecast_prediction, predict
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.runs import predictor_of_run
from verbicl_core.workflow.predict.targets import targets_of
from verbicl_core.workflow.results.comparisons import make_baseline
from verbicl_core.workflow.results.scoring import score


@pytest.fixture
def server():
    with ScriptedServer(fallible()) as scripted:
        yield scripted


@pytest.fixture
def project(tmp_path, server):
    return with_labels(tmp_path, server=server)


def test_a_finished_run_is_not_bought_again(project, server):
    run = predict(project, limit=6)
    assert predict(project, limit=6).id == run.id
    assert predict(project, limit=9).statuses == {"ok": 9}
    assert len(server.calls) == spent(project)["scripted"].calls == TRIAL_CALLS + 9


def test_an_empty_quota_keeps_what_is_done_and_a_rerun_sends_only_the_rest(project, server):
    answer = server.answer
    server.answer = lambda prompt: (
        answer(prompt) if len(server.calls) <= TRIAL_CALLS + 3 else Fault(429, code="insufficient_quota")
    )
    with pytest.raises(UserError, match=r"quota|credit"):
        predict(project, limit=6, concurrency=1)
    [run] = runs.list_runs(project)
    assert (run.done, run.finished) == (3, None)
    assert score(project, run.id).provisional
    server.answer, server.calls = answer, []
    assert predict(project, limit=6).id == run.id
    assert len(server.calls) == 3


def test_an_example_with_no_reply_is_a_miss_until_it_is_retried(project, server):
    answer, unlucky = server.answer, targets_of(project, "test", 6)[2].text
    server.answer = lambda prompt: Fault(503) if query_of(prompt) == unlucky else answer(prompt)
    assert predict(project, limit=6).statuses == {"ok": 5, "failed": 1}
    assert score(project).provisional and score(project).n == 6
    server.answer = answer
    assert predict(project, limit=6).statuses == {"ok": 6}
    assert not score(project).provisional


def test_a_run_keeps_its_exact_prompts_whatever_changes_later(project, server):
    run = predict(project, limit=4)
    project.configure(spec=replace(project.settings.spec, guidelines="Something new."))
    save_label(project, Save("k", "p100", []))
    predictor = predictor_of_run(project, run.id)
    stored = {
        predictor.prompt(example, each.calls[0]) for example, each in runs.predictions_of(project, run.id)
    }
    assert stored == set(server.prompts[TRIAL_CALLS:])
    assert predict(project, limit=4).id != run.id


def test_notes_reach_prompts_only_once_accepted(project, server):
    make_notes(project)
    plain = predict(project, limit=2)
    assert "Notes:" not in server.prompts[-1]
    accept_all(project)
    noted = predict(project, limit=2)
    assert "\nNotes:\n- Beware" in server.prompts[-1]
    calls = len(server.calls)
    baseline = make_baseline(project, noted.id)
    assert (baseline.note_count, plain.note_count, len(server.calls)) == (0, 0, calls)


def test_the_rest_of_the_pool_leaves_out_what_is_labelled_and_is_never_scored(project):
    assert len(targets_of(project, "pool")) == 151 - 8
    predict(project, "pool", limit=2)
    with pytest.raises(UserError, match="pool"):
        score(project)


def test_the_forecast_is_close_and_calls_no_model(project, server):
    priced = ModelSettings("scripted", server.url, price_name="gpt-6-luna")
    expected = forecast_prediction(project, PredictJob(model=priced))
    assert not server.calls and forecast_prediction(project, PredictJob()).cost is None
    predict(project, model=priced)
    used = spent(project)["scripted"]
    assert expected.calls == used.calls == TRIAL_CALLS + 40
    assert expected.input_tokens == pytest.approx(used.input_tokens, rel=0.35)
    assert expected.cost == pytest.approx(used.cost, rel=0.35)


def test_a_prior_with_no_reply_is_named(tmp_path):
    with ScriptedServer(lambda prompt: Fault(400) if query_of(prompt) == lost.text else "neutral") as server:
        project = with_labels(tmp_path, "reviews", server=server)
        lost = build_predictor(project).examples[3]
        with pytest.raises(UserError, match=f'the text with id "{lost.id}"'):
            predict(project, limit=3, recipe=Recipe(shots=4, feedback=Feedback()))


def test_prediction_feedback_makes_its_priors_once(tmp_path):
    with ScriptedServer(fallible("reviews")) as server:
        project = with_labels(tmp_path, "reviews", server=server)
        predict(project, limit=3, recipe=Recipe(shots=4, feedback=Feedback()))
        assert "You are wrong!" in server.prompts[-1] and "\nAspect: " in server.prompts[-1]
        predict(project, limit=3, recipe=Recipe(shots=4, feedback=Feedback(order="correct-first")))
    assert len(server.calls) == 8 + 3 + 3
    assert len(runs.list_runs(project)) == 2
