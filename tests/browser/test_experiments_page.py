from threading import Event

from playwright.sync_api import expect

from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.workflow.experiments.cells import list_experiments
from verbicl_core.workflow.project import Project


def choose(page, box, value):
    page.get_by_role("combobox", name=box).fill(value)
    page.get_by_role("option", name=value, exact=True).click()
    page.keyboard.press("Escape")


def test_a_project_without_gold_is_told_what_it_needs(app, page):
    page.goto(app.url("experiments", Project.create(app.home / "no-gold.verbicl", "parse")))
    expect(page.get_by_text("the pool has none")).to_be_visible()
    expect(page.get_by_role("button", name="Import data")).to_be_visible()


def test_a_grid_shows_its_cost_and_partial_results_and_resumes_after_a_cancel(app, page):
    script, go_on = fallible("commands"), Event()

    def answer(prompt):
        if "### Case" in prompt:
            go_on.wait(120)
        return script(prompt)

    with ScriptedServer(answer) as server:
        project = with_labels(app.home, "commands", server=server)
        page.goto(app.url("experiments", project))
        expect(page.get_by_text("24 of 24 cells to run")).to_be_visible()
        choose(page, "Selectors", "Random")
        expect(page.get_by_text("12 of 12 cells to run")).to_be_visible()
        choose(page, "Seeds", "0")
        expect(page.get_by_text("4 of 4 cells to run")).to_be_visible()
        page.get_by_label("Test texts").fill("3")
        page.keyboard.press("Enter")
        expect(page.get_by_text("on 3 test texts")).to_be_visible()
        assert not server.calls

        page.get_by_role("button", name="Run experiment").click()
        expect(page.locator("td", has_text="1 done")).to_have_count(1)
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_text("Stopping")).to_be_visible()
        go_on.set()
        with page.expect_download() as download:
            page.get_by_role("button", name="Markdown").click()
        assert "1 waiting" in download.value.path().read_text(encoding="utf-8")
        page.get_by_role("button", name="Resume").click()
        expect(page.locator("td", has_text="1 done")).to_have_count(4)
        page.get_by_role("tab", name="Curves").click()
        expect(page.locator(".legendtext")).to_have_text(["No feedback", "Notes"])
        expect(page.get_by_label("Test texts")).to_have_value("3")
        expect(page.get_by_text("Every cell is finished")).to_be_visible()
    assert len(server.prompts) == len(set(server.prompts))
    assert len(list_experiments(project)) == 1
