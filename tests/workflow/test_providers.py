"""The loop through each provider's dialect, and a model that is swapped behind its name."""

import os
from dataclasses import replace

import pytest

from tests.support.applying import labeller_at, labels_in, numbered_texts, parity
from tests.support.asking import ask
from tests.support.dialects import DIALECTS, VLLM, LlamaCpp, Ollama, OpenAI
from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import Completion, Fault, ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.models import PRESETS, Request
from verbicl_core.records import ModelSettings, Price
from verbicl_core.workflow.applying import checkpoint, label_file
from verbicl_core.workflow.experiments.cells import run_experiment
from verbicl_core.workflow.experiments.plans import plan
from verbicl_core.workflow.notes.review import accept_all
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.overview import spent
from verbicl_core.workflow.predict.connection import refusal_remarks
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.runs import complete_run, list_runs, open_run, predictions_of
from verbicl_core.workflow.predict.targets import targets_of
from verbicl_core.workflow.results.scoring import score
from verbicl_core.workflow.results.summary import summarise


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("verbicl_core.models.hosted.client.FIRST_PAUSE", 0.001)


def as_json(answer):
    """Under a schema, a class comes as an object."""
    return lambda prompt: f'{{"label": "{answer(prompt)}"}}' if "### Case" not in prompt else answer(prompt)


def served_by(folder, server):
    project = with_labels(folder, "reviews", 6)
    name = server.dialect.model if server.dialect else "scripted"
    model = ModelSettings(name, server.url, price=Price(1, 4))
    project.configure(model=model)
    return project


def the_loop(project):
    with project.capped(1) as capped:
        written = make_notes(capped).written
        accept_all(capped)
        run = predict(capped, limit=6)
    return (
        written,
        run.statuses,
        [each.answer for _, each in predictions_of(project, run.id)],
        score(project).value,
    )


@pytest.fixture(scope="module")
def plain_outcome(tmp_path_factory):
    with ScriptedServer(as_json(fallible("reviews"))) as server:
        return the_loop(served_by(tmp_path_factory.mktemp("plain"), server))


@pytest.mark.parametrize("preset", PRESETS)
def test_the_loop_ends_alike_in_every_dialect_and_the_ledger_matches_the_bill(
    preset, plain_outcome, tmp_path
):
    with ScriptedServer(as_json(fallible("reviews")), dialect=DIALECTS[preset]()) as server:
        project = served_by(tmp_path, server)
        outcome = the_loop(project)
        calls = len(server.calls)
        assert the_loop(project)[1:] == outcome[1:] and len(server.calls) == calls
    assert outcome == plain_outcome and outcome[0] and outcome[1] == {"ok": 6}
    billed, [used] = server.dialect.billed, spent(project).values()
    assert used.cost == pytest.approx((billed["input"] + 4 * billed["output"]) / 1e6)


class Unlisted(LlamaCpp):
    """Only its replies say what it serves."""

    def listing(self):
        return Fault(404)


SWAPS = {
    "another file": (LlamaCpp, lambda d: setattr(d, "file", "second.gguf")),
    "the same file name": (LlamaCpp, lambda d: setattr(d, "size", 2000)),
    "named only in replies": (Unlisted, lambda d: setattr(d, "file", "second.gguf")),
    "another path": (VLLM, lambda d: setattr(d, "listing", lambda: [{"id": d.model, "root": "/second"}])),
    "made again": (
        Ollama,
        lambda d: setattr(d, "listing", lambda: [{"id": d.model, "created": 1, "owned_by": "library"}]),
    ),
}


@pytest.mark.parametrize(("dialect", "swap"), SWAPS.values(), ids=SWAPS)
def test_another_model_behind_the_name_makes_a_new_run_and_the_first_is_found_again(tmp_path, dialect, swap):
    with ScriptedServer(lambda prompt: "positive", dialect=dialect()) as server:
        project = served_by(tmp_path, server)
        first = predict(project, limit=3)
        assert predict(project, limit=3).id == first.id
        swap(server.dialect)
        server.answer = lambda prompt: "negative"
        second = predict(project, limit=3)
        assert {each.answer.label for _, each in predictions_of(project, second.id)} == {"negative"}
        server.dialect = dialect()
        server.dialect.once("context full")
        assert predict(project, limit=3).id == first.id != second.id
    assert predict(project, limit=3).id == first.id  # the server is gone, and is taken to be unchanged


