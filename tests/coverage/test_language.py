import pytest
from hypothesis import given
from hypothesis import strategies as st

from verbicl_core.coverage import choose_encoder
from verbicl_core.coverage.encoder import ENGLISH, MULTILINGUAL
from verbicl_core.coverage.words import words

QUERIES = ["rivers in ohio", "pizza near me", "flights boston denver", "iphone 13 pro 256gb", "San Jose CA"]


@pytest.mark.parametrize(
    ("texts", "encoder"),
    [
        ([], ENGLISH),
        (["", "12345", "😀"], ENGLISH),
        (QUERIES, ENGLISH),
        (["metformin 500 mg po bid", "BRCA1 c.68_69delAG", "diabetes mellitus", "TNF-α levels"], ENGLISH),
        (QUERIES * 20 + ["quel temps fait-il demain"], ENGLISH),
        ([*QUERIES, "quel temps fait-il demain"], MULTILINGUAL),
        (["wie ist das Wetter", "spiel Musik"], MULTILINGUAL),
        (["pon una alarma", "vuelos a Madrid"], MULTILINGUAL),
        (["東京の天気"], MULTILINGUAL),
        (["привет"], MULTILINGUAL),
    ],
)
def test_the_encoder_suits_the_language(texts, encoder):
    assert choose_encoder(texts).name == encoder


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't go, x-ray 3!", ["Don't", "go", ",", "x", "-", "ray", "3", "!"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("東京のラーメンとpizza", ["東", "京", "の", "ラーメン", "と", "pizza"]),
        ("ok👍🏽", ["ok", "👍🏽"]),
    ],
)
def test_words_in_any_script(text, expected):
    assert [text[start:end] for start, end in words(text)] == expected


@given(st.text())
def test_words_hold_all_that_is_visible_in_order(text):
    assert "".join("".join(text[start:end] for start, end in words(text)).split()) == "".join(text.split())
