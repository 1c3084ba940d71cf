"""Try a sentence: one prediction, and which demonstration covers which of its words."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from verbicl_core.coverage import Encoder
from verbicl_core.errors import UserError
from verbicl_core.predictors.base import AnsweredBy
from verbicl_core.predictors.cascade import CascadePredictor
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.runner import predict_all
from verbicl_core.records import (
    Answer,
    Demonstration,
    Example,
    ModelSettings,
    Prediction,
    Progress,
    TaskSpec,
    silent,
)
from verbicl_core.retrieval import WordCover, word_covers
from verbicl_core.store import examples
from verbicl_core.workflow.predict.runs import fit_predictor, get_run, predictor_of_run
from verbicl_core.workflow.project import Project

LONGEST_TEXT = 2_000
_EXAMPLES_TO_FIND_FIELDS = 200


@dataclass(frozen=True)
class Exchange:
    """One call in full: the demonstrations in prompt order, the exact prompt and the raw reply."""

    demonstrations: list[Demonstration]
    prompt: str
    reply: str


@dataclass(frozen=True)
class Trial:
    """One sentence's prediction, with the model's `own` answer. Each cover's `index` is into `demonstrations`.

    For a student's answer, `demonstrations` are the nearest labelled examples, and there are no covers.
    """

    spec: TaskSpec
    example: Example
    prediction: Prediction
    exchanges: list[Exchange]
    demonstrations: list[Demonstration]
    covers: list[WordCover]
    answered_by: AnsweredBy | None = None
    own: Answer | None = None

    def __repr__(self) -> str:
        return f"<Trial of {self.example.text[:40]!r}: {self.prediction!r}>"

    def covered_by(self, index: int) -> list[WordCover]:
        return [cover for cover in self.covers if cover.index == index]


def exchanges(predictor: InContextPredictor, example: Example, prediction: Prediction) -> list[Exchange]:
    return [
        Exchange(
            [predictor.candidates[i] for i in call.demonstration_ids],
            predictor.prompt(example, call),
            call.reply,
        )
        for call in prediction.calls
    ]


def nearest_examples(predictor: InContextPredictor, prediction: Prediction) -> list[Demonstration]:
    """Returns the labelled examples that explain a student's answer, nearest first, without the notes it never read."""
    labelled = {each.example.id: each for each in predictor.demonstrations}
    return [
        Demonstration(labelled[i].example, labelled[i].label) for i in prediction.nearest if i in labelled
    ]


def context_fields(project: Project) -> list[str]:
    """Names what the project's examples hold beside their text, such as an aspect."""
    with project.read() as db:
        first = examples.of_split(db, "pool", _EXAMPLES_TO_FIND_FIELDS)
    return list(dict.fromkeys(name for example in first for name in example.context))


def try_sentence(
    project: Project,
    text: str,
    context: Mapping[str, str] | None = None,
    run_id: int | None = None,
    model: ModelSettings | None = None,
    progress: Progress = silent,
) -> Trial:
    """Predicts one text with a run's predictor, or else with the one that a run would use now."""
    project.person.require("spend")
    example = _checked(project, text, context or {})
    if run_id is None:
        predictor = fit_predictor(project, model, progress=progress)
    else:
        predictor = predictor_of_run(project, get_run(project, run_id).id)
    stage = "Asking the model"
    if isinstance(predictor, CascadePredictor):
        # A new text goes to the model if the student is as unsure of it as of those that the run sent.
        predictor, stage = replace(predictor, asked=None) if predictor.models else predictor, "Predicting"
    [prediction] = predict_all(predictor, [example], project.context(progress=progress), stage).values()
    calls = exchanges(predictor, example, prediction)
    if prediction.by_student:
        return Trial(
            predictor.spec, example, prediction, calls, nearest_examples(predictor, prediction), [], "student"
        )
    shown = list({each.example.id: each for call in calls for each in call.demonstrations}.values())
    texts = [each.example.text for each in shown]
    covers = word_covers(text, texts, Encoder(predictor.encoder, progress)) if texts else []
    words = [cover for cover in covers if any(map(str.isalnum, text[cover.start : cover.end]))]
    return Trial(
        predictor.spec, example, prediction, calls, shown, words, *predictor.attribute(example, prediction)
    )


def _checked(project: Project, text: str, context: Mapping[str, str]) -> Example:
    if not text.strip():
        raise UserError("Type a text to try.")
    if max(map(len, [text, *context.values()])) > LONGEST_TEXT:
        raise UserError(
            f"A text to try has at most {LONGEST_TEXT:,} characters. Import longer ones, and predict."
        )
    fields = context_fields(project)
    if unknown := [name for name in context if name not in fields]:
        choices = f"Choose from {', '.join(fields)}." if fields else "Give the text alone."
        raise UserError(f'This project\'s texts have no field "{unknown[0]}". {choices}')
    return Example("try", text, {name: context[name] for name in fields if context.get(name, "").strip()})
