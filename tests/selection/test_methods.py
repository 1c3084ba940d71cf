"""A small worked example for each selector, and the incremental ones against their formulas."""

import numpy as np
import pytest

from tests.support.word_encoder import WordEncoder, made_up_texts
from verbicl_core.coverage import Encoder
from verbicl_core.coverage.encoder import ENGLISH
from verbicl_core.coverage.tokens import sentence_vectors, unit
from verbicl_core.errors import UserError
from verbicl_core.records import EncoderSettings, Example
from verbicl_core.selection import SelectionJob, explain, select, token_coverage

TEXTS = made_up_texts(60)


def examples_of(texts):
    return [Example(str(number), text) for number, text in enumerate(texts)]


def picks(method, texts, budget, encoder=None, **options):
    return select(method, SelectionJob(examples_of(texts), budget, **options), encoder or WordEncoder()).picks


def on_circle(method, angles, budget, **options):
    """The angles picked, from a pool of one-word texts at these angles."""
    table = {f"at{angle}": angle for angle in angles}
    return [angles[index] for index in picks(method, list(table), budget, WordEncoder(table), **options)]


def cosines(texts):
    vectors = sentence_vectors(WordEncoder().encode(texts)).astype(float)
    return vectors @ vectors.T


def greedy(score, count, size):
    chosen = []
    for _ in range(count):
        left = [row for row in range(size) if row not in chosen]
        chosen.append(max(left, key=lambda row: score(row, chosen, [u for u in left if u != row])))
    return chosen


@pytest.mark.parametrize("method", ["coverage", "bow"])
def test_coverage_skips_what_is_already_covered(method):
    texts = ["a b c", "a b c d", "a b d", "x y", "x"]
    assert picks(method, texts, 2) == [1, 3]
    assert picks(method, texts, 2, chosen=[3]) == [1]


def test_a_skipped_text_covers_nothing():
    texts = ["a b c", "a b c d", "a b", "x y"]
    assert picks("coverage", texts, 1, excluded=[1]) == [0]
    assert picks("coverage", texts, 1, chosen=[1], excluded=[1]) == [0]


def test_bag_of_words_counts_occurrences_whatever_their_case():
    assert picks("bow", ["x y z", "The", "the the THE"], 2) == [1, 0]


@pytest.mark.parametrize(("columns", "kept"), [("sampled", 99), ("all", 99), ("top-k", 2)])
def test_coverage_follows_the_paper(columns, kept, monkeypatch):
    monkeypatch.setattr(token_coverage, "_COLUMNS_PER_BLOCK", 50)
    vectors = [tokens.vectors.astype(float) for tokens in WordEncoder().encode(TEXTS)]
    blocks = [np.array([(text @ row.T).max(axis=1) for row in vectors]) for text in vectors]
    matrix = np.hstack([block[:, np.argsort(-block.sum(axis=0), kind="stable")[:kept]] for block in blocks])
    expected = greedy(lambda row, chosen, _: matrix[[*chosen, row]].max(axis=0).sum(), 12, len(TEXTS))
    assert picks("coverage", TEXTS, 12, columns=columns, top_k=kept) == expected


@pytest.mark.parametrize("columns", ["top-k", "all"])
def test_a_matrix_past_the_limit_is_refused_before_encoding(columns):
    encoder, texts = WordEncoder(), [f"{'word ' * 20}{number}" for number in range(9000)]
    with pytest.raises(UserError, match="the limit is 4 GB"):
        picks("coverage", texts, 4, encoder, columns=columns, top_k=15)
    assert not encoder.seen


def test_random_follows_its_seed():
    assert len({tuple(picks("random", TEXTS, 5, seed=seed)) for seed in range(4)}) == 4


def test_longest_counts_words_then_characters():
    assert picks("longest", ["a b", "incomprehensible", "a b c", "aa bb", "c d"], 5) == [2, 3, 0, 4, 1]


def test_kmeans_takes_the_centre_of_each_cluster_with_nothing_chosen():
    angles = [0, 5, 10, 100, 105, 110, 115, 120, 220]
    assert on_circle("kmeans", angles, 3) == [110, 5, 220]
    assert on_circle("kmeans", angles, 3, chosen=[3]) == [5, 220]


def test_idds_follows_its_formula():
    similar = cosines(TEXTS)

    def score(row, chosen, others):
        return 0.67 * similar[row, others].mean() - 0.33 * (similar[row, chosen].mean() if chosen else 0)

    assert picks("idds", TEXTS, 15) == greedy(score, 15, len(TEXTS))
    assert on_circle("idds", [0, 20, 30, 40, 90], 1) == [30]


