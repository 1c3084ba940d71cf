import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from verbicl_core.errors import UserError
from verbicl_core.store import settings
from verbicl_core.workflow.project import Project


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "odd #name?.verbicl", "classify", ["a", "b"])


def test_writers_that_read_first_never_meet_a_lock_error(project):
    def add_one(_):
        with project.write() as db:
            settings.put(db, "count", settings.get(db, "count", 0) + 1)

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(add_one, range(50)))
    with project.read() as db:
        assert settings.get(db, "count") == 50


def test_a_failed_write_leaves_nothing(project):
    with pytest.raises(ZeroDivisionError), project.write() as db:
        settings.put(db, "half", 1)
        settings.put(db, "done", 1 / 0)
    with project.read() as db:
        assert settings.get(db, "half") is None


def test_other_files_are_refused_and_left_alone(tmp_path):
    text, other = tmp_path / "notes.txt", tmp_path / "other.db"
    text.write_text("not a database " * 100)
    with closing(sqlite3.connect(other)) as connection:
        connection.execute("create table theirs (x)")
    for path in (text, other):
        before = path.read_bytes()
        with pytest.raises(UserError, match="not a Verb-ICL project"):
            Project(path)
        with pytest.raises(UserError, match="already exists"):
            Project.create(path, "parse")
        assert path.read_bytes() == before
