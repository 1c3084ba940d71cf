"""The tab that compares the student with the language model, and predicts the pool at a chosen point between them."""

import streamlit as st

from pages.results.examples import clickable_chart
from pages.shared import layout, safe
from pages.shared.job_panel import job_panel
from pages.shared.session import CHOSEN_SHARE, go_to
from verbicl_core.models import backend_for
from verbicl_core.models.spending import exact_money
from verbicl_core.records import Cascade, Json
from verbicl_core.reporting import figures
from verbicl_core.reporting.report import table_html
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import CompletePairJob
from verbicl_core.workflow.predict.forecasts import forecast_sentence, model_download_sentence
from verbicl_core.workflow.predict.prediction import student_notice
from verbicl_core.workflow.predict.runs import Run, get_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import cascade_curve
from verbicl_core.workflow.results.cascade_curve import SHARES, USUAL_SHARE, CascadeCurve
from verbicl_core.workflow.results.counterparts import forecast_pair, pair_of, why_no_pair
from verbicl_core.workflow.results.summary import STUDENT, Summary
from verbicl_core.workflow.wording import counted, model_location, short_name

_SHARE = "results_share"


def who_answers(project: Project, summary: Summary) -> None:
    run = summary.evaluated.run
    curve = cascade_curve.cascade_curve(project, run, summary.score.scoring, summary.score.part)
    if curve is None:
        _missing(project, run)
        return
    # The main button never begins at a point that asks the model and scores less for it.
    st.session_state.setdefault(
        _SHARE, 0.0 if curve.student.value > curve.at(USUAL_SHARE).value else USUAL_SHARE
    )
    left, right = st.columns([6, 5], gap="large")
    with right, st.container(gap="xsmall"):
        share = st.select_slider(
            "Texts sent to the language model",
            SHARES,
            format_func="{:.0%}".format,
            **layout.kept(_SHARE),
        )
        # The two ends have columns of their own.
        st.html(table_html(cascade_curve.side_by_side(curve, share if 0 < share < 1 else USUAL_SHARE)))
        if curve.pool_texts and project.person.can("manage"):
            _label_the_pool(project, curve, share)
        for remark in curve.remarks:
            safe.warning(remark)
    with left, st.container(gap="xsmall"):
        _chart(curve, share)
        safe.caption(f"Click to choose a point. {cascade_curve.CASCADE_GUIDE}")
        safe.caption(f"The student is {STUDENT}. {cascade_curve.basis_sentence(curve)}")


def _chart(curve: CascadeCurve, share: float) -> None:
    figure = figures.cascade_figure(cascade_curve.curve_marks(curve), curve.title, share)

    def choose(point: Json) -> None:
        st.session_state[_SHARE] = min(SHARES, key=lambda each: abs(each - point["x"]))

    alt = "The score and the agreement, by the share of texts sent to the language model"
    clickable_chart("results_cascade", figure, alt, choose)


def _label_the_pool(project: Project, curve: CascadeCurve, share: float) -> None:
    model, cap = get_run(project, curve.model_run).model, project.settings.cap
    asked = counted(Cascade(share).most_asked(curve.pool_texts), "text")
    busy = any(job.kind in ("predict", "resume") for job in jobs.active_jobs(project))
    how = {0.0: "with the student alone", 1.0: "with the model alone"}.get(
        share, f"with {share:.0%} sent to the model"
    )
    # The key holds the share, so that a click never starts a point other than the one that the button named.
    if layout.onward(f"Predict the pool {how}", key=f"results_label_pool_{share}", disabled=busy):
        jobs.submit(project, cascade_curve.pool_job(project, curve, share))
        st.session_state[CHOSEN_SHARE] = share
        go_to("predict")
    if busy:
        safe.caption("Another run is under way. Its progress is on Predict.")
        return
    sentences = [student_notice(project, Cascade(share))] if share < 1 else []
    if share:
        sentences.append(f"It sends up to {asked} to {short_name(model)}, {model_location(model)}.")
        sentences.append(model_download_sentence(model))
    if share and cap is not None and backend_for(model).capabilities.billed:
        sentences.append(f"It stops at {exact_money(cap)}, the spending cap in Settings.")
    safe.caption(" ".join(filter(None, sentences)))


def _missing(project: Project, run: Run) -> None:
    """Offers whichever runs of the pair are missing, or shows the job that is making one."""
    active = {job.kind for job in jobs.active_jobs(project)}
    latest = jobs.latest_job(project, "pair")
    stopped = latest and latest.state != "done" and latest.arguments.get("run_id") == run.id
    if kinds := active & {"pair", "predict", "resume"} or ({"pair"} if stopped else set()):
        safe.caption("The student and the language model are compared here once both have answered.")
        job_panel(project, *kinds)
        return
    pair = pair_of(project, run)
    needs_student, needs_model = (
        each is None or each.done < each.size for each in (pair.student, pair.model)
    )
    with st.container(border=True, horizontal_alignment="center"):
        layout.placeholder(
            "How much would the language model add?"
            if needs_model
            else "Could a small model do it for less?",
            f"The student is {STUDENT}. Try both on these texts to see the score, the cost and the time of "
            "any mix of the two.",
        )
        if reason := why_no_pair(project, run):
            safe.info(reason)
        elif project.person.can(jobs.ability_for("pair")):
            _offer(project, run, needs_student and not pair.student, needs_model, pair.model)
        st.space("small")


def _offer(project: Project, run: Run, trains: bool, asks: bool, unfinished: Run | None) -> None:
    sentences = [student_notice(project)] if trains else []
    if asks:
        model = unfinished.model if unfinished else project.settings.model
        sentences.append(f"Asks {short_name(model)}, {model_location(model)}.")
        sentences += [model_download_sentence(model), forecast_sentence(forecast_pair(project, run))]
    else:
        sentences.append("No language model is asked, so it is free.")
    with st.container(width=560, key="results_offer"):
        safe.caption(" ".join(filter(None, sentences)))
    label = "Try the student" if not asks else "Try both" if trains else "Try the language model"
    if st.button(f"{label} on these texts", type="primary"):
        jobs.submit(project, CompletePairJob(run.id))
        st.rerun()
