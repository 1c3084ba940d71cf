import json

import pytest
from click.testing import CliRunner

from tests.support.data import exported, gold
from tests.support.labelling import to_label
from tests.support.pages import open_page
from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.cli.labels import labels as labels_command
from verbicl_core.errors import UserError
from verbicl_core.records import Row, Term
from verbicl_core.store import flags, labels
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.data.task_edits import Edit, apply_edit, has_unsaved_changes, store_draft
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.notes.review import add_note, list_notes
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.default_runs import resolve_run
from verbicl_core.workflow.results.scoring import score
from verbicl_core.workflow.wording import run_title


def rename(project, vocabulary="labels", **names):
    return apply_edit(project, Edit({vocabulary: {old: new and Term(new) for old, new in names.items()}}))


def spans(*types):
    return [{"start": 0, "end": 4, "type": each, "text": "Oslo"} for each in types]


def flagged(project):
    with project.read() as db:
        return set(flags.raised(db, DEMONSTRATIONS))


@pytest.fixture
def project(tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "entities", ["LOC", "GPE", "ORG", "PER"], author="ann")
    given = {"a": spans("LOC"), "b": spans("GPE", "LOC"), "c": spans("ORG"), "d": []}
    import_rows(project, [Row(f"Oslo {name}", name, label) for name, label in given.items()], use="labels")
    import_rows(project, [Row("Oslo e", "e", spans("LOC"))])
    import_rows(project, [Row("Oslo t", "t", spans("LOC"))], "test")
    return project


def test_renaming_reaches_every_author_batch_and_gold_and_keeps_history(project):
    save_label(Project(project.path, "bo"), Save("1", "a", spans("LOC")))
    save_label(project, Save("2", "t", spans("LOC")), REFERENCE)
    applied = rename(project, LOC="PLACE")
    with project.read() as db:
        standing = labels.active_rows(db, DEMONSTRATIONS)["a"]
        assert labels.history(db, DEMONSTRATIONS, "a")[0].label == spans("LOC")
        assert labels.current(db, REFERENCE)["t"].label == spans("PLACE")
    assert [(row.author, row.source, row.label) for row in standing] == [
        ("ann", "imported", spans("PLACE")),
        ("bo", "typed", spans("PLACE")),
    ]
    assert gold(project, "pool")["e"] == gold(project, "test")["t"] == spans("PLACE")
    assert (applied.labels, applied.gold, flagged(project)) == (4, 2, set())


def test_the_later_of_two_adjudications_still_stands(project):
    verdicts = [labels.LabelRow("d", spans(name), "adjudicated", name) for name in ("LOC", "ORG")]
    with project.write() as db:
        labels.add(db, DEMONSTRATIONS, verdicts)
    rename(project, LOC="PLACE")
    assert exported(project, "labels")[3]["label"] == spans("ORG")


def test_merging_joins_spans_and_flags_what_it_changed(project):
    applied = rename(project, GPE="LOC")
    assert (applied.steps, flagged(project)) == (['Merge "GPE" into "LOC".'], {"b"})
    assert exported(project, "labels")[1]["label"] == spans("LOC")
    assert project.task.allowed() == ["LOC", "ORG", "PER"]


def test_adding_flags_everything_labelled_without_it(project):
    assert apply_edit(project, Edit(added={"labels": (Term("DATE"),)})).flagged == 4
    assert flagged(project) == set("abcd")


def test_a_refused_edit_changes_nothing(project):
    before = project.settings, exported(project, "labels")
    for names, cause in [
        ({"ORG": None}, "in use"),
        ({"ORG": "gpe"}, "twice"),
        ({"X": "Y"}, "not among"),
        ({"ORG": " "}, "needs a name"),
    ]:
        with pytest.raises(UserError, match=cause):
            rename(project, LOC="PLACE", **names)
    assert (project.settings, exported(project, "labels")) == before
    rename(project, PER=None)
    assert project.task.allowed() == ["LOC", "GPE", "ORG"]


def test_notes_on_a_changed_label_or_naming_the_old_one_leave_the_prompts(project):
    for example, text in [
        ("a", "Cities count."),
        ("c", "A club is ORG, not LOC."),
        ("d", "A BLOCK is not local."),
    ]:
        add_note(project, example, text)
    apply_edit(project, Edit(guidelines="Rivers are LOC."))
    applied = rename(project, LOC="PLACE")
    assert [(note.state, note.text) for note in list_notes(project)] == [
        ("stale", "Cities count."),
        ("stale", "A club is ORG, not PLACE."),
        ("accepted", "A BLOCK is not local."),
    ]
    assert (applied.stale_notes, applied.still_named, build_predictor(project).note_count) == (2, ["LOC"], 1)


