"""Writing a file so that it is whole or as it was."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from verbicl_core.errors import UserError
from verbicl_core.paths import SIDE_FILES, SUFFIX

_DATABASE_HEADER = b"SQLite format 3\0"


def check_target(path: Path) -> None:
    """For slow work to call first, so that it does not find out at the end."""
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
    """A file that takes the place of `path` once the block has finished. Never writes over a project."""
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
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    with writing_whole(path) as file:
        file.write(data)


@contextmanager
def reporting_unwritable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        no_room = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some space on the disk, or choose another place." if no_room else "Choose another place."
        raise UserError(f"{path} cannot be written ({error.strerror}). {fix}") from error


def _is_database(path: Path) -> bool:
    with reporting_unwritable(path), path.open("rb") as file:
        return file.read(len(_DATABASE_HEADER)) == _DATABASE_HEADER
