"""Takes the manual's pictures, from a finished sample in the real app.

    python -m scripts.take_pictures [FOLDER]

They go to docs/images unless a folder is named. It needs Playwright and a Chromium, as the browser tests do.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, expect, sync_playwright

from tests.support.browser import OWNER, App, chromium
from verbicl_core.paths import APP_ROOT
from verbicl_core.workflow.accounts import set_own_name
from verbicl_core.workflow.projects.datasets import DEFAULT_SAMPLE
from verbicl_core.workflow.projects.finished import open_finished
from verbicl_core.workflow.projects.home import Home
from verbicl_core.workflow.results.default_runs import resolve_run

LAPTOP = {"width": 1366, "height": 768}
PATIENCE_MS = 60_000
# Charts are drawn, and fonts swapped in, a moment after their elements appear.
SETTLING_MS = 1_500


def take(page: Page, address: str, ready: str, file: Path) -> None:
    page.goto(address)
    page.locator(ready).first.wait_for()
    page.locator('[data-test-script-state="notRunning"]').wait_for()
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0, timeout=PATIENCE_MS)
    page.wait_for_timeout(SETTLING_MS)
    page.screenshot(path=file)


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else APP_ROOT / "docs/images"
    with TemporaryDirectory() as own, sync_playwright() as playwright:
        # The pictures show neither the user's projects nor their name.
        os.environ["VERBICL_CONFIG"] = f"{own}/config"
        set_own_name("You")
        page = playwright.chromium.launch(executable_path=chromium()).new_page(viewport=LAPTOP)
        page.set_default_timeout(PATIENCE_MS)
        with App(Path(own, "home")) as app:
            take(page, app.url(), ".v-sample", folder / "start.png")
            project = open_finished(Home(app.home, OWNER), DEFAULT_SAMPLE)
            results, pool_run = app.url("results", project), resolve_run(project, of_pool=True)
            pictures = {
                "picks": (f"{app.url('select', project)}&view=coverage", ".js-plotly-plot"),
                "label": (f"{app.url('label', project)}&text=3", ".bench"),
                "notes": (app.url("notes", project), '[data-testid^="stBidiComponent"]'),
                "results": (results, ".js-plotly-plot"),
                "mistakes": (f"{results}&view=mistakes", ".js-plotly-plot"),
                "audit": (f"{results}&run={pool_run.id}&view=audit", ".st-key-results_steps"),
            }
            for name, (address, ready) in pictures.items():
                take(page, address, ready, folder / f"{name}.png")


if __name__ == "__main__":
    main()
