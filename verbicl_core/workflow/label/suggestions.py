"""The model's answers for unlabelled picks, to start an editor from."""

from dataclasses import replace

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.records import Label, Progress, silent
from verbicl_core.store import batches, labels, runs
from verbicl_core.store.batches import DEMONSTRATIONS, Batch
from verbicl_core.store.runs import Run
from verbicl_core.tasks import task_for
from verbicl_core.workflow.data.renames import in_current_names
from verbicl_core.workflow.predict.runs import complete_run, fit_predictor, open_run
from verbicl_core.workflow.project import Project, read_settings


def suggest(project: Project, progress: Progress = silent) -> Run:
    """Predicts the unlabelled picks. With nothing labelled yet, the model has only the guidelines to go by."""
    settings = project.granted("manage").settings
    if not settings.suggestions:
        raise UserError("Suggestions are off. Turn them on under Options on the Label page.")
    with project.read() as db:
        labelled = labels.active_rows(db, DEMONSTRATIONS)
        targets = [p.example for p in batches.picks(db, DEMONSTRATIONS) if p.example.id not in labelled]
    if not targets:
        raise UserError("Every pick is labelled, so there is nothing to suggest.")
    recipe = settings.recipe if labelled else replace(settings.recipe, shots=0)
    predictor = fit_predictor(project, recipe=recipe, progress=progress)
    return complete_run(project, open_run(project, predictor, targets, "suggestions").id, progress=progress)


def suggestions(db: Database, batch: Batch) -> dict[str, Label]:
    """Returns the latest run's answers, in today's names.

    A batch that measures the model never sees them, or it would flatter it.
    """
    settings = read_settings(db)
    made = runs.listed(db, "suggestions") if settings.suggestions and batch.purpose == "demonstration" else []
    task = task_for(settings.spec)
    return {
        example.id: prediction.answer.label
        for run in made[:1]
        for example, prediction in in_current_names(db, run.id, settings.spec)[1]
        if prediction.answer and not task.unknown_names(prediction.answer.label)
    }
