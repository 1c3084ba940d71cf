"""The finished samples: whole projects, stored compressed, that open with no model and no download.

scripts/finish_samples.py makes them from real runs.
"""

import lzma
from dataclasses import replace
from pathlib import Path
from threading import Lock
from uuid import uuid4

from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.files import reporting_unwritable, temporary_folder
from verbicl_core.store import settings
from verbicl_core.workflow.project import Project, read_settings, write_settings
from verbicl_core.workflow.projects.datasets import Sample, sample_named, samples
from verbicl_core.workflow.projects.home import Home, numbered_paths, publish

# The setting that names the sample of which a project is a finished copy.
_COPY_OF = "finished_sample"
_one_at_a_time = Lock()


def stored_file(name: str) -> Path:
    return paths.DATA / "samples" / name / "finished.xz"


def open_finished(home: Home, name: str) -> Project:
    """Opens the home folder's copy of a finished sample, and makes it if there is none.

    The copy is an ordinary project. Once it is renamed or deleted, the next call makes a fresh one.
    """
    home.person.require("manage")
    sample = sample_named(name)
    with _one_at_a_time:
        places = numbered_paths(home.folder, f"{sample.title} (finished)")
        path = next(each for each in places if not each.exists() or _is_copy(each, sample))
        if not path.exists():
            _unpack(sample, path)
    return home.open(path)


def finished_sample(project: Project) -> Sample | None:
    """Returns the sample of which this is a finished copy, with a `provenance` that says how it was made."""
    with project.read("open") as db:
        name = settings.get(db, _COPY_OF)
        sample = samples().get(name) if isinstance(name, str) else None
        return sample and replace(sample, provenance=read_settings(db).provenance)


def _is_copy(path: Path, sample: Sample) -> bool:
    try:
        found = finished_sample(Project(path))
    except UserError:
        return False
    return found is not None and found.name == sample.name


def _unpack(sample: Sample, path: Path) -> None:
    contents = lzma.decompress(stored_file(sample.name).read_bytes())
    with temporary_folder(path.parent) as folder:
        unpacked = Path(folder, path.name)
        with reporting_unwritable(path):
            unpacked.write_bytes(contents)
        # Opening it brings it to today's format. The backup that this makes goes with the folder.
        with Project(unpacked).write() as db:
            # A browser keeps unsent work under the uid, so no two copies may share one.
            write_settings(db, replace(read_settings(db), uid=uuid4().hex))
            settings.put(db, _COPY_OF, sample.name)
        publish(unpacked, path)
