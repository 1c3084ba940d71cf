"""CSV and TSV."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from verbicl_core.errors import UserError
from verbicl_core.formats import limits, tables
from verbicl_core.formats.base import ANY_SHAPE, Format, ReadState, Remarks
from verbicl_core.formats.source import Source
from verbicl_core.formats.spool import batched
from verbicl_core.records import Json, Row
from verbicl_core.tasks import Task

_DELIMITERS = "\t,;|"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
# A spreadsheet would run this, after any apostrophes that already guard it. A plain number is safe.
_FORMULA = re.compile(r"'*+(?![-+]\d+(\.\d+)?\Z)([\t\r]|\s*[=+\-@＝＋－＠])")
_QUOTED_CELL = re.compile(r'(?<![^\t\r\n])"((?:[^"]|"")*+)"(?![^\t\r\n])')
_LONGEST_QUOTE = 10 * limits.TEXT_LENGTH

csv.field_size_limit(limits.WHOLE_BYTES)


def _guess_delimiter(source: Source, state: ReadState) -> str | None:
    """Returns the separator that sets known column names apart, or else the one that splits most lines alike."""
    if declared := _DECLARED.match(next(source.raw_lines(), "")):
        return declared[1]
    lines = source.first_lines
    for line in lines[: tables.HEADER_WITHIN]:
        names = {
            each: tables.known_names(line.split(each), state.options) for each in _DELIMITERS if each in line
        }
        if max(names.values(), default=0) > 1:
            return max(names, key=names.__getitem__)
    # Prose is full of commas, so they count only in a file that calls itself a table.
    is_table = source.suffix in (".csv", ".tsv") or state.options.format in ("csv", "tsv")
    shares = {}
    for each in _DELIMITERS if is_table else "\t":
        rows = (
            [line.split(each) for line in lines] if each == "\t" else list(csv.reader(lines, delimiter=each))
        )
        for width, count in Counter(map(len, rows)).most_common(1):
            is_headed = len(rows[0]) == width and tables.known_names(rows[0], state.options)
            is_regular = len(rows[0]) == width and len(rows) > 4 and _is_spaced_table(lines, each)
            is_prose = each != "\t" and all(cell.startswith(" ") for row in rows for cell in row[1:])
            if width > 1 and (is_headed or is_regular or not is_prose):
                shares[each] = count / len(rows) + (each == "\t") / 4
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] > (0.5 if is_table else 0.95) else None


def _delimiter(source: Source, state: ReadState) -> str | None:
    return state.options.delimiter or _guess_delimiter(source, state)


def _is_spaced_table(lines: list[str], delimiter: str) -> bool:
    """Returns whether every line has as many separators as the others, and a space or a quote after each."""
    bare = [re.sub('"[^"]*"', " ", line) for line in lines]
    counts = {line.count(mark) for line in bare for mark in (delimiter, f"{delimiter} ")}
    return len(counts) == 1 and counts != {0}


def _single_column_delimiter(source: Source, state: ReadState) -> str:
    """Returns a tab, which keeps lines whole, unless a comma in the first line looks like a separator."""
    first = _outside_quotes("".join(source.first_lines[:1]))
    return "," if state.options.format == "csv" and re.search(",(?! )", first) else "\t"


def _lines(source: Source) -> Iterator[str]:
    """Returns the lines with their ends, and with Excel's "sep=;" made a blank line."""
    lines = source.raw_lines()
    first = next(lines, "")
    declared = _DECLARED.match(first)
    return itertools.chain([first[declared.end() if declared else 0 :]], lines)


def _uses_quotes(source: Source) -> bool:
    """Returns whether a program put a TSV's quotes there. In most TSVs they are part of the text."""
    widths, needed, spans_lines = set(), False, False
    row, is_open = io.StringIO(), False
    for number, line in enumerate(_lines(source)):
        if line.strip():
            widths.add(line.count("\t"))
        if not is_open and '"' not in line:
            continue
        row.write(line)
        if is_open := is_open != bool(line.count('"') % 2):
            if row.tell() > _LONGEST_QUOTE:
                return False
            continue
        text, row = row.getvalue(), io.StringIO()
        if '"' in _QUOTED_CELL.sub("", text):
            return False
        cells = "".join(_QUOTED_CELL.findall(text))
        spans_lines |= "\n" in cells
        needed |= number == 0 or bool(re.search('["\t\r,;]', cells))
    # An opening and a closing quote in different rows only look like one cell.
    return not is_open and (len(widths) > 1 or widths == {0} if spans_lines else needed)


def _quotes_all_text(source: Source) -> bool:
    """Returns whether only numbers, dates, truth values and NA are out of quotes, as R writes a table."""
    sample = "\n".join(source.first_lines)
    return sample.startswith('"') and not re.search(
        r"[^\W\d]{2}", re.sub("NA|TRUE|FALSE", "", _outside_quotes(sample))
    )


def _outside_quotes(text: str) -> str:
    return "".join(text.split('"')[::2])


