"""Every format, in the order in which a file is tried against them: the particular before the general."""

from verbicl_core.errors import UserError
from verbicl_core.formats import conll, delimited, jsonl, lines, phee
from verbicl_core.formats.base import Format

FORMATS: dict[str, Format] = {
    "phee": phee.PHEE,
    "jsonl": jsonl.JSONL,
    "conll": conll.CONLL,
    "tsv": delimited.TSV,
    "csv": delimited.CSV,
    "target-lines": lines.TARGETS,
    "label-text": lines.LABEL_FIRST,
    "text-at-label": lines.LABEL_LAST,
    "lines": lines.LINES,
}


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise UserError(f'There is no format "{name}". Choose one of {", ".join(sorted(FORMATS))}.')
    return FORMATS[name]
