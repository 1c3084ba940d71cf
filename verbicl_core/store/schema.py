"""The file format: the scripts in migrations/, in order. A released script is never edited.

Structured values are stored as JSON text.
"""

from functools import partial
from pathlib import Path

from sqlite_utils import Database, Migrations

APPLICATION_ID = 0x5649434C  # "VICL"

migrations = Migrations("verbicl")


def _apply(script: Path, db: Database) -> None:
    # One statement at a time, because executescript() would commit the migration's transaction.
    for statement in script.read_text(encoding="utf-8").split(";\n"):
        db.execute(statement)


_SCRIPTS = {
    script.stem.partition("_")[2]: script
    for script in sorted(Path(__file__).with_name("migrations").glob("*.sql"))
}
NAMES = frozenset(_SCRIPTS)

for _name, _script in _SCRIPTS.items():
    migrations(name=_name)(partial(_apply, _script))
