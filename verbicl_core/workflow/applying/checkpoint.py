"""What `apply` keeps beside its output until every text has a reply, so that running it again resumes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from verbicl_core.errors import UserError
from verbicl_core.models import Metered
from verbicl_core.paths import SIDE_FILES
from verbicl_core.records import Prediction, TaskSpec, Usage, from_json
from verbicl_core.store import replies, settings
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import build_project

_SUBJECTS = "applying"


@dataclass(frozen=True)
class Checkpoint:
    """A project file with no examples: its replies, ledger and cap, and each finished partition."""

    project: Project

    @classmethod
    @contextmanager
    def beside(cls, target: Path, kind: str, cap: float | None) -> Iterator["Checkpoint"]:
        path = target.with_name(f"{target.name}.replies")
        lock = FileLock(f"{path}.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(f"Another command is writing {target}. Wait for it, or stop it.") from None
        try:
            if not path.exists():
                with build_project(path, TaskSpec(kind)):
                    pass
            with Project(path).capped(cap, "apply", ends=False) as project:
                yield cls(project)
        finally:
            lock.release()
            if not path.exists():
                Path(lock.lock_file).unlink(missing_ok=True)

    @property
    def replies(self) -> Metered:
        return self.project.replies

    @property
    def spent(self) -> Usage:
        with self.project.read() as db:
            return sum((usage for _, usage in replies.spent(db)), Usage())

    def changed(self, subjects: dict[str, str]) -> list[str]:
        """Records what the work is about, each by a digest, and names what differs from last time."""
        with self.project.write() as db:
            earlier = settings.get(db, _SUBJECTS, subjects)
            settings.put(db, _SUBJECTS, subjects)
        return [name for name, now in subjects.items() if earlier[name] != now]

    def save(self, key: str, predictions: list[Prediction]) -> None:
        with self.project.write() as db:
            settings.put(db, f"partition {key}", predictions)
            settings.put(db, f"answered {key}", all(each.status != "failed" for each in predictions))

    def is_complete(self, key: str) -> bool:
        """Whether the partition is saved, with a reply for every text."""
        with self.project.read() as db:
            return bool(settings.get(db, f"answered {key}"))

    def predictions(self, key: str) -> list[Prediction]:
        with self.project.read() as db:
            return from_json(list[Prediction], settings.get(db, f"partition {key}"))

    def delete(self) -> None:
        for side in ("", *SIDE_FILES):
            Path(f"{self.project.path}{side}").unlink(missing_ok=True)
