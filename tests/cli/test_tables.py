"""The tables of `score` and `runs`."""

import pytest

from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.cli.terminal import table
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Row
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.label.queue import whole_queue
from verbicl_core.workflow.predict.prediction import predict


def test_a_table_lines_up_wide_letters_and_keeps_text_as_text():
    rows = [["日本", "1"], ["e\u0301[b]", "22"], ["a\n\x1b[2J\u202eb", "3"]]
    assert table(rows, "<>").splitlines() == ["日本       1", "e\u0301[b]      22", "a �[2J�b   3"]


@pytest.mark.parametrize(
    ("sample", "name"), [("reviews", "neutral"), ("repairs", "Fault"), ("companies", None)]
)
def test_runs_gives_the_score_that_score_does(verbicl, shown, tmp_path, sample, name):
    with ScriptedServer(fallible(sample)) as server:
        project = with_labels(tmp_path, sample, 4, server)
        labelled = whole_queue(project).entries[0]
        import_rows(project, [Row(labelled.example.text, "leak", labelled.saved.label)], "test")
        for split, limit in [("test", None), ("test", 12), ("pool", 10), ("pool", 6)]:
            predict(project, split, limit, recipe=Recipe("bm25"))
    verbicl("audit", project.path, "--run", 3, "--reveal")
    verbicl("dev-split", project.path, "--share", 0.2)
    if name:
        verbicl("labels", project.path, "--rename", name, "Other name")
    listed = {run["id"]: run["score"] for run in verbicl("runs", project.path)}
    scores = {run: verbicl("score", project.path, "--run", run) for run in (1, 2, 3)}
    keys = ("metric", "title", "value", "n")
    assert listed == {4: None} | {run: {key: each[key] for key in keys} for run, each in scores.items()}
    assert f"{scores[1]['value']:.1%}" in shown(f"verbicl runs {project.path.name}").splitlines()[-1]
    lines = shown(f"verbicl score {project.path.name} --run 1").splitlines()
    for each in scores[1]["classes"]:
        [row] = [line for line in lines if line.startswith(f"{each['name']}  ")]
        assert f"{each['f1']:.1%}" in row and row.split()[-2:] == [str(each["gold"]), str(each["predicted"])]
