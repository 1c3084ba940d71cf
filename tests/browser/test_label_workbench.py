"""What surrounds every editor: saving safely, moving about, flags, the table and suggestions."""

import os

import pytest
from playwright.sync_api import expect

from tests.support.browser import App, wait_until_drawn
from tests.support.labelling import Annotator, history, stored, to_label
from tests.support.projects import fallible, with_picks
from tests.support.scripted_server import ScriptedServer
from verbicl_core.predictors.student import StudentSettings
from verbicl_core.records import ModelSettings
from verbicl_core.store import suggestions
from verbicl_core.store.jobs import take
from verbicl_core.workflow.jobs import worker_lock
from verbicl_core.workflow.label.annotations import Save, add_name, save_label
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.label.queue import read_queue
from verbicl_core.workflow.label.suggestions import suggest_by_model
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.worker import run_job

# In the app's process, a save waits for the queue to be read, and that reading waits for the save to end.
OVERLAP = """
import threading, time
from verbicl_core.workflow.label import annotations, queue

saving, read = threading.Event(), threading.Event()

def save_label(*args, save=annotations.save_label, **more):
    saving.set()
    read.wait(2)
    return save(*args, **more)

def read_queue(*args, read_it=queue.read_queue):
    found = read_it(*args)
    if saving.is_set():
        read.set()
        time.sleep(0.2)
    return found

annotations.save_label, queue.read_queue = save_label, read_queue
"""


def classes(folder, count, spares=0):
    return to_label(folder, "classify", [f"text {n}" for n in range(count)], ["pos", "neg"], spares=spares)


def test_a_burst_of_saves_all_arrive_and_the_queue_keeps_up(app, page):
    me = Annotator(page, app, classes(app.home, 45))
    for number in range(20):
        me.press("12"[number % 2])
        page.wait_for_timeout(30)
    assert me.saved() == {str(number): ["pos", "neg"][number % 2] for number in range(20)}
    assert len(history(me.project)) == 20
    for number in range(21, 46):
        me.is_at(number)
        me.press("1")
    assert len(me.saved()) == 45
    expect(page.locator(".ending")).to_contain_text("All 45 texts are labelled")
    page.keyboard.type(",funsure\n1")
    me.click("See 1 flagged")
    expect(page.locator("tbody .text-cell")).to_have_text(["text 44"])
    page.goto(app.url("label", me.project) + "&text=3")
    me.is_at(3)


def test_actions_that_are_sent_again_while_the_first_delivery_waits_are_applied_once(app, page):
    project = to_label(app.home, "entities", ["Ada met the Red Cross team", "no"])
    with page.expect_websocket(lambda socket: "_stcore" in socket.url) as opened:
        me = Annotator(page, app, project)
    with project.write():
        page.keyboard.type("PER\n/ORG\n\n")
        me.press("ArrowRight", "1", "Enter")
        for _ in range(2):
            opened.value.wait_for_event("framesent", lambda frame: b"ORG" in frame)
    assert me.saved() == {"0": [{"start": 0, "end": 3, "type": "PER", "text": "Ada"}]}
    assert project.task.allowed("labels") == ["PER", "ORG"]


