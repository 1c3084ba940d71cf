import pickle
import subprocess
import sys
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest

from tests.support.projects import query_of
from verbicl_core import Labeller
from verbicl_core.errors import UserError
from verbicl_core.models import CapReached
from verbicl_core.records import Example, Prediction

TEXTS = ["Sales rose by 3", "Sales fell by 4"]


def asked(server):
    return sorted(query_of(call.prompt) for call in server.calls)


def test_one_string_is_one_text(labeller, server):
    prediction = labeller.label("Sales rose by 3")
    assert (prediction.label, asked(server)) == ("odd", ["Sales rose by 3"])
    assert repr(prediction) == f"<Prediction 'odd', confidence {prediction.confidence:.2f}>"
    assert [each.label for each in labeller.stream("Sales fell by 4")] == ["even"]
    assert labeller.label(None).status == "empty"


@pytest.mark.parametrize("given", [list, tuple, iter, np.array, pd.Index, pyarrow.array])
def test_strings_give_a_list_of_predictions(labeller, given):
    found = labeller.label(given(TEXTS))
    assert isinstance(found, list) and all(isinstance(each, Prediction) for each in found)
    assert [(each.example_id, each.answer.label) for each in found] == [("0", "odd"), ("1", "even")]
    assert found.to_pandas()[["text", "prediction"]].values.tolist() == [
        [TEXTS[0], "odd"],
        [TEXTS[1], "even"],
    ]
    assert pickle.loads(pickle.dumps(found)) == found


@pytest.mark.parametrize(
    "table",
    [
        pd.Series(TEXTS, name="anything"),
        pd.Series(TEXTS, dtype="category"),
        pd.DataFrame(
            {"stars": [1, 5], "Text": TEXTS, "note": ["Read this one first", "Read this one later"]}
        ),
        pd.DataFrame({"city": ["Oslo", "Bergen"], "what they said": TEXTS, "label": ["odd", "odd"]}),
        pd.DataFrame(TEXTS),
        [{"id": 7, "review": text} for text in TEXTS],
        {"text": TEXTS},
        pyarrow.table({"body": TEXTS}),
    ],
)
def test_a_table_gives_a_data_frame(labeller, table):
    found = labeller.label(table)
    assert list(found) == ["prediction", "confidence", "status", "answered_by", "remark"]
    assert found[["prediction", "status", "answered_by"]].values.tolist() == [
        ["odd", "ok", "llm"],
        ["even", "ok", "llm"],
    ]


def test_missing_and_repeated_texts_keep_their_rows_and_cost_nothing(labeller, server):
    texts = ["Room 1", None, np.nan, pd.NA, pd.NaT, " \n", 12, 7.0, np.int64(5), "Room 1"]
    frame = pd.DataFrame({"text": texts, "label": "gold"}, index=list("jihgaaabcd"))
    found = labeller.label(frame)
    assert found.index.equals(frame.index) and found["confidence"].dtype == float
    assert found["status"].tolist() == ["ok", *["empty"] * 5, *["ok"] * 4]
    assert frame.assign(**found)["prediction"].fillna("").tolist() == [
        "odd",
        *[""] * 5,
        "even",
        "odd",
        "odd",
        "odd",
    ]
    assert asked(server) == ["12", "5", "7", "Room 1"]
    assert [each.status for each in labeller.stream([None, *texts, None])] == [
        "empty",
        *found["status"],
        "empty",
    ]
    assert (
        labeller.label(frame[:0]).shape == labeller.label([]).to_pandas().drop(columns="text").shape == (0, 5)
    )
    assert labeller.label(frame[1:3])["status"].tolist() == ["empty", "empty"]


