import csv
import io
import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from statistics import fmean, stdev

import pytest
from click.testing import CliRunner

from tests.support.projects import fallible, query_of, with_labels
from tests.support.scripted_server import Completion, Fault, ScriptedServer
from verbicl_core.cli.main import cli
from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.recipe import RECOMMENDED, Feedback, Recipe
from verbicl_core.records import EncoderSettings, ModelSettings, Usage
from verbicl_core.store import examples
from verbicl_core.workflow.experiments.cells import list_experiments, run_experiment
from verbicl_core.workflow.experiments.forecasts import forecast_experiment
from verbicl_core.workflow.experiments.grid import DESIGNS
from verbicl_core.workflow.experiments.plans import plan
from verbicl_core.workflow.experiments.report import as_csv, as_markdown
from verbicl_core.workflow.experiments.tables import findings
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.notes import review, writer
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.targets import targets_of
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import create_from_sample
from verbicl_core.workflow.results import scoring
from verbicl_core.workflow.results.summary import summarise
from verbicl_core.workflow.select import picks

SMALL = {"selectors": ("random",), "budgets": (8,), "seeds": (0,), "limit": 6}

pytestmark = pytest.mark.usefixtures("word_vectors")


def fresh(folder, server, sample="repairs", recipe=RECOMMENDED):
    project = create_from_sample(folder / f"{sample}.verbicl", sample)
    project.configure(
        model=ModelSettings("scripted", server.url), recipe=recipe, encoder=EncoderSettings("none")
    )
    return project


def run(project, **choices):
    return findings(project, run_experiment(project, plan(project, **SMALL | choices)))


def bodies(server):
    sent = sorted(json.dumps(call.body) for call in server.calls)
    server.calls.clear()
    return sent


@pytest.mark.parametrize(
    ("sample", "selector", "design"),
    [
        ("repairs", "coverage", "notes"),
        ("commands", "kmeans", "zero-shot-notes"),
        ("incidents", "random", "block-notes"),
        ("commands", "covericl", "self-critique"),
        ("reviews", "vote-k", "notes+feedback"),
    ],
)
def test_a_cell_sends_just_what_the_ordinary_loop_sends(tmp_path, sample, selector, design):
    kind, script = DESIGNS[design], fallible(sample)
    recipe = Recipe("set-bsr", 3, kind.notes, feedback=Feedback() if kind.feedback else None, seed=1)
    with ScriptedServer(lambda p: Completion(script(p), logprobs=(-len(p) % 17 / -10,))) as server:
        by_hand, simulated = (fresh(tmp_path / name, server, sample, recipe) for name in "ab")
        for project in (by_hand, simulated):
            with project.write() as db:
                db.execute("delete from gold where row between 31 and 150")
                db.execute("delete from examples where row between 31 and 150")
        while picks.select(by_hand, 6, selector, seed=1).waiting:
            reveal(by_hand)
        reveal(by_hand)
        writer.make_notes(by_hand, zero_shot=kind.zero_shot, label_free=kind.label_free)
        review.accept_all(by_hand)
        predict(by_hand, limit=6, recipe=replace(recipe, notes="none", feedback=None))
        score = scoring.score(by_hand, predict(by_hand, limit=6).id)
        ordinary = bodies(server)

        choices = {"selectors": (selector,), "budgets": (6,), "designs": (design,), "seeds": (1,)}
        [result] = run(simulated, **choices).groups[-1].scored
        assert bodies(server) == ordinary
        assert result.scores == score.metrics
        assert kind.label_free or result.notes
        costs = summarise(by_hand, score.run).costs
        assert result.spent["Selection"].calls == costs.get("Picking", Usage()).calls
        ours, theirs = (sum(each.values(), Usage()).input_tokens for each in (result.spent, costs))
        assert ours == theirs or not result.notes

        run(by_hand, **choices)
        assert not server.calls


def test_the_project_is_left_as_it_was(tmp_path):
    def contents():
        with closing(sqlite3.connect(project.path)) as db:
            return [line for line in db.iterdump() if not line.startswith(shared)], project.settings

    tables = ("replies", "ledger", "servers", "experiments", "cells")
    shared = tuple(f'INSERT INTO "{table}"' for table in tables)
    with ScriptedServer(fallible("reviews")) as server:
        project = with_labels(tmp_path, "reviews", server=server)
        before = contents()
        found = run(project, selectors=("balanced",), designs=tuple(DESIGNS)[:-1], limit=3)
    assert [row["Seeds"] for row in found.summary] == ["1 done"] * 9
    assert contents() == before


