"""Estimates of tokens and money."""

import math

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
    # A name alone says nothing of who charges for it, unless the user gave it as the price name.
    lookups = [(model.price_name or model.name, server_url(model))]
    for name, url in [*lookups, (model.price_name, None)] if model.price_name else lookups:
        try:
            return float(calc_price(usage, name, provider_api_url=url).total_price)
        except LookupError:
            continue
    return None
