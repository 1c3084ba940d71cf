"""The default recipe changes a model's answers only where the learners have earned it."""

import zlib
from collections import Counter
from dataclasses import replace

import pytest

from tests.support.projects import query_of, with_labels, with_picks
from tests.support.scripted_server import ScriptedServer
from verbicl_core import Labeller
from verbicl_core.coverage import Encoder
from verbicl_core.coverage.encoder import ENGLISH
from verbicl_core.models import RunContext
from verbicl_core.predictors import fit
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import RECOMMENDED
from verbicl_core.predictors.reranking import HeldOut, base, reranker_for, validated_weights
from verbicl_core.predictors.reranking.base import Candidates
from verbicl_core.predictors.reranking.forms import FormReranker
from verbicl_core.records import (
    Answer,
    Demonstration,
    EncoderSettings,
    Example,
    Item,
    ModelSettings,
    TaskSpec,
    Term,
)
from verbicl_core.store import examples
from verbicl_core.tasks import task_for
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.runs import predictions_of
from verbicl_core.workflow.results.scoring import score

ENCODER = Encoder(EncoderSettings(ENGLISH))


@pytest.fixture
def server():
    with ScriptedServer(lambda prompt: "") as scripted:
        yield scripted


def scripted(project, on_picks, on_test):
    """A model that is right on these shares of the texts, and otherwise gives another text's label."""
    replies = {}
    with project.read() as db:
        for split, share in (("pool", on_picks), ("test", on_test)):
            gold = examples.gold(db, split)
            right = {each: project.task.render(label) for each, label in gold.items()}
            for example in examples.of_split(db, split):
                luck = zlib.crc32(example.fingerprint.encode())
                others = [each for each in right.values() if each != right[example.id]]
                key = (example.text, *example.context.values())
                replies[key] = right[example.id] if luck % 100 < 100 * share else others[luck % len(others)]

    def answer(prompt):
        lines = prompt.rpartition("\n\n")[2].splitlines()[:-1]
        return replies[tuple(line.partition(": ")[2] for line in lines)]

    return answer


@pytest.mark.parametrize(
    ("sample", "labels", "on_picks", "on_test"),
    [("incidents", 16, 0.8, 0.95), ("reviews", 12, 0.08, 0.75), ("repairs", 32, 0.5, 0.95)],
)
def test_a_model_that_is_worse_on_the_picks_loses_nothing(
    tmp_path, server, sample, labels, on_picks, on_test
):
    project = with_labels(tmp_path, sample, labels, server)
    server.answer = scripted(project, on_picks, on_test)
    alone, default = (predict(project, recipe=replace(RECOMMENDED, rerank=each)) for each in (False, True))
    assert score(project, default.id).value >= score(project, alone.id).value > 0.6


def test_with_no_usable_reply_in_the_trial_the_replies_stand(tmp_path, server):
    project = with_labels(tmp_path, "reviews", 12, server)
    right, picks = scripted(project, 1, 1), {e.example.text for e in build_predictor(project).demonstrations}
    server.answer = lambda prompt: "Who knows?" if query_of(prompt) in picks else right(prompt)
    assert score(project, predict(project, recipe=RECOMMENDED).id).value == 1


def test_a_finished_run_is_found_again_without_another_trial(tmp_path, server, monkeypatch):
    project = with_labels(tmp_path, "repairs", 16, server)
    server.answer = lambda prompt: project.task.render([])
    first = predict(project, limit=3, recipe=RECOMMENDED)
    assert any(each.answer.label for _, each in predictions_of(project, first.id))
    monkeypatch.setattr(fit, "leave_one_out", lambda *arguments: pytest.fail("it tried again"))
    assert predict(project, limit=3, recipe=RECOMMENDED).id == first.id
    with pytest.raises(pytest.fail.Exception):
        predict(project, limit=3, recipe=replace(RECOMMENDED, shots=4))


def decided(spec, labelled, text, answer, weights):
    seen = [Demonstration(Example(str(at), each), label) for at, (each, label) in enumerate(labelled)]
    reranker = reranker_for(task_for(spec), seen, ENCODER)
    return reranker.decide(reranker.candidates(Example("query", text), [(answer, 1.0)]), weights)[0]


@pytest.mark.parametrize(("empty", "expected"), [(0, ["billing"]), (5, [])])
def test_an_unsure_text_is_left_with_no_class_only_if_some_labels_have_none(empty, expected):
    spec = TaskSpec("multilabel", tuple(map(Term, ["billing", "delivery"])))
    labelled = [(f"My invoice {n} is wrong", ["billing"]) for n in range(15)]
    labelled += [(f"Parcel {n} is late", ["delivery"]) for n in range(15)]
    labelled += [(f"Hello {n}", []) for n in range(empty)]
    unsure = {"any": -6.0, "student": 1.0}
    assert decided(spec, labelled, "My invoice is wrong", Answer(["delivery"]), unsure).label == expected


