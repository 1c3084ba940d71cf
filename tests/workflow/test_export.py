import json
import subprocess
from html import escape

import pytest
from markdown_it import MarkdownIt

from tests.support.browser import VERBICL
from tests.support.data import exported, file_of, gold
from tests.support.projects import fallible, query_of, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.formats import read
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.predictors.labeller_file import VERSION
from verbicl_core.records import ModelSettings, Row, Term
from verbicl_core.store import batches
from verbicl_core.workflow.data.imports import import_file, import_rows
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.export import export, export_to, formats_for
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.label.queue import read_queue
from verbicl_core.workflow.notes.review import add_note
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.runs import predictor_of_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.scoring import score

OSLO = [{"start": 8, "end": 12, "type": "LOC", "text": "Oslo"}]
REPLIES = {
    "Snow in Oslo": '{"named entities": [{"name": "Oslo", "type": "LOC"}]}',
    "No place here": '{"named entities": []}',
    "Hail in Rome": "I cannot say.",
}


@pytest.fixture
def project(tmp_path):
    """Two labels, and a run over the rest: one entity, none, and a reply that does not parse."""
    project = Project.create(tmp_path / "p.verbicl", "entities", ["LOC"], author="ann")
    mine = {"status": "new", "shop": "north"}
    import_rows(
        project, [Row("Rain in Oslo", "a", OSLO, extra=mine), Row("Just rain", "b", [])], use="labels"
    )
    import_rows(project, [Row(text, f"p{n}", extra=mine) for n, text in enumerate(REPLIES)])
    with ScriptedServer(lambda prompt: REPLIES[query_of(prompt)]) as server:
        predict(project, "pool", model=ModelSettings("scripted", server.url), recipe=Recipe("random"))
    return project


def test_the_labelled_pool_has_every_row_and_says_who_labelled_it(project):
    rows = exported(project, "pool")
    assert [(row["id"], row["labelled_by"], row["status"], row["label"]) for row in rows] == [
        ("a", "person", "ok", OSLO),
        ("b", "person", "ok", []),
        ("p0", "model", "ok", OSLO),
        ("p1", "model", "ok", []),
        ("p2", None, "invalid", None),
    ]
    assert (rows[2]["original_status"], rows[2]["shop"]) == ("new", "north")
    save_label(project, Save("k", "p0", []))
    assert exported(project, "pool")[2]["label"] == []


def test_a_failed_prediction_never_reads_as_no_entities(project, tmp_path):
    formats = formats_for(project, "predictions")
    assert len(formats) == 9
    for name in formats:
        written = export(project, "predictions", name)
        (path := tmp_path / f"{name}{written.suffix}").write_bytes(written.data)
        found = {row.text: row.label for row in read(path, project.settings.spec).rows}
        assert any("no label" in remark for remark in written.remarks), name
        assert "No place here" in found and found.get("Hail in Rome") is None, name
        assert ("Hail in Rome" in found) == (name in ("jsonl", "csv", "xlsx")), name


def test_a_confirmed_label_is_exported_once_and_a_disputed_one_not_at_all(project):
    save_label(Project(project.path, "bo"), Save("1", "a", OSLO))
    save_label(Project(project.path, "bo"), Save("2", "b", [{"start": 5, "end": 9, "type": "LOC"}]))
    assert [(row["id"], row["label"]) for row in exported(project, "labels")] == [("a", OSLO)]
    assert "Disputed" in export(project, "labels").remarks[0]


def test_the_models_labels_stay_the_models_through_an_import(project, tmp_path):
    export_to(project, "pool", tmp_path / "pool.jsonl")
    again = Project.create(tmp_path / "again.verbicl", "entities")
    import_rows(again, read(tmp_path / "pool.jsonl", again.settings.spec).rows, use="labels")
    assert [row["labelled_by"] for row in exported(again, "labels")] == ["person", "person", "model", "model"]


def test_gold_comes_out_only_when_asked_for(tmp_path):
    with ScriptedServer(fallible("reviews")) as server:
        project = with_labels(tmp_path, "reviews", server=server)
        predict(project, limit=3)
    assert not any("label" in row for row in exported(project, "examples"))
    assert all(row["label"] for row in exported(project, "examples", with_gold=True))
    assert [("gold" in exported(project, "predictions", with_gold=on)[0]) for on in (False, True)] == [
        False,
        True,
    ]
    with pytest.raises(UserError, match="No run over the pool"):
        export(project, "pool")


def test_writing_never_harms_a_project_or_an_earlier_file(project, tmp_path):
    (tmp_path / "link.csv").symlink_to(project.path)
    project.backup(tmp_path / "other.db")
    for name in (project.path.name, f"{project.path.name}-wal", "link.csv", "other.db"):
        with pytest.raises(UserError, match="project file"):
            export_to(project, "labels", tmp_path / name)
        with pytest.raises(UserError, match="project file"):
            Labeller(build_predictor(project)).save(tmp_path / name)
    (earlier := tmp_path / "out.txt").write_text("earlier")
    with pytest.raises(UserError, match="cannot be written as"):
        export_to(project, "notes", earlier, "conll")
    with pytest.raises(UserError, match="cannot be written"):
        export_to(project, "labels", tmp_path / "missing" / "out.csv")
    assert earlier.read_text() == "earlier" and len(exported(project, "labels")) == 2
    assert not list(tmp_path.glob(".*"))


def test_a_labeller_comes_back_from_its_file(project, tmp_path):
    export_to(project, "labeller", path := tmp_path / "labeller.json")
    assert Labeller.load(path).predictor == predictor_of_run(project, 1)
    saved = json.loads(path.read_bytes())
    for contents, cause in [
        ([], "not a labeller"),
        (saved | {"version": VERSION + 1}, "newer"),
        (saved | {"spec": 1}, "spec"),
        (saved | {"kind": []}, "kind"),
    ]:
        path.write_text(json.dumps(contents))
        with pytest.raises(UserError, match=cause):
            Labeller.load(path)


