"""What a migration must keep besides the story in formats/, and what it leaves when it stops.

formats/feedback holds a project of two classes that the release of format 9 wrote. Its encoder is a folder, and
its ids and context columns are named like stored fields. It has RUNS, a baseline for the first, and GRID.
"""

import json
import os
import shutil
import signal
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest

from tests.durability.test_formats import FIXTURES, server  # noqa: F401
from tests.support.children import PATIENCE, child, sound_rows
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.workflow.applying import label_file
from verbicl_core.workflow.experiments.cells import list_experiments, run_experiment
from verbicl_core.workflow.experiments.plans import plan
from verbicl_core.workflow.experiments.report import as_markdown
from verbicl_core.workflow.experiments.tables import findings
from verbicl_core.workflow.notes.feedback import sub_pools
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.runs import predictions_of, predictor_of_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.comparisons import make_baseline
from verbicl_core.workflow.results.evaluation import evaluate
from verbicl_core.workflow.results.run_costs import costs_of

FEEDBACK = Path(__file__).parent / "formats" / "feedback" / "format-9.verbicl"
# Each run's seed and limit, by its id. The last shares its prior predictions with the first.
RUNS = {2: (0, 3), 4: (4, 3), 5: (0, 4)}
GRID = {"selectors": ("random",), "budgets": (4,), "seeds": (0,), "designs": ("feedback",), "limit": 3}


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("encoder").mkdir()
    Path("encoder/model.safetensors").touch()
    os.utime("encoder/model.safetensors", (0, 0))
    return shutil.copy(FEEDBACK, tmp_path)


def costs(project, run_id):
    return {
        step: [u.calls, u.input_tokens] for step, u in costs_of(project, evaluate(project, run_id)).items()
    }


def predict_again(project, seed, limit):
    return predict(project, limit=limit, recipe=replace(project.settings.recipe, seed=seed))


def rows_of(markdown):
    return [line for line in markdown.splitlines() if line.startswith("|")]


def test_costs_sub_pools_tables_and_context_are_kept(old):
    expected = json.loads(FEEDBACK.with_suffix(".facts.json").read_text(encoding="utf-8"))
    project = Project(old)
    assert {run: costs(project, int(run)) for run in expected["costs"]} == expected["costs"]
    pools = sub_pools(project)
    assert (pools.wrong, len(pools.right)) == (expected["wrong"], 8)
    table = as_markdown(findings(project, *list_experiments(project)))
    assert rows_of(table) == rows_of(expected["table"]) != []
    [columns] = {tuple(each.example.context) for each in predictor_of_run(project, 2).demonstrations}
    assert columns == ("price", "lean", "strays", "shots")


def test_every_run_and_cell_is_found_again(old, server):  # noqa: F811
    project = Project(old)
    before = sound_rows(old)
    assert [predict_again(project, *each).id for each in RUNS.values()] == list(RUNS)
    run_experiment(project, plan(project, **GRID))
    after = sound_rows(old)
    assert all(len(after[table]) == len(before[table]) for table in ("runs", "experiments", "cells"))
    assert not server.calls


def test_a_run_is_not_found_if_its_encoder_was_trained_again_since(old, server):  # noqa: F811
    # The clock cannot be trusted to be past the day on which the fixture was written.
    os.utime("encoder/model.safetensors", (2**32, 2**32))
    assert predict_again(Project(old), *RUNS[2]).id not in RUNS


def test_a_new_baseline_is_not_charged_for_prior_predictions(old, server):  # noqa: F811
    project, server.answer = Project(old), lambda prompt: "yes"
    assert "Prior predictions" in costs(project, 5).keys() - costs(project, make_baseline(project, 5).id)


def test_an_earlier_checkpoint_gives_its_replies_and_leaves_no_backup(tmp_path, server):  # noqa: F811
    """A checkpoint is a project file, so a fixture that holds the replies stands in for one."""
    [fixture] = (each for each in FIXTURES if each.stem == "format-9")
    texts = [each.text for each, _ in predictions_of(Project(shutil.copy(fixture, tmp_path)), 4)]
    (folder := tmp_path / "work").mkdir()
    (folder / "in.txt").write_text("\n".join(texts), encoding="utf-8")
    shutil.copy(fixture, folder / "out[1].csv.replies")
    labeller = Labeller.load(fixture.with_suffix(".labeller.json"))
    assert label_file(labeller, folder / "in.txt", folder / "out[1].csv").statuses == {"ok": len(texts)}
    assert sorted(each.name for each in folder.iterdir()) == ["in.txt", "out[1].csv"] and not server.calls


def open_and_stop_late(path, killed):
    def stop(record):
        if killed:
            os.kill(os.getpid(), signal.SIGKILL)
        raise SystemExit(7)

    # By this step the table of runs has been dropped and made again.
    import_module("verbicl_core.store.migrations.11_predictors")._renamed = stop
    Project(path)


@pytest.mark.parametrize("killed", [True, False])
def test_a_migration_that_stops_late_leaves_the_file_as_it_was(old, killed):
    before = sound_rows(old)
    with child(open_and_stop_late, old, killed) as process:
        process.join(PATIENCE)
        assert process.exitcode == (-signal.SIGKILL if killed else 7)
    assert sound_rows(old) == before
    Project(old)
    assert len(sound_rows(old)["runs"]) == len(before["runs"])
