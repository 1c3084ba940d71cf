"""What holds for every selector."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.word_encoder import WordEncoder, made_up_texts
from verbicl_core.errors import UserError
from verbicl_core.records import Example
from verbicl_core.selection import SELECTORS, SelectionJob, pool, select, selectors

TWO_PHASE = ["vote-k", "covericl"]
NESTED = ["coverage", "random", "idds", "fast-vote-k", "ideal", "bow", "longest"]
every_method = pytest.mark.parametrize("method", SELECTORS)


def examples_of(texts):
    return [Example(str(number), text) for number, text in enumerate(texts)]


EXAMPLES = examples_of(made_up_texts(120))


def run(method, examples, budget, encoder=None, **options):
    """Selects as the workflow does, meeting a request for confidence."""
    job = SelectionJob(examples, budget, **options)
    first = select(method, job, encoder or WordEncoder())
    if not first.request:
        return first
    confidence = {index: index * 37 % 101 / 101 for index in first.request.indices}
    job = replace(job, chosen=[*job.chosen, *first.picks], confidence=confidence)
    second = select(method, job, encoder or WordEncoder())
    assert second.request is None
    return replace(second, picks=first.picks + second.picks)


@every_method
def test_the_budget_is_met_and_the_result_repeats(method):
    selection = run(method, EXAMPLES, 20, spare=5, seed=3)
    assert (len(selection.picks), len(selection.spares), selection.remarks) == (20, 5, [])
    assert len({*selection.picks, *selection.spares}) == 25
    assert all(type(index) is int for index in selection.picks + selection.spares)
    assert run(method, EXAMPLES, 20, seed=3).picks == selection.picks


@every_method
def test_chosen_and_barred_texts_and_their_duplicates_stay_out(method):
    examples = examples_of(made_up_texts(20) * 3)
    selection = run(method, examples, 10, chosen=[21, 2], excluded={43, 4}, spare=99)
    assert len(selection.picks) == 8
    assert sorted(selection.picks + selection.spares) == [0, *range(5, 20)]


@every_method
def test_the_same_text_in_another_context_is_no_duplicate(method):
    examples = [Example(aspect, "Slow but tasty", {"aspect": aspect}) for aspect in ("food", "service")]
    assert sorted(run(method, examples, 2).picks) == [0, 1]


@every_method
@pytest.mark.parametrize("texts", [[], ["one"], ["", " "], ["a", "A", "a", "", "b c", "😀"]])
def test_a_budget_above_the_pool_takes_all_with_a_remark(method, texts):
    selection = run(method, examples_of(texts), 10)
    assert sorted(texts[index] for index in selection.picks) == sorted(set(texts))
    assert f"only {len(set(texts))} distinct" in selection.remarks[0]


@every_method
def test_a_spent_budget_picks_and_encodes_nothing(method):
    encoder = WordEncoder()
    selection = select(method, SelectionJob(EXAMPLES, 2, chosen=[1, 2, 3]), encoder)
    assert (selection.picks, selection.request, encoder.seen) == ([], None, set())


@every_method
def test_a_large_pool_is_sampled_before_encoding(method, monkeypatch):
    monkeypatch.setattr(selectors, "MAX_CANDIDATES", 40)
    monkeypatch.setattr(selectors, "MAX_SCORED", 40)
    encoder = WordEncoder()
    selection = run(method, EXAMPLES, 12, encoder)
    assert len(set(selection.picks)) == 12
    assert len(encoder.seen) == (0 if method in ("random", "longest", "bow") else 40)
    assert ("sample of 40 of its 120" in "".join(selection.remarks)) == (method not in ("random", "longest"))
    assert len(set(run(method, EXAMPLES, 50).picks)) == 50


def test_long_texts_make_the_sample_smaller(monkeypatch):
    monkeypatch.setattr(pool, "MAX_TEXT_BYTES", 1000)
    encoder = WordEncoder()
    assert "random sample" in run("coverage", EXAMPLES, 5, encoder).remarks[0]
    assert 1000 <= sum(map(len, encoder.seen)) < 1100


def test_only_a_large_pool_gets_the_quick_encoder():
    encoder = WordEncoder()
    encoder.quick = lambda: "quick"
    assert pool.encoder_for(EXAMPLES, encoder) is encoder
    assert pool.encoder_for(EXAMPLES * 50, encoder) == "quick"


@pytest.mark.parametrize("method", NESTED)
@pytest.mark.parametrize("limit", [90, 1000])
def test_extending_equals_picking_at_once(method, limit, monkeypatch):
    monkeypatch.setattr(selectors, "MAX_CANDIDATES", limit)
    start = run(method, EXAMPLES, 16, spare=3)
    rest = run(method, EXAMPLES, 64, chosen=start.picks).picks
    assert start.picks + rest == run(method, EXAMPLES, 64).picks
    assert start.spares == rest[:3]


@pytest.mark.parametrize(("method", "first", "shots"), [("vote-k", 4, 4), ("covericl", 10, 5)])
def test_two_phase_methods_ask_for_confidence(method, first, shots):
    assert [name for name, selector in SELECTORS.items() if selector.needs_model] == TWO_PHASE
    opening = select(method, SelectionJob(EXAMPLES, 40, excluded=[7]), WordEncoder())
    assert (len(opening.picks), opening.request.shots) == (first, shots)
    assert sorted([7, *opening.picks, *opening.request.indices]) == list(range(120))
    again = select(method, SelectionJob(EXAMPLES, 40, opening.picks, excluded=[7]), WordEncoder())
    assert (again.picks, again.request) == ([], opening.request)


@pytest.mark.parametrize("method", TWO_PHASE)
@pytest.mark.parametrize("scored", [0, 3])
def test_missing_scores_still_meet_the_budget(method, scored):
    confidence = dict(enumerate(np.linspace(0, 1, scored), 10))
    selection = select(method, SelectionJob(EXAMPLES, 10, [0, 1], confidence=confidence), WordEncoder())
    assert len(set(selection.picks) - {0, 1}) == 8
    assert f"for only {scored}" in selection.remarks[0]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("best", {}, "Choose one of: coverage"),
        ("coverage", {"budget": 0}, "at least 1"),
        ("coverage", {"seed": -1}, "0 or more"),
        ("coverage", {"columns": "some"}, "sampled, top-k or all"),
        ("coverage", {"top_k": 0}, "at least 1"),
    ],
)
def test_mistakes_are_explained(method, options, message):
    with pytest.raises(UserError, match=message):
        run(method, EXAMPLES, **{"budget": 5, **options})
