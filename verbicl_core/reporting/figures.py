"""Plotly figures. Each point carries the title of its group, so that a click can list its examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from verbicl_core.metrics.breakdown import Matrix, MatrixCell, OutcomeGroup
from verbicl_core.metrics.confidence import CurvePoint
from verbicl_core.metrics.scores import Estimate

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_LONGEST_TICK = 26
# Past this many columns, a cell has no room for its number.
_NUMBERED_COLUMNS = 24
_GRID = "rgba(136,136,136,0.2)"
_CHOSEN = "#818cf8"
_BAND = "rgba(129,140,248,0.2)"
_AGREEMENT = "#d97706"


@dataclass(frozen=True)
class CurveMark:
    """Describes a point of the cascade's curve, with the lines `under` its tick and the `details` for hovering."""

    share: float
    value: float
    interval: tuple[float, float]
    agreement: float
    under: Sequence[str]
    details: Mapping[str, str]

    @property
    def ticked(self) -> bool:
        return round(100 * self.share) % 20 == 0


def shade(matrix: Matrix, normalised: bool) -> dict[tuple[int, int], str]:
    """Returns each cell's green or red, which is translucent so that it suits light and dark pages."""

    def size(cell: MatrixCell) -> float:
        return cell.share if normalised else cell.group.count / matrix.largest

    return {
        place: _colour(cell.right, 0.12 + 0.55 * min(1, size(cell)) ** 0.5)
        for place, cell in matrix.cells.items()
    }


