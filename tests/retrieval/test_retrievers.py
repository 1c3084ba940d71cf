import math
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tests.support.word_encoder import WordEncoder, made_up_texts
from verbicl_core.coverage import Encoder
from verbicl_core.coverage.encoder import ENGLISH
from verbicl_core.errors import UserError
from verbicl_core.records import EncoderSettings
from verbicl_core.retrieval import RETRIEVERS, base, bertscore, build_retriever, word_covers
from verbicl_core.retrieval.bertscore import recall, set_cover

TEXTS = made_up_texts(30)
QUERIES = [*made_up_texts(8, seed=1), "", "?!"]
every_retriever = pytest.mark.parametrize("name", RETRIEVERS)


def hits(name, texts, query, encoder=None, excluded=(), seed=0):
    (ranking,) = build_retriever(name, texts, encoder or WordEncoder(), seed).rank([query], [excluded])
    return list(ranking)


def order(*args, **options):
    return [hit.index for hit in hits(*args, **options)]


@every_retriever
@pytest.mark.parametrize("texts", [TEXTS, [], ["one"], ["", "!"], ["same", "same", "", "other"]])
@pytest.mark.parametrize("query", [QUERIES[0], ""])
def test_every_unbarred_candidate_comes_once(name, texts, query):
    for excluded in (set(), set(range(0, len(texts), 3)), set(range(len(texts)))):
        found = hits(name, texts, query, excluded=excluded)
        assert sorted(hit.index for hit in found) == sorted(set(range(len(texts))) - excluded)
        assert all(type(hit.index) is int and type(hit.relevance) is float for hit in found)
        assert all(math.isfinite(hit.relevance) for hit in found)


@every_retriever
def test_a_ranking_does_not_depend_on_other_queries(name, monkeypatch):
    monkeypatch.setattr(base, "_QUERY_CHARACTERS_PER_BATCH", 100)
    excluded = [{number} for number in range(len(QUERIES))]
    rankings = list(build_retriever(name, TEXTS, WordEncoder(), 0).rank(QUERIES, excluded))
    for ranking, query, indices in reversed(list(zip(rankings, QUERIES, excluded, strict=True))):
        assert list(ranking) == hits(name, TEXTS, query, excluded=indices)


@pytest.mark.parametrize("name", ["bsr", "sentence", "bm25", "kmeans", "random"])
def test_relevance_falls_down_a_plain_ranking(name):
    relevance = [hit.relevance for hit in hits(name, TEXTS, QUERIES[0])]
    assert relevance == sorted(relevance, reverse=True)
    assert relevance[0] > relevance[-1]


@pytest.mark.parametrize("name", ["bm25", "random"])
def test_some_need_no_encoder(name):
    encoder = WordEncoder()
    assert len(hits(name, TEXTS, QUERIES[0], encoder)) == len(TEXTS)
    assert not encoder.seen


def test_an_unknown_name_is_explained():
    with pytest.raises(UserError, match="Choose one of: auto, set-bsr"):
        build_retriever("best", TEXTS, WordEncoder(), 0)


def test_set_bsr_starts_a_new_cover_when_nothing_is_gained():
    cover = np.array([[0.9, 0.9, 0.1], [0.1, 0.1, 0.9], [0.2, 0.2, 0.2], [0.8, 0.8, 0.1]], np.float32)

    def letters(found):
        return "".join("ABCD"[hit.index] for hit in found)

    picked = list(islice(set_cover(cover, np.arange(4)), 3))
    assert letters(picked) == "ABD"
    assert letters(sorted(picked, key=lambda hit: hit.relevance)) == "BDA"
    assert letters(base.by_score(recall(cover), np.arange(4))) == "ADBC"


@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=8),
        elements=st.integers(-3, 4).map(lambda value: value / 4),
        fill=st.nothing(),
    )
)
def test_set_bsr_equals_a_plain_loop(cover):
    def value(rows):
        return cover[rows].max(axis=0, initial=-np.inf).sum()

    expected, current = [], []
    while left := [row for row in range(len(cover)) if row not in expected]:
        best = max(left, key=lambda row: value([*current, row]))
        if value([*current, best]) > value(current):
            expected.append(best)
            current.append(best)
        else:
            current = []
    assert [hit.index for hit in set_cover(cover, np.arange(len(cover)))] == expected


