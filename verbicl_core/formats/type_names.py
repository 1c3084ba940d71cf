"""Type names for formats that cannot hold a space in one."""

import re

from verbicl_core.formats.base import Remarks
from verbicl_core.records import TaskSpec


def unspaced(name: str, remarks: Remarks) -> str:
    written = re.sub(r"\s", "_", name)
    if written != name:
        remarks.say(f'"{name}" was written as "{written}", because the format allows no spaces in a type.')
    return written


def respaced(spec: TaskSpec) -> dict[str, str]:
    """The task's own names, by how they are written."""
    names = [term.name for term in (*spec.labels, *spec.roles)]
    return {unspaced(name, Remarks()): name for name in names} | {name: name for name in names}
