import json
import os
import shutil
import subprocess
import sys
import zipfile

from playwright.sync_api import expect

from tests.support.browser import App
from tests.support.projects import fallible
from tests.support.scripted_server import ScriptedServer
from verbicl_core.paths import APP_ROOT

PRIVATE = [
    ".streamlit/secrets.toml",
    "data/mine.verbicl",
    "data/mine.jsonl",
    "verbicl_core/.env",
    "pages/x.db",
]


def test_the_wheel_holds_nothing_private_and_works_from_anywhere(tmp_path, page, monkeypatch):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        APP_ROOT,
        source,
        ignore=shutil.ignore_patterns(".venv", "node_modules", ".git*", ".*_cache", "__pycache__"),
    )
    for name in PRIVATE:
        (source / name).write_text("private")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel"],
        cwd=source,
        check=True,
        capture_output=True,
    )
    [wheel] = source.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert [name for name in archive.namelist() if archive.read(name) == b"private"] == []
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, wheel], check=True
    )
    shutil.rmtree(source)

    monkeypatch.setenv("PYTHONPATH", str(site))
    where = [sys.executable, "-c", "from verbicl_core import paths; print(paths.APP_ROOT)"]
    assert subprocess.check_output(where, cwd=tmp_path, text=True).startswith(os.fspath(site))
    verbicl, home = [str(site / "bin" / "verbicl")], tmp_path / "home"
    with ScriptedServer(fallible()) as server:
        demo = [*verbicl, "demo", "--home", home, "--model", "m", "--base-url", server.url, "--json"]
        value = json.loads(subprocess.check_output(demo, cwd=tmp_path))["score"]["value"]
    with App(home, verbicl, cwd=tmp_path) as app:
        page.goto(app.url("results") + "?project=Maintenance requests demo.verbicl")
        expect(page.get_by_text(f"{value:.1%}").first).to_be_visible()
        page.get_by_role("link", name="Label").first.click()
        expect(page.get_by_role("heading", name="Label", exact=True)).to_be_visible()
        expect(page.locator(".bench .saving")).to_have_text("All saved")
