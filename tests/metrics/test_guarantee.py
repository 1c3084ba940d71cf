"""The cascade's guarantee, by simulation on answers whose errors are all known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.simulated_runs import GUARANTEE_CASES, guarantee_trials
from verbicl_core.metrics.guarantee import safe_prefix, sample_size


@pytest.mark.parametrize("case", GUARANTEE_CASES)
def test_the_agreement_holds_as_often_as_it_says(case):
    held, _, _ = guarantee_trials(case, answers=1_000, agreement=0.95, trials=400)
    assert held >= 0.93  # Two standard errors below 95%.


def test_it_asks_little_more_than_someone_who_knew_the_errors_would():
    _, asked, fewest = guarantee_trials(
        "errors where it is unsure", answers=10_000, agreement=0.95, trials=20
    )
    assert fewest < asked < fewest + 0.12


def test_the_bound_matches_a_case_worked_by_hand():
    # A sample of 5 in 10 misses all of 3 errors with chance 1/12, and all of 4 with chance 1/42.
    assert safe_prefix(10, 5, [], allowed=2) == 2
    assert safe_prefix(10, 5, [], allowed=3) == 10
    assert safe_prefix(10, 5, [7], allowed=3) == 7


@given(st.integers(0, 300), st.integers(0, 320), st.integers(0, 2**16))
def test_one_more_error_never_lets_more_answers_stand(answers, allowed, seed):
    size = sample_size(answers, allowed)
    places = np.random.default_rng(seed).choice(answers, size, replace=False).tolist()
    kept = [safe_prefix(answers, size, places[:count], allowed) for count in range(min(size, 12) + 1)]
    assert kept == sorted(kept, reverse=True) and min(allowed, answers) <= kept[-1] <= kept[0] <= answers
