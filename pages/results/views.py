"""The tabs that show where a run fails: its confusion matrix, its mistakes, its label names and its notes."""

from functools import partial

import streamlit as st

from pages.results.compare import evaluate_other, other_runs
from pages.results.examples import NOTHING_MARKED, Explorer, Listing, group_of, listed, table_explorer
from pages.shared import layout, safe
from pages.shared.batches import withheld
from verbicl_core.metrics import breakdown
from verbicl_core.metrics.breakdown import READABLE_CLASSES, OutcomeGroup
from verbicl_core.reporting import figures
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.comparisons import (
    note_uses,
)
from verbicl_core.workflow.results.summary import (
    NAMES_GUIDE,
    Summary,
    effect_card,
    notes_guide,
)
from verbicl_core.workflow.wording import likely_range, run_title

_COMMONEST = 8
_AS_SHARES, _EVERY_NAME, _BESIDE = "results_as_shares", "results_every_name", "results_beside"


def confusion(project: Project, summary: Summary) -> None:
    runs, task, state = [summary.evaluated], summary.evaluated.task, st.session_state
    if not summary.evaluated.rows:
        layout.placeholder(*NOTHING_MARKED)
        return
    # The controls are read here and drawn under the matrix, so that the matrix is in view when the page opens.
    others = {run.id: run_title(run) for run in other_runs(project, summary.evaluated.run)}
    if state.get(_BESIDE) in others and (other := evaluate_other(project, summary, state[_BESIDE])):
        runs.append(other)
    matrices = breakdown.confusion(task, [run.rows for run in runs], READABLE_CLASSES)
    can_unfold = bool(matrices[0].folded)
    if can_unfold and state.get(_EVERY_NAME, False):
        matrices = breakdown.confusion(task, [run.rows for run in runs])
        places = [st.container() for _ in range(len(runs) + 1)]
    elif len(runs) > 1:
        places = [*st.columns(2, gap="medium"), st.container()]
    else:
        places = list(st.columns([3, 2] if len(matrices[0].columns) > READABLE_CLASSES else 2, gap="medium"))
    prefixes = [f"Run {run.run.id}: " if len(runs) > 1 else "" for run in runs]
    listings: dict[str, Listing] = {}
    for run, matrix, prefix in zip(runs, matrices, prefixes, strict=True):
        cells = sorted(matrix.cells.values(), key=lambda cell: (cell.right, -cell.group.count))
        listings |= listed([breakdown.all_mistakes(run.rows), *(cell.group for cell in cells)], run, prefix)
    explorer = Explorer("results_cell", listings)
    for place, run, matrix, prefix in zip(places[:-1], runs, matrices, prefixes, strict=True):
        with place:
            if prefix:
                safe.caption(run_title(run.run))
            draw = partial(figures.matrix_figure, matrix, state.get(_AS_SHARES, False))
            explorer.chart(f"matrix_{run.run.id}", draw, "Confusion matrix", prefix)
    with places[0]:
        guide = breakdown.reading_guide(task, matrices[0], summary.evaluated.changed)
        differ = "" if runs[-1].by_id.keys() == runs[0].by_id.keys() else " These runs cover different texts."
        safe.caption(f"{guide} Click a cell to see its texts.{differ}")
        _matrix_controls(others, can_unfold)
    with places[-1]:
        explorer.examples()


def _matrix_controls(others: dict[int, str], can_unfold: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.toggle("Show percentages", help="Each cell is then a share of its row.", key=_AS_SHARES)
        if can_unfold:
            st.toggle("Show every name", key=_EVERY_NAME)
        if others:
            label = "Show another run too"
            st.selectbox(
                label,
                others,
                None,
                others.__getitem__,
                _BESIDE,
                placeholder=label,
                label_visibility="collapsed",
            )


def mistakes(summary: Summary) -> None:
    evaluated, task, rows = summary.evaluated, summary.evaluated.task, summary.evaluated.rows
    charts = {
        "Mistakes by kind": breakdown.by_kind(task, rows),
        task.causes_title: breakdown.by_cause(rows),
        "The commonest mistakes (label → prediction)": breakdown.confusions(task, rows)[:_COMMONEST],
    }
    groups = [breakdown.all_mistakes(rows), *(group for each in charts.values() for group in each)]
    explorer = Explorer("results_error", listed(groups, evaluated))
    left, right = st.columns(2, gap="medium")
    with left, st.container(gap="xsmall"):
        for number, (title, bars) in enumerate(charts.items()):
            if bars:
                safe.caption(title)
                explorer.chart(f"bars_{number}", partial(figures.bars_figure, bars), title)
        if guide := breakdown.kinds_guide(task):
            safe.caption(guide)
    with right:
        explorer.examples()


def label_names(summary: Summary) -> None:
    evaluated, scores = summary.evaluated, summary.score.classes
    table = [
        {
            "Name": each.name,
            "Labels": each.gold,
            "F1": 100 * each.f1,
            "Likely range": likely_range(each.interval, 0),
            "Precision": each.precision and 100 * each.precision,
            "Recall": each.recall and 100 * each.recall,
            "Predicted": each.predicted,
        }
        for each in scores
    ]
    found = breakdown.mistakes_by_class(evaluated.rows)
    groups = [OutcomeGroup.of(f"Mistakes with {each.name}", found.get(each.name, [])) for each in scores]
    share = st.column_config.NumberColumn(format="%.0f%%")
    f1 = st.column_config.ProgressColumn(format="%.0f%%", min_value=0, max_value=100, width=110)
    config = {"F1": f1, "Precision": share, "Recall": share}
    table_explorer("results_class", table, groups, evaluated, NAMES_GUIDE, column_config=config)


def notes(summary: Summary) -> None:
    if withheld("Notes"):
        return
    prompted = summary.prompted or summary.evaluated
    uses = note_uses(prompted, summary.effect)
    if not uses:
        layout.placeholder(
            "This run used no notes",
            "For a run with notes, this shows how often each was used and whether it helped.",
        )
        return
    if summary.effect:
        safe.caption(" ".join(effect_card(summary).lines))
    table = [
        {"Note": f"{number}. {use.text}", "Shown": len(use.example_ids), "Right": use.right}
        | ({"Fixed": use.fixed, "Broken": use.broken} if summary.effect else {})
        for number, use in enumerate(uses, 1)
    ]
    groups = [group_of(f"Texts that were given note {i}", use.example_ids) for i, use in enumerate(uses, 1)]
    config = {"Note": st.column_config.TextColumn(width=300)}
    table_explorer(
        "results_note",
        table,
        groups,
        prompted,
        notes_guide(summary),
        row_height=66,
        column_config=config,
    )
