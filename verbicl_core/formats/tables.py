"""Rows of cells, from a text table or a sheet, to and from records.

The header is a row of usual column names, or else a row that is unlike the rows below it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from verbicl_core.errors import UserError
from verbicl_core.formats import column_hints, jsonl, limits
from verbicl_core.formats.base import Fields, ReadOptions, ReadState, Remarks
from verbicl_core.formats.column_hints import Column, cell_type, normalise, word_count
from verbicl_core.formats.spool import Spool
from verbicl_core.formats.spread import CONTEXT_PREFIX, label_cells
from verbicl_core.records import Json, Row
from verbicl_core.tasks import Task

HEADER_WITHIN = 30
_ROWS_WEIGHED, _COLUMNS_WEIGHED = 4, 30
# These weigh the evidence for a header. One strong sign is enough, and so are two weak ones.
_WEAK, _ENOUGH, _STRONG = 1, 2, 3
_NAME_WORDS = 4
_NAME_WITH_UNIT = re.compile(r"[A-Z][a-z]+ \(")  # "Rating (1-5)" only looks like a logical form.
# A form's question is its column's name. It speaks to "you", and never of "me".
_FORM_QUESTION = re.compile(
    r"(?!.*\b(I|me|my)\b)(please|tell|describe|share|explain|what|how|why|which)\b.*\byour?\b", re.IGNORECASE
)
Grid = Sequence[tuple[int, list[str]]]
_HEADER_SAMPLE = 500


def add_rows(rows: Iterable[tuple[int, list[str]]], state: ReadState) -> None:
    """Finds the header, names the columns, and adds a record for each row that has the right width."""
    grid: Spool[tuple[int, list[str]]] = Spool()
    for row in rows:
        if count_filled(row[1]):
            limits.check_count(len(row[1]), limits.COLUMNS, "columns")
            grid.append(row)
    if not grid:
        return
    # Below its header, Qualtrics writes the questions and then its own ids for them.
    is_qualtrics = len(grid) > 2 and all(cell.startswith('{"ImportId":') for cell in grid[2][1])
    has_three_headers = is_qualtrics and state.options.header is not False
    start = 0 if has_three_headers else find_header(grid[:_HEADER_SAMPLE], state)
    state.resolve(header=start is not None)
    if start is None:
        header = [""] * _commonest_width(Counter(len(cells) for _, cells in grid))
        body_from = _skip_titles(grid, state)
    else:
        header, body_from = grid[start][1], start + (3 if is_qualtrics else 1)
        state.remarks.tally("Rows above the header, skipped", start)
        state.remarks.tally("Qualtrics' further header rows, skipped", body_from - start - 1)
    names = _names(header) if start is not None else [str(number + 1) for number in range(len(header))]
    # A separator at the end of each line makes a column with no name and nothing in it.
    unnamed = [i for i, cell in enumerate(header) if not cell.strip()]
    held, widths = set[int](), Counter[int]()
    for _, cells in islice(grid, body_from, None):
        widths[len(cells)] += 1
        held.update(i for i in unnamed if i < len(cells) and cells[i].strip())
    used = [i for i, cell in enumerate(header) if cell.strip() or i in held]
    needed = max((i + 1 for i in used if start is None or header[i].strip()), default=0)
    widest = max(len(header), _commonest_width(widths))
    for line, cells in islice(grid, body_from, None):
        if start is not None and cells == header:
            state.remarks.tally("Repeats of the header, skipped")
        elif not needed <= len(cells) <= widest or count_filled(cells[len(names) :]):
            state.reject(
                line,
                f"The table has {needed} columns, and this row has {len(cells)}. Put a cell that holds the "
                "separator or a line break in double quotes, and leave no cell out.",
            )
        else:
            state.add(line, {names[i]: cells[i] for i in used if i < len(cells)})


def _commonest_width(widths: Counter[int]) -> int:
    return max(widths, key=lambda width: (widths[width], -width), default=0)


def _skip_titles(grid: Grid, state: ReadState) -> int:
    """Rejects and counts the lone cells above a table with no header, each of which may be a title or a text."""
    start = next((index for index, (_, cells) in enumerate(grid) if count_filled(cells) > 1), 0)
    if start > len(grid) / 2 or any(count_filled(cells) == 1 for _, cells in islice(grid, start, None)):
        return 0
    for line, _ in islice(grid, start):
        state.reject(line, "The row has one cell filled, and looks like a title. Remove it, or add a header.")
    return start


def _names(header: list[str]) -> list[str]:
    """Returns the columns' names, with a blank one filled in as pandas does it."""
    names = [cell.strip() for cell in header]
    for index in (index for index, name in enumerate(names) if not name):
        names[index] = f"Unnamed: {index}.0" if f"Unnamed: {index}" in names else f"Unnamed: {index}"
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f'Two columns are called "{name}". Rename one of them.')
    return names


