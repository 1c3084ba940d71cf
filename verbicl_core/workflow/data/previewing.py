"""Reading a file before it is imported."""

import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.formats import Reading, ReadOptions, guess_kind, read
from verbicl_core.records import Progress, TaskSpec, silent
from verbicl_core.workflow.data.splitting import stated_split
from verbicl_core.workflow.projects.home import staged


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


def read_file(
    path: Path, spec: TaskSpec, options: ReadOptions, progress: Progress = silent, any_size: bool = False
) -> Reading:
    """As `formats.read`, but a file that holds both splits may use an id once in each."""
    return read(
        path, spec, options, lambda row: stated_split(row) or "pool", any_size=any_size, progress=progress
    )


def read_upload(
    home: Path,
    upload: Upload,
    spec: TaskSpec,
    options: ReadOptions,
    labels: Upload | None = None,
    progress: Progress = silent,
) -> Reading:
    """`labels` is a second file, with a label for each line of the first."""
    with ExitStack() as files:
        path = files.enter_context(staged(home, upload.name, upload.data))
        labels_file = str(files.enter_context(staged(home, labels.name, labels.data))) if labels else None
        return read_file(path, spec, replace(options, labels_file=labels_file), progress)


def kind_of_upload(home: Path, upload: Upload) -> str | None:
    with staged(home, upload.name, upload.data) as path:
        return guess_kind(path)


def numbered_names(text: str) -> dict[str, str] | None:
    """Reads "0=negative, 1=positive", or just "negative, positive" for numbers that start at 0."""
    entries = [entry.strip() for entry in re.split(r"[,\n]", text) if entry.strip()]
    pairs = [entry.partition("=") for entry in entries]
    if not any(sign for _, sign, _ in pairs):
        return {str(number): name for number, name in enumerate(entries)} or None
    if not all(value.strip() and name.strip() for value, _, name in pairs):
        raise UserError('Write the names of numbered labels as "0=negative, 1=positive".')
    return {value.strip(): name.strip() for value, _, name in pairs}
