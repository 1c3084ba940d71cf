import json

import pytest
from click.testing import CliRunner
from scipy.stats import binomtest

from tests.support.audits import gold_of, label, stored_run, with_pool_run
from tests.support.projects import with_labels
from tests.support.results import teachable
from tests.support.scripted_server import ScriptedServer
from verbicl_core.cli.main import cli
from verbicl_core.errors import UserError
from verbicl_core.records import Answer, Prediction, Term, to_json
from verbicl_core.store import runs
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.export import export
from verbicl_core.workflow.label.annotations import skip, undo_save
from verbicl_core.workflow.label.gold import hide_gold
from verbicl_core.workflow.label.queue import read_queue
from verbicl_core.workflow.notes.review import accept_all
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.audits import draw_audit, reveal_audit, sample_of
from verbicl_core.workflow.results.comparisons import compare, make_baseline
from verbicl_core.workflow.results.evaluation import NoGold
from verbicl_core.workflow.results.report import report
from verbicl_core.workflow.results.scoring import score
from verbicl_core.workflow.results.thresholds import review_of, set_threshold


@pytest.fixture
def project(tmp_path):
    return with_pool_run(tmp_path)[0]


def audited(project, size=200):
    draw_audit(project, size=size)
    return reveal_audit(project)


def exported(project, subject="predictions"):
    return {row["id"]: row for row in map(json.loads, export(project, subject).data.splitlines())}


def test_a_pool_run_is_scored_on_its_audit_alone(project):
    for _ in range(2):
        with pytest.raises(NoGold):
            score(project, 1)
        draw_audit(project, size=50)
    ids = reveal_audit(project).ids
    right = sum(not (int(i) < 180 and int(i) % 2) and i != "0" for i in ids)
    result = score(project, 1)
    assert (result.n, result.provisional, result.remarks) == (50, False, [])
    assert result.metrics["accuracy"].interval == pytest.approx(tuple(binomtest(right, 50).proportion_ci()))
    assert result.confidence.auroc.interval[0] > 0.5 and 75 <= result.audit.more_to_halve <= 175


def test_a_larger_audit_extends_the_same_sample_and_cannot_be_drawn_again(project, tmp_path):
    first, larger = draw_audit(project, size=20, seed=3).ids, draw_audit(project, size=70).ids
    assert larger[:20] == first and larger == draw_audit(with_pool_run(tmp_path)[0], size=70, seed=3).ids
    assert draw_audit(project).ids == larger
    for asked, message in (({"seed": 4}, "luckier"), ({"size": 10}, "only grow"), ({"seed": -1}, "from 0")):
        with pytest.raises(UserError, match=message):
            draw_audit(project, **asked)
    assert len(set(draw_audit(project, size=10**9).ids)) == 600


def test_the_sample_is_labelled_blind_and_takes_no_other_text(project):
    project.configure(suggestions=True)
    sample = draw_audit(project, size=5)
    queue = read_queue(project, sample.audit.sample)
    sent = json.dumps(to_json([queue.around(None), queue.table()]))
    assert len(queue.entries) == 5 and not any(f'"{name}"' in sent for name in ("cat", "dog", "eel"))
    assert {entry.confidence for entry in queue.entries} == {None}
    with pytest.raises(UserError, match="not in the audit"):
        label(project, sample.audit.sample, next(i for i in "123456" if i not in sample.ids))


def test_skipped_and_passed_over_texts_widen_the_interval(project):
    sample = draw_audit(project, size=40)
    batch, hard = sample.audit.sample, [i for i in sample.ids[:29] if int(i) < 180 and int(i) % 2]
    for each in sample.ids[:30]:
        if each not in hard:
            label(project, batch, each)
    skip(project, hard[0], batch)
    result = score(project)
    assert (result.provisional, result.audit.doubtful, result.audit.waiting) == (
        True,
        len(hard),
        9 + len(hard),
    )
    assert result.metrics["accuracy"].interval[0] <= binomtest(30 - len(hard), 30).proportion_ci().low + 1e-9
    assert "1 skipped" in result.remarks[1] and f"{len(hard) - 1} passed over" in result.remarks[1]
    with pytest.raises(UserError, match="Finish it first"):
        set_threshold(project, 0.2)


def test_an_undo_is_blind_but_a_later_change_is_in_doubt(project):
    sample = draw_audit(project, size=3)
    batch, (one, two, three) = sample.audit.sample, sample.ids
    early = label(project, batch, one, "cat")
    label(project, batch, two, "dog", replaces=label(project, batch, two, "eel"))
    label(project, batch, three, "cat")
    apply_edit(project, Edit({"labels": {"dog": Term("hound")}}))
    assert (sample_of(project, 1).unreliable, sample_of(project, 1).truth[two]) == ({}, "hound")
    label(project, batch, one, "eel", replaces=early)
    assert list(sample_of(project, 1).unreliable) == [one]