def test_a_file_in_the_old_names_comes_in_under_the_new(project):
    rename(project, LOC="SITE")
    rename(project, SITE="PLACE")
    import_rows(project, [Row("Oslo f", "f", spans("LOC"))])
    assert gold(project, "pool")["f"] == spans("PLACE")


@pytest.mark.parametrize(
    ("sample", "vocabulary", "one", "other"),
    [
        ("repairs", "labels", "Fault", "Location"),
        ("reviews", "labels", "neutral", "negative"),
        ("incidents", "roles", "cause", "place"),
    ],
)
def test_an_earlier_run_is_stale_and_scores_the_same(tmp_path, sample, vocabulary, one, other):
    with ScriptedServer(fallible(sample)) as server:
        project = with_labels(tmp_path, sample, server=server)
        predict(project, limit=12)
    before = score(project)
    assert 0 < before.value < 1 and "old label" not in run_title(resolve_run(project))
    for names in ({one: "new"}, {"new": other, other: "new"}):
        assert rename(project, vocabulary, **names).stale_runs == 1
        after = score(project)
        assert (after.value, after.errors) == (pytest.approx(before.value), before.errors)
        assert "old label names" in run_title(resolve_run(project)) and "names changed" in after.remarks[0]
    assert f'"{one}"' not in json.dumps(exported(project, "predictions"))
    rename(project, vocabulary, **{other: one, "new": other})
    assert not resolve_run(project).stale


def test_a_merge_forgives_confusing_the_two(tmp_path):
    with ScriptedServer(lambda prompt: "neutral") as server:
        project = with_labels(tmp_path, "reviews", server=server)
        predict(project)
    positive = list(gold(project, "test").values()).count("positive")
    rename(project, neutral="negative")
    assert score(project).errors["wrong_label"] == positive


def test_a_predicate_is_renamed_inside_forms(tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "parse")
    import_rows(project, [Row("lamp on", "a", "on(lamp('on'))")], use="labels")
    assert apply_edit(project, Edit(added={"labels": (Term("on", "switch on"),)})).flagged == 0
    rename(project, on="start")
    assert exported(project, "labels")[0]["label"] == "start(lamp('on'))"


def test_the_command_merges_only_when_told_to(project):
    def run(*options):
        return CliRunner().invoke(
            labels_command, [str(project.path), "--json", *options], catch_exceptions=False
        )

    with pytest.raises(UserError, match="--merge"):
        run("--rename", "GPE", "LOC")
    with pytest.raises(UserError, match="--rename"):
        run("--merge", "GPE", "LOX")
    done = json.loads(
        run("--merge", "GPE", "LOC", "--add", "DAY", "--define", "DAY", "a date", "--remove", "PER").stdout
    )
    assert [tuple(term.values()) for term in done["labels"]] == [("LOC", ""), ("ORG", ""), ("DAY", "a date")]
    run("--rename", "LOC", "NAME", "--merge", "ORG", "NAME")
    assert project.task.allowed() == ["NAME", "DAY"]


def test_a_draft_that_was_typed_back_does_not_undo_a_colleagues_change(tmp_path):
    mine = to_label(tmp_path, "classify", ["one"], ["pos"])
    spec = mine.task.spec
    store_draft(mine, Edit({"labels": {"pos": spec.labels[0]}}, guidelines=spec.guidelines))
    apply_edit(Project(mine.path, "colleague"), Edit(guidelines="Be brief."))
    assert not has_unsaved_changes(mine)


def test_the_fields_show_another_tabs_draft_and_a_colleagues_wording_is_shown_first(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    mine = to_label(tmp_path, "classify", ["one"], ["pos"])
    page = open_page(mine, "data")
    store_draft(mine, Edit(guidelines="Be kind."))
    assert page.run().text_area[0].value == "Be kind."
    apply_edit(Project(mine.path, "colleague"), Edit(guidelines="Be brief."))
    page.button("save_task").click().run()
    assert mine.task.spec.guidelines == "Be brief."
    assert any("saved this as the guidelines:\nBe brief." in each.proto.body for each in page.get("html"))
    page.button("save_task").click().run()
    assert mine.task.spec.guidelines == "Be kind."
