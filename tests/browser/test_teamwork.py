"""Two annotators and a reviewer, from a split to a settled dispute."""

from playwright.sync_api import expect

from tests.support.browser import App
from tests.support.labelling import Annotator, stored, to_label
from tests.support.team import with_team
from verbicl_core.records import Row
from verbicl_core.store import batches
from verbicl_core.store.batches import REFERENCE
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.label.queue import read_queue


def test_a_batch_is_split_labelled_blind_and_settled(tmp_path, page):
    texts = ["Bern to Graz, <b>by night</b>", "Oslo and Lima", "Rain in Kiel", "Riga"]
    project = to_label(tmp_path, "entities", texts, ["City", "Port"])
    import_rows(project, [Row("Snow in Graz", "t")], "test")
    _, bo = annotators = with_team(project, "ada", "bo")

    def tab(name):
        page.get_by_role("tab", name=name).click()

    with App(tmp_path, shared=True) as app:
        app.sign_in(page, "rae", "reviewer")
        page.goto(app.url("team", project))
        tab("Progress")
        page.get_by_role("spinbutton", name="Shared texts, %").fill("100")
        page.get_by_role("button", name="Split the work").click()
        expect(page.get_by_text("Shared: 4, each labelled by 2 people")).to_be_visible()
        for each, end in (("0", 4), ("1", 4)):
            save_label(bo, Save(each, each, [{"start": 0, "end": end, "type": "City"}], seconds=4))
        reviewers = page.context.cookies()

        page.context.clear_cookies()
        app.sign_in(page, "ada")
        ada = Annotator(page, app, project)
        ada.is_at(1)
        ada.mark("Bern")
        ada.mark("Graz")
        ada.press("f")
        page.get_by_placeholder("What needs another look?").fill("Is Graz a port?")
        page.reload()
        page.get_by_role("button", name="Add flag").click()
        ada.press("Enter")
        ada.is_at(2)
        ada.press("n")
        ada.saved()
        assert [len(entry.rivals) for entry in read_queue(project).entries] == [2, 2, 0, 0]
        expect(page.get_by_text("People disagree")).to_have_count(0)

        page.context.add_cookies(reviewers)
        page.goto(app.url("label", project))
        expect(page.get_by_text("0 of 2 labelled, 2 to settle")).to_be_visible()
        expect(page.get_by_role("link", name="Team")).to_contain_text("2 to settle")
        page.get_by_role("button", name="1 flag to read").click()
        page.get_by_role("button", name="Open text 1").click()
        page.get_by_role("button", name="Reply").click()
        page.get_by_placeholder("Your reply to ada").fill("No, a city.")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="1 flag to read")).to_be_hidden()
        assert read_queue(annotators[0]).find("0").flag.comment == "Is Graz a port?\nNo, a city."
        page.get_by_role("button", name="Settle 2 disputes").click()
        expect(page.get_by_text("Flagged by ada: Is Graz a port?")).to_be_visible()
        tab("Agreement")
        expect(page.get_by_text("50.0%, with 0 of 2 labels the same")).to_be_visible()
        tab("Disputes")
        expect(page.get_by_text("2 texts to settle")).to_be_visible()
        page.get_by_role("button", name="Take this").first.click()
        page.get_by_role("button", name="Change it").click()
        expect(page.get_by_text("Settled by rae")).to_be_visible()
        page.get_by_role("button", name="Keep this").click()
        expect(page.get_by_text("ID 0 keeps its label")).to_be_visible()
        page.get_by_role("button", name="Take this").first.hover()
        # The second half of a double-click lands on the next dispute's button.
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        expect(page.get_by_text("1 text to settle")).to_be_visible()
        page.get_by_text("Edit the label").click()
        page.get_by_role("button", name="Start from this").first.click()
        page.get_by_role("button", name="Save label").click()
        expect(page.get_by_text("Nothing to settle")).to_be_visible()

        with project.write() as db:
            batches.append(db, REFERENCE, ["t"], "random")
        page.context.clear_cookies()
        app.sign_in(page, "bo")
        for each in "23":
            save_label(bo, Save(each, each, []))
        page.goto(app.url("label", project))
        page.get_by_role("button", name="1 more in Test set").click()
        expect(page.locator(".words")).to_have_text("Snow in Graz")
    labelled = {each: [span["text"] for span in label] for each, label in stored(project).items()}
    assert labelled == {"0": ["Bern", "Graz"], "1": ["Oslo"], "2": [], "3": []}
