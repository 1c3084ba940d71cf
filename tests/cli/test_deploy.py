"""`evaluate`, and what `apply` says of drift."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.applying import CLASSES, labeller_at, numbered_texts, parity
from tests.support.scripted_server import Fault, ScriptedServer
from verbicl_core.cli.main import main
from verbicl_core.metrics.drift import Profile, Reference
from verbicl_core.workflow.applying import forecast_file


@pytest.fixture
def model(verbicl):
    """Comes with labeller.json, and gold.csv, of whose ten labels it gets eight right."""
    with ScriptedServer(parity) as running:
        labeller_at(running.url).save("labeller.json")
        rows = (f"Visit {n},{CLASSES[(n + (n < 2)) % 2].title()}\n" for n in range(10))
        Path("gold.csv").write_text("".join(["text,label\n", *rows]))
        yield running


def test_the_gate_passes_at_the_bar_and_fails_below_it_with_the_score(verbicl, model, monkeypatch, capsys):
    for bar in ("0.8", "80%"):
        score = verbicl("evaluate", "labeller.json", "gold.csv", "--fail-under", bar)
        assert (score["value"], score["n"], score["passed"]) == (pytest.approx(0.8), 10, True)
    for unclear in ("80", "101%", "-1", "nan"):
        assert "such as 80%" in verbicl(
            "evaluate", "labeller.json", "gold.csv", "--fail-under", unclear, status=2
        )
    monkeypatch.setattr(
        sys, "argv", ["verbicl", "evaluate", "labeller.json", "gold.csv", "--fail-under", "0.8001", "--json"]
    )
    with pytest.raises(SystemExit, match=r"^1$"):
        main()
    out, err = capsys.readouterr()
    assert json.loads(out)["passed"] is False and "80.00%, but 80.01% is needed" in err
    assert len(model.calls) == 30 and sorted(map(str, Path().iterdir())) == ["gold.csv", "labeller.json"]


def test_a_dry_run_of_apply_asks_and_writes_nothing_and_foresees_the_bill(verbicl, model):
    command = "apply", "labeller.json", "gold.csv", "-o", "out.csv"
    expected = verbicl(*command, "--dry-run")
    assert not model.calls and sorted(map(str, Path().iterdir())) == ["gold.csv", "labeller.json"]
    spent = verbicl(*command)["spent"]
    assert expected["calls"] == spent["calls"] == 10
    assert expected["cost"] == pytest.approx(spent["cost"], rel=0.25)


def test_a_dry_run_of_apply_refuses_what_apply_would_and_says_what_may_stop_it(verbicl, model):
    command = "apply", "labeller.json", "gold.csv", "--dry-run", "-o"
    assert "replace the input" in verbicl(*command, "gold.csv", status=2)
    assert "does not exist" in verbicl(*command, "none/out.csv", status=2)
    priced, unpriced = labeller_at(model.url), labeller_at(model.url, None)
    said = [
        " ".join(forecast_file(labeller, "gold.csv", "out.csv", cap=cap)[1])
        for labeller, cap in ((priced, 1), (priced, 0.0001), (unpriced, None))
    ]
    assert "cap" not in said[0] and "cap may stop" in said[1] and "--price" in said[2]


def test_another_model_is_asked_on_the_labellers_server(verbicl, model):
    verbicl("evaluate", "labeller.json", "gold.csv", "--model", "newer")
    assert {call.body["model"] for call in model.calls} == {"newer"}
    student = Path(__file__).parents[1] / "durability/formats/format-18.reviews.student.json"
    assert "is a student" in verbicl("evaluate", student, "gold.csv", "--model", "newer", status=2)


def test_a_failed_text_is_a_miss_and_no_reply_is_bought_twice_until_all_have_one(verbicl, model):
    assert (
        "cap" in verbicl("evaluate", "labeller.json", "gold.csv", "--cap", "0.001", status=3) and model.calls
    )
    too_long = Fault(400, "Too long", "context_length_exceeded")
    model.answer = lambda prompt: too_long if "Visit 9" in prompt else parity(prompt)
    score = verbicl("evaluate", "labeller.json", "gold.csv")
    assert (score["n"], score["statuses"], score["provisional"]) == (10, {"ok": 9, "failed": 1}, True)
    model.answer = parity
    assert (
        score["value"] < verbicl("evaluate", "labeller.json", "gold.csv")["value"] and len(model.calls) == 11
    )


def test_only_new_texts_with_gold_are_asked_about_and_scored(verbicl, model):
    for rows, says in [
        ("text\nVisit 1\n", "no gold"),
        ("text,label\nVisit 1,yes\nVisit 2,no\n", "the labeller's names are"),
        ("text,label\nExample 1,odd\n", "also a labelled example"),
    ]:
        Path("gold.csv").write_text(rows)
        assert says in verbicl("evaluate", "labeller.json", "gold.csv", status=2) and not model.calls
    Path("gold.csv").write_text("text,answer\nexample  1,1\nVisit 2,0\nVisit 3,\n")
    score = verbicl(
        "evaluate", "labeller.json", "gold.csv", "--label-column", "answer", "--label-names", "even,odd"
    )
    assert (score["n"], score["seen_in_labels"], len(model.calls)) == (1, 1, 1)
    assert "could copy the answer" in " ".join(score["remarks"]) and "no gold" in " ".join(score["remarks"])


def test_apply_says_how_a_file_compares_with_the_labellers_test(verbicl, model):
    def drift(numbers):
        done = verbicl("apply", "labeller.json", numbered_texts(Path("in.txt"), numbers), "-o", "out.csv")
        assert (done["drift"]["summary"] in done["remarks"]) == bool(done["drift"]["found"])
        return done["drift"]

    assert "no record of a test" in drift(range(2))["summary"]
    assert Path("out.csv").read_text(encoding="utf-8-sig").startswith("text,label,")
    tested = Reference("test", Profile(100, {"even": 50, "odd": 50}, ()))
    replace(labeller_at(model.url), reference=tested).save("labeller.json")
    assert [drift(numbers)["found"] for numbers in (range(0, 10, 2), range(20))] == [None, False]
    skewed = drift(range(0, 40, 2))
    assert (skewed["found"], skewed["reference"], skewed["shares"]["even"]["now"]) == (True, "test", 1)
    assert '"odd": 0.0% here, and 50.0% there' in skewed["summary"]
