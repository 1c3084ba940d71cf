"""The recommended recipe with the real encoder, against scripted models that are strong, weak or fickle."""

from dataclasses import replace

import pytest

from tests.support.data import file_of
from tests.support.projects import fallible, query_of, with_labels
from tests.support.scripted_server import Completion, Fault, ScriptedServer
from verbicl_core import Labeller, Project
from verbicl_core.errors import UserError
from verbicl_core.models import RunContext
from verbicl_core.predictors.fit import fit, leave_one_out
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import RECOMMENDED, Recipe
from verbicl_core.records import Demonstration, EncoderSettings, Example, ModelSettings, TaskSpec
from verbicl_core.store import batches, examples
from verbicl_core.workflow.job_kinds import PredictJob
from verbicl_core.workflow.notes.review import accept_all, add_note
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.predict.prediction import forecast_prediction, predict
from verbicl_core.workflow.predict.predictors import build_predictor, count_notes
from verbicl_core.workflow.predict.recipe_check import basis_of, check_recipes, forecast_check
from verbicl_core.workflow.predict.runs import predictions_of, predictor_of_run
from verbicl_core.workflow.results.report import report
from verbicl_core.workflow.results.scoring import score

ENCODER = EncoderSettings("sentence-transformers/all-MiniLM-L6-v2")
SAMPLES = ["repairs", "commands", "incidents", "reviews"]


def answers_of(project):
    """The gold reply for each text, which is its first for a text that comes with several contexts."""
    with project.read() as db:
        return {
            example.text: project.task.render(gold[example.id])
            for split in ("pool", "test")
            for gold in [examples.gold(db, split)]
            for example in examples.of_split(db, split)
        }


@pytest.fixture
def server():
    with ScriptedServer(lambda prompt: "") as scripted:
        yield scripted


@pytest.mark.parametrize(("sample", "labels"), [("repairs", 24), ("incidents", 24), ("commands", 100)])
def test_the_labels_make_up_for_a_model_that_always_says_the_same(tmp_path, server, sample, labels):
    project = with_labels(tmp_path, sample, labels, server)
    same = project.task.render([]) if project.task.marks_text else next(iter(answers_of(project).values()))
    server.answer = lambda prompt: same
    alone, weighed = (predict(project, limit=30, recipe=recipe) for recipe in (Recipe(), RECOMMENDED))
    assert score(project, weighed.id).value > score(project, alone.id).value
    assert score(project, weighed.id).model_alone == pytest.approx(score(project, alone.id).value)
    assert f"model alone scores {score(project, alone.id).value:.1%}" in report(project, weighed.id)
    assert score(project, alone.id).model_alone is None
    assert all(0 < each.confidence <= 1 for _, each in predictions_of(project, weighed.id))


@pytest.mark.parametrize("sample", SAMPLES[:3])
def test_a_model_that_is_always_right_is_never_overruled(tmp_path, server, sample):
    project = with_labels(tmp_path, sample, 8, server)
    gold = answers_of(project)
    server.answer = lambda prompt: gold[query_of(prompt)]
    alone, weighed = (predict(project, limit=10, recipe=recipe) for recipe in (Recipe(), RECOMMENDED))
    assert predictor_of_run(project, weighed.id).weights is None
    assert score(project, weighed.id).value == score(project, alone.id).value > 0.9


def test_the_forecast_counts_every_call_and_a_saved_labeller_answers_alike(tmp_path, server):
    project = with_labels(tmp_path, "repairs", 16, server)
    server.answer = lambda prompt: project.task.render([])
    recipe = replace(RECOMMENDED, votes=2)
    expected = forecast_prediction(project, PredictJob(limit=5, recipe=recipe))
    run = predict(project, limit=5, recipe=recipe)
    assert len(server.calls) == expected.calls == 2 * (16 + 5)
    assert server.calls[0].body["response_format"]["json_schema"]["schema"] == project.task.schema
    assert not any(prompt.count(f"Input: {query_of(prompt)}\n") > 1 for prompt in server.prompts)
    Labeller(predictor_of_run(project, run.id)).save(tmp_path / "labeller.json")
    stored = predictions_of(project, run.id)
    again = Labeller.load(tmp_path / "labeller.json").label(example for example, _ in stored)
    assert [(each.answer, each.confidence) for each in again] == [(p.answer, p.confidence) for _, p in stored]
    assert any(each.answer.label for each in again)


def test_the_report_says_when_the_labels_had_a_say(tmp_path, server):
    project = with_labels(tmp_path, "repairs", 12, server)
    server.answer = lambda prompt: project.task.render([])
    plain, weighed = (predict(project, limit=3, recipe=each) for each in (Recipe("bm25"), RECOMMENDED))
    assert "checks each answer" in report(project, weighed.id) and "checks each answer" not in report(
        project, plain.id
    )


def test_no_run_starts_on_weights_that_lack_a_reply(tmp_path, server):
    project = with_labels(tmp_path, "repairs", 8, server)
    lost = build_predictor(project).demonstrations[3].example.text
    server.answer = lambda prompt: Fault(500) if query_of(prompt) == lost else project.task.render([])
    with pytest.raises(UserError, match="No reply came for 1 of your labelled texts"):
        predict(project, limit=2, recipe=RECOMMENDED)
    # A text that the server will never take must not hold up the run for good.
    server.answer = lambda prompt: Fault(400) if query_of(prompt) == lost else project.task.render([])
    assert predict(project, limit=2, recipe=RECOMMENDED).statuses == {"ok": 2}


