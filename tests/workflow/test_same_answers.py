"""With the default recipe, every way to predict gives a project run's answers, where the reranker changes them."""

import json

import pytest

from tests.support.applying import labels_in
from tests.support.projects import fallible
from tests.support.scripted_server import ScriptedServer
from verbicl_core import Labeller, Project
from verbicl_core.records import ModelSettings, to_json
from verbicl_core.store import batches, experiments
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.applying import label_file
from verbicl_core.workflow.experiments.cells import run_experiment
from verbicl_core.workflow.experiments.forecasts import forecast_experiment
from verbicl_core.workflow.experiments.plans import plan
from verbicl_core.workflow.label.suggestions import suggest_by_model, suggestions
from verbicl_core.workflow.predict.runs import predictions_of
from verbicl_core.workflow.predict.try_sentence import try_sentence
from verbicl_core.workflow.projects.datasets import create_from_sample

LABELS, LIMIT = 24, 12


@pytest.fixture(scope="module")
def server():
    """The model finds nothing, so any mention in an answer is the reranker's."""
    script = fallible()
    with ScriptedServer(lambda p: script(p) if "### Case" in p else '{"named entities": []}') as running:
        yield running


def fresh(folder, server):
    project = Project(create_from_sample(folder / "repairs.verbicl", "repairs").path)
    project.configure(model=ModelSettings("scripted", server.url))
    return project


@pytest.fixture(scope="module")
def project(server, tmp_path_factory):
    project = fresh(tmp_path_factory.mktemp("project"), server)
    project.select(LABELS, "random")
    project.reveal()
    project.make_notes()
    project.accept_all()
    return project


def answers_of(project, split):
    predicted = predictions_of(project, project.predict(split, LIMIT).id)
    assert sum(bool(each.answer.label) for _, each in predicted) > 1
    return [(example, each.answer) for example, each in predicted]


def test_an_experiment_cell(project, server, tmp_path):
    answers, simulated = answers_of(project, "test"), fresh(tmp_path, server)
    grid = {"selectors": ("random",), "budgets": (LABELS,), "seeds": (0,), "recipes": ("recommended",)}
    experiment = plan(simulated, limit=LIMIT, **grid)
    expected, bought = forecast_experiment(simulated, experiment).expected, len(server.calls)
    started = run_experiment(simulated, experiment)
    assert 0.8 * expected.calls < len(server.calls) - bought <= expected.calls
    with simulated.read() as db:
        stored = experiments.answers(db, max(experiments.cells(db, started.data, started.metric))[0])
    assert stored == to_json({example.id: answer for example, answer in answers})


def test_trying_a_sentence(project):
    for example, answer in answers_of(project, "test"):
        assert try_sentence(project, example.text).prediction.answer == answer


def test_suggestions(project):
    expected = {example.id: answer.label for example, answer in answers_of(project, "pool")}
    project.configure(suggestions=True)
    with project.write() as db:
        batches.append(db, DEMONSTRATIONS, list(expected), "random")
    suggest_by_model(project)
    with project.read() as db:
        assert suggestions(db, DEMONSTRATIONS, project.author) == expected


@pytest.fixture
def scheduler(request):
    """The cluster's worker is a thread of this process, where the encoder is the stand-in."""
    if request.param == "here":
        yield None
        return
    with pytest.importorskip("distributed").LocalCluster(
        host="127.0.0.1",
        protocol="tcp://",
        processes=False,
        n_workers=1,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("scheduler", ["here", "cluster"], indirect=True)
def test_applying_the_labeller_file(project, scheduler, tmp_path):
    answers, source = answers_of(project, "test"), tmp_path / "in.jsonl"
    source.write_text("".join(json.dumps({"text": example.text}) + "\n" for example, _ in answers))
    project.labeller().save(tmp_path / "labeller.json")
    labeller = Labeller.load(tmp_path / "labeller.json")
    done = label_file(labeller, source, tmp_path / "out.jsonl", scheduler=scheduler)
    assert labels_in(done.file) == [answer.label for _, answer in answers]
