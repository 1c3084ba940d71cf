"""An experiment's findings as Markdown or CSV."""

import re

from verbicl_core.formats import write_table
from verbicl_core.workflow.experiments.tables import Findings, Table

# What Markdown, or a forge that renders it, would read as markup, a link or a mention.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$@#!]|:(?=\S)|(?<=www)\.")


def as_csv(found: Findings) -> bytes:
    return write_table("csv", even(found.cells)).data


def as_markdown(found: Findings) -> str:
    sections = [f"# {_text(found.title)}", _text(found.caption), _table(found.summary)]
    sections += map(_text, found.remarks)
    return "\n\n".join(sections) + "\n"


def even(table: Table) -> Table:
    """Every row with every column."""
    columns = dict.fromkeys(name for row in table for name in row)
    return [columns | row for row in table]


def _table(table: Table) -> str:
    head = list(table[0])
    rows = [head, ["---"] * len(head), *(list(row.values()) for row in table)]
    return "\n".join(f"| {' | '.join(map(_text, row))} |" for row in rows)


def _text(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
