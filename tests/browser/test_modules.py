"""The app serves its JavaScript modules as they are written."""

import httpx2
from playwright.sync_api import expect

from pages import frontend
from tests.support.browser import App
from tests.support.labelling import to_label


def test_modules_are_kept_for_good_at_an_address_of_their_own_version(app):
    folder = app.url(frontend.route().path.removeprefix("/").removesuffix("/{module:path}"))
    answer = httpx2.get(f"{folder}/shared/outbox.js", trust_env=False)
    assert answer.text == frontend.read("shared/outbox.js")
    assert answer.headers["content-type"].startswith("text/javascript")
    assert {"private", "immutable"} <= set(answer.headers["cache-control"].split(", "))
    assert httpx2.get(f"{folder}/__init__.py", trust_env=False).status_code == 404
    older = httpx2.get(app.url("frontend/0123456789ab/shared/outbox.js"), trust_env=False)
    assert older.text != answer.text


def test_an_editor_loads_under_a_base_path(tmp_path, page, monkeypatch):
    class UnderABasePath(App):
        def url(self, page="", project=None):
            return super().url(f"tools/verbicl/{page}", project)

    monkeypatch.setenv("STREAMLIT_SERVER_BASE_URL_PATH", "tools/verbicl")
    project = to_label(tmp_path, "classify", ["one", "two"], ["pos", "neg"])
    with UnderABasePath(tmp_path) as app:
        page.goto(app.url("label", project))
        expect(page.locator(".place b")).to_have_text("Text 1")
