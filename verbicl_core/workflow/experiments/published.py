"""The papers' figures, beside an experiment's own."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import fmean

from verbicl_core.records import from_json
from verbicl_core.workflow.experiments.cells import SELECTING, TEACHING
from verbicl_core.workflow.experiments.grid import Cell
from verbicl_core.workflow.experiments.tables import Findings, Group, Table, settings_of
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import data_sets

_SETUPS = {
    "Verb-ICL": "The paper's defaults are 8 shots, DeBERTa-large, top-10 columns and notes by GPT-4.1.",
    "FICL": "The paper's default is 4 shots.",
}
_MEASURES = {
    "": "",
    "accuracy": ", accuracy",
    "errors": ", errors by kind",
    "words": ", words in a pick",
    "cost": ", cost before the test",
}


@dataclass(frozen=True)
class PublishedTable:
    source: str
    model: str
    presets: list[str]
    keys: list[str]
    columns: list[str]
    rows: list[list[str]]
    same: dict[str, str] = field(default_factory=dict)
    measure: str = ""
    remark: str = ""

    @property
    def paper(self) -> str:
        return self.source.partition(",")[0]

    def figures_for(self, cell: Cell) -> dict[str, str]:
        """Returns, by column, the figures of the row that has this cell's settings."""
        ours = {name.lower(): value for name, value in settings_of(cell).items()}
        ours |= {"selector": cell.picking.selector, "design": cell.design}
        ours["retriever"] = ours["retriever"] and cell.recipe.retriever
        if ours["variant"] not in ("", "standard") and "variant" not in self.keys:
            return {}
        if ours["recipe"] not in ("", "paper"):
            return {}
        for row in self.rows:
            wanted = self.same | dict(zip(self.keys, row, strict=False))
            if all(value in ("", ours[name]) for name, value in wanted.items()):
                return dict(zip(self.columns, row[len(self.keys) :], strict=True))
        return {}


@dataclass(frozen=True)
class Published:
    """`catalogue` gives the product's names for each of the papers' data sets."""

    catalogue: dict[str, list[str]]
    tables: list[PublishedTable]


@dataclass(frozen=True)
class Beside:
    """One published table, with a row for each of the experiment's settings that it reports."""

    title: str
    caveat: str
    table: Table


@cache
def published() -> Published:
    return from_json(
        Published, tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    )


def beside_published(project: Project, found: Findings) -> list[Beside]:
    """Sets the findings beside the papers' tables. A project from the catalogue sees only its own data set."""
    provenance = project.settings.provenance
    own = {name for name, each in data_sets().items() if each.provenance == provenance}
    named = {name for name, ours in published().catalogue.items() if own.intersection(ours)}
    paper = "FICL" if project.task.takes_feedback else "Verb-ICL"
    tables = [
        table
        for table in published().tables
        if (
            found.preset in table.presets
            if found.preset
            else "grid" in table.presets and table.paper == paper
        )
    ]
    narrowed = [(t, [column for column in t.columns if column.partition(",")[0] in named]) for t in tables]
    shown = [pair for pair in narrowed if pair[1]] or [(table, table.columns) for table in tables]
    return [each for table, columns in shown if (each := _beside(found, table, columns)).table]


def _beside(found: Findings, table: PublishedTable, columns: list[str]) -> Beside:
    # The papers score two classes by the F1 of one of them.
    scored = [each for group in found.groups for each in group.scored]
    binary = not table.measure and scored and all("binary_f1" in each.scores for each in scored)
    measure = "binary_f1" if binary else table.measure or found.metric
    rows = [
        found.named(group)
        | {"Yours": _ours(group, measure)}
        | {f"Published: {column}": figures[column] for column in columns}
        for group in found.groups
        if (figures := table.figures_for(group.cells[0]))
    ]
    caveat = (
        "The published figures come from another model, prompt or split, so compare the patterns and not the "
        f"levels. {_SETUPS[table.paper]} {table.remark}"
    ).strip()
    if binary:
        caveat += " Yours are binary F1 here, as the paper's are for two classes."
    return Beside(f"{table.source}: {table.model}{_MEASURES[table.measure]}", caveat, rows)


def _ours(group: Group, measure: str) -> str:
    if not group.scored:
        return ""
    if measure == "errors":
        kinds = group.scored[0].errors
        return ", ".join(f"{kind}: {fmean(each.errors[kind] for each in group.scored):.0f}" for kind in kinds)
    if measure == "cost":
        return group.cost((SELECTING, TEACHING))
    if measure == "words":
        return f"{fmean(each.words for each in group.scored):.1f}"
    return group.score(measure)
