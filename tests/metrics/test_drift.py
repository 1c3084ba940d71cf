import random

import pytest

from verbicl_core.metrics.drift import EMPTY, UNUSABLE, Profile, differences, profile_of
from verbicl_core.records import Answer, Prediction, TaskSpec
from verbicl_core.tasks import task_for


def two_classes(texts, share, confidences=()):
    return Profile(texts, {"a": round(texts * share), "b": texts - round(texts * share)}, tuple(confidences))


def test_a_profile_counts_texts_and_samples_the_confidences_evenly():
    task, odd = (
        task_for(TaskSpec("multilabel")),
        [Prediction("", "invalid", None, 0.0), Prediction("", "failed")],
    )
    answered = (Prediction("", "ok", Answer(["a", "b"][: n % 3]), n / 6_000) for n in range(6_000))
    profile = profile_of(task, [*answered, *odd])
    assert (profile.texts, profile.names) == (6_001, {EMPTY: 2_000, UNUSABLE: 1, "a": 4_000, "b": 2_000})
    assert len(profile.confidences) == 1_000 and profile.confidences[500] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("texts", "before", "now", "is_shifted"),
    [(20, 0.5, 0.7, False), (100_000, 0.5, 0.55, False), (300, 0.5, 0.7, True), (5_000, 0.01, 0.05, True)],
)
def test_a_share_must_differ_significantly_and_by_enough(texts, before, now, is_shifted):
    assert bool(differences(two_classes(texts, before), two_classes(texts, now)).shares) == is_shifted


@pytest.mark.parametrize(
    ("texts", "fall", "is_shifted"),
    [(20, 0.15, False), (1_000, 0.05, False), (300, 0.15, True), (300, 0, False)],
)
def test_so_must_the_confidence(texts, fall, is_shifted):
    before, now = (two_classes(texts, 0.5, (n / texts - by for n in range(texts))) for by in (0, fall))
    assert bool(differences(before, now).confidence) == is_shifted


def test_many_names_raise_no_more_false_alarms():
    rng, task = random.Random(0), task_for(TaskSpec("classify"))

    def drawn(texts):
        return profile_of(
            task, (Prediction("", "ok", Answer(str(rng.randrange(30))), 1.0) for _ in range(texts))
        )

    found = [differences(drawn(100), drawn(300)) for _ in range(50)]
    assert sum(bool(each.shares or each.confidence) for each in found) <= 1
