import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from tests.support.projects import TRIAL_CALLS, query_of, with_labels
from tests.support.results import gold_rows, teachable, with_notes_run
from tests.support.scripted_server import Fault, ScriptedServer
from tests.support.word_encoder import WordEncoder
from verbicl_core.cli.main import cli
from verbicl_core.errors import UserError
from verbicl_core.models.replies import GREETING
from verbicl_core.predictors.icl.recipe import Feedback
from verbicl_core.records import ModelSettings
from verbicl_core.store import labels
from verbicl_core.store.batches import REFERENCE
from verbicl_core.store.labels import LabelRow
from verbicl_core.workflow.export import export
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.notes.review import accept_all
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.overview import spent
from verbicl_core.workflow.predict import try_sentence
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.comparisons import (
    baseline_of,
    compare,
    headline_run,
    make_baseline,
    note_uses,
)
from verbicl_core.workflow.results.evaluation import evaluate
from verbicl_core.workflow.results.report import report
from verbicl_core.workflow.results.run_costs import costs_of
from verbicl_core.workflow.results.scoring import score
from verbicl_core.workflow.results.summary import summarise
from verbicl_core.workflow.select import picks

TEXTS = {row["id"]: row["text"] for row in gold_rows("reviews")}


@pytest.fixture(scope="module")
def predicted(tmp_path_factory):
    with ScriptedServer(teachable("reviews")) as server:
        yield server, *with_notes_run(tmp_path_factory.mktemp("results"), server, "reviews")


@pytest.fixture
def server(predicted):
    predicted[0].answer = teachable("reviews")
    return predicted[0]


@pytest.fixture
def run(predicted):
    return predicted[2]


@pytest.fixture
def project(predicted, server, tmp_path):
    predicted[1].backup(tmp_path / "copy.verbicl")
    return Project(tmp_path / "copy.verbicl")


@pytest.fixture
def word_encoder(monkeypatch):
    monkeypatch.setattr(try_sentence, "Encoder", lambda *settings: WordEncoder())


def command(*arguments):
    result = CliRunner().invoke(cli, [str(each) for each in arguments], catch_exceptions=False)
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_only_the_same_labeller_without_notes_on_the_same_examples_is_the_baseline(project, run):
    bare = replace(project.settings.recipe, notes="none")
    sample = predict(project, limit=5)
    predict(project, limit=5, recipe=replace(bare, shots=2))
    predict(project, limit=6, recipe=bare)
    assert baseline_of(project, sample) is None
    assert summarise(project, sample.id).cards[1].answer == "Not measured"
    baseline = make_baseline(project, sample.id)
    assert baseline_of(project, sample) == baseline
    assert baseline_of(project, run) is None
    assert headline_run(project) == run


def test_notes_that_help_are_said_to_help(project, run):
    baseline = make_baseline(project, run.id)
    summary = summarise(project)
    assert summary.cards[1].answer == "They helped" and not summary.lacks_baseline
    assert summary.effect.difference.value == pytest.approx(
        summary.score.value - score(project, baseline.id).value
    )
    assert all(len(TEXTS[i]) % 6 in (2, 4) for i in summary.effect.fixed)
    assert summary.effect.scores == pytest.approx((summary.score.value, score(project, baseline.id).value))
    assert f"{score(project, baseline.id).value:.1%} without" in summary.cards[1].lines[0]
    backwards = compare(project, baseline.id, run.id)
    assert (backwards.verdict, backwards.broken, backwards.fixed) == ("worse", summary.effect.fixed, [])


def test_a_baseline_is_the_default_run_only_once_it_is_asked_for_itself(project, run):
    baseline = make_baseline(project, run.id)
    assert score(project).run == run.id
    assert export(project, "labeller").data == export(project, "labeller", run_id=run.id).data
    assert predict(project, recipe=replace(project.settings.recipe, notes="none")).id == baseline.id
    assert score(project).run == baseline.id


