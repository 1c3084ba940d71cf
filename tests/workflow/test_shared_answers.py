"""When two answers are the same, who may see them, and what becomes of a late change or a revealed label."""

from uuid import uuid4

import pytest

from tests.support.browser import OWNER
from tests.support.data import exported
from tests.support.labelling import history, stored, to_label
from tests.support.pages import open_page
from tests.support.projects import with_picks
from tests.support.results import teachable, with_notes_run
from tests.support.scripted_server import ScriptedServer
from tests.support.team import as_role, with_team
from verbicl_core.records import Term
from verbicl_core.workflow import accounts
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.label.assignment import batch_progress, has_hidden_picks, split_batch
from verbicl_core.workflow.label.gold import gold_in, hide_gold, reveal
from verbicl_core.workflow.label.queue import read_queue, whole_queue
from verbicl_core.workflow.notes import review
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.team.adjudication import (
    adjudicate_with,
    agreement_on,
    awaiting_adjudication,
    disputes_in,
    settled_dispute,
)
from verbicl_core.workflow.team.inbox import read_inbox

BERN, GRAZ = ({"start": start, "end": start + 4, "type": "City"} for start in (0, 8))
TRIP, STAY = (
    {"type": kind, "arguments": [{"role": "to", "fragments": [[8, 12]]}]} for kind in ("City", "Port")
)


def answer(project, example_id, label):
    saved = read_queue(project).find(example_id).saved
    save_label(project, Save(uuid4().hex, example_id, label, saved.key if saved else None))


def shared_by_two(folder, kind, texts=("Bern to Graz",)):
    project = to_label(folder, kind, texts, ["City", "Port"], ["to"] * (kind == "events"))
    people = with_team(project, "ada", "bo")
    split_batch(project, ["ada", "bo"], 1)
    return project, *people


def waiting(project):
    return {each.name: each.waiting for each in batch_progress(project).people}


@pytest.mark.parametrize(
    ("kind", "one", "other", "same"),
    [
        ("parse", "trip(bern, graz)", "trip( bern,graz )", True),
        ("parse", "(lambda $0 e (city $0))", "(lambda $1 e\n(city $1))", True),
        ("parse", "trip(bern, graz)", "trip(graz, bern)", False),
        ("entities", [BERN, GRAZ], [GRAZ, BERN, GRAZ], True),
        ("events", [TRIP, STAY], [STAY, TRIP], True),
        ("events", [TRIP], [STAY], False),
        ("classify", "City", " City ", True),
    ],
)
def test_answers_agree_by_the_tasks_own_equality(tmp_path, kind, one, other, same):
    project, ada, bo = shared_by_two(tmp_path, kind)
    answer(ada, "0", one)
    first = stored(project)
    answer(bo, "0", other)
    assert stored(project) == (first if same else {})
    disputed = len(disputes_in(project)), overview(project).disputed, whole_queue(project).count("Disputed")
    assert disputed == (not same,) * 3
    assert agreement_on(project).overall.identical == same
    if same:
        assert [row["label"] for row in exported(project, "labels")] == [first["0"]]


def test_a_correction_after_a_ruling_tells_its_author_and_the_reviewers(tmp_path, monkeypatch):
    project, ada, bo = shared_by_two(tmp_path, "parse")
    answer(ada, "0", "trip(a)")
    answer(bo, "0", "trip(b)")
    [dispute] = disputes_in(project)
    adjudicate_with(project, dispute, dispute.answers[0])
    answer(bo, "0", "trip( a )")
    assert (disputes_in(project), awaiting_adjudication(bo)) == ([], [])

    answer(ada, "0", "trip(c)")
    apply_edit(project, Edit(changed={"labels": {"City": Term("Town")}}))
    assert (awaiting_adjudication(ada), awaiting_adjudication(bo), read_inbox(project).to_settle) == (
        ["0"],
        [],
        1,
    )
    assert stored(project) == {"0": "trip(a)"}
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    monkeypatch.setattr(accounts, "local_user", lambda: ada.person)
    assert any("already settled text 1" in each.proto.body for each in open_page(ada, "label").get("html"))

    [dispute] = disputes_in(project)
    assert dispute.reopened
    adjudicate_with(project, dispute, dispute.answers[-1])
    assert (stored(project), disputes_in(project), awaiting_adjudication(ada)) == ({"0": "trip(c)"}, [], [])
    assert [row.source for row in settled_dispute(project, "0").answers] == ["typed", "typed", "adjudicated"]


