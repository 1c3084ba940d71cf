"""A sequence of any number of a project's examples, which are loaded only as they are asked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import overload

from sqlite_utils import Database

from verbicl_core.records import Example
from verbicl_core.store import examples

PAGE = 1_000


@dataclass(frozen=True)
class StoredExamples(Sequence[Example]):
    """Holds row numbers, and opens the file with `read` for each index, or for each page when it is iterated."""

    read: Callable[[], AbstractContextManager[Database]]
    rows: Sequence[int]

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> "StoredExamples": ...
    def __getitem__(self, index: int | slice) -> "Example | StoredExamples":
        if isinstance(index, slice):
            return StoredExamples(self.read, self.rows[index])
        with self.read() as db:
            return examples.at_rows(db, [self.rows[index]])[0]

    def __iter__(self) -> Iterator[Example]:
        for start in range(0, len(self.rows), PAGE):
            with self.read() as db:
                page = examples.at_rows(db, self.rows[start : start + PAGE])
            yield from page

    def at(self, indices: Iterable[int]) -> "StoredExamples":
        return StoredExamples(self.read, [self.rows[index] for index in indices])
