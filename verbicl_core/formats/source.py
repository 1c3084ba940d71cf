"""A path as bytes, text, lines or JSON values, whether it is plain, gzipped, zipped or a folder."""

import gzip
import io
import itertools
import zipfile
import zlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from verbicl_core.errors import UserError
from verbicl_core.formats import json_values, limits
from verbicl_core.records import Json

SAMPLE = 200
_DAMAGED = (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile)
_DATA_SUFFIXES = {".json", ".jsonl", ".csv", ".tsv", ".txt", ".conll", ".xlsx", ".parquet"}


class Source:
    """One file's contents. `members` holds the files of a folder or a zip, by name."""

    def __init__(self, name: str, data: bytes, encoding: str | None, members: dict[str, bytes]) -> None:
        self.name, self.data, self.members = name, data, members
        self.suffix = PurePosixPath(name).suffix.lower()
        self.chosen_encoding = encoding

    @classmethod
    def open(cls, path: Path, encoding: str | None = None) -> "Source":
        try:
            name, data, members = _unpack(path)
        except FileNotFoundError as error:
            raise UserError(f'There is no file "{error.filename}". Check the path.') from None
        except _DAMAGED as error:
            raise UserError(f'"{path.name}" cannot be opened ({error}). Save or copy it again.') from None
        inner = [each for each in members if PurePosixPath(each).suffix.lower() in _DATA_SUFFIXES]
        if len(inner) == 1 and not any(each.endswith(".ann") for each in members):
            name, data = inner[0], members[inner[0]]
        return cls(name, data, encoding, members)

    def member(self, name: str, usual_encoding: str | None = None) -> "Source":
        return Source(name, self.members[name], self.chosen_encoding or usual_encoding, {})

    @property
    def is_parquet(self) -> bool:
        return self.data.startswith(b"PAR1") and self.data.endswith(b"PAR1")

    @property
    def is_text(self) -> bool:
        return bool(self.data) and not self.is_parquet and not self.data.startswith(b"PK\x03\x04")

    @cached_property
    def encoding(self) -> str:
        import chardet

        # HZ and UTF-7 are ASCII underneath, so plain text can be mistaken for them.
        return self.chosen_encoding or (
            chardet.detect(self.data, max_bytes=len(self.data) + 1, exclude_encodings=["hz", "utf-7"])[
                "encoding"
            ]
            or "utf-8"
        )

    @cached_property
    def text(self) -> str:
        try:
            text = self.data.decode(self.encoding).removeprefix("\ufeff")
        except (UnicodeError, LookupError):
            raise UserError(
                f'"{self.name}" is not text in the encoding "{self.encoding}". '
                "Save it as UTF-8 text, or as an .xlsx workbook."
            ) from None
        limits.check_count(max(text.count("\n"), text.count("\r")), limits.LINES, "lines")
        return text

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines. Unlike `str.splitlines`, this breaks only at CR and LF."""
        for number, line in enumerate(io.StringIO(self.text, newline=""), 1):
            yield number, line.rstrip("\r\n")

    @cached_property
    def first_lines(self) -> list[str]:
        """Enough lines, none of them blank, to tell a format by."""
        filled = (line for _, line in self.lines() if line.strip())
        return list(itertools.islice(filled, SAMPLE)) if self.is_text else []

    @cached_property
    def is_json(self) -> bool:
        start = "".join("".join(self.first_lines[:3])[:1000].split())
        named = self.suffix in (".json", ".jsonl", ".ndjson")
        return self.is_text and (named or start.startswith(('{"', '[{"', '[["')))

    @cached_property
    def values(self) -> json_values.Values:
        return json_values.from_parquet(self.data) if self.is_parquet else json_values.from_text(self.text)

    @cached_property
    def first_objects(self) -> list[dict[str, Json]]:
        """Enough JSON objects to tell a format by."""
        values = self.values[:SAMPLE] if self.is_parquet or self.is_json else []
        return [value for _, value in values if isinstance(value, dict)]


def _unpack(path: Path) -> tuple[str, bytes, dict[str, bytes]]:
    if path.is_dir():
        found = (
            each for each in path.rglob("*") if each.is_file() and _visible(each.relative_to(path).parts)
        )
        return path.name, b"", _read_files(list(itertools.islice(found, limits.FILES + 1)), path)
    if path.suffix == ".ann" or (path.suffix == ".txt" and path.with_suffix(".ann").is_file()):
        return path.name, b"", _read_files([path.with_suffix(".txt"), path.with_suffix(".ann")], path.parent)
    limits.check_size(path.stat().st_size)
    with path.open("rb") as file:
        name, data = path.name, file.read(limits.FILE_BYTES + 1)
    if data.startswith(b"\x1f\x8b"):
        name, data = (
            name.removesuffix(".gz"),
            gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.FILE_BYTES + 1),
        )
    limits.check_size(len(data))
    if not data.startswith(b"PK\x03\x04"):
        return name, data, {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = [each for each in archive.infolist() if _visible(PurePosixPath(each.filename).parts)]
        limits.check_count(len(entries), limits.FILES, "files")
        limits.check_size(sum(each.file_size for each in archive.infolist()))
        if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in entries):
            raise UserError("The zip uses an unusual compression method. Unpack it first.")
        # Reading by the declared size holds a member to it.
        members = {
            each.filename: archive.open(each).read(each.file_size) for each in entries if not each.is_dir()
        }
    return name, data, members


def _visible(parts: tuple[str, ...]) -> bool:
    return not any(part.startswith((".", "__MACOSX")) for part in parts)


def _read_files(paths: list[Path], folder: Path) -> dict[str, bytes]:
    limits.check_count(len(paths), limits.FILES, "files")
    limits.check_size(sum(each.stat().st_size for each in paths))
    return {each.relative_to(folder).as_posix(): each.read_bytes() for each in paths}
