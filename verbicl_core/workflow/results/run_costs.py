"""The model calls that a run rests on, step by step."""

from verbicl_core.prompting.labeller import Labeller
from verbicl_core.records import Usage
from verbicl_core.store import notes, replies, runs
from verbicl_core.workflow.notes.subpools import prior_predictions
from verbicl_core.workflow.predict.running import list_runs, predictions_of
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.judging import JudgedRun


def costs_of(project: Project, judged: JudgedRun) -> dict[str, Usage]:
    """Predicting comes first. An earlier step that made no call is left out."""
    before = {
        "Writing notes": _of_notes(project, judged.labeller),
        "Prior predictions": sum(
            (each.usage for each in prior_predictions(project, judged.labeller)), Usage()
        ),
        "Trying it on the labels": judged.labeller.trial or Usage(),
        "Selecting": _of_selecting(project, judged.run.id),
    }
    return {"Predicting": judged.usage} | {step: usage for step, usage in before.items() if usage.calls}


def _of_notes(project: Project, labeller: Labeller) -> Usage:
    """The leave-one-out passes behind the Labeller's notes and the writer's replies, rejected ones included."""
    used = {hint.note_id for each in labeller.demonstrations for hint in each.hints}
    total = Usage()
    with project.read() as db:
        written = [n for n in notes.listed(db, retired=True) if n.id in used and n.origin != "person"]
        for run_id in {note.run_id for note in written if note.run_id}:
            total += sum(
                (each.usage for _, each in runs.predictions(db, run_id)), replies.writing_of(db, run_id)
            )
    return total


def _of_selecting(project: Project, before: int) -> Usage:
    """A selector asks about a few texts and then about all, and the few are bought once."""
    asked = {
        (run.model, run.label_count, example.id): each.usage
        for run in list_runs(project, "confidence")
        if run.id < before
        for example, each in predictions_of(project, run.id)
    }
    return sum(asked.values(), Usage())
