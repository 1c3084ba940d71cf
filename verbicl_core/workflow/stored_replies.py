"""A project file as the reply store that the models layer wants."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from verbicl_core.files import reporting_unwritable
from verbicl_core.models import Reply
from verbicl_core.records import Json, ModelSettings, from_json, to_json
from verbicl_core.store import database, replies


@dataclass(frozen=True)
class StoredReplies:
    """The project's reply cache and ledger, with what it knows of each server."""

    path: Path

    def get(self, key: str) -> Reply | None:
        with database.reading(self.path) as db:
            stored = replies.get(db, key)
        return from_json(Reply, stored) if stored else None

    def put(self, key: str, model: ModelSettings, reply: Reply) -> None:
        with database.writing(self.path) as db:
            replies.put(db, key, model.name, to_json(reply), reply.usage, reply.lost)

    def claim(self, key: str) -> ExitStack | None:
        """Takes a lock beside the file, which the system gives up however this process ends."""
        path = self.path.resolve()
        lock_file = path.with_name(f".{path.name}.{key}.lock")
        lock, claim = FileLock(lock_file, blocking=False, thread_local=False), ExitStack()
        with reporting_unwritable(path):
            try:
                claim.enter_context(lock)
            except Timeout:
                return None
        claim.callback(_remove, lock_file)
        return claim

    def server_record(self, key: str) -> Json:
        with database.reading(self.path) as db:
            return replies.server_record(db, key)

    def keep_server_record(self, key: str, record: Json) -> None:
        with database.writing(self.path) as db:
            replies.put_server_record(db, key, record)


def _remove(lock_file: Path) -> None:
    """Removes the file while it is still locked, so that nobody holds a lock on a file that is gone."""
    with suppress(OSError):  # Windows removes it on release instead
        lock_file.unlink()