def matrix_figure(matrix: Matrix, normalised: bool = False, chosen: str | None = None) -> "Figure":
    """Draws a confusion matrix. The cells are bars, since Plotly cannot select the cells of a heat map."""
    cells = matrix.cells.values()
    numbered = len(matrix.columns) <= _NUMBERED_COLUMNS
    numbers = [f"{cell.share:.0%}" if normalised else f"{cell.group.count:,}" for cell in cells]
    trace = {
        "x": [column for _, column in matrix.cells],
        "base": [row - 0.5 for row, _ in matrix.cells],
        "y": [1] * len(cells),
        "width": 1,
        "text": numbers if numbered else None,
        "textposition": "inside",
        "insidetextanchor": "middle",
        "hovertext": [
            f"{escape(c.group.title, quote=False)}<br>{c.group.count:,} ({c.share:.0%} of the row)"
            for c in cells
        ],
    }
    figure = _figure(trace, [cell.group for cell in cells], list(shade(matrix, normalised).values()), chosen)
    lengths = [min(_LONGEST_TICK, len(name)) for name in matrix.columns]
    slanted = len(lengths) * min(10, max(lengths)) > 60 or max(lengths[:-2], default=0) * len(lengths) > 60
    columns = matrix.columns if slanted else [_on_two_lines(name) for name in matrix.columns]
    row_height = max(22, min(56, 220 // len(matrix.rows))) if numbered else 13
    angle = (-40 if numbered else -90) if slanted else 0
    heading_height = max(lengths) * (4 if numbered else 5) if slanted else 25
    figure.update_layout(
        height=row_height * len(matrix.rows) + 50 + heading_height,
        margin_r=70 if slanted and numbered else 4,
        xaxis=_axis(columns, "Prediction", numbered) | {"side": "top", "tickangle": angle},
        yaxis=_axis(matrix.rows, "Label", numbered) | {"range": [len(matrix.rows) - 0.5, -0.5]},
    )
    return figure


def bars_figure(
    groups: Sequence[OutcomeGroup], chosen: str | None = None, right: Sequence[OutcomeGroup] = ()
) -> "Figure":
    """Draws a bar for each group: green for the `right` ones, and red for the others."""
    counts = [group.count for group in groups]
    trace = {
        "x": counts,
        "y": list(range(len(groups))),
        "orientation": "h",
        "width": 0.72,
        "text": [f"{count:,}" for count in counts],
        "textposition": "outside",
        "hovertext": [f"{escape(group.title, quote=False)}: {group.count:,}" for group in groups],
    }
    figure = _figure(trace, groups, [_colour(group in right, 0.55) for group in groups], chosen)
    ticks = {"tickvals": trace["y"], "ticktext": [_tick(group.title, 48) for group in groups]}
    figure.update_layout(
        height=30 * len(groups) + 10,
        xaxis={"visible": False, "fixedrange": True, "range": [0, 1.15 * max(1, *counts)]},
        yaxis=ticks | {"range": [len(groups) - 0.5, -0.5], "fixedrange": True, "showgrid": False},
    )
    return figure


def risk_figure(curve: Sequence[CurvePoint]) -> "Figure":
    """Draws the risk-coverage curve, with a dotted line for a confidence that says nothing."""
    from plotly import graph_objects

    titles = ("All" if p.confidence is None else f"Confidence {p.confidence:.3g} or more" for p in curve)
    line = graph_objects.Scatter(
        x=[point.coverage for point in curve],
        y=[point.risk for point in curve],
        mode="lines+markers",
        line={"color": _CHOSEN},
        marker={"size": 5},
        hovertext=[
            f"{title}<br>{p.count:,} kept, {p.risk:.1%} wrong" for title, p in zip(titles, curve, strict=True)
        ],
        hoverinfo="text",
        cliponaxis=False,
    )
    layout = {
        "height": 230,
        "margin": {"l": 4, "r": 16, "t": 8, "b": 4},
        "xaxis": _line_axis("Predictions kept, surest first", 1),
        "yaxis": _line_axis("Mistakes among them", min(1, max(0.1, *(1.15 * point.risk for point in curve)))),
    }
    figure = graph_objects.Figure(line, layout)
    return figure.add_hline(curve[-1].risk, line={"dash": "dot", "color": "#888", "width": 1})


def learning_figure(scores: Mapping[int, Estimate], title: str) -> "Figure":
    """Draws a score against the number of labels, with its interval as a band."""
    from plotly import graph_objects

    counts, (lows, highs) = list(scores), zip(*(each.interval for each in scores.values()), strict=True)
    band = graph_objects.Scatter(
        x=[*counts, *reversed(counts)],
        y=[*highs, *reversed(lows)],
        mode="lines",
        fill="toself",
        fillcolor=_BAND,
        line={"color": _BAND, "width": 0 if counts[1:] else 8},
        hoverinfo="skip",
    )
    line = graph_objects.Scatter(
        x=counts,
        y=[each.value for each in scores.values()],
        mode="lines+markers",
        line={"color": _CHOSEN},
        hovertext=[
            f"{count:,} labels: {each.value:.0%} ({each.interval[0]:.0%} to {each.interval[1]:.0%})"
            for count, each in scores.items()
        ],
        hoverinfo="text",
        cliponaxis=False,
    )
    layout = {
        "height": 230,
        "margin": {"l": 4, "r": 16, "t": 8, "b": 4},
        "showlegend": False,
        "xaxis": _line_axis("Labels", 1.04 * counts[-1]) | {"tickformat": ",d"},
        "yaxis": _line_axis(title, 1),
    }
    return graph_objects.Figure([band, line], layout)


def _line_axis(title: str, top: float) -> dict[str, object]:
    titled = {"title": {"text": title, "font": {"size": 12}}, "range": [0, top]}
    return titled | {"tickformat": ".0%", "fixedrange": True, "gridcolor": _GRID, "automargin": True}


def cascade_floor(marks: Sequence[CurveMark]) -> float:
    """Returns where the cascade chart's scale starts: the tenth below all that it draws."""
    return min(9, int(10 * min(min(mark.interval[0], mark.agreement) for mark in marks))) / 10


def cascade_figure(marks: Sequence[CurveMark], title: str, chosen: float) -> "Figure":
    """Draws the score and the agreement by the share sent to the model. A click anywhere picks the nearest share."""
    from plotly import graph_objects

    shares = [mark.share for mark in marks]
    band = graph_objects.Scatter(
        x=[*shares, *reversed(shares)],
        y=[*(mark.interval[0] for mark in marks), *(mark.interval[1] for mark in reversed(marks))],
        name="Likely range",
        mode="none",
        fill="toself",
        fillcolor=_BAND,
        hoverinfo="skip",
        legendrank=2,
    )
    agreement = graph_objects.Scatter(
        x=shares,
        y=[mark.agreement for mark in marks],
        name="Agrees with the model",
        mode="lines",
        line={"color": _AGREEMENT, "dash": "dot", "width": 2},
        hoverinfo="skip",
        legendrank=3,
    )
    score = graph_objects.Scatter(
        x=shares,
        y=[mark.value for mark in marks],
        name=title,
        mode="lines+markers",
        line={"color": _CHOSEN},
        marker={
            "size": [15 if share == chosen else 7 for share in shares],
            "opacity": 1,
            "line": {"width": 0},
        },
        unselected={"marker": {"opacity": 1}},
        hovertext=["<br>".join(f"{name}: {cell}" for name, cell in mark.details.items()) for mark in marks],
        hoverinfo="text",
        cliponaxis=False,
        legendrank=1,
    )
    ticked, axis = (
        [mark for mark in marks if mark.ticked],
        {"fixedrange": True, "gridcolor": _GRID, "automargin": True},
    )
    across = "Texts sent to the language model" + (
        ", with the pool’s cost and time" if marks[0].under else ""
    )
    layout = {
        "height": 300,
        "margin": {"l": 4, "r": 24, "t": 4, "b": 4},
        "hovermode": "x",
        "hoverdistance": -1,
        "legend": {
            "orientation": "h",
            "y": 1.02,
            "yanchor": "bottom",
            "itemclick": False,
            "itemdoubleclick": False,
        },
        "xaxis": axis
        | {
            "title": {"text": across, "font": {"size": 12}},
            "range": [-0.02, 1.02],
            "tickvals": [mark.share for mark in ticked],
            "ticktext": ["<br>".join([f"<b>{mark.share:.0%}</b>", *mark.under]) for mark in ticked],
            "tickangle": 0,
        },
        "yaxis": axis | {"range": [cascade_floor(marks), 1.01], "tickformat": ".0%"},
    }
    figure = graph_objects.Figure([band, agreement, score], layout)
    return figure.add_vline(chosen, line={"color": _CHOSEN, "width": 1})


def _colour(right: bool, opacity: float) -> str:
    return f"rgba({'22,163,74' if right else '239,68,68'},{opacity:.2f})"


def _figure(
    trace: dict[str, object], groups: Sequence[OutcomeGroup], colours: Sequence[str], chosen: str | None
) -> "Figure":
    from plotly import graph_objects

    outline = {"color": _CHOSEN, "width": [3 if group.title == chosen else 0 for group in groups]}
    bars = graph_objects.Bar(
        **trace,
        customdata=[[group.title] for group in groups],
        marker={"color": colours, "line": outline},
        unselected={"marker": {"opacity": 1}},
        hoverinfo="text",
        textangle=0,
        cliponaxis=False,
    )
    margin = {"l": 4, "r": 4, "t": 4, "b": 4}
    return graph_objects.Figure(bars, {"barmode": "overlay", "margin": margin, "showlegend": False})


def _axis(names: Sequence[str], title: str, numbered: bool) -> dict[str, object]:
    return {
        "title": {"text": title, "font": {"size": 12}, "standoff": 14},
        "tickvals": list(range(len(names))),
        "ticktext": ["<br>".join(map(_tick, name.split("\n"))) for name in names],
        "tickfont": {"size": 12 if numbered else 9},
        "range": [-0.5, len(names) - 0.5],
        "minor": {"tickvals": [i - 0.5 for i in range(len(names) + 1)], "showgrid": True, "gridcolor": _GRID},
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
        "automargin": True,
        "ticklabeloverflow": "allow",
    }


def _on_two_lines(name: str) -> str:
    return "\n".join(name.rsplit(" ", 1)) if len(name) > 10 else name


def _tick(name: str, longest: int = _LONGEST_TICK) -> str:
    """Shortens a name in the middle, since long ones often share their start, and escapes it for Plotly."""
    half = longest // 2
    return escape(name if len(name) <= longest else f"{name[: half - 1]}…{name[-half:]}", quote=False)
