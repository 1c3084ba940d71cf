import json
import random
from pathlib import Path

import pytest

from tests.predictors.student.test_form_productions import NOTATIONS
from verbicl_core.coverage import Encoder
from verbicl_core.predictors.reranking import reranker_for
from verbicl_core.predictors.student import StudentSettings, TrainingData, downloads, dumps, loads, train
from verbicl_core.predictors.student.forms import student as module
from verbicl_core.records import Answer, Demonstration, EncoderSettings, Example, TaskSpec
from verbicl_core.tasks.parse import Parse

TASK = Parse(TaskSpec("parse"))
QUICK = StudentSettings("quick")
SCRAPS = [
    "ohio",
    "to",
    "5pm",
    "(",
    ")",
    "]",
    "[",
    "'",
    '"',
    "\\",
    "$0",
    "A",
    ",",
    ":",
    "_",
    "小明",
    "🙂",
    "\n",
]


def labelled(pairs):
    return [Demonstration(Example(str(at), text), form) for at, (text, form) in enumerate(pairs)]


def guesses(student, *texts):
    return student.predict([Example(str(at), text) for at, text in enumerate(texts)])


@pytest.fixture(scope="module")
def commands():
    lines = (Path(__file__).parents[3] / "data/samples/commands/pool.jsonl").read_text().splitlines()
    return labelled((row["text"], row["label"]) for row in map(json.loads, lines))


@pytest.mark.parametrize("pairs", NOTATIONS.values(), ids=NOTATIONS)
def test_every_answer_and_alternative_is_well_formed(pairs):
    rng = random.Random(0)
    # The pool keeps the one Chinese label from asking for the multilingual encoder.
    pool = [Example(str(at), "please call my mother tomorrow") for at in range(40)]
    student = train(TASK, TrainingData(labelled(pairs), pool), QUICK)
    texts = [
        "",
        " ",
        *(rng.choice(["", " "]).join(rng.choices(SCRAPS, k=rng.randint(1, 6))) for _ in range(10)),
    ]
    for text, guess in zip(texts, guesses(student, *texts), strict=True):
        assert 0 <= guess.confidence <= 1
        assert guess.alternatives[0][0] == guess.answer.label
        assert all(TASK.validate(text, form) == form for form, _ in guess.alternatives)


def test_it_composes_a_form_that_no_label_has_and_is_surer_of_it_than_of_nonsense(commands):
    labels = [each for each in commands[:60] if "lock(door(room('office" not in each.label]
    student = train(TASK, TrainingData(labels), QUICK)
    texts = "Lock the office door in 35 minutes", "Quarterly profits fell short of what analysts had hoped"
    known, strange = guesses(student, *texts)
    assert known.answer.label == "after(minutes(35), lock(door(room('office'))))"
    assert known.confidence > strange.confidence
    assert guesses(loads(TASK, dumps(student)), *texts) == [known, strange]


def test_one_label_is_enough_even_with_a_very_long_text_and_form():
    form = f"all({', '.join(f'item(thing{at})' for at in range(300))})"
    student = train(TASK, TrainingData(labelled([("the things " * 1000, form)])), QUICK)
    assert guesses(student, "more things " * 1000)[0].answer.label == form


def test_answers_teach_a_symbol_that_no_label_has_but_do_not_overrule_a_label():
    labels = labelled([("call Ann", "[IN:CALL [SL:WHO Ann ] ]"), ("call Bo", "[IN:CALL [SL:WHO Bo ] ]")])
    answers = labelled([("play some jazz", "[IN:PLAY [SL:GENRE jazz ] ]"), ("call Ann", "[IN:WRONG ]")])
    student = train(TASK, TrainingData(labels, answers=answers), QUICK)
    play, call = guesses(student, "play some rock", "call Ann")
    assert play.answer.label == "[IN:PLAY [SL:GENRE rock ] ]"
    assert not any("WRONG" in form for form, _ in call.alternatives)
    assert set(call.nearest) == {"0", "1"}


def test_past_its_bound_training_keeps_the_labels_and_the_rare_symbols(monkeypatch):
    monkeypatch.setitem(module._MOST_WORDS, "quick", 12)
    answers = labelled([*((f"call number {at}", "[IN:CALL ]") for at in range(50)), ("play", "[IN:PLAY ]")])
    student = train(TASK, TrainingData(labelled([("stop it", "[IN:STOP ]")]), answers=answers), QUICK)
    assert len(student.parser.grammar.paths) < 6
    assert [each.answer.label for each in guesses(student, "stop it", "play")] == ["[IN:STOP ]", "[IN:PLAY ]"]


def test_full_effort_moves_the_weights_and_gives_the_same_student_each_time(commands):
    data, settings = TrainingData(commands[:12]), StudentSettings("full", encoder=module.ENGLISH)
    student = train(TASK, data, settings)
    assert student.config.weights != module.WEIGHTS
    assert dumps(student) == dumps(train(TASK, data, settings))


def test_a_pool_in_another_language_gets_the_multilingual_encoder_alone():
    data = TrainingData(labelled([("Schalte bitte das Licht in der Küche aus", "off(light)")]))
    assert [each.name for each in downloads(TASK, data, StudentSettings("full"))] == [module.MULTILINGUAL]


def test_as_a_reranker_it_mends_a_wrong_form_and_keeps_a_right_one_that_it_cannot_write(commands):
    reranker = reranker_for(TASK, commands[:60], Encoder(EncoderSettings(module.ENGLISH)))

    def decided(text, said):
        candidates = reranker.candidates(Example("new", text), [(Answer(said), 1.0)])
        return reranker.decide(candidates, reranker.prior)[0].label

    assert decided("Lock the garage door", "on(light(room('garage')))") == "lock(door(room('garage')))"
    assert decided("Water the fern", "water(plant('fern'))") == "water(plant('fern'))"
