"""What to expect of a model, before and after some of its calls have been seen."""

from dataclasses import replace

import pytest

from tests.support.projects import with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.models import Reply, backend_for
from verbicl_core.models.tokens import CallSize, forced_share
from verbicl_core.predictors.base import Workload
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Demonstration, EncoderSettings, Example, ModelSettings, TaskSpec, Term, Usage
from verbicl_core.workflow.job_kinds import PredictJob
from verbicl_core.workflow.overview import spent
from verbicl_core.workflow.predict.forecasts import forecast
from verbicl_core.workflow.predict.prediction import forecast_prediction, predict
from verbicl_core.workflow.project import Project

MODEL = ModelSettings()
OWN = Workload(MODEL, 500, 830, 10)
SHARED = replace(OWN, shared_tokens=800, beginnings=16)


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "p.verbicl", "classify")


def test_a_shared_beginning_counts_once_and_beams_add_time(project):
    own, shared, searched, twice = (
        forecast(project, each).seconds
        for each in ([OWN], [SHARED], [replace(SHARED, answers=4)], [SHARED] * 2)
    )
    assert shared < searched < own / 2
    assert twice == pytest.approx(2 * shared - forecast(project, [Workload(MODEL, 16, 800, 0)]).seconds)


def test_keys_that_a_grammar_writes_take_no_steps(project):
    forced = forced_share(['[{"name": "Oslo", "type": "city"}]'])
    assert 0.5 < forced < 0.8 and forced_share(["answer(city(all))", "joy"]) == forced_share([""]) == 0
    assert (
        forecast(project, [replace(SHARED, forced_share=forced)]).seconds
        < forecast(project, [SHARED]).seconds
    )


@pytest.mark.parametrize("reused", [0, 800])
def test_timed_calls_give_the_machines_pace_whatever_they_shared(project, reused):
    backend, guesses = backend_for(MODEL), [forecast(project, [each]) for each in (OWN, SHARED)]
    expected = backend.forecast_seconds(CallSize(830, 10, reused, answers=4))
    reply = Reply("a", "stop", usage=Usage(1, 830, 10, 0.0, 3 * expected), expected_seconds=expected)
    project.replies.put("key", MODEL, reply)
    for workload, guess in zip((OWN, SHARED), guesses, strict=True):
        timed = forecast(project, [workload])
        assert timed.measured and not guess.measured
        assert timed.seconds == pytest.approx(3 * guess.seconds / backend.first_pace())


@pytest.mark.parametrize(
    ("config", "least", "most"),
    [
        ('{"num_hidden_layers": 32, "hidden_size": 4096}', 8, 19),
        ('{"text_config": {"num_hidden_layers": 16, "hidden_size": 960}}', 0.45, 0.55),
        *[(odd, 1, 1) for odd in ("{", "[]", "{}", '{"num_hidden_layers": "many", "hidden_size": 1}')],
    ],
)
def test_the_first_guess_grows_with_the_model(project, tmp_path, config, least, most):
    (tmp_path / "config.json").write_text(config)
    other = forecast(project, [replace(OWN, model=ModelSettings(f"local:{tmp_path}"))])
    assert least <= other.seconds / forecast(project, [OWN]).seconds <= most


def test_a_retriever_that_matches_words_is_expected_to_show_longer_examples():
    texts = [f"text {number} " + "word " * (60 if number % 4 == 0 else 2) for number in range(40)]
    labels = tuple(Demonstration(Example(str(at), text), "a") for at, text in enumerate(texts))
    spec, model = TaskSpec("classify", (Term("a"), Term("b"))), ModelSettings("any", "http://127.0.0.1:1")
    [drawn], [matched] = (
        InContextPredictor(spec, labels, EncoderSettings("unused"), model, Recipe(each, 4)).estimate(
            [each.example for each in labels]
        )
        for each in ("random", "bm25")
    )
    assert matched.input_tokens > 1.4 * drawn.input_tokens


def test_a_model_that_wrote_at_length_is_expected_to_do_so_again(tmp_path):
    with ScriptedServer(lambda prompt: "Let me think. " * 100) as server:
        project, recipe = with_labels(tmp_path, count=4, server=server), Recipe("bm25")
        guess = forecast_prediction(project, PredictJob(limit=10, recipe=recipe))
        predict(project, limit=10, recipe=recipe)
    [used] = spent(project).values()
    assert (
        forecast_prediction(project, PredictJob(limit=10, recipe=recipe)).output_tokens == used.output_tokens
    )
    assert used.output_tokens > 3 * guess.output_tokens
