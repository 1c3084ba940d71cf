"""No result is misreported: what answered, what the notes did, what is scored, and which run is meant."""

import json
from dataclasses import replace
from io import BytesIO
from zipfile import ZipFile

import pytest
from click.testing import CliRunner

from tests.support.labelling import to_label
from tests.support.runs import WEIGHTS, laid_down, with_test_set
from tests.support.scripted_server import ScriptedServer
from verbicl_core.cli.main import cli
from verbicl_core.errors import UserError
from verbicl_core.predictors.fit import Reranking
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.records import (
    Answer,
    Demonstration,
    EncoderSettings,
    Example,
    Hint,
    ModelSettings,
    Price,
    Row,
    Term,
)
from verbicl_core.workflow.applying import label_file
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.experiments.cells import run_experiment
from verbicl_core.workflow.experiments.plans import plan
from verbicl_core.workflow.experiments.published import beside_published
from verbicl_core.workflow.experiments.report import as_markdown
from verbicl_core.workflow.experiments.tables import findings
from verbicl_core.workflow.export import export
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.notes.feedback import forecast_sub_pools
from verbicl_core.workflow.notes.writer import forecast_notes
from verbicl_core.workflow.predict.forecasts import (
    Forecast,
    forecast,
    forecast_sentence,
)
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.results.audits import draw_audit, reveal_audit
from verbicl_core.workflow.results.comparisons import answers_html, compare, headline_run, note_uses
from verbicl_core.workflow.results.default_runs import resolve_run
from verbicl_core.workflow.results.evaluation import evaluate
from verbicl_core.workflow.results.report import report
from verbicl_core.workflow.results.rounds import scores_by_round
from verbicl_core.workflow.results.scoring import score, score_predictions
from verbicl_core.workflow.results.summary import summarise
from verbicl_core.workflow.results.thresholds import set_threshold

PETS = ["cat", "dog"] * 5
SHOWN = (Demonstration(Example("d", "a labelled text"), "cat"),)
NOTED = (replace(SHOWN[0], hints=(Hint(1, "Mind the dogs."),)),)
HOSTED = {"recipe": Recipe("bm25"), "encoder": EncoderSettings("unused")}


def exported(project, subject, **options):
    written = export(project, subject, "jsonl", **options)
    return [json.loads(line) for line in written.data.splitlines()], written.remarks


def rename(project, **names):
    apply_edit(project, Edit({"labels": {old: Term(new) for old, new in names.items()}}))


def test_an_answer_that_the_learners_changed_says_so_everywhere(tmp_path):
    project = with_test_set(tmp_path, PETS)
    said, final = ["cat"] * 9 + ["no idea"], ["cat", "dog", "dog", *["cat"] * 6, None]
    run = laid_down(project, said, final, weights=WEIGHTS)
    for _ in ("as predicted", "after the two names are swapped"):
        rows, _ = exported(project, "predictions")
        assert [row["answered_by"] for row in rows] == ["llm", "both", "both", *["llm"] * 6, None]
        assert [row["labelled_by"] for row in rows] == [*["model"] * 9, None]
        assert (score(project).changed_by_learners, score(project).model_alone) == (2, pytest.approx(5 / 14))
        rename(project, cat="dog", dog="cat")
    named = {"Model": evaluate(project, run.id)}
    assert "student" not in answers_html("t0", named, with_own=True)
    changed = answers_html("t1", named, with_own=True)
    assert changed.index("Model alone") < changed.index(">cat<") < changed.index("Model + student")
    html = report(project)
    assert "The student changed 2 of the model’s answers" in html and "model said" not in html


def test_predictions_score_the_same_without_their_project(tmp_path):
    project = with_test_set(tmp_path, PETS)
    laid_down(project, ["cat"] * 9 + ["no idea"], ["cat", "dog", "dog", *["cat"] * 6, None], weights=WEIGHTS)
    run = evaluate(project)
    predicted = [(each.example, each.prediction, each.truth) for each in run.examples]
    assert score_predictions(run.predictor, predicted) == replace(score(project), run=0)
    copied = replace(run.predictor, demonstrations=(Demonstration(predicted[0][0], "cat"),))
    assert score_predictions(copied, predicted).seen_in_labels == 1
    for few, why in ((predicted[:1], "also a labelled example"), ([], "no text with gold")):
        with pytest.raises(UserError, match=why):
            score_predictions(copied, few)


def test_every_row_has_the_same_keys_and_says_what_was_dropped(tmp_path):
    project = to_label(tmp_path, "entities", ["Ada rang", "Bo rang", "Cy rang", "Di rang"], ["PER"])
    import_rows(project, [Row("Ed rang", "4", extra={"desk": "north"})])
    save_label(project, Save("key", "3", []))
    reply = project.task.render(
        [{"text": name, "type": "PER", "start": 0, "end": 3} for name in ("Ada", "Zed")]
    )
    laid_down(project, [reply, project.task.render([]), "no idea"], split="pool")
    rows, remarks = exported(project, "pool")
    assert len({tuple(row) for row in rows}) == 1 and rows[4]["desk"] == "north"
    assert [row["dropped"] for row in rows] == [[{"text": "Zed", "type": "PER"}], [], None, None, None]
    assert [row["answered_by"] for row in rows] == ["llm", "llm", None, None, None]
    assert any('"dropped"' in remark for remark in remarks)
    for format in ("csv", "doccano", "label-studio"):
        data = export(project, "pool", format).data
        assert b"Zed" in (ZipFile(BytesIO(data)).read("tasks.json") if format == "label-studio" else data)


