"""A server that fails 30% of calls changes no answer."""

import pytest

from tests.support.flaky_server import FAULTS, Flaky, answers_of, impatient, predict_until_clean
from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from tests.support.word_encoder import WordEncoder
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.runs import predictor_of_run


@pytest.fixture
def server():
    with ScriptedServer(fallible()) as scripted:
        yield scripted


def clean_and_fresh(folder, server, labels=8, **options):
    """A clean run with its project, and a second project whose server has turned flaky."""
    clean = with_labels(folder, count=labels, server=server)
    run = predict(clean, **options)
    server.answer = Flaky(server.answer)
    return clean, run, with_labels(folder, count=labels, server=server)


def test_retries_hide_every_kind_of_fault(tmp_path, server):
    clean, run, project = clean_and_fresh(tmp_path, server, split="pool", limit=60)
    with impatient():
        assert predict_until_clean(project, answers_of(clean, run), split="pool", limit=60) == [0]
    assert set(server.answer.faults) == set(FAULTS)


def test_faults_that_outlast_the_attempts_are_marked_and_a_rerun_mends_them(tmp_path, server):
    clean, run, project = clean_and_fresh(tmp_path, server, limit=16)
    with impatient(attempts=1):
        endings = predict_until_clean(project, answers_of(clean, run), limit=16)
    assert any(isinstance(each, int) and each > 0 for each in endings)


def test_the_default_recipe_fits_the_same_weights(tmp_path, server, monkeypatch):
    words = WordEncoder()
    monkeypatch.setattr("verbicl_core.coverage.Encoder.encode", lambda self, texts: words.encode(texts))
    server.answer = lambda prompt: '{"named entities": []}'
    options = {"limit": 10}
    clean, run, project = clean_and_fresh(tmp_path, server, 16, **options)
    with impatient(attempts=1):
        endings = predict_until_clean(project, answers_of(clean, run), **options)
    assert isinstance(endings[0], str)  # the trial stopped, rather than fit on what happened to come
    weights = predictor_of_run(clean, run.id).weights
    assert weights and predictor_of_run(project, 1).weights == weights
