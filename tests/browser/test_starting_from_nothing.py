import json

from playwright.sync_api import expect

from tests.support.browser import upload_own_file
from tests.support.documents import paragraph, pdf, word
from tests.support.projects import QUICK_STUDENT
from tests.support.scripted_server import ScriptedServer
from tests.support.topics import TOPICS
from verbicl_core import Project
from verbicl_core.records import ModelSettings, Term

NAMES = {"garlic for": "Cooking", "won the": "Sport", "says": "![x](missing.png) Weather"}


def named(prompt):
    name = next(name for words, name in NAMES.items() if words in prompt.partition("Typical texts")[2])
    return json.dumps({"name": name, "definition": f"About {name[-7:].lower()}."})


def test_from_loose_documents_to_classes_and_predictions(app, page):
    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    def choose(box, option):
        page.get_by_role("combobox", name=box).click()
        page.get_by_role("option", name=option).first.click()

    def name_field(number):
        return page.get_by_role("textbox", name=f"Name of proposed class {number}")

    dinners, matches, (forecast, *forecasts) = TOPICS.values()
    files = {"diary.pdf": pdf(*dinners, *matches), "scan.pdf": pdf(""), "a.docx": word(paragraph(forecast))}
    files |= {f"{n}.html": f"<p>{text}".encode() for n, text in enumerate(forecasts)}
    page.goto(app.url())
    uploads = [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    upload_own_file(page, uploads)
    expect(page.get_by_text('OCR first): "scan.pdf"')).to_be_visible()
    button("Create project").click()
    expect(page.get_by_text("Added 27 texts to the pool.")).to_contain_text('"scan.pdf"')
    project = Project(app.home / "diary.verbicl")
    project.configure(student=QUICK_STUDENT)

    page.get_by_role("button", name="Propose classes from the texts").dblclick()
    expect(button("Accept 3 classes")).to_be_visible()
    assert name_field(1).input_value() in dinners[0]
    page.get_by_role("button", name="More or fewer").click()
    page.get_by_role("spinbutton", name="Number of classes").fill("2")
    button("Propose again").click()
    expect(button("Accept 2 classes")).to_be_visible()
    expect(button("Propose again")).to_be_hidden()
    page.get_by_role("button", name="More or fewer").click()
    page.get_by_role("spinbutton", name="Number of classes").fill("3")
    button("Propose again").click()
    expect(button("Accept 3 classes")).to_be_visible()

    with ScriptedServer(named) as server:
        project.configure(model=ModelSettings("scripted", server.url))
        page.get_by_role("button", name="Name with the model").click()
        expect(page.get_by_text("Up to 3 calls")).to_contain_text("Cost:")
        assert not server.calls
        button("Name the classes").click()
        expect(name_field(3)).to_have_value(NAMES["says"])
    project.configure(model=ModelSettings())

    choose("What to do with proposed class 3", "Merge into 2")
    expect(name_field(3)).to_be_disabled()
    page.reload()
    expect(name_field(3)).to_be_hidden()
    page.get_by_role("tab", name="Propose classes").click()
    expect(name_field(3)).to_be_disabled()
    name_field(2).fill("Outdoors")
    button("Accept 2 classes").click()
    expect(page.get_by_text('Added "Cooking", "Outdoors"')).to_be_visible()
    outdoors = Term("Outdoors", "About sport. About weather.")
    assert project.task.spec.labels == (Term("Cooking", "About cooking."), outdoors)

    page.get_by_role("button", name="Predict with these classes").click()
    page.get_by_role("button", name="Start predicting").click()
    expect(page.get_by_role("button", name="Audit the predictions")).to_be_visible()
    labels = {example.text: each.answer.label for example, each in project.predictions(1)}
    assert len(labels) == 27 and (labels[dinners[0]], labels[matches[0]]) == ("Cooking", "Outdoors")