def test_a_labelled_file_says_what_answered_and_what_was_dropped(tmp_path, monkeypatch):
    task = to_label(tmp_path, "entities", ["unused"], ["PER"]).task
    ada, zed = ({"text": name, "type": "PER", "start": 0, "end": 3} for name in ("Ada", "Zed"))
    (tmp_path / "in.txt").write_text("Ada rang\nAda left\n")

    def overrule_who_left(self, example, votes):
        return (Answer([]) if "left" in example.text else votes[0][0]), 0.5

    monkeypatch.setattr(InContextPredictor, "_decide", overrule_who_left)
    with ScriptedServer(lambda prompt: task.render([ada, zed])) as server:
        model = ModelSettings("scripted", server.url)
        predictor = InContextPredictor(task.spec, (), HOSTED["encoder"], model, Recipe("bm25", 0), WEIGHTS)
        label_file(Labeller(predictor), tmp_path / "in.txt", tmp_path / "out.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [row["answered_by"] for row in rows] == ["llm", "both"]
    assert [row["dropped"] for row in rows] == [[{"text": "Zed", "type": "PER"}]] * 2


@pytest.mark.parametrize("weights", [(None, WEIGHTS), (WEIGHTS, None), (WEIGHTS, {"model": 0.5})])
def test_the_notes_are_credited_only_with_what_they_changed(tmp_path, weights):
    project, said = with_test_set(tmp_path, PETS), ["cat"] * 10
    helped = ["cat", "dog", *said[2:]]
    # The notes mend the second reply. Each set of weights mends or spoils other answers.
    before = laid_down(
        project, said, weights[0] and ["dog", *said[1:]], demonstrations=SHOWN, weights=weights[0]
    )
    after = laid_down(project, helped, weights[1] and PETS, demonstrations=NOTED, weights=weights[1])
    summary = summarise(project)
    for found in (summary.effect, compare(project), compare(project, after.id, before.id)):
        assert (found.fixed, found.broken, found.own_answers) == (["t1"], [], True)
    assert "for the model alone" in summary.cards[1].lines[0]
    assert [(use.fixed, use.broken) for use in note_uses(summary.evaluated, summary.effect)] == [(1, 0)]
    assert "student" not in report(project).partition("What the notes changed")[2].partition("</section>")[0]


def test_other_runs_are_compared_as_they_answered_and_the_weights_are_named(tmp_path):
    project, said = with_test_set(tmp_path, PETS), ["cat"] * 10
    plain, weighed = laid_down(project, said), laid_down(project, said, PETS, weights=WEIGHTS)
    found = compare(project, weighed.id, plain.id)
    assert (len(found.fixed), found.own_answers, found.changed) == (5, False, ["the student's corrections"])


@pytest.mark.parametrize("names", [("fraud", "legit"), ("legit", "fraud"), ("no", "yes"), ("1", "0")])
def test_the_headline_shows_a_rare_class_that_is_never_found(tmp_path, names):
    rare, common = names
    project = with_test_set(tmp_path, [rare] * 4 + [common] * 36, sorted(names))
    laid_down(project, [common] * 40)
    printed = json.loads(CliRunner().invoke(cli, ["score", str(project.path), "--json"]).stdout)
    assert (printed["metric"], printed["value"]) == ("macro_f1", pytest.approx(18 / 38))
    assert set(printed["metrics"]) == {"macro_f1", "binary_f1", "accuracy"}
    card = str(summarise(project).cards[0])
    assert f'Weakest class: "{rare}", F1 0.0%, with 0 of 4 found.' in card and "94.7" not in card


def copies_of(*texts, **context):
    return tuple(Demonstration(Example(f"d{i}", text, context), "cat") for i, text in enumerate(texts))


def test_test_texts_that_are_labelled_examples_are_left_out_and_counted(tmp_path):
    project = with_test_set(tmp_path, PETS)
    shown = (*copies_of("test text 0", " TEST\u00a0text  1\n"), *copies_of("test text 2", aspect="other"))
    said = ["cat", "dog", *["eel"] * 8]
    leaky, clean = laid_down(project, said, demonstrations=shown), laid_down(project, ["eel"] * 10)
    found = score(project, leaky.id)
    assert (found.value, found.n, found.seen_in_labels) == (0, 8, 2)
    assert [remark[:28] for remark in found.remarks] == ["The score leaves out 2 texts"]
    for pair in ((leaky.id, clean.id), (clean.id, leaky.id)):
        gap = compare(project, *pair)
        assert (gap.n, gap.seen_in_labels, gap.fixed, gap.broken, gap.remarks) == (
            8,
            2,
            [],
            [],
            found.remarks,
        )
    assert len(exported(project, "predictions", run_id=leaky.id)[0]) == 10
    everything = laid_down(project, PETS, demonstrations=copies_of(*(f"test text {n}" for n in range(10))))
    with pytest.raises(UserError, match="also a labelled example"):
        score(project, everything.id)


def test_an_audit_leaves_such_texts_out_of_its_score_but_its_threshold_covers_them(tmp_path):
    project = with_test_set(tmp_path, PETS, pool=PETS)
    run = laid_down(project, PETS, split="pool", demonstrations=copies_of("pool text 0", "pool text 1"))
    draw_audit(project, run.id, 10)
    reveal_audit(project, run.id)
    assert (score(project).n, score(project).seen_in_labels) == (8, 2)
    cut = set_threshold(project, 0.05).threshold.cut
    assert (cut.audited, cut.errors) == (10, 0)


def test_an_experiment_leaves_out_its_picks_and_meets_the_papers_on_binary_f1(tmp_path, word_vectors):
    project = with_test_set(tmp_path, ["fraud"] * 4 + ["legit"] * 6, ["fraud", "legit"], ["fraud", "legit"])
    import_rows(project, [Row("Test text 9", "copy", "legit")])
    with ScriptedServer(lambda prompt: "legit") as server:
        project.configure(model=ModelSettings("scripted", server.url), **HOSTED)
        grid = plan(project, "feedback", seeds=(0,), retrievers=("bm25",), designs=("none",))
        found = findings(project, run_experiment(project, grid))
    [result] = found.results.values()
    assert (result.n, result.seen_in_labels) == (9, 1) and "leaves out up to 1" in as_markdown(found)
    assert found.summary[0]["Macro F1"] == "35.7"
    table = beside_published(project, found)[0]
    assert table.table[0]["Yours"] == "71.4" and "binary F1" in table.caveat


@pytest.mark.parametrize("trial_split", ["pool", "test"])
def test_a_trial_never_displaces_a_full_run(tmp_path, trial_split):
    project = with_test_set(tmp_path, PETS, pool=PETS)
    tested, pooled = laid_down(project, PETS), laid_down(project, PETS, split="pool")
    trial = laid_down(project, PETS[:3], split=trial_split, model=ModelSettings("another"))
    for subject in ("pool", "predictions"):
        rows, remarks = exported(project, subject)
        assert [row["label"] for row in rows] == PETS and f"Run {trial.id} is newer" in remarks[0]
    assert export(project, "labeller").data == export(project, "labeller", run_id=pooled.id).data
    assert score(project).run == headline_run(project).id == summarise(project).score.run == tested.id
    assert [run.id for run, _ in scores_by_round(project)] == [tested.id]
    assert f"Run {trial.id} is newer" in CliRunner().invoke(cli, ["score", str(project.path)]).stderr
    assert draw_audit(project).audit.run == pooled.id


def test_a_full_run_displaces_an_earlier_one_though_labelling_has_shrunk_the_pool(tmp_path):
    project = with_test_set(tmp_path, PETS, pool=PETS)
    laid_down(project, PETS, split="pool")
    save_label(project, Save("key", "9", "dog"))
    later = laid_down(project, PETS[:9], split="pool")
    assert resolve_run(project) == resolve_run(project, of_pool=True) == later
    assert not any("newer" in remark for remark in exported(project, "pool")[1])


def test_a_forecast_with_nothing_to_count_is_nothing(tmp_path):
    project = to_label(tmp_path, "classify", ["a text"], ["cat", "dog"])
    project.configure(recipe=Recipe("bm25", shots=0), encoder=HOSTED["encoder"])
    predictor = build_predictor(project)
    found = [forecast_notes(project, zero_shot) for zero_shot in (False, True)]
    assert {*found, forecast(project, Reranking().estimate(predictor)), forecast_sub_pools(project)} == {
        Forecast()
    }
    assert "costs nothing" in forecast_sentence(found[0])


def test_a_price_entered_between_two_runs_does_not_part_them(tmp_path):
    project = with_test_set(tmp_path, PETS)
    before = laid_down(project, PETS, demonstrations=SHOWN)
    laid_down(project, PETS, demonstrations=NOTED, model=ModelSettings("scripted", price=Price(1, 2)))
    assert (compare(project).against, compare(project).changed) == (before.id, ["notes"])


def test_a_run_by_another_model_behind_the_same_name_is_no_baseline(tmp_path):
    project, runs = with_test_set(tmp_path, PETS), []
    for shown, revision in ((SHOWN, "old"), (NOTED, "new")):
        runs.append(
            laid_down(project, PETS, demonstrations=shown, model=ModelSettings("scripted", revision=revision))
        )
    assert summarise(project).effect is None
    assert compare(project, runs[1].id, runs[0].id).changed == ["model", "notes"]
