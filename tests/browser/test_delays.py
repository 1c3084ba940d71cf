"""A slow connection or a slow write must lose no edit, and make none twice."""

import re

from playwright.sync_api import expect

from tests.support.browser import SlowLine, wait_until_drawn
from tests.support.labelling import Annotator, stored, to_label
from verbicl_core.workflow.data.task_edits import load_draft
from verbicl_core.workflow.jobs import worker_lock


def test_names_are_added_once(app, page):
    project, line = to_label(app.home, "classify", ["one"], ["pos"]), SlowLine(page)
    page.goto(app.url("data", project))
    page.get_by_role("tab", name="Labels and guidelines").click()
    field = page.get_by_role("textbox", name="Add labels")
    field.fill("neg")
    wait_until_drawn(page)
    line.unseen(lambda: field.press("Enter"), page.get_by_role("tab", name="Overview").click)
    assert [term.name for term in load_draft(project).added["labels"]] == ["neg"]


def test_save_has_the_edit_that_was_still_being_stored(app, page):
    project = to_label(app.home, "classify", ["one"], ["pos"])
    page.goto(app.url("data", project))
    page.get_by_role("tab", name="Labels and guidelines").click()
    page.get_by_label("Name of label 1").fill("good")
    page.get_by_role("button", name="Save changes").hover()
    with project.write():
        page.keyboard.press("Enter")
        page.wait_for_timeout(500)
        page.mouse.down()
        page.mouse.up()
        page.wait_for_timeout(500)
    expect(page.get_by_text(re.compile("^Saved"))).to_be_visible()
    assert project.task.allowed() == ["good"]


def test_suggestions_stay_on_when_their_menu_is_closed(app, page):
    project, line = to_label(app.home, "classify", ["one", "two"], ["pos", "neg"]), SlowLine(page)
    project.configure(suggestions=True)
    with worker_lock(project.path, "background"):
        me, menu = Annotator(page, app, project), page.get_by_role("button", name="Suggestions")
        menu.click()
        expect(page.get_by_text("Suggest a label for each text")).to_be_visible()
        wait_until_drawn(page)
        line.unseen(lambda: me.press("Escape"), lambda: me.click("pos"))
        assert me.saved() == {"0": "pos"}
    assert project.settings.suggestions


def test_a_save_that_is_sent_again_does_not_undo_a_click_that_leaves_the_page(app, page):
    project, line = to_label(app.home, "classify", ["one", "two"], ["pos", "neg"], spares=1), SlowLine(page)
    me, onward = Annotator(page, app, project), page.get_by_role("button", name="Predict the rest")
    me.press("1")
    me.saved()
    wait_until_drawn(page)
    line.unseen(lambda: me.press(",", "2"), onward.click, lambda: None)
    expect(page.get_by_role("heading", name="Predict", exact=True)).to_be_visible()
    wait_until_drawn(page)
    assert "/predict" in page.url and stored(project) == {"0": "neg"}
