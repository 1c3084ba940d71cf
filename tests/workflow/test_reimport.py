"""Files that meet a project which already has their texts: exports that come back, and other people's copies."""

import csv
import io

import pandas as pd
import pytest

from tests.support.data import exported, file_of, gold, texts
from tests.support.projects import query_of
from tests.support.scripted_server import ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import ModelSettings, Row, Term
from verbicl_core.store import labels, staging
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.data.import_labels import LabelConflict
from verbicl_core.workflow.data.imports import import_file, import_rows
from verbicl_core.workflow.data.summary import list_imports
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.export import export, export_to
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.project import Project


def history(project):
    with project.read() as db:
        return labels.history(db, DEMONSTRATIONS)


def type_label(project, example_id, label, adjudicate=False):
    own = [
        row.key for row in history(project) if (row.example_id, row.author) == (example_id, project.author)
    ]
    save = Save(f"key {len(history(project))}", example_id, label, own[-1] if own else None)
    save_label(project, save, adjudicate=adjudicate)


def current(project):
    return {row["id"]: row["label"] for row in exported(project, "labels")}


def labelled(folder, classes=("good", "bad")):
    """Six texts, of which the first two are typed."""
    project = Project.create(folder / "p.verbicl", "classify", classes, author="ann")
    import_rows(project, [Row(f"text {n}", f"00{n}") for n in range(6)])
    for n, name in enumerate(classes):
        type_label(project, f"00{n}", name)
    return project


def predicted(folder, classes):
    """The model has answered three of the other four."""
    project = labelled(folder, classes)
    replies = {"text 2": classes[0], "text 3": classes[1], "text 4": classes[1]}
    with ScriptedServer(lambda prompt: replies.get(query_of(prompt), "I cannot say.")) as server:
        predict(project, "pool", model=ModelSettings("scripted", server.url), recipe=Recipe("random"))
    return project


def rewritten(project, folder, change):
    """The exported pool, with each row changed and as another program would save it."""
    rows = csv.DictReader(io.StringIO(export(project, "pool", "csv").data.decode("utf-8-sig")))
    pd.DataFrame(map(change, rows)).to_csv(folder / "back.csv", index=False)
    return folder / "back.csv"


