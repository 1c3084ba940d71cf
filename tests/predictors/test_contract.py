"""What every predictor promises, for every task kind: the default recipe, the paper's, a cascade and a student."""

import pickle
from dataclasses import replace

import pytest

from tests.support.projects import QUICK_STUDENT, fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core import Labeller
from verbicl_core.models import RunContext
from verbicl_core.predictors import runner
from verbicl_core.predictors.distillation import Distillation
from verbicl_core.predictors.fit import estimate_fit, fit
from verbicl_core.predictors.icl.recipe import PRESETS
from verbicl_core.predictors.labeller_file import PREDICTORS
from verbicl_core.records import Cascade, Example, Price
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.targets import targets_of

SAMPLES = ("reviews", "repairs", "incidents", "commands")
# Each way to make a predictor, from a project's unfitted one and the texts that it will label.
MAKERS = {
    name: lambda unfitted, texts, context, recipe=recipe: fit(replace(unfitted, recipe=recipe), context)
    for name, recipe in PRESETS.items()
} | {
    "cascade": lambda unfitted, texts, context: distilled(unfitted, texts, context, 0.5),
    "student": lambda unfitted, texts, context: distilled(unfitted, texts, context, 0.0).student_alone,
}


def distilled(unfitted, texts, context, share):
    stage = Distillation(Cascade(share), QUICK_STUDENT, texts)
    return fit(replace(unfitted, recipe=replace(unfitted.recipe, rerank=False)), context, last=[stage])


@pytest.fixture(scope="module", params=SAMPLES)
def sample(request, tmp_path_factory):
    with ScriptedServer(fallible(request.param)) as server:
        project = with_labels(tmp_path_factory.mktemp("contract"), request.param, 12, server)
        yield server, build_predictor(project), list(targets_of(project, "test", 6))


@pytest.fixture(scope="module", params=MAKERS)
def made(request, sample):
    """A predictor, some texts, the context that holds their replies, and their predictions."""
    _, unfitted, texts = sample
    context = RunContext()
    predictor = MAKERS[request.param](unfitted, texts, context)
    return predictor, texts, context, runner.predict_all(predictor, texts, context)


def answers(predictions):
    return [each.answer for each in predictions]


@pytest.mark.parametrize("sample", SAMPLES[:1], indirect=True)
def test_every_kind_of_predictor_is_checked(sample):
    _, unfitted, texts = sample
    assert {make(unfitted, texts, RunContext()).kind for make in MAKERS.values()} == set(PREDICTORS)


def test_each_text_gets_a_valid_answer_that_says_what_gave_it(made):
    predictor, texts, _, predicted = made
    assert list(predicted) == [each.id for each in texts]
    for example, prediction in zip(texts, predicted.values(), strict=True):
        label = prediction.answer.label
        assert predictor.task.validate(example.text, label) == label and 0 <= prediction.confidence <= 1
        source, own = predictor.attribute(example, prediction)
        assert (source == "llm") == bool(own and predictor.task.same(example.text, own.label, label))


def test_odd_texts_and_repeated_ids_keep_their_places(made):
    predictor, texts, context, predicted = made
    odd = [Example("", text) for text in ("", " ", "\u200b", "many words " * 400)]
    found = dict(predictor.predict([*odd, replace(texts[0], id="")], context))
    assert sorted(found) == [0, 1, 2, 3, 4] and found[4].answer == predicted[texts[0].id].answer
    assert not list(predictor.predict([], context))


def test_it_answers_the_same_from_a_file_or_on_a_worker_and_buys_nothing_again(made, sample, tmp_path):
    predictor, texts, context, predicted = made
    Labeller(predictor).save(tmp_path / "labeller")
    calls = len(sample[0].calls)
    for copy in (
        Labeller.load(tmp_path / "labeller").predictor,
        pickle.loads(pickle.dumps(replace(predictor))),
    ):
        assert copy.fingerprint == predictor.fingerprint
        assert (
            answers(Labeller(copy).stream(texts[::-1], context.replies)) == answers(predicted.values())[::-1]
        )
    assert len(sample[0].calls) == calls


def test_its_fingerprint_follows_its_labels_and_models_but_no_price(made):
    predictor = made[0]

    def with_model(**changes):
        return predictor.with_models(replace(each, **changes) for each in predictor.models).fingerprint

    assert with_model(price=Price(1, 2), temperature=0) == predictor.fingerprint
    assert (with_model(seed=1) != predictor.fingerprint) == bool(predictor.models)
    first, *others = predictor.demonstrations
    priced = [replace(first, example=replace(first.example, context={"price": each})) for each in "12"]
    assert len({replace(predictor, demonstrations=(each, *others)).fingerprint for each in priced}) == 2


def test_its_estimate_asks_nothing_and_counts_its_calls(made, sample):
    predictor, texts, _, predicted = made
    calls = len(sample[0].calls)
    assert sum(each.calls for each in predictor.estimate(texts)) == sum(
        len(p.calls) for p in predicted.values()
    )
    assert len(sample[0].calls) == calls and not predictor.estimate([])


def test_an_interrupted_run_saves_what_it_finished_and_resumes_to_the_same_answers(made):
    predictor, texts, context, predicted = made
    saved = {}

    def save(finished):
        saved.update((each.example_id, each) for _, each in finished)

    def interrupt(stage, done, total):
        if stage == "Predicting" and done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runner.run(predictor, runner.ExampleSource(texts, 6), save, replace(context, progress=interrupt))
    assert len(saved) == 2
    runner.run(predictor, runner.ExampleSource([e for e in texts if e.id not in saved], 6, 2), save, context)
    assert [saved[each.id].answer for each in texts] == answers(predicted.values())


@pytest.mark.parametrize("recipe", PRESETS.values(), ids=PRESETS)
def test_fitting_makes_the_calls_that_it_estimates_and_records_them(sample, recipe):
    server, unfitted, _ = sample
    unfitted, before = replace(unfitted, recipe=recipe), len(server.calls)
    usage = fit(unfitted, RunContext()).fit_usage
    expected = sum(each.calls for each in estimate_fit(unfitted))
    assert len(server.calls) - before == expected == sum(each.calls for each in usage.values())
    assert expected == (12 if recipe.rerank else 0)
