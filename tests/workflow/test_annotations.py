"""Saving, skipping, flags, suggestions, what the browser is sent, and the Label page without a browser."""

import json
import threading
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from tests.support.labelling import history, stored, to_label
from tests.support.projects import fallible, with_picks
from tests.support.scripted_server import ScriptedServer
from verbicl_core.errors import ConflictError, LabelError, UserError
from verbicl_core.records import ModelSettings, Row, to_json
from verbicl_core.store import flags, labels
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE, Batch
from verbicl_core.store.labels import LabelRow
from verbicl_core.workflow import jobs
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.job_kinds import SelectJob
from verbicl_core.workflow.label.annotations import Save, add_name, save_label, skip, unskip
from verbicl_core.workflow.label.flags import set_flag
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.label.outbox import Receipts, apply_actions
from verbicl_core.workflow.label.queue import read_queue
from verbicl_core.workflow.label.suggestions import suggest_by_model, suggestions
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.select.picks import picked

APP = Path(__file__).parents[2] / "app.py"


@pytest.fixture
def project(tmp_path):
    """Examples 0 to 2 are picked, 3 and 4 are spares, and 5 is neither."""
    made = to_label(tmp_path, "classify", [f"text {n}" for n in range(5)], ["pos", "neg"], spares=2)
    import_rows(made, [Row("text 5", "5")])
    return made


def picks(project):
    return "".join(example.id for example in picked(project))


def test_a_save_is_kept_once_and_an_edit_must_have_seen_it(project):
    assert save_label(project, Save("a", "0", "pos"))
    assert not save_label(project, Save("a", "0", "pos"))
    save_label(project, Save("b", "0", "neg", replaces="a"))
    for stale in (None, "a"):
        with pytest.raises(ConflictError):
            save_label(project, Save("c", "0", "pos", replaces=stale))
    with pytest.raises(LabelError, match="not among"):
        save_label(project, Save("d", "1", "maybe"))
    assert [row.label for row in history(project)] == ["pos", "neg"]
    assert stored(project) == {"0": "neg"}


def test_two_peoples_labels_are_both_kept_and_each_edits_their_own(project):
    one, other = Project(project.path, "u1"), Project(project.path, "u2")
    save_label(one, Save("a", "0", "pos"))
    save_label(other, Save("b", "0", "neg"))
    assert stored(project) == {}
    mine = read_queue(one).entries[0]
    assert (mine.saved.key, [each.label for each in mine.rivals]) == ("a", ["pos", "neg"])
    save_label(other, Save("c", "0", "neg", replaces="b"), adjudicate=True)
    assert (stored(project), read_queue(one).entries[0].saved.key) == ({"0": "neg"}, "c")
    with pytest.raises(ConflictError):
        save_label(one, Save("d", "0", "pos", replaces="a"), adjudicate=True)


def test_confirming_a_revealed_label_does_not_double_it(tmp_path):
    project = with_picks(tmp_path, count=1)
    reveal(project)
    shown = read_queue(project).entries[0].saved
    save_label(project, Save("a", "p001", shown.label * 2, shown.key))
    assert stored(project) == {"p001": shown.label}


def test_saves_succeed_while_a_job_writes(project):
    def job():
        for number in range(200):
            with project.write() as db:
                db.execute("insert into replies values (?, '{}')", [str(number)])

    writer = threading.Thread(target=job)
    writer.start()
    for each in "012":
        save_label(project, Save(each, each, "pos"))
    writer.join()
    with project.read() as db:
        assert (len(stored(project)), db["replies"].count) == (3, 200)


def test_a_refusal_is_reported_and_a_storage_fault_is_tried_again(project):
    saves = [Save("a", "0", "pos"), Save("b", "1", "maybe"), Save("c", "1", "neg"), Save("d", "2", "neg")]
    actions = [{"key": save.key, "save": save} for save in saves]

    def on_a_full_disk(action):
        if action["key"] == "c":
            with project.write() as db:
                db.execute("pragma max_page_count = 1")
                db.execute("insert into replies values ('big', zeroblob(1000000))")
        save_label(project, action["save"])

    first = apply_actions(actions, on_a_full_disk, Receipts())
    assert (first.confirmed, list(first.refused)) == (["a"], ["b"])
    assert "disk is full" in first.fault
    second = apply_actions(actions, lambda action: save_label(project, action["save"]), first)
    assert second == Receipts(["a", "c", "d"], first.refused)
    assert stored(project) == {"0": "pos", "1": "neg", "2": "neg"}


def test_a_skip_promotes_the_first_spare_and_can_be_undone(project):
    skip(project, "1")
    skip(project, "1")
    assert picks(project) == "023"
    unskip(project, "1")
    assert picks(project) == "012"
    skip(project, "0")
    save_label(project, Save("a", "3", "pos"))
    unskip(project, "0")
    assert picks(project) == "0123"
    with pytest.raises(UserError, match="labelled elsewhere"):
        skip(project, "3")