def test_the_guide_shows_users_text_as_text(project):
    lines = ["# big ![x](y) <b>&amp;", "1. *one* `two` a|b \\", "- ~~gone~~ _it_", "==="]
    apply_edit(project, Edit({"labels": {"LOC": Term("LOC", lines[0])}}, guidelines="\n".join(lines)))
    add_note(project, "a", lines[1])
    html = MarkdownIt().enable(["table", "strikethrough"]).render(export(project, "guide").data.decode())
    assert f"<p>{'<br />'.join(map(escape, lines))}</p>" in html.replace("\n", "")
    assert f"<li><strong>LOC</strong>: {escape(lines[0])}</li>" in html
    assert f"<li>{escape(lines[1])}</li>" in html and "<p>Rain in Oslo</p>" in html
    assert [row["note"] for row in exported(project, "notes")] == [lines[1]]
    assert [row["author"] for row in exported(project, "history")] == ["ann"]


def test_the_command_prints_the_file_or_one_json_value(project):
    def printed(*options):
        command = [*VERBICL, "export", project.path, "predictions", *options]
        return subprocess.run(command, capture_output=True, check=True).stdout

    assert printed() == export(project, "predictions").data
    assert json.loads(printed("--json")) == exported(project, "predictions")


def test_revealed_gold_is_not_passed_off_as_a_persons_work(tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "entities")
    said = [{}, {"labelled_by": "model"}, {"labelled_by": "person"}, {"labelled_by": "person"}]
    import_rows(project, [Row(f"Rain in Oslo {n}", str(n), OSLO, extra=each) for n, each in enumerate(said)])
    with project.write() as db:
        batches.append(db, batches.DEMONSTRATIONS, "0123", "random")
    reveal(project, ["0", "1", "2"])
    save_label(project, Save("k", "3", []))
    assert [row["labelled_by"] for row in exported(project, "labels")] == [
        "gold",
        "model",
        "person",
        "person",
    ]
    again = Project.create(tmp_path / "again.verbicl", "entities")
    export_to(project, "labels", tmp_path / "out.csv")
    import_file(again, tmp_path / "out.csv", use="labels")
    assert exported(again, "labels")[0]["labelled_by"] == "gold"


def test_a_suffix_that_does_not_suit_the_format_is_pointed_out(project, tmp_path):
    assert "This is a .zip file" in export_to(project, "labels", tmp_path / "out.txt", "brat").remarks[-1]
    assert export_to(project, "labels", tmp_path / "out.JSONL").remarks == []


@pytest.mark.parametrize("name", ["back.jsonl", "back.csv", "back.xlsx"])
def test_an_export_that_comes_back_gives_no_gold_from_the_model(project, tmp_path, name):
    export_to(project, "pool", tmp_path / name)
    assert (
        "here already, which were left out: 2"
        in import_file(project, tmp_path / name, replace_gold=True).report
    )
    assert gold(project, "pool") == {"a": OSLO, "b": []}
    with pytest.raises(UserError, match="this project imported"):
        export_to(project, "labels", tmp_path / name)


def test_only_what_was_changed_in_an_export_becomes_a_finished_label(project, tmp_path):
    rows = exported(project, "pool")
    rain = [{"start": 0, "end": 4, "type": "LOC", "text": "Rain"}]
    save_label(project, Save("since", "a", rain, read_queue(project).find("a").saved.key))
    edited = [row | {"label": []} if row["text"] == "Snow in Oslo" else row for row in rows]
    assert (
        "Imported 1 finished label."
        in import_file(project, file_of(tmp_path, edited, "back.jsonl"), use="labels").report
    )
    now = {row["text"]: (row["label"], row["labelled_by"]) for row in exported(project, "pool")}
    assert (now["Rain in Oslo"], now["Snow in Oslo"]) == ((rain, "person"), ([], "person"))
    assert now["No place here"] == ([], "model")


def test_a_correction_is_taken_even_if_the_text_once_had_that_label(project, tmp_path):
    save_label(project, Save("since", "a", [], read_queue(project).find("a").saved.key))
    back = [row | {"label": OSLO} if row["id"] == "a" else row for row in exported(project, "labels")]
    import_file(project, file_of(tmp_path, back, "back.jsonl"), use="labels")
    assert exported(project, "labels")[0]["label"] == OSLO


def test_corrections_alone_never_become_the_test_set(project, tmp_path):
    import_rows(project, [Row("Fog"), Row("Mist")], "test")
    with ScriptedServer(lambda prompt: REPLIES["No place here"]) as server:
        predict(project, model=ModelSettings("scripted", server.url), recipe=Recipe("random"))
    rows = exported(project, "predictions")
    rows[0]["label"] = [{"start": 0, "end": 3, "type": "LOC"}]
    with pytest.raises(UserError, match="1 test prediction still credited"):
        import_file(project, file_of(tmp_path, rows, "back.jsonl"))
    for row in rows:
        del row["labelled_by"]
    import_file(project, file_of(tmp_path, rows, "back.jsonl"))
    assert score(project).n == 2


def test_a_score_says_when_a_model_made_its_test_labels(project):
    import_rows(
        project, [Row("Sleet", label=[], extra={"labelled_by": "model"}), Row("Fog", label=[])], "test"
    )
    with ScriptedServer(lambda prompt: REPLIES["No place here"]) as server:
        predict(project, model=ModelSettings("scripted", server.url), recipe=Recipe("random"))
    assert any("A model made 1 of the test labels" in remark for remark in score(project).remarks)
