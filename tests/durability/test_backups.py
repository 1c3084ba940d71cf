"""Backups while people work, and before a migration."""

import shutil
import stat
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from tests.support.children import PATIENCE, child, forks, sound_rows
from tests.support.killing import at_work, classes, save_number, saves_in
from tests.support.mishaps import RELEASED, open_at_once
from verbicl_core.cli.data import backup
from verbicl_core.errors import UserError
from verbicl_core.store import database
from verbicl_core.workflow.project import Project


def test_the_command_and_the_download_hold_every_save_confirmed_before_them(tmp_path):
    project, counts = classes(tmp_path / "busy.verbicl"), []
    # A reader that never lets go keeps every save in the log, where a plain copy of the file would miss it.
    with project.read() as db:
        db.execute("select * from labels")
        with at_work(save_number, project.path) as pipe:
            for number in range(6):
                confirmed, copy = 0, tmp_path / f"{number}.verbicl"
                while confirmed <= max(counts, default=0):
                    confirmed, _ = pipe.recv()
                if number % 2:
                    copy.write_bytes(project.backup_bytes())
                else:
                    assert CliRunner().invoke(backup, [str(project.path), "-o", str(copy)]).exit_code == 0
                counts.append(saves_in(copy))
                assert counts[-1] >= confirmed


def test_a_backup_is_as_private_as_its_project_and_overwrites_nothing(tmp_path):
    project = Project.create(tmp_path / "odd #name?.verbicl", "classify")
    project.path.chmod(0o600)
    project.backup(copy := tmp_path / "copy")
    assert sound_rows(copy) == sound_rows(project.path) and stat.S_IMODE(copy.stat().st_mode) == 0o600
    with pytest.raises(UserError, match="already exists"):
        project.backup(project.path)
    with pytest.raises(UserError, match="cannot be written"):
        project.backup(tmp_path / "missing" / "copy")


@pytest.fixture
def old(tmp_path):
    return shutil.copyfile(RELEASED, tmp_path / "old.verbicl")


def test_processes_that_open_an_old_file_at_once_leave_one_backup_of_it_as_it_was(old):
    before, together = sound_rows(old), forks.Barrier(4)
    with ExitStack() as running:
        for each in [running.enter_context(child(open_at_once, old, together)) for _ in range(4)]:
            each.join(PATIENCE)
            assert each.exitcode == 0
    assert len(sound_rows(old)["_sqlite_migrations"]) == len(database.NAMES)
    assert sound_rows(old.with_name("old.verbicl.format-1.backup")) == before
    assert len(list(old.parent.iterdir())) == 2


def test_a_migration_that_fails_takes_back_those_before_it(old):
    with database.writing(old) as db:
        db.execute("create table predictions_made (in_the_way)")
    before = sound_rows(old)
    with pytest.raises(Exception, match="predictions_made"):
        Project(old)
    assert sound_rows(old) == before