def test_the_rest_is_reviewed_least_sure_first_and_corrections_are_exported(project):
    sample = audited(project)
    before, found = score(project), set_threshold(project, 0.1).threshold
    first_kept = round(600 * found.cut.confidence)
    assert 0 < first_kept < 400 and len(range(first_kept | 1, 180, 2)) <= 0.1 * found.cut.kept
    queue = read_queue(project, sample.audit.review)
    ids = [entry.example.id for entry in queue.entries]
    assert ids == [str(n) for n in range(first_kept) if str(n) not in sample.ids]
    wrong = next(entry for entry in queue.entries if int(entry.example.id) % 2)
    name = wrong.example.id
    assert (wrong.suggestion, wrong.confidence) == (gold_of(int(name) + 1), int(name) / 600)
    label(project, queue.batch, name, suggestion=wrong.suggestion)
    assert score(project) == before and review_of(project, 1).corrected == 1
    for subject in ("predictions", "pool"):
        rows = exported(project, subject)
        assert [rows[name][key] for key in ("label", "labelled_by", "checked_in")] == [
            gold_of(name),
            "person",
            "review",
        ]
        assert {rows[i]["labelled_by"] for i in sample.ids} == {"gold"}
        assert [i for i, row in rows.items() if row["above_threshold"]] == [*map(str, range(first_kept, 600))]
    assert exported(project, "labels").keys() == {name, *sample.ids}
    assert "With 95% certainty, at most 10% are wrong" in report(project) and "<polyline" in report(project)
    apply_edit(project, Edit({"labels": {each: Term(each.upper()) for each in ("cat", "dog", "eel")}}))
    assert exported(project)[name]["label"] == gold_of(name).upper()
    assert all(entry.suggestion.isupper() for entry in read_queue(project, queue.batch).entries[-3:])


def test_an_export_says_when_a_pick_and_the_audit_differ(project):
    name = audited(project, 20).ids[0]
    label(project, DEMONSTRATIONS, name, gold_of(int(name) + 1))
    assert any("labelled differently in two batches" in each for each in export(project, "pool").remarks)


def test_with_no_threshold_all_is_queued_but_only_its_start_is_read(project):
    sample = audited(project, 20)
    review = set_threshold(project, 0.05)
    assert (review.threshold.cut, review.queued) == (None, 580)
    queue = read_queue(project, sample.audit.review)
    assert (len(queue.entries), queue.count("Unlabelled")) == (200, 580)
    label(project, queue.batch, queue.entries[9].example.id)
    assert len(read_queue(project, queue.batch).entries) == 210
    audited(project, 20 + review.threshold.more_labels * 2)
    assert review_of(project, 1).outdated
    again = set_threshold(project, 0.05)
    assert again.threshold.cut and again.reviewed == 1 and "tried 2 thresholds" in again.threshold.lines[-1]
    assert any("tried 2 thresholds" in remark for remark in export(project, "predictions").remarks)


def test_a_reviewed_text_stays_in_a_larger_audit_but_its_reviewer_is_not_blind(project):
    audit = audited(project, 20).audit
    set_threshold(project, 0.01)
    reviewed = [entry.example.id for entry in read_queue(project, audit.review).entries[:40]]
    for each in reviewed:
        label(project, audit.review, each)
    larger = draw_audit(project, size=120)
    mine, theirs, *_ = seen = [each for each in larger.ids if each in reviewed]
    assert (larger.seen, len(larger.truth)) == (len(seen), 20)
    queued = {entry.example.id for entry in read_queue(project, audit.review).entries}
    assert queued & set(larger.ids) == set(seen)
    label(project, audit.sample, mine)
    label(Project(project.path, "someone else"), audit.sample, theirs)
    assert list(reveal_audit(project).unreliable) == [mine]


def test_a_label_typed_after_an_undone_reveal_is_not_blind(project):
    sample = audited(project, 4)
    batch, (first, second, *rest) = sample.audit.sample, sample.ids
    undo_save(project, first, None, 0, batch)
    assert hide_gold(project, batch=batch) == 3 and not sample_of(project, 1).unreliable
    never_shown = draw_audit(project, size=5).ids[-1]
    for each in (first, second, never_shown):
        label(project, batch, each)
    assert list(reveal_audit(project).unreliable) == [first, second]
    assert sample_of(project, 1).truth.keys() == {first, second, *rest, never_shown}


def test_a_threshold_lapses_when_retried_calls_bring_new_answers(project):
    audited(project)
    set_threshold(project, 0.1)
    with project.write() as db:
        runs.put_predictions(db, runs.get(db, 1), [Prediction("0", "ok", Answer("eel"), 0.99)], 1)
    assert "above_threshold" not in exported(project)["0"]


def test_another_pool_run_is_compared_on_the_audit_and_old_runs_need_no_confidence(project):
    audited(project, 100)
    other = stored_run(project, [Prediction(str(n), "ok", Answer(gold_of(n))) for n in range(600)], "other")
    assert compare(project, other.id, 1).verdict == "better"
    with pytest.raises(NoGold):
        score(project, other.id)
    audited(project, 60)
    assert score(project).confidence.auroc is None and "<polyline" not in report(project, other.id)
    review = set_threshold(project, 0.05)
    assert (review.threshold.cut.kept, review.queued) == (600, 0)


def test_the_baseline_of_an_audit_costs_its_texts_and_is_never_the_default_export(tmp_path):
    with ScriptedServer(teachable()) as server:
        project = with_labels(tmp_path, server=server)
        make_notes(project)
        accept_all(project)
        run = predict(project, "pool", limit=20)
        before = build_predictor(project)
        audited(project, 6)
        assert make_baseline(project, run.id).size == compare(project).n == 6
    assert (score(project).run, len(exported(project))) == (run.id, 20)
    assert build_predictor(project) == before


def test_the_commands(project):
    def verbicl(command, *options):
        result = CliRunner().invoke(cli, [command, str(project.path), *options], catch_exceptions=False)
        return json.loads(result.stdout) if "--json" in options else result.stdout

    assert 'under "Audit of run 1"' in verbicl("audit", "--size", "150")
    assert verbicl("audit", "--reveal", "--json")["score"] == verbicl("score", "--json")
    assert "AUROC" in verbicl("score") and "would halve the likely range" in verbicl("score")
    found = verbicl("threshold", "--error-rate", "0.1", "--json")
    assert found["threshold"] == found["cut"]["confidence"] and found["to_review"] > 0
    with pytest.raises(UserError, match="between 0 and 1"):
        verbicl("threshold", "--error-rate", "5")
