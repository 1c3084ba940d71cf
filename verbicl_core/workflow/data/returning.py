"""An export that comes back. Only what someone has changed in it is news.

Taken whole, it would make the model's answers gold or finished labels, put an audit's labels into prompts,
and undo whatever has been labelled since.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from sqlite_utils import Database

from verbicl_core.records import Example, Row, Split, digest
from verbicl_core.store import batches, examples, labels, runs
from verbicl_core.tasks import task_for
from verbicl_core.workflow.data.renaming import in_current_names, project_spellings, renamed
from verbicl_core.workflow.project import read_settings


class Returning:
    """Takes the label off each row that is as this project wrote it, and counts those by split."""

    def __init__(self, db: Database, as_labels: bool) -> None:
        self.unchanged = Counter[Split]()
        self._db, self._as_labels, self._by_model = db, as_labels, 0

    @property
    def remarks(self) -> list[str]:
        by_people = self.unchanged.total() - self._by_model
        remarks = {
            f"Labels not taken, because they are this project's own predictions: {self._by_model:,}. To vouch for "
            'one, write "person" in its "labelled_by".': self._by_model,
            f"Labels not taken, because they are as they were exported: {by_people:,}.": by_people,
        }
        return [said for said, applies in remarks.items() if applies]

    def sifted(self, rows: Iterable[tuple[Split, Row]]) -> Iterator[tuple[Split, Row]]:
        for side, row in rows:
            yield side, self._sift(side, row) if row.label is not None and row.extra else row

    def _sift(self, side: Split, row: Row) -> Row:
        text = Example("", row.text, row.context).fingerprint
        if str(row.extra.get("labelled_by")).strip().lower() == "model" and text in self._predicted:
            if digest(row.label) not in self._predicted[text]:  # someone has corrected it
                return replace(row, extra={**row.extra, "labelled_by": "person"})
            self._by_model += 1
        elif not (
            self._as_labels
            and side == "pool"
            and row.extra.get("label_source")
            and digest(row.label) in self._labelled.get(text, ())
        ):
            return row
        self.unchanged[side] += 1
        return replace(row, label=None)

    @cached_property
    def _predicted(self) -> dict[str, set[str]]:
        """The digests of every answer that a run gave, by the text's fingerprint."""
        found: dict[str, set[str]] = {}
        for run in runs.listed(self._db):
            for example, each in in_current_names(self._db, run.id, read_settings(self._db).spec)[1]:
                if each.answer:
                    found.setdefault(example.fingerprint, set()).add(digest(each.answer.label))
        return found

    @cached_property
    def _labelled(self) -> dict[str, set[str]]:
        """The same for every label that a pool text has ever had, in any batch."""
        db, task = self._db, task_for(read_settings(self._db).spec)
        rows = [
            row for batch in batches.listed(db) if batch.split == "pool" for row in labels.history(db, batch)
        ]
        texts = examples.with_ids(db, "pool", {row.example_id for row in rows})
        names = project_spellings(db, task, (row.label for row in rows))
        found: dict[str, set[str]] = {}
        for row in rows:
            example = texts[row.example_id]
            found.setdefault(example.fingerprint, set()).add(
                digest(renamed(task, example.text, row.label, names))
            )
        return found
