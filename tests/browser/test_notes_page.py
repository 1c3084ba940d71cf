"""Reviewing notes in a real browser, checked against what the project file then holds."""

import csv

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import serious_faults
from tests.support.labelling import history
from tests.support.projects import with_labels
from tests.support.reviewing import APART, Habitual, heeding, relabel, with_habits
from tests.support.scripted_server import ScriptedServer
from verbicl_core.workflow.notes import review, writer
from verbicl_core.workflow.notes.review import Review, get_note, list_notes
from verbicl_core.workflow.predict.predictors import build_predictor

HOSTILE = '<img src="http://127.0.0.1:1/x" onerror="throw Error(1)"> ![x](http://127.0.0.1:1/y) $4 and $9 _a_'


@pytest.fixture
def server():
    with ScriptedServer(heeding()) as running:
        yield running


@pytest.fixture
def project(app, server):
    project = with_labels(app.home, count=14, server=server)
    writer.make_notes(project, preset="paper")
    return project


def open_notes(page, app, project):
    page.goto(app.url("notes", project))
    expect(card(page)).to_be_visible()


def card(page):
    return page.get_by_role("region", name="The note at hand")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def show_tools(page):
    expect(page.get_by_role("button", name="Concrete")).to_have_count(0)
    page.get_by_role("button", name="Advanced").click()
    page.get_by_text("Show tools to grade").click()
    expect(page.get_by_role("button", name="Concrete")).to_be_attached()
    page.keyboard.press("Escape")
    expect(page.get_by_text("Show tools to grade")).to_be_hidden()


def stored(page, project):
    expect(page.get_by_text("All saved")).to_be_visible()
    return list_notes(project)


def test_review_by_keyboard_alone(page, app, project):
    open_notes(page, app, project)
    page.keyboard.type("1are")
    page.keyboard.type(" Or a crack.")
    page.reload()
    expect(card(page).get_by_role("textbox")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.type("aujk")
    first, second, third, fourth, *_ = stored(page, project)
    assert (first.state, first.grade, second.state) == ("accepted", "concrete", "rejected")
    assert (third.state, third.text) == ("edited", f"{third.original} Or a crack.")
    assert (fourth.state, [event.action for event in fourth.events]) == ("pending", ["accept", "undo"])
    expect(card(page)).to_contain_text(f"History of note {fourth.id},")

    # The burst, with a reload before all of it can have been confirmed.
    waiting = sum(note.state == "pending" for note in list_notes(project))
    assert waiting >= 20
    page.keyboard.type("ar" * 10, delay=30)
    page.reload()
    assert [note.state for note in stored(page, project)[3:23]] == ["accepted", "rejected"] * 10


def test_from_writing_to_the_download_by_mouse(page, app, server):
    project = with_labels(app.home, server=server)
    page.goto(app.url("notes", project))
    page.get_by_role("button", name="Advanced").click()
    page.get_by_text("One note for each mistake").click()
    page.keyboard.press("Escape")
    expect(page.get_by_text("writes a note on each mistake.")).to_be_visible()
    page.get_by_role("button", name="Write notes").click()
    expect(page.get_by_text("of 8 labelled texts wrong")).to_be_visible()
    first, second, *_ = list_notes(project)
    marked = [item.text for item in (first.mistake.gold, first.mistake.predicted) if item]
    expect(card(page).locator("mark.this")).to_contain_text(marked)

    press(page, "Ask for a rewrite")
    press(page, "Rewrite the note")
    expect(card(page).locator(".note")).to_contain_text("Better:")
    press(page, "Edit")
    card(page).get_by_role("textbox").fill("Heed this.")
    press(page, "Save and accept")
    press(page, "Reject")
    page.get_by_role("option", name="Heed this.").click()
    show_tools(page)
    press(page, "Check this note")
    expect(card(page)).to_contain_text("Fixed.")
    press(page, "Accept all")
    one, two, *rest = stored(page, project)
    assert (one.text, one.state, one.fixes, two.state) == ("Heed this.", "edited", True, "rejected")
    assert {(note.state, note.events[-1].bulk) for note in rest} == {("accepted", True)}
    press(page, "Undo")
    assert [note.state for note in stored(page, project)] == ["edited", "rejected", *["pending"] * len(rest)]

    page.get_by_role("searchbox").fill(rest[-1].example.text)
    page.get_by_role("button", name="Reject shown").click()
    rejected = [note.id for note in stored(page, project) if note.state == "rejected"]
    assert rejected == [second.id, *(note.id for note in rest if note.example == rest[-1].example)]

    page.get_by_role("button", name="Advanced").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="History").click()
    steps = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    actions = [step["action"] for step in steps if step["note_id"] == str(first.id)]
    assert actions == ["write", "rewrite", "edit", "check"]