def test_votes_see_different_examples_and_their_agreement_is_the_confidence(tmp_path, server):
    predictor = build_predictor(
        with_labels(tmp_path, "reviews", 12, server), recipe=Recipe("bm25", 4, votes=3)
    )
    one, other = predictor.task.choices[:2]

    def voted(*replies):
        said = iter(replies)
        server.answer = lambda prompt: Completion(next(said))
        [prediction] = Labeller(predictor).stream(["The soup was cold"], concurrency=1)
        return prediction

    agreed, split, spoilt = voted(one, one, one), voted(other, one, one), voted("what?", other, "eh?")
    assert len({call.demonstration_ids for call in agreed.calls}) == 3
    assert [each.answer.label for each in (agreed, split, spoilt)] == [one, one, other]
    assert split.confidence == pytest.approx(agreed.confidence * 2 / 3, abs=1e-5)
    assert spoilt.confidence == pytest.approx(agreed.confidence / 3, abs=1e-5)
    assert voted("what?", "eh?", "no").status == "invalid"


def test_a_text_that_the_examples_cover_gets_more_confidence(tmp_path, server):
    predictor = build_predictor(with_labels(tmp_path, "reviews", 8, server))
    server.answer = lambda prompt: predictor.task.choices[0]
    familiar, strange = Labeller(predictor).label([predictor.demonstrations[0].example.text, "Quarks decay"])
    assert familiar.confidence > strange.confidence > 0


def test_a_note_on_a_second_copy_reaches_prompts_but_never_that_of_its_own_text(tmp_path, server):
    rows = [{"id": str(at), "text": text, "label": []} for at, text in enumerate(["Hi", "Hi", "Bye", "Yes"])]
    project = Project.create(tmp_path / "copies.verbicl", "entities", ["Place"])
    project.import_file(file_of(tmp_path, rows, "rows.jsonl"))
    project.configure(model=ModelSettings("scripted", server.url))
    with project.write() as db:
        batches.append(db, batches.DEMONSTRATIONS, [row["id"] for row in rows], "random")
    project.reveal()
    add_note(project, "1", "Remember this one.")
    predictor = build_predictor(project, recipe=Recipe("bm25", notes="all"))
    assert (len(predictor.demonstrations), predictor.note_count) == (3, 1)
    server.answer = lambda prompt: project.task.render([])
    leave_one_out(predictor, RunContext())
    noted = {query_of(prompt): "Remember this one." in prompt for prompt in server.prompts}
    assert noted == {"Hi": False, "Bye": True, "Yes": True}


def test_a_local_model_skips_the_rule_notes_that_nobody_read(tmp_path, server):
    project = with_labels(tmp_path, "repairs", 8, server)
    server.answer = lambda prompt: "no" if "### Case" in prompt else project.task.render([])
    made = make_notes(project, preset="paper")
    accept_all(project)
    assert build_predictor(project, recipe=RECOMMENDED).note_count == made.by_rule > 0
    assert build_predictor(project, ModelSettings(), Recipe()).note_count == made.by_rule
    count = count_notes(project, ModelSettings(), RECOMMENDED)
    assert count.used == 0 and f"leaves out {made.by_rule} note" in count.reason
    assert not count_notes(project, recipe=RECOMMENDED).reason


@pytest.mark.parametrize("heeds_notes", [True, False])
def test_the_check_tells_a_real_gain_from_noise(tmp_path, server, heeds_notes):
    project = with_labels(tmp_path, "commands", 24, server)
    gold, careless = answers_of(project), fallible("commands")
    server.answer = careless
    with pytest.raises(UserError, match="nothing to compare"):
        check_recipes(project)
    before = basis_of(project)
    make_notes(project)
    accept_all(project)
    if heeds_notes:
        server.answer = lambda prompt: gold[query_of(prompt)] if "Notes:" in prompt else careless(prompt)
    found = check_recipes(project)
    assert [each.name for each in found.recipes] == (
        ["Notes", "No notes"] if heeds_notes else ["No notes", "Notes"]
    )
    assert found.recipes[1].clearly_behind is heeds_notes
    assert ("by more than noise" if heeds_notes else "within noise") in found.verdict
    assert found.basis == basis_of(project) != before


def test_classes_are_checked_under_all_four_recipes(tmp_path, server):
    project = with_labels(tmp_path, "reviews", 12, server)
    server.answer = fallible("reviews")
    make_notes(project)
    accept_all(project)
    server.calls.clear()
    expected, found = forecast_check(project), check_recipes(project)
    assert {each.name for each in found.recipes} == {"Neither", "Notes", "Prediction feedback", "Both"}
    assert 0 < len(server.calls) <= expected.calls == 5 * 12
    assert any("Prediction:" in prompt and "Notes:" in prompt for prompt in server.prompts)


@pytest.mark.parametrize(
    "forms", [["yes", "no"], ["SELECT a FROM f(b)", "SELECT c FROM g(d)"], ["f()", "[IN:A ]"]]
)
def test_forms_of_any_shape_and_texts_with_no_words_are_weighed(server, forms):
    shown = tuple(Demonstration(Example(str(i), f"text {i} !"), forms[i % 2]) for i in range(8))
    model = ModelSettings("scripted", server.url)
    server.answer = lambda prompt: forms[0]
    predictor = InContextPredictor(TaskSpec("parse"), shown, ENCODER, model, RECOMMENDED)
    weighed = replace(fit(predictor, RunContext()), weights={"model": 5.0, "labels": 1.0})
    assert [each.answer.label for each in Labeller(weighed).label(["\u200b", "(", "text 9"])] == [
        forms[0]
    ] * 3
