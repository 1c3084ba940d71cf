"""The import of a file that holds several people's answers, each under their own name."""

from collections.abc import Sequence
from pathlib import Path
from uuid import uuid4

from verbicl_core.errors import UserError
from verbicl_core.formats import ReadOptions, ReadResult
from verbicl_core.records import TaskSpec
from verbicl_core.store import imports
from verbicl_core.tasks import quoted
from verbicl_core.workflow.data.import_labels import LabelConflict
from verbicl_core.workflow.data.imports import bad_rows, import_reading, read_file
from verbicl_core.workflow.project import Project


def collect_answers(
    project: Project, path: Path, annotators: Sequence[str], replace_labels: bool | None = None
) -> dict[str, int]:
    """Imports each annotator's answers, and returns how many each gave. Running it again adds only what is new.

    An answer that differs from that person's earlier one stops it, unless `replace_labels` says which to take.
    """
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
    counts: dict[str, int] = {}
    for name, reading in readings.items():
        theirs = Project(project.path, name)
        try:
            done = import_reading(
                theirs, reading, path.name, "pool", "answers", replace_labels=replace_labels
            )
        except LabelConflict as refusal:
            before = f"The answers of {quoted(counts)} were imported. " if counts else ""
            raise UserError(f'{before}For "{name}": {refusal}') from None
        with project.write() as db:
            imports.add_collected_annotator(db, name)
        counts[name] = done.labelled
    return counts


def _answers_by(name: str, path: Path, spec: TaskSpec) -> ReadResult | None:
    try:
        reading = read_file(path, spec, ReadOptions(annotator=name))
    except UserError:  # Prodigy has a row for each answer, and so none for someone who gave none
        return None
    return reading if any(row.label is not None for row in reading.rows) else None
