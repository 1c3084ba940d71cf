import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from verbicl_core.errors import LabelError
from verbicl_core.records import Answer, Example, Item, TaskSpec, Term
from verbicl_core.tasks import task_for

SPEC = TaskSpec("entities", (Term("LOC", "A place"), Term("ORG")))
TASK = task_for(SPEC)


def reply(*names, kind="LOC"):
    return json.dumps({"named entities": [{"name": name, "type": kind} for name in names]})


def places(text, *names):
    return [(span["start"], span["end"]) for span in TASK.parse(text, reply(*names)).label]


def label(text, *spans):
    return TASK.validate(text, [{"start": a, "end": b, "type": kind} for a, b, kind in spans])


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("Lyon beat Nice, then Lyon lost", ["Lyon", "Nice", "Lyon"], [(0, 4), (10, 14), (21, 25)]),
        ("Lyon beat Nice, then Lyon lost", ["Nice", "Lyon"], [(10, 14), (21, 25)]),
        ("Lyon beat Nice", ["Nice", "Lyon", "Lyon"], [(0, 4), (10, 14)]),
        ("🌧 Rain in Oslo", ["Oslo"], [(10, 14)]),
        ("the cellar cell", ["cell"], [(11, 15)]),
        ("İzmir İİ and Rome", ["Rome"], [(13, 17)]),
        ("我住在北京市", ["北京"], [(3, 5)]),
        ("to New\r\nYork", ["New York"], [(3, 12)]),
        ("New York or York", ["York", "New York"], [(0, 8), (12, 16)]),
    ],
)
def test_names_are_grounded(text, names, expected):
    assert places(text, *names) == expected


@pytest.mark.parametrize(
    ("text", "name"), [("two large blue crates", "two small red vans"), ("a cellar", "cell")]
)
def test_a_name_that_is_not_in_the_text_is_a_false_positive(text, name):
    answer = TASK.parse(text, reply(name))
    assert answer == Answer([], (Item("LOC", name),))
    assert [row.kind for row in TASK.compare(Example("1", text), [], answer)] == ["false_positive"]


def test_an_unknown_type_is_kept_beside_the_label_and_is_never_right():
    answer = TASK.parse("Oslo", reply("Oslo", kind="CITY"))
    assert answer == Answer([], (Item("CITY", "Oslo", ((0, 4),)),))
    rows = TASK.compare(Example("1", "Oslo"), label("Oslo", (0, 4, "CITY")), answer)
    assert [row.kind for row in rows] == ["false_negative", "false_positive"]


@pytest.mark.parametrize(
    "wrapped",
    [
        "```json\n{}\n```",
        "Output: {}",
        "Here you are:\n{}\nAnything else?",
        "<think>maybe {{Riga}}</think>{}",
        '{}\n\nInput: Kiel\nOutput: {{"named entities": []}}',
    ],
)
def test_json_is_found_in_its_wrapping(wrapped):
    assert TASK.parse("Riga", wrapped.format(reply("Riga"))).label == label("Riga", (0, 4, "LOC"))


def test_small_slips_are_mended():
    answer = TASK.parse("Riga", "{'named_entities': [{'name': 'Riga', 'type': 'loc'},]}")
    assert answer.label == label("Riga", (0, 4, "LOC"))


@pytest.mark.parametrize(
    "bad",
    [
        "CITY:\n- Riga\n- Kiel",
        "",
        "{}",
        "Sorry [no idea]",
        '{"error": []}',
        '{"named entities": ["Riga"]}',
        '{"named entities": [{"name": "Riga", "type": "LOC"}, {"name": "Ki',
        '{"named entities": [{"name": "\\ud800", "type": "LOC"}]}',
        "[" * 5000 + "]" * 5000,
    ],
    ids=lambda bad: bad[:30],
)
def test_an_unreadable_reply_is_never_no_entities(bad):
    with pytest.raises(LabelError):
        TASK.parse("Riga and Kiel", bad)


def test_spans_are_trimmed_sorted_and_kept_once():
    spans = label("to Cork now", (8, 11, "ORG"), (2, 8, "LOC"), (3, 7, "LOC"))
    assert [(span["start"], span["end"], span["text"]) for span in spans] == [(3, 7, "Cork"), (8, 11, "now")]


@pytest.mark.parametrize(
    "span",
    [{"end": 99}, {"start": "0"}, {"start": True}, {"text": "Rein"}, {"type": ""}, {"start": 4, "end": 5}],
)
def test_a_bad_span_is_refused(span):
    with pytest.raises(LabelError):
        TASK.validate("Rain in Oslo", [{"start": 0, "end": 4, "type": "LOC"} | span])


def test_each_kind_of_error():
    text = "aa bb cc dd ee ff"
    gold = label(text, (0, 2, "LOC"), (3, 5, "LOC"), (6, 11, "LOC"), (12, 14, "ORG"))
    given = label(text, (0, 2, "LOC"), (3, 5, "ORG"), (9, 11, "LOC"), (15, 17, "ORG"))
    rows = TASK.compare(Example("1", text), gold, Answer(given))
    kinds = ["correct", "type_error", "boundary_mismatch", "false_negative", "false_positive"]
    assert [row.kind for row in rows] == kinds
    assert TASK.rule_note(Example("1", text), rows[2]) == 'Mark exactly "cc dd" as LOC, not "dd".'


def test_lenient_scoring_ignores_unaligned_names_and_fills_in_repeats():
    text = "Lyon beat Lyon"
    answer = TASK.parse(text, reply("Lyon", "Paris"))
    gold = label(text, (0, 4, "LOC"), (10, 14, "LOC"))
    assert [row.kind for row in task_for(SPEC, "lenient").compare(Example("1", text), gold, answer)] == [
        "correct",
        "correct",
    ]
    assert sum(row.kind != "correct" for row in TASK.compare(Example("1", text), gold, answer)) == 2


@given(st.lists(st.sampled_from(["Rome", "🌧", "東京", "חיפה", 'a"b', "é"]), min_size=1, max_size=12))
def test_a_label_that_marks_every_word_survives_the_trip_through_a_reply(words):
    text = " ".join(words)
    starts = [sum(len(word) + 1 for word in words[:i]) for i in range(len(words))]
    gold = label(
        text, *[(start, start + len(word), "LOC") for start, word in zip(starts, words, strict=True)]
    )
    assert TASK.parse(text, TASK.render(gold)) == Answer(gold)
