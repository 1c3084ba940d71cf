"""Writing a file so that it is whole or as it was."""

import shutil
from pathlib import Path
from uuid import uuid4

from verbicl_core.errors import UserError
from verbicl_core.store.database import is_project
from verbicl_core.workflow.home import SIDE_FILES
from verbicl_core.workflow.project import SUFFIX


def write_whole(path: Path, data: bytes) -> None:
    """Never writes over a project."""
    path = path.expanduser()
    target = path.resolve()
    if target.name.endswith((SUFFIX, *SIDE_FILES)) or (target.is_file() and is_project(target)):
        raise UserError(f"{path} names a project file, which must not be written over. Choose another name.")
    unfinished = target.with_name(f".{uuid4().hex}.part")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            path.write_bytes(data)
            return
        try:
            unfinished.write_bytes(data)
            if target.exists():
                shutil.copymode(target, unfinished)
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"{path} cannot be written ({error.strerror}). Choose another place.") from error
