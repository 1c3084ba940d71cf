"""Slow work for the app: queued in the project file, and done by a worker process."""

import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from verbicl_core.models.spending import check_cap
from verbicl_core.records import Json, to_json
from verbicl_core.store import jobs
from verbicl_core.store.jobs import Job as Job
from verbicl_core.workflow import own_jobs
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.resuming import saved_models, with_saved_models
from verbicl_core.workflow.roles import Ability

# Each kind of job: its lane, and the workflow function that takes (project, **arguments, progress).
# A lane has its own worker, so that a quick question never waits behind a long run.
JOBS = {
    "select": ("long", "select.selecting:select"),
    "notes": ("long", "notes.noting:make_notes"),
    "priors": ("long", "notes.subpools:make_priors"),
    "check": ("quick", "notes.rechecking:check_note"),
    "check_all": ("long", "notes.rechecking:check_all"),
    "rewrite": ("quick", "notes.rewriting:rewrite_note"),
    "predict": ("long", "predict.predicting:open_prediction"),
    "resume": ("long", "predict.running:complete_run"),
    "baseline": ("long", "results.comparing:make_baseline"),
    "suggestions": ("long", "label.suggesting:suggest"),
    "next_round": ("long", "select.rounds:propose_round"),
    "recipes": ("long", "predict.recipe_check:check_recipes"),
    "experiment": ("long", "experiments.running:run_experiment"),
    "try": ("quick", "predict.trying:try_sentence"),
    "connection": ("quick", "predict.connecting:try_connection"),
}
# A job runs with an owner's powers. Only an owner can start, resume or cancel a kind that is not named here.
_REVIEWERS_KINDS = ("notes", "priors", "check", "check_all", "rewrite", "baseline", "try")

_STARTING_SECONDS = 5
_started: dict[tuple[Path, str], tuple[subprocess.Popen[bytes], float]] = {}


@dataclass(frozen=True)
class NextStep:
    """What a job's function returns to have the same job carry on as another kind."""

    kind: str
    arguments: dict[str, Json]


def ability_for(kind: str) -> Ability:
    return "spend" if kind in _REVIEWERS_KINDS else "manage"


def submit(project: Project, kind: str, **arguments: object) -> Job:
    encoded: dict[str, Json] = to_json(arguments)
    with project.write(ability_for(kind)) as db:
        job = jobs.add(db, kind, JOBS[kind][0], encoded, project.author, saved_models(db))
        own_jobs.claim(project.path, job)
    _ensure_worker(project, job.lane)
    return job


def again(project: Project, job: Job, cap: float | None = None) -> Job:
    """Every job picks up where it stopped, and what it has spent still counts against its cap or this new one.

    Where the project's model has been changed since, the job asks the new one.
    """
    if cap is not None:
        check_cap(cap)
    with project.write(ability_for(job.kind) if cap is None else "manage") as db:
        cap = job.cap if cap is None else cap
        added = jobs.add_again(db, with_saved_models(db, job), cap, project.author, saved_models(db))
        own_jobs.claim(project.path, added)
    _ensure_worker(project, added.lane)
    return added


def has_outdated_model(project: Project, job: Job) -> bool:
    """Whether resuming this job would ask another model than it did."""
    with project.read("spend") as db:
        return with_saved_models(db, job) != job


def cancel(project: Project, job_id: int) -> None:
    with project.write("spend") as db:
        project.person.require(ability_for(jobs.get(db, job_id).kind))
        jobs.cancel(db, job_id)
        job = jobs.get(db, job_id)
    if not job.active:
        own_jobs.release(project.path, job)


def get_job(project: Project, job_id: int) -> Job:
    with project.read("open") as db:
        return _as_seen(project, jobs.get(db, job_id))


def latest_job(project: Project, *kinds: str) -> Job | None:
    with project.read("open") as db:
        latest = [_as_seen(project, job) for kind in kinds for job in jobs.latest(db, kind)]
    return max(latest, key=lambda job: job.id, default=None)


def active_jobs(project: Project) -> list[Job]:
    """Also starts a worker for any job that has lost its own, which is how work resumes after a crash."""
    with project.read("open") as db:
        active = [_as_seen(project, job) for job in jobs.active(db)]
    for lane in {job.lane for job in active}:
        _ensure_worker(project, lane)
    return active


def worker_lock(path: Path, lane: str) -> FileLock:
    """Held by the lane's worker for as long as it lives. The system releases it however the process ends."""
    return FileLock(path.with_name(f".{path.name}.{lane}.lock"))


def _as_seen(project: Project, job: Job) -> Job:
    """Someone who could not have started a job sees only how far it has come."""
    if project.person.can(ability_for(job.kind)):
        return job
    return replace(job, arguments={}, message="", result=None, cap=None, cap_reached=None, models=[])


def _ensure_worker(project: Project, lane: str) -> None:
    process, since = _started.get((project.path, lane), (None, 0.0))
    if process and (process.poll() is None or time.monotonic() - since < _STARTING_SECONDS):
        return
    try:
        with worker_lock(project.path, lane).acquire(blocking=False):
            pass
    except Timeout:
        return
    # -P keeps the working folder, which may hold anything, off the module path.
    command = [sys.executable, "-P", "-m", "verbicl_core.workflow.worker", str(project.path), lane]
    _started[project.path, lane] = subprocess.Popen(command, stdin=subprocess.DEVNULL), time.monotonic()
