"""Values that are no class: missing ones, several labels in a cell, and a class as pandas respells it."""

import csv
import io

import pandas as pd
import pytest

from tests.support.readings import mentions, pairs, remarked
from verbicl_core.formats import write
from verbicl_core.records import Row, TaskSpec


def table(values):
    text = io.StringIO()
    csv.writer(text).writerows([("text", "label"), *((f"text {n}", each) for n, each in enumerate(values))])
    return text.getvalue()


def classes(reading):
    return [label for _, label in pairs(reading)]


@pytest.mark.parametrize(
    ("others", "missing", "task"),
    [
        ([], "-1", []),
        ([], "-1.0", ["0", "1"]),
        (["0", "1"], "-1", ["0", "1"]),
        (["good", "bad"], "#N/A", []),
        (["good", "bad"], "#VALUE!", []),
        (["good", "bad"], "nan", []),
        (["good", "bad"], "<NA>", []),
        (["good", "bad"], "NULL", []),
        (["good", "bad"], "NA", []),
        (["good", "bad"], "N/A", ["good", "bad"]),
        (["0", "1"], "?", []),
        (["TRUE", "FALSE"], "NA", []),
    ],
)
def test_a_mark_for_a_missing_value_is_no_class(load, others, missing, task):
    reading = load("a.csv", table([missing, *others, missing]), labels=task)
    assert classes(reading) == [None, *others, None]
    assert remarked(reading, f'"{missing}", read as unlabelled: 2')


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["-1", "0", "1"], []),
        (["-1", "-1"], ["-1", "1"]),
        (["NA", "EU", "APAC"], []),
        (["NA", "Europe"], ["NA", "Europe"]),
        (["None", "favour", "against"], []),
        (["N/A", "yes", "no"], []),
        (["+", "-"], []),
        (["C#", "C", "F#", "C++", "I/O", "C/C++"], []),
        (["food#quality", "food#prices", "drinks#prices", "service#general", "food#other", "other"], []),
        (["Billing|Refund", "Billing|Invoice", "Account|Login"], []),
        (["Sci/Tech", "Tech", "World", "R&D"], []),
        (["very positive", "positive", "not positive", "very negative", "negative"], []),
        (["Yes, often", "Yes", "No, never", "No"], []),
        (["1", "1,5", "2", "2,5", "5"], []),
        (["1.0", "1.5", "2.0"], []),
        (["[removed]", "kept"], []),
        (["a", "b", "a#b", "[1]"], ["a", "b", "a#b", "[1]"]),
    ],
)
def test_honest_class_names_are_kept(load, values, task):
    assert classes(load("a.csv", table(values), labels=task)) == values


def test_a_withheld_test_split_is_unlabelled_in_json(load):
    assert classes(load("a.jsonl", [{"text": "a", "label": -1}, {"text": "b", "label": -1}])) == [None, None]
    assert mentions(load("a.jsonl", [{"tokens": ["a", "b"], "ner_tags": [-1, -1]}], "entities")) == [None]


def test_r_tells_a_missing_value_from_a_class_called_na(load):
    content = '"","text","label"\n"1","NA, or\nNA","NA"\n"2","b",NA\n"3","c","Europe"\n'
    reading = load("a.csv", content)
    assert pairs(reading) == [("NA, or\nNA", "NA"), ("b", None), ("c", "Europe")]
    assert remarked(reading, "unquoted NA") and reading.rows[0].extra == {}


@pytest.mark.parametrize("kind", ["entities", "events", "parse"])
def test_other_kinds_of_label_can_be_missing_too(load, kind):
    assert classes(load("a.csv", table(["#N/A", "NA"]), kind)) == [None, None]


@pytest.mark.parametrize(
    "form",
    [
        "{}#{}",
        "{}|{}",
        "{}\n{}",
        'c("{}", "{}")',
        "{}; {}",
        "{},{}",
        "{} + {}",
        "{}/{}",
        "{} {}",
        "['{}', '{}']",
        "['{}' '{}']",
        "[{}, {}]",
    ],
)
def test_several_labels_in_a_cell_are_refused_with_the_ways_on(load, form):
    joined = [form.format(*each) for each in (("late", "damage"), ("bill", "late"), ("bill", "damage"))]
    reading = load("a.csv", table([*joined, "late", "damage", "bill"]))
    assert len(reading.problems) == len(reading.rows) == 3
    assert '2 labels ("late", "damage")' in reading.problems[0].cause
    assert "no label column" in reading.problems[0].cause
    assert classes(load("a.csv", table(joined), label_column="")) == [None] * 3


@pytest.mark.parametrize(
    ("values", "task", "bad"),
    [
        (["a#b", "b#c", "a#c"], [], 3),
        (["timer", "timer|weather"], [], 1),
        (["timer|weather", "alarm|music", "news|timer"], [], 3),
        (["flight", "fare", "meal", "flight#fare"], [], 1),
        (["4,27", "2,5", "4", "27"], [], 2),
        (["delivery#damage"], ["delivery", "damage"], 1),
        (["C#|Java", "C#", "Java"], [], 1),
    ],
)
def test_few_rows_are_enough_to_show_several_labels(load, values, task, bad):
    problems = load("a.csv", table(values), labels=task).problems
    assert ["2 labels" in problem.cause for problem in problems] == [True] * bad


def test_a_list_of_one_label_is_that_label(load):
    assert classes(load("a.csv", table(["['a']", '["b"]', "[]", "('a',)"]))) == ["a", "b", None, "a"]


def test_fasttext_lines_with_several_labels_say_so(load):
    [problem] = load("a.txt", "__label__a one\n__label__a __label__b two\n").problems
    assert '2 labels ("a", "b")' in problem.cause


@pytest.mark.parametrize(
    ("names", "task"), [("01", []), ("01", "01"), (["true", "false"], ["true", "false"])]
)
def test_an_export_is_the_same_after_pandas_has_saved_it_twice(load, names, task):
    extra = {"labelled_by": "model", "label_check": "c1"}
    rows = [
        Row("=1+1", "7", names[0], extra=extra),
        Row("@sam hello", "8", names[1], extra=extra),
        Row("typed in later", None, None, extra=extra),
    ]
    data = write("csv", rows, TaskSpec("classify")).data
    for _ in range(2):
        data = pd.read_csv(io.BytesIO(data)).to_csv().encode()
        assert load("a.csv", data, labels=task).rows == rows


def test_numbers_take_their_names_however_they_are_spelt(load):
    reading = load(
        "a.csv", table(["0.0", "1", "1,0", "TRUE"]), label_names={"0": "no", "1": "yes", "True": "yes"}
    )
    assert classes(reading) == ["no", "yes", "yes", "yes"]


def test_ids_and_an_index_that_mean_something_are_kept(load):
    reading = load("a.csv", ",id,text\n40,1.0,a\n17,1.1,b\n")
    assert [(row.id, row.extra) for row in reading.rows] == [
        ("1.0", {"Unnamed: 0": "40"}),
        ("1.1", {"Unnamed: 0": "17"}),
    ]
