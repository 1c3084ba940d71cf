"""The next round, audits' hold on texts, and the Select page without a browser."""

import json

import pytest
from click.testing import CliRunner

from tests.support.audits import label, stored_run, with_pool_run
from tests.support.labelling import stored, to_label
from tests.support.pages import open_page
from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.cli.select import next_round
from verbicl_core.errors import UserError
from verbicl_core.records import Answer, EncoderSettings, Prediction
from verbicl_core.store import batches
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.label.annotations import skip
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.label.queue import read_queue
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.results.audits import draw_audit, reveal_audit, sample_of
from verbicl_core.workflow.results.rounds import propose_round, scores_by_round
from verbicl_core.workflow.results.thresholds import set_threshold
from verbicl_core.workflow.select.picks import coverage_record, effort_of, minutes_for, picked, select

pytestmark = pytest.mark.usefixtures("word_vectors")


def with_run(folder, confidences, known=0):
    """`confidences` is by text, and may be a status. The first `known` texts are picked."""
    texts, predictions = list(confidences), []
    project = to_label(folder, "classify", texts, ["cat", "dog"])
    project.configure(encoder=EncoderSettings("words"))
    with project.write() as db:
        batches.drop_unlabelled(db, DEMONSTRATIONS, "picked")
        batches.append(db, DEMONSTRATIONS, map(str, range(known)), "random")
    for number, each in list(enumerate(confidences.values()))[known:]:
        fields = (each,) if isinstance(each, str) else ("ok", Answer("cat"), each)
        predictions.append(Prediction(str(number), *fields))
    stored_run(project, predictions)
    return project


def numbered(folder, size=80):
    project, run = with_pool_run(folder, size)
    project.configure(encoder=EncoderSettings("words"))
    return project, run


def texts_of(project, ids):
    return {each.text for each in picked(project) if each.id in ids}


def test_a_round_is_unsure_uncovered_and_varied(tmp_path):
    unsure = {"a b c d": 0.01, "p q r": 0.1, "p q": 0.05, "x y": "invalid"}
    sure = {f"e{n} f{n} g{n} h{n} i{n}": 0.9 for n in range(12)}
    project = with_run(tmp_path, {"d c b a": None, "no reply came here": "failed"} | unsure | sure, known=1)
    done = propose_round(project, 2)
    assert texts_of(project, done.ids) == {"p q r", "x y"} and done.remarks == []
    assert all(coverage_record(project).new_words[each] for each in done.ids)


def test_a_run_with_no_confidences_says_so_and_takes_its_unusable_replies(tmp_path):
    project = with_run(tmp_path, {f"t{n}": None for n in range(30)} | {"one two three": "refused"})
    done = propose_round(project, 1)
    assert texts_of(project, done.ids) == {"one two three"} and "no confidences" in done.remarks[0]


def test_asking_again_adds_nothing_and_a_larger_count_extends(tmp_path):
    project, run = numbered(tmp_path)
    first = propose_round(project, 4)
    assert (propose_round(project, 4).ids, len(picked(project))) == (first.ids, 4)
    printed = CliRunner().invoke(next_round, [str(project.path), "--count", "6", "--json"]).stdout
    more = json.loads(printed)
    assert (more["run"], more["ids"][:4], more["added"]) == (run.id, first.ids, 2)


def test_a_round_never_takes_an_audits_text_even_as_a_spare(tmp_path):
    project, _ = numbered(tmp_path)
    first = propose_round(project, 2).ids
    audited = set(draw_audit(project, size=70).ids)
    skip(project, first[0])
    assert not audited & {each.id for each in picked(project)} - set(first)
    reveal_audit(project)
    done = propose_round(project, 50)
    assert {*first, *done.ids} - audited == set(map(str, range(80))) - audited
    assert not audited & set(done.ids) - set(first) and "has only" in done.remarks[0]
    with pytest.raises(UserError, match="picked, skipped or in an audit"):
        propose_round(project, 60)


def test_selection_passes_over_a_text_until_its_audit_label_is_in(tmp_path):
    project, _ = numbered(tmp_path, 12)
    sample = draw_audit(project, size=5)
    label(project, sample.audit.sample, sample.ids[0])
    done = select(project, 12, "random")
    assert set(map(str, range(12))) - set(done.ids) == set(sample.ids[1:])
    assert "4 texts that an audit" in done.remarks[-1]


def test_a_round_needs_a_pool_run(tmp_path):
    with pytest.raises(UserError, match="Predict the rest of the pool"):
        propose_round(with_labels(tmp_path))


def test_the_page_offers_a_round_and_plots_each_rounds_score(tmp_path, monkeypatch, jobs_at_once):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    with ScriptedServer(fallible("reviews")) as server:
        project = with_labels(tmp_path, "reviews", server=server)
        predict(project, limit=6)
        predict(project, "pool", limit=12)
        page = open_page(project, "select")
        next(each for each in page.number_input if each.label == "Texts to add").set_value(3)
        next(each for each in page.button if each.label == "Pick the next round").click().run()
        assert not page.exception and len(picked(project)) == 11
        reveal(project)
        predict(project, limit=6)
    reveal_audit(project)
    rounds = [(each.label_count, each.split) for each, _ in scores_by_round(project)]
    assert rounds == [(8, "pool"), (8, "test"), (11, "test")]
    (chart,) = page.run().get("plotly_chart")
    assert [series["x"] for series in json.loads(chart.proto.spec)["data"]] == [[8, 11], [8]]

    before = minutes_for(picked(project), effort_of(project))
    next(each for each in page.segmented_control if each.label == "Count in").set_value("Minutes").run()
    next(each for each in page.number_input if each.label == "More minutes").set_value(2).run()
    next(each for each in page.button if each.label == "Pick more texts").click().run()
    assert not page.exception and 1.5 < coverage_record(project).minutes[-1] - before <= 2


def test_a_reviewed_text_brings_its_label_to_the_next_round(tmp_path):
    project, run = numbered(tmp_path)
    reveal_audit(project, draw_audit(project, run.id).audit.run)
    set_threshold(project, 0.01)
    review = sample_of(project, run.id).audit.review
    queued = [entry.example.id for entry in read_queue(project, review).entries]
    for each in queued[::2]:
        label(project, review, each, "eel")
    picks = propose_round(project, 8).ids
    assert 0 < len(stored(project)) < 8
    assert stored(project) == {each: "eel" for each in picks if each in queued[::2]}
    corrected = next(iter(stored(project)))
    label(project, review, corrected, "dog", read_queue(project, review).find(corrected).saved.key)
    assert stored(project)[corrected] == "dog"
