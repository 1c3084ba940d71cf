"""The Advanced tab: the figures and method behind the score, confidence, slices, and how the run is scored."""

from functools import partial
from html import escape

import streamlit as st

from pages.results.examples import Explorer, group_of, listed, table_explorer
from pages.shared import layout, safe
from verbicl_core.metrics.confidence import ranking_confidence
from verbicl_core.records import digest
from verbicl_core.reporting import figures
from verbicl_core.reporting.report import card_html
from verbicl_core.workflow.predict.runs import LONGEST_NAME, Run, name_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.report import method_facts
from verbicl_core.workflow.results.slices import SLICES_GUIDE, slice_columns, slices_of
from verbicl_core.workflow.results.summary import (
    CURVE_GUIDE,
    Summary,
    confidence_card,
)
from verbicl_core.workflow.wording import likely_range

_SCORING = "results_scoring"


def chosen_scoring(project: Project) -> str:
    chosen: str = st.session_state.get(_SCORING, "strict")
    return chosen if chosen in project.task.scorings else "strict"


def advanced_view(project: Project, summary: Summary) -> None:
    views = {
        "Figures and method": partial(_method, project, summary),
        "Confidence": partial(_confidence, summary),
        "Scores by column": partial(_slices, project, summary),
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = st.segmented_control(
            "View",
            views,
            default=next(iter(views)),
            required=True,
            key="results_advanced",
            label_visibility="collapsed",
        )
        st.space("stretch")
        if len(scorings := project.task.scorings) > 1:
            st.selectbox(
                "Scoring",
                scorings,
                format_func=lambda name: f"{name.capitalize()} scoring",
                label_visibility="collapsed",
                width=170,
                **layout.kept(_SCORING),
            )
        rename(project, summary.evaluated.run)
    views[chosen]()


def rename(project: Project, run: Run) -> None:
    if not project.person.can("review"):
        return
    # A new key closes the menu once the name has changed.
    key = f"results_name_{digest([run.id, run.name])}"
    with st.popover("Rename run", key=key), st.form(f"{key}_form", border=False, width=300):
        name = st.text_input("Name of this run", run.name, max_chars=LONGEST_NAME, key=f"{key}_text")
        if st.form_submit_button("Save name"):
            with safe.showing_mistakes():
                name_run(project, run.id, name)
                st.rerun()


def _method(project: Project, summary: Summary) -> None:
    for column, card in zip(st.columns(3, border=True), summary.cards, strict=True):
        column.html(card_html(card))
    facts = method_facts(project, summary)
    terms = (f"<dt>{escape(term)}</dt><dd>{escape(meaning)}</dd>" for term, meaning in facts.items())
    st.html(f'<dl class="v-method">{"".join(terms)}</dl>')


def _confidence(summary: Summary) -> None:
    evaluated, found = summary.evaluated, summary.score.confidence
    if not found.curve:
        layout.placeholder("There is no confidence to measure", found.undefined)
        return
    ranked = sorted(evaluated.examples, key=lambda each: ranking_confidence(each.prediction))
    groups = [
        group_of("Mistakes, surest first", [each.example.id for each in reversed(ranked) if not each.right]),
        group_of("Right, least sure first", [each.example.id for each in ranked if each.right]),
    ]
    left, right = st.columns(2, gap="medium")
    with left, st.container(gap="xsmall"):
        st.html(card_html(confidence_card(found)))
        alt = "The share of mistakes, by the share of predictions kept"
        st.plotly_chart(figures.risk_figure(found.curve), config={"displayModeBar": False}, alt=alt)
        safe.caption(CURVE_GUIDE)
        if 0 < summary.score.by_student < summary.score.n:
            safe.caption("The student and the language model each give their own kind of confidence.")
    with right:
        Explorer("results_sure", listed(groups, evaluated)).examples()


def _slices(project: Project, summary: Summary) -> None:
    evaluated, title = summary.evaluated, summary.score.title
    by = st.selectbox("Column", slice_columns(project, evaluated), key="results_slice_by", width=300)
    found = slices_of(project, evaluated, by)
    table = [
        {"Value": each.name, "Texts": each.n, title: 100 * each.value}
        | {"Likely range": likely_range(each.interval)}
        for each in found
    ]
    groups = [group_of(f"Mistakes in {each.name}", each.mistakes) for each in found]
    config = {title: st.column_config.NumberColumn(format="%.1f%%")}
    table_explorer(
        f"results_slice_{digest(by)}", table, groups, evaluated, SLICES_GUIDE, column_config=config
    )
