"""Estimates of tokens and money."""

import math
from contextlib import suppress

from verbicl_core.models.servers import server_url
from verbicl_core.records import ModelSettings


def estimate_tokens(text: str) -> int:
    """About four bytes a token, which holds across scripts better than a count of characters."""
    return math.ceil(len(text.encode(errors="replace")) / 4)


def price(
    model: ModelSettings, input_tokens: int, output_tokens: int, cached_tokens: int = 0
) -> float | None:
    """US dollars, or None when unknown. `cached_tokens` are input tokens that the server had cached."""
    if model.is_local:
        return 0.0
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=min(cached_tokens, input_tokens),
    )
    url = server_url(model)
    if model.price_name:
        lookups = [(model.price_name, url), (model.price_name, None)]
    else:  # a name says nothing of who charges for it, and an Azure deployment's name may be anything
        lookups = [] if ".azure." in url else [(model.name, url)]
    for name, provider in lookups:
        with suppress(LookupError):
            return float(calc_price(usage, name, provider_api_url=provider).total_price)
    return None
