"""What an experiment will take, worked out without selecting anything or loading a model."""

import random
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from verbicl_core.prompting.labeller import Labeller
from verbicl_core.prompting.note_writing import Case, note_prompt
from verbicl_core.prompting.priors import prior_labeller
from verbicl_core.prompting.recipe import Recipe
from verbicl_core.records import Answer, Demonstration, Hint, ModelSettings, Prediction
from verbicl_core.selection import SELECTORS
from verbicl_core.selection.selectors import MAX_SCORED
from verbicl_core.workflow.estimating import Forecast, forecast, forecast_calls, likely_tokens
from verbicl_core.workflow.experiments.benchmark import Benchmark, load_benchmark
from verbicl_core.workflow.experiments.designs import DESIGNS
from verbicl_core.workflow.experiments.grid import Cell, Experiment
from verbicl_core.workflow.experiments.running import results_of
from verbicl_core.workflow.noting import critic_labeller
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, forecast_sentence

# Every example is assumed to be mistaken, and to get one note of this length.
_NOTE, _WRITER_TOKENS = "word " * 30, 100
_NOTHING = Forecast(0, 0, 0, 0.0, 0.0, True)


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
    results = results_of(project, experiment, data.fingerprint)
    left = [cell for cell in experiment.cells if cell not in results or not results[cell].final]

    @cache
    def steps(cell: Cell) -> list[tuple[Hashable, Forecast]]:
        return list(_steps(project, data, cell, concurrency))

    distinct: dict[Hashable, Forecast] = {}
    for cell in left:
        # Seeds cost alike, so the first stands for them all.
        alike = replace(cell, picking=replace(cell.picking, seed=0), recipe=replace(cell.recipe, seed=0))
        distinct |= {(cell.picking, step): cost for step, cost in steps(alike)}
    return Outlook(len(experiment.cells), len(left), len(data.test), sum(distinct.values(), _NOTHING))


def _steps(
    project: Project, data: Benchmark, cell: Cell, concurrency: int | None
) -> Iterator[tuple[Hashable, Forecast]]:
    """Each step with what identifies it among the cells that share their picks. Random picks stand in."""
    design, picking, pool = DESIGNS[cell.design], cell.picking, data.pool
    picks = random.Random(0).sample(pool, min(picking.budget or len(pool), len(pool)))
    hints = (Hint(0, _NOTE),) if design.writes_notes else ()
    shown = tuple(Demonstration(each, data.gold[each.id], hints) for each in picks)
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
        yield notes, _writing(project, labeller, cell.writer, concurrency)
        if design.verified:
            yield (notes, "checks"), on_the_picks("checks", critic)[1]
    if cell.recipe.feedback:
        yield on_the_picks("priors", prior_labeller(labeller, cell.recipe.feedback.priors))
    yield cell, forecast(project, labeller, data.test, concurrency)


def _writing(
    project: Project, labeller: Labeller, writer: ModelSettings, concurrency: int | None
) -> Forecast:
    sample = labeller.demonstrations[:30]
    cases = [Case(e.example, Prediction(e.example.id, "ok", Answer(e.label)), e.label) for e in sample]
    each_in = sum(likely_tokens(note_prompt(labeller.task, case)) for case in cases) / len(cases)
    return forecast_calls(project, writer, len(labeller.demonstrations), each_in, _WRITER_TOKENS, concurrency)
