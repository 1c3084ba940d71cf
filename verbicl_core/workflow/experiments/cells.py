"""Running an experiment's cells, and reading back what they scored."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from verbicl_core import hub
from verbicl_core.errors import UserError
from verbicl_core.metrics.leakage import seen_in_labels
from verbicl_core.metrics.scores import Estimate, OutcomesByExample, difference, estimate
from verbicl_core.models import CapReached, RunContext, backend_for
from verbicl_core.predictors.fit import fit
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.runner import predict_all
from verbicl_core.records import Answer, Progress, Usage, from_json, silent, total_usage
from verbicl_core.store import experiments
from verbicl_core.store.database import now
from verbicl_core.workflow.experiments.dataset import Dataset, load_dataset
from verbicl_core.workflow.experiments.grid import DESIGNS, Cell, Experiment
from verbicl_core.workflow.experiments.simulation import AcceptedNotes, Simulation
from verbicl_core.workflow.predict.runs import ProjectFits
from verbicl_core.workflow.project import Project

Answers = dict[str, Answer | None]
SELECTING, TEACHING, TESTING = "Selection", "Feedback", "Test"


@dataclass(frozen=True)
class Result:
    """A cell's scores, or its `failure`. `gain` is the paired difference from its control.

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
        return not self.provisional and not self.failure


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
    data, context = (
        load_dataset(project, experiment.limit, experiment.scoring),
        project.context(concurrency, progress),
    )
    experiment = _with_revisions(experiment, context)
    started = Started(experiment, data.fingerprint, data.task.metrics[0], now())
    with project.write() as db:
        earlier = {row: from_json(Started, each) for row, each in experiments.listed(db).items()}
        experiments.add(
            db, started, [row for row, each in earlier.items() if _settings(each) == _settings(started)]
        )
    simulation, stored = (
        Simulation(data, context),
        _stored_cells(project, experiment, started.data, started.metric),
    )
    for number, cell in enumerate(experiment.cells, 1):
        cell_id, result = stored.get(cell, (None, None))
        if result and result.final:
            continue
        place = f"Cell {number:,} of {len(experiment.cells):,}"
        progress(place, 0, 0)
        simulation.context = context.with_prefix(f"{place}. ")
        try:
            result, answers = _simulate(project, simulation, cell)
        except CapReached:
            raise
        except UserError as error:
            result, answers = Result(failure=str(error)), {}
        if cell.control and not result.failure:
            result = _with_gain(project, data, result, answers, *stored[cell.control])
        with project.write() as db:
            values = cell, _folder_state(cell), result, answers
            stored[cell] = experiments.put_cell(db, cell_id, started.data, started.metric, *values), result
    return started


def _with_revisions(experiment: Experiment, context: RunContext) -> Experiment:
    """Records in each cell which model stands behind a server's name now."""
    named = {model for cell in experiment.cells for model in (cell.model, cell.writer) if model}
    now = {model: model if model.is_local else backend_for(model).identify(context) for model in named}
    cells = (replace(c, model=now[c.model], writer=c.writer and now[c.writer]) for c in experiment.cells)
    return replace(experiment, cells=tuple(cells))


def _settings(started: Started) -> Started:
    cells = tuple(cell.unpriced for cell in started.experiment.cells)
    return replace(started, experiment=replace(started.experiment, cells=cells), at="")


def _folder_state(cell: Cell) -> list[int]:
    """Changes when a model or an encoder is trained again into the same folder, which makes another cell."""
    names = [each.bare_name for each in (cell.model, cell.writer) if each and each.is_local]
    return sorted(
        changed for name in (*names, cell.picking.encoder.name) for _, changed in hub.folder_state(name)
    )


def _stored_cells(
    project: Project, experiment: Experiment, data: str, metric: str
) -> dict[Cell, tuple[int, Result]]:
    with project.read("manage") as db:
        rows = experiments.cells(db, data, metric)
    stored = {
        (from_json(Cell, cell).unpriced, *folders): (row, result) for row, cell, folders, result in rows
    }
    found = {cell: stored.get((cell.unpriced, *_folder_state(cell))) for cell in experiment.cells}
    return {cell: (each[0], from_json(Result, each[1])) for cell, each in found.items() if each}


def results_of(project: Project, experiment: Experiment, data: str, metric: str) -> dict[Cell, Result]:
    """Returns the result of each cell that has run on the data with this fingerprint, in any experiment."""
    return {cell: result for cell, (_, result) in _stored_cells(project, experiment, data, metric).items()}


def list_experiments(project: Project) -> list[Started]:
    """Returns the experiments, the newest first."""
    with project.read("manage") as db:
        return [from_json(Started, each) for each in experiments.listed(db).values()]


def _simulate(project: Project, simulation: Simulation, cell: Cell) -> tuple[Result, Answers]:
    data, task, context, design = (
        simulation.data,
        simulation.data.task,
        simulation.context,
        DESIGNS[cell.design],
    )
    picks = simulation.picks(cell.picking)
    seen = seen_in_labels(data.test, picks.shown)
    if len(seen) == len(data.test):
        raise UserError("Every test text is also among the picks. Import other texts as the test set.")
    notes = [AcceptedNotes(design, cell.writer)] if cell.writer else []
    predictor = InContextPredictor(
        task.spec, picks.shown, cell.picking.encoder, cell.model, cell.recipe
    ).settled()
    if design.fine_tunes:
        predicted = simulation.fine_tune(cell)
    else:
        predictor = fit(predictor, context, ProjectFits(project, keeps_priors=False), first=notes)
        predicted = predict_all(predictor, data.test, context)
    answers = {example_id: each.answer for example_id, each in predicted.items() if example_id not in seen}
    outcomes = _outcomes(data, answers)
    kinds = Counter(row.kind for rows in outcomes for row in rows)
    result = Result(
        scores={name: estimate(name, outcomes, task.allowed()) for name in task.metrics},
        n=len(outcomes),
        seen_in_labels=len(seen),
        labels=len(picks.shown),
        words=sum(len(each.example.text.split()) for each in picks.shown) / len(picks.shown),
        notes=predictor.note_count,
        errors={title: kinds[kind] for kind, title in task.error_kinds.items()},
        unreadable=sum(answer is None for answer in answers.values()),
        spent={
            SELECTING: picks.usage,
            TEACHING: sum(predictor.fit_usage.values(), Usage()),
            TESTING: total_usage(predicted.values()),
        },
        provisional=any(each.unanswered for each in notes)
        or any(each.status == "failed" for each in predicted.values()),
        remarks=picks.remarks,
    )
    return result, answers


def _with_gain(
    project: Project, data: Dataset, result: Result, answers: Answers, control_id: int, control: Result
) -> Result:
    """Adds the paired difference from the control. Until the control is final, the cell waits to be scored again."""
    if not control.final:
        return replace(result, provisional=True)
    with project.read() as db:
        plain = from_json(Answers, experiments.answers(db, control_id))
    task = data.task
    gain = difference(task.metrics[0], _outcomes(data, answers), _outcomes(data, plain), task.allowed())
    return replace(result, gain=gain)


def _outcomes(data: Dataset, answers: Mapping[str, Answer | None]) -> OutcomesByExample:
    return [
        data.task.compare(each, data.truth[each.id], answers[each.id])
        for each in data.test
        if each.id in answers
    ]
