"""The buttons that start slow work. The worker's lock is held, so each job stays in its queue."""

from playwright.sync_api import expect

from tests.support.projects import with_labels
from verbicl_core.workflow import jobs


def test_a_job_starts_at_the_first_click_and_a_second_click_changes_nothing(app, page):
    project = with_labels(app.home, "reviews")
    buttons = {"select": "Pick more", "predict": "Start predicting", "experiments": "Run experiment"}
    with jobs.worker_lock(project.path, "long"):
        for name, label in buttons.items():
            page.goto(app.url(name, project))
            if name == "select":
                page.get_by_label("More texts to label").fill("3")
            start, cancel = (page.get_by_role("button", name=each) for each in (label, "Cancel"))
            start.hover()
            pressed = start.bounding_box()
            page.mouse.dblclick(pressed["x"] + 9, pressed["y"] + 9)
            expect(cancel).to_be_visible()
            assert cancel.bounding_box()["x"] > pressed["x"] + pressed["width"]
            [job] = jobs.active_jobs(project)
            jobs.cancel(project, job.id)
    assert jobs.latest_job(project, "select").arguments["budget"] == 8 + 3