def test_an_old_tab_overwrites_nothing_and_hostile_text_stays_text(page, app, project):
    first, *_, last = list_notes(project)
    relabel(project, last.example.id, [])
    open_notes(page, app, project)
    review.apply_reviews(project, [Review(first.id, "edit", HOSTILE)])
    page.keyboard.type("e Mine.\n")
    expect(page.get_by_role("alert")).to_contain_text(f"{first.text} Mine.")
    assert get_note(project, first.id).text == HOSTILE
    expect(page.locator(".review .status")).to_contain_text("1 not saved")
    press(page, "Dismiss")

    page.get_by_role("option", name="<img").click()
    page.keyboard.type("n")
    card(page).get_by_role("textbox").fill(f"Own {HOSTILE}")
    page.keyboard.press("Enter")
    [own] = [note for note in stored(page, project) if note.origin == "person"]
    assert (own.text, own.mistake, own.state) == (f"Own {HOSTILE}", first.mistake, "accepted")
    card(page).get_by_text("History of note").click()
    expect(card(page).get_by_text(HOSTILE, exact=True)).to_have_count(2)
    assert page.locator(".review img").count() == 0
    assert serious_faults(page) == []

    page.get_by_role("button", name="Out of date").click()
    expect(card(page)).to_contain_text("The label has changed")
    page.keyboard.type("a")
    stored(page, project)
    assert next(n.state for n in list_notes(project) if n.example == last.example) == "accepted"


def test_fixing_the_label_makes_its_notes_stale_and_the_keys_are_quiet_meanwhile(page, app, project):
    first = list_notes(project)[0]
    open_notes(page, app, project)
    press(page, "Correct the label")
    nothing = page.get_by_role("dialog").get_by_role("button", name="No entities")
    expect(nothing).to_be_visible()
    page.keyboard.type("ar")
    nothing.click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(card(page)).to_contain_text("The label has changed")
    page.keyboard.type("r")
    notes = stored(page, project)
    assert (notes[0].current_label, notes[0].state, notes[1].state) == ([], "rejected", "stale")
    assert [note.id for note in notes if note.events] == [first.id]
    press(page, "Accept all")
    stale = sum(note.state == "stale" for note in notes)
    press(page, f"See the other {stale} cards")
    expect(page.get_by_role("listbox", name="Notes").get_by_role("option")).to_have_count(stale)


def test_the_single_editor_saves_a_ruling_by_keyboard_and_closes_without_saving(page, app, project):
    first = list_notes(project)[0]
    open_notes(page, app, project)
    marks = page.get_by_role("dialog").locator(".found .row")
    for last_key in ("Escape", "Enter"):
        page.keyboard.press("l")
        expect(marks).to_have_count(len(first.label))
        expect(page.locator(".bench")).to_be_focused()
        page.keyboard.type("mx")
        expect(marks).to_have_count(len(first.label) - 1)
        if last_key == "Escape":
            page.keyboard.press("Control+z")
        page.keyboard.press(last_key)
        expect(page.get_by_role("dialog")).to_have_count(0)
    expect(card(page)).to_contain_text("The label has changed")
    _, ruling = [row for row in history(project) if row.example_id == first.example.id]
    assert (ruling.label, ruling.source) == (first.label[1:], "adjudicated")


def test_a_note_of_ones_own_outlives_its_dialog_with_its_example(page, app):
    project = with_labels(app.home, count=3)
    last = build_predictor(project).demonstrations[-1].example
    dialog, box = page.get_by_role("dialog"), page.get_by_role("textbox", name="Your note")

    def open_dialog():
        page.get_by_role("button", name="Add a note").click()
        expect(box).to_be_visible()

    page.goto(app.url("notes", project))
    open_dialog()
    dialog.get_by_role("combobox").click()
    page.get_by_role("option").last.click()
    expect(dialog.locator(".v-text")).to_contain_text(last.text[:4])
    box.press_sequentially("Mark rooms carefully.")
    box.press("Escape")
    expect(dialog).to_have_count(0)
    page.reload()
    open_dialog()
    expect(box).to_have_value("Mark rooms carefully.")
    page.get_by_role("button", name="Add my note").click()
    expect(dialog).to_have_count(0)
    expect(card(page)).to_contain_text("Mark rooms carefully.")

    open_dialog()
    expect(dialog.get_by_role("status")).to_have_text("")
    expect(box).to_have_value("")
    assert [(note.example.id, note.text) for note in list_notes(project)] == [
        (last.id, "Mark rooms carefully.")
    ]


