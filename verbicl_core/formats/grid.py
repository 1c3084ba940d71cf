"""Rows of cells, from a text table or a sheet, as records: finding the header, and checking widths."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from verbicl_core.errors import UserError
from verbicl_core.formats import column_names, limits
from verbicl_core.formats.base import Draft, ReadOptions
from verbicl_core.formats.cells import NUMBER, Column, is_form, word_count
from verbicl_core.formats.column_names import plain
from verbicl_core.formats.spool import Spool

Grid = Sequence[tuple[int, list[str]]]
HEADER_WITHIN = 30
_SAMPLE = 500


def filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def known_names(cells: list[str], options: ReadOptions) -> int:
    """How many of the cells are usual column names, or ones that the user gave."""
    cells = cells[: limits.COLUMNS]
    given = {
        plain(name) for name in (options.text_column, options.label_column) if name and not name.isdigit()
    }
    return len({plain(cell) for cell in cells if len(cell) < 100} & (column_names.KNOWN | given))


def find_header(grid: Grid, options: ReadOptions) -> int | None:
    """The index of the header, which titles and notes may precede."""
    rows = [cells for _, cells in grid[:_SAMPLE]]
    if options.header is False or not rows:
        return None
    for index, cells in enumerate(rows[:HEADER_WITHIN]):
        if known_names(cells, options) > 1 and not _recurs(cells, rows[index + 1 :]):
            return index
    usual = Counter(map(filled, reversed(rows))).most_common(1)[0][0]
    first = next(index for index, cells in enumerate(rows) if filled(cells) >= usual)
    for index in range(first, min(len(rows), HEADER_WITHIN if usual == 1 else first + 1)):
        cells = rows[index]
        is_text = index == first or any(plain(cell) == "text" for cell in cells)
        if (
            is_text
            and known_names(cells, options)
            and _are_names(cells)
            and not _recurs(cells, rows[index + 1 :])
        ):
            return index
    return first if options.header or _stands_out(rows[first], rows[first + 1 :]) else None


def _are_names(cells: list[str]) -> bool:
    return not any(len(cell.split()) > 4 or is_form(cell) or NUMBER.fullmatch(cell.strip()) for cell in cells)


def _recurs(cells: list[str], below: list[list[str]]) -> bool:
    """Whether the row's known names turn up again as values, as a class called "question" would."""
    known = [index for index, cell in enumerate(cells) if plain(cell) in column_names.KNOWN]
    return bool(known) and all(
        any(row != cells and row[index : index + 1] == [cells[index]] for row in below) for index in known
    )


def _stands_out(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row of unfamiliar words is unlike the rows below it in two columns, and like them in none."""
    unlike = 0
    for index, cell in enumerate(cells):
        column = Column(cell, (row[index] for row in below if index < len(row) and row != cells))
        if cell.strip().casefold() in map(str.casefold, column.cells):
            return False
        is_classes = 0 < column.distinct <= len(column.cells) / 2
        is_longer = word_count(cell) <= max(1, column.words / 3) < column.words
        unlike += column.is_numbers or column.is_forms or column.is_json or is_classes or is_longer
    return unlike > 1 and _are_names(cells)


def add_rows(rows: Iterable[tuple[int, list[str]]], draft: Draft) -> None:
    grid: Spool[tuple[int, list[str]]] = Spool()
    for row in rows:
        if filled(row[1]):
            limits.check_count(len(row[1]), limits.COLUMNS, "columns")
            grid.append(row)
    if not grid:
        return
    start = find_header(grid, draft.options)
    draft.resolve(header=start is not None)
    if start is None:
        header, body_from = [""] * _usual(Counter(len(cells) for _, cells in grid)), _titles(grid, draft)
    else:
        header, body_from = grid[start][1], start + 1
        if not known_names(header, draft.options):
            draft.remarks.say(f"Line {grid[start][0]} was read as the header.")
        draft.remarks.tally("Rows above the header, skipped", start)
    names = _names(header)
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
    names = [cell.strip() or str(number) for number, cell in enumerate(header, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f'Two columns are called "{name}". Rename one of them.')
    return names
