"""The Fixes view: what has changed since a run, the rerun that tries it, and the development split."""

from dataclasses import replace
from functools import partial

import streamlit as st

from pages.results import tabs
from pages.results.compare import differences_list
from pages.results.examples import Explorer, Listing, group_of
from pages.shared import layout, safe
from pages.shared.job_panel import job_panel
from verbicl_core.errors import UserError
from verbicl_core.reporting.report import card_html
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import PredictJob, RerunJob
from verbicl_core.workflow.label.assignment import has_hidden_picks
from verbicl_core.workflow.predict.forecasts import forecast_sentence
from verbicl_core.workflow.predict.prediction import forecast_prediction
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import development, fixes, reruns
from verbicl_core.workflow.results.comparisons import open_differences
from verbicl_core.workflow.results.evaluation import EvaluatedRun
from verbicl_core.workflow.results.reruns import RerunPlan, RerunResult
from verbicl_core.workflow.results.summary import Summary
from verbicl_core.workflow.wording import counted

_JOBS = ("rerun", "predict", "resume")
_KINDS = {"gold": "Label", "note": "Note", "guidelines": "Guidelines"}
_FIXES_LISTED = 50


def fixes_view(project: Project, summary: Summary) -> None:
    evaluated = summary.evaluated
    wrong = group_of(
        "Texts with a mistake", [each.example.id for each in evaluated.examples if not each.right]
    )
    listings, result = {wrong.title: Listing(wrong, evaluated)}, None
    left, right = st.columns([5, 6], gap="medium")
    with left, st.container(gap="small"):
        try:
            plan = reruns.plan_rerun(project, evaluated.run.id, None, evaluated.task.scoring, evaluated.part)
        except UserError as reason:
            safe.info(str(reason))
        else:
            if latest := reruns.latest_rerun(project, plan.source.run, evaluated.part):
                result, new, old = latest
                groups = {"Broken": result.broken, "Fixed": result.fixed, "Still wrong": result.still_wrong}
                listings = {
                    title: Listing(group_of(title, ids), new, old) for title, ids in groups.items() if ids
                } | listings
            _rerun(project, plan, result, evaluated)
        _wear(project, evaluated)
        _history(project, evaluated)
    with right:
        Explorer(f"results_fix_{result.run if result else 0}", listings).examples()


def _rerun(project: Project, plan: RerunPlan, result: RerunResult | None, shown: EvaluatedRun) -> None:
    source, changes = plan.source, open_differences(project, plan.differences)
    if source.run.id != shown.run.id:
        safe.caption(
            f"The student reads no notes, so fixes are tried on run {source.run.id}, by the language model."
        )
    job = job_panel(project, *_JOBS)
    if job and job.active:
        return
    is_tried = result is not None and _but_the_model(result) == changes and not result.provisional
    if result:
        st.html(card_html(reruns.rerun_card(result)))
        remarks = [*result.remarks]
        if _but_the_model(result) != changes:
            remarks.append("You have changed more since this rerun.")
        if remarks:
            safe.warning("\n".join(remarks))
    if not plan.differences:
        _lead_to_compare(source)
        safe.info(
            "Click Fix beside a mistake to write a note, edit the guidelines or correct the label. Then rerun the "
            "mistakes here, to see what your change fixes and breaks."
            if plan.shows_notes
            else reruns.why_no_rerun(plan)
        )
        return
    _start(project, plan, is_tried)
    if is_tried and source.run.split == "test" and not source.run.cascade and project.person.can("manage"):
        _predict_all(project, plan)
    differences_list(changes, f"Changes since run {source.run.id}")


def _lead_to_compare(evaluated: EvaluatedRun) -> None:
    used = [each for each in evaluated.fixes if each.kind != "gold" and each.last_run < evaluated.run.id]
    if not used:
        return
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        safe.success(f"Run {evaluated.run.id} came after the fixes from run {used[-1].run}.")
        st.button("Compare runs", on_click=tabs.open_view, args=("compare",))


def _but_the_model(result: RerunResult) -> list[object]:
    """Returns the changes that a person made, since a server may have replaced its model too."""
    return [each for each in result.differences if not each.setting.endswith("revision")]


