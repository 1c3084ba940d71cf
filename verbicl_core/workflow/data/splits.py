"""The division of a file's rows between the pool and the test set."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.records import Row, Split, digest
from verbicl_core.store import examples, imports
from verbicl_core.workflow.wording import counted

_SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("pool", "train", "training", "dev", "val", "valid", "validation"), "pool"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def is_split_column(name: str) -> bool:
    return name.strip().casefold() == "split"


def _split_column(row: Row) -> str | None:
    return next(filter(is_split_column, row.extra), None)


def stated_split(row: Row) -> Split | None:
    """Returns the split that the row's own `split` column names, if any."""
    column = _split_column(row) if row.extra else None
    return _SPLIT_NAMES.get(str(row.extra[column]).strip().casefold()) if column else None


def states_splits(rows: Sequence[Row]) -> bool:
    """Returns whether the file's `split` column gives a split for every row."""
    return bool(rows) and all(map(stated_split, rows))


class Splitter:
    """Yields each row with its split. With no `split` and no share, the file's own `split` column decides.

    `remarks` is complete once every row has been yielded.
    """

    def __init__(
        self, db: Database, rows: Sequence[Row], split: Split | None, share: float, seed: int
    ) -> None:
        if not 0 <= share < 1:
            raise UserError("The test share must be at least 0 and below 1, such as 0.2.")
        if share and split == "test":
            raise UserError(
                "A test share is taken from a pool file. Leave it out, or import the file as the pool."
            )
        self.remarks: list[str] = []
        self._rows, self._split, self._share, self._is_stated = rows, split, share, states_splits(rows)
        self._held_out: set[str] = set() if split == "test" else imports.held_out(db)
        if share:
            self._hold_out(db, seed)

    def __iter__(self) -> Iterator[tuple[Split, Row]]:
        is_followed = self._is_stated and not self._split and not self._share
        return self._as_stated() if is_followed else self._as_chosen()

    def save(self, db: Database) -> None:
        if self._share:
            imports.set_held_out(db, self._held_out)

    def _as_stated(self) -> Iterator[tuple[Split, Row]]:
        column, to_test = _split_column(self._rows[0]) or "", 0
        for row in self._rows:
            side = stated_split(row) or "pool"
            to_test += side == "test"
            yield side, _without(row, column)
        if to_test:
            self.remarks.append(f'The column "{column}" put {counted(to_test, "row")} in the test set.')

    def _as_chosen(self) -> Iterator[tuple[Split, Row]]:
        column, kept, agrees = None, 0, self._is_stated
        for row in self._rows:
            is_held_out = bool(self._held_out) and digest(row.text) in self._held_out
            side: Split = "test" if is_held_out else self._split or "pool"
            kept += is_held_out
            agrees = agrees and stated_split(row) == side
            if row.extra and not column:
                column = _split_column(row)
            yield side, row
        if kept and not self._share:
            self.remarks.append(f"Texts that were set aside earlier, and stay in the test set: {kept:,}.")
        if column and not agrees:
            unstated = 'not every row says "pool", "train", "dev" or "test"'
            why = "you chose the split" if self._is_stated else unstated
            self.remarks.append(f'The column "{column}" was not followed, because {why}.')

    def _hold_out(self, db: Database, seed: int) -> None:
        """Adds the digests of a share of the new texts to those that were held out before.

        Copies of a text stay together, and a text never changes sides, so no later import can leak it.
        """
        sizes = Counter(digest(row.text) for row in self._rows)
        if staying := sum(sizes.pop(digest(text), 0) for text in examples.texts(db, "pool")):
            self.remarks.append(
                f"Texts that were already in the pool, and so were not set aside: {staying:,}."
            )
        self._held_out.update(text for text in map(digest, examples.texts(db, "test")) if text in sizes)
        new = sorted(
            (text for text in sizes if text not in self._held_out), key=lambda text: digest([seed, text])
        )
        wanted = max(1, round(self._share * sum(sizes[text] for text in new)))
        for text in new[:-1]:  # The pool keeps at least one.
            if wanted <= 0:
                break
            self._held_out.add(text)
            wanted -= sizes[text]


def _without(row: Row, column: str) -> Row:
    """Drops the split column if it says "pool" or "test", which the project stores. Any other word is kept."""
    if row.extra.get(column) not in ("pool", "test"):
        return row
    return replace(row, extra={name: value for name, value in row.extra.items() if name != column})


def forget_removed(db: Database) -> None:
    """Lets the texts that have left the test set come back on either side."""
    if held := imports.held_out(db):
        imports.set_held_out(db, held.intersection(map(digest, examples.texts(db, "test"))))
