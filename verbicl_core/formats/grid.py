"""Rows of cells, from a text table or a sheet, as records: naming the columns, and checking widths."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from verbicl_core.errors import UserError
from verbicl_core.formats import limits
from verbicl_core.formats.base import Draft
from verbicl_core.formats.header import filled, find_header
from verbicl_core.formats.spool import Spool

Grid = Sequence[tuple[int, list[str]]]
_SAMPLE = 500


def add_rows(rows: Iterable[tuple[int, list[str]]], draft: Draft) -> None:
    grid: Spool[tuple[int, list[str]]] = Spool()
    for row in rows:
        if filled(row[1]):
            limits.check_count(len(row[1]), limits.COLUMNS, "columns")
            grid.append(row)
    if not grid:
        return
    # Below its header, Qualtrics writes the questions and then its own ids for them.
    is_qualtrics = len(grid) > 2 and all(cell.startswith('{"ImportId":') for cell in grid[2][1])
    start = 0 if is_qualtrics and draft.options.header is not False else find_header(grid[:_SAMPLE], draft)
    draft.resolve(header=start is not None)
    if start is None:
        header, body_from = [""] * _usual(Counter(len(cells) for _, cells in grid)), _titles(grid, draft)
    else:
        header, body_from = grid[start][1], start + (3 if is_qualtrics else 1)
        draft.remarks.tally("Rows above the header, skipped", start)
        draft.remarks.tally("Qualtrics' further header rows, skipped", 2 * is_qualtrics)
    names = _names(header) if start is not None else [str(number + 1) for number in range(len(header))]
    # A separator at the end of each line makes a column with no name and nothing in it.
    unnamed = [i for i, cell in enumerate(header) if not cell.strip()]
    held, widths = set[int](), Counter[int]()
    for _, cells in islice(grid, body_from, None):
        widths[len(cells)] += 1
        held.update(i for i in unnamed if i < len(cells) and cells[i].strip())
    used = [i for i, cell in enumerate(header) if cell.strip() or i in held]
    needed = max((i + 1 for i in used if start is None or header[i].strip()), default=0)
    widest = max(len(header), _usual(widths))
    for line, cells in islice(grid, body_from, None):
        if start is not None and cells == header:
            draft.remarks.tally("Repeats of the header, skipped")
        elif not needed <= len(cells) <= widest or filled(cells[len(names) :]):
            draft.reject(
                line,
                f"The table has {needed} columns, and this row has {len(cells)}. Put a cell that holds the "
                "separator or a line break in double quotes, and leave no cell out.",
            )
        else:
            draft.add(line, {names[i]: cells[i] for i in used if i < len(cells)})


def _usual(widths: Counter[int]) -> int:
    return max(widths, key=lambda width: (widths[width], -width), default=0)


def _titles(grid: Grid, draft: Draft) -> int:
    """How many rows to leave out. With no header, a lone cell above full rows may be a title or a text."""
    start = next((index for index, (_, cells) in enumerate(grid) if filled(cells) > 1), 0)
    if start > len(grid) / 2 or any(filled(cells) == 1 for _, cells in islice(grid, start, None)):
        return 0
    for line, _ in islice(grid, start):
        draft.reject(line, "The row has one cell filled, and looks like a title. Remove it, or add a header.")
    return start


def _names(header: list[str]) -> list[str]:
    """A blank name is filled in as pandas does it."""
    names = [cell.strip() for cell in header]
    for index in (index for index, name in enumerate(names) if not name):
        names[index] = f"Unnamed: {index}" + ".0" * (f"Unnamed: {index}" in names)
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f'Two columns are called "{name}". Rename one of them.')
    return names