def test_with_no_spare_left_a_job_selects_up_to_the_same_budget(project, no_worker):
    for each in "01":
        skip(project, each)
    assert jobs.active_jobs(project) == []
    for each in "23":
        skip(project, each)
    assert [job.arguments for job in jobs.active_jobs(project)] == [to_json(SelectJob(3, method="random"))]


def test_flags_keep_their_history(project):
    set_flag(project, "a", "0", "odd")
    set_flag(project, "b", "0", None)
    set_flag(project, "a", "0", "odd")
    set_flag(project, "c", "1", "sarcasm?")
    save_label(project, Save("d", "1", "pos"))
    for _ in range(2):
        add_name(project, "labels", "mixed")
    with project.read() as db:
        [(flagged, flag)] = flags.raised(db, DEMONSTRATIONS).items()
        assert db["flags"].count == 4
    assert flagged == "1" and flag.comment.startswith("sarcasm?\n") and "mixed" in flag.comment


def test_suggestions_are_off_by_default_and_never_for_a_batch_that_measures(tmp_path):
    project = with_picks(tmp_path, "reviews", 3)
    with pytest.raises(UserError, match="off"):
        suggest_by_model(project)
    with ScriptedServer(fallible("reviews")) as server:
        model = ModelSettings("scripted", server.url)
        project.configure(suggestions=True, model=model)
        reveal(project, ["p001"])
        suggest_by_model(project)
    assert [bool(entry.suggestion) for entry in read_queue(project).entries] == [False, True, True]
    with project.read() as db:
        assert suggestions(db, REFERENCE, "ada") == suggestions(db, Batch(3, "audit", "pool"), "ada") == {}
    project.configure(suggestions=False)
    assert not any(entry.suggestion for entry in read_queue(project).entries)


def test_gold_stays_out_of_what_the_browser_is_sent(tmp_path):
    project = with_picks(tmp_path, "commands", 3)

    def sent():
        queue = read_queue(project)
        near = queue.around(None)
        return json.dumps(to_json([near, queue.table(), queue.symbols(), queue.most_similar(near)]))

    assert "fan(" not in sent() and '"fan"' not in sent()
    reveal(project, ["p001"])
    assert "set(fan(" in sent() and "on(fan(" not in sent()


def test_a_large_batch_is_sent_a_little_at_a_time(tmp_path):
    project = to_label(tmp_path, "classify", [f"text {n}" for n in range(3000)], ["pos", "neg"])
    with project.write() as db:
        rows = [LabelRow(str(n), "pos", "typed", project.author, seconds=4) for n in range(5, 2990)]
        labels.add(db, DEMONSTRATIONS, rows)
    queue = read_queue(project)
    wanted = [*range(1, 6), *range(1491, 1511), *range(2991, 3001)]
    assert [entry.number for entry in queue.around("1500")] == wanted
    assert (queue.count("Unlabelled"), queue.seconds_each) == (15, 4)
    assert len(queue.table()["rows"]) == 50
    last = queue.table("POS text", page=999)
    assert (last["total"], last["rows"][-1]["id"]) == (2985, "2989")


def opened(project, monkeypatch, **query):
    monkeypatch.setenv("VERBICL_HOME", str(project.path.parent))
    page = AppTest.from_file(str(APP), default_timeout=120)
    page.query_params["project"] = project.path.name
    page.run().switch_page("pages/label/page.py")
    page.query_params.update(project=project.path.name, **query)
    return page.run()


def buttons(page):
    assert not page.exception
    return {button.label: button for button in page.main.button}


def test_the_page_leads_from_select_to_notes_or_predict(tmp_path, monkeypatch, project):
    assert list(buttons(opened(with_picks(tmp_path, count=0), monkeypatch))) == ["Pick texts"]
    assert not any(label.startswith("Reveal") for label in buttons(opened(project, monkeypatch)))
    page = opened(with_picks(tmp_path, "reviews"), monkeypatch)
    revealed = buttons(buttons(page)["Reveal 8 labels"].click().run())
    assert list(revealed) == ["Hide 8 revealed labels", "Go to Notes", "Go to Predict"]
    assert list(buttons(revealed["Hide 8 revealed labels"].click().run())) == ["Reveal 8 labels"]


def test_the_page_queues_test_texts_that_lack_gold(project, monkeypatch):
    import_rows(project, [Row(f"held out {n}", str(n)) for n in range(4)], "test")
    page = opened(project, monkeypatch, batch="Test set")
    page.number_input[0].set_value(2)
    buttons(page)["Pick them at random"].click().run()
    first, _ = (entry.example.id for entry in read_queue(project, REFERENCE).entries)
    save_label(project, Save("a", first, "pos"), REFERENCE)
    assert (stored(project, REFERENCE), stored(project)) == ({first: "pos"}, {})
