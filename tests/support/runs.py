"""Runs whose replies and answers are laid down by hand, so that no model or learner is needed."""

from dataclasses import replace

from tests.support.audits import store
from tests.support.labelling import to_label
from verbicl_core.errors import LabelError
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.records import Answer, Call, EncoderSettings, ModelSettings, Prediction, Row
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


def laid_down(project, replies, labels=None, split="test", **fields):
    """A finished run over the split's first texts. `labels` are what the learners made of the replies.

    `fields` are those of its Labeller.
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
    return store(project, predictor, targets, predictions)
