"""The report, and the parts of it that the Results page shows too. It has no script and fetches nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from verbicl_core.reporting import markup
from verbicl_core.reporting.figures import cascade_floor, shade

if TYPE_CHECKING:
    from jinja2 import Environment

CARD_CSS = """
.v-card h2 { font-size: 0.85rem; font-weight: 600; opacity: 0.8; margin: 0; padding: 0; }
.v-card p { margin: 0.1rem 0 0; font-size: 0.875rem; line-height: 1.4; overflow-wrap: anywhere; }
.v-card .figure { font-size: 1.75rem; font-weight: 650; line-height: 1.3; margin: 0; }
.v-card .figure span { font-size: 0.9rem; font-weight: 500; opacity: 0.85; margin-inline-start: 0.3rem; }
.v-card.better .figure b { color: color-mix(in srgb, #16a34a 80%, currentColor); }
.v-card.worse .figure b { color: color-mix(in srgb, #ef4444 85%, currentColor); }
.v-card .figure b { font-weight: inherit; }
.v-takeaway { display: flex; flex-wrap: wrap; align-items: center; gap: 0.6rem 2.5rem; }
.v-takeaway > div { flex: 3 1 28rem; min-width: 0; }
.v-takeaway h2 { font-size: 1.35rem; font-weight: 650; line-height: 1.3; margin: 0 0 0.3rem; padding: 0; }
.v-takeaway p { margin: 0.1rem 0 0; overflow-wrap: anywhere; }
.v-takeaway .better { color: color-mix(in srgb, #16a34a 70%, currentColor); font-weight: 600; }
.v-takeaway .worse { color: color-mix(in srgb, #ef4444 75%, currentColor); font-weight: 600; }
.v-takeaway figure { flex: 2 1 18rem; display: grid; grid-template-columns: max-content 1fr max-content;
  gap: 0.35rem 0.6rem; align-items: center; margin: 0; font-size: 0.9rem; font-variant-numeric: tabular-nums; }
.v-takeaway figcaption { grid-column: 1 / -1; font-size: 0.8rem; opacity: 0.8; }
.v-bar { position: relative; display: block; height: 1.25rem; border-radius: 0.25rem; background: #8882; }
.v-bar i { position: absolute; inset: 0 auto 0 0; border-radius: inherit; background: #8b90a088; }
.v-bar.own i { background: #6366f1b0; }
.v-bar u { position: absolute; inset-block: 25%; border-inline: 1.5px solid;
  background: linear-gradient(currentColor, currentColor) center / 100% 1.5px no-repeat; }
.v-table { width: 100%; border-collapse: collapse; font-size: 0.875rem; font-variant-numeric: tabular-nums; }
.v-table th, .v-table td { padding: 0.2rem 0 0.2rem 0.6rem; text-align: end; border-bottom: 1px solid #8883; }
.v-table thead th { font-weight: 600; }
.v-table tr > :first-child { padding-inline-start: 0; text-align: start; }
.v-table tbody th { font-weight: 400; }
"""


@dataclass(frozen=True)
class Card:
    """Holds a question, its answer in a word or a figure, and the sentences behind it."""

    question: str
    answer: str
    aside: str
    lines: Sequence[str]
    tone: str = ""

    def __str__(self) -> str:
        return "\n  ".join([f"{self.question} {self.answer} {self.aside}".strip(), *self.lines])


@dataclass(frozen=True)
class Bar:
    """Holds a score to draw, with its 95% interval. The run's `own` score stands out."""

    name: str
    value: float
    interval: tuple[float, float]
    own: bool = False


@dataclass(frozen=True)
class Takeaway:
    """Holds the `sentence` on a run's score and its `meaning`, and one each on the `notes` and the `mistakes`.

    `tone` is "better" or "worse" if the notes clearly helped or hurt. The `bars` are scores in one `metric`.
    """

    sentence: str
    meaning: str
    notes: str
    tone: str
    mistakes: str
    metric: str
    bars: Sequence[Bar]

    def __str__(self) -> str:
        return "\n".join([f"{self.sentence} {self.meaning}", self.mistakes, self.notes])


def takeaway_html(takeaway: Takeaway) -> str:
    return _templates().get_template("takeaway.html").render(takeaway=takeaway)


def card_html(card: Card) -> str:
    return _templates().get_template("card.html").render(card=card)


def table_html(rows: Sequence[Sequence[str]]) -> str:
    """Renders a small table, whose first row and first column are headings."""
    return _templates().get_template("table.html").render(rows=rows)


def report_html(**contents: object) -> str:
    """Renders the report. `contents` are the variables that report.html uses."""
    return _templates().get_template("report.html").render(css=markup.CSS + CARD_CSS, **contents)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("verbicl_core.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(shade=shade, cascade_floor=cascade_floor, colour_key=markup.COLOUR_KEY)
    templates.filters.update(
        number="{:,}".format,
        percent=lambda share: "–" if share is None else f"{share:.1%}",
        range=lambda interval: "{:.0%} to {:.0%}".format(*interval),
    )
    return templates
