from playwright.sync_api import expect

from tests.support.browser import App, upload_own_file, wait_until_drawn
from tests.support.labelling import Annotator, history
from tests.support.projects import fallible
from tests.support.scripted_server import ScriptedServer
from verbicl_core.paths import DATA
from verbicl_core.workflow.notes.review import list_cards
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.scoring import score


def test_from_an_empty_home_through_all_six_steps(page, tmp_path):
    def press(name):
        wait_until_drawn(page)
        page.get_by_role("button", name=name).first.click()

    def visit(name):
        page.get_by_test_id("stSidebar").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()

    def enter(label, value):
        page.get_by_label(label, exact=True).fill(value)
        page.keyboard.press("Enter")

    with App(tmp_path / "home") as app, ScriptedServer(fallible()) as server:
        page.goto(app.url())
        upload_own_file(page, DATA / "samples/repairs/pool.jsonl")
        page.get_by_text("Hidden gold").click()
        press("Create project")
        expect(page.locator(".place b")).to_have_text("Text 1")
        visit("Data")
        page.get_by_role("tab", name="Add a file").click()
        uploader = page.get_by_role("tabpanel").locator("input[type=file]").first
        uploader.set_input_files(DATA / "samples/repairs/test.jsonl")
        page.get_by_role("radiogroup").get_by_text("The test set").click()
        press("Import")
        expect(page.get_by_text("No text is in both the pool and the test set.")).to_be_visible()
        [path] = app.home.glob("*.verbicl")
        project = Project(path)

        visit("Settings")
        page.get_by_role("combobox", name="Where it runs").click()
        page.get_by_role("option", name="Ollama").click()
        enter("Server address", server.url)
        expect(page.get_by_text("Not saved yet")).to_be_visible()
        press("Test connection")
        expect(page.get_by_text("answered in")).to_be_visible()
        press("Save settings")
        expect(page.get_by_text("All saved")).to_be_visible()

        visit("Select")
        page.get_by_text("Advanced").click()
        page.get_by_text("Start again").click()
        enter("Texts to label", "8")
        press("Pick texts")
        expect(page.get_by_text("Coverage with 8 picks")).to_be_visible()
        expect(page.locator(".v-rows mark").first).to_be_visible()

        annotator = Annotator(page, app, project)
        annotator.press("1")
        annotator.drag(0, 2)
        annotator.press("Enter")
        expect(page.get_by_test_id("stSidebar")).to_contain_text("1 of 8")
        press("Reveal all gold")
        press("Reveal 7 labels")
        expect(page.get_by_test_id("stSidebar")).to_contain_text("8 of 8")
        assert [row.source for row in history(project)] == ["typed"] + ["revealed"] * 7

        visit("Notes")
        press("Write notes")
        notes_link = page.get_by_test_id("stSidebar").get_by_role("link", name="Notes")
        expect(notes_link).to_contain_text("0 of")
        press("Accept all")
        count = len(list_cards(project))
        expect(notes_link).to_contain_text(f"{count} of {count}")

        visit("Predict")
        expect(page.get_by_test_id("stMetric").first).to_contain_text("48")  # with the trial on 8 labels
        press("Start predicting")
        press("See results")
        expect(page.get_by_text(f"{score(project).value:.1%}").first).to_be_visible()
        expect(page.locator(".barlayer .point").first).to_be_visible()
    assert any("\nNotes:\n- Beware" in prompt for prompt in server.prompts)
