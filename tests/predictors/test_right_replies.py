"""A reply that a person would call right gives the right label, through the default recipe and a real server."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.projects import query_of
from tests.support.scripted_server import ScriptedServer
from verbicl_core import Labeller
from verbicl_core.errors import LabelError
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import RECOMMENDED, Recipe, with_preset
from verbicl_core.predictors.windows import excerpt, joined, windows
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
from verbicl_core.tasks import task_for

NAMES = TaskSpec("entities", (Term("NAME"), Term("PLACE")))
EVENTS = TaskSpec("events", (Term("sale"),), (Term("seller"), Term("buyer")))
TOXIC = task_for(TaskSpec("classify", (Term("toxic"), Term("not toxic"))))
ALIKE = task_for(TaskSpec("classify", tuple(map(Term, ["C", "C#", "C*", "0", "Yes", "Yes, but late"]))))
MOODS = task_for(TaskSpec("classify", (Term("positive"), Term("negative"), Term("C++"), Term("3.5 stars"))))
DEFAULT = with_preset(Recipe("bm25"), "recommended")


@pytest.fixture(scope="module")
def server():
    with ScriptedServer(lambda prompt: "") as scripted:
        yield scripted


def naming(*names):
    return json.dumps({"named entities": [{"name": name, "type": "NAME"} for name in names]})


def shown(marked):
    """A demonstration from a text whose spans stand in [brackets]."""
    text, spans = "", []
    for at, part in enumerate(marked.replace("]", "[").split("[")):
        if at % 2:
            spans.append({"start": len(text), "end": len(text) + len(part), "type": "NAME", "text": part})
        text += part
    return Demonstration(Example(marked, text), spans)


def predicted(server, text, answer, labels=("[Oslo] votes",), spec=NAMES):
    server.answer = answer if callable(answer) else lambda prompt: answer
    model = ModelSettings("scripted", server.url)
    predictor = InContextPredictor(spec, tuple(map(shown, labels)), EncoderSettings("unused"), model, DEFAULT)
    assert predictor.recipe.rerank == RECOMMENDED.rerank
    return Labeller(predictor).label([text])[0]


@pytest.mark.parametrize(
    ("marked", "names"),
    [
        ("just landed in [new zealand]", ["New Zealand"]),
        ("[Rita O’Dowd] signed", ["Rita O'Dowd"]),
        ("[San\u00a0Remo] and [Arno\u2011Tech]", ["San Remo", "Arno-Tech"]),
        ("[Harker Van\nDyne Partners] won", ["Harker Van Dyne Partners"]),
        ("in [Zu\u0308rich], [Köln] and [Bogota\u0301].", ["Zürich", "Koln", "Bogotá"]),
        ("[GROSSE STRASSE] in [İZMİR]", ["Große Straße", "Izmir"]),
        ("[Wilms ' tumor] and [A - T]", ["Wilms' tumor", "A-T"]),
        ("[ＡＣＭＥ] [ﬁrst\u00adborn] [AT&amp;T]", ["ACME", "firstborn", "AT&T"]),
        ("[“Big” Jean–Luc]", ['"Big" Jean Luc']),
        ("[\u1109\u1165\u110b\u116e\u11af]에", ["서울"]),
        ("[Acme Inc] of [Oslo] and [Bolt Ltd.]", ["Acme Inc.", "“Oslo”", "Bolt Ltd."]),
        ("an apple from [Apple]", ["Apple"]),
        ("[PARIS]: rain in [Paris]", ["Paris", "Paris"]),
    ],
)
def test_a_name_is_found_in_any_spelling_that_reads_the_same(server, marked, names):
    expected = shown(marked)
    assert predicted(server, expected.example.text, naming(*names)).answer == Answer(expected.label)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("the Cellar", "cell"),
        ("a cell\u00adar", "cell"),
        ("new zealand", "New Zealand Rugby"),
        ("not able", "notable"),
        ("rooms 1-2", "12"),
        ("Hamburgs Hafen", "Hamburg"),
    ],
)
def test_a_name_that_is_not_there_is_kept_aside_and_costs_confidence(server, text, name):
    dropped, clean = (predicted(server, text, reply) for reply in (naming(name), naming()))
    assert dropped.answer == Answer([], (Item("NAME", name),))
    assert dropped.confidence < clean.confidence


@pytest.mark.parametrize(
    ("labels", "marked", "name"),
    [
        (["[Bremen]s Markt"], "[Hamburg]s Hafen", "Hamburg"),
        (["[Bremen]s Markt"], "Hamburgs Hafen in [Hamburg]", "Hamburg"),
        (["[Bremen]s Markt"], "the cellar", "cell"),
        (["[Oulu]ssa", "[Pori]sta"], "[Kotka]an", "Kotka"),
        (["#visit[Oslo]"], "#visit[bergen]", "Bergen"),
    ],
)
def test_a_stem_is_found_where_the_labels_mark_stems(server, labels, marked, name):
    expected = shown(marked)
    assert predicted(server, expected.example.text, naming(name), labels).answer.label == expected.label


@pytest.mark.parametrize(
    ("labels", "marked"),
    [
        (["[Oslo] beat [Oslo]"], "[Ulla Kern] met [Ulla Kern]"),
        (["[Oslo] beat Oslo"], "[Ulla Kern] met Ulla Kern"),
        (["[Oslo] votes"], "[Ulla Kern] met Ulla Kern"),
    ],
)
def test_repeats_are_marked_where_the_labels_mark_them(server, labels, marked):
    expected = shown(marked)
    assert (
        predicted(server, expected.example.text, naming("Ulla Kern"), labels).answer.label == expected.label
    )


@pytest.mark.parametrize("before", [860, 930, 975, 990])
def test_a_name_across_a_windows_border_is_one_span(server, before):
    expected = shown("word " * (before // 5) + "[Wexford\nGrain Union]" + " word" * 70)

    def as_much_as_it_sees(prompt):
        seen = [word for word in query_of(prompt).split() if word != "word"]
        return naming(" ".join(seen)) if seen else naming()

    prediction = predicted(server, expected.example.text, as_much_as_it_sees)
    assert len(prediction.calls) == 2 and prediction.answer == Answer(expected.label)


@given(st.integers(0, 10_000), st.sampled_from([NAMES, EVENTS]))
def test_right_answers_for_the_windows_join_into_the_right_label(seed, spec):
    rng, task, text, pairs = random.Random(seed), task_for(spec), "", []
    while len(text) < 900:
        pairs.append([])
        for _ in range(2):
            name = rng.choice([" ", "\n"]).join(f"N{len(text)}" for _ in range(rng.randint(1, 2)))
            pairs[-1].append([len(text), len(text) + len(name)])
            text += name + rng.choice([" ", ". ", "\n"])
        text += "word " * rng.randint(0, 9)
    spans = [{"start": start, "end": end, "type": "NAME"} for pair in pairs for start, end in pair]
    events = [
        {
            "type": "sale",
            "arguments": [{"role": "seller", "fragments": [a]}, {"role": "buyer", "fragments": [b]}],
        }
        for a, b in pairs
    ]
    gold = task.validate(text, spans if spec is NAMES else events)
    parts = []
    for window in windows(text, 300):
        seen = excerpt(Example("1", text), window).text
        parts.append((window, Answer(task.validate(seen, task.clip(text, gold, *window)))))
    assert joined(task, text, parts) == Answer(gold)


@pytest.mark.parametrize(
    "before",
    [
        'A first try: {"named entities": []} No.\n</think>\n\n',
        '<thinking>```json\n{"named entities": []}\n```</thinking>',
        '◁think▷{"named entities": []}◁/think▷',
        '<seed:think>{"named entities": []}</seed:think>',
        'Perhaps {"named entities": []}. Corrected answer: ',
        '[THINK]{"named entities": []}[/THINK]',
        'Perhaps {"named entities": []}.\n\n**Final answer:** ',
    ],
)
def test_a_draft_is_passed_over_for_the_answer(server, before):
    assert predicted(server, "Riga", before + naming("Riga")).answer.label == shown("[Riga]").label


def test_reasoning_that_never_ends_is_no_answer(server):
    assert predicted(server, "Riga", f"<think>Perhaps {naming()}").status == "truncated"


def test_a_form_may_be_followed_by_an_explanation():
    assert task_for(TaskSpec("parse")).parse("", "f(a,\n b)").label == "f(a,\n b)"
    assert task_for(TaskSpec("parse")).parse("", "draft()</think>f(a)\n\nThis asks for a.").label == "f(a)"


@pytest.mark.parametrize(
    ("task", "reply", "label"),
    [
        (TOXIC, "Label: Not toxic.", "not toxic"),
        (TOXIC, "**Label:** NOT_TOXIC", "not toxic"),
        (TOXIC, 'The text is "not toxic", because it is polite.', "not toxic"),
        (TOXIC, "toxic?</think>Not-toxic", "not toxic"),
        (TOXIC, '{"label": "Not Toxic"}', "not toxic"),
        (MOODS, "Let me see.\nSentiment: negative", "negative"),
        (MOODS, "Positive - it praises the food", "positive"),
        (MOODS, "positive\nNothing negative is said.", "positive"),
        (MOODS, "Rating: 3.5 stars.", "3.5 stars"),
        (MOODS, "c++", "C++"),
        (ALIKE, "Label: C#.", "C#"),
        (ALIKE, "The language is **C#**.", "C#"),
        (ALIKE, "## C", "C"),
        (ALIKE, "Grade: C*.", "C*"),
        (ALIKE, "Yes, but late.", "Yes, but late"),
        (ALIKE, "0, because nothing is wrong", "0"),
        (TOXIC, "toxic: no\nnot toxic: yes", "not toxic"),
        (MOODS, "Negative: no flavour at all", "negative"),
        (MOODS, "Negative (0.93)", "negative"),
    ],
)
def test_a_class_is_read_from_a_sentence(task, reply, label):
    assert task.parse("", reply).label == label


@pytest.mark.parametrize(
    ("task", "reply"),
    [
        (TOXIC, "toxic or not toxic"),
        (TOXIC, "Toxic, not toxic"),
        (TOXIC, "toxic\nnot toxic"),
        (TOXIC, "non-toxic"),
        (TOXIC, "Toxic: no"),
        (TOXIC, "**toxic:** False."),
        (TOXIC, "Toxic (not really)"),
        (TOXIC, "toxic: 0.02"),
        (ALIKE, "0.5"),
        (ALIKE, "The score is 0,7"),
        (ALIKE, "The class is Yes, but late"),
        (MOODS, "It is not positive."),
        (MOODS, "I would not describe it as positive."),
        (MOODS, "Positive, but also a little negative"),
    ],
)
def test_a_reply_that_names_two_classes_or_denies_one_is_invalid(task, reply):
    with pytest.raises(LabelError):
        task.parse("", reply)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 6), st.booleans()), max_size=14))
def test_every_pair_of_touching_spans_is_compared(drawn):
    task, text = task_for(NAMES), "x" * 40
    gold, given = (
        task.validate(
            text, [{"start": a, "end": a + n, "type": "NAME"} for a, n, own in drawn if own == side]
        )
        for side in (True, False)
    )
    rows = task.compare(Example("1", text), gold, Answer(given))
    missed = [row.gold.fragments[0] for row in rows if not row.predicted]
    spurious = [row.predicted.fragments[0] for row in rows if not row.gold]
    assert not any(a < d and c < b for a, b in missed for c, d in spurious)
    assert sum(row.kind == "correct" for row in rows) == sum(span in gold for span in given)
