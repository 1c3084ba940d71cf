"""Taking back a save, and work in a browser that is older than a renaming."""

import pytest

from tests.support.labelling import history, stored, swap, to_label
from tests.support.projects import fallible, with_picks
from tests.support.scripted_server import ScriptedServer
from verbicl_core.errors import ConflictError
from verbicl_core.records import ModelSettings, Term
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.label.annotations import (
    Save,
    add_name,
    apply_missed_renames,
    save_label,
    undo_save,
)
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.label.queue import read_queue
from verbicl_core.workflow.label.suggestions import suggest_by_model
from verbicl_core.workflow.project import Project


@pytest.fixture
def project(tmp_path):
    return to_label(tmp_path, "classify", ["one", "two"], ["pos", "neg", "mixed"])


def test_saves_are_taken_back_latest_first_and_twice_is_harmless(project):
    save_label(project, Save("a", "0", "pos"))
    save_label(project, Save("b", "0", "neg", replaces="a"))
    with pytest.raises(ConflictError):
        undo_save(project, "0", "a", 0)
    for key, left in (("b", {"0": "pos"}), ("b", {"0": "pos"}), ("never sent", {"0": "pos"}), ("a", {})):
        undo_save(project, "0", key, 0)
        assert stored(project) == left
    assert read_queue(project).count("Unlabelled") == 2


def test_nobody_takes_back_anothers_label_or_an_answer_that_opened_theirs(project):
    other = Project(project.path, "other")
    save_label(other, Save("theirs", "0", "pos"))
    undo_save(project, "0", "theirs", 0)
    save_label(project, Save("mine", "0", "neg"))
    with pytest.raises(ConflictError, match="others have labelled"):
        undo_save(project, "0", "mine", 0)
    save_label(project, Save("ruling", "0", "neg", replaces="mine"), adjudicate=True)
    undo_save(project, "0", "ruling", 0)
    assert [row.key for row in history(project)] == ["theirs", "mine"]


def test_undo_brings_back_no_name_that_has_changed_its_meaning(project):
    save_label(project, Save("a", "0", "pos"))
    save_label(project, Save("b", "0", "mixed", replaces="a"))
    swap(project, "pos", "neg")
    with pytest.raises(ConflictError, match="names"):
        undo_save(project, "0", "b", 0)
    assert stored(project) == {"0": "mixed"}


def test_revealed_gold_is_taken_back(tmp_path):
    project = with_picks(tmp_path, "reviews", 2)
    reveal(project)
    first, second = stored(project)
    undo_save(project, first, None, 0)
    assert list(stored(project)) == [second]


def test_a_waiting_save_follows_just_the_renamings_that_its_page_missed(project):
    swap(project, "pos", "neg")
    add_name(project, "labels", "other")
    swap(project, "neg", "mixed")
    save = Save("a", "0", "pos", suggestion="neg")
    followed = [apply_missed_renames(project, save, seen) for seen in (0, 1, 2, None)]
    assert [(each.label, each.suggestion) for each in followed] == [
        *(("mixed", "pos"), ("pos", "mixed")),
        *(("pos", "neg"), ("pos", "neg")),
    ]


def test_suggestions_follow_swaps_renames_and_merges(tmp_path):
    project = with_picks(tmp_path, "reviews", 8)
    with ScriptedServer(fallible("reviews")) as server:
        project.configure(suggestions=True, model=ModelSettings("scripted", server.url))
        suggest_by_model(project)

    def suggested():
        return [entry.suggestion for entry in read_queue(project).entries]

    wanted = suggested()
    one, other, *_ = dict.fromkeys(filter(None, wanted))
    for renames in ({one: other, other: one}, {one: "new"}, {other: "new"}):
        apply_edit(project, Edit({"labels": {old: Term(new) for old, new in renames.items()}}))
        wanted = [renames.get(name, name) for name in wanted]
        assert suggested() == wanted
