"""`predict --batch`, and `batches` for what it leaves waiting."""

import signal
from dataclasses import replace

import pytest

from tests.support.projects import fallible, with_labels
from tests.support.scripted_batches import Batches
from tests.support.scripted_server import ScriptedServer
from verbicl_core.cli.terminal import ProgressLine
from verbicl_core.models.hosted import batch_backend
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Price
from verbicl_core.workflow import jobs
from verbicl_core.workflow.overview import spent
from verbicl_core.workflow.predict.batches import queue_finishing, waiting_runs
from verbicl_core.workflow.worker import run_job

LOW_CAP = 0.006


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setattr(batch_backend, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(signal, "signal", lambda *handler: None)
    with ScriptedServer(fallible("reviews"), batches=Batches()) as server:
        project = with_labels(tmp_path, "reviews", server=server)
        project.configure(model=replace(project.settings.model, price=Price(1, 1)), recipe=Recipe("bm25"))
        yield project, server


def interrupted(verbicl, project, server, monkeypatch, cap=1, requests=39):
    def press_ctrl_c(self, stage, done, total):
        if stage.startswith("Waiting"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ProgressLine, "__call__", press_ctrl_c)
        verbicl("predict", project.path, "--batch", "--cap", cap, status=130)
    assert verbicl("batches", project.path) == [
        {"run": 1, "requests": requests, "batches": [*server.batches.batches], "cap": cap}
    ]


def test_the_same_command_takes_the_batch_up_again_and_the_forecast_is_half(verbicl, served, monkeypatch):
    project, server = served
    usual, half = (verbicl("predict", project.path, "--dry-run", *more)["cost"] for more in ([], ["--batch"]))
    interrupted(verbicl, project, server, monkeypatch)
    assert verbicl("predict", project.path, "--batch", "--cap", 1)["statuses"] == {"ok": 40}
    assert (len(server.calls), server.batches.sizes, verbicl("batches", project.path)) == (1, [39], [])
    assert half == pytest.approx(usual / 2)


@pytest.mark.parametrize(
    ("option", "statuses"), [("--wait", {"ok": 40}), ("--cancel", {"ok": 20, "failed": 20})]
)
def test_a_batch_can_be_finished_after_the_prompts_have_changed(
    verbicl, served, monkeypatch, option, statuses
):
    project, server = served
    interrupted(verbicl, project, server, monkeypatch)
    project.configure(recipe=Recipe("bm25", shots=2))
    [run] = verbicl("batches", project.path, option)
    assert (run["statuses"], server.batches.sizes, server.batches.input_files) == (statuses, [39], [])


def test_whatever_collects_a_batch_keeps_to_the_cap_that_it_was_sent_under(verbicl, served, monkeypatch):
    project, server = served
    interrupted(verbicl, project, server, monkeypatch, LOW_CAP, requests=3)
    project.configure(cap=100)
    assert "Stopped at the cap of $0.006" in verbicl("batches", project.path, "--wait", status=3)
    assert 0 < spent(project)[project.settings.model.name].cost <= LOW_CAP


def test_the_apps_worker_keeps_to_that_cap_too_until_it_is_raised(verbicl, served, monkeypatch):
    def done(job):
        run_job(project.path, job)
        return jobs.get_job(project, job.id)

    project, server = served
    monkeypatch.setattr(jobs, "_ensure_worker", lambda project, lane: None)
    interrupted(verbicl, project, server, monkeypatch, LOW_CAP, requests=3)
    stopped = done(queue_finishing(project, *waiting_runs(project)))
    assert (stopped.cap_reached, 0 < spent(project)[project.settings.model.name].cost <= LOW_CAP) == (
        LOW_CAP,
        True,
    )
    assert done(jobs.resume(project, stopped, 1)).result["statuses"] == {"ok": 40}


def test_collecting_can_raise_the_cap(verbicl, served, monkeypatch):
    project, server = served
    interrupted(verbicl, project, server, monkeypatch, LOW_CAP, requests=3)
    [run] = verbicl("batches", project.path, "--wait", "--cap", 1)
    assert (run["statuses"], spent(project)[project.settings.model.name].cost > LOW_CAP) == ({"ok": 40}, True)


def test_status_leads_from_a_waiting_batch_through_cancelling_to_a_whole_run(
    verbicl, shown, served, monkeypatch
):
    project, server = served
    interrupted(verbicl, project, server, monkeypatch)
    step = verbicl("status", project.path)["next"]
    assert (step["action"], step["run"]) == ("collect", 1)
    assert "predicted 20 of 40 test texts" in shown(step["alternatives"][0]["command"])
    step = verbicl("status", project.path)["next"]
    assert "Run 1 predicted 40 test texts." in shown(f"{step['command']} --batch")
    assert verbicl("status", project.path)["next"]["action"] == "score"


def test_a_local_model_is_refused_before_any_work(verbicl, served):
    refusal = verbicl("predict", served[0].path, "--batch", "--model", "local:none", status=2)
    assert "does not have OpenAI's Batch API" in refusal