def test_picks_do_not_depend_on_gold_that_was_not_picked(tmp_path):
    with ScriptedServer(fallible("reviews")) as server:
        honest, altered = (fresh(tmp_path / name, server, "reviews") for name in "ab")
        for project in (honest, altered):
            with project.write() as db:
                db.execute("delete from gold where row between 31 and 150")
        run(honest, selectors=("covericl",), designs=("none",))
        prompts, sent = server.prompts, bodies(server)
        shown = "\n".join(prompt.rpartition("Input:")[0] for prompt in prompts)
        with altered.write() as db:
            hidden = [e.id for e in examples.of_split(db, "pool")[:30] if f"Input: {e.text}" not in shown]
            examples.set_gold(db, "pool", dict.fromkeys(hidden, "negative"))
        run(altered, selectors=("covericl",), designs=("none",))
        assert len(hidden) > 15
        assert bodies(server) == sent


def test_without_log_probabilities_only_the_two_phase_cells_fail(tmp_path):
    with ScriptedServer(fallible(), refuses=("logprobs",)) as server:
        found = run(fresh(tmp_path, server), selectors=("vote-k", "random"), designs=("none",))
    assert [row["Seeds"] for row in found.summary] == ["1 failed", "1 done"]
    assert "log-probabilities" in found.remarks[0]
    assert len(server.calls) < 30


def test_a_cell_with_failed_calls_is_provisional_and_only_those_are_retried(tmp_path):
    script, down = fallible(), []
    with ScriptedServer(lambda p: Fault(500) if query_of(p) in down else script(p)) as server:
        project = fresh(tmp_path, server)
        down.append(targets_of(project, "test", 6)[0].text)
        found = run(project)
        assert [row["Seeds"] for row in found.summary] == ["1 provisional"] * 2
        assert forecast_experiment(project, plan(project, **SMALL)).left == 2
        lost = down.pop()
        server.calls.clear()
        found = run(project)
    assert [row["Seeds"] for row in found.summary] == ["1 done"] * 2
    assert {query_of(prompt) for prompt in server.prompts} == {lost}


def test_it_resumes_after_an_interruption_and_starts_again_on_other_data(tmp_path):
    def interrupt(stage, done, total):
        if stage.startswith("Cell 2"):
            raise KeyboardInterrupt

    with ScriptedServer(fallible()) as server:
        project = fresh(tmp_path, server)
        experiment = plan(project, **SMALL)
        with pytest.raises(KeyboardInterrupt):
            run_experiment(project, experiment, progress=interrupt)
        [started] = list_experiments(project)
        assert [row["Seeds"] for row in findings(project, started).summary] == ["1 done", "1 waiting"]
        stages = []
        run_experiment(project, experiment, progress=lambda stage, *_: stages.append(stage))
    assert all(stage.startswith("Cell 2") for stage in stages)
    assert forecast_experiment(project, experiment).left == 0
    project.configure(spec=replace(project.settings.spec, guidelines="Be brief."))
    assert forecast_experiment(project, experiment).left == 2


def test_the_table_gives_mean_deviation_and_the_paired_difference(tmp_path):
    script = fallible("commands")
    with ScriptedServer(
        lambda p: "" if "Notes:" not in p and len(p) % 2 and "###" not in p else script(p)
    ) as server:
        project = fresh(tmp_path, server, "commands")
        found, single = run(project, seeds=(0, 1, 2), limit=12), run(project, limit=12)
    rows = list(csv.DictReader(io.StringIO(as_csv(found).decode("utf-8-sig"))))
    plain, noted = ([float(row["Exact match"]) for row in part] for part in (rows[:3], rows[3:]))
    assert stdev(plain) > 0
    assert found.summary[0]["Exact match"] == f"{fmean(plain):.1f} ± {stdev(plain):.1f}"
    gains = [float(row["Gain"]) for row in rows[3:]]
    assert gains == pytest.approx([b - a for a, b in zip(plain, noted, strict=True)], abs=0.011)
    assert max(gains) > 0
    unusable = sum(int(row["No usable answer"]) for row in rows[:3])
    assert unusable and found.summary[0]["Unusable replies"] == f"{unusable / 36:.1%}"
    assert list(rows[0]).index("Writer") < list(rows[0]).index("Seed")
    assert {row["n"] for row in rows} == {"12"}
    assert single.summary[0]["Exact match"] == f"{plain[0]:.1f}"


def test_only_notes_that_fix_their_mistake_count_as_verified(tmp_path):
    script, fixed = fallible("commands"), []

    def answer(prompt):
        return gold[query_of(prompt)] if is_check(prompt) and query_of(prompt) in fixed else script(prompt)

    def is_check(prompt):
        return "Notes:" in prompt.rpartition("Input:")[2]

    with ScriptedServer(answer) as server:
        project = fresh(tmp_path, server, "commands")
        with project.read() as db:
            labels = examples.gold(db, "pool")
            gold = {each.text: labels[each.id] for each in examples.of_split(db, "pool")}
        fixed += list(gold)[::2]
        _, everything, verified = run(project, designs=("notes", "verified-notes"), budgets=(20,)).groups
    checked = [query_of(prompt) for prompt in server.prompts if is_check(prompt)]
    assert everything.scored[0].notes == len(checked)
    assert 0 < verified.scored[0].notes == sum(text in fixed for text in checked) < len(checked)


