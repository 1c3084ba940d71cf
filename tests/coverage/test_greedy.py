import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tests.support.word_encoder import WordEncoder, made_up_texts
from verbicl_core.coverage import matrix
from verbicl_core.coverage.greedy import FacilityLocation, SetCover, lazy_greedy
from verbicl_core.coverage.matrix import all_columns, coverage_matrix, sampled_columns, stratified_columns

# Few distinct values, so that ties are common.
matrices = arrays(
    np.float32,
    array_shapes(min_dims=2, max_dims=2, max_side=12),
    elements=st.integers(-4, 4).map(lambda value: value / 4),
    fill=st.nothing(),
)


def naive_greedy(value, count):
    picks = []
    for _ in range(count):
        picks.append(max((row for row in range(count) if row not in picks), key=lambda r: value([*picks, r])))
    return picks


@given(matrices)
def test_lazy_equals_naive_for_facility_location(cover):
    expected = naive_greedy(lambda rows: cover[rows].max(axis=0).sum(), len(cover))
    assert list(lazy_greedy(FacilityLocation(cover), range(len(cover)))) == expected


@given(st.lists(st.sets(st.integers(0, 9)), max_size=10))
def test_lazy_equals_naive_for_set_cover(sets):
    expected = naive_greedy(lambda rows: sum(set().union(*(sets[row] for row in rows))), len(sets))
    objective = SetCover([np.array(list(elements), int) for elements in sets], np.arange(10.0))
    assert list(lazy_greedy(objective, range(len(sets)))) == expected


@given(matrices, st.integers(0, 12))
def test_resuming_gives_the_tail(cover, stop):
    whole = list(lazy_greedy(FacilityLocation(cover), range(len(cover))))
    assert list(lazy_greedy(FacilityLocation(cover), sorted(whole[stop:]), whole[:stop])) == whole[stop:]


def test_the_matrix_is_exact_however_it_is_cut_up(monkeypatch):
    monkeypatch.setattr(matrix, "_TOKENS_PER_BLOCK", 16)
    monkeypatch.setattr(matrix, "_COSINES_PER_PRODUCT", 100)
    texts = WordEncoder().encode([*made_up_texts(30), ""])
    columns = all_columns(texts)
    expected = [(text.vectors.astype(float) @ columns.T).max(axis=0, initial=-1) for text in texts]
    assert np.array_equal(coverage_matrix(texts, columns), expected)


def test_the_torch_kernel_equals_the_numpy_one():
    import torch

    columns = all_columns(WordEncoder().encode(made_up_texts(20)))
    with_torch, with_numpy = (
        matrix._best_cosines(columns[:12], {2: 3, 6: 1}, each[5:50])
        for each in (torch.tensor(columns), columns)
    )
    assert np.array_equal(with_torch, with_numpy)


def test_columns_are_drawn_by_token_and_without_repeats():
    texts = WordEncoder().encode([" ".join(f"long{n}" for n in range(900)), *(f"s{n}" for n in range(100))])
    columns = sampled_columns(texts, 200, np.random.default_rng(0))
    assert len(np.unique(columns, axis=0)) == 200
    assert 165 <= (coverage_matrix(texts[:1], columns) > 0.99).sum() <= 195


def test_a_stratified_draw_gives_each_spelling_its_share_and_each_token_a_chance():
    strings = [f"The {'cat' if n % 5 else 'dog'} rare{n}" if n % 2 else "the end" for n in range(100)]
    texts, words = (
        WordEncoder().encode(strings),
        ["the", "end", "cat", "dog", *(f"rare{n}" for n in range(1, 100, 2))],
    )
    vectors = all_columns(WordEncoder().encode(words))
    counts = [
        (stratified_columns(texts, strings, 25, np.random.default_rng(seed)) @ vectors.T > 0.99).sum(axis=0)
        for seed in range(80)
    ]
    assert all(each[:4].tolist() == [10, 5, 4, 1] and each.sum() == 25 for each in counts)
    assert np.sum(counts, axis=0).all()
