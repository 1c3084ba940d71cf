import lzma
import re
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.browser import OWNER
from tests.support.data import gold, texts
from verbicl_core.paths import APP_ROOT
from verbicl_core.records import DEFAULT_MODEL
from verbicl_core.workflow.label.gold import hide_gold
from verbicl_core.workflow.notes.review import list_cards
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.predict.runs import list_runs, predictor_of_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects import finished
from verbicl_core.workflow.projects.datasets import create_from_sample, samples
from verbicl_core.workflow.projects.finished import finished_sample, open_finished, stored_file
from verbicl_core.workflow.projects.home import Home
from verbicl_core.workflow.results.default_runs import resolve_run
from verbicl_core.workflow.results.summary import summarise
from verbicl_core.workflow.roles import Forbidden, Person


@pytest.mark.parametrize("name", samples())
def test_each_finished_sample_has_every_step_and_says_how_it_was_made(tmp_path, name):
    project = open_finished(Home(tmp_path, OWNER), name)
    assert [each.name for each in tmp_path.iterdir()] == [project.path.name]
    now, summary = overview(project), summarise(project)
    assert now.labelled == now.picked > 0 and now.cards > now.cards_to_review == 0
    assert summary.effect.n == summary.score.n == now.test.examples
    assert summary.prompted.run.note_count > summary.baseline.run.note_count == 0
    pool = resolve_run(project, of_pool=True)
    assert (
        pool.done == now.pool.examples - now.picked and summarise(project, pool.id).score.audit.waiting == 0
    )
    assert predictor_of_run(project, pool.id).student.weights

    provenance = finished_sample(project).provenance
    assert {run.model.name for run in list_runs(project)} == {DEFAULT_MODEL}
    assert DEFAULT_MODEL.rpartition("/")[2] in provenance and "model-labelled" in provenance
    verdicts = tomllib.loads(stored_file(name).with_name("verdicts.toml").read_text(encoding="utf-8"))["card"]
    assert {card.text for card in list_cards(project)} == {v.get("wording", v["note"]) for v in verdicts}

    # A change to a sample's texts or task needs a new build.
    empty = create_from_sample(tmp_path / "empty.verbicl", name)
    assert project.task.spec == empty.task.spec and finished_sample(empty) is None
    for split in ("pool", "test"):
        assert (texts(project, split), gold(project, split)) == (texts(empty, split), gold(empty, split))

    stored = stored_file(name).read_bytes()
    assert len(stored) < 500_000
    assert not re.search(rb"/(home|root|tmp|Users)/\w", lzma.decompress(stored))


def test_a_copy_is_made_once_keeps_its_work_and_never_replaces_another_project(tmp_path):
    home = Home(tmp_path, OWNER)
    other = Project.create(tmp_path / "Maintenance requests (finished).verbicl", "classify")
    with ThreadPoolExecutor() as clicks:
        [path] = {each.path for each in clicks.map(open_finished, [home] * 3, ["repairs"] * 3)}
    assert path.stem == "Maintenance requests (finished) 2" and other.task.spec.kind == "classify"

    hide_gold(home.open(path))
    assert overview(open_finished(home, "repairs")).labelled == 0
    kept = home.open(home.rename(path, "Mine"))
    fresh = open_finished(home, "repairs")
    assert overview(fresh).labelled > overview(kept).labelled and fresh.uid != kept.uid
    with pytest.raises(Forbidden):
        open_finished(Home(tmp_path, Person("viewer", "viewer")), "repairs")


def test_a_sample_stored_in_an_earlier_format_is_migrated_and_leaves_no_backup(tmp_path, monkeypatch):
    earlier = (APP_ROOT / "tests/durability/formats/format-9.verbicl").read_bytes()
    (stored := tmp_path / "finished.xz").write_bytes(lzma.compress(earlier, preset=0))
    monkeypatch.setattr(finished, "stored_file", lambda name: stored)
    project = open_finished(Home(tmp_path / "home", OWNER), "repairs")
    assert overview(project).labelled and list((tmp_path / "home").iterdir()) == [project.path]
