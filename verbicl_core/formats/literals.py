"""Lists and objects in a table's cell, written as JSON or as Python, numpy and R print them."""

import ast
import re
import warnings

from verbicl_core.errors import LabelError
from verbicl_core.formats import json_values, limits
from verbicl_core.records import Json

_TOKEN = re.compile(
    r"""(?P<dtype>,\s*dtype=(?:'[^']*'|[\w.<]+))
    |(?P<call>(?:array|list|c|np\.\w+)\()
    |(?P<value>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\w.+-]+)
    |\S""",
    re.VERBOSE,
)


def parsed(cell: str) -> Json:
    """The list or object that a cell spells out, or else the cell itself.

    Raises LabelError for a list that numpy shortened when it printed it.
    """
    if not cell.lstrip().startswith(("[", "{", "(", 'c("')):
        return cell
    try:
        return json_values.loads(cell)
    except LabelError:
        limits.check_text(cell)
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_as_python(cell))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell
    return _as_json(value) if isinstance(value, list | tuple | set | dict) else cell


def _as_python(cell: str) -> str:
    """numpy leaves out commas, without which Python would join neighbouring strings into one."""
    pieces, after_value = [], False
    for token in _TOKEN.finditer(cell):
        if token["dtype"]:
            continue
        piece = "(" if token["call"] else "None" if token[0] == "nan" else token[0]
        if after_value and (token["value"] or piece in "[({"):
            pieces.append(",")
        pieces.append(piece)
        after_value = bool(token["value"]) or piece in "])}"
    return "".join(pieces)


def _as_json(value: object) -> Json:
    if value is Ellipsis:
        raise LabelError(
            'A list was cut short with "..." when it was saved. Save the table as JSON or Parquet.'
        )
    if isinstance(value, dict):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set):
        return list(map(_as_json, sorted(value, key=str) if isinstance(value, set) else value))
    return value if value is None or isinstance(value, str | int | float) else str(value)
