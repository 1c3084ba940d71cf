"""Looking for wrong labels, and the verdicts on them."""

import json
import random
from uuid import uuid4

import pytest

from tests.support.labelling import history, stored, swap
from tests.support.scripted_server import ScriptedServer
from tests.support.team import as_role
from verbicl_core import Project
from verbicl_core.errors import ConflictError, UserError
from verbicl_core.paths import DATA
from verbicl_core.predictors import label_errors
from verbicl_core.records import ModelSettings, Row
from verbicl_core.store import imports, suspects
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE
from verbicl_core.tasks import TASKS
from verbicl_core.workflow import jobs
from verbicl_core.workflow.data.removal import remove_import
from verbicl_core.workflow.job_kinds import CheckLabelsJob
from verbicl_core.workflow.label.annotations import Save, queued_in, save_label
from verbicl_core.workflow.label.checking import forecast_asking
from verbicl_core.workflow.label.verdicts import give_verdict, open_suspects, read_suspects, take_back_verdict
from verbicl_core.workflow.projects.datasets import create_from_sample, samples
from verbicl_core.workflow.results.evaluation import gold_of_test_set

pytestmark = pytest.mark.usefixtures("word_vectors")

WORDS = {"cat": "purr whisker meow mouse", "dog": "bark bone leash fetch", "eel": "river slimy swim fin"}
WRONG = {"3": "dog", "7": "eel"}


def animals(count=30, wrong=WRONG):
    """Rows whose ids are numbers from 0. The classes take turns, so 3 is a cat and 7 a dog."""
    rng, rows = random.Random(0), []
    for at in range(count):
        name = list(WORDS)[at % 3]
        text = " ".join([*rng.sample(WORDS[name].split(), 3), f"n{at}"])
        rows.append(Row(text, str(at), wrong.get(str(at), name)))
    return rows


def project_of(folder, rows, use="labels", split="pool", kind="classify"):
    project = Project.create(folder / "p.verbicl", kind, list(WORDS) if split == "test" else ())
    project.import_rows(rows, split, use)
    return project


def suggestions(found):
    return {each.id: each.suggested for each in found}


def judge(project, example_id, label, split="pool"):
    shown = read_suspects(project, split).find(example_id).saved
    save = Save(uuid4().hex, example_id, label, shown.key)
    give_verdict(project, save, split)
    return save


def verdicts(project, split="pool"):
    return {entry.example.id: entry.doubt.verdict for entry in read_suspects(project, split).entries}


@pytest.mark.parametrize(("use", "split"), [("labels", "pool"), ("gold", "pool"), ("gold", "test")])
def test_twenty_labels_are_checked_however_they_came_in(tmp_path, use, split):
    found = project_of(tmp_path, animals(20), use, split).check_labels()
    assert suggestions(found) == {"3": "cat", "7": "dog"}
    assert {each.id: each.label for each in found} == WRONG
    assert 1 >= found[0].score >= found[1].score > 0.5


def test_a_large_set_is_checked_in_parts_that_share_a_rare_class(tmp_path, monkeypatch):
    monkeypatch.setattr(label_errors, "_PART_TEXTS", 40)
    rare = [Row(f"hoot night feather {word}", word, "owl") for word in ("barn", "tawny", "snowy")]
    found = project_of(tmp_path, [*animals(200), *rare]).check_labels()
    assert suggestions(found) == {"3": "cat", "7": "dog"}


def test_of_copies_that_differ_the_outvoted_or_unlikelier_one_is_doubted(tmp_path):
    copies = [("bark bone", "cat"), ("bark bone", "dog"), ("odd", "cat"), ("odd", "eel"), ("odd", "eel")]
    rows = [Row(text, f"copy {at}", label) for at, (text, label) in enumerate(copies)]
    found = project_of(tmp_path, [*animals(wrong={}), *rows]).check_labels()
    assert suggestions(found[:2]) == {"copy 0": "dog", "copy 2": "eel"}
    assert "copy 1" not in suggestions(found)


def test_a_missing_a_stray_and_a_swapped_class_are_found_and_mended(tmp_path):
    rng, right = random.Random(0), [["cat"], ["dog"], ["eel"], ["cat", "dog"], ["dog", "eel"], []] * 10
    words = ([word for name in label for word in rng.sample(WORDS[name].split(), 3)] for label in right)
    wrong = {3: ["cat"], 7: ["dog", "eel"], 8: ["cat"]}
    rows = [
        Row(" ".join([*own, f"seen n{at}"]), str(at), wrong.get(at, right[at]))
        for at, own in enumerate(words)
    ]
    found = project_of(tmp_path, rows, kind="multilabel").check_labels()
    assert suggestions(found[:3]) == {str(at): right[at] for at in wrong}


def test_missed_spurious_and_cut_spans_are_found_and_mended(tmp_path):
    def spans(text, *strings):
        return [
            {"start": (at := text.index(s)), "end": at + len(s), "type": "Town", "text": s} for s in strings
        ]

    towns, verbs = ("Oslo", "New York", "Lima", "Cape Town"), ("flew to", "left for", "wrote from")
    texts = [f"guest{at} {verbs[at % 3]} {towns[at % 4]} today" for at in range(60)]
    texts[8] = f"{'It rained all day. ' * 150}{texts[8]}"
    right = [spans(text, towns[at % 4]) for at, text in enumerate(texts)]
    wrong = {8: [], 5: spans(texts[5], "York"), 6: spans(texts[6], "flew", "Lima")}
    rows = [Row(text, str(at), wrong.get(at, right[at])) for at, text in enumerate(texts)]
    found = project_of(tmp_path, rows, kind="entities").check_labels()
    assert suggestions(found[:3]) == {str(at): right[at] for at in wrong}