def test_the_forecast_makes_no_call_and_bounds_the_run(tmp_path):
    with ScriptedServer(fallible("reviews")) as server:
        project = fresh(tmp_path, server, "reviews")
        experiment = plan(project, **SMALL, designs=("notes", "all-notes", "feedback"))
        expected = forecast_experiment(project, experiment).expected
        assert not server.calls
        run_experiment(project, experiment)
    # Four cells predict 6 texts. The 8 picks get one shared leave-one-out pass, notes and priors.
    assert expected.calls == 4 * 6 + 3 * 8 >= len(server.calls)


def test_the_table_charges_feedback_for_its_priors(tmp_path):
    with ScriptedServer(fallible("reviews")) as server:
        found = run(fresh(tmp_path, server, "reviews"), designs=("feedback",), seeds=(0, 1))
    assert [row["Cost per seed"] for row in found.summary] == ["6 calls", "14 calls"]
    assert [row["Feedback calls"] for row in found.cells] == [0, 0, 8, 8]


def test_fine_tuning_alone_does_not_warn_of_the_language_model(tmp_path):
    command = ["experiment", str(with_labels(tmp_path).path), "--dry-run", "--designs"]
    assert "SmolLM2" not in CliRunner().invoke(cli, [*command, "fine-tune"]).stderr
    assert "SmolLM2" in CliRunner().invoke(cli, [*command, "none"]).stderr


def test_a_balanced_pool_reports_its_shortfall(tmp_path):
    with ScriptedServer(fallible("reviews")) as server:
        project = fresh(tmp_path, server, "reviews")
        found = run(project, selectors=("balanced",), budgets=(10, 300), designs=("none",), limit=2)
    assert [group.scored[0].labels for group in found.groups] == [9, 150]
    assert "needs 100 of each class" in found.remarks[0]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"designs": ("feedback",)}, "is for classification"),
        ({"selectors": ("balanced",)}, "is for classification"),
        ({"designs": ("fine-tune",)}, "only for classes or entities"),
        ({"selectors": ("best",)}, 'no selector "best"'),
        ({"retrievers": ("best",)}, 'no retriever "best"'),
        ({"seeds": ()}, "no seeds"),
        ({"seeds": tuple(range(10_000))}, "Run it in parts"),
    ],
)
def test_a_grid_that_cannot_run_is_refused(tmp_path, choices, message):
    with pytest.raises(UserError, match=message):
        plan(with_labels(tmp_path, "incidents"), **choices)


def test_a_project_without_gold_is_refused(tmp_path):
    project = Project.create(tmp_path / "empty.verbicl", "classify", ["a", "b"])
    project.configure(encoder=EncoderSettings("none"))
    with pytest.raises(UserError, match="the pool has none"):
        run(project)


def test_exports_keep_a_name_as_text(tmp_path):
    name = "=1|![x](http://example.com/x)<b>"
    with ScriptedServer(fallible()) as server:
        models = (ModelSettings(name, server.url), ModelSettings("plain", server.url))
        found = run(fresh(tmp_path, server), models=models, designs=("none",), limit=2)
    assert r"| =1\|\!\[x\](http\://example.com/x)\<b\> |" in as_markdown(found)
    assert f",'{name}," in as_csv(found).decode()


def test_the_command_shows_the_cost_and_then_writes_the_table(tmp_path):
    with ScriptedServer(fallible()) as server:
        path = str(fresh(tmp_path, server).path)
        command = ["experiment", path, "--selectors", "random,longest", "--budgets", "4", "--seeds", "0"]
        command += ["--limit", "3", "--models", "big", "--base-url", server.url, "--writer", "bigger"]
        assert "4 of 4 cells to run" in CliRunner().invoke(cli, [*command, "--dry-run"]).stdout
        assert not server.calls
        done = CliRunner().invoke(cli, command, catch_exceptions=False)
        assert done.stderr.startswith("4 of 4 cells to run")
        assert "| Longest | Notes |" in done.stdout
        assert done.stdout.index("he highest") < done.stdout.index("| Longest")
        assert {call.body["model"] for call in server.calls} == {"big", "bigger"}
        again = CliRunner().invoke(cli, [*command, "-o", str(tmp_path / "grid.csv"), "--json"])
    assert len(json.loads(again.stdout)["cells"]) == 4
    assert len((tmp_path / "grid.csv").read_text(encoding="utf-8-sig").splitlines()) == 5
