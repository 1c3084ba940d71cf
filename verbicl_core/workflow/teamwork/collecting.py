"""Importing a file that holds several people's answers, each under their own name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.formats import Reading, ReadOptions
from verbicl_core.records import Example, Label, Row, TaskSpec
from verbicl_core.store import examples, labels, settings
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.labels import LabelRow
from verbicl_core.tasks import task_for
from verbicl_core.workflow.data.importing import bad_rows, import_reading
from verbicl_core.workflow.data.previewing import read_file
from verbicl_core.workflow.data.renaming import project_spellings, renamed
from verbicl_core.workflow.project import Project, read_settings

_KEY = "collected_from"


def collect_answers(project: Project, path: Path, annotators: Sequence[str]) -> dict[str, int]:
    """Returns how many answers each gave. Running it again adds only what has changed."""
    spec = project.granted("manage").settings.spec
    read_file(path, spec, ReadOptions())  # a fault of the file is reported as such
    # A format that names nobody would give its labels to anyone, and so show perfect agreement.
    if _answers_by(uuid4().hex, path, spec):
        raise UserError(
            f"{path.name} does not say who gave each label. Use an export from Label Studio, Prodigy or doccano."
        )
    readings = {}
    for name in annotators:
        if not (reading := _answers_by(name, path, spec)):
            raise UserError(f'{path.name} has no answer by "{name}". Give each name as the file has it.')
        if reading.problems:
            raise UserError(f"Nothing was imported, because {bad_rows(reading, path.name, 'Mend the file.')}")
        readings[name] = reading
    counts = {}
    for name, reading in readings.items():
        import_reading(Project(project.path, name), reading, path.name, "pool", "labels")
        # An import leaves out a label that someone else has given, which is just what agreement counts.
        with project.write() as db:
            given, standing = dict(_by_id(db, reading.rows)), labels.standing(db, DEMONSTRATIONS)
            for each, label in given.items():
                own = next((row for row in standing.get(each, []) if row.author == name), None)
                if not own or own.label != label:
                    row = LabelRow(each, label, "imported", name, own.key if own else None)
                    labels.add(db, DEMONSTRATIONS, [row])
            settings.put(db, _KEY, sorted({*collected_from(db), name}))
        counts[name] = len(given)
    return counts


def collected_from(db: Database) -> list[str]:
    """The people whose imported labels are all of their answers."""
    return list(settings.get(db, _KEY, []))


def _answers_by(name: str, path: Path, spec: TaskSpec) -> Reading | None:
    try:
        reading = read_file(path, spec, ReadOptions(annotator=name))
    except UserError:  # Prodigy has a row for each answer, and so none for someone who gave none
        return None
    return reading if any(row.label is not None for row in reading.rows) else None


def _by_id(db: Database, rows: Sequence[Row]) -> Iterator[tuple[str, Label]]:
    """As the import placed them: by id, or else the first copy of a text as the project's first, and so on."""
    task = task_for(read_settings(db).spec)
    copies: dict[str, list[str]] = defaultdict(list)
    for each, fingerprint in examples.fingerprints(db, "pool").items():
        copies[fingerprint].append(each)
    names = project_spellings(db, task, (row.label for row in rows if row.label is not None))
    for row in rows:
        if ids := copies[Example("", row.text, row.context).fingerprint]:
            each = ids.pop(ids.index(row.id) if row.id and row.id in ids else 0)
            if row.label is not None:
                yield each, renamed(task, row.text, row.label, names)
