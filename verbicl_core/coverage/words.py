"""Words as a reader sees them, in any script, and the tokens that make them up."""

import numpy as np
import regex  # type: ignore[import-untyped]

from verbicl_core.coverage.tokens import Tokens
from verbicl_core.records import Fragment

# Scripts with no spaces: a run of one kana is a word, and so is each character of the others.
_UNSPACED = r"\p{Han}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\w--[{_UNSPACED}\p{{Hiragana}}\p{{Katakana}}]]"
_WORD = regex.compile(
    rf"[\p{{Katakana}}ー]+|\p{{Hiragana}}+|{_LETTER}+(?:['’]{_LETTER}+)*|(?=\S)\X", regex.VERSION1
)


def words(text: str) -> list[Fragment]:
    """Returns the offsets of each word. A punctuation mark or an emoji is a word of its own."""
    return [match.span() for match in _WORD.finditer(text)]


def is_content(word: str) -> bool:
    return any(character.isalnum() for character in word)


def content_words(text: str) -> list[str]:
    """Returns the words in order, case-folded and without punctuation."""
    return [word.casefold() for word in _WORD.findall(text) if word.isalnum() or is_content(word)]


def word_tokens(text: str, tokens: Tokens) -> list[tuple[Fragment, slice]]:
    """Returns each word that has tokens, with the slice of the tokens that overlap it."""
    spans = words(text)
    firsts = np.searchsorted(tokens.offsets[:, 1], [start for start, _ in spans], side="right").tolist()
    stops = np.searchsorted(tokens.offsets[:, 0], [end for _, end in spans], side="left").tolist()
    return [
        (span, slice(first, stop))
        for span, first, stop in zip(spans, firsts, stops, strict=True)
        if first < stop
    ]
