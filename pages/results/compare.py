"""The tab that compares a run with another: the verdict, what was changed, and the texts that it fixed and broke."""

from collections.abc import Sequence
from functools import partial
from html import escape

import streamlit as st

from pages.results.examples import Explorer, Listing, group_of
from pages.shared import layout, safe
from verbicl_core.errors import UserError
from verbicl_core.reporting import figures
from verbicl_core.reporting.diffs import diff_html
from verbicl_core.reporting.report import card_html, table_html
from verbicl_core.workflow.predict.runs import Run, list_runs
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.comparisons import (
    Comparison,
    comparable_runs,
    compare_runs,
    open_differences,
    tuning_remarks_on,
)
from verbicl_core.workflow.results.differences import Difference
from verbicl_core.workflow.results.evaluation import EvaluatedRun, evaluate
from verbicl_core.workflow.results.summary import (
    Summary,
    compared_names,
    comparison_card,
)
from verbicl_core.workflow.wording import run_title


def compare_view(project: Project, summary: Summary) -> None:
    if not (others := other_runs(project, summary.evaluated.run)):
        layout.placeholder(
            "There is no other run",
            "Predict the same texts again, with another model or more labels, and compare the two here.",
        )
        return
    ours, baseline = summary.evaluated, summary.effect.against if summary.effect else None
    if ours.run.cascade and summary.prompted:
        baseline = summary.prompted.run.id
    left, right = st.columns([2, 3], gap="medium")
    with left:
        titles = {run.id: run_title(run) for run in others}
        theirs = evaluate_other(project, summary, layout.choose("Compare with", titles, baseline))
    if theirs is None:
        return
    try:
        comparison = compare_runs(ours, theirs)
    except UserError as nothing_shared:
        right.html(safe.caption_html(str(nothing_shared)))
        return
    ours, theirs = comparable_runs(ours, theirs)
    our_name, their_name = compared_names(comparison)
    groups = [
        group_of(f"Fixed: right only in {our_name}", comparison.fixed),
        group_of(f"Broken: right only in {their_name}", comparison.broken),
    ]
    fullest = sorted(groups, key=lambda group: not group.count)
    explorer = Explorer("results_change", {group.title: Listing(group, ours, theirs) for group in fullest})
    with left:
        st.html(card_html(comparison_card(comparison)))
        said = tuning_remarks_on(summary.evaluated)  # These already stand above the tabs.
        if remarks := [each for each in comparison.remarks if each not in said]:
            safe.warning("\n".join(remarks))
        draw = partial(figures.bars_figure, groups, right=groups[:1])
        explorer.chart("bars", draw, "Texts fixed and broken")
        differences_list(open_differences(project, comparison.differences), f"Changes from {their_name}")
        _class_table(comparison)
    with right:
        explorer.examples()


def differences_list(found: Sequence[Difference], title: str) -> None:
    if found:
        parts = (
            safe.caption_html(each.setting.capitalize()) + diff_html(each.before, each.after)
            for each in found
        )
        st.html(f'<h2 class="v-step">{escape(title)}</h2>{"".join(parts)}')


def _class_table(comparison: Comparison) -> None:
    if len(comparison.classes) < 2:
        return
    ranked = sorted(
        comparison.classes.items(), key=lambda each: (each[1].verdict == "unclear", each[1].difference)
    )
    rows = [
        [
            name,
            f"{e.found[1]:,} → {e.found[0]:,} of {e.gold:,}",
            f"{e.f1[1]:.0%} → {e.f1[0]:.0%}",
            e.verdict.capitalize(),
        ]
        for name, e in ranked
    ]
    with st.expander("Each label name", expanded=ranked[0][1].verdict != "unclear"):
        st.html(table_html([["Name", "Found", "F1", "Verdict"], *rows]))
        safe.caption("With many names, some change by chance, so only a large change counts.")


def other_runs(project: Project, run: Run) -> list[Run]:
    return [
        each for each in list_runs(project) if each.split == run.split and each.done and each.id != run.id
    ]


def evaluate_other(project: Project, summary: Summary, run_id: int) -> EvaluatedRun | None:
    """Evaluates another run as this one was, or shows why it cannot be."""
    with safe.showing_mistakes():
        return evaluate(project, run_id, summary.score.scoring, summary.score.run, summary.score.part)
    return None
