from streamlit.testing.v1 import AppTest

from verbicl_core.paths import APP_ROOT
from verbicl_core.records import ModelSettings
from verbicl_core.workflow import jobs
from verbicl_core.workflow.project import Project


def test_neither_an_example_address_nor_a_password_reaches_the_project(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    project = Project.create(tmp_path / "p.verbicl", "classify")
    page = AppTest.from_file(str(APP_ROOT / "app.py"), default_timeout=120)
    page.query_params["project"] = project.path.name
    page.run().switch_page("pages/more/settings.py").run()

    def press(label):
        next(button for button in page.button if button.label == label).click().run()
        return " ".join(each.proto.body for each in page.get("html"))

    page.selectbox(key="model").select("other").run()
    page.text_input(key="model_other_name").input("mine").run()
    assert "must be an http or https URL" in press("Save settings")
    assert project.settings.model == ModelSettings()

    page.text_input(key="model_other_url").input("http://ann:secret@127.0.0.1:0/v1").run()
    assert "must hold no user name" in press("Test connection")
    assert jobs.latest_job(project, "connection") is None
