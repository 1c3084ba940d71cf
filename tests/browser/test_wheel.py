"""The wheel, installed outside the checkout. These tests are in one file so that they share its build."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support import manual
from tests.support.browser import App
from tests.support.projects import fallible, query_of
from tests.support.scripted_batches import Batches
from tests.support.scripted_server import ScriptedServer
from verbicl_core.paths import APP_ROOT, DATA
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import samples

PRIVATE = [
    ".streamlit/secrets.toml",
    "data/mine.verbicl",
    "data/mine.jsonl",
    "verbicl_core/.env",
    "pages/x.db",
]
# Each goes on with the project that those before it have left.
HOW_TOS = [
    "spreadsheet",
    "review-notes",
    "raise-a-score",
    "cut-the-bill",
    "deploy",
    "python",
    "work-as-a-team",
]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """A wheel that was built from a copy of the checkout with private files in it."""
    folder = tmp_path_factory.mktemp("wheel")
    source = folder / "source"
    ignored = shutil.ignore_patterns(".venv", "node_modules", ".git*", ".*_cache", "__pycache__")
    shutil.copytree(APP_ROOT, source, ignore=ignored)
    for name in PRIVATE:
        (source / name).write_text("private")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    shutil.rmtree(source)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel):
    """Makes the wheel the `verbicl` that new processes find."""
    site = wheel.parent / "site"
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--target", site]
    subprocess.run([*install, wheel], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(site))
        patch.setenv("PATH", str(site / "bin"), prepend=os.pathsep)
        where = [sys.executable, "-c", "from verbicl_core import paths; print(paths.APP_ROOT)"]
        assert subprocess.check_output(where, cwd=wheel.parent, text=True).startswith(str(site))
        yield


@pytest.fixture(scope="module")
def followed(installed, tmp_path_factory):
    """The folder in which the how-tos have been followed, with a scripted server as OpenAI."""
    folder = tmp_path_factory.mktemp("reader")
    pool, test = reviews("pool"), reviews("test")
    manual.write_rows(folder / "reviews.csv", pool, ["id", "text"])
    manual.write_rows(folder / "answers.csv", pool, ["text", "label"])
    manual.write_rows(folder / "labelled.csv", pool[:40], ["id", "text", "label"])
    manual.write_rows(folder / "gold.csv", test, ["id", "text", "label"])
    manual.write_rows(folder / "new.csv", test[:20], ["id", "text"])
    pages = [APP_ROOT / "docs" / f"{name}.md" for name in HOW_TOS]
    with ScriptedServer(mostly_right(pool + test), batches=Batches()) as server:
        provider = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "scripted"}
        command = [sys.executable, "-P", manual.__file__, *pages]
        subprocess.run(command, cwd=folder, env=os.environ | provider, check=True)
    return folder


def reviews(split):
    """The sample's reviews without their aspects, each once."""
    lines = (DATA / "samples" / "reviews" / f"{split}.jsonl").read_text(encoding="utf-8").splitlines()
    return list({row["text"]: row for row in map(json.loads, lines)}.values())


def mostly_right(rows):
    """A script that calls about one review in four neutral, as it does any text that it does not know."""
    gold = {row["text"]: row["label"] for row in rows if len(row["text"]) % 4}
    writer = fallible("reviews")

    def answer(prompt):
        is_question = prompt.rstrip().endswith("Output:")
        return gold.get(query_of(prompt), "neutral") if is_question else writer(prompt)

    return answer


def test_the_wheel_holds_nothing_private(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert [name for name in archive.namelist() if archive.read(name) == b"private"] == []
        assert sum(name.endswith("/finished.xz") for name in archive.namelist()) == len(samples())


def test_the_how_tos_run_as_written_and_give_a_labelled_spreadsheet(followed):
    sheet = pd.read_excel(followed / "reviews-labelled.xlsx")
    assert list(sheet["text"]) == [row["text"] for row in reviews("pool")]
    assert set(sheet["label"]) == {"positive", "negative", "neutral"}
    assert sheet["labelled_by"].value_counts().to_dict() == {"person": 40, "model": len(sheet) - 40}


def test_the_installed_app_shows_a_finished_sample(installed, page, tmp_path):
    demo = ["verbicl", "demo", "--finished", "--home", tmp_path, "--json"]
    done = json.loads(subprocess.check_output(demo, cwd=tmp_path))
    with App(tmp_path, ["verbicl"], cwd=tmp_path) as app:
        page.goto(app.url("results", Project(done["project"])))
        expect(page.get_by_text(f"{done['score']['value']:.1%}").first).to_be_visible()
        page.get_by_role("link", name="Label").first.click()
        expect(page.get_by_role("heading", name="Label", exact=True)).to_be_visible()
        expect(page.locator(".bench .saving")).to_have_text("All saved")
