"""What each unfinished job or command has used of its cap."""

from sqlite_utils import Database


def of_work(db: Database, work: str) -> tuple[float, float]:
    """Dollars spent, and dollars held for calls that may have been billed."""
    spent, held = db.execute(
        "select total(spent), total(held) from spending where work = ?", [work]
    ).fetchone()
    return spent, held


def add(db: Database, work: str, spent: float, held: float) -> None:
    db.execute(
        """insert into spending values (?, ?, ?)
        on conflict do update set spent = spent + excluded.spent, held = held + excluded.held""",
        [work, spent, held],
    )


def close(db: Database, work: str) -> None:
    db.execute("delete from spending where work = ?", [work])
