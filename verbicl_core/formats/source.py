"""A path as lines or JSON values, whether it is plain, gzipped, zipped or a folder.

`lines` and the values of JSON Lines and Parquet stream. `data` and `text` hold the file whole.
"""

import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from verbicl_core.errors import UserError
from verbicl_core.formats import archives, json_values, limits
from verbicl_core.formats.spool import Spool, with_progress
from verbicl_core.records import Json, Progress, T, silent

SAMPLE = 200
_BLOCK = limits.MEGABYTE


@dataclass(frozen=True)
class Source:
    """One file's contents. `members` holds the files of a folder or a zip, by name."""

    name: str
    opener: archives.Opener
    chosen_encoding: str | None = None
    members: dict[str, bytes] = field(default_factory=dict)
    any_size: bool = False
    progress: Progress = silent

    @classmethod
    def open(
        cls, path: Path, encoding: str | None = None, any_size: bool = False, progress: Progress = silent
    ) -> "Source":
        name, opener, members = archives.unpack(path, any_size)
        return cls(name, opener, encoding, members, any_size, progress)

    def member(self, name: str, usual_encoding: str | None = None) -> "Source":
        return Source(name, partial(io.BytesIO, self.members[name]), self.chosen_encoding or usual_encoding)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @property
    def left_out(self) -> list[str]:
        """Returns the other files of a folder or a zip whose one data file this is."""
        others = [name for name in self.members if name != self.name and not archives.is_tool_file(name)]
        return others if self.start and self.name in self.members else []

    @cached_property
    def start(self) -> bytes:
        """Returns the first bytes, by which most types of file can be told."""
        with self.opener() as file:
            return file.read(512)

    @cached_property
    def data(self) -> bytes:
        with self.opener() as file:
            return limits.read_whole(file)

    @cached_property
    def is_parquet(self) -> bool:
        if not self.start.startswith(b"PAR1"):
            return False
        with self.opener() as file:
            file.seek(file.seek(0, io.SEEK_END) - 4)
            return file.read() == b"PAR1"

    @property
    def is_text(self) -> bool:
        return bool(self.start) and not self.is_parquet and not self.start.startswith(archives.ZIP)

    @cached_property
    def encoding(self) -> str:
        import chardet

        if self.chosen_encoding:
            return self.chosen_encoding
        with self.opener() as file:
            # A file may be far too large to pass whole, and its first letter that is not ASCII may come late.
            blocks = enumerate(iter(partial(file.read, _BLOCK), b""))
            file.seek(_BLOCK * next((number for number, block in blocks if not block.isascii()), 0))
            sample = file.read(2 * _BLOCK + 1)
        # HZ and UTF-7 are ASCII underneath, so plain text can be mistaken for them.
        found = chardet.detect(sample, max_bytes=2 * _BLOCK, exclude_encodings=["hz", "utf-7"])
        return found["encoding"] or "utf-8"

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (UnicodeError, LookupError):
            if not self.chosen_encoding and min(self.start, default=32) < ord("\t"):
                raise UserError(
                    f'"{self.name}" is not a text file, or any other kind that can be imported. Export its '
                    "texts as CSV, JSONL or .xlsx from the program that made it."
                ) from None
            raise UserError(
                f'"{self.name}" is not text in the encoding "{self.encoding}". '
                "Save it as UTF-8 text, or as an .xlsx workbook."
            ) from None

    @cached_property
    def text(self) -> str:
        with self._decoding():
            return self.data.decode(self.encoding).removeprefix("\ufeff")

    @cached_property
    def _line_count(self) -> int:
        """Counts the lines roughly. This quick pass refuses a file that is no text, or too long, before a slow one."""
        count = unbroken = 0
        with (
            self._decoding(),
            self.opener() as data,
            io.TextIOWrapper(data, self.encoding, newline="") as file,
        ):
            while block := file.read(_BLOCK):
                breaks = max(block.count("\n"), block.count("\r"))
                count, unbroken = count + breaks, 0 if breaks else unbroken + len(block)
                limits.check_whole(unbroken)
                if not self.any_size:
                    limits.check_count(count, limits.LINES, "lines")
        return count + 1

    def raw_lines(self) -> Iterator[str]:
        """Yields the lines with their ends. Unlike `str.splitlines`, this breaks only at CR and LF."""
        total = self._line_count
        with self._decoding(), io.TextIOWrapper(self.opener(), self.encoding, newline="") as file:
            if first := file.readline().removeprefix("\ufeff"):
                yield first
            yield from with_progress(file, "Reading the file", total, self.progress)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yields numbered lines, without their ends."""
        for number, line in enumerate(self.raw_lines(), 1):
            yield number, line.rstrip("\r\n")

    def groups(self, opens: Callable[[str], bool]) -> Iterator[list[tuple[int, str]]]:
        """Yields the numbered lines that are not blank, in runs that each begin where a line `opens` one."""
        group: list[tuple[int, str]] = []
        for number, line in self.lines():
            if line.strip():
                if group and opens(line):
                    yield group
                    group = []
                group.append((number, line))
        if group:
            yield group

    def within_limit(self, rows: Iterable[T], spare: int = 0) -> Iterator[T]:
        """Yields the rows, and raises UserError once there are `spare` more than the limit."""
        for count, row in enumerate(rows, 1 - spare):
            if not self.any_size:
                limits.check_count(count, limits.ROWS, "rows")
            yield row

    @cached_property
    def first_lines(self) -> list[str]:
        """Returns enough lines, none of them blank, to tell a format by."""
        filled = (line for _, line in self.lines() if line.strip())
        return list(itertools.islice(filled, SAMPLE)) if self.is_text else []

    @cached_property
    def is_json(self) -> bool:
        start = "".join("".join(self.first_lines[:3])[:1000].split())
        named = self.suffix in (".json", ".jsonl", ".ndjson")
        return self.is_text and (named or start.startswith(('{"', '[{"', '[["')))

    @cached_property
    def values(self) -> json_values.Values:
        if self.is_parquet:
            with self.opener() as file:
                return Spool(json_values.from_parquet(file, self.any_size))
        if json_values.is_by_line(self.first_lines):
            return json_values.as_rows(Spool(self.within_limit(json_values.from_lines(self.lines()))))
        return json_values.as_rows(Spool(self.within_limit(json_values.from_text(self.text))))

    @cached_property
    def first_objects(self) -> list[dict[str, Json]]:
        """Returns enough JSON objects to tell a format by."""
        values = self.values[:SAMPLE] if self.is_parquet or self.is_json else []
        return [value for _, value in values if isinstance(value, dict)]
