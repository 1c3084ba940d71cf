"""Collections that spill into temporary files, so that a reader can pass over any number of rows."""

import pickle
import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice
from typing import IO, overload

from verbicl_core.records import Progress, T

BATCH = 256
_REPORT_EVERY = 10_000


def batched(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def with_progress(items: Iterable[T], stage: str, total: int, progress: Progress) -> Iterator[T]:
    """Yields the items, and reports progress now and then. A short pass reports nothing."""
    done = 0
    for done, item in enumerate(items, 1):
        if done % _REPORT_EVERY == 0 and done < total:
            progress(stage, done, total)
        yield item
    if done > _REPORT_EVERY:
        progress(stage, total, total)


class Spool(Sequence[T]):
    """A list that only grows. What is read from it may be a copy, so an item must not be changed in place."""

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._newest: list[T] = []
        self._ends = [0]  # These are the offsets at which the file's full batches end.
        self._lock = threading.Lock()
        for item in items:
            self.append(item)

    def append(self, item: T) -> None:
        self._newest.append(item)
        if len(self._newest) == BATCH:
            with self._lock:
                self._file.seek(self._ends[-1])
                self._ends.append(self._ends[-1] + self._file.write(pickle.dumps(self._newest)))
            self._newest = []

    def __len__(self) -> int:
        return (len(self._ends) - 1) * BATCH + len(self._newest)

    def __iter__(self) -> Iterator[T]:
        for number in range(len(self._ends)):
            yield from self._batch(number)

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, int):
            number, place = divmod(range(len(self))[index], BATCH)
            return self._batch(number)[place]
        items: list[T] = []
        for number, wanted in groupby(range(len(self))[index], lambda each: each // BATCH):
            batch = self._batch(number)
            items += (batch[each % BATCH] for each in wanted)
        return items

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spool | list) and list(self) == list(other)

    def _batch(self, number: int) -> list[T]:
        if number == len(self._ends) - 1:
            return self._newest
        with self._lock:
            self._file.seek(self._ends[number])
            batch: list[T] = pickle.loads(self._file.read(self._ends[number + 1] - self._ends[number]))
        return batch

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


class SeenIds:
    """The line on which each id was first seen. Close it after use."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # This is a private file, made only once the cache is full.
        self._db.execute("create table seen (scope, id, line, primary key (scope, id)) without rowid")

    def earlier(self, scope: str, id_: str, line: int) -> int | None:
        """Returns the line that already has this id. If none does, records `line` and returns None."""
        if self._db.execute("insert or ignore into seen values (?, ?, ?)", (scope, id_, line)).rowcount:
            return None
        query = "select line from seen where scope = ? and id = ?"
        return int(self._db.execute(query, (scope, id_)).fetchone()[0])

    def close(self) -> None:
        self._db.close()
