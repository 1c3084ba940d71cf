"""Filling in a form by keyboard, mouse and touch, and building its schema."""

import json

from playwright.sync_api import expect

from tests.browser.test_label_touch import Finger, middle
from tests.support.browser import wait_until_drawn
from tests.support.data import file_of
from tests.support.labelling import Annotator, to_label
from verbicl_core.workflow.projects.datasets import sample_named

BOOKINGS = sample_named("bookings").spec
EMPTY = {
    "city": None,
    "check_in": None,
    "nights": None,
    "rooms": [],
    "budget": None,
    "pets": None,
    "extras": [],
}


def bookings(app, *texts):
    project = to_label(app.home, "fields", texts)
    project.configure(spec=BOOKINGS)
    return project


def place(*path, start, end):
    return {"path": list(path), "start": start, "end": end}


def test_by_keyboard_alone(app, page):
    project = bookings(app, "Two nights in Oslo, no pets", "🙂 New York, please", "Thank you")
    annotator = Annotator(page, app, project)

    def fill(first, *later):
        page.keyboard.type(first)
        for words in later:
            annotator.press("Tab")
            page.keyboard.type(words)

    expect(page.get_by_role("textbox", name="city")).to_be_focused()
    fill("Oslo", "4 May 2027", "lots")
    annotator.press("Enter")
    expect(page.locator(".hint")).to_have_text("“nights” must be a whole number.")
    annotator.press("Control+a")
    fill("two", "d", "2", "", "", "1,200.50", "n", "1l")
    assert annotator.accessibility_faults() == []
    annotator.press("Enter")

    annotator.is_at(2)
    annotator.press("Escape", "ArrowRight", "ArrowRight", "Shift+ArrowRight", "Space", "Enter")
    annotator.is_at(3)
    annotator.press("Enter")
    expect(page.locator(".hint")).to_contain_text("No field is filled")
    annotator.press("Escape", "n")
    typed = {"city": "Oslo", "check_in": "2027-05-04", "nights": 2, "rooms": [{"kind": "double", "count": 2}]}
    assert annotator.saved() == {
        "0": typed | {"budget": 1200.5, "pets": False, "extras": ["breakfast", "late checkout"]},
        "1": EMPTY | {"city": "New York", "_places": [place("city", start=2, end=10)]},
        "2": EMPTY,
    }


def test_a_drag_fills_the_focused_field_and_keeps_its_place(app, page):
    text = "Oslo office here: a twin and 3 double rooms in Oslo on 4 May 2027"
    annotator = Annotator(page, app, bookings(app, text, "Thank you"))
    annotator.drag(47, 51)
    page.get_by_role("textbox", name="nights").click()
    annotator.mark("office")
    expect(page.locator(".hint")).to_contain_text("“office” is not a whole number")
    page.get_by_role("textbox", name="check_in").click()
    annotator.mark("4 May 2027")
    annotator.click("rooms")
    annotator.mark("twin")
    annotator.click("rooms")
    annotator.mark("double")
    annotator.mark("3")
    annotator.click("Remove rooms 1")
    page.get_by_role("checkbox", name="pets: yes").dblclick()
    page.get_by_role("checkbox", name="extras: cot").click()
    annotator.press("Control+z")
    expect(page.locator(".passage .tag")).to_have_count(4)
    annotator.click("Save and next")
    filled = {
        "city": "Oslo",
        "check_in": "2027-05-04",
        "rooms": [{"kind": "double", "count": 3}],
        "pets": True,
    }
    places = [
        place("city", start=47, end=51),
        place("check_in", start=55, end=65),
        place("rooms", 0, "kind", start=31, end=37),
        place("rooms", 0, "count", start=29, end=30),
    ]
    assert annotator.saved() == {"0": EMPTY | filled | {"_places": places}}


def test_by_touch(app, browser):
    with browser.new_context(
        viewport={"width": 820, "height": 1180}, has_touch=True, is_mobile=True
    ) as tablet:
        page = tablet.new_page()
        annotator, finger = (
            Annotator(page, app, bookings(app, "Two nights in New York", "Thanks")),
            Finger(page),
        )
        finger.drag(*annotator.ends(14, 22))
        finger.tap(middle(annotator.button("nights")))
        expect(page.locator(".cell.current input")).to_have_attribute("aria-label", "nights")
        expect(page.get_by_role("textbox", name="nights")).not_to_be_focused()
        finger.tap(annotator.ends(0, 3)[0])
        finger.tap(middle(page.get_by_role("checkbox", name="pets: no")))
        finger.tap(middle(annotator.button("Save and next")))
        annotator.is_at(2)
        assert annotator.saved()["0"].items() >= {"city": "New York", "nights": 2, "pets": False}.items()


def test_a_schema_is_built_in_the_form_or_taken_from_a_file(app, page, tmp_path):
    project = to_label(app.home, "fields", ["A big pizza"])
    page.goto(app.url("data", project))

    def enter(name, words):
        page.get_by_role("textbox", name=name, exact=True).fill(words)
        page.keyboard.press("Enter")

    def save(step):
        expect(page.get_by_text(step)).to_be_visible()
        page.get_by_role("button", name="Save changes").click()
        expect(page.get_by_role("button", name="Discard", exact=True)).to_be_disabled()
        wait_until_drawn(page)

    enter("Add labels", "dish, size")
    page.get_by_role("combobox", name="Type of label 2").click()
    page.get_by_role("option", name="One choice").click()
    enter("Choices of label 2", 'small, "big, really"')
    save('Add "dish", "size".')
    assert project.task.types["size"].choices == ("small", "big, really")

    upload = page.get_by_role("tabpanel").locator("input[type=file]").first
    upload.set_input_files(file_of(tmp_path, json.dumps({"properties": {"dish": {"oneOf": []}}}), "bad.json"))
    expect(page.get_by_text('The field "dish" uses "oneOf"')).to_be_visible()
    upload.set_input_files(
        file_of(tmp_path, json.dumps({"properties": {"dish": {"type": "integer"}}}), "new.json")
    )
    save('Remove "size". Make "dish" a whole number.')
    assert {name: each.kind for name, each in project.task.types.items()} == {"dish": "integer"}
