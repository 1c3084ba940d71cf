"""The form that starts a run, with what the run will take."""

from dataclasses import replace

import streamlit as st

from pages.predict.answerers import Answerers, choose_answerers
from pages.predict.batch import choose_batch
from pages.predict.recipe import recipe_check, recipe_form
from pages.shared import layout, safe
from pages.shared.runs import forecast_metrics
from verbicl_core.models.spending import exact_money
from verbicl_core.predictors.fit import Reranking, stages_for
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.records import Split
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import PredictJob
from verbicl_core.workflow.jobs import Job
from verbicl_core.workflow.overview import Overview
from verbicl_core.workflow.predict.forecasts import Forecast, model_download_sentence
from verbicl_core.workflow.predict.prediction import NAMES_ALONE, student_notice
from verbicl_core.workflow.predict.predictors import build_predictor, count_notes
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, model_location, short_name

_TITLES = {"test": "Test set", "pool": "Rest of the pool"}


def texts_to_predict(now: Overview) -> dict[Split, int]:
    sizes: dict[Split, int] = {"test": now.test.examples, "pool": now.pool.examples - now.labelled}
    return {split: size for split, size in sizes.items() if size}


def start_form(
    project: Project, now: Overview, latest: Job | None, usual: Split, in_batch: set[Split], *, primary: bool
) -> None:
    """Draws the form, for the `usual` texts unless others are chosen. `latest` is the last job that made a run."""
    sizes, settings = texts_to_predict(now), project.settings
    with st.container(border=True):
        # Each part depends on controls below it.
        choice, row = st.container(), st.container(horizontal=True, vertical_alignment="bottom")
        details = st.container(gap="xsmall")
        checking = jobs.latest_job(project, "recipes")
        # Changing `expanded` would reset the panel, and shut it just as a comparison ends.
        st.session_state.setdefault("predict_advanced", bool(checking and checking.active))
        with (advanced := layout.advanced(key="predict_advanced", on_change="rerun")):
            recipe = recipe_form(project.task, settings.recipe)
            if now.labelled and advanced.open:
                recipe_check(project, recipe)
        with row:
            split = st.segmented_control(
                "Texts to predict",
                list(sizes),
                default=usual if usual in sizes else next(iter(sizes)),
                required=True,
                format_func=lambda split: f"{_TITLES[split]} ({sizes[split]:,})",
                key="split",
            )
            limit = st.number_input(
                "How many",
                1,
                value=None,
                step=10,
                key="limit",
                persist_state="page",
                placeholder="All",
                help="Try a random few first, to see how the predictions look.",
                width=150,
            )
        with details:
            who = choose_answerers(project, split, recipe, choice)
            request = PredictJob(split, limit, settings.model, recipe, None, who.llm_share, who.agreement)
            request, expected = choose_batch(project, request) if who.model else (request, None)
            _what_it_takes(project, request, expected, who, now, latest)
            if who.model:
                layout.trial_model_notice(settings.model)
            if must_wait := who.model and split in in_batch:
                safe.info("These texts are in a batch. To ask about them again, wait for it or cancel it.")
        # It keeps clear of the right edge, where Cancel appears, so that a double click never hits both.
        start = row.button(
            "Start predicting",
            type="primary" if primary else "secondary",
            icon=":material/play_arrow:",
            disabled=must_wait,
        )
    if start:
        project.configure(recipe=recipe)
        jobs.submit(project, request)
        st.rerun()


def _what_it_takes(
    project: Project,
    request: PredictJob,
    expected: Forecast | None,
    who: Answerers,
    now: Overview,
    latest: Job | None,
) -> None:
    if not now.labelled:
        safe.caption(NAMES_ALONE)
    if expected:
        forecast_metrics(
            project, expected, with_student=who.student, at_most=bool(who.agreement), batch=request.batch
        )
    if who.student:
        safe.caption(f"{student_notice(project, who.cascade)} {_how_shared(who)}")
    if who.model:
        predictor = build_predictor(project, recipe=request.recipe)
        if who.student and who.cascade.llm_share != 0:  # The student takes the reranker's place.
            predictor = replace(predictor, recipe=replace(predictor.recipe, rerank=False))
        safe.caption(_what_is_asked(project, predictor, now, latest))
    if now.disputed:
        safe.caption(
            f"The run leaves out the labels of {counted(now.disputed, 'text')} that people disagree on."
        )


def _how_shared(who: Answerers) -> str:
    if who.agreement:
        return (
            f"The language model gets just enough texts to be 95% sure that {who.agreement:.0%} of the "
            "predictions match its own. You see how many during the run."
        )
    if who.llm_share:
        return "It hands the language model the texts that it is least sure of, and learns from the answers."
    if who.model:
        return "Its results are ready first, and the language model then gets a run of its own."
    return "It is free, and no text leaves this machine."


def _what_is_asked(project: Project, predictor: InContextPredictor, now: Overview, latest: Job | None) -> str:
    model, cap = predictor.model, project.settings.cap
    notes = count_notes(project, recipe=predictor.recipe)
    labels = counted(len(predictor.demonstrations), "label")
    shown = f", using your {labels} and {counted(notes.used, 'note')}" if predictor.demonstrations else ""
    sentences = [
        f"The run asks {short_name(model)}, {model_location(model)}{shown}.",
        model_download_sentence(model),
        notes.reason,
    ]
    if now.cards_to_review:
        sentences.append(
            f"It leaves out {counted(now.cards_to_review, 'note')} that nobody has reviewed yet."
        )
    if any(isinstance(stage, Reranking) for stage in stages_for(predictor)):
        sentences.append("It first tries the model on your labels, to learn how far to trust it.")
    if cap is not None and predictor.backend.capabilities.billed:
        sentences.append(f"A new run stops at {exact_money(cap)}, the cap in Settings.")
        if latest and latest.cap not in (None, cap):
            sentences.append(f"The cap of {exact_money(latest.cap or 0)} was for the last job only.")
    return " ".join(filter(None, sentences))
