"""A full disk, a read-only folder, a damaged file and a newer file each give a clear message and harm nothing.

Every action is tried on a current file, and opening is tried on an old one, which migrates it.
"""

import re
import sqlite3
from contextlib import closing

import pytest

from tests.support.children import in_child
from tests.support.mishaps import NAME, RELEASED, attempt, full_disk, lay_out, read_only, under
from verbicl_core.errors import UserError
from verbicl_core.store import settings
from verbicl_core.workflow.project import Project

PAGE = 4096
ON_THE_FILE = ["open", "save", "import", "export", "backup", "migrate"]


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    return Project(lay_out(tmp_path_factory.mktemp("current"), RELEASED.read_bytes())).backup_bytes()


def case(action, current):
    return ("open", RELEASED.read_bytes()) if action == "migrate" else (action, current)


def sizes(held):
    return {
        name: {table: len(rows) for table, rows in each.items()} if isinstance(each, dict) else each
        for name, each in held.items()
    }


def check(before, after, outcomes, wording):
    """An action is done in full, or is refused and leaves no trace but a whole backup of what it was to migrate."""
    assert outcomes[0][0]
    for message, held in outcomes:
        if not message:
            assert sizes(held) == sizes(after)
            continue
        assert re.search(wording, message), message
        assert held.pop(f"{NAME}.format-1.backup", before[NAME]) == before[NAME]
        assert held == before


@pytest.mark.parametrize("action", [*ON_THE_FILE, "create"])
def test_a_disk_that_fills_at_any_point(current, action):
    largest_files = [0, 8 * PAGE, 20 * PAGE, len(RELEASED.read_bytes()), len(current)]
    check(*in_child(under, full_disk, largest_files, *case(action, current)), "disk")


def test_a_new_project_whose_log_fits_but_whose_file_does_not(current):
    check(*in_child(under, full_disk, [56 * PAGE], "sample", current), "disk")


def test_a_report_that_does_not_fit_leaves_the_earlier_one(tmp_path, current):
    project = Project(lay_out(tmp_path, current))
    project.configure(provenance="x" * 8 * PAGE)
    check(*in_child(under, full_disk, [8 * PAGE], "report", project.backup_bytes()), "disk")


def test_a_write_that_finds_no_room_says_so(tmp_path):
    project = Project.create(tmp_path / NAME, "classify")
    with pytest.raises(UserError, match="the disk is full"), project.write() as db:
        db.execute("pragma max_page_count = 1")
        settings.put(db, "project", "x" * 10 * PAGE)
    assert project.settings.spec.kind == "classify"


@pytest.mark.parametrize("action", [*ON_THE_FILE, "create"])
def test_a_read_only_folder(current, action):
    check(*in_child(under, read_only, ["."], *case(action, current)), "read-only|write to|Permission denied")


@pytest.mark.parametrize("action", ["save", "import", "migrate"])
def test_a_read_only_file(current, action):
    check(*in_child(under, read_only, [NAME], *case(action, current)), "read-only")


def refused(action, folder, contents):
    """The message, if the action was refused. Not a byte may have changed then."""
    folder.mkdir()
    path = lay_out(folder, contents)
    before = {each.name: each.read_bytes() for each in folder.iterdir()}
    if message := attempt(action, path):
        assert {each.name: each.read_bytes() for each in folder.iterdir()} == before
    return message


def overwritten(contents, start, length):
    return contents[:start] + b"\xa5" * length + contents[start + length :]


@pytest.mark.parametrize("action", ON_THE_FILE)
def test_a_damaged_header_or_a_lost_end(tmp_path, current, action):
    action, contents = case(action, current)
    assert "damaged" in refused(action, tmp_path / "header", overwritten(contents, 0, 100))
    assert "damaged" in refused(action, tmp_path / "end", contents[: len(contents) // 2])


@pytest.mark.parametrize(
    ("action", "table"),
    [
        *(("open", "settings"), ("save", "labels"), ("import", "gold"), ("export", "predictions")),
        *(("backup", "replies"), ("migrate", "replies")),
    ],
)
def test_a_damaged_page_in_the_middle(tmp_path, current, action, table):
    action, contents = case(action, current)
    with closing(sqlite3.connect(lay_out(tmp_path, contents))) as db:
        [page] = db.execute("select rootpage from sqlite_master where name = ?", [table]).fetchone()
    message = refused(action, tmp_path / "damaged", overwritten(contents, (page - 1) * PAGE, PAGE))
    assert message == f"{NAME} is damaged. Restore a backup."


@pytest.mark.parametrize("garbage", [b"\xa5" * 8, bytes(8)])
def test_garbled_text_on_a_sound_page(tmp_path, current, garbage):
    assert "damaged" in refused("open", tmp_path / "damaged", current.replace(b'{"spec":', garbage))


@pytest.mark.parametrize("action", ON_THE_FILE)
def test_a_file_from_a_newer_version(tmp_path, current, action):
    """The old file lacks some of our migrations, so that counting them would not show it."""
    action, contents = case(action, current)
    with closing(sqlite3.connect(path := lay_out(tmp_path, contents))) as db, db:
        db.execute("insert into _sqlite_migrations (migration_set, name) values ('verbicl', 'later')")
    assert "newer Verb-ICL. Upgrade" in refused(action, tmp_path / "newer", path.read_bytes())
