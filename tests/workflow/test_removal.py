"""Taking an import back leaves the project as if it had never come, unless someone has worked on it."""

import shutil
from pathlib import Path

import pytest

from tests.support.data import exported, gold, texts
from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.records import Row, Term
from verbicl_core.store import batches
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.data.removal import remove_import
from verbicl_core.workflow.data.summary import list_imports
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.label.flags import set_flag
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.label.queue import read_queue
from verbicl_core.workflow.notes.review import add_note, list_notes
from verbicl_core.workflow.notes.writer import last_run, make_notes
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.scoring import score
from verbicl_core.workflow.select.picks import coverage_record, select

WRONG = [Row("wrong one", "w1", "spam"), Row("wrong two", "w2", "ham"), Row("text b", "b", "ham")]


@pytest.fixture
def project(tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "classify", author="ann")
    import_rows(project, [Row("text a", "a", "good"), Row("text b", "b"), Row("text c", "c", "bad")])
    save_label(project, Save("typed", "a", "good"))
    return project


def contents(project):
    with project.read() as db:
        assert db.execute("pragma foreign_key_check").fetchall() == []
        picks = batches.queue(db, DEMONSTRATIONS)
    rows = exported(project, "examples", with_gold=True), exported(project, "labels")
    return rows, picks, project.task.spec, list_imports(project)


def remove_last(project):
    return remove_import(project, list_imports(project)[-1])


@pytest.mark.parametrize("use", ["gold", "labels"])
def test_an_import_goes_with_its_names_and_gives_back_what_it_replaced(project, use):
    before = contents(project)
    import_rows(
        project, [*WRONG, Row("text a", "a", "spam")], use=use, replace_gold=True, replace_labels=True
    )
    assert 'Names removed: "ham", "spam".' in remove_last(project)
    assert contents(project) == before


def test_picks_and_revealed_gold_go_with_their_import(project, word_vectors):
    import_rows(project, WRONG)
    select(project, 5, "random")
    reveal(project)
    assert "Picks removed: 2." in remove_last(project)
    assert {row["id"]: row["label"] for row in exported(project, "labels")} == {"a": "good", "c": "bad"}
    assert (overview(project).picked, coverage_record(project)) == (3, None)
    assert contents(project)[2].labels == (Term("bad"), Term("good"))


@pytest.mark.parametrize("use", ["gold", "labels"])
def test_what_comes_back_follows_a_swap_of_names(project, use):
    import_rows(
        project, [*WRONG, Row("text a", "a", "spam")], use=use, replace_gold=True, replace_labels=True
    )
    swap = {"good": Term("bad"), "bad": Term("good"), "ham": Term("meat")}
    apply_edit(project, Edit({"labels": swap}, {"labels": (Term("mine"),)}))
    assert 'nothing uses them now: "meat"' in remove_last(project)
    assert (gold(project, "pool"), project.task.allowed()) == (
        {"a": "bad", "c": "good"},
        ["good", "bad", "meat", "mine"],
    )
    assert [(row["id"], row["label"]) for row in exported(project, "labels")] == [("a", "bad")]
    assert overview(project).picked == 1


def test_names_stay_while_they_are_used_or_were_chosen(tmp_path, project):
    import_rows(project, WRONG)
    save_label(project, Save("uses it", "c", "spam"))
    remove_last(project)
    assert project.task.allowed() == ["bad", "good", "spam"]
    named = Project.create(tmp_path / "named.verbicl", "classify", ["spam", "ham"])
    import_rows(named, WRONG, use="labels")
    assert "stay listed" in remove_last(named) and named.task.allowed() == ["spam", "ham"]


@pytest.mark.parametrize("work", ["label", "label of an earlier text", "flag", "note"])
def test_an_import_stays_once_someone_has_worked_on_it(project, work):
    import_rows(project, WRONG, use="labels")
    each = "b" if "earlier" in work else "w1"
    if work == "flag":
        set_flag(project, "k", each, "Is it?")
    elif work == "note":
        add_note(project, each, "Mind this.")
    else:
        save_label(project, Save("k", each, "good", read_queue(project).find(each).saved.key))
    before = contents(project)
    with pytest.raises(UserError, match="must stay, because someone"):
        remove_last(project)
    assert contents(project) == before


def test_imports_that_rest_on_one_another_go_last_first(project):
    import_rows(project, WRONG)
    import_rows(project, [Row("wrong one", label="ham")], replace_gold=True)
    import_rows(project, WRONG, use="labels", source="done.csv")
    first, wrong, _, _ = list_imports(project)
    with pytest.raises(UserError, match=r"Import 4, done\.csv, has labelled"):
        remove_import(project, wrong)
    assert remove_last(project).startswith("Removed the labels of done.csv.")
    remove_import(project, wrong)
    import_rows(project, [Row("right")])
    assert [each.number for each in list_imports(project)] == [first.number, 5]
    assert (gold(project, "pool"), project.task.allowed()) == ({"a": "good", "c": "bad"}, ["bad", "good"])


def test_a_models_notes_do_not_hold_an_import_but_a_result_does(tmp_path):
    with ScriptedServer(fallible("reviews")) as server:
        project = with_labels(tmp_path, "reviews", server=server)
        make_notes(project)
        predict(project, limit=3)
    pool, test = list_imports(project)
    scored = score(project).value
    assert list_notes(project)
    with pytest.raises(UserError, match="a run has predicted"):
        remove_import(project, test)
    remove_import(project, pool)
    assert (texts(project, "pool"), list_notes(project), contents(project)[1]) == ([], [], [])
    assert (score(project).value, last_run(project)) == (scored, None)


def test_the_imports_of_an_earlier_release_are_numbered(tmp_path):
    fixture = Path(__file__).parents[1] / "durability" / "formats" / "format-6.verbicl"
    project = Project(shutil.copy(fixture, tmp_path))
    import_rows(project, [Row("one more")])
    assert [each.number for each in list_imports(project)] == [1, 2, 3]
    assert remove_last(project).startswith("Removed 1 text.")
