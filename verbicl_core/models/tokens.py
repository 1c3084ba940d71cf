"""How many tokens a text is likely to take."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any

from verbicl_core.records import ModelSettings

# Brackets, quotes and digits take more tokens than their bytes suggest, and forms and JSON are full of them.
_TOKEN = re.compile(rb"[A-Za-z]{1,7}|[!-/:-@\[-`{-~]{1,2}|[0-9\n]|[\x80-\xff]{1,3}")
_CHARACTERS_TOKENISED = 6_000


def estimate_tokens(text: str) -> int:
    """About four bytes a token, which holds across scripts better than a count of characters.

    A reply's limit comes from this, and is part of its stored key, so it must not change.
    """
    return math.ceil(len(text.encode(errors="replace")) / 4)


def likely_tokens(text: str) -> int:
    """A closer rule of thumb for forecasts, for a model whose tokenizer is not at hand."""
    return len(_TOKEN.findall(text.encode(errors="replace")))


def mean_tokens(model: ModelSettings, texts: Sequence[str]) -> float:
    """The rule of thumb, corrected on a sample by a local model's own tokenizer once that is downloaded.

    Tokenizers differ most outside English: a small one may take two tokens for a Chinese character.
    """
    likely = fmean(map(likely_tokens, texts))
    if not likely or not (file := _tokenizer_file(model)):
        return likely
    sample = "\n".join(texts)[:_CHARACTERS_TOKENISED].encode(errors="replace").decode()
    if tokenizer := _tokenizer(file, file.stat().st_mtime_ns):
        return (
            likely * len(tokenizer.encode(sample, add_special_tokens=False)) / max(1, likely_tokens(sample))
        )
    return likely


def _tokenizer_file(model: ModelSettings) -> Path | None:
    if not model.is_local:
        return None
    if (file := Path(model.bare_name, "tokenizer.json").expanduser()).is_file():
        return file
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # not a hub id, which loading the model will explain
        if isinstance(cached := try_to_load_from_cache(model.bare_name, "tokenizer.json"), str):
            return Path(cached)
    return None


@lru_cache(2)
def _tokenizer(file: Path, changed: int) -> Any:
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_file(str(file))
    except Exception:  # the library has no narrower one for a damaged file
        return None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer
