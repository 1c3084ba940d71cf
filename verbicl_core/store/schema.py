"""The file format: the scripts in migrations/, in order. A released script is never edited.

Structured values are stored as JSON text.
"""

from functools import cache
from importlib import import_module
from pathlib import Path

from sqlite_utils import Database, Migrations

APPLICATION_ID = 0x5649434C  # "VICL"

migrations = Migrations("verbicl")


def _register(name: str, script: Path) -> None:
    @migrations(name=name)
    def apply(db: Database) -> None:
        if script.suffix == ".py":
            import_module(f"{__package__}.migrations.{script.stem}").migrate(db)
            return
        # One statement at a time, because executescript() would commit the migration's transaction.
        for statement in script.read_text(encoding="utf-8").split(";\n"):
            db.execute(statement)


_SCRIPTS = {
    script.stem.partition("_")[2]: script
    for script in sorted(Path(__file__).with_name("migrations").glob("[0-9]*.*"))
}
NAMES = frozenset(_SCRIPTS)

for _name, _script in _SCRIPTS.items():
    _register(_name, _script)


def has_foreign_logic(db: Database) -> bool:
    """Returns whether the file has a trigger, a virtual table, or a view that stands in for one of our tables."""
    computed = db.execute(
        "select lower(type), lower(name) from sqlite_master where type != 'index' and sql not like 'create table %'"
    )
    return any(kind != "view" or name in _our_names() for kind, name in computed)


@cache
def _our_names() -> set[str]:
    db = Database(memory=True)
    migrations.apply(db)
    return {name for (name,) in db.execute("select lower(name) from sqlite_master")}