def test_set_bsr_covers_the_word_that_bsr_leaves_out():
    texts = ["a b c", "a b c x", "d"]
    assert order("bsr", texts, "a b c d") in ([0, 1, 2], [1, 0, 2])
    assert order("set-bsr", texts, "a b c d")[1] == 2
    assert set(hits("set-bsr", texts, "a b c d")) == set(hits("bsr", texts, "a b c d"))


def test_bsr_is_recall_and_sentence_is_the_cosine_of_means():
    encoder, texts = WordEncoder({"east": 0, "near": 30, "north": 90}), ["east north", "near"]
    for name, expected in [("bsr", {0: 1, 1: 0.866}), ("sentence", {1: 0.866, 0: 0.707})]:
        found = hits(name, texts, "east", encoder)
        assert [hit.index for hit in found] == list(expected)
        assert [hit.relevance for hit in found] == pytest.approx(list(expected.values()), abs=1e-3)


def test_mmr_puts_off_a_near_copy_and_scores_by_f1():
    encoder = WordEncoder({"query": 0, "best": 20, "copy": 22, "other": -40, "north": 90})
    assert order("mmr", ["best", "copy", "other"], "query", encoder) == [0, 2, 1]
    assert hits("mmr", ["query north"], "query", encoder)[0].relevance == pytest.approx(2 / 3)


def test_bm25_keeps_short_words_and_splits_japanese():
    found = hits("bm25", ["good film", "Not good"], "not")
    assert [(hit.index, hit.relevance) for hit in found] == [(1, pytest.approx(math.log(2) / 2.5)), (0, 0)]
    assert order("bm25", ["大阪は晴れ", "東京は雨"], "東京の天気")[0] == 1


def test_kmeans_takes_from_each_cluster_in_turn():
    angles = {f"at{angle}": angle for corner in range(0, 360, 90) for angle in range(corner, corner + 3)}
    found = order("kmeans", list(angles), "query", WordEncoder(angles))
    assert all({index // 3 for index in found[turn : turn + 4]} == {0, 1, 2, 3} for turn in (0, 4, 8))


@pytest.mark.parametrize("name", ["random", "kmeans"])
def test_a_shuffle_changes_with_the_query_and_the_seed(name):
    assert len({tuple(order(name, TEXTS, query, seed=seed)) for query in "ab" for seed in (0, 1)}) == 4


def test_fixed_examples_change_with_the_seed_alone():
    assert len({tuple(order("fixed", TEXTS, query, seed=seed)) for query in "ab" for seed in (0, 1)}) == 2


def test_covering_names_whole_words_by_meaning():
    query = "ibuprofen for doctors in Paris"
    texts = ["", "a weekend in Paris", "physicians prescribe ibuprofen"]
    covers = word_covers(query, texts, Encoder(EncoderSettings(ENGLISH)))
    found = {query[c.start : c.end]: (c.index, texts[c.index][slice(*c.matched)]) for c in covers}
    assert list(found) == query.split()
    assert found["ibuprofen"] == (2, "ibuprofen")
    assert found["doctors"] == (2, "physicians")
    assert found["Paris"] == (1, "Paris")
    assert all(0 < cover.score <= 1 for cover in covers)


@pytest.mark.parametrize(("query", "texts"), [("", ["a"]), ("a", []), ("a", [""])])
def test_covering_with_nothing_to_match(query, texts):
    assert word_covers(query, texts, WordEncoder()) == []


@pytest.mark.parametrize("name", ["set-bsr", "bsr", "mmr"])
def test_among_very_many_candidates_only_the_nearest_are_matched_token_by_token(name, monkeypatch):
    whole = order(name, TEXTS, TEXTS[7], excluded={3})
    monkeypatch.setattr(bertscore, "MAX_CANDIDATES", 20)
    monkeypatch.setattr(bertscore, "SHORTLIST", 10)
    shortlisted, nearest = (order(each, TEXTS, TEXTS[7], excluded={3}) for each in (name, "sentence"))
    assert shortlisted[0] == whole[0] == 7
    assert set(shortlisted[:10]) == set(nearest[:10]) and shortlisted[10:] == nearest[10:]
