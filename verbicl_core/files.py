"""Atomic file writes that never lose someone's work, safe file names, and temporary files."""

import errno
import hashlib
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import BinaryIO
from uuid import uuid4

from verbicl_core.errors import UserError
from verbicl_core.paths import SIDE_FILES, SUFFIX, cache

_DATABASE_HEADER = b"SQLite format 3\0"
_LONGEST_NAME_BYTES = 120
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def check_target(path: Path) -> None:
    """Raises UserError if `path` must not or cannot be written. Slow work calls it before it starts."""
    target = path.expanduser().resolve()
    if target.name.endswith((SUFFIX, *SIDE_FILES)) or (target.is_file() and _is_database(target)):
        raise UserError(
            f"{path} names a project file or another database, which must not be written over. Choose another name."
        )
    if target.is_dir():
        raise UserError(f"{path} cannot be written, because it is a folder. Name a file.")
    if not target.parent.is_dir():
        raise UserError(f"{path} cannot be written, because its folder does not exist. Choose another place.")


@contextmanager
def writing_whole(path: Path, unfinished_name: str = "") -> Iterator[BinaryIO]:
    """Yields a file that takes the place of `path` once the block has finished. It never replaces a project.

    Only our own untouched output is replaced. Any other file at `path` is first renamed, as `out.csv` is to
    `out.kept-1.csv`, and a logged warning says so.
    """
    path = path.expanduser()
    check_target(path)
    target = path.resolve()
    unfinished = target.with_name(unfinished_name or f".{uuid4().hex}.part")
    with reporting_unwritable(path):
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("wb") as file:
                yield file
            return
        try:
            unfinished.unlink(missing_ok=True)
            with unfinished.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, unfinished)
                yield file
                file.flush()
                os.fsync(file.fileno())
            _replace_keeping_edits(unfinished, target)
        finally:
            unfinished.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    with writing_whole(path) as file:
        file.write(data)


def _replace_keeping_edits(finished: Path, target: Path) -> None:
    # The cache holds the checksum of what was last written to each path. Losing it only costs a spare copy.
    record = cache() / "written" / hashlib.sha256(os.fsencode(target)).hexdigest()
    checksum = _checksum(finished)
    replaceable = {checksum, hashlib.sha256().digest()}
    with suppress(OSError):
        replaceable.add(record.read_bytes())
    if target.exists() and _checksum(target) not in replaceable:
        names = (target.with_stem(f"{target.stem}.kept-{number}") for number in count(1))
        kept = target.rename(next(name for name in names if not os.path.lexists(name)))
        logging.getLogger(__name__).warning(
            "%s was edited, or was not written here, so it has been kept as %s.", target.name, kept.name
        )
    finished.replace(target)
    with suppress(OSError):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_bytes(checksum)


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@contextmanager
def reporting_unwritable(path: Path) -> Iterator[None]:
    """Turns an OSError into a UserError that names the path."""
    try:
        yield
    except OSError as error:
        fix = "Choose another place."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            fix = "Free some space on the disk, or choose another place."
        elif isinstance(error, PermissionError):  # Windows refuses so a file that Excel has open.
            fix = "Close it if another program has it open, or choose another place."
        raise UserError(f"{path} cannot be written ({error.strerror}). {fix}") from error


def _is_database(path: Path) -> bool:
    with reporting_unwritable(path), path.open("rb") as file:
        return file.read(len(_DATABASE_HEADER)) == _DATABASE_HEADER


def safe_name(name: str) -> str:
    """Returns the name without whatever some file system would refuse. The result may be empty."""
    plain = " ".join(re.sub(r'[\x00-\x1f<>:"/\\|?*]', " ", name).split())
    short = plain.encode(errors="ignore")[:_LONGEST_NAME_BYTES].decode(errors="ignore").strip(". ")
    return f"_{short}" if _WINDOWS_DEVICE.fullmatch(short) else short


def temporary_folder(parent: Path) -> TemporaryDirectory[str]:
    """Makes a hidden folder in `parent`, from which a file can be moved into place in one step."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        # Windows cannot remove a file that a failed reader still has open, which must not hide the reader's error.
        return TemporaryDirectory(dir=parent, prefix=".", ignore_cleanup_errors=True)
    except OSError as error:
        raise UserError(
            f"Nothing can be written in {parent} ({error.strerror}). Choose another folder."
        ) from error


@contextmanager
def temporary_file(parent: Path, name: str, data: bytes) -> Iterator[Path]:
    """Yields an upload as a file below `parent`, with its suffix, until the block ends."""
    with temporary_folder(parent) as folder:
        path = Path(folder, safe_name(PureWindowsPath(name).name[-30:]) or "upload")
        path.write_bytes(data)
        yield path