def count_filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def known_names(cells: list[str], options: ReadOptions) -> int:
    """Counts the cells that are usual column names, or ones that the user gave."""
    given = {
        normalise(name) for name in (options.text_column, options.label_column) if name and not name.isdigit()
    }
    names = {normalise(cell) for cell in cells[: limits.COLUMNS] if len(cell) < 300}
    return len(names & column_hints.KNOWN | names & given)


def find_header(sample: Sequence[tuple[int, list[str]]], state: ReadState) -> int | None:
    """Returns the index of the header among a table's first rows, or None. A guess gets a remark."""
    if state.options.header is False:
        return None
    rows = [cells for _, cells in sample]
    for index, cells in enumerate(rows[:HEADER_WITHIN]):
        below = rows[index + 1 :]
        if _is_plainly_header(cells, below, state) and (
            index == 0 or _header_score(cells, below, state) >= _ENOUGH
        ):
            return index
    # Titles have fewer cells than the table has. The cell above an index column may be blank.
    usual = Counter(map(count_filled, reversed(rows))).most_common(1)[0][0]
    full = [
        index for index, cells in enumerate(rows) if count_filled(cells) + (not cells[0].strip()) >= usual
    ]
    found = full[0] if state.options.header else None
    for index in full[:_ROWS_WEIGHED]:
        weight = _header_score(rows[index], rows[index + 1 :], state)
        # A row needs much more evidence to make titles of those above, unless they are plainly set apart.
        opens = all(row[0].startswith("# ") for row in rows[full[0] : index]) or _follows_blank(sample, index)
        if weight >= (_ENOUGH if opens else 2 * _STRONG) and (opens or found is None):
            found = index
        if weight <= -_STRONG or (found == index and weight >= 2 * _STRONG):
            break
    if found is None:
        state.remarks.say("No header was found, so the first row was read as a text to label.")
    else:
        state.remarks.say(f'Line {sample[found][0]} was read as the header: "{_preview(rows[found])}".')
    return found


def _follows_blank(sample: Sequence[tuple[int, list[str]]], index: int) -> bool:
    """Returns whether a blank line is above this row, in a table that does not have one below every row."""

    def has_gap(above: int) -> bool:
        line, cells = sample[above]
        return above + 1 < len(sample) and sample[above + 1][0] > line + 1 + "".join(cells).count("\n")

    return has_gap(index - 1) and not has_gap(index)


def _preview(cells: list[str]) -> str:
    joined = ", ".join(filter(None, map(str.strip, cells)))
    return joined if len(joined) <= 80 else f"{joined[:80]}…"


def _is_plainly_header(cells: list[str], below: list[list[str]], state: ReadState) -> bool:
    if [cell.strip().casefold() for cell in cells if cell.strip()] == ["text"]:
        return all(count_filled(row) == 1 for row in below)
    if known_names(cells, state.options) < 2:
        return False
    # Classes may be called "question" or "feedback", but then they turn up again below.
    names = [
        cell
        for index, cell in enumerate(cells)
        if not any(row != cells and row[index : index + 1] == [cell] for row in below)
    ]
    return known_names(names, state.options) > 0


def _header_score(cells: list[str], below: list[list[str]], state: ReadState) -> int:
    """Scores a row above zero if it looks like a header, and below if it looks like an example."""
    names = [cell.strip() for cell in cells if cell.strip() and not column_hints.UNNAMED.fullmatch(cell)]
    if names == [str(number) for number in range(len(names))]:  # pandas numbers unnamed columns.
        return 2 * _STRONG
    columns = [
        Column(cell.strip(), (row[i] for row in below if i < len(row) and row != cells))
        for i, cell in enumerate(cells[:_COLUMNS_WEIGHED])
        if cell.strip() or i == 0
    ]
    return sum(_name_score(column, state) for column in columns) - _WEAK * _is_cased_as_below(columns)


def _is_cased_as_below(columns: list[Column]) -> bool:
    """Returns whether each name is cased like its column, as in "Not sure,neutral", and not like the others."""
    cased = [each for each in columns if each.name[:1].lower() != each.name[:1].upper()]
    return len({each.name[0].isupper() for each in cased}) > 1 and all(
        sum(cell[0].isupper() == each.name[0].isupper() for cell in each.cells) > len(each.cells) / 2
        for each in cased
    )


