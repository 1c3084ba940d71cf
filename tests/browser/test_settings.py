from playwright.sync_api import expect

from tests.support.children import until
from tests.support.dialects import Mistral
from tests.support.projects import with_labels
from tests.support.scripted_server import ScriptedServer


def test_a_listed_model_is_picked_and_a_decimal_comma_is_not_dropped(app, page):
    with ScriptedServer(str.upper, dialect=Mistral()) as server:
        project = with_labels(app.home, "reviews", server=server)
        page.goto(app.url("settings", project))
        page.get_by_role("button", name="List models").click()
        page.get_by_role("combobox", name="Models on this server").click()
    page.get_by_role("option", name="mistral-small-latest").click()
    expect(page.get_by_role("textbox", name="Model", exact=True)).to_have_value("mistral-small-latest")
    page.get_by_label("Spending cap for each job").last.press_sequentially("0,50")
    page.get_by_text("Advanced").click()
    page.get_by_text("Quick", exact=True).click()
    page.get_by_role("button", name="Save settings").click()
    until(lambda: project.settings.cap)
    assert (project.settings.cap, project.settings.model.name) == (0.5, "mistral-small-latest")
    until(lambda: project.settings.student.effort == "quick")
