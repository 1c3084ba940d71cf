import json
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.projects import query_of
from tests.support.scripted_server import Completion, ScriptedServer
from verbicl_core import Labeller
from verbicl_core.predictors.fit import Priors
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Feedback, Recipe
from verbicl_core.predictors.windows import windows
from verbicl_core.records import (
    Answer,
    Demonstration,
    EncoderSettings,
    Example,
    Hint,
    ModelSettings,
    Prediction,
    TaskSpec,
    Term,
)
from verbicl_core.workflow.experiments.simulation import balanced

ENCODER = EncoderSettings("sentence-transformers/all-MiniLM-L6-v2")
PLACES = TaskSpec("entities", (Term("LOC", "A town"),), guidelines="Skip countries.")
MOODS = TaskSpec("classify", (Term("good"), Term("bad")))


def place(number, text, name, *notes):
    start = text.index(name)
    label = [{"start": start, "end": start + len(name), "type": "LOC", "text": name}]
    return Demonstration(
        Example(str(number), text), label, tuple(Hint(number, note, start) for note in notes)
    )


TOWNS = InContextPredictor(
    PLACES,
    (
        place(1, "Rain in Oslo", "Oslo", "Mark capitals too."),
        place(2, "Heavy rain and wind in Köln", "Köln"),
        place(3, "Bern votes", "Bern", "A town can vote."),
    ),
    ENCODER,
    recipe=Recipe("bm25", shots=2),
)


def prompt_for(predictor, text):
    [question] = predictor.questions([Example("q", text)])
    return predictor.prompt(question.example, question.calls[0])


def test_the_prompt_has_input_notes_and_output_with_the_best_match_last():
    head, _, shown = prompt_for(TOWNS, "Heavy rain\nand wind").partition("\n\nInput: ")
    assert "- LOC: A town" in head and head.endswith("Guidelines:\nSkip countries.")
    assert shown == (
        "Rain in Oslo\nNotes:\n- Mark capitals too.\n"
        'Output: {"named entities": [{"name": "Oslo", "type": "LOC"}]}\n\n'
        "Input: Heavy rain and wind in Köln\n"
        'Output: {"named entities": [{"name": "Köln", "type": "LOC"}]}\n\n'
        "Input: Heavy rain and wind\nOutput:"
    )


@pytest.mark.parametrize(
    ("placement", "before"),
    [
        ("block", "Notes:\n- Mark capitals too."),
        ("all", "Notes:\n- Mark capitals too.\n- A town can vote."),
        ("none", ""),
    ],
)
def test_notes_can_stand_in_one_block(placement, before):
    predictor = replace(TOWNS, recipe=replace(TOWNS.recipe, notes=placement))
    head, _, shown = prompt_for(predictor, "Heavy rain").partition("\n\nInput: ")
    assert head.partition("Skip countries.")[2].strip() == before
    assert "Notes:" not in shown


def test_leave_one_out_hides_every_copy_of_the_query():
    predictor = replace(TOWNS, demonstrations=(*TOWNS.demonstrations, place(4, "Rain in Oslo", "Rain")))
    assert prompt_for(predictor, "Rain in Oslo").count("Rain in Oslo") == 3
    assert prompt_for(replace(predictor, mode="leave-one-out"), "Rain in Oslo").count("Rain in Oslo") == 1


def test_only_a_whole_readable_reply_carries_a_label():
    empty = '{"named entities": []}'
    script = {
        "none": empty,
        "prose": "CITY:\n- Riga",
        "cut": Completion(empty, finish="length"),
        "no": Completion(None, refusal="No."),
    }
    with ScriptedServer(lambda prompt: script[query_of(prompt)]) as server:
        predictions = Labeller(replace(TOWNS, model=ModelSettings("m", server.url))).label(list(script))
    assert [each.status for each in predictions] == ["ok", "invalid", "truncated", "refused"]
    assert [each.answer and each.answer.label for each in predictions] == [[], None, None, None]


def test_a_long_text_is_asked_in_windows_and_mapped_back():
    text = " ".join(f"On day {day} 🌧 it rained in Oslo." for day in range(100))

    def every_oslo(prompt):
        return json.dumps(
            {"named entities": [{"name": "Oslo", "type": "LOC"}] * query_of(prompt).count("Oslo")}
        )

    with ScriptedServer(every_oslo) as server:
        [prediction] = Labeller(replace(TOWNS, model=ModelSettings("m", server.url))).label([text])
    assert len(server.calls) == len(prediction.calls) > 2
    assert [text[span["start"] : span["end"]] for span in prediction.answer.label] == ["Oslo"] * 100


