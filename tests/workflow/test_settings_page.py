from tests.support.dialects import Gemini
from tests.support.pages import open_page
from tests.support.scripted_server import ScriptedServer
from verbicl_core.records import ModelSettings, Price
from verbicl_core.workflow import jobs
from verbicl_core.workflow.project import Project

CAP = "Spending cap for each job, in US dollars"


def field(page, label):
    return next(each for each in page.text_input if each.label == label)


def test_neither_an_example_address_nor_a_password_reaches_the_project(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    project = Project.create(tmp_path / "p.verbicl", "classify")
    page = open_page(project, "settings")

    def press(label):
        next(button for button in page.button if button.label == label).click().run()
        return " ".join(each.proto.body for each in page.get("html"))

    page.selectbox[0].select("other").run()
    field(page, "Model").input("mine").run()
    assert "must be an http or https URL" in press("Save settings")
    assert project.settings.model == ModelSettings()

    field(page, "Server address").input("http://ann:secret@127.0.0.1:0/v1").run()
    assert "must hold no user name" in press("Test connection")
    assert jobs.latest_job(project, "connection") is None


def test_sums_are_read_as_they_were_meant_and_a_corrected_name_keeps_its_price(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    project = Project.create(tmp_path / "p.verbicl", "classify")
    project.configure(model=ModelSettings("mnie", "http://127.0.0.1:0/v1"))
    page = open_page(project, "settings")

    def enter(label, value):
        next(each for each in page.text_input if label in each.label).input(value).run()
        return " ".join(each.proto.body for each in page.get("html"))

    def save():
        page.button(key="save_settings").click().run()
        return project.settings.cap, project.settings.model.name, project.settings.model.price

    shown = enter("Spending cap", "0,50")
    assert "Price: unknown" in shown and "A cap needs a price" in shown
    assert "Enter both prices" in enter("million input", "$0.15")
    assert "$0.15 a million input tokens and $0.00 output" in enter("million output", "0")
    assert save() == (0.5, "mnie", Price(0.15, 0))
    assert "That price was entered for mnie" in enter("Model", "mine")
    assert "not a plain sum" in enter("Spending cap", "1,000")
    assert save() == (0.5, "mnie", Price(0.15, 0))
    enter("Spending cap", "")
    assert save() == (None, "mine", Price(0.15, 0))


def test_the_servers_own_models_are_offered(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    project = Project.create(tmp_path / "p.verbicl", "classify")
    with ScriptedServer(str.upper, dialect=Gemini()) as server:
        project.configure(model=ModelSettings("mine", server.url))
        page = open_page(project, "settings")
        assert not server.listings
        next(button for button in page.button if button.label == "List models").click().run()
    offered = next(each for each in page.selectbox if each.label == "Models on this server")
    assert offered.options == ["another", "gemini-3.8-flash"]
    offered.select("gemini-3.8-flash").run()
    page.button(key="save_settings").click().run()
    assert project.settings.model.name == "gemini-3.8-flash"


def test_a_change_made_elsewhere_loses_neither_itself_nor_what_was_typed(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    project = Project.create(tmp_path / "p.verbicl", "classify")
    page = open_page(project, "settings")
    project.configure(model=(other := ModelSettings("local:other")))
    field(page, CAP).input("0.5")
    page.button(key="save_settings").click().run()
    assert (project.settings.cap, project.settings.model) == (0.5, other)
    project.configure(cap=2.0)
    assert field(page.run(), CAP).value == "2"
