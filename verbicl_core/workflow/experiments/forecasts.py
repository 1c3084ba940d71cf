"""What an experiment will take, worked out without selecting anything or loading a model."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from verbicl_core.predictors.base import Workload
from verbicl_core.predictors.fit import Priors, Reranking, stages_for
from verbicl_core.predictors.icl.notes.mistakes import critic
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Demonstration, Hint, digest, to_json
from verbicl_core.selection import SELECTORS
from verbicl_core.selection.selectors import MAX_SCORED
from verbicl_core.workflow.cache import cached_until_data_changes
from verbicl_core.workflow.experiments.cells import list_experiments, results_of
from verbicl_core.workflow.experiments.dataset import Dataset, load_dataset
from verbicl_core.workflow.experiments.grid import DESIGNS, Cell, Experiment
from verbicl_core.workflow.experiments.simulation import AcceptedNotes
from verbicl_core.workflow.predict.forecasts import Forecast, estimate, forecast, forecast_sentence
from verbicl_core.workflow.predict.targets import drawn
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

# Every example is assumed to be mistaken, and to get one note of this length.
_NOTE = "word " * 30


@dataclass(frozen=True)
class ExperimentForecast:
    """What is `expected` of the model calls for the cells that are `left`."""

    cells: int
    left: int
    n: int
    expected: Forecast

    @property
    def sentence(self) -> str:
        if not self.left:
            return "Every cell is finished, so this costs nothing."
        scope = f"{self.left:,} of {counted(self.cells, 'cell')} to run, on {counted(self.n, 'test text')}."
        if not self.expected.calls:
            return f"{scope} No language model is called. The time to fine-tune is not estimated."
        return f"{scope} {forecast_sentence(self.expected)} Picking and training take more time."


def forecast_experiment(
    project: Project, experiment: Experiment, concurrency: int | None = None
) -> ExperimentForecast:
    data = load_dataset(project, experiment.limit, experiment.scoring)
    results = {}
    if list_experiments(project):
        besides = digest([to_json(data.task.spec), data.truth])
        fingerprint = _fingerprint(project, experiment.limit, experiment.scoring, besides)
        results = results_of(project, experiment, fingerprint, data.task.metrics[0])
    left = [cell for cell in experiment.cells if cell not in results or not results[cell].final]

    @cache
    def steps(cell: Cell) -> list[tuple[Hashable, Forecast]]:
        return [(key, forecast(project, workloads, concurrency)) for key, workloads in _steps(data, cell)]

    distinct: dict[Hashable, Forecast] = {}
    for cell in left:
        # Seeds cost alike, so the first stands for them all.
        alike = replace(cell, picking=replace(cell.picking, seed=0), recipe=replace(cell.recipe, seed=0))
        distinct |= {(cell.picking, step): cost for step, cost in steps(alike)}
    return ExperimentForecast(
        len(experiment.cells), len(left), len(data.test), sum(distinct.values(), Forecast())
    )


@cached_until_data_changes
def _fingerprint(project: Project, limit: int | None, scoring: str, besides: str) -> str:
    """Hashes the data. `besides` stands for what else it depends on: the task, and the test labels that people gave."""
    return load_dataset(project, limit, scoring).fingerprint


def _steps(data: Dataset, cell: Cell) -> Iterator[tuple[Hashable, list[Workload]]]:
    """Yields each step's calls, with what identifies it among the cells that share their picks.

    Random picks stand in for the real ones.
    """
    design, picking, pool = DESIGNS[cell.design], cell.picking, data.stored
    picks = drawn(pool, picking.budget or len(pool))
    gold = data.gold_of([each.id for each in picks])
    hints = (Hint(0, _NOTE),) if design.writes_notes else ()
    shown = tuple(Demonstration(each, gold[each.id], hints) for each in picks)
    predictor = InContextPredictor(data.task.spec, shown, picking.encoder, cell.model, cell.recipe).settled()
    if picking.model and (phase := SELECTORS[picking.selector].second_phase):
        recipe = Recipe(shots=min(phase.shots, phase.after(len(picks))), notes="none")
        yield (
            "confidence",
            estimate(replace(predictor, model=picking.model, recipe=recipe), pool[:MAX_SCORED]),
        )
    if design.fine_tunes:
        return
    if cell.writer:
        mistakes = cell.model, critic(predictor, design.zero_shot).recipe
        notes = mistakes, cell.writer, design.label_free
        keys: tuple[Hashable, ...] = mistakes, notes, (notes, "checks")
        for key, workload in zip(keys, AcceptedNotes(design, cell.writer).estimate(predictor), strict=False):
            yield key, [workload]
    for stage in stages_for(predictor):
        shared = (cell.model, stage.feedback.priors == "zero-shot") if isinstance(stage, Priors) else cell
        key = stage.title, shared
        if isinstance(stage, Reranking) and not design.writes_notes:
            key = cell.model, critic(predictor).recipe  # It asks just what finding mistakes for notes asks.
        yield key, stage.estimate(predictor)
    yield cell, estimate(predictor, data.test)
