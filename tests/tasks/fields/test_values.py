"""Values in many spellings, and comparing, placing and merging labels."""

import pytest

from tests.support.fields import ORDERS, one_field
from verbicl_core.errors import LabelError
from verbicl_core.metrics.scores import value_of
from verbicl_core.records import Answer, Example

NUMBER, INTEGER, TRUTH = {"type": "number"}, {"type": "integer"}, {"type": "boolean"}
DATE, TIME, MOMENT = ({"type": "string", "format": each} for each in ("date", "time", "date-time"))
SPELLINGS = [
    (
        NUMBER,
        1234.5,
        ["1,234.50", "1.234,5", "1 234,50 €", "$1,234.5", "CHF 1'234.50", "1.2345e3", "1234.5 kg"],
    ),
    (NUMBER, -40, ["(40)", "−40", "-$40.00", "$-40", -40.0, "$ (40.00)", "40-"]),
    (NUMBER, 1_200_000, ["1.2M", "$1.2m", "€0.0012B", "1,2 Mio. €"]),
    (NUMBER, 1.2, ["1.2m", "1.2 MB"]),
    (NUMBER, 0, [" $-   ", "- €"]),
    (INTEGER, 2000, ["2,000", "2.000", "2000.0", "2k", "two thousand", "2000 nights"]),
    (INTEGER, 21, ["twenty-one", "21%"]),
    (TRUTH, True, ["Yes", "y", "TRUE", 1, "1.0", "ja", "x", "✓", "✔️", "☑", "1,00"]),
    (TRUTH, False, ["No", "n", "False", 0, "0.0", "non", "☐"]),
    (
        DATE,
        "2027-03-14",
        ["14/3/2027", "3/14/27", "14.03.2027", "Sunday, March 14th, 2027", "14-Mar-27", "14. März 2027"],
    ),
    (DATE, "2027-03-04", ["2027/3/4", "4.3.2027", "2027-03-04 00:00:00", "20270304", "2027年3月4日", 46450]),
    (TIME, "14:30:00", ["2:30 pm", "2.30PM", "14h30"]),
    (MOMENT, "2027-03-14T14:00:00", ["2027-03-14 14:00", "14 March 2027 at 2pm", "3/14/2027 2:00 PM"]),
    (MOMENT, "2027-03-14T14:00:00", [46460.583333333, "46460,583333333"]),
    (MOMENT, "2027-03-14T14:00:00+00:00", ["2027-03-14 14:00:00 UTC"]),
    ({"enum": ["on_hold", 2]}, "on_hold", ["On hold", " ON_HOLD ", "On hold."]),
    ({"enum": ["on_hold", 2]}, 2, ["2", "2.0", 2.0]),
    (NUMBER, None, ["N/A", "-", "", "nan"]),
]


@pytest.mark.parametrize(("field", "value", "spellings"), SPELLINGS)
def test_each_spelling_gives_the_one_value(field, value, spellings):
    task = one_field(**field)
    assert [repr(task.validate("", {"x": each})["x"]) for each in spellings] == [repr(value)] * len(spellings)


@pytest.mark.parametrize(
    ("field", "values"),
    [
        (NUMBER, ["a few", "3 to 5", "1,2,3", True, [1, 2], {"n": 1}, "1e999"]),
        (INTEGER, [2.5, "2,5"]),
        (TRUTH, ["maybe", 2]),
        (DATE, ["2027-02-30", "March 4", "3/4/2027", "soon", 7]),
        (TIME, ["25:00", "7"]),
    ],
)
def test_nothing_is_guessed(field, values):
    for value in values:
        with pytest.raises(LabelError, match='"x"'):
            one_field(**field).validate("", {"x": value})


def mistakes(gold, reply):
    rows = ORDERS.compare(Example("1", ""), ORDERS.validate("", gold), ORDERS.parse("", reply))
    assert all(ORDERS.describe(row) for row in rows if row.kind != "correct")
    return sorted(
        (row.kind, row.cause, (row.gold or row.predicted).type) for row in rows if row.kind != "correct"
    )


def test_spelling_and_order_are_no_mistake():
    gold = {"text": "Café O’Neil", "price": 12, "due": "2027-03-04", "tags": ["red", "big"], "notes": None}
    gold["lines"] = [{"name": "tea", "count": 2}, {"name": "jam", "count": 1}]
    reply = """{"lines": [{"count": 1, "name": "Jam"}, {"name": "tea", "count": "2"}], "tags": ["big", "red"],
        "Due": "4 March 2027", "price": "12.00", "text": "cafe  o'neil", "notes": [], "id": "not given"}"""
    assert mistakes(gold, reply) == []
    assert ORDERS.same("", ORDERS.validate("", gold), ORDERS.parse("", reply).label)


def test_mistakes_are_structural_or_of_value():
    gold = {
        "id": "007",
        "price": 3,
        "gift": False,
        "lines": [{"name": "tea", "count": 2}, {"name": "jam", "count": 1}],
    }
    reply = """{"id": "7", "price": "cheap", "status": "new", "colour": "red",
        "lines": [{"name": "jam", "count": "some"}, {"name": "tea", "count": 3}]}"""
    assert mistakes(gold, reply) == [
        ("structural", "extra", "colour"),
        ("structural", "extra", "status"),
        ("structural", "missing", "gift"),
        ("structural", "wrong type", "lines.count"),
        ("structural", "wrong type", "price"),
        ("value", "", "id"),
        ("value", "", "lines.count"),
    ]


def test_exact_match_counts_whole_labels():
    full, half, empty = (ORDERS.validate("", each) for each in ({"id": "a", "gift": True}, {"id": "a"}, {}))
    pairs = [(full, full), (full, half), (empty, empty), (empty, half)]
    outcomes = [ORDERS.compare(Example("1", ""), gold, Answer(given)) for gold, given in pairs]
    assert (value_of("exact_match", outcomes), value_of("f1", outcomes)) == (0.5, 0.75)


def test_a_copied_value_keeps_its_place_only_while_it_is_that_value():
    text, place = "tea or tea", {"path": ["notes", 1], "start": 7, "end": 10}
    label = ORDERS.validate(text, {"notes": [None, "Tea"], "_places": [place]})
    assert label["_places"] == [place | {"path": ["notes", 0]}] and "_places" not in ORDERS.render(label)
    assert [place for *_, place in ORDERS.located(text, label)] == [(7, 10)]
    assert "_places" not in ORDERS.validate(text, label | {"notes": ["jam"]})


def test_a_window_shows_its_own_values_and_windows_join():
    text = "Send tea for 12 euros. Then jam, by 4 May."
    label = ORDERS.validate(text, {"price": 12, "due": "2027-05-04", "gift": True, "notes": ["tea", "jam"]})
    windows = [(0, 22), (5, 31), (23, len(text))]
    parts = [ORDERS.clip(text, label, *window) for window in windows]
    assert ORDERS.one_line(parts[2]) == "due: 2027-05-04; gift: yes; notes: jam"
    assert ORDERS.merge(text, list(zip(windows, map(Answer, parts), strict=True))) == Answer(label)


def test_a_text_is_split_when_its_field_becomes_a_list():
    texts, choices = (
        one_field(type="array", items=each) for each in ({"type": "string"}, {"enum": ["a", "b"]})
    )
    assert texts.refit("", {"x": "Acme, Inc.; Norvik"}) == Answer({"x": ["Acme, Inc.", "Norvik"]})
    assert choices.refit("", {"x": "b, a"}) == Answer({"x": ["b", "a"]})
