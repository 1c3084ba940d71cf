import re

from playwright.sync_api import expect

from tests.support.fixing import RULE, swayed, text_of, with_mistakes
from tests.support.scripted_server import ScriptedServer
from verbicl_core.store import examples, labels
from verbicl_core.store.batches import REFERENCE
from verbicl_core.workflow.notes.review import list_notes
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.runs import get_run, list_runs, name_run, predictions_of
from verbicl_core.workflow.results.development import set_development_split
from verbicl_core.workflow.results.fixes import list_fixes


def tab_to(page, target):
    """Presses Tab until the focus is on the target, which shows that a keyboard can reach it."""
    expect(target).to_be_visible()
    for _ in range(200):
        if target.evaluate("element => element.matches(':focus')"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


def press(page, name):
    tab_to(page, page.get_by_role("button", name=name, exact=True).first)
    page.keyboard.press("Enter")


def open_fix(page, tabs_along):
    press(page, "Fix")
    tab_to(page, page.get_by_role("tab", name="Write a note"))
    for _ in range(tabs_along):
        page.keyboard.press("ArrowRight")
    return page.get_by_role("dialog")


def test_from_a_mistake_to_a_fix_and_a_rerun_by_keyboard(app, page):
    with ScriptedServer(swayed) as server:
        project, run = with_mistakes(app.home, server)
        page.goto(app.url("results", project))

        dialog = open_fix(page, 0)
        press(page, "Close without saving")
        expect(dialog).to_have_count(0)

        open_fix(page, 2)
        expect(page.locator(".bench")).to_be_focused()
        page.keyboard.press("1")
        expect(page.get_by_text("Corrected the label of text t2")).to_be_visible()
        expect(dialog).to_have_count(0)
        expect(page.get_by_role("combobox", name="Texts to list")).to_have_value("All mistakes (19)")

        open_fix(page, 0)
        tab_to(page, dialog.get_by_role("textbox", name="Note"))
        page.keyboard.type(f"{text_of(5)}: eel")
        page.keyboard.press("Control+Enter")
        expect(dialog.get_by_role("alert")).to_contain_text("quotes the scored text")
        page.keyboard.press("Control+a")
        page.keyboard.type(RULE)
        page.keyboard.press("Escape")  # It must not throw the note away.
        dialog.get_by_role("textbox", name="Note").press("Control+Enter")
        expect(page.get_by_text("The note is saved")).to_be_visible()
        expect(dialog).to_have_count(0)

        open_fix(page, 1)
        tab_to(page, dialog.get_by_role("textbox", name="Guidelines"))
        page.keyboard.type("Go by what the animal does.")
        page.keyboard.press("Control+Enter")
        expect(page.get_by_text("The guidelines are saved")).to_be_visible()
        expect(dialog).to_have_count(0)

        press(page, "Try the fix")
        expect(page.locator("ins")).to_have_text(["Go by what the animal does.", f"{RULE} (with example 2)"])
        press(page, "Rerun 19 mistakes")
        expect(page.get_by_text("Fixed 19 of 19 mistakes.")).to_be_visible()
        expect(page.get_by_text("Estimated Macro F1 on all 60 texts")).to_be_visible()

        page.get_by_role("tab", name="Advanced").click()
        press(page, "Rename run")
        tab_to(page, page.get_by_role("textbox", name="Name of this run"))
        page.keyboard.type("before the rule\n")
        expect(page.get_by_role("combobox", name="Run")).to_have_value(re.compile('"before the rule"'))

    with project.read() as db:
        assert examples.gold(db, "test")["t2"] == "eel"
        assert [(row.example_id, row.label) for row in labels.history(db, REFERENCE)] == [("t2", "cat")]
    assert [(note.example.id, note.text, note.state) for note in list_notes(project)] == [
        ("2", RULE, "accepted")
    ]
    assert project.task.spec.guidelines == "Go by what the animal does."
    made = [(each.kind, each.example_id) for each in list_fixes(project, run)]
    assert made == [("guidelines", "t5"), ("note", "t5"), ("gold", "t2")]
    [rerun] = list_runs(project, "rerun")
    assert (
        len(predictions_of(project, rerun.id)) == 19 + 30
        and get_run(project, run.id).name == "before the rule"
    )
    assert all(each.endswith(f"{text_of(5)}\nOutput:") for each in server.prompts if text_of(5) in each)


def test_a_reload_keeps_the_part_and_a_refused_name_stays_in_its_box(app, page):
    with ScriptedServer(swayed) as server:
        project, run = with_mistakes(app.home, server)
        name_run(project, predict(project, limit=10).id, "taken")
    set_development_split(project, 0.5)
    page.goto(app.url("results", project) + f"&run={run.id}")
    page.get_by_role("radio", name="Test", exact=True).click()
    expect(page).to_have_url(re.compile("part="))
    page.reload()
    expect(page.get_by_role("radio", name="Test", exact=True)).to_be_checked()

    page.get_by_role("tab", name="Advanced").click()
    page.get_by_role("button", name="Rename run").click()
    box = page.get_by_role("textbox", name="Name of this run")
    box.fill("taken")
    box.press("Enter")
    expect(page.get_by_text('is already named "taken"')).to_be_visible()
    expect(box).to_have_value("taken")
