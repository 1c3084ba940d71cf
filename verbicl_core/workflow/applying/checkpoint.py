"""What `apply` and `evaluate` keep until every text has a reply, so that running it again resumes."""

import glob
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from verbicl_core.errors import UserError
from verbicl_core.formats.spool import batched
from verbicl_core.paths import SIDE_FILES
from verbicl_core.records import Example, Prediction, Row, TaskSpec, Usage, digest
from verbicl_core.store import checkpoints, replies
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import build_project

# A multiple of the queries that are encoded at once, so that a text has the same company wherever it runs.
SIZE = 256


@dataclass(frozen=True)
class Partition:
    """The unit that is saved when it is finished, and that a cluster's task takes.

    `key` is the same only for the same texts and the same predictor.
    """

    key: str
    examples: list[Example]


def partitions(rows: Sequence[Row], fingerprint: str) -> Iterator[Partition]:
    for batch in batched(rows, SIZE):
        key = digest([fingerprint, [(row.text, row.context) for row in batch]])
        yield Partition(key, [Example("", row.text, row.context) for row in batch])


class Checkpoint:
    """A project file with no examples: its replies, ledger and cap, and each finished partition."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._unfinished: dict[str, dict[int, Prediction]] = defaultdict(dict)

    @classmethod
    @contextmanager
    def at(cls, path: Path, kind: str, cap: float | None, busy: str) -> Iterator["Checkpoint"]:
        """Opens or makes the file. While another command has it, raises UserError with the sentence `busy`."""
        lock = FileLock(f"{path}.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(f"{busy} Wait for it, or stop it.") from None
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
    def spent(self) -> Usage:
        with self.project.read() as db:
            return sum((usage for _, usage in replies.spent(db)), Usage())

    def changed(self, subjects: dict[str, str]) -> list[str]:
        """Records a digest of each thing that the work depends on, and names those that differ from last time."""
        with self.project.write() as db:
            earlier = checkpoints.swap_subjects(db, subjects)
        return [name for name, now in subjects.items() if earlier.get(name, now) != now]

    def add(self, partition: Partition, finished: Iterable[tuple[int, Prediction]]) -> int:
        """Takes predictions by their position in the partition, and saves it once it has all. Returns how many."""
        found = self._unfinished[partition.key]
        found.update(finished)
        if len(found) == len(partition.examples):
            with self.project.write() as db:
                checkpoints.put(db, partition.key, [found[at] for at in range(len(found))])
            del self._unfinished[partition.key]
        return len(found)

    def is_complete(self, key: str) -> bool:
        with self.project.read() as db:
            return checkpoints.is_complete(db, key)

    def predictions(self, key: str) -> list[Prediction]:
        with self.project.read() as db:
            return checkpoints.predictions(db, key)

    def delete(self) -> None:
        """Deletes the file, and any backup that was made to migrate it."""
        path = self.project.path
        for side in ("", *SIDE_FILES):
            Path(f"{path}{side}").unlink(missing_ok=True)
        for backup in path.parent.glob(f"{glob.escape(path.name)}.format-*.backup"):
            backup.unlink()
