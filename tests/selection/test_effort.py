"""A budget in minutes: the estimate of effort, and selecting by it."""

import numpy as np
import pytest

from tests.support.word_encoder import WordEncoder, made_up_texts
from verbicl_core.errors import UserError
from verbicl_core.records import Example, TaskSpec, Term
from verbicl_core.selection import SELECTORS, Effort, SelectionJob, estimate_effort, explain, select
from verbicl_core.tasks import task_for

CLASSES = task_for(TaskSpec("classify", (Term("yes"), Term("no"))))
EFFORT = Effort(1.0, overhead=2)
EXAMPLES = [Example(str(number), text) for number, text in enumerate(made_up_texts(80))]


def by_time(method, seconds, examples=EXAMPLES, **options):
    return select(method, SelectionJob(examples, 1000 * seconds, effort=EFFORT, **options), WordEncoder())


def seconds_of(indices):
    return sum(len(EXAMPLES[index].text.split()) + 2 for index in indices)


def times(count, overhead, seed=0):
    """Half a second a word, give or take a quarter."""
    rng = np.random.default_rng(seed)
    return [("word " * n, 0.5 * (n + overhead) * rng.lognormal(0, 0.25)) for n in rng.integers(3, 60, count)]


def test_a_few_times_leave_the_guess_which_is_slower_for_forms():
    guess = estimate_effort(CLASSES, [])
    assert estimate_effort(CLASSES, times(4, 8)) == guess and guess.timed == 0
    assert estimate_effort(task_for(TaskSpec("parse")), []).milliseconds("a b") > guess.milliseconds("a b")


@pytest.mark.parametrize("overhead", [2, 8, 64])
def test_own_times_give_the_pace_whatever_the_breaks_and_slips(overhead):
    clean = times(100, overhead)
    strays = [("a short one", 1800.0)] * 10 + [("word " * 50, 0.2)] * 5
    effort = estimate_effort(CLASSES, clean + strays)
    assert effort.timed == 115
    for length in (5, 50):
        assert effort.milliseconds("word " * length) == pytest.approx(500 * (length + overhead), rel=0.15)


def test_times_that_agree_on_nothing_still_give_a_pace():
    effort = estimate_effort(CLASSES, [("", seconds) for seconds in (0.1, 0.1, 0.1, 900, 900, 900)])
    assert effort.milliseconds("") >= 100


@pytest.mark.parametrize("method", [name for name, each in SELECTORS.items() if not each.needs_count])
def test_the_picks_fill_the_time_and_more_time_extends_them(method):
    first = by_time(method, 60, spare=2)
    assert seconds_of(first.picks) <= 60 < seconds_of([*first.picks, first.spares[0]])
    more = by_time(method, 150, chosen=first.picks).picks
    assert first.picks + more == by_time(method, 150).picks and more[:2] == first.spares


@pytest.mark.parametrize("method", [name for name, each in SELECTORS.items() if each.needs_count])
def test_a_method_that_needs_a_count_says_so(method):
    with pytest.raises(UserError, match="cannot pick by time"):
        by_time(method, 60)


@pytest.mark.parametrize("method", ["coverage", "bow"])
def test_a_short_text_beats_a_long_one_that_adds_little_more(method):
    texts = ["a b c", "a b c d " + "a " * 20, "a b", "b c"]
    examples = [Example(text, text) for text in texts]
    assert select(method, SelectionJob(examples, 1), WordEncoder()).picks == [1]
    assert 1 not in by_time(method, 26, examples).picks


def test_too_little_time_picks_nothing_and_too_much_picks_all():
    assert by_time("coverage", 1).picks == []
    everything = by_time("coverage", 10**6)
    assert len(everything.picks) == 80 and "more than enough" in everything.remarks[0]


def test_random_picks_get_the_same_time_in_the_explanation():
    shortest = sorted(range(80), key=lambda index: seconds_of([index]))[:10]
    timed, counted = (explain(EXAMPLES, shortest, WordEncoder(), 0, effort=each) for each in (EFFORT, None))
    assert timed.curve == counted.curve and timed.random_curve[-1] < counted.random_curve[-1]
    assert (timed.spent[-1], counted.spent[-1]) == (1000 * seconds_of(shortest), 10)


def test_a_text_is_not_picked_for_being_short_alone():
    examples = [Example(text, text) for text in ("!", "a b c d", "a b c e", "a b d f")]
    assert by_time("coverage", 6, examples).picks == [1]
