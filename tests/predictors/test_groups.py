from dataclasses import replace
from itertools import groupby

import pytest

from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from tests.support.word_encoder import word_vectors
from verbicl_core import Labeller
from verbicl_core.coverage import Encoder
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import RECOMMENDED, Feedback, Recipe, with_preset
from verbicl_core.records import Demonstration, EncoderSettings, Example, ModelSettings, TaskSpec, Term
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.runs import predictions_of, predictor_of_run

TOPICS = {"sky": "rain wind snow fog", "food": "soup bread rice tea", "trip": "train ferry plane bus"}


def texts_on(topic, count, mark):
    words = TOPICS[topic].split()
    return [f"{words[n % 4]} {words[(n + 1 + n // 4 % 3) % 4]} {mark}{topic}{n}" for n in range(count)]


LABELS = tuple(
    Demonstration(Example(text, text), topic) for topic in TOPICS for text in texts_on(topic, 12, "l")
)
UNFITTED = InContextPredictor(
    TaskSpec("classify", tuple(map(Term, TOPICS))),
    LABELS,
    EncoderSettings("none"),
    recipe=Recipe("groups", 2),
)


@pytest.fixture(autouse=True)
def no_encoder(monkeypatch):
    monkeypatch.setattr(Encoder, "encode", word_vectors)


@pytest.fixture
def fitted():
    pool = [text for topic in TOPICS for text in texts_on(topic, 40, "p")]
    return replace(UNFITTED, groups=UNFITTED.groups_for(pool))


def requests_for(predictor, texts):
    questions = predictor.questions(Example(text, text) for text in texts)
    return [predictor.request(question, question.calls[0]) for question in questions]


def test_a_text_is_shown_the_set_of_its_own_topic_without_an_encoder(fitted, monkeypatch):
    monkeypatch.delattr(Encoder, "encode")
    for topic in TOPICS:
        for request in requests_for(fitted, texts_on(topic, 8, "q")):
            answers = [line for line in request.prompt.splitlines() if line.startswith("Output: ")]
            assert len(answers) == 4 and answers[-1] == f"Output: {topic}"
            assert request.prompt[request.shared :].count("Input: ") == 1


def test_texts_with_one_beginning_are_asked_together_and_answered_in_order(fitted):
    texts = [
        text for row in zip(*(texts_on(topic, 30, "q") for topic in TOPICS), strict=True) for text in row
    ]

    def topic_of(prompt):
        return next(topic for topic in TOPICS if f"q{topic}" in prompt)

    with ScriptedServer(topic_of) as server:
        labeller = Labeller(replace(fitted, model=ModelSettings("m", server.url)))
        assert [each.answer.label for each in labeller.stream(texts, concurrency=1)] == [*TOPICS] * 30
    beginnings = [call.prompt.rpartition("Input: ")[0] for call in server.calls]
    assert len(list(groupby(beginnings))) == len(set(beginnings)) <= 16


def mixed(**change):
    unfitted = replace(UNFITTED, recipe=Recipe("mixed", 8), **change)
    pool = [text for topic in TOPICS for text in texts_on(topic, 40, "p")]
    return replace(unfitted, groups=unfitted.groups_for(pool))


def test_a_mixed_prompt_shares_five_examples_and_then_shows_the_texts_own_three():
    texts = [each.example.text for each in LABELS]
    requests = requests_for(mixed(), texts)
    for text, request in zip(texts, requests, strict=True):
        shared, own = request.prompt[: request.shared], request.prompt[request.shared :]
        inputs = [line for line in request.prompt.splitlines() if line.startswith("Input: ")]
        assert (shared.count("Input: "), own.count("Input: "), len(set(inputs[:-1]))) == (5, 3 + 1, 8)
        # Its closest example is a copy of it, which comes last unless the set has it already.
        assert inputs[-2] == f"Input: {text}" or f"Input: {text}\n" in shared
    assert (
        len({each.prompt[: each.shared] for each in requests}) <= 16 < len({each.prompt for each in requests})
    )


@pytest.mark.parametrize("labels", [1, 2, 5, 6, 8, 9, 36])
def test_a_mixed_prompt_shows_all_that_it_may_and_never_the_text_that_is_left_out(labels):
    predictor = mixed(demonstrations=LABELS[:labels], mode="leave-one-out")
    texts = [each.example.text for each in predictor.demonstrations]
    for text, request in zip(texts, requests_for(predictor, texts), strict=True):
        assert request.prompt.count(f"Input: {text}\n") == 1
        assert request.prompt.count("Input: ") == min(8, labels - 1) + 1


@pytest.mark.parametrize("shots", [1, 2, 3, 16])
def test_a_mixed_prompt_shows_as_many_examples_as_were_asked_for(shots):
    [request] = requests_for(replace(UNFITTED, recipe=Recipe("mixed", shots)), ["rain and fog"])
    assert request.prompt.count("Input: ") == shots + 1


def test_mixed_prompts_with_one_beginning_are_asked_together(tmp_path):
    texts = [
        text for row in zip(*(texts_on(topic, 20, "q") for topic in TOPICS), strict=True) for text in row
    ]
    with ScriptedServer(lambda prompt: "sky") as server:
        Labeller(predictor := mixed(model=ModelSettings("m", server.url))).save(tmp_path / "labeller.json")
        list(Labeller.load(tmp_path / "labeller.json").stream(texts, concurrency=1))
    beginnings = [tuple(call.prompt.split("Input: ")[:6]) for call in server.calls]
    assert 1 < len(list(groupby(beginnings))) == len(set(beginnings))
    assert {call.prompt for call in server.calls} == {each.prompt for each in requests_for(predictor, texts)}


