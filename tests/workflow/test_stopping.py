"""Cancel, Ctrl-C, Resume, and two processes at the same work."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.children import PATIENCE, child, until
from tests.support.pages import open_page
from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import Fault, ScriptedServer
from verbicl_core.cli.main import main
from verbicl_core.errors import UserError
from verbicl_core.models.hosted import backend
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import ModelSettings, Price
from verbicl_core.store.jobs import take
from verbicl_core.workflow import jobs, worker
from verbicl_core.workflow.experiments.plans import plan
from verbicl_core.workflow.job_kinds import JOB_KINDS, ConnectionJob, ExperimentJob, PredictJob
from verbicl_core.workflow.overview import possibly_billed, spent
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.runs import list_runs

GRID = {"selectors": ("random",), "budgets": (4,), "seeds": (0,), "limit": 6}


@pytest.fixture
def hanging(tmp_path):
    """A project with two calls at once, whose server answers nothing until the gate opens."""
    answer, gate = fallible(), threading.Event()
    with ScriptedServer(lambda prompt: gate.wait(2 * PATIENCE) and answer(prompt)) as server:
        project = with_labels(tmp_path, server=server)
        project.configure(concurrency=2, model=replace(project.settings.model, price=Price(1, 1)))
        yield project, server, gate
        gate.set()


def work_through(project, lane="long"):
    while True:
        with project.write() as db:
            job = take(db, lane)
        if job is None:
            return
        worker.run_job(project.path, job)


@pytest.mark.parametrize(
    ("kind", "cap", "pause"),
    [("predict", 1, None), ("notes", None, None), ("experiment", None, None), ("predict", None, 100)],
)
def test_cancel_ends_a_job_whose_server_hangs_and_sends_nothing_more(
    hanging, no_worker, word_vectors, monkeypatch, kind, cap, pause
):
    project, server, _ = hanging
    monkeypatch.setattr(backend, "GRACE_SECONDS", 0.5 if pause else 0)
    project.configure(cap=cap)
    if pause:
        server.answer = lambda prompt: Fault(429, retry_after=pause)
    job = jobs.submit(
        project, ExperimentJob(plan(project, **GRID)) if kind == "experiment" else JOB_KINDS[kind]()
    )
    sent = 1 if cap else 2
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work_through, project)
        until(lambda: len(server.calls) == sent)
        jobs.cancel(project, job.id)
        working.result(PATIENCE / 2)
    assert jobs.get_job(project, job.id).state == "cancelled" and len(server.calls) == sent
    assert pause or possibly_billed(project)["scripted"].calls == sent


def test_cancel_ends_a_test_of_the_connection(hanging, no_worker):
    project, server, _ = hanging
    job = jobs.submit(project, ConnectionJob(model=project.settings.model))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work_through, project, "quick")
        until(lambda: server.calls)
        jobs.cancel(project, job.id)
    assert jobs.get_job(project, job.id).state == "cancelled"


def as_a_program(environment, errors, target, *arguments):
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    backend.GRACE_SECONDS = 0.2 if target is main else PATIENCE
    sys.stderr, sys.argv = errors.open("w", buffering=1), ["verbicl", *map(str, arguments)]
    target(*[] if target is main else arguments)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_a_command_whose_server_hangs_however_often_it_is_pressed(hanging, tmp_path, ending):
    project, server, _ = hanging
    project.configure(recipe=Recipe("bm25"))  # Calls are counted in a process that need load no encoder.
    with child(
        as_a_program, dict(os.environ), errors := tmp_path / "errors", main, "predict", project.path
    ) as process:
        until(lambda: len(server.calls) == 2)
        for _ in range(4):
            os.kill(process.pid, ending)
        process.join(PATIENCE)
        assert process.exitcode == 130
    assert errors.read_text().endswith("Interrupted. Run the same command again to resume.\n")
    lost = possibly_billed(project)["scripted"]
    assert len(server.calls) == lost.calls == 2 and lost.cost > 0
    assert not list(tmp_path.glob(".*.lock"))


def test_ctrl_c_on_the_app_stores_the_replies_in_flight(hanging, no_worker, tmp_path):
    project, server, gate = hanging
    project.configure(recipe=Recipe("bm25"))  # Calls are counted in a process that need load no encoder.
    jobs.submit(project, PredictJob(limit=6))
    with child(
        as_a_program, dict(os.environ), tmp_path / "errors", worker.main, project.path, "long"
    ) as process:
        until(lambda: len(server.calls) == 2)
        os.kill(process.pid, signal.SIGINT)
        gate.set()
        process.join(PATIENCE)
        assert process.exitcode == 0
    assert spent(project)["scripted"].calls == len(server.calls) and jobs.active_jobs(project)
    assert predict(project, limit=6).statuses == {"ok": 6} and len(server.calls) == 6


def predict_beside(environment, path, monitor):
    from tests.support import word_encoder
    from verbicl_core.coverage import Encoder
    from verbicl_core.workflow.project import Project

    os.environ.update(environment)
    Encoder.encode = word_encoder.word_vectors
    predict(Project(path).cancellable(monitor.touch), limit=6)


def test_two_processes_buy_each_reply_once_even_if_the_first_is_killed(hanging, word_vectors, tmp_path):
    project, server, gate = hanging
    environment, waiting = dict(os.environ), tmp_path / "waiting"
    with child(predict_beside, environment, project.path, tmp_path / "first") as first:
        until(lambda: len(server.calls) == 2)
        with child(predict_beside, environment, project.path, waiting) as second:
            until(waiting.exists)
            assert len(server.calls) == 2
            first.kill()
            gate.set()
            run = predict(project, limit=6)
            second.join(PATIENCE)
            assert second.exitcode == 0
    assert len(server.calls) - 2 == len(set(server.prompts)) == spent(project)["scripted"].calls >= 6
    assert list_runs(project)[0].statuses == {"ok": 6} and [each.id for each in list_runs(project)] == [
        run.id
    ]


def test_the_same_capped_work_is_refused_a_second_time_while_it_runs(hanging):
    project, *_ = hanging
    with (
        project.capped(1, "work"),
        project.capped(1, "other work"),
        pytest.raises(UserError, match="already"),
    ):
        project.capped(1, "work").__enter__()


@pytest.mark.parametrize("kind", ["predict", "notes", "experiment"])
def test_resume_asks_the_server_that_is_saved_now(hanging, no_worker, word_vectors, monkeypatch, kind):
    project, server, gate = hanging
    gate.set()
    right = project.settings.model
    with ScriptedServer(lambda prompt: Fault(402)) as old:
        project.configure(model=(wrong := ModelSettings("scripted", old.url, price=Price(1, 1))), cap=0)
        arguments = {
            "predict": {"limit": 3, "model": wrong},
            "notes": {"model": wrong, "writer": wrong},
            "experiment": {"experiment": plan(project, **GRID)},
        }
        job = jobs.submit(project, JOB_KINDS[kind](**arguments[kind]))
        work_through(project)
        job = jobs.get_job(project, job.id)
        assert job.state == "failed" and not jobs.has_outdated_model(project, job)
        project.configure(model=right, cap=5)
        if kind == "predict":
            monkeypatch.setenv("VERBICL_HOME", str(project.path.parent))
            shown = " ".join(each.proto.body for each in open_page(project, "predict").get("html"))
            assert "Resume starts again with scripted" in shown and "The cap is now $5.00" in shown
        resumed = jobs.resume(project, job)
        work_through(project)
    assert jobs.get_job(project, resumed.id).state == "done" and server.calls and not old.calls
    assert kind != "predict" or list_runs(project)[0].statuses == {"ok": 3}
