"""Unsaved guidelines, hasty clicks, and a tab whose project changes under it."""

from playwright.sync_api import expect

from tests.support.browser import OWNER
from tests.support.labelling import to_label
from verbicl_core.workflow.projects.home import Home


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_task_editor(app, page):
    project = to_label(app.home, "classify", ["one", "two"], ["pos", "neg", "odd"])
    page.goto(app.url("data", project))
    page.get_by_role("tab", name="Labels and guidelines").click()
    return project


def test_typed_guidelines_are_plainly_pending_and_a_double_click_merges_nothing(app, page):
    project = open_task_editor(app, page)
    page.get_by_role("textbox", name="Guidelines").fill("Be kind.")
    page.get_by_role("link", name="Team").click()
    expect(page.get_by_text("are not saved yet, so nothing uses them")).to_be_visible()
    expect(page.get_by_role("link", name="Data")).to_contain_text("not saved")
    button(page, "Show them").click()
    button(page, "Discard").click()
    button(page, "Undo discard").click()
    expect(page.get_by_role("textbox", name="Guidelines")).to_have_value("Be kind.")
    page.get_by_role("link", name="Team").click()
    button(page, "Save them").click()
    expect(button(page, "Save them")).to_be_hidden()
    assert project.task.spec.guidelines == "Be kind."

    page.get_by_role("link", name="Data").click()
    page.get_by_role("tab", name="Labels and guidelines").click()
    page.get_by_label("Name of label 3").fill("neg")
    button(page, "Save changes").click()
    expect(page.get_by_text("A merge cannot be undone.")).to_be_visible()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_role("tab", name="Overview").click()
    expect(page.get_by_text("are not saved yet")).to_be_visible()
    assert project.task.allowed() == ["pos", "neg", "odd"]


def test_a_tab_follows_a_renamed_project_and_offers_to_restore_a_deleted_one(app, page):
    home, guidelines = Home(app.home, OWNER), page.get_by_role("textbox", name="Guidelines")
    project = home.open(open_task_editor(app, page).path)
    expect(guidelines).to_be_visible()
    other = page.context.new_page()
    other.goto(app.url())

    def choose_more():
        key = project.path.name.encode().hex()
        other.locator(f".st-key-more_{key}").get_by_role("button", name="More").click()

    choose_more()
    other.get_by_role("textbox", name="Name", exact=True).fill("A better name")
    button(other, "Rename").click()
    expect(other.locator(".v-card b").get_by_text("A better name")).to_be_visible()
    guidelines.fill("Typed after the renaming.")
    expect(page.locator(".v-project b")).to_have_text("A better name")
    expect(page.get_by_text("Not saved yet.")).to_be_visible()
    project = home.open(app.home / "A better name.verbicl")

    choose_more()
    button(other, "Delete").click()
    expect(other.get_by_role("tab", name="Deleted projects")).to_be_visible()
    guidelines.fill("Typed too late.")
    expect(page.get_by_text("“A better name” was deleted")).to_be_visible()
    button(page, "Restore it").click()
    expect(guidelines).to_have_value("Typed after the renaming.")


def test_two_clicks_on_a_sample_make_one_project(app, page):
    before = set(app.home.glob("*.verbicl"))
    page.goto(app.url())
    trying = page.locator(".st-key-sample_commands").get_by_role("button", name="Try it")
    trying.dblclick()
    expect(page.get_by_role("heading", name="Select", exact=True)).to_be_visible()
    assert len(set(app.home.glob("*.verbicl")) - before) == 1


def test_a_second_click_that_arrives_after_the_project_has_opened_makes_no_other(app, page):
    sent = []

    def record(socket):
        server = socket.connect_to_server()
        socket.on_message(lambda message: (sent.append((server, message)), server.send(message)))

    before = set(app.home.glob("*.verbicl"))
    page.route_web_socket("**/_stcore/stream", record)
    page.goto(app.url())
    page.locator(".st-key-sample_commands").get_by_role("button", name="Try it").click()
    expect(page.get_by_role("heading", name="Select", exact=True)).to_be_visible()
    page.get_by_role("link", name="Data").click()
    expect(page.get_by_role("heading", name="Data", exact=True)).to_be_visible()
    server, click = next(each for each in sent if b"try_commands" in each[1])
    server.send(click)
    expect(page.get_by_role("heading", name="Select", exact=True)).to_be_visible()
    assert len(set(app.home.glob("*.verbicl")) - before) == 1
