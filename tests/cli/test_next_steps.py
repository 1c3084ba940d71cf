"""What `status`, and each step's command, says to do next."""

import csv
import re
import shlex
from pathlib import Path

import pytest

from tests.support.projects import fallible, with_labels, with_picks
from tests.support.scripted_server import ScriptedServer
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import ModelSettings, Row
from verbicl_core.store import batches, examples
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.label.queue import DEMONSTRATIONS
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.project import Project

QUICK = Recipe("bm25")


def named_next(output):
    return re.search(r"^Next: .*\n  (.*)", output, re.MULTILINE)[1]


def fill(sheet, label):
    with Path(sheet).open(encoding="utf-8-sig") as file:
        rows = [row | {"label": label(row)} for row in csv.DictReader(file)]
    with Path(sheet).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def pick(project, count):
    with project.write() as db:
        batches.append(db, DEMONSTRATIONS, list(examples.fingerprints(db, "pool"))[:count], "random")


def test_the_named_commands_lead_from_a_plain_file_to_a_labelled_one(shown, verbicl, tmp_path):
    name = "-it's $(my) project.verbicl"
    Path("YOUR_FILE.csv").write_text("text\n" + "".join(f"The food on day {n}\n" for n in range(12)))
    output = shown(named_next(shown(f"verbicl init {shlex.quote(f'./{name}')} --task classify")))
    assert named_next(output).startswith("verbicl propose-classes")
    output = shown(output.splitlines()[-1])
    assert named_next(output).endswith("--budget 32")
    pick(project := Project(name), 4)
    with ScriptedServer(lambda prompt: "NAME") as server:
        project.configure(model=ModelSettings("scripted", server.url), recipe=QUICK)
        line, steps = named_next(shown(f"verbicl status {shlex.quote(str(project.path))}")), []
        while not steps or steps[-1] != "export":
            words = shlex.split(line)
            steps.append(words[1])
            if "--from" in words:
                fill(words[-1], lambda row: "NAME")
            output = shown(line)
            line = named_next(output) if words[1] != "export" else ""
    assert steps == ["label", "label", "notes", "predict", "audit", "label", "label", "export"]
    assert (tmp_path / f"{project.name}-labelled.csv").read_text().count("NAME") == 12
    assert verbicl("status", project.path)["next"]["action"] == "export"


def test_a_project_with_gold_is_led_through_every_step(shown, verbicl, tmp_path):
    project, actions = with_picks(tmp_path, "reviews"), []
    with ScriptedServer(fallible("reviews")) as server:
        project.configure(model=ModelSettings("scripted", server.url), recipe=QUICK)
        while not actions or actions[-1] != "export":
            step = verbicl("status", project.path)["next"]
            actions.append(step["action"])
            # Reading the notes or the score changes nothing, so the other way is taken too.
            for each in [step, *(step["alternatives"][:1] if step["action"] in ("review", "score") else [])]:
                shown(each["command"])
        assert actions == ["reveal", "notes", "review", "test", "score", "audit", "reveal", "export"]
        verbicl("labels", project.path, "--rename", "neutral", "mixed")
        step = overview(project).next  # The notes and the runs are in the old names.
        assert (step.action, step.otherwise.action) == ("review", "test")


def test_a_stopped_run_is_finished_as_it_began(shown, verbicl, tmp_path):
    def interrupt(stage, done, total):
        if (stage, done) == ("Predicting", 3):
            raise KeyboardInterrupt

    with ScriptedServer(fallible("reviews")) as server:
        project = with_labels(tmp_path, "reviews")
        model = ModelSettings("scripted", server.url)
        with pytest.raises(KeyboardInterrupt):
            predict(project, limit=9, model=model, recipe=QUICK, concurrency=1, progress=interrupt)
        step = verbicl("status", project.path)["next"]
        assert "Finish run 1" in step["sentence"] and "--cap" in step["sentence"]
        output = shown(step["command"])
        assert "Run 1 predicted 9 test texts." in output and "Cost: " in output
        assert len(server.calls) == 9
    assert "No run is unfinished" in verbicl("resume", project.path, status=2)


