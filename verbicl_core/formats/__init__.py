"""Files in and out. Each format's module turns a file into flat records, and `reading` checks them."""

from verbicl_core.formats.base import Format, Problem, ReadOptions, ReadResult, WriteResult
from verbicl_core.formats.reader import guess_kind, read
from verbicl_core.formats.registry import FORMATS
from verbicl_core.formats.writer import TABLE_FORMATS, write, write_table

__all__ = [
    "FORMATS",
    "TABLE_FORMATS",
    "Format",
    "Problem",
    "ReadOptions",
    "ReadResult",
    "WriteResult",
    "guess_kind",
    "read",
    "write",
    "write_table",
]
