"""Which of a file's rows go to the pool, and which to the test set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.records import Row, Split, digest
from verbicl_core.store import examples, settings
from verbicl_core.workflow.wording import counted

_SET_ASIDE = "set_aside"
_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("pool", "train", "training", "dev", "val", "valid", "validation"), "pool"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_column(rows: Sequence[Row]) -> str | None:
    return next((name for row in rows for name in row.extra if name.strip().casefold() == "split"), None)


def stated_split(row: Row) -> Split | None:
    column = split_column([row])
    return _SPLITS.get(str(row.extra[column]).strip().casefold()) if column else None


def stated_splits(rows: Sequence[Row]) -> list[Split] | None:
    """Each row's split, if the file's `split` column gives one for every row."""
    if not (rows and stated_split(rows[0])):
        return None
    stated = [stated_split(row) for row in rows]
    return None if None in stated else [each for each in stated if each]


def divide(
    db: Database, rows: Sequence[Row], split: Split | None, test_share: float, seed: int
) -> tuple[dict[Split, list[Row]], list[str]]:
    """The rows by split, with remarks. With no `split` and no share, the file's own `split` column decides."""
    if not 0 <= test_share < 1:
        raise UserError("The test share must be at least 0 and below 1, such as 0.2.")
    if test_share and split == "test":
        raise UserError(
            "A test share is taken from a pool file. Leave it out, or import the file as the pool."
        )
    column, stated, remarks = split_column(rows), stated_splits(rows), []
    if column and stated and not split and not test_share:
        sides, rows = stated, [_without(row, column) for row in rows]
        if to_test := sides.count("test"):
            remarks.append(f'The column "{column}" put {counted(to_test, "row")} in the test set.')
    else:
        aside = set() if split == "test" else _set_aside(db, rows, test_share, seed, remarks)
        sides = ["test" if aside and digest(row.text) in aside else split or "pool" for row in rows]
        if column and stated != sides:
            why = "you chose the split" if stated else 'not every row says "pool", "train", "dev" or "test"'
            remarks.append(f'The column "{column}" was not followed, because {why}.')
    divided: dict[Split, list[Row]] = {"pool": [], "test": []}
    for row, side in zip(rows, sides, strict=True):
        divided[side].append(row)
    return {side: found for side, found in divided.items() if found}, remarks


def _without(row: Row, column: str) -> Row:
    """The project itself remembers "pool" and "test". Any other word is the user's, and is kept."""
    if row.extra.get(column) not in ("pool", "test"):
        return row
    return replace(row, extra={name: value for name, value in row.extra.items() if name != column})


def _set_aside(db: Database, rows: Sequence[Row], share: float, seed: int, remarks: list[str]) -> set[str]:
    """The digests of the texts that belong to the test set: those set aside before, and a share of the new.

    Copies of a text stay together, and a text never changes sides, so no later import can leak it.
    """
    aside = set(settings.get(db, _SET_ASIDE, []))
    if not share:
        if kept := aside and sum(digest(row.text) in aside for row in rows):
            remarks.append(f"Texts that were set aside earlier, and stay in the test set: {kept:,}.")
        return aside
    sizes = Counter(digest(row.text) for row in rows)
    pool, test = ({digest(each.text) for each in examples.of_split(db, side)} for side in ("pool", "test"))
    aside |= (test - pool) & sizes.keys()
    new = sorted(sizes.keys() - pool - aside, key=lambda text: digest([seed, text]))
    wanted = max(1, round(share * sum(sizes[text] for text in new)))
    for text in new[:-1]:  # the pool keeps at least one
        if wanted <= 0:
            break
        aside.add(text)
        wanted -= sizes[text]
    if staying := sum(sizes[text] for text in pool):
        remarks.append(f"Texts that were already in the pool, and so were not set aside: {staying:,}.")
    settings.put(db, _SET_ASIDE, sorted(aside))
    return aside