def test_a_slip_gives_no_verdict_on_an_unread_note_and_loses_no_words(page, app, project):
    open_notes(page, app, project)
    show_tools(page)
    box, status = card(page).get_by_role("textbox"), page.locator(".review .status")

    def hold(key):
        for _ in range(4):
            page.keyboard.down(key)
        page.keyboard.up(key)

    page.get_by_role("button", name="Accept", exact=True).dblclick()
    page.keyboard.press("Space")
    page.get_by_role("button", name="Reject", exact=True).focus()
    hold("Enter")
    page.get_by_role("button", name="Concrete").dblclick()
    page.keyboard.press("Shift+A")
    third = list_notes(project)[2]
    hold("e")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("a rare case")
    expect(box).to_have_value(f"{third.text}\na rare case")

    page.keyboard.press("Escape")
    page.keyboard.press("u")
    press(page, "Next")
    expect(status).to_have_text("1 draft")
    page.get_by_role("group", name="Drafts").get_by_role("button").click()
    hold("Enter")
    page.get_by_role("button", name="Edit", exact=True).dblclick()
    expect(box).to_be_focused()
    notes = stored(page, project)
    assert [note.state for note in notes if note.events] == ["accepted", "rejected", "edited"]
    assert (notes[2].text, notes[2].grade) == (f"{third.text} a rare case", "concrete")


def test_the_page_says_what_the_cards_leave_out(page, app):
    with ScriptedServer(Habitual()) as server:
        page.goto(app.url("notes", with_habits(app.home, server)))
        page.get_by_role("button", name="Write notes").click()
        expect(card(page)).to_be_visible()
    expect(page.get_by_text("Templates worded the new notes")).to_contain_text("1 mistake got no card")


def test_a_reviewer_judges_conventions_by_keyboard_alone(page, app):
    with ScriptedServer(Habitual()) as server:
        server.answer.notes['Leave "old"'] = (
            f'Adjectives describe things, so mark "old boiler" as Equipment. {HOSTILE}'
        )
        project = with_habits(app.home, server)
        project.make_notes()
        open_notes(page, app, project)
        options = page.get_by_role("listbox", name="Notes").get_by_role("option")
        expect(options).to_have_count(2)
        expect(card(page).get_by_role("group", name="Mistakes")).to_contain_text("8 mistakes")
        expect(card(page).get_by_role("group", name="Labels that agree")).to_contain_text(
            'Location "kitchen"'
        )

        # The cost is on the card before anything is asked.
        expect(card(page)).to_contain_text("Up to 16 calls")
        page.keyboard.press("t")
        expect(card(page)).to_contain_text("It fixes 4 mistakes and makes 0")
        page.get_by_role("button", name="Try all cards").press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("Calls, at most")
        page.get_by_role("button", name="Try the notes").press("Enter")
        expect(options.last).to_contain_text("fixes 0, breaks 0")

    # The second card contradicts its label, so accepting all leaves it.
    page.get_by_role("button", name="Accept all").press("Enter")
    stored(page, project)
    assert [card.state for card in project.note_cards()] == ["accepted", "pending"]
    expect(page.get_by_text("Accepted 1 card.")).to_be_visible()
    page.keyboard.type("uj")
    expect(card(page)).to_contain_text('It marks "old boiler" as Equipment, and the label does not.')
    expect(card(page).get_by_role("group", name="Labels that disagree")).to_contain_text("old timer")
    assert page.locator(".review img").count() == 0 and serious_faults(page) == []

    # Open it, reject one note and split off the next, then reword what is left.
    page.keyboard.type("o")
    expect(options).to_have_count(4)
    expect(page.locator(".rows .heading")).to_contain_text("3 mistakes")
    expect(card(page)).to_contain_text("Card 2 of 2, mistake 1 of 3")
    page.keyboard.type("rsko")
    expect(options).to_have_count(3)
    page.keyboard.type("e")
    page.keyboard.press("Control+a")
    page.keyboard.type("Age stays outside.")
    page.reload()
    expect(card(page).get_by_role("textbox")).to_be_focused()
    page.keyboard.press("Enter")
    stored(page, project)
    apart, old, alone = project.note_cards()
    assert [(note.state, note.text == "Age stays outside.") for note in old.notes] == [
        ("rejected", False),
        ("edited", True),
    ]
    assert [(note.state, note.split) for note in alone.notes] == [("pending", True)]

    # Promote the first card, take that back, and promote it again.
    page.keyboard.type("kk")
    wording = APART.replace(": 4 of 4 labels", "")
    for keys, guidelines in (("g\n", f"- {wording}"), ("u", ""), ("g\n", f"- {wording}")):
        page.keyboard.type(keys)
        stored(page, project)
        assert project.task.spec.guidelines == guidelines
    assert {(note.in_use, note.read) for note in project.note_cards()[0].notes} == {(True, True)}
    assert apart.effect.fixes == 4
    page.goto(app.url("label", project))
    page.get_by_role("button", name="Previous text").press("Enter")
    expect(page.locator("section.guide")).to_contain_text(wording)
