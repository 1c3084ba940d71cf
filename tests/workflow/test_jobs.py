import subprocess
import sys
import threading
import time

import psutil
import pytest

from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import Fault, ScriptedServer
from verbicl_core.workflow import jobs, running
from verbicl_core.workflow.labelling import Save, save_label
from verbicl_core.workflow.overview import overview, spent


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def ended(project, job):
    until(lambda: not jobs.active_jobs(project))
    return jobs.get_job(project, job.id)


def workers_of(project):
    children = psutil.Process().children()
    return [each for each in children if each.status() != "zombie" and str(project.path) in each.cmdline()]


@pytest.fixture
def held(tmp_path):
    """A project whose server answers three calls, and holds the rest until the gate opens."""
    answer, gate = fallible(), threading.Event()
    with ScriptedServer(
        lambda prompt: (len(server.calls) <= 3 or gate.wait(120)) and answer(prompt)
    ) as server:
        project = with_labels(tmp_path, server=server)
        yield project, server, gate
        gate.set()
    for worker in workers_of(project):
        worker.kill()


def test_a_killed_worker_is_replaced_and_buys_no_stored_reply_again(held):
    project, server, gate = held
    job = jobs.submit(project, "predict", limit=8, concurrency=1)
    until(lambda: len(server.calls) == 4)
    save_label(project, Save("during the job", "p100", []), adjudicate=True)
    [worker] = workers_of(project)
    worker.kill()
    gate.set()
    done = ended(project, job)
    assert (done.state, done.result["statuses"]) == ("done", {"ok": 8})
    assert len(server.calls) == 9 and spent(project)["scripted"].calls == 8
    assert len(running.list_runs(project)) == 1 and overview(project).labelled == 9


def test_a_cancelled_job_keeps_its_work_and_resumes(held):
    project, server, gate = held
    job = jobs.submit(project, "predict", concurrency=1)
    until(lambda: len(server.calls) == 4)
    jobs.cancel(project, job.id)
    time.sleep(0.4)  # the worker looks for a cancellation a few times a second
    gate.set()
    assert ended(project, job).state == "cancelled"
    assert 3 <= running.list_runs(project)[0].done < 40
    assert ended(project, jobs.again(project, jobs.get_job(project, job.id))).result["statuses"] == {"ok": 40}
    assert len(server.calls) == 40


def test_a_bad_key_ends_the_job_with_one_message(held):
    project, server, _ = held
    server.answer = lambda prompt: Fault(401, "Incorrect API key")
    done = ended(project, jobs.submit(project, "predict"))
    assert done.state == "failed" and "key" in done.message and "Traceback" not in done.message


def test_the_pages_never_load_torch():
    code = """if True:
        import pkgutil, sys, importlib, verbicl_core.workflow as workflow, pages.widgets as widgets
        for package in (workflow, widgets):
            for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
                importlib.import_module(module.name)
        sys.exit("torch" in sys.modules or "transformers" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
