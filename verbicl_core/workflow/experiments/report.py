"""An experiment's findings as Markdown, as CSV and as a chart."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from html import escape
from typing import TYPE_CHECKING

from verbicl_core.formats import write_table
from verbicl_core.metrics.scores import METRICS
from verbicl_core.workflow.experiments.grid import Cell
from verbicl_core.workflow.experiments.presets import title_of
from verbicl_core.workflow.experiments.published import Beside
from verbicl_core.workflow.experiments.tables import GUIDE, Findings, Group, Table
from verbicl_core.workflow.wording import markdown_text


def as_csv(found: Findings) -> bytes:
    return write_table("csv", found.cells).data


def as_markdown(found: Findings, published: Sequence[Beside] = ()) -> str:
    sections = [
        f"# {title_of(found.preset)}",
        markdown_text(f"{found.best} {found.caption}"),
        _table(found.summary),
        GUIDE,
    ]
    sections += map(markdown_text, found.remarks)
    for each in published:
        sections += [f"## Beside {each.title}", each.caveat, _table(each.table)]
    return "\n\n".join(sections) + "\n"


def _table(table: Table) -> str:
    head = list(table[0])
    rows = [head, ["---"] * len(head), *(list(row.values()) for row in table)]
    return "\n".join(f"| {' | '.join(map(markdown_text, row))} |" for row in rows)


if TYPE_CHECKING:
    from plotly.graph_objects import Figure

# Each setting that can lie along the axis, with the axis's title and a cell's place on it.
_AXES: dict[str, tuple[str, Callable[[Cell], float | None]]] = {
    "Budget": ("Labels", lambda cell: cell.picking.budget),
    "Shots": ("Examples in a prompt", lambda cell: cell.recipe.shots),
    "Variant": (
        "Share of wrong examples",
        lambda c: c.recipe.feedback.wrong_share if c.recipe.feedback else None,
    ),
}
_COLOURS = ("#6366f1", "#f59e0b", "#10b981", "#ec4899", "#0ea5e9", "#8b90a0", "#a855f7", "#ef4444", "#84cc16")
_DASHES = ("dot", "solid", "dash", "dashdot", "longdash", "longdashdot")


def curves(found: Findings) -> "Figure | None":
    """Plots the scores over the budgets, or else the shots or the share of wrong examples.

    A setting with no place on the axis, such as the whole pool, is a level line.
    """
    for setting, (title, place) in _AXES.items():
        ticks = sorted({x for group in found.groups if (x := place(group.cells[0])) is not None})
        if len(ticks) > 1 and any(group.scored for group in found.groups):
            figure = _lines(found, setting, place, ticks)
            kind = "log" if setting == "Budget" else "linear"
            figure.update_xaxes(title=title, type=kind, tickvals=ticks, fixedrange=True)
            return figure.update_yaxes(title=METRICS[found.metric].title, fixedrange=True)
    return None


def _lines(
    found: Findings, setting: str, place: Callable[[Cell], float | None], ticks: list[float]
) -> "Figure":
    """Draws the lines, with a colour for each family of settings and a dash for each design."""
    from plotly.graph_objects import Figure

    lines: dict[tuple[str, str], dict[float, Group]] = defaultdict(dict)
    for group in (group for group in found.groups if group.scored):
        rest = [v for name, v in found.named(group).items() if v and name not in (setting, "Design")]
        x = place(group.cells[0])
        lines[", ".join(rest), group.settings["Design"]] |= dict.fromkeys(ticks if x is None else [x], group)
    families, designs = (list(dict.fromkeys(part)) for part in zip(*lines, strict=True))
    figure = Figure(layout={"showlegend": True, "margin": {"l": 0, "r": 0, "t": 10, "b": 0}})
    for (family, design), points in lines.items():
        xs = sorted(points)
        means, deviations = zip(*(points[x].spread(found.metric) for x in xs), strict=True)
        figure.add_scatter(
            x=xs,
            y=means,
            error_y={"array": deviations, "thickness": 1, "width": 3},
            name=escape(", ".join(filter(None, (family, design))), quote=False),
            mode="lines" if place(points[xs[0]].cells[0]) is None else "lines+markers",
            yhoverformat=".1f",
            line={
                "color": _COLOURS[families.index(family) % len(_COLOURS)],
                "dash": _DASHES[designs.index(design) % len(_DASHES)] if len(designs) > 1 else "solid",
            },
        )
    return figure