def test_a_long_demonstration_is_shown_in_pieces_and_never_to_itself():
    text = "Nothing here. " * 100 + "Snow in Graz."
    predictor = replace(
        TOWNS, demonstrations=(*TOWNS.demonstrations, place(9, text, "Graz", "Even in snow."))
    )
    first, last = predictor.candidates["9#1"], predictor.candidates["9#2"]
    assert (first.label, first.hints) == ([], ())
    assert predictor.task.validate(last.example.text, last.label) == last.label != [] and last.hints
    [question] = replace(predictor, mode="leave-one-out").questions([Example("9", text)])
    assert not any("#" in each for call in question.calls for each in call.demonstration_ids)


@given(st.text(alphabet="ab .\n。", max_size=200), st.integers(3, 40))
def test_windows_cover_the_text_and_overlap(text, size):
    spans = windows(text, size)
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(start < later <= end - size // 6 for (start, end), (later, _) in pairwise(spans))
    assert all(end - start <= size for start, end in spans)


def moods(**feedback):
    """For the query "a b c d e", relevance falls from 0 to 4. The model got 1 and 4 wrong."""
    texts = ["a b c d e", "a b c d x", "a b c y x", "a b z y x", "a w z y x"]
    shown = tuple(
        Demonstration(Example(str(i), text), "good", prior="bad" if i in (1, 4) else "good")
        for i, text in enumerate(texts)
    )
    return InContextPredictor(
        MOODS, shown, ENCODER, recipe=Recipe("bm25", shots=4, feedback=Feedback(**feedback))
    )


@pytest.mark.parametrize(
    ("feedback", "order"),
    [
        ({}, "1402"),
        ({"ascending": True}, "4120"),
        ({"order": "correct-first"}, "0214"),
        ({"order": "correct-first", "ascending": True}, "2041"),
        ({"order": "alternating"}, "1042"),
        ({"order": "alternating", "ascending": True}, "4210"),
        ({"wrong_share": 0.25}, "1023"),
        ({"wrong_share": 1}, "1402"),
    ],
)
def test_prediction_feedback_draws_from_both_sub_pools(feedback, order):
    [question] = moods(**feedback).questions([Example("q", "a b c d e")])
    assert "".join(question.calls[0].demonstration_ids) == order


def test_the_feedback_prompt_and_its_ablations():
    prompt = prompt_for(moods(), "a b c d e")
    assert "Input: a b c d x\nPrediction: bad\nCorrect Label: good\nYou are wrong!" in prompt
    assert "Prediction: good\nCorrect Label: good\nYou are correct!" in prompt
    assert prompt.endswith("\n\nInput: a b c d e\nCorrect Label:")
    bare = prompt_for(moods(omit=("instruction", "prediction", "feedback")), "a b c d e")
    assert bare.startswith("Input: a b c d x\nCorrect Label: good\n\n")


def test_priors_come_from_four_other_examples_in_the_plain_format():
    predictor = Priors(Feedback()).prior_predictor(moods())
    prompt = prompt_for(predictor, "a b c d e")
    assert prompt.count("Output: good") == 4 and prompt.count("a b c d e") == 1 and "Prediction" not in prompt
    assert prompt_for(Priors(Feedback(priors="zero-shot")).prior_predictor(moods()), "x").count("Input:") == 1


def test_random_priors_keep_the_number_of_errors():
    predicted = {each: Prediction(each, "ok", Answer("bad" if each in "01" else "good")) for each in "01234"}
    seeded = [
        replace(each := moods(priors="random"), recipe=replace(each.recipe, seed=seed)) for seed in range(5)
    ]
    priors = {
        tuple(
            each.prior
            for each in Priors(predictor.recipe.feedback).attach(predictor, predicted).demonstrations
        )
        for predictor in seeded
    }
    assert len(priors) > 1 and {each.count("bad") for each in priors} == {2}


def test_a_balanced_pool_takes_what_a_small_class_has():
    classes = ["a"] * 20 + ["b"] * 2 + ["c"] * 9
    assert "".join(classes[index] for index in balanced(classes, 12, seed=0)) == "aaaabbcccc"