@pytest.mark.parametrize("frauds", [0, 2])
def test_a_class_with_few_labels_is_never_overruled(frauds):
    spec = TaskSpec("classify", tuple(map(Term, ["billing", "delivery", "fraud"])))
    labelled = [(f"My invoice {n} is wrong", "billing") for n in range(10)]
    labelled += [(f"Parcel {n} is late", "delivery") for n in range(10)]
    labelled += [("Someone stole my card", "fraud")] * frauds
    said = {
        name: decided(spec, labelled, "My invoice is wrong", Answer(name), {"neighbours": 1.0}).label
        for name in ("fraud", "delivery")
    }
    assert said == {"fraud": "fraud", "delivery": "billing"}


def test_where_most_classes_have_one_label_the_trial_speaks_for_rare_ones():
    topics = ["weather", "music", "football", "cooking", "taxes", "trains", "gardens", "films", "chess"]
    spec = TaskSpec("classify", tuple(map(Term, topics)))
    labelled = [(f"Tell me about {each}", each) for each in topics[1:]]
    assert (
        decided(spec, labelled, "Tell me about music", Answer("weather"), {"neighbours": 1.0}).label
        == "music"
    )


def test_the_learners_outvote_a_model_that_gives_every_text_one_class(server):
    spec = TaskSpec("classify", tuple(map(Term, ["billing", "delivery"])))
    texts = {"billing": "My invoice {} is wrong", "delivery": "Parcel {} is late"}
    seen = [
        Demonstration(Example(f"{name}{n}", text.format(n)), name)
        for name, text in texts.items()
        for n in range(8)
    ]
    server.answer = lambda prompt: "billing"
    predictor = InContextPredictor(
        spec, tuple(seen), ENCODER.settings, ModelSettings("m", server.url), RECOMMENDED
    )
    [prediction] = Labeller(fit.fit(predictor, RunContext())).label(["The parcel never came"])
    assert prediction.answer.label == "delivery"


def test_weighing_keeps_what_was_dropped_from_the_reply(tmp_path):
    spec, stray = with_picks(tmp_path).task.spec, (Item("Equipment", "zeppelin"),)
    labelled = [("The tap drips", [{"start": 4, "end": 7, "type": "Equipment", "text": "tap"}])]
    assert decided(spec, labelled, "The tap drips", Answer([], stray), {"any": 1.0}).unaligned == stray


@pytest.mark.parametrize(("wrong", "doubted"), [(20, False), (14, True)])
def test_only_a_very_weak_local_model_goes_without_the_benefit_of_the_doubt(wrong, doubted):
    task = task_for(TaskSpec("classify", tuple(map(Term, ["billing", "delivery"]))))
    texts = {"billing": "My invoice {} is wrong", "delivery": "Parcel {} is late"}
    seen = [
        Demonstration(Example(f"{name}{n}", text.format(n)), name)
        for n in range(12)
        for name, text in texts.items()
    ]
    held_out = [
        HeldOut(each.example.fingerprint, each.example, each.label, [(Answer(said), 1.0)])
        for at, each in enumerate(seen)
        for said in [next(name for name in texts if (name == each.label) == (at >= wrong))]
    ]

    def reranker_without(fingerprints):
        return reranker_for(task, [e for e in seen if e.example.fingerprint not in fingerprints], ENCODER)

    local, served = (validated_weights(task, held_out, reranker_without, each) for each in (True, False))
    assert local and (local == served) is doubted


@pytest.mark.parametrize(
    ("local", "texts", "earned"), [(True, 40, True), (True, 24, False), (False, 40, False)]
)
def test_a_local_model_that_is_never_right_yields_on_slight_evidence(local, texts, earned):
    task = task_for(TaskSpec("parse"))
    seen = [Demonstration(Example(str(n), f"text {n}"), f"form{n}(x)") for n in range(texts)]
    held_out = [
        HeldOut(each.example.fingerprint, each.example, each.label, [(Answer(f"other{n}(x)"), 0.6)])
        for n, each in enumerate(seen)
    ]

    class Seldom(FormReranker):
        """Its student knows two of the forms, which is too few to prove anything."""

        def __init__(self):
            self.task, self._counts, self._fewest_labels = task, Counter(), 0

        def candidates(self, example, votes):
            n = int(example.id)
            options = [votes[0][0].label, f"form{n}(x)" if n < 2 else "wrong(x)"]
            return Candidates(example, votes, options, [{"model": 1.0}, {"labels": 2.0}])

    assert bool(validated_weights(task, held_out, lambda unseen: Seldom(), local)) is earned


def test_beside_a_local_model_the_student_takes_its_own_encoder_unless_one_was_chosen(monkeypatch):
    task, named = task_for(TaskSpec("parse")), []
    monkeypatch.setattr(base, "train", lambda task, data, settings: named.append(settings.encoder))
    for encoder, local in ((ENCODER, True), (ENCODER, False), (Encoder(EncoderSettings("mine")), True)):
        reranker_for(task, [], encoder, local)
    assert named == [None, ENGLISH, "mine"]
