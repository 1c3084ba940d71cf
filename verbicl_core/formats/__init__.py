"""Reading and writing files of examples.

`reader` opens a `Source`, has one of the formats in `registry` turn it into flat records, chooses their
`columns`, and checks their `labels`. `writer` goes the other way. Each file format has a module of its own.
"""

from verbicl_core.formats.base import ReadOptions, ReadResult, WriteResult
from verbicl_core.formats.reader import guess_kind, read
from verbicl_core.formats.registry import FORMATS
from verbicl_core.formats.writer import TABLE_FORMATS, write, write_table

__all__ = [
    "FORMATS",
    "TABLE_FORMATS",
    "ReadOptions",
    "ReadResult",
    "WriteResult",
    "guess_kind",
    "read",
    "write",
    "write_table",
]
