import os
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import App, chromium

PATIENCE_MS = 150_000
RUNNING = '[data-test-script-state="running"]'
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    path = chromium()
    with sync_playwright() as playwright:
        if not (path or Path(playwright.chromium.executable_path).exists() or os.environ.get("CI")):
            pytest.skip("no Chromium: install it, or set CHROMIUM to its path")
        launched = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield launched
        launched.close()


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    """One server for all tests. Each test makes its own project in `app.home`."""
    with App(tmp_path_factory.mktemp("projects")) as running:
        yield running


@pytest.fixture
def page(browser):
    """A laptop-sized tab. The test fails if it meets a script error or reaches past this machine."""
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(PATIENCE_MS)
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(error.message))
    local = ("http://127.0.0.1:", "data:", "blob:")
    tab.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    # Until a run ends, the page has controls of the run before, which a test is quick enough to use.
    tab.add_locator_handler(tab.locator(RUNNING), lambda: None)
    yield tab
    context.close()
    assert faults == []
