"""A project file that this machine has not seen before. Opening it must start nothing."""

from pathlib import Path

from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.records import digest
from verbicl_core.store import database, jobs
from verbicl_core.workflow.project import Project


def admit(path: Path) -> None:
    """Does nothing to a project that was made or admitted here before."""
    if not _mark(path).exists():
        disarm(path)
        remember(path)


def disarm(path: Path) -> None:
    """Cancels the jobs that the file's sender queued. Each can still be resumed by hand."""
    project = Project(path)
    with project.read() as db:
        waiting = jobs.active(db)
    if waiting:
        with project.write() as db:
            for job in waiting:
                jobs.end(db, job.id, "cancelled")
            if jobs.active(db):
                raise database.altered(path)


def remember(path: Path) -> None:
    """For a project that was made or checked here."""
    mark = _mark(path)
    try:
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
    except OSError as error:
        raise UserError(
            f"Nothing can be written in {mark.parent} ({error.strerror}). Set VERBICL_CACHE to another folder."
        ) from error


def _mark(path: Path) -> Path:
    """A copy has another mark, and so has another project that is written over this one."""
    return (
        paths.cache() / "seen" / digest([str(path.resolve()), path.stat().st_ino, Project(path).settings.uid])
    )
