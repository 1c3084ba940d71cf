"""Running an experiment's cells, and reading back what they scored."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from verbicl_core.errors import UserError
from verbicl_core.metrics.leakage import seen_in_labels
from verbicl_core.metrics.scores import Estimate, OutcomesByExample, difference, estimate
from verbicl_core.models import CapReached, identified
from verbicl_core.records import Answer, Progress, Usage, digest, from_json, silent, to_json
from verbicl_core.store import experiments
from verbicl_core.store.database import now
from verbicl_core.workflow.experiments.benchmark import Benchmark, cell_key, load_benchmark
from verbicl_core.workflow.experiments.designs import DESIGNS
from verbicl_core.workflow.experiments.grid import Cell, Experiment
from verbicl_core.workflow.experiments.simulation import Simulation, usage_of
from verbicl_core.workflow.predict.keys import keyed
from verbicl_core.workflow.project import Project

Answers = dict[str, Answer | None]
SELECTING, TEACHING, TESTING = "Selection", "Feedback", "Test"
# A stored cell with this remark counted the test texts among its picks, so it is scored again.
_LEAKED = "Some test texts are also among the picks, which can lift the score."


@dataclass(frozen=True)
class Result:
    """A cell that could not run has a `failure` and no scores. `gain` is the paired difference from its twin.

    `spent` is what each step took when its replies were bought, and `words` is the picks' mean length.
    The test texts `seen_in_labels` are among the picks, and are left out of `n`.
    """

    scores: dict[str, Estimate] = field(default_factory=dict)
    gain: Estimate | None = None
    n: int = 0
    seen_in_labels: int = 0
    labels: int = 0
    words: float = 0.0
    notes: int = 0
    errors: dict[str, int] = field(default_factory=dict)
    unreadable: int = 0
    spent: dict[str, Usage] = field(default_factory=dict)
    provisional: bool = False
    failure: str = ""
    remarks: tuple[str, ...] = ()

    @property
    def final(self) -> bool:
        return not self.provisional and not self.failure and _LEAKED not in self.remarks


@dataclass(frozen=True)
class Started:
    """An experiment with the fingerprint of the data that it ran on, and that data's headline metric."""

    experiment: Experiment
    data: str
    metric: str
    at: str


def run_experiment(
    project: Project, experiment: Experiment, concurrency: int | None = None, progress: Progress = silent
) -> Started:
    """Runs the cells that have no final result. One that cannot run is recorded as failed, and the rest go on."""
    data = load_benchmark(project, experiment.limit, experiment.scoring)
    experiment = _as_served(project, experiment)
    started = Started(experiment, data.fingerprint, data.task.metrics[0], now())
    planned = to_json(experiment) | {"cells": [keyed(cell) for cell in experiment.cells]}
    revisions = sorted({cell.model.revision for cell in experiment.cells} - {""})
    with project.write() as db:
        experiments.put(db, digest([started.data, planned, *revisions]), started)
    place = ""

    def report(stage: str, done: int, total: int) -> None:
        progress(f"{place}. {stage}", done, total)

    simulation = Simulation(project, data, concurrency or project.settings.concurrency, report)
    results = results_of(project, experiment, started.data)
    for number, cell in enumerate(experiment.cells, 1):
        if cell in results and results[cell].final:
            continue
        place = f"Cell {number:,} of {len(experiment.cells):,}"
        progress(place, 0, 0)
        try:
            result, answers = _simulate(simulation, cell)
        except CapReached:
            raise
        except UserError as error:
            result, answers = Result(failure=str(error)), {}
        if cell.twin and not result.failure:
            result = _against_twin(project, data, result, answers, cell.twin, results[cell.twin])
        results[cell] = result
        with project.write() as db:
            experiments.put_result(db, data.key(cell), result, answers)
    return started


def _as_served(project: Project, experiment: Experiment) -> Experiment:
    """Records in each cell which model stands behind a server's name now."""
    named = {model for cell in experiment.cells for model in (cell.model, cell.writer) if model}
    now = {model: model if model.is_local else identified(model, project.replies) for model in named}
    cells = (replace(c, model=now[c.model], writer=c.writer and now[c.writer]) for c in experiment.cells)
    return replace(experiment, cells=tuple(cells))


def results_of(project: Project, experiment: Experiment, data: str) -> dict[Cell, Result]:
    """For the cells that have run on the data with this fingerprint, in this experiment or any other."""
    with project.read("manage") as db:
        stored = {cell: experiments.result(db, cell_key(data, cell)) for cell in experiment.cells}
    return {cell: from_json(Result, result) for cell, result in stored.items() if result}


def list_experiments(project: Project) -> list[Started]:
    """Newest first."""
    with project.read("manage") as db:
        return [from_json(Started, each) for each in experiments.listed(db)]


def _simulate(simulation: Simulation, cell: Cell) -> tuple[Result, Answers]:
    data, task, unanswered = simulation.data, simulation.data.task, simulation.unanswered
    picks = simulation.picks(cell.picking)
    seen = seen_in_labels(data.test, picks.shown)
    if len(seen) == len(data.test):
        raise UserError("Every test text is also among the picks. Import other texts as the test set.")
    if DESIGNS[cell.design].fine_tunes:
        notes, teaching, predicted = 0, Usage(), simulation.fine_tune(cell)
    else:
        labeller = simulation.labeller(cell)
        notes, teaching = labeller.note_count, simulation.teaching
        predicted = simulation.predict(labeller, data.test, "Predicting")
    answers = {example_id: each.answer for example_id, each in predicted.items() if example_id not in seen}
    judged = _judge(data, answers)
    kinds = Counter(row.kind for rows in judged for row in rows)
    result = Result(
        scores={name: estimate(name, judged, task.allowed()) for name in task.metrics},
        n=len(judged),
        seen_in_labels=len(seen),
        labels=len(picks.shown),
        words=sum(len(each.example.text.split()) for each in picks.shown) / len(picks.shown),
        notes=notes,
        errors={title: kinds[kind] for kind, title in task.error_kinds.items()},
        unreadable=sum(answer is None for answer in answers.values()),
        spent={SELECTING: picks.usage, TEACHING: teaching, TESTING: usage_of(predicted)},
        provisional=simulation.unanswered > unanswered,
        remarks=picks.remarks,
    )
    return result, answers


def _against_twin(
    project: Project, data: Benchmark, result: Result, answers: Answers, twin: Cell, theirs: Result
) -> Result:
    """Until the twin is final there is no fair difference, so the cell waits to be scored again."""
    if not theirs.final:
        return replace(result, provisional=True)
    with project.read() as db:
        plain = from_json(Answers, experiments.answers(db, data.key(twin)))
    task = data.task
    gain = difference(task.metrics[0], _judge(data, answers), _judge(data, plain), task.allowed())
    return replace(result, gain=gain)


def _judge(data: Benchmark, answers: Mapping[str, Answer | None]) -> OutcomesByExample:
    return [
        data.task.compare(each, data.truth[each.id], answers[each.id])
        for each in data.test
        if each.id in answers
    ]
