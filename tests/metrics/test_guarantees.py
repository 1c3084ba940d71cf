"""The quick form of benchmarks/guarantees.py. Each bound allows for the simulation's own noise."""

import numpy as np
import pytest
from scipy.stats import binom, chisquare
from sklearn.metrics import roc_auc_score

from tests.support.simulated_runs import auroc_trials, score_trials, simulated_run, threshold_trials
from verbicl_core.metrics import scores
from verbicl_core.metrics.confidence import (
    UNUSABLE,
    candidate_cutoffs,
    discrimination,
    lowest_safe_cutoff,
    suggested_audit_size,
)
from verbicl_core.records import Answer, Prediction
from verbicl_core.workflow.results.audits import audit_order


def most_misses(trials):
    return binom.ppf(0.99, trials, 0.05) / trials


def answered(confidences):
    return [Prediction("", "ok", Answer("a"), each) for each in confidences]


@pytest.mark.parametrize(
    ("kind", "accuracy", "size", "skips", "widest"),
    [
        ("accuracy", 0.9, 100, 0, 0.14),
        ("accuracy", 0.6, 100, 0.6, 0.5),
        ("F1 of a class of 10%", 0.9, 100, 0, 0.5),
        ("macro F1, 5 classes, rarest 2%", 0.6, 100, 0, 0.4),
        ("macro F1, 5 classes, rarest 2%", 0.98, 30, 0, 0.55),
        ("span F1", 0.9, 30, 0, 0.4),
        ("span F1", 0.6, 100, 0, 0.27),
    ],
)
def test_the_interval_holds_the_runs_score(monkeypatch, kind, accuracy, size, skips, widest):
    monkeypatch.setattr(scores, "RESAMPLES", 400)
    held, width = score_trials(simulated_run(kind, accuracy, size=2_000), size, 120, skips)
    assert 1 - held <= most_misses(120) and width < widest


@pytest.mark.parametrize(("signal", "accuracy", "least_kept"), [(0, 0.895, 0), (2, 0.8, 0.5)])
def test_the_threshold_keeps_its_promise(signal, accuracy, least_kept):
    broken, kept = threshold_trials(simulated_run("accuracy", accuracy, signal, size=2_000), 300, [0.1], 120)
    assert broken.mean() <= most_misses(120) and kept.mean() >= least_kept


def test_the_interval_holds_the_runs_auroc():
    assert 1 - auroc_trials(simulated_run("accuracy", 0.8, 2, size=2_000), 40, 200) <= most_misses(200)


def test_every_text_is_as_likely_to_be_drawn():
    assert (
        chisquare(np.bincount([i for seed in range(500) for i in audit_order(20, 1, seed)[:4]])).pvalue > 0.01
    )


def test_auroc_agrees_with_scikit_learn_through_ties():
    rng = np.random.default_rng(0)
    sure = rng.integers(0, 5, 200) / 4
    rights = (rng.random(200) < 0.3 + sure / 2).tolist()
    found = discrimination([*answered(sure), Prediction("", "invalid", confidence=1)], [*rights, False])
    assert found.auroc.value == pytest.approx(roc_auc_score([*rights, False], [*sure, -1]))
    assert [point.confidence for point in found.curve][:4] == [1, 0.75, 0.5, 0.25]
    assert (found.curve[-1].coverage, found.curve[-1].risk) == (1, found.wrong / 201)


@pytest.mark.parametrize(("sure", "rights"), [([0.2, 0.9], [True] * 2), ([None, None], [True, False])])
def test_auroc_is_undefined_with_nothing_to_tell_apart_or_to_tell_by(sure, rights):
    found = discrimination(answered(sure), rights)
    assert found.auroc is None and found.undefined


def test_ties_stay_together_and_unusable_replies_never_pass():
    run = [UNUSABLE] * 10 + [0.5] * 60 + [0.9] * 30
    assert [(cut.confidence, cut.kept) for cut in candidate_cutoffs(run, [])] == [(0.9, 30), (0.5, 90)]
    assert lowest_safe_cutoff(candidate_cutoffs([UNUSABLE], [(UNUSABLE, False)]), 0.5, 1) is None
    assert suggested_audit_size([], 0.5, 1, 10) is None


@pytest.mark.parametrize(("signal", "accuracy", "size"), [(2, 0.7, 30), (1, 0.93, 100)])
def test_the_advised_audit_size_gives_a_threshold_more_often_than_not(signal, accuracy, size):
    run, rate, came_true = simulated_run("accuracy", accuracy, signal, size=2_000), 0.05, []

    def audit(size, seed):
        sample = run.sample(size, seed)
        cuts = candidate_cutoffs(
            run.confidences, list(zip(run.confidences[sample], run.rights[sample], strict=True))
        )
        return cuts, lowest_safe_cutoff(cuts, rate, size / 2_000)

    for seed in range(20):
        cuts, found = audit(size, seed)
        if not found and (advised := suggested_audit_size(cuts, rate, size, 2_000)):
            came_true.append(audit(advised, seed)[1] is not None)
    assert len(came_true) >= 10 and np.mean(came_true) > 0.5


def test_more_labels_are_advised_only_where_they_could_help():
    run = [0.5] * 100_000
    clean, poor = (candidate_cutoffs(run, [(0.5, i >= wrong) for i in range(30)]) for wrong in (0, 6))
    assert lowest_safe_cutoff(clean, 0.05, 30 / 100_000) is None
    # 59 would do only if no error came.
    assert 120 <= suggested_audit_size(clean, 0.05, 30, 100_000) < 150
    assert suggested_audit_size(poor, 0.05, 30, 100_000) is None
    assert lowest_safe_cutoff(candidate_cutoffs(run, [(0.5, True)] * 59), 0.05, 59 / 100_000).kept == 100_000