def test_a_run_from_before_the_notes_is_their_baseline(tmp_path, server):
    project = with_labels(tmp_path, "reviews", server=server)
    before = predict(project, limit=5)
    make_notes(project)
    accept_all(project)
    after = predict(project, limit=5)
    assert summarise(project).effect.against == before.id == make_baseline(project, after.id).id
    server.calls.clear()
    predict(project, limit=5, recipe=replace(project.settings.recipe, notes="none"))
    assert not server.calls


def test_prediction_feedback_has_a_baseline_and_its_priors_are_in_its_cost(tmp_path, server):
    project, plain = with_labels(tmp_path, "reviews", server=server), server.answer
    server.answer = lambda p: plain(f"\nNotes:\n{p}" if "Correct Label:" in p else p)
    run = predict(project, recipe=replace(project.settings.recipe, feedback=Feedback()))
    summary = summarise(project)
    assert {step: usage.calls for step, usage in summary.costs.items()} == {
        "Predicting": 40,
        "Prior predictions": 8,
        "Trying it on the labels": TRIAL_CALLS,
    }
    assert (
        sum(usage.input_tokens for usage in summary.costs.values()) == spent(project)["scripted"].input_tokens
    )
    assert summary.lacks_baseline
    server.calls.clear()
    assert command("compare", project.path, "--make-baseline", "--json")["changed"] == ["prediction feedback"]
    assert len(server.calls) == 40 and not any("Prediction:" in prompt for prompt in server.prompts)
    summary = summarise(project)
    assert summary.score.run == run.id
    assert (summary.cards[1].question, summary.cards[1].answer) == ("Did the feedback help?", "It helped")
    html = report(project)
    assert "came with prediction feedback" in html and "Right only with feedback" in html


def test_a_selectors_calls_are_in_the_cost_once(tmp_path, server, monkeypatch):
    words = WordEncoder()
    monkeypatch.setattr("verbicl_core.coverage.Encoder.encode", lambda self, texts: words.encode(texts))
    project = with_labels(tmp_path, "reviews", server=server)
    with project.write() as db:
        db.execute("delete from gold where row between 31 and 150")
        db.execute("delete from examples where row between 31 and 150")
    while picks.select(project, 12, "vote-k").waiting:
        reveal(project)
    bought = spent(project)["scripted"].calls
    predict(project, limit=3)
    assert summarise(project).costs["Picking"].calls == bought > 3


def test_a_comparison_names_every_setting_that_differs(project, run):
    other = predict(project, limit=3, recipe=replace(project.settings.recipe, shots=2, notes="none"))
    printed = command("compare", project.path, "--run", run.id, "--against", other.id)
    assert "The runs differ in: notes, examples in a prompt." in printed


def test_calls_that_got_no_reply_do_not_make_the_notes_look_good(project, server, run):
    with_notes, lost = server.answer, set(list(TEXTS.values())[::10])

    def answer(prompt):
        if prompt == GREETING.prompt:
            return "OK"
        return Fault(500) if query_of(prompt) in lost else with_notes(f"\nNotes:\n{prompt}")

    server.answer = answer
    make_baseline(project, run.id)
    summary = summarise(project, run.id)
    answered = sum(text not in lost for text in TEXTS.values())
    assert (summary.effect.n, summary.effect.fixed, summary.effect.provisional) == (answered, [], True)
    assert summary.cards[1].answer == "Too close to tell" and summary.lacks_baseline
    before = evaluate(project, summary.effect.against)
    server.answer = with_notes
    make_baseline(project, run.id)
    assert evaluate(project, before.run.id) is not before
    assert summarise(project, run.id).effect.n == 40


def test_runs_are_paired_on_the_examples_that_they_share(project, run):
    comparison = compare(project, predict(project, limit=7).id, run.id)
    assert (comparison.n, comparison.difference.value, comparison.verdict) == (7, 0, "too close to tell")
    assert "Only the 7 in both" in comparison.remarks[0]


def test_a_judged_run_is_kept_until_its_truth_changes(project):
    judged = evaluate(project)
    assert evaluate(project) is judged
    wrong, before = next(each for each in judged.examples if not each.right), score(project)
    with project.write() as db:
        labels.add(db, REFERENCE, [LabelRow(wrong.example.id, wrong.prediction.answer.label, "typed", "a")])
    assert score(project).errors["wrong_label"] == before.errors["wrong_label"] - 1
    assert "39 taken from the labels that came with the data, 1 entered in this project" in report(project)