def test_an_unsaved_model_is_named_again_only_if_its_server_is_confirmed(verbicl, tmp_path, monkeypatch):
    with ScriptedServer(fallible("reviews")) as server:
        project = with_labels(tmp_path, "reviews")
        predict(project, limit=2, model=ModelSettings("scripted", server.url), recipe=QUICK)

    def command():
        return verbicl("status", project.path)["next"]["alternatives"][0]["command"]

    assert command().endswith(f"--split pool --model scripted --base-url {server.url}")
    monkeypatch.delenv("VERBICL_TRUSTED_HOSTS")
    assert command().endswith("--split pool")


def test_the_next_step_suits_the_task_and_the_labels(tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "parse")
    import_rows(project, [Row("one", "1"), Row("two", "2")])
    assert overview(project).next.action == "select"  # A parse needs no label names.
    pick(project, 2)
    assert (overview(project).next.action, overview(project).next.otherwise) == ("label", None)
    for author, example_id, label in [("a", "1", "x"), ("a", "2", "y"), ("b", "2", "z")]:
        save_label(Project(project.path, author), Save(author + example_id, example_id, label))
    step = overview(project).next
    assert (step.action, step.page, step.otherwise.action) == ("settle", "team", "predict")


def test_a_sheet_is_checked_whole_and_changes_a_saved_label_only_on_request(verbicl, tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "classify", ["good", "bad"])
    import_rows(
        project, [Row("Fine", "007", "good"), Row("Fine", "008", "good"), Row("=1+1\nNo", "009", "bad")]
    )
    pick(project, 3)
    assert verbicl("label", project.path, "-o", "s.csv")["texts"] == 3
    assert "good" not in Path("s.csv").read_text()
    fill("s.csv", lambda row: "awful" if "No" in row["text"] else "good")
    assert "awful" in verbicl("label", project.path, "--from", "s.csv", status=2)
    assert overview(project).labelled == 0
    fill("s.csv", lambda row: "" if "No" in row["text"] else "Good")
    Path("s.csv").write_text(Path("s.csv").read_text().replace("00", ""))  # as a spreadsheet saves the ids
    assert verbicl("label", project.path, "--from", "s.csv") == {"saved": 2, "waiting": 1, "remarks": []}
    fill("s.csv", lambda row: "bad")
    done = verbicl("label", project.path, "--from", "s.csv")
    assert done["saved"] == 1 and "2 saved labels" in done["remarks"][0]
    assert verbicl("label", project.path, "--from", "s.csv", "--replace-labels")["saved"] == 2
    assert [row["label"] for row in verbicl("export", project.path, "labels")] == ["bad"] * 3
    Path("s.csv").write_text("id,text,label\n7,Another text,good\n")
    assert "not one of the texts" in verbicl("label", project.path, "--from", "s.csv", status=2)


def test_a_sheet_is_read_though_a_spreadsheet_respelt_its_texts(verbicl, tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "classify", ["good", "bad"])
    import_rows(project, [Row("Caf\u00e9", "1"), Row("2024-01-02", "2"), Row("02/01/2024", "3")])
    pick(project, 3)
    Path("s.csv").write_text("id,text,label\n2,03/04/2024,bad\n")
    assert "not one of the texts" in verbicl("label", project.path, "--from", "s.csv", status=2)
    Path("s.csv").write_text(
        "id,text,label\n1,Cafe\u0301,good\n2,02/01/2024,bad\n3,02/01/2024,good\n", "utf-8"
    )
    verbicl("label", project.path, "--from", "s.csv")
    saved = {row["id"]: row["label"] for row in verbicl("export", project.path, "labels")}
    assert saved == {"1": "good", "2": "bad", "3": "good"}


@pytest.mark.parametrize("sample", ["repairs", "messages", "commands", "incidents", "companies", "bookings"])
def test_a_sheet_of_any_kind_saves_nothing_until_it_is_filled(verbicl, tmp_path, sample):
    project = with_picks(tmp_path, sample, 3)
    for name in ("s.csv", "s.xlsx", "s.jsonl"):
        verbicl("label", project.path, "-o", name)
        assert verbicl("label", project.path, "--from", name)["saved"] == 0
    verbicl("reveal", project.path)
    verbicl("export", project.path, "labels", "-o", "filled.csv")
    wanted = [row["label"] for row in verbicl("export", project.path, "labels")]
    verbicl("reveal", project.path, "--undo")
    assert verbicl("label", project.path, "--from", "filled.csv") == {"saved": 3, "waiting": 0, "remarks": []}
    assert [row["label"] for row in verbicl("export", project.path, "labels")] == wanted
