"""From an empty home folder, with no model on the machine, through a finished sample."""

import re

from playwright.sync_api import expect

from tests.support.accessibility import serious_faults
from tests.support.browser import App, wait_until_drawn
from verbicl_core.workflow.notes.review import add_note, list_notes
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.project import Project

STOPS = ["picks", "labels", "notes", "score", "audit", "mistakes"]


def test_a_newcomer_sees_a_confusion_matrix_takes_the_tour_and_starts_again(tmp_path, page, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(models := tmp_path / "models"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    home, bar = tmp_path / "home", page.locator(".st-key-sample_bar")

    def is_at(number):
        expect(bar).to_contain_text(f"{number} of {len(STOPS)}: The {STOPS[number - 1]}.")
        wait_until_drawn(page)
        expect(page.locator('[data-testid="stException"], .v-notice.error')).to_have_count(0)

    with App(home) as app:
        page.goto(app.url())
        expect(page.get_by_role("heading", name="Label your own texts")).to_be_in_viewport()
        page.locator(".st-key-way_sample").get_by_role("button", name="See it finished").dblclick()
        matrix = page.get_by_role("tabpanel", name="Confusion matrix").locator(".js-plotly-plot")
        expect(matrix).to_be_in_viewport()
        expect(bar).to_contain_text(re.compile("model-labelled.*SmolLM2-360M"))
        assert serious_faults(page, ".st-key-sample_bar") == []
        [copy] = map(Project, home.glob("*.verbicl"))

        bar.get_by_role("link", name="Take the tour").focus()
        for number in range(1, len(STOPS) + 1):
            page.keyboard.press("Enter")
            is_at(number)
            if STOPS[number - 1] == "labels":
                expect(page.get_by_role("button", name="Save and next")).to_be_visible()
        expect(page.get_by_role("tab", name="Mistakes", selected=True)).to_be_visible()
        page.go_back()
        is_at(5)
        page.reload()
        is_at(5)
        expect(page.get_by_role("tab", name="Audit", selected=True)).to_be_visible()
        bar.get_by_role("link", name="Leave the tour").click()
        expect(bar.get_by_role("link", name="Take the tour")).to_be_visible()

        add_note(copy, list_notes(copy)[0].example.id, "A note of my own.")
        bar.get_by_role("button", name="Start again").dblclick()
        page.wait_for_url(re.compile("/select"))
        [empty] = (Project(path) for path in home.glob("*.verbicl") if path != copy.path)
    assert (overview(empty).picked, overview(empty).pool) == (0, overview(copy).pool)
    assert "A note of my own." in [note.text for note in list_notes(copy)]
    with copy.read() as db:
        assert db["jobs"].count == 0 and not models.exists()