@pytest.mark.parametrize("kind", [kind for kind, task in TASKS.items() if task.reranker])
def test_every_kind_with_a_student_gets_suggestions_that_can_be_taken(tmp_path, kind):
    name = next(name for name, each in samples().items() if each.spec.kind == kind)
    sample = create_from_sample(tmp_path / "sample.verbicl", name)
    lines = (DATA / "samples" / name / "pool.jsonl").read_text(encoding="utf-8").splitlines()[:24]
    project = Project.create(tmp_path / "p.verbicl", kind)
    project.configure(spec=sample.settings.spec)
    (tmp_path / "some.jsonl").write_text("\n".join(lines), encoding="utf-8")
    project.import_file(tmp_path / "some.jsonl")
    found = project.check_labels()
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert all(0 <= each.score <= 1 and each.label != each.suggested for each in found)
    judge(project, found[0].id, found[0].suggested)
    assert stored(project) == {found[0].id: found[0].suggested}


def test_too_little_to_check_is_a_clear_error(tmp_path):
    project = project_of(tmp_path, [Row("no label")], "gold")
    with pytest.raises(UserError, match="no labels or gold"):
        project.check_labels()
    project.import_rows([Row("purr", label="cat")])
    with pytest.raises(UserError, match="only one"):
        project.check_labels()
    project.import_rows([Row("?", label="cat")])
    assert project.check_labels() == []


def test_verdicts_outlive_a_new_check_and_a_renaming_but_not_an_edit(tmp_path):
    project = project_of(tmp_path, animals())
    project.check_labels()
    give_verdict(project, judge(project, "3", "cat"), "pool")
    judge(project, "7", "eel")
    assert [(row.label, row.source) for row in history(project)[30:]] == [("cat", "adjudicated")]
    swap(project, "cat", "eel")
    assert project.check_labels() == []
    assert verdicts(project) == {"3": "replaced", "7": "kept"}
    latest = [row for row in history(project) if row.example_id == "3"][-1]
    save_label(project, Save("edit", "3", "cat", latest.key))
    assert suggestions(project.check_labels()) == {"3": "eel"}


@pytest.mark.parametrize(("split", "batch"), [("pool", DEMONSTRATIONS), ("test", REFERENCE)])
def test_replacing_gold_makes_a_label_and_taking_it_back_leaves_only_the_record(tmp_path, split, batch):
    project = project_of(tmp_path, animals(), "gold", split)
    project.check_labels()
    save = judge(project, "3", "cat", split)
    exported = map(json.loads, project.export("corrected", tmp_path / "out.jsonl").data.splitlines())
    assert {row["id"]: row["label"] for row in exported} == {
        r.id: r.label for r in animals(wrong={"7": "eel"})
    }
    with project.read() as db:
        assert split == "pool" or gold_of_test_set(db)["3"] == "cat"
        [entry] = imports.listed(db)
    with pytest.raises(UserError, match="must stay"):
        remove_import(project, entry)
    with pytest.raises(UserError, match="Only the person"):
        take_back_verdict(as_role(project, "reviewer"), "3", save.key, split)
    for _ in range(2):
        take_back_verdict(project, "3", save.key, split)
    assert (stored(project, batch), queued_in(project, batch)) == ({}, 0)
    assert set(suggestions(open_suspects(project, split))) == {"3", "7"}
    with project.read() as db:
        assert [each.undoes for each in suspects.history(db, split)] == [None, save.key]
    remove_import(project, entry)
    assert verdicts(project, split) == {}


def test_a_verdict_from_a_stale_page_changes_nothing(tmp_path):
    project = project_of(tmp_path, animals())
    project.check_labels()
    shown = read_suspects(project, "pool").find("3").saved
    judge(as_role(project, "reviewer"), "3", "dog")
    with pytest.raises(ConflictError):
        give_verdict(project, Save("late", "3", "cat", shown.key), "pool")
    assert stored(project)["3"] == "dog"


def test_the_language_model_is_asked_only_on_request_and_never_sees_a_doubted_label(tmp_path, jobs_at_once):
    project = project_of(tmp_path, animals())
    with ScriptedServer(lambda prompt: "dog") as server:
        project.configure(model=ModelSettings("scripted", server.url))
        job = jobs.submit(project, CheckLabelsJob())
        alone = {each.id: each.score for each in open_suspects(project, "pool")}
        assert (jobs.get_job(project, job.id).state, len(server.calls)) == ("done", 0)
        assert forecast_asking(project, "pool", 2).calls == 2
        asked = {each.id: each.score for each in project.check_labels(ask_model=5)}
    assert asked["3"] < alone["3"] and asked["7"] > alone["7"]
    assert [call.prompt.count(" n3\n") + call.prompt.count(" n7\n") for call in server.calls] == [1, 1]