def _start(project: Project, plan: RerunPlan, is_tried: bool) -> None:
    source, control = plan.source, None
    scoring, failures = source.task.scoring, counted(len(plan.failures), "mistake")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if plan.right:
            control = st.number_input(
                "Right answers to rerun too",
                1,
                plan.right,
                len(plan.control),
                10,
                key=f"results_control_{source.run.id}_{plan.right}",
                help=f"They are drawn at random from all {plan.right:,}, to show what your change breaks.",
                width=200,
            )
        if st.button(f"Rerun {failures}", type="secondary" if is_tried else "primary", key="results_rerun"):
            jobs.submit(project, RerunJob(source.run.id, control, scoring, source.part))
            st.rerun()
    if control not in (None, len(plan.control)):
        plan = reruns.plan_rerun(project, source.run.id, control, scoring, source.part)
    safe.caption(forecast_sentence(reruns.forecast_rerun(project, plan)))


def _predict_all(project: Project, plan: RerunPlan) -> None:
    model, recipe = replace(plan.predictor.model, revision=""), plan.predictor.recipe
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Predict the whole test set", type="primary"):
            jobs.submit(project, PredictJob(model=model, recipe=recipe))
            # The new run then takes this one's place on the page.
            st.query_params.pop("run", None)
            st.rerun()
        safe.caption(forecast_sentence(forecast_prediction(project, PredictJob(model=model, recipe=recipe))))


def _wear(project: Project, evaluated: EvaluatedRun) -> None:
    if evaluated.run.split != "test":
        return
    wear, split = reruns.wear_now(project, evaluated), development.development_split(project)
    if wear.worn_out and wear != evaluated.wear:
        safe.warning(wear.warning)
    so_far = f" So far: {wear.causes}." if wear.causes and not wear.worn_out else ""
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        if evaluated.part == "dev":
            safe.caption(split.sentence)
        elif split.dev:
            safe.warning(
                f"These are the test texts. Switch to Development above before you make fixes.{so_far}"
            )
        else:
            safe.caption(f"Fixes made from test texts flatter the score, so set some aside for this.{so_far}")
        with st.popover("Set texts aside", key=f"results_split_{split.dev}").container(width=360):
            _choose_split(project, split)


def _choose_split(project: Project, split: development.DevelopmentSplit) -> None:
    safe.caption("You try fixes on these texts, the development split. The test score is then on the others.")
    entries = development.imports_of_test_set(project)
    choices: dict[tuple[float, int | None], str] = {
        (0.5, None): "A random half",
        (0.25, None): "A random quarter",
    }
    if len(entries) > 1:
        choices |= {
            (0, e.number): f"Import {e.number}: {e.source or counted(e.added, 'text')}" for e in entries
        }
    share, number = layout.choose("Texts to set aside", choices)
    set_aside = partial(development.set_development_split, import_number=number)
    with st.container(horizontal=True):
        st.button("Set them aside", type="primary", on_click=layout.callback(set_aside, project, share))
        if split.dev:
            st.button(
                "End the split", on_click=layout.callback(development.set_development_split, project, 0)
            )


def _history(project: Project, evaluated: EvaluatedRun) -> None:
    made = [each for each in fixes.list_fixes(project, evaluated.run) if each.example_id in evaluated.by_id]
    if not made or has_hidden_picks(project):
        return
    restorable = {each for each, gold in evaluated.corrected.items() if gold is not None}
    with st.expander(f"Fixes so far ({len(made):,})"):
        for place, each in enumerate(made[:_FIXES_LISTED]):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                about = f"{_KINDS[each.kind]}, from text {each.example_id}, by {each.author}"
                safe.caption(f"{about}: {each.wording or 'lines removed'}")
                if each.kind == "gold" and each.example_id in restorable:
                    restorable.remove(each.example_id)
                    restore = layout.callback(fixes.restore_gold, project, each.example_id, evaluated.run.id)
                    st.button(
                        "Restore the gold",
                        key=f"restore_{len(made) - place}",
                        type="tertiary",
                        on_click=restore,
                    )
