"""What someone else's file could hold to change the meaning of our queries."""

from functools import cache

from sqlite_utils import Database

from verbicl_core.store.schema import migrations

# Whatever is not an index or a plain table is computed.
_COMPUTED = """select type, name, sql from sqlite_master
where type != 'index' and sql not like 'create table %'"""


def tampering(db: Database) -> list[str]:
    """The names of triggers and virtual tables that are not ours, and of views that stand in for our tables."""
    names, computed = _our_schema()
    strange = set(db.execute(_COMPUTED)) - computed
    return sorted(name for kind, name, _ in strange if kind.lower() != "view" or name.lower() in names)


@cache
def _our_schema() -> tuple[set[str], set[tuple[str, str, str]]]:
    db = Database(memory=True)
    migrations.apply(db)
    return {name for (name,) in db.execute("select lower(name) from sqlite_master")}, set(
        db.execute(_COMPUTED)
    )
