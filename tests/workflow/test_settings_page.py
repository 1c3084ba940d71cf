from tests.support.pages import open_page
from verbicl_core.records import ModelSettings, Price
from verbicl_core.workflow import jobs
from verbicl_core.workflow.project import Project


def field(page, label):
    return next(each for each in page.text_input if each.label == label)


def test_neither_an_example_address_nor_a_password_reaches_the_project(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    project = Project.create(tmp_path / "p.verbicl", "classify")
    page = open_page(project, "more/settings")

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


def test_a_price_and_a_cap_are_saved_and_the_price_stays_with_its_model(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    project = Project.create(tmp_path / "p.verbicl", "classify")
    project.configure(model=ModelSettings("mine", "http://127.0.0.1:0/v1"))
    page = open_page(project, "more/settings")

    def enter(label, value):
        next(each for each in page.number_input if label in each.label).set_value(value).run()
        return " ".join(each.proto.body for each in page.get("html"))

    shown = enter("Most that one job", 2.5)
    assert "Price: unknown" in shown and "A cap cannot hold" in shown
    assert "Enter both prices" in enter("million input", 0.15)
    assert "$0.15 a million input tokens and $0.00 output" in enter("million output", 0.0)
    next(button for button in page.button if button.label == "Save settings").click().run()
    assert (project.settings.cap, project.settings.model.price) == (2.5, Price(0.15, 0))
    field(page, "Model").input("another").run()
    assert "Price: unknown" in enter("Most that one job", 3.0)


def test_a_change_made_elsewhere_loses_neither_itself_nor_what_was_typed(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    project = Project.create(tmp_path / "p.verbicl", "classify")
    page = open_page(project, "more/settings")
    project.configure(model=(other := ModelSettings("local:other")))
    page.number_input[-1].set_value(0.5)
    page.button(key="save_settings").click().run()
    assert (project.settings.cap, project.settings.model) == (0.5, other)
    project.configure(cap=2.0)
    assert page.run().number_input[-1].value == 2
