"""Labelling a file with a saved Labeller, with no project."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.formats import TABLE_FORMATS, ReadOptions, flat, write
from verbicl_core.formats.base import Remarks
from verbicl_core.prompting.labeller import CONCURRENCY, Labeller
from verbicl_core.records import Example, Prediction, Progress, Row, silent
from verbicl_core.workflow.export_rows import predicted_columns
from verbicl_core.workflow.files import write_whole
from verbicl_core.workflow.home import SIDE_FILES
from verbicl_core.workflow.importing import bad_rows
from verbicl_core.workflow.previewing import read_file
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class Labelled:
    file: Path
    statuses: dict[str, int]
    remarks: list[str]


def label_file(
    labeller: Labeller,
    source: Path,
    target: Path,
    text_column: str | None = None,
    concurrency: int = CONCURRENCY,
    progress: Progress = silent,
) -> Labelled:
    """Replies wait in a file beside `target` until every row has one, so that asking again resumes."""
    source, target = source.expanduser(), target.expanduser()
    format_ = target.suffix.lower().removeprefix(".")
    if format_ not in TABLE_FORMATS:
        raise UserError(f"The output's name must end in one of .{', .'.join(TABLE_FORMATS)}.")
    if target.resolve() == source.resolve():
        raise UserError("The output would replace the input. Choose another name.")
    reading = read_file(source, labeller.spec, ReadOptions(text_column=text_column, label_column=""))
    if reading.problems:
        raise UserError(f"Nothing was labelled, because {bad_rows(reading, source.name, 'Mend the file.')}")
    kept = target.with_name(f"{target.name}.replies")
    store = Project(kept) if kept.exists() else Project.create(kept, labeller.spec.kind)
    examples = [Example(str(number), row.text, row.context) for number, row in enumerate(reading.rows)]
    questions, found = labeller.questions(examples, progress=progress), {}
    with closing(
        labeller.answer(questions, store.replies, concurrency=concurrency, progress=progress)
    ) as stream:
        for position, prediction in stream:
            found[position] = prediction
            progress("Predicting", len(found), len(examples))
    remarks = Remarks()
    rows = [_answered(row, found[position], remarks) for position, row in enumerate(reading.rows)]
    written = write(format_, rows, labeller.spec)
    write_whole(target, written.data)
    statuses = Counter[str](each.status for each in found.values())
    remarks.tally("Texts that got no reply, which the same command retries", statuses["failed"])
    if not statuses["failed"]:
        for side in ("", *SIDE_FILES):
            Path(f"{kept}{side}").unlink(missing_ok=True)
    return Labelled(target, dict(statuses), [*reading.remarks, *remarks.sentences(), *written.remarks])


def _answered(row: Row, prediction: Prediction, remarks: Remarks) -> Row:
    label = prediction.answer.label if prediction.answer else None
    return replace(
        row, label=label, extra=flat.beside(predicted_columns(prediction, remarks), row.extra, remarks)
    )
