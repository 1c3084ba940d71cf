"""Files as pandas and numpy write them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.readings import mentions, pairs
from verbicl_core.formats.json_values import parse_literal

FRAME = pd.DataFrame({"text": ["Rain in Oslo today", "Dry all week long"], "label": ["wet", "dry"]})
ROWS = [("Rain in Oslo today", "wet"), ("Dry all week long", "dry")]
TEXTS = ["From Oslo to New York", "Dry"]
FOUND = [[("Oslo", "LOC"), ("New York", "LOC")], []]
SPANS = [(5, 9, "LOC"), (13, 21, "LOC")]
OBJECTS = [{"start": start, "end": end, "label": type_} for start, end, type_ in SPANS]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "table", "values"])
@pytest.mark.parametrize("indent", [None, 2])
def test_every_layout_of_to_json(load, orient, indent):
    assert pairs(load("a.json", FRAME.to_json(orient=orient, indent=indent))) == ROWS


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_an_index_of_names_gives_the_ids(load, orient):
    reading = load("a.json", FRAME.set_axis(["a7", "b8"]).to_json(orient=orient))
    assert pairs(reading) == ROWS and [row.id for row in reading.rows] == ["a7", "b8"]


def test_a_series_and_a_dictionary_of_lists(load):
    assert pairs(load("a.json", FRAME["text"].to_json())) == [(text, None) for text, _ in ROWS]
    assert pairs(load("a.json", json.dumps(FRAME.to_dict("list")))) == ROWS


@pytest.mark.parametrize(
    "spans",
    [
        SPANS,
        OBJECTS,
        np.array(OBJECTS),
        np.array(SPANS),
        np.array(SPANS, dtype=object),
        [(np.int64(start), np.int64(end), np.str_(type_)) for start, end, type_ in SPANS],
        [np.array(span, dtype=object) for span in SPANS],
        np.array([each | {"label": np.array(["LOC"], dtype=object)} for each in OBJECTS]),
        {"entities": SPANS},
        {"start": np.array([5, 13]), "end": np.array([9, 21]), "label": np.array(["LOC", "LOC"])},
    ],
    ids=range(10),
)
def test_spans_in_a_cell(load, spans):
    content = pd.DataFrame({"text": TEXTS, "spans": [str(spans), "[]"]}).to_csv()
    assert mentions(load("a.csv", content, "entities")) == FOUND


@pytest.mark.parametrize("listed", [list, np.array, json.dumps])
@pytest.mark.parametrize("names", [None, {"0": "O", "1": "B-LOC", "2": "I-LOC"}])
def test_tokens_and_tags_in_cells(load, listed, names):
    tags = [[0, 1, 0, 1, 2], [0]] if names else [["O", "B-LOC", "O", "B-LOC", "I-LOC"], ["O"]]
    frame = pd.DataFrame({"Tokens": [listed(text.split()) for text in TEXTS], "ner_tags": map(listed, tags)})
    reading = load("a.csv", frame.to_csv(), "entities", label_names=names)
    assert mentions(reading) == FOUND and [row.text for row in reading.rows] == TEXTS
    assert load("a.csv", frame.to_csv(), "entities", **vars(reading.options)).rows == reading.rows


def test_a_list_that_numpy_shortened_is_a_bad_row(load):
    frame = pd.DataFrame({"tokens": [np.array(["a"] * n) for n in (30, 2000)]})
    reading = load("a.csv", frame.assign(tags=[np.array(["O"] * n) for n in (30, 2000)]).to_csv(), "entities")
    assert len(reading.rows) == 1 and "cut short" in reading.problems[0].cause


@given(
    st.lists(st.text("ab '\"\\\n,[](é", max_size=6) | st.sampled_from(["nan", "array(", "..."]), max_size=30)
)
def test_any_strings_come_back_from_their_printed_list(strings):
    assert parse_literal(str(strings)) == parse_literal(str(np.array(strings, dtype=object))) == strings