@pytest.mark.parametrize("placement", ["inline", "all"])
def test_a_note_counts_as_shown_where_the_prompt_sent_held_it(project, server, placement):
    server.calls.clear()
    judged = evaluate(
        project, predict(project, recipe=replace(project.settings.recipe, shots=2, notes=placement)).id
    )
    sent = {
        each.example.id: try_sentence.exchanges(judged.predictor, each.example, each.prediction)
        for each in judged.examples
    }
    assert {call.prompt for [call] in sent.values()} == set(server.prompts[TRIAL_CALLS:])
    uses = note_uses(judged)
    assert uses[0].example_ids
    for text in {use.text for use in uses}:
        counted = {i for use in uses if use.text == text for i in use.example_ids}
        assert counted == {i for i, [call] in sent.items() if f"- {text}" in call.prompt}


def test_a_comparison_names_a_change_of_recipe(tmp_path, server):
    project = with_labels(tmp_path, "reviews", server=server)
    plain = predict(project, limit=3)
    other = predict(project, limit=3, recipe=replace(project.settings.recipe, constrained=False, votes=2))
    assert compare(project, other.id, plain.id).changed == ["recipe", "votes"]


def test_the_cost_of_notes_is_what_the_ledger_recorded(tmp_path, server):
    project = with_labels(tmp_path, "reviews", server=server)
    project.configure(
        model=ModelSettings("small", server.url, price_name="gpt-6-luna"),
        writer=ModelSettings("large", server.url, price_name="gpt-6.2-sol", temperature=0.5),
    )
    make_notes(project)
    accept_all(project)
    bought = spent(project)["small"] + spent(project)["large"]
    predict(project, limit=3)
    summary = summarise(project)
    assert summary.costs["Writing notes"].calls == bought.calls
    assert summary.costs["Writing notes"].cost == pytest.approx(bought.cost) and bought.cost > 0
    project.configure(writer=None)
    assert costs_of(project, summary.evaluated)["Writing notes"] == summary.costs["Writing notes"]


def test_the_commands_score_list_and_compare(project, run):
    scored = command("score", project.path, "--json")
    assert scored["metric"] == "macro_f1" and scored["interval"][0] < scored["value"] < scored["interval"][1]
    assert set(scored["errors"]) == {"wrong_label", "invalid"}
    with pytest.raises(UserError, match="--make-baseline"):
        command("compare", project.path)
    comparison = command("compare", project.path, "--make-baseline", "--json")
    assert (comparison["run"], comparison["verdict"]) == (run.id, "better")
    assert comparison["fixed"][0] in command("compare", project.path)
    assert [each["id"] for each in command("runs", project.path, "--json")] == [comparison["against"], run.id]


def test_trying_a_sentence_shows_what_covers_each_word(project, server, word_encoder):
    source = evaluate(project).predictor.demonstrations[3].example.text
    trial = try_sentence.try_sentence(project, source, {"aspect": "food"})
    assert trial.exchanges[0].prompt == server.prompts[-1]
    assert trial.exchanges[0].prompt.endswith("Aspect: food\nOutput:")
    assert trial.covers
    for cover in trial.covers:
        there = trial.demonstrations[cover.index].example.text[slice(*cover.matched)]
        assert there.lower() == source[cover.start : cover.end].lower()
    printed = command("try", project.path, source, "--context", "aspect=food")
    assert printed.startswith(trial.prediction.answer.label) and "Chosen for: " in printed


@pytest.mark.parametrize(
    ("text", "context", "message"),
    [
        (" ", {}, "Type a text"),
        ("x" * 2001, {}, "at most 2,000"),
        ("Fine", {"topic": "x"}, "Choose from aspect"),
    ],
    ids=["empty", "long", "unknown field"],
)
def test_a_bad_trial_is_refused(project, text, context, message):
    with pytest.raises(UserError, match=message):
        try_sentence.try_sentence(project, text, context)
