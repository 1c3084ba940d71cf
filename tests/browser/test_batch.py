"""A batch from the Predict page, with real workers."""

from dataclasses import replace

import psutil
from playwright.sync_api import expect

from tests.support.children import until
from tests.support.projects import fallible, with_labels
from tests.support.scripted_batches import Batches
from tests.support.scripted_server import ScriptedServer
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Price
from verbicl_core.workflow.predict.runs import list_runs


def batch_worker(project):
    """Finds the worker among the descendants of this test's own process."""
    wanted = [str(project.path), "batch"]
    children = psutil.Process().children(recursive=True)
    return next(each for each in children if each.status() != "zombie" and each.cmdline()[-2:] == wanted)


def test_a_batch_blocks_no_other_run_outlives_its_worker_and_can_be_cancelled(app, page):
    with ScriptedServer(fallible("reviews"), batches=Batches(held=True)) as server:
        project = with_labels(app.home, "reviews", server=server)
        project.configure(model=replace(project.settings.model, price=Price(100, 100)), recipe=Recipe("bm25"))
        page.goto(app.url("predict", project))
        expect(page.get_by_text("instead of $")).to_be_visible()
        page.get_by_text("Send as a batch").click()
        expect(page.get_by_text("Time, at most")).to_be_visible()
        page.get_by_role("button", name="Start predicting").click()
        expect(page.get_by_text("Waiting for the batch: 20 of 40")).to_be_visible()
        expect(page.get_by_role("button", name="Start predicting")).to_be_disabled()

        page.get_by_role("radio", name="Rest of the pool").click()
        page.get_by_role("spinbutton", name="How many").fill("3")
        page.get_by_role("spinbutton", name="How many").press("Enter")
        expect(page.get_by_test_id("stMetricValue").first).to_have_text("3")
        page.get_by_role("button", name="Start predicting").click()
        expect(page.get_by_text("3 answered, in")).to_be_visible()

        until(lambda: batch_worker(project)).kill()
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_text("20 answered, 20 failed")).to_be_visible()
    assert (server.batches.sizes, server.batches.input_files, len(list_runs(project))) == ([39], [], 2)
