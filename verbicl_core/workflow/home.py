"""The folder of projects that the app lists."""

import re
from itertools import count
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.store.database import is_project
from verbicl_core.workflow.project import SUFFIX

_LONGEST_NAME = 80


def project_files(home: Path) -> list[Path]:
    """Newest first. A project that was made in the terminal may have any file name."""
    files = [path for path in home.glob("*") if path.suffix == SUFFIX or _is_other_project(path)]
    return sorted(files, key=lambda path: -path.stat().st_mtime)


def _is_other_project(path: Path) -> bool:
    return path.suffix != ".backup" and path.is_file() and is_project(path)


def new_path(home: Path, name: str) -> Path:
    """A free file name like this one, safe on any system."""
    stem = " ".join(re.sub(r'[\x00-\x1f<>:"/\\|?*]', " ", name).split()).strip(". ")[:_LONGEST_NAME]
    if not stem:
        raise UserError("Give the project a name.")
    paths = (home / f"{stem}{f' {number}' if number > 1 else ''}{SUFFIX}" for number in count(1))
    return next(path for path in paths if not path.exists())