@pytest.mark.parametrize(
    "table, options, says",
    [
        (
            pd.DataFrame({"title": TEXTS, "body": TEXTS}),
            {},
            '"title", "body". Name it, as in text_column="title"',
        ),
        (pd.DataFrame({"a": [1], "b": [2]}), {}, 'holds the text: "a", "b"'),
        (pd.DataFrame({"body": TEXTS}), {"text_column": "text"}, 'no column "text". Choose one of "body"'),
        (pd.DataFrame([TEXTS], columns=["text", "text"]), {}, 'Two columns are called "text"'),
        ([{"text": {"en": "Hello"}}], {}, "A text is a string"),
        (Path("today.csv"), {}, "is a path"),
    ],
)
def test_an_unclear_table_is_refused_before_anything_is_asked(labeller, server, table, options, says):
    with pytest.raises(UserError, match=says):
        labeller.label(table, **options)
    assert not server.calls


def test_the_columns_of_the_examples_context_go_with_each_text(labeller, server):
    shown = [
        replace(e, example=replace(e.example, context={"aspect": "food"}))
        for e in labeller.predictor.demonstrations
    ]
    labeller, server.answer = (
        Labeller(replace(labeller.predictor, demonstrations=tuple(shown))),
        lambda prompt: "odd",
    )
    labeller.label(pd.DataFrame({"said": TEXTS[:1] * 2, "aspect": ["the wine list", "the front door"]}))
    labeller.label(
        [
            {"text": TEXTS[0], "context": {"aspect": "the view"}},
            Example("x", TEXTS[0], {"aspect": "the bill"}),
        ]
    )
    for aspect in ("wine list", "front door", "view", "bill"):
        assert sum(f"the {aspect}" in call.prompt for call in server.calls) == 1
    with pytest.raises(UserError, match='needs its "aspect"'):
        labeller.label(pd.DataFrame({"text": TEXTS}))
    assert len(labeller.label(pd.DataFrame({"text": TEXTS}), context_columns=[])) == 2


def test_a_call_that_reached_its_cap_resumes(labeller, server):
    texts = [f"Visit {n}" for n in range(30)]
    with pytest.raises(CapReached):
        labeller.label(texts, cap=0.001, concurrency=1)
    assert 0 < len(server.calls) < 30
    found = labeller.label(texts)
    assert len(server.calls) == 30 and repr(found).endswith(", and 25 more]")


def test_a_table_or_a_file_of_gold_is_scored_with_any_model(labeller, server, tmp_path):
    gold = pd.DataFrame({"text": ["Day 1", "Day 2", "Day 3", "Day 4", None], "answer": [1, 0, 1, 1, 0]})
    how = {"label_column": "answer", "label_names": ["even", "odd"]}
    with pytest.raises(UserError, match="Row 4"):
        labeller.evaluate(gold, **how)
    score = labeller.evaluate(gold, model="another", skip_bad_rows=True, **how)
    assert (score.n, score.metrics["accuracy"].value) == (4, 0.75)
    assert {call.body["model"] for call in server.calls} == {"another"}
    gold[:4].to_csv(tmp_path / "gold.csv", index=False)
    assert labeller.evaluate(tmp_path / "gold.csv", **how).value == score.value


def test_a_stream_reads_only_a_little_ahead(labeller):
    endless = ({"text": f"Visit {n}"} for n in count())
    assert [each.label for each in islice(labeller.stream(endless), 3)] == ["even", "odd", "even"]


def test_a_bar_shows_only_when_asked_or_watched(labeller, capsys, monkeypatch):
    steps = []
    labeller.label(TEXTS)
    labeller.label(TEXTS, progress=lambda *step: steps.append(step))
    assert capsys.readouterr() == ("", "") and steps[-1] == ("Labelling", 2, 2)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    labeller.label(TEXTS, progress=False)
    assert capsys.readouterr().err == ""
    labeller.label(TEXTS)
    assert "Labelling:" in capsys.readouterr().err


def test_text_stays_text_in_a_notebooks_table(labeller):
    assert "&lt;img src=x&gt; 1" in labeller.label(["<img src=x> 1"])._repr_html_()


def test_importing_the_package_loads_nothing_else():
    code = "import sys, verbicl_core; print([m for m in sys.modules if m.startswith(('verbicl', 'pandas', 'torch'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "['verbicl_core']"
