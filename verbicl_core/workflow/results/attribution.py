"""What gave each answer: the model alone, or the model with the small learners."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from sqlite_utils import Database

from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.records import Answer, Example, Item, Prediction, TaskSpec
from verbicl_core.store import large_runs, runs
from verbicl_core.store.vocabulary import renames_since
from verbicl_core.tasks import Renames, Task, task_for
from verbicl_core.workflow.data.renames import in_current_names, renamed_prediction
from verbicl_core.workflow.predict.labellers import labeller_of_run
from verbicl_core.workflow.predict.trying import Trial
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class Attributed:
    """A prediction with the model's `own` answer. `answered_by` is None where there is no answer."""

    example: Example
    prediction: Prediction
    own: Answer | None
    answered_by: Literal["llm", "both"] | None

    @property
    def changed(self) -> bool:
        """Whether the learners changed the model's answer."""
        return self.answered_by == "both"

    @property
    def dropped(self) -> list[Item]:
        """What the reply named that is not in the text, or has an unknown type."""
        answers = filter(None, (self.own, self.prediction.answer))
        return list(dict.fromkeys(stray for answer in answers for stray in answer.strays))


def attributed(labeller: Labeller, example: Example, prediction: Prediction) -> Attributed:
    """Works out what answered, for a prediction as `labeller` made it."""
    own = labeller.own_answer(example, prediction)
    return Attributed(example, prediction, own, labeller.answered_by(example, prediction))


def attributed_trial(project: Project, trial: Trial, run_id: int | None) -> Attributed:
    """Works out what answered a sentence that was tried with this run. With no run, no learner took part."""
    project.person.require("see_results")
    if run_id is not None:
        return attributed(labeller_of_run(project, run_id), trial.example, trial.prediction)
    answer = trial.prediction.answer
    return Attributed(trial.example, trial.prediction, answer, "llm" if answer else None)


def attributed_run(
    db: Database, run_id: int, labeller: Labeller, among: Collection[str] | None = None
) -> tuple[TaskSpec, list[Attributed]]:
    """Returns a run's task and its predictions, or those `among` these ids, in today's label names."""
    stored = (
        runs.predictions(db, run_id) if among is None else large_runs.predictions_among(db, run_id, among)
    )
    # The replies are in the run's own names, so they are read before anything is renamed.
    found = [attributed(labeller, example, prediction) for example, prediction in stored]
    renames = renames_since(db, run_id)
    if not any(renames.values()):
        return labeller.spec, found
    spec, _ = in_current_names(db, run_id, labeller.spec, among=())
    task = task_for(spec)
    return spec, [_renamed(task, each, renames) for each in found]


def _renamed(task: Task, found: Attributed, renames: Renames) -> Attributed:
    final, own = (
        renamed_prediction(task, found.example.text, each, renames)
        for each in (found.prediction, replace(found.prediction, answer=found.own))
    )
    return replace(found, prediction=final, own=own.answer)
