"""CSV and TSV."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from verbicl_core.errors import UserError
from verbicl_core.formats import flat, grid, limits
from verbicl_core.formats.base import ALL_KINDS, Draft, Format, Remarks
from verbicl_core.formats.source import Source
from verbicl_core.records import Json, Row, TaskSpec

_DELIMITERS = "\t,;|"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
# What a spreadsheet would run, after any apostrophes that already guard it. A plain number is safe.
_FORMULA = re.compile(r"'*+(?![-+]\d+(\.\d+)?\Z)([\t\r]|\s*[=+\-@＝＋－＠])")
_QUOTED_CELL = re.compile(r'(?<![^\t\r\n])"((?:[^"]|"")*+)"(?![^\t\r\n])')

csv.field_size_limit(limits.FILE_BYTES)


def _guess_delimiter(source: Source, draft: Draft) -> str | None:
    """The separator that sets known column names apart, or else the one that most lines have as many of."""
    if declared := _DECLARED.match(source.text):
        return declared[1]
    lines = source.first_lines
    for line in lines[: grid.HEADER_WITHIN]:
        names = {
            each: grid.known_names(line.split(each), draft.options) for each in _DELIMITERS if each in line
        }
        if max(names.values(), default=0) > 1:
            return max(names, key=names.__getitem__)
    # Prose is full of commas, so they count only in a file that calls itself a table.
    is_table = source.suffix in (".csv", ".tsv") or draft.options.format in ("csv", "tsv")
    shares = {}
    for each in _DELIMITERS if is_table else "\t":
        rows = (
            [line.split(each) for line in lines] if each == "\t" else list(csv.reader(lines, delimiter=each))
        )
        for width, count in Counter(map(len, rows)).most_common(1):
            is_headed = len(rows[0]) == width and grid.known_names(rows[0], draft.options)
            is_prose = each != "\t" and all(cell.startswith(" ") for row in rows for cell in row[1:])
            if width > 1 and (is_headed or not is_prose):
                shares[each] = count / len(rows) + (each == "\t") / 4
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] > (0.5 if is_table else 0.95) else None


def _delimiter(source: Source, draft: Draft) -> str | None:
    return draft.options.delimiter or _guess_delimiter(source, draft)


def _uses_quotes(text: str) -> bool:
    """Whether a TSV's quotes were put there by a program. In most TSVs they are part of the text."""
    cells = _QUOTED_CELL.findall(text)
    if not cells or '"' in _QUOTED_CELL.sub("", text):
        return False
    if any("\n" in cell for cell in cells):
        # An opening and a closing quote in different rows only look like one cell.
        widths = {line.count("\t") for line in text.split("\n") if line.strip()}
        return len(widths) > 1 or widths == {0}
    return '"' in text.partition("\n")[0] or any(re.search('["\t\r,;]', cell) for cell in cells)


def _rows(text: str, delimiter: str, draft: Draft) -> Iterator[tuple[int, list[str]]]:
    first = re.split(r"[\r\n]", text, maxsplit=1)[0].split(delimiter)
    is_spaced = grid.known_names(first, draft.options) > 1 and all(cell[:1] == " " for cell in first[1:])
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if delimiter == "\t" and not _uses_quotes(text) else csv.QUOTE_MINIMAL,
        skipinitialspace=is_spaced,
        strict=True,
    )
    for count in itertools.count():
        limits.check_count(count // 2, limits.ROWS, "rows")
        line = reader.line_num + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error:
            cause = 'A double quote is not closed at the end of its cell. Write a quote inside a cell as "".'
            if reader.line_num > line:  # the rows that it swallowed must not be skipped with it
                raise UserError(f"Line {line}: {cause}") from None
            draft.reject(line, cause)


def read(source: Source, draft: Draft) -> None:
    delimiter = _delimiter(source, draft) or ("," if draft.options.format == "csv" else "\t")
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UserError(
            "The separator must be one character, and not a quote or a line break. Choose another."
        )
    draft.resolve(delimiter=delimiter)
    declared = _DECLARED.match(source.text)
    rows = list(_rows(source.text[declared.end() if declared else 0 :], delimiter, draft))
    if source.data.startswith(codecs.BOM_UTF8) and rows and rows[0][1][:2] == ["id", "text"]:
        guarded = [cell for _, cells in rows for cell in cells if _FORMULA.match(cell)]
        if all(cell.startswith("'") for cell in guarded):  # as in every file that we write
            draft.remarks.tally(
                "Apostrophes that guarded cells from running as formulas, removed", len(guarded)
            )
            rows = [
                (line, [cell[1:] if _FORMULA.match(cell) else cell for cell in cells]) for line, cells in rows
            ]
    grid.add_rows(rows, draft)


def table(records: Sequence[Mapping[str, Json]], remarks: Remarks) -> bytes:
    def guarded(cell: Json) -> Json:
        if isinstance(cell, str) and _FORMULA.match(cell):
            remarks.tally("Cells given a leading apostrophe so that they do not run as formulas")
            return f"'{cell}"
        return cell

    text = io.StringIO()
    csv.writer(text).writerows(map(guarded, row) for row in flat.cells(records))
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")  # Excel needs the mark to see UTF-8


def _write_csv(rows: Sequence[Row], spec: TaskSpec, remarks: Remarks) -> bytes:
    return table(flat.table_records(rows, remarks), remarks)


def _is_tsv(source: Source, draft: Draft) -> bool:
    return source.is_text and (_delimiter(source, draft) or (source.suffix == ".tsv" and "\t")) == "\t"


def _is_csv(source: Source, draft: Draft) -> bool:
    return source.is_text and (source.suffix == ".csv" or _delimiter(source, draft) is not None)


CSV = Format("CSV", ".csv", ALL_KINDS, _is_csv, read, ALL_KINDS, _write_csv)
TSV = Format("TSV", ".tsv", ALL_KINDS, _is_tsv, read)