@pytest.mark.parametrize(
    "classes", [("0", "1"), ("-1", "+1"), ("1.0", "2.50"), ("01", "02"), ("1.1", "1.10"), ("true", "false")]
)
def test_an_export_that_went_through_pandas_gives_nothing(tmp_path, classes):
    project = predicted(tmp_path, classes)
    before = exported(project, "pool")
    export_to(project, "pool", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    table.to_csv(tmp_path / "back.csv")
    table.to_excel(tmp_path / "back.xlsx")
    table[::-1].to_json(tmp_path / "back.jsonl", orient="records", lines=True)
    for name in ("back.csv", "back.xlsx", "back.jsonl"):
        assert "Imported 0 finished labels." in import_file(project, tmp_path / name, use="labels").report
    assert (exported(project, "pool"), project.task.allowed()) == (before, [*classes])
    assert len(list_imports(project)) == 1


@pytest.mark.parametrize(
    "cells",
    [
        {"1-2": "02-Jan", "3-4": "2027-03-04 00:00:00"},
        {"10%": "0.1", "1:30": "01:30:00"},
        {"0.5": "0,5", "true": "WAHR"},
        {"+plus": "#NAME?", "-minus": "'-minus"},
    ],
)
def test_only_corrections_come_back_from_a_spreadsheet_that_rewrote_the_classes(tmp_path, cells):
    first, second = cells
    project = predicted(tmp_path, (first, second))

    def change(row):
        name = second if row["id"] == "002" else row["label"].lstrip("'")
        return row | {"label": cells.get(name, ""), "labelled_by": row["labelled_by"].title()}

    import_file(project, rewritten(project, tmp_path, change), use="labels")
    assert current(project) == {"000": first, "001": second, "002": second}
    assert project.task.allowed() == [first, second]


@pytest.mark.parametrize(
    ("classes", "new"), [(("1", "2"), "3"), (("1-2", "3-4"), "1-3"), (("1.1", "1.10"), "1.10")]
)
def test_a_class_that_a_person_changed_is_not_put_down_to_the_spreadsheet(tmp_path, classes, new):
    project = predicted(tmp_path, classes)
    project.configure(named=())
    change = lambda row: row | {"label": new} if row["id"] == "002" else row  # noqa: E731
    import_file(project, rewritten(project, tmp_path, change), use="labels")
    assert current(project) == {"000": classes[0], "001": classes[1], "002": new}


def test_an_export_of_an_earlier_release_comes_back(tmp_path):
    project = labelled(tmp_path, ("0", "1"))
    type_label(project, "000", "1")
    file = file_of(
        tmp_path,
        ",id,text,label,split,labelled_by,status,confidence,label_check\n"
        "0,0,text 0,0.0,pool,person,ok,,c25b7e442\n"
        "1,2,text 2,0.0,pool,model,ok,0.9,c652a0b2e\n"
        "2,3,text 3,1.0,pool,model,ok,0.9,c652a0b2e\n"
        "3,5,text 5,,pool,,invalid,,\n",
    )
    import_file(project, file, use="labels")
    assert current(project) == {"000": "1", "001": "1", "003": "1"}


def test_texts_and_contexts_that_a_spreadsheet_rewrote_are_still_known(tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "entities")
    oslo = [{"start": 9, "end": 13, "type": "LOC", "text": "Oslo"}]
    given = [Row("Rain in\r\nOslo", "a", oslo), Row("007", "b", [], {"year": "2020"}), Row("Fog ", "c", [])]
    import_rows(project, given, use="labels")
    rows = exported(project, "labels")
    rows[0]["text"], rows[1]["text"], rows[2]["text"] = "Rain in\nOslo", "7", "Fog"
    rows[1]["context"], rows[2]["label"] = {"year": "2020.0"}, [{"start": 0, "end": 3, "type": "LOC"}]
    done = import_file(project, file_of(tmp_path, rows, "back.jsonl"), use="labels")
    assert (done.added, [row.example_id for row in history(project)]) == (0, [*"abcc"])


def test_a_change_of_letter_case_since_the_export_is_no_correction(tmp_path):
    project = labelled(tmp_path)
    export_to(project, "labels", tmp_path / "out.csv")
    apply_edit(project, Edit({"labels": {"good": Term("Good")}}))
    type_label(project, "000", "bad")
    assert "Imported 0 finished labels." in import_file(project, tmp_path / "out.csv", use="labels").report


def test_numbers_from_python_take_the_projects_names(tmp_path):
    project = labelled(tmp_path, ("0", "01"))
    import_rows(project, [Row("new", "a", 0.0), Row("newer", "b", 1)])
    assert gold(project, "pool") == {"a": "0", "b": "01"}


def test_a_correction_leaves_behind_the_columns_about_the_prediction(tmp_path):
    rows = exported(predicted(tmp_path, ("good", "bad")), "pool")
    rows[2] |= {"label": "bad", "answered_by": "llm", "dropped": [{"text": "x", "type": "y"}]}
    other = Project.create(tmp_path / "other.verbicl", "classify")
    import_file(other, file_of(tmp_path, rows, "back.jsonl"), use="labels")
    row = exported(other, "labels")[2]
    assert (row["labelled_by"], row["label"]) == ("person", "bad")
    assert not any(row.get(name) for name in ("answered_by", "dropped", "confidence", "status"))


def test_finished_labels_that_differ_stop_the_import_until_it_is_told_which_to_take(tmp_path):
    project = labelled(tmp_path)
    rows = [Row("text 0", label="bad"), Row("text 1", label="bad"), Row("new", "n", "good")]
    with pytest.raises(
        LabelConflict, match=r'(?s)labels of 1 text.*Id 000: "good" by ann, and "bad" in the file'
    ):
        import_rows(project, rows, use="labels")
    assert (len(history(project)), len(texts(project, "pool"))) == (2, 6)
    import_rows(project, rows, use="labels", replace_labels=False)
    assert current(project) == {"000": "good", "001": "bad", "n": "good"}
    import_rows(project, rows, use="labels", replace_labels=True)
    assert current(project)["000"] == "bad"
    with pytest.raises(LabelConflict):
        import_rows(project, [Row("text 0", label="good")], use="labels")


@pytest.mark.parametrize("since", ["typed", "typed back", "typed over the model", "a colleague's"])
def test_a_corrected_export_does_not_replace_work_that_it_has_not_seen(tmp_path, since):
    project = predicted(tmp_path, ("good", "bad"))
    apply_edit(project, Edit(added={"labels": (Term("odd"),)}))
    example_id = "002" if since == "typed over the model" else "000"
    file = rewritten(
        project, tmp_path, lambda row: row | {"label": "odd"} if row["id"] == example_id else row
    )
    if since == "a colleague's":
        project = Project(project.path, "bo")
    else:
        if since == "typed back":
            import_file(project, file, use="labels")
        type_label(project, example_id, "bad" if since == "typed" else "good")
    with pytest.raises(LabelConflict, match=f"Id {example_id}"):
        import_file(project, file, use="labels")


def test_a_correction_of_a_ruling_becomes_the_ruling(tmp_path):
    project = labelled(tmp_path)
    type_label(Project(project.path, "bo"), "000", "bad")
    type_label(Project(project.path, "cy"), "000", "good", adjudicate=True)
    rows = [row | {"label": "bad"} for row in exported(project, "labels")]
    import_file(project, file_of(tmp_path, rows, "back.jsonl"), use="labels")
    assert current(project)["000"] == "bad"


@pytest.mark.parametrize("use", ["gold", "labels"])
def test_a_form_with_other_spacing_is_no_difference(tmp_path, use):
    project = Project.create(tmp_path / "p.verbicl", "parse")
    for form in ("on(lamp, now)", "on( lamp,now )"):
        import_rows(project, [Row("lamp on", label=form)], use=use)
    assert len(list_imports(project)) == 1


def test_known_texts_are_matched_when_the_file_has_other_ids(tmp_path):
    project = labelled(tmp_path)
    rows = [Row("text 3", "002", "bad"), Row("text 2", "T-7", "good"), Row("new", "T-8", "bad")]
    done = import_rows(project, [*rows, Row("newer", "005", "good")], use="labels")
    assert (done.added, done.already_there) == (
        2,
        2,
    ) and "under another id, which they keep: 2" in done.report
    assert current(project) == {
        "000": "good",
        "001": "bad",
        "002": "good",
        "003": "bad",
        "T-8": "bad",
        "7": "good",
    }
    assert exported(project, "examples")[-1]["original_id"] == "005"
    assert import_rows(project, [*rows, Row("newer", "005", "good")], use="labels").added == 0
    assert import_rows(project, [Row("text 2", "T-9")], keep_repeats=True).added == 1


def test_an_altered_text_is_not_added_as_a_new_one(tmp_path):
    project = labelled(tmp_path)
    with pytest.raises(UserError, match=r'the id "001".*another encoding'):
        import_rows(project, [Row("text 0", "000"), Row("t?xt 1", "001")])


def test_labels_that_were_hidden_by_default_are_pointed_to(tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "classify")
    file = file_of(tmp_path, "text,label\nfine meal,good\ncold soup,bad\n")
    assert "--as labels" in import_file(project, file).report
    assert "2 texts are hidden gold" in export(project, "labels").remarks[-1]
    assert "--as labels" not in import_file(project, file, use="labels").report
    assert list(current(project).values()) == ["good", "bad"]


def test_matching_by_text_grows_in_step_with_the_file(tmp_path):
    def steps(count):
        project = Project.create(tmp_path / f"{count}.verbicl", "classify")
        import_rows(project, [Row(f"text {n}", str(n)) for n in range(count)])
        ticks = []
        with project.write() as db, staging.unlocked(db):
            staging.stage(db, (("pool", Row(f"text {n}", f"other {n}")) for n in range(count)))
            db.conn.set_progress_handler(lambda: ticks.append(1), 1000)
            assert staging.match_by_text(db, "pool", True) == count
        return len(ticks)

    assert steps(1200) < 6 * steps(300)


TOWNS = ["Rain in Oslo, again.", "Bo's dog (Rex)\nleft  Oslo", "no town here", "Oslo is big!"]


@pytest.fixture
def towns(tmp_path):
    """The last text is typed, and the model has marked Oslo in the others."""
    project = Project.create(tmp_path / "p.verbicl", "entities", ["BIG TOWN", "DOG"], author="ann")
    import_rows(project, [Row(text) for text in TOWNS])
    type_label(project, "4", [{"start": 0, "end": 4, "type": "BIG TOWN"}])
    with ScriptedServer(lambda _: '{"named entities": [{"name": "Oslo", "type": "BIG TOWN"}]}') as server:
        predict(project, "pool", model=ModelSettings("scripted", server.url), recipe=Recipe("random"))
    return project


def test_only_the_corrections_in_a_conll_export_are_taken(towns, tmp_path):
    conll = export(towns, "pool", "conll").data.decode().replace("Rex\tO", "Rex\tB-DOG")
    done = import_file(towns, file_of(tmp_path, conll, "back.conll"), use="labels")
    assert texts(towns, "pool") == TOWNS
    marked = {id_: [(span["start"], span["text"]) for span in label] for id_, label in current(towns).items()}
    assert marked == {"2": [(10, "Rex"), (21, "Oslo")], "4": [(0, "Oslo")]}
    assert "since the export, which were left out: 2." in done.report


def test_conll_from_elsewhere_may_agree_with_the_model(towns, tmp_path):
    theirs = file_of(tmp_path, "Rain O\nin O\nOslo B-BIG_TOWN\n, O\nagain O\n. O\n", "theirs.conll")
    import_file(towns, theirs, use="labels")
    assert (texts(towns, "pool"), set(current(towns))) == (TOWNS, {"1", "4"})
    export(towns, "pool", "conll")
    import_file(towns, theirs, use="gold")
    assert set(gold(towns, "pool")) == {"1"}


@pytest.mark.parametrize("subject", ["pool", "predictions"])
def test_an_uncorrected_conll_export_gives_no_gold_from_the_model(towns, tmp_path, subject):
    export_to(towns, subject, tmp_path / "back.conll")
    done = import_file(towns, tmp_path / "back.conll", use="gold")
    assert set(gold(towns, "pool")) == ({"4"} if subject == "pool" else set())
    assert "since the export, which were left out: 3." in done.report


def test_a_test_runs_conll_export_becomes_gold_only_once_corrected_and_with_a_warning(towns, tmp_path):
    import_rows(towns, [Row("Oslo at dawn."), Row("Rex in Oslo")], "test")
    with ScriptedServer(lambda _: '{"named entities": [{"name": "Oslo", "type": "BIG TOWN"}]}') as server:
        run = predict(towns, "test", model=ModelSettings("scripted", server.url), recipe=Recipe("random"))
    conll = export(towns, "predictions", "conll", run.id).data.decode()
    import_file(towns, file_of(tmp_path, conll, "back.conll"), "test")
    assert gold(towns, "test") == {}
    done = import_file(towns, file_of(tmp_path, conll.replace("Rex\tO", "Rex\tB-DOG"), "fixed.conll"), "test")
    assert len(gold(towns, "test")) == 2 and "exported as CoNLL: 1." in done.report
