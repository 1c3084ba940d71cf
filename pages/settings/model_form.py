"""The controls for choosing a model."""

from collections.abc import Callable
from dataclasses import replace
from typing import get_args

import streamlit as st

from pages.shared import layout, safe
from pages.shared.layout import dollars_input, kept
from verbicl_core.models import PRESETS, Provider, key_source
from verbicl_core.models.servers import likely_address
from verbicl_core.records import DEFAULT_MODEL, TRIAL_MODEL_NOTICE, Effort, ModelSettings, Price
from verbicl_core.workflow.wording import price_line

ListModels = Callable[[ModelSettings], list[str]]

_LOCAL = "local"
_PLACES = {_LOCAL: "This machine"} | {key: preset.title for key, preset in PRESETS.items()}
_EFFORTS = {"As little as it can": None} | {each.capitalize(): each for each in get_args(Effort)}


def model_form(saved: ModelSettings, key: str, list_models: ListModels, mistakes: list[str]) -> ModelSettings:
    """Returns the model as it is typed now. A field that cannot be read is added to `mistakes`."""
    saved_place = _place_of(saved)
    place = layout.choose("Where it runs", _PLACES, saved_place, **kept(key))
    # Each place has its own fields, so that one server's address is never left standing for another's.
    key = f"{key}_{place}"
    if place == _LOCAL:
        return _local_model(saved if place == saved_place else ModelSettings(), key)
    preset = PRESETS[place]
    # An example address, saved as it is, would send texts to a stranger.
    blank = ModelSettings("") if preset.is_example else ModelSettings(preset.example_model, preset.base_url)
    start = saved if place == saved_place else blank
    model = replace(start, base_url=_address(start, preset, key))
    if meant := likely_address(model):
        safe.warning(f"The address is probably {meant}.")
    model = replace(model, name=_name(model, preset, key, list_models))
    with st.expander("Price, reasoning and reply length", type="compact"):
        model = _with_reply_options(_with_price(model, key, mistakes), key)
    safe.caption(f"Price: {price_line(model)}.")
    if model.price and model.price == start.price and model.name != start.name:
        safe.warning(f"That price was entered for {start.name}. Change it if this is another model.")
    if source := key_source(model):
        safe.caption(f"The key in {source} will be sent to this server.")
    else:
        safe.caption(f"No key will be sent. {preset.help}")
    return model


def _local_model(start: ModelSettings, key: str) -> ModelSettings:
    name = st.text_input("Hugging Face name or folder", start.bare_name, **kept(f"{key}_name"))
    model = replace(start, name=f"local:{name.strip()}")
    if model.name == DEFAULT_MODEL:
        safe.info(f"{TRIAL_MODEL_NOTICE} For real work, choose a server above or name a larger model.")
    return model


def _address(start: ModelSettings, preset: Provider, key: str) -> str | None:
    if preset.key:
        return start.base_url
    typed = st.text_input(
        "Server address", start.base_url or "", placeholder=preset.base_url, **kept(f"{key}_url")
    )
    # An empty address would mean OpenAI's, so it is kept as one that is refused.
    return typed.strip() or "http://"


def _name(model: ModelSettings, preset: Provider, key: str, list_models: ListModels) -> str:
    """Shows a field for any name. Once the server has been asked, its own names are offered below."""
    typed, listed, picked = f"{key}_name", f"{key}_listed_{model.base_url}", f"{key}_picked"

    def take_pick() -> None:
        st.session_state[typed], st.session_state[picked] = st.session_state[picked] or name, None

    st.session_state.setdefault(typed, model.name)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name: str = st.text_input("Model", placeholder=preset.example_model, **kept(typed)).strip()
        asks = st.button("List models", icon=":material/list:", key=f"{key}_list")
    if asks:
        st.session_state.pop(listed, None)
        with safe.showing_mistakes(), st.spinner("Asking the server…"):
            st.session_state[listed] = list_models(model)
    if names := st.session_state.get(listed):
        hint = f"Choose one of the {len(names):,} listed" if names[1:] else "Choose the one listed"
        st.selectbox("Models on this server", names, None, key=picked, placeholder=hint, on_change=take_pick)
    return name


def _with_price(model: ModelSettings, key: str, mistakes: list[str]) -> ModelSettings:
    sums = []
    for column, side in zip(st.columns(2), ("input", "output"), strict=True):
        with column:
            start = getattr(model.price, side) if model.price else None
            label = f"US dollars for a million {side} tokens"
            sums.append(dollars_input(label, start, mistakes, f"{key}_{side}", placeholder="As listed"))
    read, written = sums
    if (read is None) != (written is None):
        safe.warning("Enter both prices, or neither. One alone is not used.")
    price_name = st.text_input(
        "Or use the price of", model.price_name or "", placeholder="A listed model", **kept(f"{key}_price")
    )
    price = None if read is None or written is None else Price(read, written)
    return replace(model, price=price, price_name=price_name.strip() or None)


def _with_reply_options(model: ModelSettings, key: str) -> ModelSettings:
    left, right = st.columns(2)
    effort = left.selectbox(
        "Reasoning effort",
        _EFFORTS,
        list(_EFFORTS.values()).index(model.reasoning_effort),
        **kept(f"{key}_effort"),
        help="Reasoning is billed as output. Many models also refuse a temperature while they reason.",
    )
    field = layout.emptiable(f"{key}_limit", model.max_tokens)
    limit = right.number_input("Most tokens in a reply", 1, placeholder="Automatic", **field)
    return replace(model, reasoning_effort=_EFFORTS[effort], max_tokens=limit)


def _place_of(model: ModelSettings) -> str:
    if model.is_local:
        return _LOCAL
    if ".azure.com" in (model.base_url or ""):
        return "azure"
    url = model.base_url and model.base_url.rstrip("/")
    return next((key for key, preset in PRESETS.items() if preset.base_url == url), "other")