def test_a_labelled_text_never_sees_itself_and_still_shares_a_beginning(fitted):
    texts = [each.example.text for each in LABELS]
    for text, request in zip(texts, requests_for(replace(fitted, mode="leave-one-out"), texts), strict=True):
        assert request.prompt.count(f"Input: {text}\n") == 1
        assert request.prompt[: request.shared].count("Input: ") == 4


def test_a_set_that_a_labelled_text_was_taken_out_of_is_not_called_shared():
    few = replace(UNFITTED, demonstrations=LABELS[:3], mode="leave-one-out")
    [request] = requests_for(replace(few, groups=few.groups_for(())), [LABELS[0].example.text])
    assert request.prompt.count("Input: ") == 3 and "Input: " not in request.prompt[: request.shared]


@pytest.mark.parametrize(("model", "is_longer"), [("gpt-6-luna", True), ("gpt-4o-mini", False), ("m", False)])
def test_a_set_grows_to_the_length_that_a_provider_caches_only_where_that_is_cheaper(model, is_longer):
    wordy = tuple(replace(each, example=Example(each.example.id, each.example.text * 12)) for each in LABELS)
    predictor = replace(UNFITTED, demonstrations=wordy, model=ModelSettings(model))
    [workload] = predictor.estimate([Example("q", "rain")], 1_000)
    assert (predictor.shots > 4) == (workload.shared_tokens > 1_024) == is_longer


def test_a_run_keeps_its_sets_so_that_its_labeller_sends_the_same_prompts(tmp_path):
    with ScriptedServer(fallible()) as server:
        project = with_labels(tmp_path, count=12, server=server)
        run = predict(project, recipe=Recipe("groups", 2))
        assert predict(project, recipe=Recipe("groups", 2)).id == run.id
        asked = {call.prompt for call in server.calls}
        server.calls.clear()
        Labeller(predictor_of_run(project, run.id)).save(tmp_path / "labeller.json")
        Labeller.load(tmp_path / "labeller.json").label(
            each for each, _ in predictions_of(project, run.id, 5)
        )
    assert len(server.calls) == 5 and {call.prompt for call in server.calls} <= asked
    assert 1 < len({prompt.rpartition("Input: ")[0] for prompt in asked}) <= 16


WORDY = tuple(replace(each, example=Example(each.example.id, each.example.text * 12)) for each in LABELS)
ENTITIES, UNMARKED = TaskSpec("entities", (Term("City"),)), tuple(replace(each, label=[]) for each in WORDY)
MANY_CLASSES = TaskSpec("classify", tuple(map(Term, [*TOPICS, *"abcdefghijklmnopq"])))


@pytest.mark.parametrize(
    ("change", "retriever"),
    [
        ({}, "groups"),
        ({"model": ModelSettings("gpt-6-luna")}, "groups"),
        ({"model": ModelSettings("gpt-6-luna"), "demonstrations": LABELS}, "set-bsr"),
        ({"model": ModelSettings("gpt-4o-mini")}, "set-bsr"),
        ({"model": ModelSettings("m", "http://127.0.0.1:1/v1")}, "set-bsr"),
        ({"demonstrations": WORDY * 4}, "set-bsr"),
        ({"demonstrations": ()}, "set-bsr"),
        ({"spec": MANY_CLASSES}, "set-bsr"),
        ({"spec": ENTITIES, "demonstrations": UNMARKED}, "mixed"),
        ({"spec": ENTITIES, "demonstrations": UNMARKED, "recipe": replace(RECOMMENDED, shots=1)}, "set-bsr"),
        ({"spec": ENTITIES, "demonstrations": UNMARKED, "model": ModelSettings("gpt-6-luna")}, "mixed"),
        ({"spec": ENTITIES, "demonstrations": UNMARKED, "model": ModelSettings("m")}, "set-bsr"),
        ({"recipe": with_preset(RECOMMENDED, "paper")}, "set-bsr"),
        ({"recipe": replace(RECOMMENDED, feedback=Feedback())}, "set-bsr"),
        ({"recipe": replace(RECOMMENDED, retriever="bm25")}, "bm25"),
    ],
)
def test_by_default_texts_share_only_where_that_is_cheaper_and_as_accurate(change, retriever):
    predictor = replace(UNFITTED, **{"demonstrations": WORDY, "recipe": RECOMMENDED} | change)
    assert predictor.settled().recipe.retriever == retriever


def test_a_labeller_keeps_the_beams_that_it_was_fitted_with(tmp_path):
    shown = (
        Demonstration(
            Example("a", "rain in Oslo"), [{"start": 8, "end": 12, "type": "City", "text": "Oslo"}]
        ),
    )
    earlier = replace(
        UNFITTED, spec=TaskSpec("entities", (Term("City"),)), demonstrations=shown, recipe=RECOMMENDED
    )
    for predictor, beams in ((earlier, 4), (earlier.settled(), 1)):
        Labeller(predictor).save(path := tmp_path / f"{beams}.json")
        [request] = requests_for(Labeller.load(path).predictor, ["fog in Bergen"])
        assert request.beams == beams
