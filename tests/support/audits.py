"""Projects with a pool run to audit, whose predictions and confidences are laid down by hand."""

from uuid import uuid4

from tests.support.labelling import to_label
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Answer, Call, EncoderSettings, ModelSettings, Prediction
from verbicl_core.store import audits, batches, examples, runs
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.predict.runs import get_run, open_run

CLASSES = ["cat", "dog", "eel"]


def gold_of(example_id):
    return CLASSES[int(example_id) % 3]


def with_pool_run(folder, size=600, wrong=lambda number: number < 180 and number % 2):
    """Confidence rises with a text's number. Text 0 has an unusable reply."""
    project = to_label(folder, "classify", [f"text {n}" for n in range(size)], CLASSES)
    with project.write() as db:
        batches.drop_unlabelled(db, DEMONSTRATIONS, "picked")
        examples.set_gold(db, "pool", {str(n): gold_of(n) for n in range(size)})
    predictions = [
        Prediction(str(n), "ok", Answer(gold_of(n + bool(wrong(n)))), n / size, (Call((0, 1), ()),))
        for n in range(1, size)
    ]
    return project, stored_run(project, [Prediction("0", "invalid"), *predictions])


def stored_run(project, predictions, model="scripted"):
    predictor = InContextPredictor(
        project.settings.spec, (), EncoderSettings("unused"), ModelSettings(model), Recipe(shots=0)
    )
    with project.read() as db:
        targets = examples.with_ids(db, "pool", [each.example_id for each in predictions])
    return store(project, predictor, list(targets.values()), predictions)


def store(project, predictor, targets, predictions):
    """Stores a finished run. It is opened as a baseline, for which no server is asked what it serves."""
    run = open_run(project, predictor, targets, "predict", as_baseline=True)
    with project.write() as db:
        audits.set_baseline(db, run.id, False)
        runs.put_predictions(db, run, predictions, 1)
        runs.finish(db, run.id)
    return get_run(project, run.id)


def label(project, batch, example_id, answer=None, replaces=None, suggestion=None):
    """Saves as the editor does. Returns the label's key."""
    save = Save(uuid4().hex, example_id, answer or gold_of(example_id), replaces, 2.0, suggestion)
    save_label(project, save, batch)
    return save.key
