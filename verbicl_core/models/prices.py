"""What calls to a server cost."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from verbicl_core.models.servers import OPENAI_URL, server_url
from verbicl_core.records import ModelSettings, Usage

# What OpenAI and Anthropic charge for input that they write to their cache, against other input.
_CACHE_WRITE_RATE = 1.25


def price(
    model: ModelSettings,
    input_tokens: int,
    output_tokens: int,
    cached_tokens: int = 0,
    cache_write_tokens: int = 0,
) -> float | None:
    """Returns US dollars, or None if unknown. The last two count the input from and to the server's cache."""
    written = min(cache_write_tokens, input_tokens)
    if model.price:
        weighted = input_tokens + (_CACHE_WRITE_RATE - 1) * written
        return (weighted * model.price.input + output_tokens * model.price.output) / 1e6
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price

    usage = Tokens(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=min(cached_tokens, input_tokens - written),
        cache_write_tokens=written,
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


def charges_for_cache_writes(model: ModelSettings) -> bool:
    """Says whether this is one of OpenAI's models that bill for caching a prompt, on whichever server."""
    at_openai = ModelSettings(model.price_name or model.name, OPENAI_URL)
    return (price(at_openai, 1000, 0, cache_write_tokens=1000) or 0) > (price(at_openai, 1000, 0) or 0)


def with_cost(usage: Usage, model: ModelSettings) -> Usage:
    """Prices calls that were made while the price was unknown, at the one that has been entered since."""
    if usage.cost is None and (model.price or model.price_name):
        return replace(usage, cost=price(model, usage.input_tokens, usage.output_tokens))
    return usage


def repriced(model: ModelSettings, saved: Iterable[ModelSettings]) -> ModelSettings:
    """Returns the model at the price that is saved for it now, which a frozen run may lack."""
    for each in saved:
        is_same = each.name == model.name and server_url(each) == server_url(model)
        if is_same and (each.price or each.price_name):
            return replace(model, price=each.price, price_name=each.price_name)
    return model
