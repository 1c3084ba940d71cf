"""Renaming, deleting and restoring a project while people use it."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import pytest

from tests.support.browser import OWNER
from tests.support.labelling import stored, to_label
from tests.support.projects import with_picks
from verbicl_core.errors import UserError
from verbicl_core.store import database
from verbicl_core.workflow import accounts
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.label.outbox import Receipts, apply_actions
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import Home, ProjectGone, first_file_name
from verbicl_core.workflow.roles import Forbidden


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path, accounts.add_person(tmp_path, OWNER, OWNER.name, "owner"))


def theirs(home, name):
    return Home(home.folder, accounts.member_named(home.folder, OWNER, name).person)


def test_people_tabs_and_links_follow_a_renamed_project(home):
    path, other = with_picks(home.folder, "reviews").path, with_picks(home.folder).path
    for name, only in (("ada", path), ("bo", other)):
        accounts.add_person(home.folder, OWNER, name, "annotator", [only.name])
    tab = home.open(path)
    for name, refusal in (("repairs", "already a project"), (" /. ", "Give the project a name")):
        with pytest.raises(UserError, match=refusal):
            home.rename(path, name)
    with pytest.raises(Forbidden):
        theirs(home, "ada").rename(path, "mine")
    assert home.rename(path, "reviews.verbicl") == path
    renamed = home.rename(home.rename(path, "first"), "../Guest book")
    assert renamed == home.folder / "Guest book.verbicl"
    assert [theirs(home, name).moved_to(path.name) for name in ("ada", "bo")] == [renamed, None]

    successor = with_picks(home.folder, "reviews")
    assert (successor.path, theirs(home, "ada").files()) == (path, [renamed])
    assert (reveal(tab), tab.path, stored(successor)) == (8, renamed, {})
    assert first_file_name(tab) == path.name


def test_a_restored_project_has_its_people_and_takes_the_saves_that_waited(home):
    path = with_picks(home.folder, "reviews").path
    accounts.add_person(home.folder, OWNER, "ada", "annotator", [path.name])
    tab = home.open(path)

    def send():
        return apply_actions(
            [{"key": "k"}], lambda _: save_label(tab, Save("k", "p001", "neutral")), Receipts()
        )

    first = home.delete(path)
    with pytest.raises(ProjectGone):
        home.delete(path)
    assert theirs(home, "ada").moved_to(path.name) is None
    second = home.delete(with_picks(home.folder, "reviews").path)
    assert list(home.deleted().items()) == [(second, "reviews"), (first, "reviews")]
    assert (home.restore(second), theirs(home, "ada").files()) == (path, [])
    assert "was deleted" in send().fault

    restored = home.restore(first)
    assert (restored.stem, theirs(home, "ada").files(), home.deleted()) == ("reviews 2", [restored], {})
    assert send().confirmed == ["k"]
    assert (stored(Project(restored)), stored(Project(path))) == ({"p001": "neutral"}, {})
    with pytest.raises(UserError, match="no longer among"):
        home.restore(first)
    with pytest.raises(UserError, match="no longer among"):
        home.restore(path)


def test_saves_that_are_still_in_the_log_go_with_the_project(home, monkeypatch):
    monkeypatch.setattr(database, "_MOVE_SECONDS", 0)
    project = with_picks(home.folder, "reviews")
    with project.read() as held_open:
        held_open.execute("select * from labels").fetchall()
        reveal(project)
        with pytest.raises(UserError, match="in use"):
            home.delete(project.path)
        for end in ("", "-wal"):  # These are the files that a crash leaves.
            shutil.copy(f"{project.path}{end}", home.folder / f"crashed.verbicl{end}")
    assert home.deleted() == {}
    assert len(stored(Project(home.delete(home.folder / "crashed.verbicl")))) == 8


def test_no_confirmed_save_is_lost_while_a_project_is_renamed(home):
    path = to_label(home.folder, "classify", [f"text {n}" for n in range(60)], ["pos"]).path
    tabs, saved = [home.open(path) for _ in range(3)], Event()

    def label(number):
        for each in map(str, range(number, 60, 3)):
            while True:
                with suppress(UserError):
                    save_label(tabs[number], Save(each, each, "pos"))
                    break
            saved.set()

    with ThreadPoolExecutor(3) as pool:
        work = [pool.submit(label, number) for number in range(3)]
        saved.wait(60)
        for number in range(10):
            with suppress(UserError):  # It may be in use.
                path = home.rename(path, f"name {number}")
    assert [each.result() for each in work] == [None] * 3
    assert len(stored(Project(path))) == 60
