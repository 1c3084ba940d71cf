import json
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial

import pandas as pd
import pytest

from tests.support.applying import CLASSES, labeller_at, labels_in, numbered_texts, parity
from tests.support.scripted_server import Completion, Fault, ScriptedServer
from verbicl_core import Labeller as Notebook
from verbicl_core.errors import UserError
from verbicl_core.formats import limits, read, spool
from verbicl_core.models import CapReached
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.workflow.applying import checkpoint, evaluate_file, label_file
from verbicl_core.workflow.applying.checkpoint import Checkpoint


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(checkpoint, "SIZE", 4)
    monkeypatch.setattr(spool, "BATCH", 3)


@pytest.fixture
def server():
    with ScriptedServer(parity) as running:
        yield running


@pytest.fixture
def files(tmp_path):
    return numbered_texts(tmp_path / "in.txt", range(10)), tmp_path / "out.jsonl"


def interrupted(server, source, target):
    def progress(stage, done, total):
        if done == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        label_file(labeller_at(server.url), source, target, concurrency=2, progress=progress)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "tsv", "parquet", "xlsx"])
def test_every_output_keeps_the_order_and_the_columns(server, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "ROWS", 3)
    rows = [{"id": f"0{n}", "text": f'=She said,\t"{n}" {n}'} for n in range(5)]
    rows[4]["shop"] = "late"
    source, target = tmp_path / "in.jsonl", tmp_path / f"out.{suffix}"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    server.answer = lambda prompt: Completion(parity(prompt), delay=0.05 * ('\\"0' in json.dumps(prompt)))
    labeller = labeller_at(server.url)
    assert label_file(labeller, source, target).spent.calls == 5
    monkeypatch.undo()
    found = read(target, labeller.predictor.spec).rows
    assert [(row.id, row.text, row.label) for row in found] == [
        (row["id"], row["text"], CLASSES[n % 2]) for n, row in enumerate(rows)
    ]
    assert found[4].extra["shop"] == "late" and sorted(tmp_path.iterdir()) == [source, target]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_stopped_command_leaves_the_target_alone_and_resumes(server, files, tmp_path, ending):
    (source, target), reached, ended = files, threading.Event(), threading.Event()

    def answer(prompt):
        if len(server.calls) == 7:
            reached.set()
            ended.wait(60)
        return parity(prompt)

    server.answer, labeller = answer, labeller_at(server.url)
    labeller.save(tmp_path / "l.json")
    target.write_text("yesterday's")
    # A shell's background job ignores Ctrl-C, and so would its children.
    start = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import verbicl_core.cli.main as m"
    command = [sys.executable, "-c", f"{start}; m.main()", "apply", tmp_path / "l.json", source, "-o", target]
    with subprocess.Popen([*command, "--concurrency", "1"]) as process:
        assert reached.wait(200)
        process.send_signal(ending)
        ended.set()
    assert process.returncode in (130, -signal.SIGKILL) and target.read_text() == "yesterday's"
    label_file(labeller, source, target)
    assert labels_in(target) == [*CLASSES * 5]
    assert len(server.calls) == 10 + (ending == signal.SIGKILL)  # only the call that was in flight


def test_a_resume_notices_a_changed_input(server, files):
    source, target = files
    interrupted(server, source, target)
    done = label_file(labeller_at(server.url), numbered_texts(source, [11, *range(10)]), target)
    assert labels_in(target) == ["odd", *CLASSES * 5] and len(server.calls) == 11
    assert [remark.split(" after")[0] for remark in done.remarks] == ["The input changed"]


def test_a_resume_notices_a_changed_labeller(server, files):
    interrupted(server, *files)
    server.answer, first = lambda prompt: "odd", labeller_at(server.url)
    done = label_file(
        Labeller(replace(first.predictor, spec=replace(first.predictor.spec, guidelines="All is odd."))),
        *files,
    )
    assert labels_in(files[1]) == ["odd"] * 10
    assert [remark.split(" after")[0] for remark in done.remarks] == ["The labeller changed"]


def test_only_failed_texts_are_asked_again(server, files):
    too_long = Fault(400, "Too long", "context_length_exceeded")
    server.answer = lambda prompt: too_long if "visit 5" in prompt else parity(prompt)
    done = label_file(labeller_at(server.url), *files)
    assert done.statuses == {"ok": 9, "failed": 1} and "too long" in done.remarks[0]
    assert labels_in(files[1])[4:7] == ["even", None, "even"]
    server.answer = parity
    assert label_file(labeller_at(server.url), *files).statuses == {"ok": 10} and len(server.calls) == 11


