import csv
import re

from playwright.sync_api import expect

from tests.support.browser import upload_own_file, wait_until_drawn
from tests.support.children import until
from tests.support.data import exported, file_of, gold, texts
from tests.support.projects import with_labels
from verbicl_core.records import Row
from verbicl_core.workflow import jobs
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import samples

PICTURE = "![x](missing.png) <b>bold</b>"


def button(page, name):
    return page.get_by_role("button", name=name)


def upload(page, path):
    page.get_by_role("tabpanel").locator("input[type=file]").first.set_input_files(path)


def test_from_ones_own_file_to_an_export(app, page, tmp_path):
    rows = "".join(
        f"{PICTURE} dish {n};{('good', 'bad')[n % 2]};{('hot', 'cold')[n % 2]}\n" for n in range(9)
    )
    page.goto(app.url())
    upload_own_file(
        page,
        file_of(
            tmp_path, f"Review;Sentiment;Heat\n{rows};good;hot\none;cell;too;many\n", "guest_reviews.csv"
        ),
    )
    expect(page.get_by_text(f"{PICTURE} dish 0")).to_be_visible()
    expect(page.get_by_text("Line 12: The table has 3 columns")).to_be_visible()
    expect(button(page, "Create project")).to_be_disabled()
    page.get_by_role("combobox", name="Label column").click()
    page.get_by_role("option", name="Heat").click()
    expect(page.locator(".v-rows .v-tree").first).to_have_text("hot")
    page.get_by_text("Skip 2 bad rows").click()
    expect(button(page, "Create project")).to_be_disabled()
    page.get_by_text("Hidden gold").click()
    # The picks wait for a worker, so that the page stays as it is.
    with jobs.worker_lock(app.home / "guest reviews.verbicl", "long"):
        button(page, "Create project").dblclick(delay=60)
        expect(page.get_by_text("Picking the texts to label")).to_be_visible()
        button(page, "Cancel").click()
        expect(button(page, "Resume")).to_be_visible()
    page.get_by_role("link", name="Data").click()
    expect(page.get_by_text("Added 9 texts to the pool. Skipped 2 bad rows.")).to_be_visible()
    project = Project(app.home / "guest reviews.verbicl")
    assert project.task.allowed() == ["cold", "hot"] and len([*app.home.glob("guest*.verbicl")]) == 1

    page.get_by_role("tab", name="Add a file").click()
    upload(page, file_of(tmp_path, "text,label,split\nice cream,COLD,test\n"))
    button(page, "Import").click()
    expect(page.get_by_text("No text is in both the pool and the test set.")).to_be_visible()
    assert (texts(project, "test"), *gold(project, "test").values()) == (["ice cream"], "cold")

    page.get_by_role("tab", name="Add a file").click()
    upload(page, file_of(tmp_path, "text,label,split\nice cream,hot,test\n", "second thoughts.csv"))
    button(page, "Import").click()
    page.get_by_text("Replace the gold").click()
    assert list(gold(project, "test").values()) == ["cold"]
    button(page, "Import").click()
    expect(page.get_by_text("The gold of 1 text was replaced")).to_be_visible()
    expect(page.get_by_role("tab", name="Overview")).to_have_attribute("aria-selected", "true")
    wait_until_drawn(page)

    page.get_by_role("tab", name="Export").click()
    expect(page.get_by_text("are hidden gold, and are left out")).to_be_visible()
    page.get_by_role("combobox", name="What").click()
    page.get_by_role("option", name="Labels", exact=True).click()
    expect(page.get_by_text("came with 10 texts are hidden gold")).to_be_visible()
    expect(button(page, "Download")).to_be_disabled()
    page.get_by_role("combobox", name="What").click()
    page.get_by_role("option", name="Texts").click()
    expect(page.get_by_text("There is nothing to export yet.")).to_be_hidden()
    wait_until_drawn(page)
    with page.expect_download() as download:
        button(page, "Download").click()
    # The pool came as a spreadsheet, so that is what the page offers.
    rows = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert [row["split"] for row in rows] == ["pool"] * 9 + ["test"]


