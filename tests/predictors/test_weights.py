import numpy as np
import pytest

from verbicl_core.predictors.reranking import tally
from verbicl_core.predictors.weights import TrainingExample, fit_weights, predict_proba
from verbicl_core.records import Answer, TaskSpec, Term
from verbicl_core.tasks import task_for


def test_fitting_finds_the_weights_that_made_the_choices():
    rng, true = np.random.default_rng(0), {"sound": 2.0, "noise": 0.0}
    examples = []
    for _ in range(400):
        options = [dict(zip(true, rng.normal(size=2), strict=True)) for _ in range(3)]
        taken = rng.choice(3, p=predict_proba(options, true))
        examples.append(TrainingExample(options, [at == taken for at in range(3)]))
    assert fit_weights(examples, {"noise": 1.0}) == pytest.approx(true, abs=0.25)
    assert fit_weights([], {"noise": 1.0}) == {"noise": 1.0}


def test_the_models_support_never_counts_against_an_answer():
    always_wrong = [TrainingExample([{"model": 1.0, "bias": 1.0}, {}], [False, True])] * 50
    weights = fit_weights(always_wrong, {"model": 1.0})
    assert weights["model"] == 0 > weights["bias"]


def test_spans_are_voted_on_one_by_one_when_no_answer_has_half():
    task, text = task_for(TaskSpec("entities", (Term("LOC"),))), "Oslo Bern Rome"

    def answer(*starts):
        return Answer(task.validate(text, [{"start": at, "end": at + 4, "type": "LOC"} for at in starts]))

    votes = [(answer(0, 5), 1 / 3), (answer(0, 10), 1 / 3), (answer(0), 1 / 3)]
    assert tally(task, text, votes) == answer(0)
    assert tally(task, text, [(answer(0, 5), 2 / 3), (answer(0), 1 / 3)]) == answer(0, 5)