def test_undoing_a_reveal_gives_the_work_back_and_keeps_what_people_did(tmp_path):
    project = with_picks(tmp_path, "reviews", 6)
    ada, _ = with_team(project, "ada", "bo")
    split_batch(project, ["ada", "bo"])
    answer(ada, "p001", "neutral")
    before = waiting(project)
    assert (len(gold_in(project).hidden), gold_in(project).with_others) == (5, 5)
    reveal(project)
    assert set(waiting(project).values()) == {0}
    apply_edit(project, Edit(changed={"labels": {"negative": Term("bad")}}))
    assert hide_gold(project, gold_in(project).latest) == 5
    assert (stored(project), sum(waiting(project).values())) == ({"p001": "neutral"}, sum(before.values()))

    reveal(project)
    answer(as_role(project, "reviewer"), "p002", "neutral")
    save_label(ada, Save("late", "p003", "neutral"))  # It was waiting in her browser.
    typed = [row for row in history(project) if row.source == "typed"]
    assert (hide_gold(project), hide_gold(project)) == (4, 0)
    assert [row for row in history(project) if row.source == "typed"] == typed
    assert stored(project) == dict.fromkeys(["p001", "p002", "p003"], "neutral")


def test_gold_is_offered_only_where_it_can_be_revealed(tmp_path):
    project = with_picks(tmp_path, "reviews", 2)
    [ada] = with_team(project, "ada")
    rae = Project(project.path, accounts.add_person(tmp_path, OWNER, "rae", "reviewer"))
    split_batch(project, ["ada", "rae"], 1)
    answer(ada, "p001", "neutral")
    offered = [entry.example.id for entry in read_queue(rae).entries if entry.has_gold]
    assert offered == gold_in(rae).hidden == ["p002"]


def test_a_reviewer_sees_no_answer_to_a_shared_example_before_giving_theirs(tmp_path, monkeypatch):
    with ScriptedServer(teachable("reviews")) as server:
        project, _ = with_notes_run(tmp_path, server, "reviews", limit=12)
    [ada] = with_team(project, "ada")
    rae = Project(project.path, accounts.add_person(tmp_path, OWNER, "rae", "reviewer"))
    shared = review.list_notes(project)[0].example
    label = stored(project)[shared.id]
    hide_gold(project, [shared.id])
    split_batch(project, ["ada", "rae"], 1)
    answer(ada, shared.id, label)
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    monkeypatch.setattr(accounts, "local_user", lambda: rae.person)

    def places():
        notes, results = open_page(rae, "notes"), open_page(rae, "results")
        next(each for each in notes.button if each.label == "Add a note").click().run()
        next(each for each in results.button if each.label == "Details").click().run()
        assert not notes.exception and not results.exception
        [examples] = (
            each.options for each in notes.selectbox if each.label == "Show the note with this example"
        )
        return {
            "cards": any(note.example == shared for note in review.list_notes(rae)),
            "history": any(step["example_id"] == shared.id for step in review.note_history_records(rae)),
            "own note": any(option.startswith(shared.id) for option in examples),
            "prompt": any("Input:" in each.value for each in results.code),
            "editor": whole_queue(rae).find(shared.id).saved is not None,
        }

    assert has_hidden_picks(rae) and not has_hidden_picks(project)
    assert [place for place, shown in places().items() if shown] == []
    answer(rae, shared.id, label)
    assert [place for place, shown in places().items() if not shown] == []


def test_a_revoked_persons_share_goes_to_the_others_until_they_are_back(tmp_path):
    project = to_label(tmp_path, "classify", [f"text {n}" for n in range(6)], ["pos"])
    with_team(project, "ada", "bo")
    split_batch(project, ["ada", "bo"])
    accounts.revoke(tmp_path, OWNER, "bo")
    assert (waiting(project), batch_progress(project).division.people) == ({"ada": 6}, ("ada",))
    accounts.make_link(tmp_path, OWNER, "bo", "https://label.test")
    split_batch(project, ["ada", "bo"])
    assert waiting(project) == {"ada": 3, "bo": 3}
    for name in ("ada", "bo"):
        accounts.revoke(tmp_path, OWNER, name)
    assert (waiting(project), batch_progress(project).division) == ({}, None)
