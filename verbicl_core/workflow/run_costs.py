"""The model calls that a run rests on, step by step."""

from verbicl_core.prompting.labeller import Labeller
from verbicl_core.prompting.priors import prior_labeller
from verbicl_core.records import Usage
from verbicl_core.workflow.keys import keyed
from verbicl_core.workflow.labellers import labeller_of_run
from verbicl_core.workflow.note_costs import cost_of_notes
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.running import list_runs, predictions_of
from verbicl_core.workflow.scoring import JudgedRun


def costs_of(project: Project, judged: JudgedRun) -> dict[str, Usage]:
    """Predicting comes first. An earlier step that made no call is left out."""
    before = {
        "Writing notes": cost_of_notes(project, judged.labeller),
        "Prior predictions": _of_priors(project, judged.labeller),
        "Trying it on the labels": judged.labeller.trial or Usage(),
        "Selecting": _of_selecting(project, judged.run.id),
    }
    return {"Predicting": judged.usage} | {step: usage for step, usage in before.items() if usage.calls}


def _of_priors(project: Project, labeller: Labeller) -> Usage:
    if feedback := labeller.recipe.feedback:
        wanted = keyed(prior_labeller(labeller, feedback.priors))
        for run in list_runs(project, "priors"):
            if keyed(labeller_of_run(project, run.id)) == wanted:
                return sum((each.usage for _, each in predictions_of(project, run.id)), Usage())
    return Usage()


def _of_selecting(project: Project, before: int) -> Usage:
    """A selector asks about a few texts and then about all, and the few are bought once."""
    asked = {
        (run.model, run.label_count, example.id): each.usage
        for run in list_runs(project, "confidence")
        if run.id < before
        for example, each in predictions_of(project, run.id)
    }
    return sum(asked.values(), Usage())
