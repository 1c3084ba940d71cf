"""What an experiment will take, worked out without selecting anything or loading a model."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from verbicl_core.predictors.icl.fitting import needs_fitting
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.predictors.icl.priors import prior_labeller
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Demonstration, Hint, digest, to_json
from verbicl_core.selection import SELECTORS
from verbicl_core.selection.selectors import MAX_SCORED
from verbicl_core.workflow.cache import cached_until_data_changes
from verbicl_core.workflow.experiments.benchmark import Benchmark, load_benchmark
from verbicl_core.workflow.experiments.designs import DESIGNS
from verbicl_core.workflow.experiments.grid import Cell, Experiment
from verbicl_core.workflow.experiments.running import list_experiments, results_of
from verbicl_core.workflow.notes.noting import critic_labeller
from verbicl_core.workflow.predict.estimating import (
    Forecast,
    forecast,
    forecast_sentence,
    forecast_trial,
    forecast_writing,
)
from verbicl_core.workflow.predict.targets import drawn
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

# Every example is assumed to be mistaken, and to get one note of this length.
_NOTE = "word " * 30


@dataclass(frozen=True)
class Outlook:
    """`expected` is for the model calls of the cells that are `left`."""

    cells: int
    left: int
    n: int
    expected: Forecast

    @property
    def sentence(self) -> str:
        if not self.left:
            return "Every cell is finished, so this costs nothing."
        scope = (
            f"{self.left:,} of {counted(self.cells, 'cell')} to run, on {counted(self.n, 'test example')}."
        )
        if not self.expected.calls:
            return f"{scope} No language model is called. The time to fine-tune is not estimated."
        return f"{scope} {forecast_sentence(self.expected)} Selecting or training adds to it."


def forecast_experiment(project: Project, experiment: Experiment, concurrency: int | None = None) -> Outlook:
    data = load_benchmark(project, experiment.limit, experiment.scoring)
    results = {}
    if list_experiments(project):
        besides = digest([to_json(data.task.spec), data.truth])
        results = results_of(
            project, experiment, _fingerprint(project, experiment.limit, experiment.scoring, besides)
        )
    left = [cell for cell in experiment.cells if cell not in results or not results[cell].final]

    @cache
    def steps(cell: Cell) -> list[tuple[Hashable, Forecast]]:
        return list(_steps(project, data, cell, concurrency))

    distinct: dict[Hashable, Forecast] = {}
    for cell in left:
        # Seeds cost alike, so the first stands for them all.
        alike = replace(cell, picking=replace(cell.picking, seed=0), recipe=replace(cell.recipe, seed=0))
        distinct |= {(cell.picking, step): cost for step, cost in steps(alike)}
    return Outlook(len(experiment.cells), len(left), len(data.test), sum(distinct.values(), Forecast()))


@cached_until_data_changes
def _fingerprint(project: Project, limit: int | None, scoring: str, besides: str) -> str:
    """`besides` stands for what else it depends on: the task, and the test labels that people gave."""
    return load_benchmark(project, limit, scoring).fingerprint


def _steps(
    project: Project, data: Benchmark, cell: Cell, concurrency: int | None
) -> Iterator[tuple[Hashable, Forecast]]:
    """Each step with what identifies it among the cells that share their picks. Random picks stand in."""
    design, picking, pool = DESIGNS[cell.design], cell.picking, data.stored
    picks = drawn(pool, picking.budget or len(pool))
    gold = data.gold_of([each.id for each in picks])
    hints = (Hint(0, _NOTE),) if design.writes_notes else ()
    shown = tuple(Demonstration(each, gold[each.id], hints) for each in picks)
    labeller = Labeller(data.task.spec, shown, picking.encoder, cell.model, cell.recipe)

    def on_the_picks(name: str, helper: Labeller) -> tuple[Hashable, Forecast]:
        return (name, helper.model, helper.recipe), forecast(project, helper, picks, concurrency)

    if picking.model and (phase := SELECTORS[picking.selector].second_phase):
        recipe = Recipe(shots=min(phase.shots, phase.after(len(picks))), notes="none")
        judge = replace(labeller, model=picking.model, recipe=recipe)
        yield "confidence", forecast(project, judge, pool[:MAX_SCORED], concurrency)
    if design.fine_tunes:
        return
    if cell.writer:
        critic = critic_labeller(labeller, design.zero_shot)
        yield on_the_picks("mistakes", critic)
        notes = ("notes", critic.model, critic.recipe, cell.writer, design.label_free)
        yield notes, forecast_writing(project, labeller, cell.writer, concurrency)
        if design.verified:
            yield (notes, "checks"), on_the_picks("checks", critic)[1]
    if cell.recipe.feedback:
        yield on_the_picks("priors", prior_labeller(labeller, cell.recipe.feedback.priors))
    if needs_fitting(labeller):
        yield (cell, "trial"), forecast_trial(project, labeller, concurrency)
    yield cell, forecast(project, labeller, data.test, concurrency)
