"""From a mistake to a fix and a rerun, with the development split, names, differences and slices."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner
from sklearn.metrics import f1_score

from tests.support.audits import gold_of, with_pool_run
from tests.support.fixing import CLASSES, RULE, swayed, text_of, with_mistakes
from tests.support.pages import open_page
from tests.support.projects import with_labels
from tests.support.results import teachable
from tests.support.runs import by_a_student, laid_down, with_test_set
from tests.support.scripted_server import ScriptedServer
from verbicl_core import Project
from verbicl_core.cli.main import cli
from verbicl_core.errors import ConflictError, UserError
from verbicl_core.predictors.icl.recipe import Feedback, Recipe
from verbicl_core.records import Demonstration, Example, Row
from verbicl_core.store import examples, labels
from verbicl_core.store.batches import REFERENCE
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.label.annotations import Save
from verbicl_core.workflow.label.flags import set_flag
from verbicl_core.workflow.predict.runs import list_runs
from verbicl_core.workflow.results import fixes, reruns
from verbicl_core.workflow.results.audits import reveal_audit
from verbicl_core.workflow.results.report import report


@pytest.fixture(scope="module")
def server():
    with ScriptedServer(swayed) as running:
        yield running


@pytest.fixture
def project(tmp_path, server):
    return Project(with_mistakes(tmp_path, server)[0].path)


def command(project, name, *arguments, as_json=True):
    done = CliRunner().invoke(
        cli, [name, str(project.path), *arguments, *["--json"] * as_json], catch_exceptions=False
    )
    return json.loads(done.stdout) if as_json else done.stdout


def test_a_correction_is_a_new_row_and_the_score_says_what_it_was_without(project):
    assert project.correct_gold("t2", "cat") and not project.correct_gold("t2", "cat")
    found = project.score()
    assert (found.errors["wrong_label"], found.corrected) == (19, 1)
    assert "1 label after seeing the predictions. With the imported gold, the score is 55.6%." in " ".join(
        found.remarks
    )
    with pytest.raises(ConflictError):
        fixes.save_correction(project, Save("from a stale tab", "t2", "dog"))
    for example_id, label in [("t2", "fox"), ("t999", "cat")]:
        with pytest.raises(UserError):
            project.correct_gold(example_id, label)
    assert project.restore_gold("t2") and (project.score().corrected, project.score().remarks) == (0, [])
    with project.read() as db:
        assert examples.gold(db, "test")["t2"] == "eel"
        assert [row.label for row in labels.history(db, REFERENCE)] == ["cat", "eel"]
    set_flag(project, "key", "t5", "Is it an eel?", REFERENCE)
    assert fixes.gold_queue(project, "t5").entries[0].flag


def test_a_label_that_was_corrected_in_an_audit_is_in_doubt(tmp_path):
    project = Project(with_pool_run(tmp_path, 30)[0].path)
    reveal_audit(project)
    wrong = next(each for each in project.mistakes() if each.predicted)
    project.correct_gold(wrong.id, wrong.predicted)
    assert project.score().audit.doubtful == 1 and wrong.predicted != gold_of(wrong.id)


def test_a_rerun_asks_only_about_failures_and_a_control_and_does_not_flatter(project, server):
    with pytest.raises(UserError, match="have not changed since"):
        project.rerun_failures()
    assert project.note_mistake("t2", RULE) == "2"
    asked = len(server.prompts)
    found = project.rerun_failures(control=20)
    sent = [each for each in server.prompts[asked:] if "Input: " in each]
    assert len(sent) == 40 and sum(text_of(2) in each for each in sent) == 1
    assert (found.failures, found.control, len(found.fixed), found.fixed_by_own_fix) == (20, 20, 20, ["t2"])
    assert found.broken and all(int(each[1:]) % 15 == 1 for each in found.broken)
    assert project.rerun_failures(control=20) == found and len(list_runs(project)) == 1
    assert "not a fair score" in project.score(found.run).remarks[0]
    whole = project.score(project.predict().id)
    assert found.before < found.estimate.interval[0] < whole.value <= found.estimate.interval[1] < 1
    assert project.rerun_failures(found.against, control=99).estimate.value == pytest.approx(whole.value)
    assert whole.wear.texts == ["t2"] and not project.score(found.against).wear.texts


def test_a_tuned_score_and_its_comparison_say_what_it_was_with_the_earlier_answers(project):
    project.note_mistake("t2", RULE)
    project.correct_gold("t5", "cat")
    tuned, corrected = project.score(project.predict().id).remarks
    gold = ["cat" if n == 5 else CLASSES[n % 3] for n in range(60)]
    answers = ["cat" if n == 2 else "eel" if n % 15 == 1 else CLASSES[n % 3] for n in range(60)]
    assert tuned.endswith(f"predictions, the score is {f1_score(gold, answers, average='macro'):.1%}.")
    remarks = command(project, "compare", "--run", "2", "--against", "1")["remarks"]
    assert remarks == [f"Run 2. {tuned}", f"Run 2. {corrected}", f"Run 1. {project.score(1).remarks[0]}"]


def test_a_saved_fix_marks_its_row_and_gives_a_toast(project, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(project.path.parent))
    page = open_page(project, "results")
    next(each for each in page.button if each.label == "Fix").click().run()
    next(each for each in page.text_area if each.label == "Note").input(RULE)
    next(each for each in page.button if each.label == "Save note").click().run()
    [marked] = [each.proto.body for each in page.get("html") if "Note written." in each.proto.body]
    assert text_of(2) in marked and page.toast[0].value.startswith("Saved.")


def test_a_rerun_keeps_prediction_feedback(tmp_path, server):
    project = Project(with_mistakes(tmp_path, server, 6, feedback=Feedback())[0].path)
    project.edit_guidelines("t2", RULE)
    assert project.rerun_failures().fixed == ["t2", "t5"] and "\nPrediction: cat\n" in server.prompts[-1]


@pytest.mark.parametrize("sample", ["repairs", "incidents", "commands", "companies"])
def test_every_kind_of_task_can_be_fixed_and_rerun(tmp_path, sample, word_vectors):
    with ScriptedServer(teachable(sample, lambda text: True)) as server:
        project = Project(with_labels(tmp_path, sample, 3, server).path)
        project.configure(recipe=Recipe("bm25", 3))
        project.predict(limit=8)
        first, second, *_ = project.mistakes()
        project.note_mistake(first.id, "Look closely.")
        found = project.rerun_failures(control=1)
        assert first.id in found.fixed and found.estimate.interval[0] <= found.estimate.value == 1
        compared = project.compare(project.predict(limit=8).id, 1)
    assert compared.classes and [each.setting for each in compared.differences] == ["notes"]
    typed = second.label if isinstance(second.label, str) else json.dumps(second.label)
    assert not command(project, "fix", second.id, "--gold", typed)["changed"]


def test_the_score_command_prints_each_field(tmp_path, word_vectors):
    with ScriptedServer(teachable("bookings")) as server:
        project = Project(with_labels(tmp_path, "bookings", 3, server).path)
        project.configure(recipe=Recipe("bm25", 3))
        first = project.score(project.predict(limit=3).id).classes[0]
    rows = [line.split() for line in command(project, "score", as_json=False).splitlines()]
    assert [first.name, f"{first.f1:.1%}"] in [[row[0], row[3]] for row in rows if row[3:]]


def test_a_students_run_has_nothing_to_rerun(tmp_path):
    project = with_test_set(tmp_path, ["cat", "dog"])
    by_a_student(project, [("cat", 0.5)] * 2, (Demonstration(Example("0", "pool text 0"), "cat"),))
    with pytest.raises(UserError, match="reads no notes"):
        reruns.rerun_failures(project)


def test_no_test_text_reaches_a_prompt_unnoticed(project):
    for quoting in (f'"{text_of(2).upper()}" is an eel.', "If the keeper saw that animal 2 swims, say eel."):
        for fix in (project.note_mistake, project.edit_guidelines):
            with pytest.raises(UserError, match="quotes the scored text"):
                fix("t2", quoting)
    assert not project.notes() and not project.task.spec.guidelines
    apply_edit(project, Edit(guidelines=f"{RULE} So is this: {text_of(5)}."))
    found = project.score(project.predict().id)
    assert found.wear.quoted == ["t5"] and "The prompts quote 1 scored text" in found.remarks[0]
    assert "With their earlier predictions" in found.remarks[0]
    with pytest.raises(ConflictError):
        project.edit_guidelines("t1", "Dogs bark.", seen="")


def test_tuning_wears_out_the_test_set_until_fresh_texts_take_its_place(project):
    for number in (2, 5, 8):
        project.note_mistake(f"t{number}", f"{RULE} ({number})", 1)
    assert project.score(project.predict().id).wear.worn_out and not project.score(1).wear.worn_out
    assert "overused, with fixes written from 3 of its texts" in report(project)
    assert "overused" in project.compare(2, 1).remarks[0]
    with pytest.raises(UserError, match="no text for the test score"):
        project.set_development_split(import_number=2)
    project.import_rows([Row(text_of(n), f"t{n}", CLASSES[n % 3]) for n in range(60, 69)], "test")
    run = project.predict()
    assert [(each.name, each.n) for each in project.slices("import")] == [("Import 2", 60), ("Import 3", 9)]
    assert project.set_development_split(import_number=2).test == 9
    assert (project.score(run.id).n, project.score(run.id).remarks) == (9, [])


def test_rounds_of_new_guidelines_wear_it_out_too(tmp_path, server):
    project = Project(with_mistakes(tmp_path, server, 3)[0].path)
    for number in range(5):
        assert not project.score().wear.worn_out
        apply_edit(project, Edit(guidelines=f"Try {number}."))
        project.predict()
    assert "overused, with 5 rounds of changes" in project.score().remarks[0]


def test_fixes_in_the_development_split_leave_the_test_score_fair(project):
    assert command(project, "dev-split", "--share", "0.5") == {"dev": 30, "test": 30}
    listed = command(project, "mistakes")
    assert listed["part"] == "dev"
    for each in listed["mistakes"][:4]:
        command(project, "fix", each["id"], "--note", RULE)
    found = command(project, "rerun")
    assert (found["part"], found["n"], found["failures"]) == ("dev", 30, len(listed["mistakes"]))
    project.predict()
    test, dev = command(project, "score"), command(project, "score", "--part", "dev")
    assert (test["n"], test["remarks"], test["wear"]["rounds"], dev["n"]) == (30, [], 0, 30)
    assert dev["value"] == pytest.approx(found["estimate"]["value"])
    project.set_development_split(0)
    assert project.score().wear.worn_out


def test_named_runs_are_compared_word_for_word(project):
    command(project, "runs", "--name", "first try")
    command(project, "fix", "t2", "--guideline", RULE)
    assert command(project, "predict", "--name", "with rule", "--shots", "2")["name"] == "with rule"
    found = command(project, "compare", "--run", "With Rule", "--against", "first try")
    assert found["differences"] == [
        {"setting": "guidelines", "before": "", "after": RULE},
        {"setting": "examples in a prompt", "before": "3", "after": "2"},
    ]
    assert found["classes"]["eel"]["verdict"] == "better"
    text = command(project, "compare", "--against", "1", as_json=False)
    assert f"+ {RULE}" in text and 'Is run 2 "with rule" better than run 1 "first try"?' in text
    assert "1  first try" in command(project, "runs", as_json=False)
    for name in ("FIRST TRY", "7", "x" * 61):
        with pytest.raises(UserError):
            project.name_run(2, name)
    with pytest.raises(UserError, match="no run named"):
        project.score("third")
    with pytest.raises(UserError, match="`make_baseline`"):
        project.compare()


def test_the_headline_names_a_class_that_got_worse_while_the_whole_did_not(tmp_path):
    gold = ["eel"] * 42 + ["dog"] * 60 + ["cat"] * 200
    project = with_test_set(tmp_path, gold)
    laid_down(project, ["eel"] * 41 + ["cat"] + ["dog"] * 36 + ["cat"] * 224)
    laid_down(project, ["eel"] * 24 + ["cat"] * 18 + ["dog"] * 60 + ["cat"] * 200, recipe=Recipe(seed=1))
    found = command(project, "compare", "--run", "2", "--against", "1")
    assert found["verdict"] == "too close to tell" and found["classes"]["eel"]["verdict"] == "worse"
    text = command(project, "compare", "--run", "2", "--against", "1", as_json=False)
    assert found["headline"] == 'Too close to tell overall, but worse for "eel" and better for "dog"'
    assert found["headline"] in text and "found 41 → 24 of 42" in text


def test_scores_are_sliced_by_words_and_by_ranges_of_numbers(project):
    found = command(project, "score", "--by", "zoo", "--by", "age")["slices"]
    assert [(e["name"], e["n"], e["value"]) for e in found["zoo"]] == [("dry", 40, 1), ("wet", 20, 0)]
    assert [each["name"] for each in found["age"]] == ["0 to 14", "15 to 29", "30 to 44", "45 to 59"]
    with pytest.raises(UserError, match='"zoo", "age", "import"'):
        project.slices("colour")
    rows = [Row(text_of(99), "t99", "cat"), Row(text_of(96), "t96", "cat")]
    project.import_rows([rows[0], replace(rows[1], extra={"zoo": ["dry", "new"]})], "test")
    project.predict()
    assert {e.name: e.n for e in project.slices("zoo")} == {"dry": 41, "wet": 20, "new": 1, "(empty)": 1}


def test_the_page_splits_reruns_slices_and_predicts_again(project, monkeypatch, jobs_at_once):
    monkeypatch.setenv("VERBICL_HOME", str(project.path.parent))
    project.edit_guidelines("t2", f"{RULE} <b>")
    page = open_page(project, "results")

    def shown(view, click=None):
        page.query_params["view"] = view
        if click:
            next(each for each in page.button if each.label.startswith(click)).click().run()
        html = " ".join(each.proto.body for each in page.run().get("html"))
        assert not page.exception and 'v-notice error"' not in html
        return html

    page.session_state["results_advanced"] = "Scores by column"
    assert "A small group says" in shown("advanced") and f"<ins>{RULE} &lt;b&gt;</ins>" in shown("fixes")
    assert "on 30 development texts" in shown("fixes", "Set them aside")
    assert "on all 30 development texts" in shown("fixes", "Rerun")
    assert "Run 3 came after the fixes from run 1" in shown("fixes", "Predict the whole")
    assert "Changes from run 1" in shown("compare") and len(list_runs(project)) == 2
