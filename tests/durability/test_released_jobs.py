"""Jobs are stored in a fixed form, and one that a released version queued still runs."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import fields

import pytest

from tests.durability.test_formats import (
    FIXTURES,
    server,  # noqa: F401
)
from verbicl_core.store.jobs import take
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import JOB_KINDS
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.worker import run_job

STORED_FIELDS = {
    "select": "budget minutes method seed columns top_k afresh",
    "propose_classes": "count ask_model",
    "check_labels": "split ask_model",
    "rerun": "run_id control scoring part",
    "next_round": "count run_id",
    "suggestions": "",
    "refresh": "basis saves may_download",
    "notes": "model writer zero_shot label_free preset",
    "priors": "",
    "check": "note_id",
    "check_all": "",
    "rewrite": "note_id revision wish key whole_card",
    "try_note": "note_id",
    "try_all": "",
    "predict": "split limit model recipe concurrency llm_share agreement batch",
    "batch": "run_id cancels work",
    "resume": "run_id concurrency",
    "recipes": "recipe",
    "baseline": "run_id",
    "pair": "run_id",
    "try": "text context run_id",
    "experiment": "experiment",
    "connection": "model",
}


def test_the_stored_names_are_pinned():
    found = {kind: {each.name for each in fields(record)} for kind, record in JOB_KINDS.items()}
    assert found == {kind: set(names.split()) for kind, names in STORED_FIELDS.items()}


def released_arguments(db):
    """As the pages of every released version stored them, with that version's own model, recipe and experiment."""
    stored = {
        name.partition(":")[0]: json.loads(value) for name, value in db.execute("select * from settings")
    }
    model, recipe = stored["project"]["model"], stored["project"]["recipe"]
    [note_id] = db.execute("select max(id) from notes").fetchone()
    return {
        "connection": {"model": model},
        "resume": {"run_id": 3, "concurrency": None},
        "predict": {"split": "test", "limit": 2, "model": model, "recipe": recipe},
        "baseline": {"run_id": 2},
        "try": {"text": "The pump leaks.", "context": {}, "run_id": 2},
        "experiment": {"experiment": stored["experiment"]["experiment"]},
        "check": {"note_id": note_id},
        "check_all": {},
        "rewrite": {"note_id": note_id, "revision": "", "wish": "Shorter", "key": "rewrite"},
        "notes": {"model": model, "writer": model, "zero_shot": False, "label_free": False},
        "priors": {},
        "recipes": {"recipe": recipe},
        "next_round": {"count": 2, "run_id": 3},
        "select": {"budget": 14, "method": "random", "seed": 0, "columns": "sampled", "top_k": 10},
        "suggestions": {},
    }


@pytest.mark.parametrize("version", [1, 9])
def test_every_kind_resumes_as_a_released_version_queued_it(tmp_path, server, monkeypatch, version):  # noqa: F811
    monkeypatch.setattr(jobs, "_ensure_worker", lambda project, lane: None)
    path = shutil.copy(next(each for each in FIXTURES if each.stem == f"format-{version}"), tmp_path)
    with closing(sqlite3.connect(path)) as db, db:
        queued = released_arguments(db)
        db.executemany(
            """insert into jobs (kind, lane, arguments, state, author, at)
            values (?, 'long', ?, 'cancelled', 'owner', '')""",
            [(kind, json.dumps(arguments)) for kind, arguments in queued.items()],
        )
    project, results = Project(path, "owner"), {}
    project.configure(suggestions=True)
    for number, kind in enumerate(queued, 1):
        job = jobs.resume(project, jobs.get_job(project, number))
        while (job := jobs.get_job(project, job.id)).active:
            with project.write() as db:
                taken = take(db, "long")
            run_job(project.path, taken)
        # The fixtures' task has no prior predictions, so that job gets as far as its function's refusal.
        assert job.state == "done" or (kind == "priors" and "for this task" in job.message), job
        results[kind] = job.result
    assert (results["resume"]["id"], results["resume"]["statuses"]) == (3, {"ok": 5})
    assert (results["predict"]["split"], results["predict"]["size"]) == ("test", 2)
