import subprocess
import sys
import threading
import time

import psutil
import pytest

from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import Fault, ScriptedServer
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import ModelSettings, Price
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import PredictJob
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.overview import overview, spent
from verbicl_core.workflow.predict import runs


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
        project.configure(recipe=Recipe("bm25"))  # It has no trial, so every worker's call is for a text.
        yield project, server, gate
        gate.set()
    for worker in workers_of(project):
        worker.kill()


def test_a_killed_worker_is_replaced_and_buys_no_stored_reply_again(held):
    project, server, gate = held
    job = jobs.submit(project, PredictJob(limit=8, concurrency=1))
    until(lambda: len(server.calls) == 4)
    save_label(project, Save("during the job", "p100", []), adjudicate=True)
    [worker] = workers_of(project)
    worker.kill()
    gate.set()
    done = ended(project, job)
    assert (done.state, done.result["statuses"]) == ("done", {"ok": 8})
    assert len(server.calls) == 9 and spent(project)["scripted"].calls == 8
    assert len(runs.list_runs(project)) == 1 and overview(project).labelled == 9


def test_a_cancelled_job_keeps_its_work_and_resumes(held):
    project, server, gate = held
    job = jobs.submit(project, PredictJob(concurrency=1))
    until(lambda: len(server.calls) == 4)
    jobs.cancel(project, job.id)
    time.sleep(0.4)  # the worker looks for a cancellation a few times a second
    gate.set()
    assert ended(project, job).state == "cancelled"
    assert 3 <= runs.list_runs(project)[0].done < 40
    assert ended(project, jobs.resume(project, jobs.get_job(project, job.id))).result["statuses"] == {
        "ok": 40
    }
    assert len(server.calls) == 40


def test_a_job_stops_at_its_cap_which_counts_across_a_crash_and_a_resume(held):
    project, server, gate = held
    # A dollar for a reply of the most tokens allowed. Real ones are far shorter.
    project.configure(
        model=ModelSettings("scripted", server.url, max_tokens=1000, price=Price(0, 1000)), cap=2.2
    )
    job = jobs.submit(project, PredictJob(concurrency=1))
    until(lambda: len(server.calls) == 4)
    [worker] = workers_of(project)
    worker.kill()
    gate.set()
    stopped, cost = ended(project, job), spent(project)["scripted"].cost
    assert stopped.cap_reached == 2.2 and 0.2 < cost < 0.3  # the lost call counts as a dollar
    done = runs.list_runs(project)[0].done
    assert (
        f"{done} of 40 done, {40 - done} left" in stopped.message and "may have cost $1.00" in stopped.message
    )

    calls = len(server.calls)
    stopped = ended(project, jobs.resume(project, stopped))
    assert stopped.cap_reached == 2.2 and len(server.calls) == calls
    assert ended(project, jobs.resume(project, stopped, 9)).result["statuses"] == {"ok": 40}
    assert len(server.calls) == 41


def test_a_bad_key_ends_the_job_with_one_message(held):
    project, server, _ = held
    server.answer = lambda prompt: Fault(401, "Incorrect API key")
    done = ended(project, jobs.submit(project, PredictJob()))
    assert done.state == "failed" and "key" in done.message and "Traceback" not in done.message


def test_the_pages_never_load_torch():
    code = """if True:
        import importlib, sys
        from verbicl_core.paths import APP_ROOT
        for folder in ("verbicl_core/workflow", "pages"):
            for file in (APP_ROOT / folder).rglob("*.py"):
                if file.name != "page.py":
                    name = ".".join(file.relative_to(APP_ROOT).with_suffix("").parts)
                    importlib.import_module(name.removesuffix(".__init__"))
        sys.exit("torch" in sys.modules or "transformers" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