def test_ldcal_follows_its_formula():
    similar = cosines(TEXTS)

    def score(row, chosen, others):
        gains = (similar[row, others] - similar[others][:, chosen].max(axis=1, initial=0)).clip(0)
        helped = np.count_nonzero(gains)
        return (1, gains.sum() / helped) if helped >= 3 else (0, gains.sum())

    assert picks("ldcal", TEXTS, 10) == greedy(score, 10, len(TEXTS))


def test_ldcal_passes_over_a_lone_pair():
    assert on_circle("ldcal", [0, 20, 40, 200, 201], 1) == [20]


def test_fast_vote_k_follows_its_formula():
    vectors = sentence_vectors(WordEncoder().encode(TEXTS))
    centred = unit(vectors - vectors.mean(axis=0))
    similar = centred @ centred.T - 9 * np.eye(len(TEXTS))
    votes = [set(np.argsort(-row, kind="stable")[:6]) for row in similar]

    def score(row, chosen, others):
        return round(sum(10.0 ** -len(votes[u] & set(chosen)) for u in others if row in votes[u]), 9)

    assert picks("fast-vote-k", TEXTS, 12) == greedy(score, 12, len(TEXTS))


def test_vote_k_takes_the_best_voted_of_each_band_but_not_the_surest():
    # Each text votes for its nearest, so the middle of a trio has two votes. The last text is the surest.
    angles = [300, 0, 4, 9, 70, 74, 79, 140, 144, 149, 305]
    confidence = {index: index / 10 for index in range(1, 11)}
    assert on_circle("vote-k", angles, 4, chosen=[0], confidence=confidence) == [4, 74, 144]


def test_ideal_takes_one_text_from_each_island():
    # Influence cannot cross between islands, whose cosines are negative.
    angles = [0, 1, 2, 120, 121, 122, 240, 241, 242]
    assert sorted(angle // 120 for angle in on_circle("ideal", angles, 3)) == [0, 1, 2]


def test_covericl_covers_each_hard_region_and_then_takes_the_least_confident():
    angles = [*range(8), *range(90, 96), *range(180, 195)]
    confidence = {index: angle / 360 for index, angle in enumerate(angles)}
    chosen = on_circle("covericl", angles, 7, chosen=[28], confidence=confidence)
    assert [angle // 90 for angle in chosen[:2]] == [0, 1]
    assert max(chosen) < 180
    assert chosen[4:] == sorted(set(range(8)) - set(chosen[:4]))[:2]


def test_the_curve_is_the_mean_best_cosine():
    encoder = WordEncoder({"east": 0, "near": 60, "north": 90})
    explanation = explain(examples_of(["east", "near", "north"]), [0, 2, 1], encoder, seed=0)
    assert explanation.curve == pytest.approx([1.5 / 3, (2 + np.sqrt(0.75)) / 3, 1], abs=1e-3)
    assert explanation.random_curve == sorted(explanation.random_curve)
    assert explanation.random_curve[-1] == explanation.curve[-1]


def test_new_words_are_new_and_not_punctuation():
    texts = ["Rain , , rain in Oslo", "rain , snow", "snow ,", "rain", "!"]
    explanation = explain(examples_of(texts), [0, 1, 2, 4], WordEncoder(), seed=0)
    found = [
        [texts[index][start:end].lower() for start, end in spans]
        for index, spans in zip([0, 1, 2, 4], explanation.new_words, strict=True)
    ]
    assert found[0][0] == "rain"
    assert [sorted(words) for words in found] == [["in", "oslo", "rain"], ["snow"], [], ["!"]]


@pytest.mark.parametrize(("chosen", "curve"), [([], []), ([0, 1], [0, 0])])
def test_there_may_be_nothing_to_explain(chosen, curve):
    explanation = explain(examples_of(["", ""]), chosen, WordEncoder(), seed=0)
    assert explanation.curve == explanation.random_curve == curve


def test_with_a_real_encoder_each_topic_gets_a_pick():
    topics = {
        "book a flight to {}": ["Boston", "Denver", "Dallas"],
        "the patient was given {}": ["ibuprofen", "amoxicillin", "paracetamol"],
        "play some {} music": ["jazz", "rock", "folk"],
    }
    texts = [template.format(word) for template, words in topics.items() for word in words]
    encoder = Encoder(EncoderSettings(ENGLISH))
    chosen = picks("coverage", texts, 3, encoder)
    assert sorted(index // 3 for index in chosen) == [0, 1, 2]
    explanation = explain(examples_of(texts), chosen, encoder, seed=0)
    assert explanation.curve[-1] > explanation.random_curve[-1]
    for index, spans in zip(chosen, explanation.new_words, strict=True):
        assert spans
        assert {texts[index][start:end] for start, end in spans} <= set(texts[index].split())
