import json

import pytest

from tests.support.projects import fallible, query_of
from tests.support.scripted_server import Fault, ScriptedServer
from verbicl_core import Project
from verbicl_core.cli.terminal import ProgressLine
from verbicl_core.paths import DATA
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import ModelSettings, Row
from verbicl_core.workflow.data.imports import import_rows


@pytest.mark.parametrize(
    ("sample", "kind", "metric"),
    [
        ("repairs", "entities", "f1"),
        ("commands", "parse", "exact_match"),
        ("reviews", "classify", "macro_f1"),
        ("incidents", "events", "f1"),
        ("companies", "relations", "relation_f1"),
        ("messages", "multilabel", "micro_f1"),
    ],
)
def test_the_whole_loop(verbicl, sample, kind, metric):
    verbicl("init", "p.db", "--task", kind)
    verbicl("import", "p.db", DATA / "samples" / sample / "pool.jsonl")
    verbicl("import", "p.db", DATA / "samples" / sample / "test.jsonl", "--split", "test")
    assert len(set(verbicl("select", "p.db", "--budget", 10)["ids"])) == 10
    assert verbicl("reveal", "p.db") == {"revealed": 10}
    with ScriptedServer(fallible(sample)) as server:
        model = ["--model", "small", "--base-url", server.url]
        written = verbicl("notes", "p.db", *model, "--writer", "large")["written"]
        assert {call.body["model"] for call in server.calls if "### Case" in call.prompt} == {"large"}
        assert verbicl("review", "p.db", "--accept-all")["accepted"] == written > 0
        run = verbicl("predict", "p.db", "--limit", 20, *model)["run"]
    result = verbicl("score", "p.db")
    assert (result["run"], result["metric"], result["n"]) == (run, metric, 20)
    assert 0 < result["interval"][0] < result["value"] < result["interval"][1] < 1
    assert sum(result["errors"].values()) > 0
    assert verbicl("status", "p.db")["spent"]["small"]["calls"] == 10 + 10 + 20  # notes, the trial, the run


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["score", "missing.db"], "verbicl init"),
        (["init", "p.db", "--task", "parse"], "already exists"),
        (["init", "q.db", "--task", "poems"], "entities"),
        (["import", "p.db", "missing.csv"], "missing.csv"),
        (["select", "p.db", "--budget", 3], "Import"),
        (["select", "p.db", "--budget", 0], "--budget"),
        (["reveal", "p.db"], "Pick some"),
        (["notes", "p.db"], "labelled"),
        (["predict", "p.db", "--base-url", "http://127.0.0.1:1/v1"], "--model"),
        (["configure", "p.db", "--model", "m", "--base-url", "http://me:secret@127.0.0.1/v1"], "password"),
        (["score", "p.db"], "Predict"),
        (["demo", "poems"], "repairs"),
        (["demo", "--finished", "--model", "m"], "asks no model"),
        (["app", "--host", "0.0.0.0"], "this machine only"),
    ],
)
def test_a_mistake_gets_one_message_with_the_fix(verbicl, arguments, says):
    verbicl("init", "p.db", "--task", "parse")
    message = verbicl(*arguments, status=2)
    assert message.count("Error:") == 1 and says in message


def test_a_key_is_sent_but_never_stored(verbicl, monkeypatch, tmp_path):
    with ScriptedServer(fallible()) as server:
        monkeypatch.setenv("VERBICL_API_KEY", "sk-very-secret")
        monkeypatch.setenv("VERBICL_BASE_URL", server.url)
        done = verbicl("demo", "--home", "home", "--model", "m", "--base-url", server.url)
    assert done["score"]["n"] == 40
    assert server.calls[0].headers["authorization"] == "Bearer sk-very-secret"
    assert not any(b"sk-very-secret" in file.read_bytes() for file in (tmp_path / "home").iterdir())


def test_a_notebook_labels_with_a_real_local_model(tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "classify")
    project.configure(model=ModelSettings("local:HuggingFaceTB/SmolLM2-135M-Instruct"))
    project.import_rows([Row("I love it", label="good"), Row("I hate it", label="bad")], use="labels")
    [prediction] = project.labeller().label(["What a lovely day"])
    assert prediction.status == "ok" and prediction.answer.label in ("good", "bad")
    assert 0.5 <= prediction.confidence <= 1


def test_a_mistyped_command_is_named(verbicl):
    assert "No such command 'slect'. Did you mean 'select'?" in verbicl("slect", "p.db", status=2)
    assert "--port" in verbicl("--port", "0", status=2)  # options alone still go to the app


def test_apply_labels_a_file_and_resumes_without_buying_a_reply_twice(verbicl, tmp_path):
    quota = [3]

    def answer(prompt):
        quota[0] -= 1
        return query_of(prompt).split()[0] if quota[0] >= 0 else Fault(429, code="insufficient_quota")

    words = ["good", "bad", "bad", "good", "bad"]
    lines = (f"0{n};{word} day number {n};north\n" for n, word in enumerate(words))
    (tmp_path / "in.csv").write_text("id;text;label\n" + "".join(lines))
    command = ["apply", "l.json", "in.csv", "--concurrency", 1, "-o"]
    with ScriptedServer(answer) as server:
        project = Project.create("p.verbicl", "classify")
        import_rows(project, [Row("Fine", label="good"), Row("Awful", label="bad")], use="labels")
        project.configure(model=ModelSettings("scripted", server.url), recipe=Recipe("random"))
        verbicl("export", "p.verbicl", "labeller", "-o", "l.json")
        assert "replace the input" in verbicl(*command, "in.csv", status=2)
        verbicl(*command, "out.jsonl", status=2)
        assert not (tmp_path / "out.jsonl").exists()
        quota[0] = 2
        assert verbicl(*command, "out.jsonl")["statuses"] == {"ok": 5}
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [(row["id"], row["label"], row["original_label"], row["labelled_by"]) for row in rows] == [
        (f"0{n}", word, "north", "model") for n, word in enumerate(words)
    ]
    assert not list(tmp_path.glob("*.replies*"))


def test_work_with_no_known_total_is_announced_once(capsys):
    progress = ProgressLine()
    for _ in range(3):
        progress("Picking examples", 0, 0)
    assert capsys.readouterr().err == "Picking examples…\n"
