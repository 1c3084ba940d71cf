"""What becomes of an import's labels: hidden gold, or finished labels."""

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.formats.spool import batched
from verbicl_core.records import Split
from verbicl_core.store import batches, incoming, labels
from verbicl_core.store.batches import DEMONSTRATIONS, IMPORTED, REFERENCE
from verbicl_core.store.labels import LabelRow
from verbicl_core.workflow.wording import counted


class OtherGold(UserError):
    """Gold keeps no history, so replacing it takes `replace_gold`."""

    def __init__(self, count: int) -> None:
        super().__init__(
            f"Nothing was imported, because the file would replace the gold of {counted(count, 'text')}, which "
            "cannot be undone. If you mean to, add --replace-gold."
        )
        self.count = count


def add_gold(db: Database, side: Split, replace_gold: bool) -> list[str]:
    first, other = incoming.gold_changes(db, side)
    if other and not replace_gold:
        raise OtherGold(other)
    made_here = labels.current(db, REFERENCE) if side == "test" else {}
    given = incoming.labels(db, side) if made_here else ()
    outranked = sum(each in made_here and made_here[each].label != label for each, label in given)
    if other and side == "test":
        incoming.drop_models_credit(db)
    incoming.set_gold(db, side)
    remarks = {
        f"Test texts with another label made here, which still counts: {outranked:,}. Change it on the "
        "Label page.": outranked,
        f"Texts that were here already and now have gold: {first:,}.": first,
        f"The gold of {counted(other, 'example')} was replaced by this file's.": other,
    }
    return [said for said, applies in remarks.items() if applies]


def add_labels(db: Database, author: str) -> list[str]:
    standing, differing = labels.standing(db, DEMONSTRATIONS), 0
    taken = 0
    for given in batched(incoming.labels(db, "pool")):
        rows = []
        for example_id, label in given:
            earlier = standing.get(example_id, [])
            if not any(row.label == label for row in earlier):
                own = next((row.key for row in earlier if row.author == author), None)
                rows.append(LabelRow(example_id, label, "imported", author, replaces=own))
        labels.add(db, DEMONSTRATIONS, rows)
        taken += len(rows)
        differing += sum(row.example_id in standing for row in rows)
    batches.append(
        db, DEMONSTRATIONS, (example_id for example_id, _ in incoming.labels(db, "pool")), IMPORTED
    )
    remark = f"Labels that differ from earlier ones: {differing:,}. Yours are replaced; other people's become disputed."
    return [f"Finished labels taken: {taken:,}.", *[remark] * bool(differing)]
