"""What people do with a project, and the ways in which its folder can turn against them. For a child process."""

import os
import resource
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.children import sound_rows
from verbicl_core.errors import UserError
from verbicl_core.paths import DATA
from verbicl_core.workflow.data.imports import import_file
from verbicl_core.workflow.export import export_to
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import create_from_sample
from verbicl_core.workflow.results.report import write_report

RELEASED = Path(__file__).parents[1] / "durability" / "formats" / "format-1.verbicl"
NAME, NOBODY = "project.verbicl", 65534

ACTIONS = {
    "open": lambda path: Project(path).settings,
    "save": lambda path: save_label(Project(path), Save("new", "p120", [])),
    "import": lambda path: import_file(Project(path), path.with_name("rows.jsonl"), "test"),
    "export": lambda path: export_to(Project(path), "predictions", path.with_name("earlier.jsonl")),
    "report": lambda path: write_report(Project(path), path.with_name("earlier.html")),
    "backup": lambda path: Project(path).backup(path.with_name("copy.verbicl")),
    "create": lambda path: Project.create(path.with_name("new.verbicl"), "classify"),
    "sample": lambda path: create_from_sample(path.with_name("new.verbicl"), "repairs"),
}


def lay_out(folder, contents):
    """A project, a file to import into it, and an earlier export."""
    (folder / NAME).write_bytes(contents)
    shutil.copyfile(DATA / "samples" / "repairs" / "pool.jsonl", folder / "rows.jsonl")
    (folder / "earlier.jsonl").write_text("earlier")
    (folder / "earlier.html").write_text("earlier")
    return folder / NAME


def attempt(action, path):
    """The message, or "" if it worked."""
    try:
        ACTIONS[action](path)
    except UserError as error:
        return str(error)
    return ""


def held_in(folder):
    """Each database's rows, and each other file's bytes."""
    databases = {
        path.name: sound_rows(path) for path in folder.glob("*") if path.suffix in (".verbicl", ".backup")
    }
    return {path.name: databases.get(path.name) or path.read_bytes() for path in folder.iterdir()}


@contextmanager
def full_disk(folder, largest_file):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def read_only(folder, what):
    """Permissions do not bind root, who therefore gives the folder to nobody, and acts as nobody."""
    user = os.geteuid()
    for path in (folder, *folder.iterdir()):
        os.chown(path, user or NOBODY, -1)
    (folder / what).chmod(0o555)
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
        for path in (folder, *folder.iterdir()):
            os.chown(path, user, -1)
            path.chmod(0o755)


def under(mishap, degrees, action, contents):
    """What the folder held, what it holds after the action, and (message, what it holds) for each degree."""

    def outcome(*degree):
        with TemporaryDirectory() as name:
            os.environ["VERBICL_CONFIG"] = name  # one that nobody may look in
            path = lay_out(folder := Path(name), contents)
            if not degree:
                return held_in(folder), attempt(action, path), held_in(folder)
            with mishap(folder, *degree):
                message = attempt(action, path)
            return message, held_in(folder)

    # This goes first, and so imports what an ordinary user might not be able to read.
    before, message, after = outcome()
    assert not message, message
    return before, after, [outcome(degree) for degree in degrees]


def open_at_once(path, together):
    together.wait()
    Project(path)
