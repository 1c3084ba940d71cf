"""Settings: the models, the student, the encoder, spending, and a backup."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, Literal, NoReturn
from uuid import uuid4

import streamlit as st

from pages.settings.model_form import model_form
from pages.shared import layout, safe
from pages.shared.job_panel import job_panel
from pages.shared.layout import dollars_input
from pages.shared.session import current_project, go_to, request_page
from verbicl_core.errors import UserError
from verbicl_core.models import backend_for
from verbicl_core.paths import SUFFIX
from verbicl_core.records import EncoderSettings, ModelSettings, to_json
from verbicl_core.workflow import jobs
from verbicl_core.workflow.overview import overview, possibly_billed, possibly_billed_sentence, spent
from verbicl_core.workflow.predict import connection
from verbicl_core.workflow.wording import counted, money

EFFORTS: dict[Literal["quick", "full"], str] = {
    "quick": "It takes seconds.",
    "full": "It takes minutes, and often scores better.",
}

project = current_project()
# The form keeps to the settings that it was filled from, so that a change made elsewhere loses nothing typed here.
draft, saved = st.session_state.setdefault("settings_form", (uuid4().hex, project.settings))
layout.heading(
    "Settings", "Your texts go only to a model that you choose here. Keys are never stored in a project."
)


def kept(name: str) -> dict[str, Any]:
    return layout.kept(f"{name}_{draft}")


def fill_again() -> NoReturn:
    del st.session_state["settings_form"]
    st.rerun()


def test_connection(model: ModelSettings, key: str) -> None:
    if st.button("Test connection", icon=":material/cable:", key=f"test_{key}"):
        with safe.showing_mistakes():
            connection.start_connection_test(project, model, saved.models)
            st.session_state["tested"] = key
    job = jobs.latest_job(project, "connection")
    if job and st.session_state.get("tested") == key and job.arguments["model"] == to_json(model):
        if job.active:
            job_panel(project, "connection")
        elif job.state == "done":
            safe.success(
                job.result if model in saved.models else f"{job.result} Save the settings to use it."
            )
        elif job.message:
            safe.error(job.message)


def form_for(shown: ModelSettings, key: str) -> ModelSettings:
    list_models = partial(connection.models_on_server, project, shown=saved.models)
    model = model_form(shown, f"{key}_{draft}", list_models, mistakes)
    for remark in connection.refusal_remarks(project, model) if model in saved.models else ():
        safe.caption(remark)
    return model


mistakes: list[str] = []
bar = st.container(horizontal=True, vertical_alignment="center")
notices = st.container()
models, others = st.columns(2, gap="medium")
with models, st.container(border=True):
    st.subheader("Language model", anchor=False)
    model = form_for(saved.model, "model")
    test_connection(model, "model")

spending = others.container(border=True)
with others, layout.advanced(expanded=bool(saved.writer or saved.encoder)):
    effort = st.radio(
        "How long the student trains",
        EFFORTS,
        int(saved.student.effort != "quick"),
        str.capitalize,
        captions=list(EFFORTS.values()),
        help="The student is a small model on this machine that learns from your labels.",
        horizontal=True,
        **kept("effort"),
    )
    student, concurrency = replace(saved.student, effort=effort), saved.concurrency
    if not model.is_local:
        concurrency = st.number_input("Calls at once", 1, 256, saved.concurrency, **kept("concurrency"))
    name_column, layer_column = st.columns([3, 1])
    name = name_column.text_input(
        "Encoder",
        saved.encoder.name if saved.encoder else "",
        placeholder="Chosen to suit your texts' language",
        help="The small model that finds which texts are alike. Give a Hugging Face name or a folder.",
        **kept("encoder"),
    ).strip()
    field = layout.emptiable(f"layer_{draft}", saved.encoder.layer if saved.encoder else None)
    layer = layer_column.number_input("Layer", 0, 100, placeholder="Best", disabled=not name, **field)
    encoder, writer = EncoderSettings(name, layer) if name else None, None
    why = "Notes take few calls, so a strong model costs little."
    if st.toggle(
        "Use another model to write notes", saved.writer is not None, help=why, **kept("own_writer")
    ):
        writer = form_for(saved.writer or saved.model, "writer")
        test_connection(writer, "writer")

with spending:
    st.subheader("Spending", anchor=False)
    cap = dollars_input(
        "Spending cap for each job, in US dollars",
        saved.cap,
        mistakes,
        f"cap_{draft}",
        placeholder="No cap",
        help="A job, such as a run, stops before it passes the cap. It keeps its work, and you can resume it.",
    )
    for each in dict.fromkeys(filter(None, (model, writer))) if cap is not None else ():
        if backend_for(each).price(1, 1) is None:
            safe.warning(f"A cap needs a price. Enter one for {each.name}, which is not asked until then.")
    bought = spent(project)
    for model_name, usage in bought.items():
        tokens = usage.input_tokens + usage.output_tokens
        safe.caption(
            f"So far, {model_name}: {counted(usage.calls, 'call')}, {tokens:,} tokens. Cost: {money(usage.cost)}."
        )
    for model_name, usage in (lost := possibly_billed(project)).items():
        safe.caption(possibly_billed_sentence(model_name, usage))
    if not (bought or lost):
        safe.caption("Nothing has been spent yet.")

with bar:
    chosen = {
        "model": model,
        "writer": writer,
        "student": student,
        "encoder": encoder,
        "concurrency": concurrency,
        "cap": cap,
    }
    changed = {name: value for name, value in chosen.items() if getattr(saved, name) != value}
    unsaved, latest = bool(changed or mistakes), project.settings
    st.session_state["settings_unsaved"] = unsaved
    if not unsaved and any(getattr(latest, name) != value for name, value in chosen.items()):
        fill_again()
    # Never disabled: the click that leaves a field is the first that the page hears of its change.
    pressed = st.button("Save settings", type="primary" if unsaved else "secondary", key="save_settings")
    if unsaved and st.button("Discard"):
        fill_again()
    st.markdown(":orange[**Not saved yet**]" if unsaved else ":gray[All saved]", width="content")
    st.space("stretch")
    st.download_button(
        "Download a backup",
        project.backup_bytes,
        f"{project.name} {datetime.now().astimezone():%Y-%m-%d}{SUFFIX}",
        icon=":material/download:",
    )
    page = overview(project).next.page
    label = f"{'Save and go' if unsaved else 'Go'} to {page.capitalize()}"
    goes_on = layout.onward(label, primary=not unsaved, key="onward")

with notices, safe.showing_mistakes():
    if unsaved and (pressed or goes_on):
        if mistakes:
            raise UserError(f"Nothing was saved. {mistakes[0]}")
        connection.save_settings(project, changed, saved.models)
        if goes_on:
            st.session_state["settings_unsaved"] = False
            request_page(page)
        fill_again()
    elif goes_on:
        go_to(page)
