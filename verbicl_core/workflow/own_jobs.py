"""Which of a project's jobs were asked for on this machine. One that came with the file must not start.

Each has a mark in the cache until it ends, so a copy of the file, even one put in its place, brings no marks.
"""

from pathlib import Path

from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.records import digest
from verbicl_core.store import database, jobs
from verbicl_core.store.jobs import Job
from verbicl_core.workflow.project import Project


def claim(path: Path, job: Job) -> Job:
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


def release(path: Path, job: Job) -> None:
    """Call it after the transaction that ends the job."""
    _mark(path, job).unlink(missing_ok=True)


def cancel_others(path: Path) -> None:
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