def test_a_swap_during_a_run_stops_it_and_never_mixes_two_models(tmp_path):
    def answer(prompt):
        server.dialect.file = "second.gguf" if len(server.calls) > 3 else "first.gguf"
        return "positive"

    with ScriptedServer(answer, dialect=LlamaCpp()) as server:
        project = served_by(tmp_path, server)
        with pytest.raises(UserError, match=r"changed its model to second\.gguf"):
            predict(project, limit=6, concurrency=1)
        [run] = list_runs(project)
        with pytest.raises(UserError, match="Another model now stands behind"):
            complete_run(project, run.id)
        assert run.done == 2 and predict(project, limit=6).id != run.id
        [(_, reply)] = ask(project.settings.model, [Request("a", 9)], project.replies)
        assert reply.model == "second.gguf"
        server.dialect.listing = lambda: Fault(503, "Loading model")
        with pytest.raises(UserError, match="still loading"):
            predict(project, limit=6)


def test_a_router_that_picks_a_model_for_each_call_is_stopped_only_once(tmp_path):
    def answer(prompt):
        server.dialect.file = f"model {len(server.calls)}"
        return "positive"

    with ScriptedServer(answer, dialect=Unlisted()) as server:
        project = served_by(tmp_path, server)
        with pytest.raises(UserError, match="changed its model"):
            predict(project, limit=6, concurrency=1)
        run = predict(project, limit=6, concurrency=1)
        calls = len(server.calls)
        assert predict(project, limit=6).id == run.id and len(server.calls) == calls


def test_a_swap_is_noticed_by_experiments_and_by_a_resumed_file(tmp_path, monkeypatch, word_vectors):
    monkeypatch.setattr(checkpoint, "SIZE", 2)
    with ScriptedServer(lambda prompt: "positive", dialect=LlamaCpp()) as server:
        project = served_by(tmp_path, server)
        grid = plan(project, selectors=("random",), budgets=(4,), seeds=(0,), designs=("none",), limit=2)
        run_experiment(project, grid)
        files = numbered_texts(tmp_path / "in.txt", range(4)), tmp_path / "out.jsonl"
        server.answer = lambda prompt: Fault(401) if "visit 3" in prompt else parity(prompt)
        with pytest.raises(UserError, match="key"):
            label_file(labeller_at(server.url), *files, concurrency=1)
        server.dialect.file, server.answer, server.calls = "second.gguf", lambda prompt: "odd", []
        run_experiment(project, grid)
        label_file(labeller_at(server.url), *files)
    assert len(server.calls) == 2 + 4 and labels_in(files[1]) == ["odd"] * 4


def test_new_weights_in_a_folder_make_a_new_run(tmp_path):
    (weights := tmp_path / "model.safetensors").touch()
    project = with_labels(tmp_path)
    predictor = build_predictor(project, ModelSettings(f"local:{tmp_path}"))
    first, again = (open_run(project, predictor, targets_of(project, "test", 2), "predict") for _ in range(2))
    os.utime(weights, (1, 1))
    assert open_run(project, predictor, targets_of(project, "test", 2), "predict").id != first.id == again.id
    with pytest.raises(UserError, match="Another model now stands behind"):
        complete_run(project, first.id)


def test_a_run_asks_again_for_the_replies_that_were_cut_off(tmp_path):
    with ScriptedServer(lambda prompt: Completion("posi", "length")) as server:
        project = served_by(tmp_path, server)
        assert predict(project, limit=2).statuses == {"truncated": 2}
        server.answer = lambda prompt: "positive"
        assert predict(project, limit=2).statuses == {"ok": 2}


def test_what_a_reasoning_model_refuses_is_said(tmp_path):
    with ScriptedServer(lambda prompt: "positive", dialect=OpenAI()) as server:
        project = served_by(tmp_path, server)
        predict(project, limit=1)
        assert refusal_remarks(project, project.settings.model) == []
        predict(project, limit=1, model=replace(project.settings.model, reasoning_effort="low"))
    said = " ".join(refusal_remarks(project, project.settings.model))
    assert "takes no temperature" in said and "no log-probabilities" in said


def test_a_price_entered_after_a_run_prices_its_results(tmp_path):
    with ScriptedServer(fallible()) as server:
        project = with_labels(tmp_path, server=server)
        make_notes(project)
        accept_all(project)
        predict(project, limit=3)
    assert {usage.cost for usage in summarise(project).costs.values()} == {None}
    project.configure(model=replace(project.settings.model, price=Price(2, 8)))
    costs = summarise(project).costs
    assert sum(each.cost for each in costs.values()) == pytest.approx(spent(project)["scripted"].cost)
