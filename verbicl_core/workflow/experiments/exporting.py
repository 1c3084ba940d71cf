"""An experiment's findings as Markdown or CSV."""

from collections.abc import Sequence

from verbicl_core.formats import write_table
from verbicl_core.workflow.experiments.presets import title_of
from verbicl_core.workflow.experiments.published import Beside
from verbicl_core.workflow.experiments.tables import GUIDE, Findings, Table
from verbicl_core.workflow.wording import markdown_text


def as_csv(found: Findings) -> bytes:
    return write_table("csv", found.cells).data


def as_markdown(found: Findings, published: Sequence[Beside] = ()) -> str:
    sections = [f"# {title_of(found.preset)}", markdown_text(found.caption), _table(found.summary), GUIDE]
    sections += map(markdown_text, found.remarks)
    for each in published:
        sections += [f"## Beside {each.title}", each.caveat, _table(each.table)]
    return "\n\n".join(sections) + "\n"


def _table(table: Table) -> str:
    head = list(table[0])
    rows = [head, ["---"] * len(head), *(list(row.values()) for row in table)]
    return "\n".join(f"| {' | '.join(map(markdown_text, row))} |" for row in rows)
