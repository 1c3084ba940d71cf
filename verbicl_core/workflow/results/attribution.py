"""What gave each answer: the language model, the student, or the model with the student's corrections."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from sqlite_utils import Database

from verbicl_core.predictors.base import AnsweredBy, Predictor
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.records import Answer, Example, Item, Prediction, TaskSpec
from verbicl_core.store import runs
from verbicl_core.store.vocabulary import renames_since
from verbicl_core.tasks import Renames, Task, task_for
from verbicl_core.workflow.data.renames import in_current_names, later_schema, renamed_prediction
from verbicl_core.workflow.predict.runs import read_predictor
from verbicl_core.workflow.predict.try_sentence import Trial
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class Attributed:
    """A prediction with the model's `own` answer. `answered_by` is None where there is no answer."""

    example: Example
    prediction: Prediction
    answered_by: AnsweredBy | None
    own: Answer | None

    @property
    def changed(self) -> bool:
        """Says whether the student changed the model's answer."""
        return self.answered_by == "both"

    @property
    def dropped(self) -> list[Item]:
        """Lists what the reply named that is not in the text, or has an unknown type."""
        answers = filter(None, (self.own, self.prediction.answer))
        return list(dict.fromkeys(item for answer in answers for item in answer.unaligned))


def stored_predictor(project: Project, run_id: int) -> InContextPredictor:
    """Returns a run's predictor without its student's weights, which explaining an answer does not need."""
    with project.read() as db:
        return read_predictor(runs.predictor(db, run_id))


def attributed(predictor: Predictor, example: Example, prediction: Prediction) -> Attributed:
    """Works out what answered, for a prediction as `predictor` made it."""
    return Attributed(example, prediction, *predictor.attribute(example, prediction))


def attributed_trial(trial: Trial) -> Attributed:
    return Attributed(trial.example, trial.prediction, trial.answered_by, trial.own)


def attributed_run(
    db: Database, run_id: int, predictor: Predictor, among: Collection[str] | None = None
) -> tuple[TaskSpec, list[Attributed]]:
    """Returns a run's task and its predictions, or those `among` these ids, in today's label names."""
    stored = runs.predictions(db, run_id) if among is None else runs.predictions_among(db, run_id, among)
    # The replies are in the run's own names, so they are read before anything is renamed.
    found = [attributed(predictor, example, prediction) for example, prediction in stored]
    renames = renames_since(db, run_id)
    if not (any(renames.values()) or later_schema(db, predictor.spec)):
        return predictor.spec, found
    spec, _ = in_current_names(db, run_id, predictor.spec, among=())
    task = task_for(spec)
    return spec, [_renamed(task, each, renames) for each in found]


def _renamed(task: Task, found: Attributed, renames: Renames) -> Attributed:
    final, own = (
        renamed_prediction(task, found.example.text, each, renames)
        for each in (found.prediction, replace(found.prediction, answer=found.own))
    )
    return replace(found, prediction=final, own=own.answer)
