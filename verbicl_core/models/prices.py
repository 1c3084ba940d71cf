"""What calls to a model cost."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from verbicl_core.models.servers import server_url
from verbicl_core.records import ModelSettings, Usage


def price(
    model: ModelSettings, input_tokens: int, output_tokens: int, cached_tokens: int = 0
) -> float | None:
    """US dollars, or None when unknown. `cached_tokens` are input tokens that the server had cached."""
    if model.is_local:
        return 0.0
    if model.price:
        return (input_tokens * model.price.input + output_tokens * model.price.output) / 1e6
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price

    usage = Tokens(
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


def with_cost(usage: Usage, model: ModelSettings) -> Usage:
    """Calls that were made while the price was unknown, at the price that has been entered since."""
    if usage.cost is None and model.price:
        return replace(usage, cost=price(model, usage.input_tokens, usage.output_tokens))
    return usage


def repriced(model: ModelSettings, saved: Iterable[ModelSettings]) -> ModelSettings:
    """The model at the price that is saved for it now, since a run may have been frozen before there was one."""
    for each in saved:
        is_same = each.name == model.name and server_url(each) == server_url(model)
        if is_same and (each.price or each.price_name):
            return replace(model, price=each.price, price_name=each.price_name)
    return model