def _without_na(lines: Iterable[str], delimiter: str, state: ReadState) -> Iterator[str]:
    """Empties each NA that is not in quotes, which is how R writes a missing value."""
    edge = rf"[^{re.escape(delimiter)}\r\n]"
    bare_na, is_open = re.compile(f"(?<!{edge})NA(?!{edge})"), False
    for line in lines:
        pieces = line.split('"')
        for index in range(is_open, len(pieces), 2):
            pieces[index], count = bare_na.subn("", pieces[index])
            state.remarks.tally("Cells with R's unquoted NA, read as empty", count)
        is_open ^= len(pieces) % 2 == 0
        yield '"'.join(pieces)


def _rows(source: Source, delimiter: str, state: ReadState) -> Iterator[tuple[int, list[str]]]:
    first = next(_lines(source)).rstrip("\r\n").split(delimiter)
    is_spaced = tables.known_names(first, state.options) > 1 and all(cell[:1] == " " for cell in first[1:])
    is_spaced |= (
        delimiter != "\t" and len(source.first_lines) > 4 and _is_spaced_table(source.first_lines, delimiter)
    )
    state.has_nulls = _quotes_all_text(source)
    reader = csv.reader(
        _without_na(_lines(source), delimiter, state) if state.has_nulls else _lines(source),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if delimiter == "\t" and not _uses_quotes(source) else csv.QUOTE_MINIMAL,
        skipinitialspace=is_spaced,
        strict=True,
    )
    while True:
        line = reader.line_num + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error:
            cause = 'A double quote is not closed at the end of its cell. Write a quote inside a cell as "".'
            if reader.line_num > line:  # The rows that it swallowed must not be skipped with it.
                raise UserError(f"Line {line}: {cause}") from None
            state.reject(line, cause)


def read(source: Source, state: ReadState) -> None:
    delimiter = _delimiter(source, state) or _single_column_delimiter(source, state)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UserError(
            "The separator must be one character, and not a quote or a line break. Choose another."
        )
    state.resolve(delimiter=delimiter)
    # Blank rows and titles are not counted against the limit, as long as there are no more of them than it.
    rows = source.within_limit(_rows(source, delimiter, state), spare=limits.ROWS)
    tables.add_rows(_unescape_formulas(rows, state) if _is_own_export(source, delimiter) else rows, state)


def _is_own_export(source: Source, delimiter: str) -> bool:
    """Returns whether we wrote the table. Another program may since have dropped its BOM, or added a column."""
    names = [name.strip('"') for name in "".join(source.first_lines[:1]).split(delimiter)]
    if "label_check" in names or {"id", "text", "labelled_by"} <= set(names):
        return True
    if not source.start.startswith(codecs.BOM_UTF8) or names[:2] != ["id", "text"]:
        return False
    # Excel writes the mark too, but leaves a cell that could run unguarded.
    rows = csv.reader(_lines(source), delimiter=delimiter)
    return all(cell[0] == "'" for cells in rows for cell in cells if _FORMULA.match(cell))


def _unescape_formulas(
    rows: Iterable[tuple[int, list[str]]], state: ReadState
) -> Iterator[tuple[int, list[str]]]:
    for line, cells in rows:
        bare = [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]
        removed = sum(map(str.__ne__, cells, bare))
        state.remarks.tally("Apostrophes that guarded cells from running as formulas, removed", removed)
        yield line, bare


def chunks(records: Sequence[Mapping[str, Json]], remarks: Remarks, delimiter: str = ",") -> Iterator[bytes]:
    """Yields a table's bytes, a few rows at a time, with no cell that a spreadsheet would run."""

    def guarded(cell: Json) -> Json:
        if isinstance(cell, str) and _FORMULA.match(cell):
            remarks.tally("Cells given a leading apostrophe so that they do not run as formulas")
            return f"'{cell}"
        return cell

    yield codecs.BOM_UTF8  # Excel needs this mark to see UTF-8.
    for rows in batched(tables.cell_rows(records)):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows(map(guarded, row) for row in rows)
        yield text.getvalue().encode(errors="backslashreplace")


def table(records: Sequence[Mapping[str, Json]], remarks: Remarks) -> bytes:
    return b"".join(chunks(records, remarks))


def write(rows: Sequence[Row], task: Task, remarks: Remarks) -> bytes:
    return table(tables.table_records(rows, task, remarks), remarks)


def _is_tsv(source: Source, state: ReadState) -> bool:
    return source.is_text and (_delimiter(source, state) or (source.suffix == ".tsv" and "\t")) == "\t"


def _is_csv(source: Source, state: ReadState) -> bool:
    return source.is_text and (source.suffix == ".csv" or _delimiter(source, state) is not None)


CSV = Format("CSV", ".csv", ANY_SHAPE, _is_csv, read, ANY_SHAPE, write)
TSV = Format("TSV", ".tsv", ANY_SHAPE, _is_tsv, read)
