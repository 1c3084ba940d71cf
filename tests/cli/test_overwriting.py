"""Writing over a file replaces our own untouched output, and keeps anything else."""

import subprocess

import pytest

from tests.support.browser import VERBICL
from tests.support.data import file_of
from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.files import write_whole, writing_whole
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.predictors import build_predictor


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with ScriptedServer(fallible("reviews")) as server:
        project = with_labels(tmp_path_factory.mktemp("project"), "reviews", server=server)
        predict(project, limit=3)
        yield project


def held(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["export.xlsx", "report.html", "experiment.csv", "apply.csv", "save.json"])
def test_every_writer_keeps_an_edited_file(verbicl, project, tmp_path, name):
    (folder := tmp_path / "out").mkdir()
    path, labeller = folder / name, Labeller(build_predictor(project))
    labeller.save(tmp_path / "labeller.json")
    grid = ["--selectors", "random", "--budgets", 4, "--seeds", 0, "--limit", 2]
    write = {
        "export": lambda: verbicl("export", project.path, "labels", "-o", path),
        "report": lambda: verbicl("report", project.path, "-o", path),
        "experiment": lambda: verbicl("experiment", project.path, *grid, "-o", path),
        "apply": lambda: verbicl(
            "apply", "labeller.json", file_of(tmp_path, "text\nA fine day\n"), "-o", path
        ),
        "save": lambda: labeller.save(path),
    }[path.stem]
    write()
    write()
    assert list(held(folder)) == [name]
    path.write_bytes(edited := path.read_bytes() + b"my correction")
    write()
    assert held(folder)[f"{path.stem}.kept-1{path.suffix}"] == edited != path.read_bytes()


def test_only_our_own_untouched_output_is_replaced(tmp_path):
    (path := tmp_path / "out.csv").write_bytes(b"theirs")
    write_whole(path, b"first")
    write_whole(path, b"second")
    with writing_whole(path) as file:
        file.write(b"third")
        path.write_bytes(b"edited during slow work")
    assert held(tmp_path) == {
        "out.csv": b"third",
        "out.kept-1.csv": b"theirs",
        "out.kept-2.csv": b"edited during slow work",
    }


@pytest.mark.parametrize("before", [b"", b"new"])
def test_a_file_with_nothing_to_lose_is_not_kept(tmp_path, before):
    (tmp_path / "out.csv").write_bytes(before)
    write_whole(tmp_path / "out.csv", b"new")
    assert held(tmp_path) == {"out.csv": b"new"}


def test_the_command_names_the_kept_file_even_without_a_cache(project, tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_CACHE", str(path := file_of(tmp_path, "mine", "out.csv")))
    done = subprocess.run(
        [*VERBICL, "export", project.path, "labels", "-o", path], capture_output=True, check=True
    )
    assert b"kept as out.kept-1.csv" in done.stderr and held(tmp_path)["out.kept-1.csv"] == b"mine"
