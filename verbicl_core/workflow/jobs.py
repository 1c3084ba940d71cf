"""Slow work for the app: queued in the project file, and done by a worker process."""

import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout
from sqlite_utils import Database

from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.models.spending import check_cap
from verbicl_core.records import Json, ModelSettings, digest, from_json, to_json
from verbicl_core.store import database, jobs, runs
from verbicl_core.store.jobs import Job as Job
from verbicl_core.workflow.predict.keys import keyed
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.roles import Ability

# Each kind of job: its lane, and the workflow function that takes (project, **arguments, progress).
# A lane has its own worker, so that a quick question never waits behind a long run.
JOBS = {
    "select": ("long", "select.picks:select"),
    "notes": ("long", "notes.noting:make_notes"),
    "priors": ("long", "notes.subpools:make_priors"),
    "check": ("quick", "notes.rechecking:check_note"),
    "check_all": ("long", "notes.rechecking:check_all"),
    "rewrite": ("quick", "notes.rewriting:rewrite_note"),
    "predict": ("long", "predict.predicting:open_prediction"),
    "resume": ("long", "predict.running:complete_run"),
    "baseline": ("long", "results.comparisons:make_baseline"),
    "suggestions": ("long", "label.suggesting:suggest"),
    "next_round": ("long", "results.rounds:propose_round"),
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
        mark_as_local(project.path, job)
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
        mark_as_local(project.path, added)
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
        unmark(project.path, job)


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


def saved_models(db: Database) -> list[ModelSettings]:
    """The model that labels, and the one that writes notes."""
    settings = read_settings(db)
    return [settings.model, settings.writer or settings.model]


def with_saved_models(db: Database, job: Job) -> Job:
    """The job with today's models in place of those that were saved when it was queued."""
    if not job.models or job.kind == "connection":
        return job
    then, now = from_json(list[ModelSettings], job.models), saved_models(db)
    changes = dict(zip(("model", "writer"), zip(then, now, strict=True), strict=True))
    run = runs.get(db, job.arguments["run_id"]) if job.kind == "resume" else None
    if run and keyed(run.model) == keyed(then[0]) != keyed(now[0]):
        # A run never changes its model, so the same texts get a new run.
        arguments = {"split": run.split, "limit": run.size, "model": to_json(now[0]), "recipe": run.recipe}
        return replace(job, kind="predict", arguments=arguments)
    return replace(job, arguments=_changed(job.arguments, changes))


def _changed(value: Json, changes: dict[str, tuple[ModelSettings, ModelSettings]], name: str = "") -> Json:
    if name in changes and value:
        old, new = changes[name]
        return to_json(new) if keyed(value) == keyed(old) != keyed(new) else value
    if isinstance(value, dict):
        return {key: _changed(each, changes, key) for key, each in value.items()}
    return [_changed(each, changes) for each in value] if isinstance(value, list) else value


def mark_as_local(path: Path, job: Job) -> Job:
    """Call it in the transaction that queues the job, so that nobody sees the job without its mark."""
    mark = _mark(path, job)
    try:
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
    except OSError as error:
        raise UserError(
            f"Nothing can be written in {mark.parent} ({error.strerror}). Set VERBICL_CACHE to another folder."
        ) from error
    return job


def unmark(path: Path, job: Job) -> None:
    """Call it after the transaction that ends the job."""
    _mark(path, job).unlink(missing_ok=True)


def cancel_foreign_jobs(path: Path) -> None:
    """Each can still be resumed by hand."""

    def others(active: list[Job]) -> list[Job]:
        return [job for job in active if not _mark(path, job).exists()]

    project = Project(path)
    with project.read() as db:
        if not others(jobs.active(db)):
            return
    with project.write() as db:
        for job in others(jobs.active(db)):
            jobs.end(db, job.id, "cancelled")
        if others(jobs.active(db)):
            raise database.altered(path)


def _mark(path: Path, job: Job) -> Path:
    asked = [str(path.resolve()), job.id, job.at, job.kind, job.arguments, job.cap]
    return paths.cache() / "jobs" / digest(asked)
