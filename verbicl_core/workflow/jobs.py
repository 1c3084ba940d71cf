"""Slow work for the app, which is queued in the project file and done by a worker process.

Only a job that was asked for on this machine may start. Each has a marker file in the cache until it ends, so a
copy of the project, even one that is put in its place, brings no markers.
"""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from sqlite_utils import Database

from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.models.spending import check_cap
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Json, ModelSettings, digest, from_json, to_json
from verbicl_core.store import database, jobs, runs
from verbicl_core.store.jobs import Job as Job
from verbicl_core.workflow.job_kinds import JOB_KINDS, BatchJob, JobKind, JobRequest, PredictJob
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.roles import Ability

_STARTING_SECONDS = 5
_started: dict[tuple[Path, str], tuple[subprocess.Popen[bytes], float]] = {}


def ability_for(kind: str) -> Ability:
    return JOB_KINDS.get(kind, JobKind).ability


def submit(project: Project, request: JobRequest, cap: float | None = None) -> Job:
    """Queues a job. `cap` takes the place of the project's."""
    with project.write(request.ability if cap is None else "manage") as db:
        if request.recurs and (under_way := jobs.under_way(db, request.kind)):
            return under_way
        arguments = to_json(request)
        job = jobs.add(db, request.kind, request.lane, arguments, project.author, _saved_models(db), cap)
        if request.recurs:
            jobs.forget_earlier(db, job)
        mark_as_local(project.path, job)
    _ensure_worker(project, job.lane)
    return job


def resume(project: Project, job: Job, cap: float | None = None) -> Job:
    """Queues a stopped job to go on where it stopped, with the models that are saved now.

    What it has spent still counts against its cap, or against the new `cap`.
    """
    if cap is not None:
        check_cap(cap)
    with project.write(ability_for(job.kind) if cap is None else "manage") as db:
        cap = job.cap if cap is None else cap
        added = jobs.add_again(db, _with_saved_models(db, job), cap, project.author, _saved_models(db))
        mark_as_local(project.path, added)
    _ensure_worker(project, added.lane)
    return added


def has_outdated_model(project: Project, job: Job) -> bool:
    """Returns whether resuming this job would ask another model than it did."""
    with project.read("spend") as db:
        return _with_saved_models(db, job) != job


def cancel(project: Project, job_id: int) -> None:
    with project.write("spend") as db:
        was = jobs.get(db, job_id)
        project.person.require(ability_for(was.kind))
        jobs.cancel(db, job_id)
        if was.kind == BatchJob.kind and was.state in ("queued", "running") and not was.arguments["cancels"]:
            # The provider must be told, and what it has answered collected, even if this worker has died.
            request = BatchJob(was.arguments["run_id"], cancels=True)
            mark_as_local(project.path, jobs.add(db, was.kind, was.lane, to_json(request), project.author))
        job = jobs.get(db, job_id)
    if not job.active:
        unmark(project.path, job)
    if job.kind == BatchJob.kind:
        _ensure_worker(project, job.lane)


def get_job(project: Project, job_id: int) -> Job:
    with project.read("open") as db:
        return _redacted(project, jobs.get(db, job_id))


def latest_job(project: Project, *kinds: str) -> Job | None:
    with project.read("open") as db:
        latest = [_redacted(project, job) for kind in kinds for job in jobs.latest(db, kind)]
    return max(latest, key=lambda job: job.id, default=None)


def active_jobs(project: Project) -> list[Job]:
    """Returns the unfinished jobs, and starts a worker for any that has none. So work resumes after a crash."""
    with project.read("open") as db:
        active = [_redacted(project, job) for job in jobs.active(db)]
    for lane in {job.lane for job in active}:
        _ensure_worker(project, lane)
    return active


def _redacted(project: Project, job: Job) -> Job:
    """Hides all but the progress from someone who could not have started the job."""
    if project.person.can(ability_for(job.kind)):
        return job
    return replace(job, arguments={}, message="", result=None, cap=None, cap_reached=None, models=[])


def worker_lock(path: Path, lane: str) -> FileLock:
    """Returns the lock that the lane's worker holds. The system releases it however the process ends."""
    return FileLock(path.with_name(f".{path.name}.{lane}.lock"))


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


def _saved_models(db: Database) -> list[ModelSettings]:
    """Returns the model that labels, and the one that writes notes."""
    settings = read_settings(db)
    return [settings.model, settings.writer or settings.model]


def _with_saved_models(db: Database, job: Job) -> Job:
    """Returns the job with today's models in place of those that were saved when it was queued."""
    if not job.models or job.kind == "connection":
        return job
    then, now = from_json(list[ModelSettings], job.models), _saved_models(db)
    fields = zip(("model", "writer"), then, now, strict=True)
    changes = {name: (old, new) for name, old, new in fields if not old.same_model(new)}
    if job.kind == "resume" and "model" in changes:
        run = runs.get(db, job.arguments["run_id"])
        if run and not run.cascade and run.model.same_model(then[0]):
            # A run never changes its model, so the same texts get a new run.
            request = PredictJob(run.split, run.size, now[0], from_json(Recipe, run.recipe))
            return replace(job, kind=request.kind, arguments=to_json(request))
    return replace(job, arguments=_replace_models(job.arguments, changes))


def _replace_models(
    value: Json, changes: dict[str, tuple[ModelSettings, ModelSettings]], name: str = ""
) -> Json:
    """Replaces old models with new ones at any depth, since each cell of an experiment names its own."""
    if name in changes and isinstance(value, dict):
        old, new = changes[name]
        return to_json(new) if from_json(ModelSettings, value).same_model(old) else value
    if isinstance(value, dict):
        return {key: _replace_models(each, changes, key) for key, each in value.items()}
    return [_replace_models(each, changes) for each in value] if isinstance(value, list) else value


def mark_as_local(path: Path, job: Job) -> Job:
    """Writes the job's marker. Call it in the transaction that queues the job, so that nobody sees it unmarked."""
    marker = _marker(path, job)
    try:
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    except OSError as error:
        raise UserError(
            f"Nothing can be written in {marker.parent} ({error.strerror}). Set VERBICL_CACHE to another folder."
        ) from error
    return job


def unmark(path: Path, job: Job) -> None:
    """Deletes the job's marker. Call it after the transaction that ends the job."""
    _marker(path, job).unlink(missing_ok=True)


def cancel_foreign_jobs(path: Path) -> None:
    """Cancels the active jobs that came with the file. Each can still be resumed by hand."""

    def foreign(db: Database) -> list[Job]:
        return [job for job in jobs.active(db) if not _marker(path, job).exists()]

    project = Project(path)
    with project.read() as db:
        if not foreign(db):
            return
    with project.write() as db:
        for job in foreign(db):
            jobs.end(db, job.id, "cancelled")
        if foreign(db):
            raise database.altered(path)


def _marker(path: Path, job: Job) -> Path:
    identity = [str(path.resolve()), job.id, job.at, job.kind, job.arguments, job.cap]
    return paths.cache() / "jobs" / digest(identity)