def test_a_cap_stops_the_work_and_a_higher_one_finishes_it(server, files):
    with pytest.raises(CapReached):
        label_file(labeller_at(server.url), *files, cap=0.001)
    bought = len(server.calls)
    with pytest.raises(CapReached):
        label_file(labeller_at(server.url), *files, cap=0.001)
    assert 0 < bought == len(server.calls) < 10 and not files[1].exists()
    assert label_file(labeller_at(server.url), *files, cap=1).spent.calls == len(server.calls) == 10


def test_mistakes_show_before_anything_is_bought(server, files, tmp_path, monkeypatch):
    (source, target), labeller = files, labeller_at(server.url)
    (bad := tmp_path / "bad.csv").write_text("id,text\n1,Visit 1\n1,Visit 2\n")
    (long := tmp_path / "long.txt").write_text("word " * 7000)
    (tmp_path / "folder.csv").mkdir()
    monkeypatch.setattr("verbicl_core.workflow.applying.prediction.find_spec", lambda name: None)
    for says, attempt in {
        "line 3: The id": lambda: label_file(labeller, bad, target),
        "must end in one of": lambda: label_file(labeller, source, tmp_path / "out.doc"),
        "is a folder": lambda: label_file(labeller, source, tmp_path / "folder.csv"),
        "that Excel holds": lambda: label_file(labeller, long, tmp_path / "out.xlsx"),
        "--price": lambda: label_file(labeller_at(server.url, price=None), *files, cap=1),
        r"verbicl\[dask\]": lambda: label_file(labeller, *files, scheduler="tcp://127.0.0.1:1"),
    }.items():
        with pytest.raises(UserError, match=says):
            attempt()
    with (
        Checkpoint.at(tmp_path / "out.jsonl.replies", "classify", None, ""),
        pytest.raises(UserError, match="Another command"),
    ):
        label_file(labeller, *files)
    assert server.calls == []
    assert "line 3" in label_file(labeller, bad, target, skip_bad_rows=True).remarks[0]
    assert labels_in(target) == ["odd"]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet", "xlsx"])
def test_a_blank_text_keeps_its_row(server, tmp_path, suffix):
    source, target = tmp_path / "in.csv", tmp_path / f"out.{suffix}"
    source.write_text("id,text,shop\na,,N\nb,Visit 1,S\nc, ,E\nd,,W\ne,Visit 2,N\nf,,S\n")
    done = label_file(labeller_at(server.url), source, target)
    assert done.statuses == {"ok": 2, "empty": 4} and len(server.calls) == 2
    assert any("blank text" in each for each in done.remarks)
    reader = {"jsonl": partial(pd.read_json, lines=True), "xlsx": pd.read_excel}.get(suffix)
    found = (reader or getattr(pd, f"read_{suffix}"))(target)
    assert ["".join(found[name]) for name in ("id", "shop")] == ["abcdef", "NSEWNS"]
    assert list(found["status"]) == ["empty", "ok", "empty", "empty", "ok", "empty"]
    assert list(found["label"].dropna()) == ["odd", "even"]
    assert label_file(labeller_at(server.url), source, target, skip_bad_rows=True).statuses == {"ok": 2}


def test_the_labellers_own_context_columns_are_read_or_missed(server, tmp_path):
    plain = labeller_at(server.url).predictor
    shown = [
        replace(each, example=replace(each.example, context={"shop": "A"})) for each in plain.demonstrations
    ]
    labeller = Labeller(replace(plain, demonstrations=tuple(shown)))
    source, target = tmp_path / "in.csv", tmp_path / "out.csv"
    server.answer = lambda prompt: "odd" if "Leeds" in prompt else "even"

    source.write_text("text,shop,label\nA visit,Leeds,odd\nAnother visit,York,even\n")
    assert "Warning" not in " ".join(label_file(labeller, source, target).remarks)
    assert [row.label for row in read(target, plain.spec).rows] == ["odd", "even"]
    assert evaluate_file(labeller, source).value == 1
    assert Notebook(labeller.predictor).evaluate(pd.read_csv(source)).value == 1
    assert "Warning" not in " ".join(label_file(labeller, target, tmp_path / "again.csv").remarks)

    source.write_text("text\nA visit\n")
    assert 'the context "shop", which these texts lack' in label_file(labeller, source, target).remarks[0]
