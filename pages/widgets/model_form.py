"""The controls for choosing a model."""

from dataclasses import replace

import streamlit as st

from pages.widgets import safe
from verbicl_core.models import PRESETS, key_source
from verbicl_core.records import DEFAULT_MODEL, TRIAL_MODEL_NOTICE, ModelSettings

_LOCAL = "local"
_PLACES = {_LOCAL: "This machine"} | {key: preset.title for key, preset in PRESETS.items()}


def model_form(saved: ModelSettings, key: str) -> ModelSettings:
    saved_place = _place_of(saved)
    place = st.selectbox(
        "Where it runs", _PLACES, list(_PLACES).index(saved_place), _PLACES.__getitem__, key=key
    )
    # Each place has its own fields, so that one server's address is never left standing for another's.
    key = f"{key}_{place}"
    if place == _LOCAL:
        start = saved if place == saved_place else ModelSettings()
        name = st.text_input(
            "Hugging Face name or folder", start.name.removeprefix("local:"), key=f"{key}_name"
        )
        model = replace(start, name=f"local:{name.strip()}")
        if model.name == DEFAULT_MODEL:
            safe.info(f"{TRIAL_MODEL_NOTICE} For real work, choose a server above or name a larger model.")
        return model
    preset = PRESETS[place]
    start = saved if place == saved_place else ModelSettings(preset.example_model, preset.base_url)
    name = st.text_input("Model", start.name, key=f"{key}_name").strip()
    url = None
    if preset.base_url:
        # An empty address would mean OpenAI's, so it is kept as one that is refused.
        url = st.text_input("Server address", start.base_url or "", key=f"{key}_url").strip() or "http://"
    with st.expander("More", type="compact"):
        price_name = st.text_input(
            "Priced as", start.price_name or "", placeholder="gpt-4o-mini", key=f"{key}_price"
        )
        limit = st.number_input(
            "Most tokens in a reply", 1, None, start.max_tokens, placeholder="Automatic", key=f"{key}_limit"
        )
    model = replace(start, name=name, base_url=url, price_name=price_name.strip() or None, max_tokens=limit)
    source = key_source(model)
    safe.caption(
        f"The key in {source} will be sent to this server."
        if source
        else f"No key will be sent. {preset.help}"
    )
    return model


def _place_of(model: ModelSettings) -> str:
    if model.is_local:
        return _LOCAL
    if ".azure.com" in (model.base_url or ""):
        return "azure"
    return next((key for key, preset in PRESETS.items() if preset.base_url == model.base_url), "other")
