"""The limits on what one import may hold. docs/formats.md states the same figures."""

from typing import BinaryIO

from verbicl_core.errors import LabelError, UserError
from verbicl_core.records import Json

MEGABYTE = 2**20
FILE_BYTES = 2_000 * MEGABYTE  # This holds on disk, and again once unpacked.
WHOLE_BYTES = 200 * MEGABYTE  # This limits what cannot stream.
ROWS = 2_000_000
LINES = 50_000_000
COLUMNS = 1_000
FILES = 200_000  # This limits a folder or a zip.
PAGES, PDF_SECONDS = 10_000, 60  # These limit one PDF.
MARKUP_BYTES = 30 * MEGABYTE  # This limits a web page, and the XML of a Word document.
TEXT_LENGTH = 1_000_000
NESTING = 50  # This limits the depth of JSON, and of spans over a text.

TOO_DEEP = f"The row is nested more than {NESTING} levels deep. Flatten it."


def check_size(size: int) -> None:
    if size > FILE_BYTES:
        raise UserError(
            f"The file holds more than {FILE_BYTES // MEGABYTE:,} MB of data, which is the limit. "
            "Split it and import the parts."
        )


def check_whole(size: int) -> None:
    if size > WHOLE_BYTES:
        raise UserError(
            f"The file must be read whole and holds more than {WHOLE_BYTES // MEGABYTE} MB of data, which is "
            "the limit. Split it, or save it as a JSONL, CSV or Parquet file, with no zip around it."
        )


def check_extracted(characters: int) -> None:
    if characters > WHOLE_BYTES:
        raise UserError(
            f"The documents hold more than {WHOLE_BYTES // MEGABYTE} MB of text, which is the limit. "
            "Import fewer at a time."
        )


def read_whole(file: BinaryIO) -> bytes:
    data = file.read(WHOLE_BYTES + 1)
    check_whole(len(data))
    return data


def check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise UserError(f"The file has more than {limit:,} {things}, which is the limit. Make it smaller.")


def check_text(text: str) -> None:
    if len(text) > TEXT_LENGTH:
        raise LabelError(f"The text is longer than the limit of {TEXT_LENGTH:,} characters. Split it.")


def check_spans(label: Json, text: str) -> None:
    """Refuses spans that cover the text too often. Each will quote its text, so a row could grow without bound."""
    covered, waiting = 0, [] if isinstance(label, str) else [label]
    while waiting:
        match waiting.pop():
            case {"start": int(start), "end": int(end)} | [int(start), int(end)]:
                covered += max(0, min(end, len(text)) - max(start, 0))
            case dict() as fields:
                waiting += fields.values()
            case list() | tuple() as values:
                waiting += values
    if covered > NESTING * len(text):
        raise LabelError(f"The spans cover the text more than {NESTING} times over. Remove some.")


def check_nesting(value: Json) -> None:
    level = [value]
    for _ in range(NESTING + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        level = [
            inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)
        ]
    raise LabelError(TOO_DEEP)