def test_a_text_stays_closed_when_the_page_is_read_in_the_middle_of_its_save(tmp_path, page, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(OVERLAP)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    project = classes(tmp_path, 1)
    with App(tmp_path) as app:
        me = Annotator(page, app, project)
        me.press("1")
        assert me.saved() == {"0": "pos"}
        assert page.locator(".ending").is_visible()


def test_saves_and_drafts_outlive_a_restart_and_a_reload(tmp_path, page):
    project = to_label(tmp_path, "entities", ["Oslo", "Lima", "Bern", "Graz or Linz"], ["LOC", "ORG"])
    with App(tmp_path) as app:
        me = Annotator(page, app, project)
        me.press("Home", "1", "Enter")
        me.saved()
        app.kill()
        me.press("Home", "1", "Enter", "n", "PageUp", "PageUp", "Home", "2", "Enter")
        expect(page.locator(".saving")).to_have_text("3 unsaved")
        page.keyboard.type("fis")
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        page.keyboard.type(" Linz sure?")
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(page.locator(".comment")).to_have_value("is Linz sure?")
        me.press("Enter")
        app.start()
        types = {each: [span["type"] for span in label] for each, label in me.saved().items()}
        assert types == {"0": ["LOC"], "1": ["ORG"], "2": []}

        app.kill()
        me.press("PageUp", "Home", "1", "Enter", "End", "1")
        page.goto("about:blank")
        app.start()
        me = Annotator(page, app, project)
        expect(page.locator(".found .row")).to_contain_text("Linz")
        me.press("Enter")
        saved = me.saved()
        assert [saved[each][0]["text"] for each in "0123"] == ["Oslo", "Lima", "Bern", "Linz"]


def test_a_stale_tab_is_told_and_keeps_what_it_typed(app, page):
    me = Annotator(page, app, to_label(app.home, "parse", ["one", "two"]))
    page.keyboard.type("mine(x)")
    save_label(me.project, Save("elsewhere", "0", "theirs(x)"))
    me.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Text 1: This label was changed elsewhere")
    page.reload()
    me.click("Open my version")
    expect(page.get_by_label("Logical form")).to_have_value("mine(x)")
    assert stored(me.project) == {"0": "theirs(x)"}
    me.click("Save and next")
    assert me.saved() == {"0": "mine(x)"}


def test_enter_is_the_other_look_that_a_new_name_asked_for(app, page):
    project = classes(app.home, 2)
    for each in "01":
        save_label(project, Save(each, each, "pos"))
    add_name(project, "labels", "mixed")
    page.goto(app.url("label", project))
    page.get_by_role("button", name="See 2 flagged").click()
    page.get_by_role("button", name="Open text 1").click()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Clear 1 flag from name changes").click()
    expect(page.get_by_role("button", name="Flagged 0")).to_be_visible()
    assert len(history(project)) == 2


def test_skip_flag_and_settling_a_dispute_from_the_table(app, page):
    project = classes(app.home, 5, spares=1)
    for author, label in (("u1", "pos"), ("u2", "neg")):
        save_label(Project(project.path, author), Save(author, "3", label))
    me = Annotator(page, app, project)

    def skipped():
        me.saved()
        return [entry.skipped for entry in read_queue(project).entries]

    me.click("Skip")
    me.is_at(2)
    assert skipped() == [True, False, False, False, False]
    me.press("Control+z")
    me.is_at(1)
    assert skipped() == [False] * 4

    page.keyboard.type("fsarcasm?\n1")
    me.saved()
    page.keyboard.type("lSARC")
    expect(page.locator("tbody td")).to_have_text(
        ["1", "0", "text 0", "pos", "typed", project.author, f"{project.author}: sarcasm?"]
    )
    me.press("Enter")
    me.click("Clear flag")
    me.click("All labels")
    page.get_by_label("Search the labels").fill("")
    me.click("Disputed 1")
    expect(page.locator("tbody td")).to_have_text(["4", "3", "text 3", "pos / neg", "disputed", "u1, u2", ""])
    assert me.accessibility_faults() == []
    page.get_by_text("text 3").click()
    expect(page.locator(".notices")).to_contain_text("People disagree")
    me.press("1")
    expect(me.button("Disputed 0")).to_be_visible()
    expect(me.button("Flagged 0")).to_be_visible()
    assert me.saved() == {"0": "pos", "3": "pos"}


@pytest.fixture
def unrefreshed(app):
    """A project whose refreshes wait for the test, since a worker would have to load torch afresh."""
    project = with_picks(app.home, "reviews", 12)
    with worker_lock(project.path, "background"):
        yield project


def test_a_suggestion_is_marked_and_recorded_and_gold_is_revealed_on_request(app, page, unrefreshed):
    project = unrefreshed
    with ScriptedServer(fallible("reviews")) as server:
        project.configure(suggestions=True, model=ModelSettings("scripted", server.url))
        suggest_by_model(project)
    suggested = read_queue(project).entries[0].suggestion
    me = Annotator(page, app, project)
    expect(page.locator(".notices")).to_contain_text("This is a suggestion")
    me.click("neutral")
    me.click("Reveal gold")
    expect(page.locator(".badge")).to_have_text("Revealed gold")
    me.press("Enter")
    me.is_at(3)
    me.saved()
    first, second = history(project)
    assert (first.label, first.suggestion, second.source) == ("neutral", suggested, "revealed")
    assert suggested and first.seconds > 0
    assert read_queue(project).seconds_each == first.seconds


def test_the_student_suggests_without_changing_an_open_editor_and_draws_its_curve(app, page, unrefreshed):
    project = unrefreshed
    project.configure(student=StudentSettings("quick", encoder="sentence-transformers/all-MiniLM-L6-v2"))
    reveal(project, [entry.example.id for entry in read_queue(project).entries[4:]])
    me, notices = Annotator(page, app, project), page.locator(".notices")
    page.get_by_role("button", name="Suggestions").click()
    page.get_by_text("Suggest a label for each text").click()
    expect(page.get_by_text("Starting the student")).to_be_visible()
    with project.write() as db:
        job = take(db, "background")
    run_job(project.path, job)
    expect(me.button("Use suggestion")).to_be_visible()
    expect(notices).to_be_empty()
    me.click("Use suggestion")
    expect(notices).to_contain_text("This is a suggestion")
    wait_until_drawn(page)

    # Another refresh takes this example's suggestion away, and changes the next one's.
    first, second, *_ = read_queue(project).entries
    with project.write() as db:
        suggestions.replace_all(db, {second.example.id: "neutral"}, 0)
    page.get_by_role("button", name="Learning curve").click()
    expect(curve := page.get_by_text("at 8 labels (likely range")).to_be_visible()
    wait_until_drawn(page)
    page.keyboard.press("Escape")
    expect(curve).to_be_hidden()
    wait_until_drawn(page)
    expect(notices).to_contain_text("This is a suggestion")
    me.click("Save and next")
    me.is_at(2)
    me.press("Enter")
    me.is_at(3)
    me.saved()
    assert [(row.label, row.suggestion) for row in history(project)[-2:]] == [
        (first.suggestion,) * 2,
        ("neutral",) * 2,
    ]
