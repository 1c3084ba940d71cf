"""Files that cannot be imported: what each is, and what to do with it."""

import codecs
import re
from collections.abc import Collection

from verbicl_core.errors import UserError
from verbicl_core.formats import unpacking
from verbicl_core.formats.source import Source
from verbicl_core.tasks import quoted

_AS_TEXT = "Save its text as a .txt file."
_AS_TABLE = "Save the table as .xlsx or CSV."
_FROM_CODE = "Load it in the program that made it, and save it as CSV, JSONL or Parquet."
_FILES_NAMED = 10

# A pattern for the first bytes, what the file is, and what to do.
_MARKS = (
    (rb"%PDF-", "a PDF document", _AS_TEXT),
    (rb"\{\\rtf", "a rich text document", _AS_TEXT),
    (
        rb"\xd0\xcf\x11\xe0",
        "an Office file in an old format, or one with a password",
        "Save a table as .xlsx with no password, or a document as .txt.",
    ),
    (
        rb"SQLite format 3\0",
        "a project file or another SQLite database",
        "Open a project on the Projects page. To bring its texts into this one, export them and import that file.",
    ),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*", "a picture", "Import a file that holds its text."),
    (rb"\x80[\x02-\x05]", "a Python pickle", _FROM_CODE),
    (rb"ARROW1|\xff\xff\xff\xff", "an Arrow or Feather table", _FROM_CODE),
    (rb"RD[XA]\d\n|X\n\0\0\0", "an R data file", _FROM_CODE),
    (rb"\$FL[23]@|<stata_dta>", "an SPSS or Stata data file", _FROM_CODE),
    (
        rb"7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar(\0|  \0)",
        "an archive that is not a zip",
        "Unpack it, and import the file or the folder.",
    ),
)
# Plain lines could start like these, so they are read if the user names a format.
_TEXT_MARKS = (
    (rb"(?i)\s*<(!doctype html|html)", "a web page", "Save a table as .xlsx or CSV, or a document as .txt."),
    (rb"\s*<\?xml", "an XML file", "Convert it to CSV, JSONL, CoNLL or brat."),
    (rb"#FORMAT=WebAnno", "a WebAnno TSV file", "Export the project as CoNLL 2002."),
)
# By a file that the zip holds.
_PACKAGES = {
    "word/document.xml": ("a Word document", _AS_TEXT),
    "ppt/presentation.xml": ("a PowerPoint presentation", _AS_TEXT),
    "content.xml": ("an OpenDocument file", "Save a table as .xlsx or CSV, or a document as .txt."),
    "Index/Document.iwa": (
        "a Numbers or Pages file",
        "Export a table as .xlsx or CSV, or a document as .txt.",
    ),
    "xl/workbook.bin": ("a binary Excel workbook", _AS_TABLE),
}
_SPACY = (
    "a spaCy DocBin",
    "Write each of its documents as a line of JSON with Doc.to_json(), and import that file.",
)


def _kind(source: Source, is_format_chosen: bool) -> tuple[str, str] | None:
    if source.suffix == ".spacy":
        return _SPACY
    for name in _PACKAGES.keys() & source.members:
        return _PACKAGES[name]
    start = source.start.removeprefix(codecs.BOM_UTF8)
    for mark, what, advice in _MARKS if is_format_chosen else (*_MARKS, *_TEXT_MARKS):
        if re.match(mark, start, re.DOTALL):
            return what, advice
    return None


def check_readable(source: Source, is_format_chosen: bool) -> None:
    """Raises UserError for a kind of file that no format reads."""
    if kind := _kind(source, is_format_chosen):
        raise UserError(f'"{source.name}" is {kind[0]}, which cannot be imported. {kind[1]}')


def way_on(name: str) -> str:
    """What to do with a file in a folder that is not a .txt file."""
    return "Import it on its own." if unpacking.is_data(name) else _AS_TEXT


def listed(names: Collection[str]) -> str:
    more = len(names) - _FILES_NAMED
    return quoted(sorted(names)[:_FILES_NAMED]) + (f" and {more:,} more" if more > 0 else "")
