"""An export that comes back. Only what someone has changed in it is news.

Taken whole, it would make the model's answers gold or finished labels, put an audit's labels into prompts,
and undo whatever has been labelled since.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.records import Example, Json, Label, Row, Split, digest
from verbicl_core.store import examples
from verbicl_core.tasks import task_for
from verbicl_core.workflow.project import read_settings
from verbicl_core.workflow.wording import counted

CHECK = "label_check"


def label_check(label: Label, labelled_by: Json) -> str:
    """What an export writes beside a label. The letter keeps a spreadsheet from reading it as a number."""
    return f"c{digest([label, labelled_by])[:8]}"


class Returning:
    """Takes the label off a row that is as it was exported, or is a model's, where the project has its text."""

    def __init__(self, db: Database, as_labels: bool) -> None:
        self._db, self._as_labels, self._task = db, as_labels, task_for(read_settings(db).spec)
        self._by_model, self._corrected, self._unchanged = Counter[Split](), Counter[Split](), 0

    @property
    def remarks(self) -> list[str]:
        by_model = self._by_model.total()
        remarks = {
            f"A model's labels for texts that were here already, not taken: {by_model:,}. To vouch for one, "
            'write "person" in its "labelled_by".': by_model,
            f"Labels that are as they were exported, not taken: {self._unchanged:,}.": self._unchanged,
        }
        return [said for said, applies in remarks.items() if applies]

    def sifted(self, rows: Iterable[tuple[Split, Row]]) -> Iterator[tuple[Split, Row]]:
        for side, row in rows:
            yield side, self._sift(side, row) if row.extra else row
        if left_out := self._corrected["test"] and self._by_model["test"]:
            raise UserError(
                f"Nothing was imported. Beside its corrections, the file has {counted(left_out, 'test prediction')} "
                "still credited to the model, and a score on the corrections alone would be far too low. If you "
                'have checked every row, delete the column "labelled_by".'
            )

    def _sift(self, side: Split, row: Row) -> Row:
        extra = dict(row.extra)
        check, maker = extra.pop(CHECK, None), extra.get("labelled_by")
        by_model, row = str(maker).strip().lower() == "model", replace(row, extra=extra)
        if row.label is None or not (check or by_model):
            return row
        if check and check != label_check(self._task.validate(row.text, row.label), maker):
            self._corrected[side] += by_model
            return replace(row, extra=extra | {"labelled_by": "person"}) if maker else row
        held_in = examples.splits_with(self._db, Example("", row.text, row.context).fingerprint)
        if by_model and held_in:
            self._by_model[side] += 1
        elif side in held_in and (self._as_labels or side == "test"):
            self._unchanged += 1
        else:
            return row
        return replace(row, label=None)
