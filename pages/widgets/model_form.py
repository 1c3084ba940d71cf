"""The controls for choosing a model."""

from dataclasses import replace

import streamlit as st

from pages.widgets import layout, safe
from verbicl_core.models import PRESETS, key_source
from verbicl_core.records import DEFAULT_MODEL, TRIAL_MODEL_NOTICE, ModelSettings, Price
from verbicl_core.workflow.wording import price_line

_LOCAL = "local"
# These presets' addresses only show the shape. Saved as they are, they would send texts to a stranger.
_OWN_ADDRESS = ("azure", "other")
_PLACES = {_LOCAL: "This machine"} | {key: preset.title for key, preset in PRESETS.items()}


def model_form(saved: ModelSettings, key: str) -> ModelSettings:
    saved_place = _place_of(saved)
    place = st.selectbox(
        "Where it runs",
        _PLACES,
        list(_PLACES).index(saved_place),
        _PLACES.__getitem__,
        key=key,
        persist_state="session",
    )
    # Each place has its own fields, so that one server's address is never left standing for another's.
    key = f"{key}_{place}"
    if place == _LOCAL:
        start = saved if place == saved_place else ModelSettings()
        name = st.text_input(
            "Hugging Face name or folder", start.bare_name, key=f"{key}_name", persist_state="session"
        )
        model = replace(start, name=f"local:{name.strip()}")
        if model.name == DEFAULT_MODEL:
            safe.info(f"{TRIAL_MODEL_NOTICE} For real work, choose a server above or name a larger model.")
        return model
    preset = PRESETS[place]
    blank = (
        ModelSettings("") if place in _OWN_ADDRESS else ModelSettings(preset.example_model, preset.base_url)
    )
    start = saved if place == saved_place else blank
    name = st.text_input(
        "Model", start.name, placeholder=preset.example_model, key=f"{key}_name", persist_state="session"
    ).strip()
    url = None
    if preset.base_url:
        typed = st.text_input(
            "Server address",
            start.base_url or "",
            placeholder=preset.base_url,
            key=f"{key}_url",
            persist_state="session",
        )
        # An empty address would mean OpenAI's, so it is kept as one that is refused.
        url = typed.strip() or "http://"
    model = _with_price_and_limit(replace(start, name=name, base_url=url), start, key)
    safe.caption(f"Price: {price_line(model)}.")
    source = key_source(model)
    safe.caption(
        f"The key in {source} will be sent to this server."
        if source
        else f"No key will be sent. {preset.help}"
    )
    return model


def _with_price_and_limit(model: ModelSettings, start: ModelSettings, key: str) -> ModelSettings:
    # A price belongs to one model, so another name begins with empty fields.
    own, entered = f"{key}_{model.name}", start.price if model.name == start.name else None
    with st.expander("Price and reply length", type="compact"):
        left, right = st.columns(2)
        read, written = (
            column.number_input(
                f"$ for a million {side} tokens",
                0.0,
                step=0.1,
                format="%g",
                placeholder="As listed",
                **layout.emptiable(f"{own}_{side}", float(getattr(entered, side)) if entered else None),
            )
            for column, side in ((left, "input"), (right, "output"))
        )
        if (read is None) != (written is None):
            safe.warning("Enter both prices, or neither. One alone is not used.")
        left, right = st.columns(2)
        price_name = left.text_input(
            "Or priced as",
            start.price_name or "",
            placeholder="A listed model",
            key=f"{key}_price",
            persist_state="session",
        )
        limit = right.number_input(
            "Most tokens in a reply",
            1,
            placeholder="Automatic",
            **layout.emptiable(f"{key}_limit", start.max_tokens),
        )
    price = None if read is None or written is None else Price(read, written)
    return replace(model, price=price, price_name=price_name.strip() or None, max_tokens=limit)


def _place_of(model: ModelSettings) -> str:
    if model.is_local:
        return _LOCAL
    if ".azure.com" in (model.base_url or ""):
        return "azure"
    return next((key for key, preset in PRESETS.items() if preset.base_url == model.base_url), "other")
