"""Runs whose replies and answers are laid down by hand, so that no model or learner is needed."""

from dataclasses import replace

from tests.support.audits import store
from tests.support.labelling import to_label
from verbicl_core.errors import LabelError
from verbicl_core.predictors.cascade import CascadePredictor
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.predictors.student import StudentSettings
from verbicl_core.predictors.student.predictor import TrainedStudent
from verbicl_core.records import Answer, Call, Cascade, EncoderSettings, ModelSettings, Prediction, Row, Usage
from verbicl_core.store import examples
from verbicl_core.workflow.data.imports import import_rows

WEIGHTS = {"model": 1.0}


def with_test_set(folder, gold, names=("cat", "dog", "eel"), pool=("cat",)):
    """A project of classes. The test texts have ids from "t0", and the pool's from "0". Both have gold."""
    project = to_label(folder, "classify", [f"pool text {n}" for n in range(len(pool))], names)
    import_rows(project, [Row(f"test text {n}", f"t{n}", label) for n, label in enumerate(gold)], "test")
    with project.write() as db:
        examples.set_gold(db, "pool", {str(n): label for n, label in enumerate(pool)})
    return project


def laid_down(project, replies, labels=None, split="test", usage=None, **fields):
    """A finished run over the split's first texts. `labels` are what the learners made of the replies.

    `usage` is each call's, and `fields` are those of its Labeller.
    """
    plain = InContextPredictor(
        project.settings.spec, (), EncoderSettings("unused"), ModelSettings("scripted")
    )
    predictor = replace(plain, **fields)
    with project.read() as db:
        targets = examples.of_split(db, split, len(replies))
    shown, predictions = tuple(predictor.candidates), []
    for place, (example, reply) in enumerate(zip(targets, replies, strict=True)):
        calls = (Call((0, len(example.text)), shown, reply),)
        try:
            answer = predictor.task.parse(example.text, reply)
        except LabelError:
            predictions.append(Prediction(example.id, "invalid", calls=calls))
        else:
            predictions.append(
                Prediction(example.id, "ok", Answer(labels[place]) if labels else answer, 0.5, calls)
            )
    return store(project, predictor, targets, [replace(each, usage=usage or Usage()) for each in predictions])


def by_a_student(project, guesses, demonstrations, split="test"):
    """A finished run of the student alone, from each text's label and confidence. Its weights are stored nowhere."""
    predictor = CascadePredictor(
        project.settings.spec,
        demonstrations,
        EncoderSettings("unused"),
        recipe=Recipe(notes="none"),
        student=TrainedStudent(StudentSettings("quick"), 0, "absent"),
        cascade=Cascade(0.0, texts=len(guesses)),
        asked=(),
        fit_usage={"Training the student": Usage(seconds=30)},
    )
    with project.read() as db:
        targets = examples.of_split(db, split, len(guesses))
    nearest = (demonstrations[0].example.id,)
    predictions = [
        Prediction(example.id, "ok", Answer(label), confidence, by_student=True, nearest=nearest)
        for example, (label, confidence) in zip(targets, guesses, strict=True)
    ]
    return store(project, predictor, targets, predictions)