def _name_score(column: Column, state: ReadState) -> int:
    """Scores how unlike the cells below it the column's would-be name is."""
    name, classes = column.name, state.task.allowed()

    def is_rare(feature: Callable[[str], bool]) -> bool:
        return sum(map(feature, column.cells)) <= len(column.cells) / 10

    if not name:  # pandas and R leave it blank above the row numbers.
        return _STRONG if column.type == "number" and column.is_unique else 0
    has_classes = column.holds(classes) or column.lists(classes)
    if normalise(name) in map(normalise, state.task.column_names) and not has_classes:
        return _STRONG
    alone = Column("", [name])
    if name.casefold() in column.counts or alone.holds(classes) or alone.lists(classes):
        return -_STRONG
    if column.type != "words":
        filled = (cell for cell in column.cells if cell != "NA" and not column_hints.MISSING.fullmatch(cell))
        alike = (cell for cell in filled if column.type != "code" or len(cell) <= 2 * len(name))
        return -_STRONG if _pattern(name) in map(_pattern, alike) else _STRONG
    length = word_count(name)
    is_name = length <= _NAME_WORDS and not name.endswith((".", "!", "。", "！"))
    is_prompt = name.endswith(("?", ":")) and is_rare(lambda cell: cell.endswith(("?", ":")))
    weight = 0
    if known_names([name], state.options) and is_rare(
        lambda cell: normalise(cell[:50]) in column_hints.KNOWN
    ):
        weight += _STRONG
    elif is_name and length > 1 and _ends_like_a_name(name) and is_rare(_ends_like_a_name):
        weight += _ENOUGH
    elif _FORM_QUESTION.match(name[:300]) and is_rare(lambda cell: cell.endswith("?")):
        return _ENOUGH
    if has_classes:
        return weight + _ENOUGH
    if column.cells and column.words <= _NAME_WORDS and column.distinct < len(column.cells):
        # The fewer classes occur only once, the less likely it is that the name is one more of them.
        once = sum(count == 1 for count in column.counts.values())
        is_cased_apart = is_rare(lambda cell: cell[0].isupper() == name[0].isupper())
        is_long = length > 2 * column.words + 1
        return weight + _WEAK * ((once <= len(column.cells) / 3) + (is_cased_apart or is_long or is_prompt))
    if is_name and column.cells and is_rare(lambda cell: word_count(cell) <= length + (length > 1)):
        return weight + (_WEAK if " " in name else _ENOUGH)
    is_short = is_name and 3 * length <= column.words
    return weight + (_WEAK if is_prompt or is_short else 0 if is_name else -_WEAK)


def _ends_like_a_name(cell: str) -> bool:
    """Returns whether the last word is a usual column name, as in "Customer feedback" or "Ticket ID"."""
    return any(word in column_hints.KNOWN for word in column_hints.words(cell[-50:])[-1:])


def _pattern(cell: str) -> str:
    """Returns what a cell shares with others of its column. "Q1" is a code, but unlike "T-1042"."""
    type_ = cell_type(cell)
    if type_ == "code":
        return "".join(sorted({each for each in cell if not each.isalnum()} & set("-/:@")))
    return "words" if type_ == "form" and _NAME_WITH_UNIT.match(cell) else type_


def table_records(rows: Sequence[Row], task: Task, remarks: Remarks) -> Sequence[Fields]:
    """Returns the rows as records, with a column for each context field. A label may take several records."""
    context = dict.fromkeys(name for row in rows for name in row.context)
    has_ids = any(row.id is not None for row in rows)
    return Spool(
        jsonl.with_extra(
            ({"id": row.id} if has_ids else {})
            | {"text": row.text}
            | {CONTEXT_PREFIX + name: row.context.get(name) for name in context}
            | cells,
            row.extra,
            remarks,
            jsonl.NATIVE,
        )
        for row in rows
        for cells in label_cells(row, task)
    )


def cell_rows(records: Sequence[Mapping[str, Json]]) -> Iterator[list[Json]]:
    """Yields a header and then a row for each record, with lists and objects as JSON."""
    header = list(dict.fromkeys(name for record in records for name in record))
    yield header
    for record in records:
        yield [jsonl.dumps(v) if isinstance(v, dict | list | tuple) else v for v in map(record.get, header)]
