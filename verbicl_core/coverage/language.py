"""The default encoder for a pool, by its language."""

import random
from collections.abc import Sequence
from functools import cache
from typing import Any

from verbicl_core.records import EncoderSettings

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_SAMPLE = 400
_CHARACTERS_READ = 500
_FOREIGN_SHARE = 0.05
# Terse English often looks a little more like some other language, but seldom this many times more.
_CLEAR_ODDS = 50


def choose_encoder(texts: Sequence[str]) -> EncoderSettings:
    """The multilingual encoder when one in twenty of a fixed sample is clearly not English."""
    sample = random.Random(0).sample(range(len(texts)), min(_SAMPLE, len(texts)))
    foreign = sum(_is_foreign(texts[index][:_CHARACTERS_READ]) for index in sample)
    return EncoderSettings(MULTILINGUAL if foreign and foreign >= _FOREIGN_SHARE * len(sample) else ENGLISH)


def _is_foreign(text: str) -> bool:
    ranking = _identifier().rank(text)
    return bool(ranking[0][1] > _CLEAR_ODDS * dict(ranking)["en"])


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped]

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
