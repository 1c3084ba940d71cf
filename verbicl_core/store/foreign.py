"""What someone else's file could hold to change the meaning of our queries."""

from functools import cache

from sqlite_utils import Database

from verbicl_core.store.schema import migrations


def has_rules_of_its_own(db: Database) -> bool:
    """Whether it has a trigger, a virtual table, or a view that stands in for one of our tables."""
    computed = db.execute(
        "select lower(type), lower(name) from sqlite_master where type != 'index' and sql not like 'create table %'"
    )
    return any(kind != "view" or name in _our_names() for kind, name in computed)


@cache
def _our_names() -> set[str]:
    db = Database(memory=True)
    migrations.apply(db)
    return {name for (name,) in db.execute("select lower(name) from sqlite_master")}
