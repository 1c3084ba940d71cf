"""The task kind for fields, whose label is one JSON object that the user's schema describes.

`schema` turns a JSON Schema into terms, `spelling` reads numbers and dates, and `values` fits a value to its type.
On those rest `places`, `lists`, `misfits`, `table`, `comparison` and `constraints`, which `task` joins.
`edits` is for changes to a schema that labels already use.
"""

from verbicl_core.tasks.fields.task import Fields

__all__ = ["Fields"]