def test_an_older_copy_of_the_labels_is_asked_about_and_can_be_taken_back(app, page, tmp_path):
    project = Project.create(app.home / "older copy.verbicl", "classify")
    import_rows(project, [Row("fine meal", "a", "good")], use="labels")
    page.goto(app.url("data", project))
    page.get_by_role("tab", name="Add a file").click()
    upload(page, file_of(tmp_path, "id,text,label\na,fine meal,bad\nb,cold soup,odd\n", "old.csv"))
    page.get_by_text("Finished labels", exact=True).click()
    button(page, "Import").dblclick()
    expect(page.get_by_text('and "bad" in the file')).to_be_visible()
    expect(button(page, "Import")).to_be_disabled()
    assert texts(project, "pool") == ["fine meal"]
    page.get_by_text("Take the file's labels").click()
    button(page, "Import").dblclick(delay=60)
    expect(page.get_by_text("Added 1 text to the pool.")).to_be_visible()
    assert [row["label"] for row in exported(project, "labels")] == ["bad", "odd"]

    page.get_by_role("tab", name="Overview").click()
    expect(page.get_by_text("old.csv: 1 text")).to_be_visible()
    page.locator(".st-key-remove_2_popover").get_by_role("button").first.click()
    page.locator(".st-key-remove_2").get_by_role("button").dblclick()
    expect(page.get_by_text('Names removed: "bad", "odd".')).to_be_visible()
    assert [row["label"] for row in exported(project, "labels")] == ["good"]


def test_unsaved_edits_survive_leaving_and_a_merge_is_announced(app, page):
    project = with_labels(app.home, "reviews")
    page.goto(app.url("data", project))
    page.get_by_role("tab", name="Labels and guidelines").click()
    page.get_by_role("textbox", name="Guidelines").fill("Be")
    expect(page.get_by_text("Not saved yet.")).to_be_visible()  # though the field has not been left
    page.keyboard.type(" kind.")
    page.get_by_role("link", name="Projects").click()
    expect(button(page, "Try it yourself")).to_have_count(len(samples()))
    page.goto(app.url("data", project))
    expect(page.get_by_role("textbox", name="Guidelines")).to_have_value("Be kind.")
    expect(page.get_by_text("Not saved yet.")).to_be_visible()

    page.get_by_label("Name of label 3").fill("negative")
    page.keyboard.press("Enter")
    expect(page.get_by_text('Merge "neutral" into "negative". A merge cannot be undone.')).to_be_visible()
    page.get_by_role("tab", name="Overview").click()
    expect(page.get_by_text("are not saved yet")).to_be_visible()
    button(page, "Save and go to").click()  # a merge needs its own button, so this leads back to it
    expect(page.get_by_text("A merge cannot be undone.")).to_be_visible()
    assert len(project.task.allowed()) == 3
    button(page, "Save changes").click()
    expect(page.get_by_text("flagged for another look")).to_be_visible()
    assert (project.task.allowed(), project.settings.spec.guidelines) == (
        ["positive", "negative"],
        "Be kind.",
    )


def test_a_sample_and_a_project_file_open_beside_a_damaged_one(app, page, tmp_path):
    sent = with_labels(tmp_path, "commands")
    (damaged := app.home / "damaged.verbicl").write_bytes(b"x" * 500)
    page.goto(app.url())
    expect(page.get_by_text("damaged.verbicl is not a Verb-ICL project")).to_be_visible()
    page.locator(".st-key-sample_incidents").get_by_role("button", name="Try it").click()
    page.wait_for_url(re.compile(r"/select\?project=Transport"))
    damaged.unlink()
    page.get_by_role("link", name="Projects").click()
    page.get_by_role("tab", name="A project file").click()
    upload(page, sent.path.rename(tmp_path / "from a colleague.verbicl"))
    button(page, "Open this project").click()
    expect(page.get_by_text("Labels in the pool")).to_be_visible()
    assert len(texts(Project(app.home / "from a colleague.verbicl"), "pool")) == 150


def test_going_on_saves_what_was_just_typed(app, page):
    project = with_labels(app.home, "reviews")
    page.goto(app.url("data", project))
    page.get_by_role("tab", name="Labels and guidelines").click()
    page.get_by_role("textbox", name="Guidelines").fill("Be brief.")
    page.get_by_role("button", name="go to Notes").click()
    expect(page.get_by_role("heading", name="Notes", exact=True)).to_be_visible()
    assert project.task.spec.guidelines == "Be brief."


def test_settings_keep_what_was_typed_and_save_at_the_first_click(app, page):
    project = with_labels(app.home, "reviews")
    cap, unsaved = page.get_by_label("Spending cap for each job").last, page.get_by_text("Not saved yet")
    page.goto(app.url("settings", project))
    cap.fill("2")
    button(page, "Save settings").click()
    until(lambda: project.settings.cap == 2)

    page.reload()
    cap.fill("3")
    cap.press("Enter")
    expect(unsaved).to_be_visible()
    page.get_by_role("link", name="Predict").click()
    expect(page.get_by_text("Your changes in Settings are not saved yet")).to_be_visible()
    page.get_by_role("link", name="Settings").click()
    expect(cap).to_have_value("3")
    button(page, "Discard").click()
    expect(cap).to_have_value("2")
    cap.fill("")
    button(page, "go to Notes").click()
    expect(page.get_by_role("heading", name="Notes", exact=True)).to_be_visible()
    assert project.settings.cap is None
