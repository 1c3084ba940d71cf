"""What can be exported, and in which formats."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.files import write_whole
from verbicl_core.formats import FORMATS, TABLE_FORMATS, Written, write, write_table
from verbicl_core.formats.base import Remarks
from verbicl_core.predictors.icl.fitting import needs_fitting
from verbicl_core.predictors.icl.labeller_file import labeller_bytes
from verbicl_core.store import examples
from verbicl_core.store.notes import Note
from verbicl_core.workflow.data.reimport import note_export
from verbicl_core.workflow.data.summary import list_imports
from verbicl_core.workflow.export.rows import SPLITS, as_rows, of_examples, of_people, of_pool, of_run
from verbicl_core.workflow.notes.reviewing import list_notes, note_history_records, note_records
from verbicl_core.workflow.predict.labellers import build_labeller, labeller_of_run
from verbicl_core.workflow.predict.running import list_runs
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.default_runs import resolve_run
from verbicl_core.workflow.wording import counted, markdown_text


@dataclass(frozen=True)
class Subject:
    """Something to export. With no `formats`, it is rows of examples, in any format that the task has."""

    title: str
    summary: str
    formats: tuple[str, ...] = ()
    from_run: bool = False


SUBJECTS = {
    "labels": Subject("Labels", "Every label that was typed, imported or revealed."),
    "predictions": Subject(
        "Predictions", "A run's answers, with any corrections from its audit and review.", from_run=True
    ),
    "pool": Subject(
        "Labelled pool", "The whole pool: your labels, and the model's for the rest.", from_run=True
    ),
    "examples": Subject("Examples", "Every imported text, with its split."),
    "notes": Subject("Notes", "Each note with its example and its state.", (*TABLE_FORMATS,)),
    "history": Subject(
        "Notes' history", "Every wording, edit and verdict, with who and when.", (*TABLE_FORMATS,)
    ),
    "guide": Subject("Guide", "The guidelines, definitions and accepted notes, to read.", ("markdown",)),
    "labeller": Subject(
        "Labeller", "Everything needed to label new texts elsewhere.", ("json",), from_run=True
    ),
}

NOTHING_YET = "There is nothing to export yet."

_BY_SUFFIX = {".csv": "csv", ".xlsx": "xlsx", ".conll": "conll", ".tsv": "tsv", ".parquet": "parquet"}


def formats_for(project: Project, subject: str) -> dict[str, str]:
    """Each format's title, the default first."""
    if subject not in SUBJECTS:
        raise UserError(f'There is no "{subject}" to export. Choose from {", ".join(SUBJECTS)}.')
    kind = project.settings.spec.kind
    names = SUBJECTS[subject].formats or (
        *TABLE_FORMATS,
        *(n for n, f in FORMATS.items() if kind in f.writes),
    )
    own_titles = {"markdown": "Markdown", "json": "JSON", "jsonl": "JSONL", "brat": "brat"}
    return {name: own_titles.get(name) or FORMATS[name].title for name in names}


def export(
    project: Project,
    subject: str,
    format: str | None = None,
    run_id: int | None = None,
    *,
    with_gold: bool = False,
    current: bool = False,
) -> Written:
    """The default run is `resolve_run`. `current` asks for a labeller of the project as it is now."""
    project.person.require("manage")
    offered = formats_for(project, subject)
    format = format or next(iter(offered))
    if format not in offered:
        raise UserError(
            f'This project\'s {subject} cannot be written as "{format}". Choose from {", ".join(offered)}.'
        )
    if run_id is not None and (current or not SUBJECTS[subject].from_run):
        raise UserError(
            "A run is named only for its predictions, its labelled pool or its labeller. Leave it out."
        )
    match subject:
        case "guide":
            return Written(guide(project).encode(), ".md", [])
        case "labeller":
            return _labeller(project, run_id, current)
        case "notes" | "history":
            records = note_records(project) if subject == "notes" else note_history_records(project)
            written = write_table(format, records)
            return written if records else replace(written, remarks=[NOTHING_YET])
    return _rows(project, subject, format, run_id, with_gold)


def export_to(
    project: Project,
    subject: str,
    path: str | Path,
    format: str | None = None,
    run_id: int | None = None,
    *,
    with_gold: bool = False,
    current: bool = False,
) -> Written:
    """With no format, the file's suffix names it."""
    format = format or _BY_SUFFIX.get(Path(path).suffix.lower())
    written = export(project, subject, format, run_id, with_gold=with_gold, current=current)
    _spare_sources(project, Path(path).expanduser())
    write_whole(Path(path), written.data)
    if Path(path).suffix.lower() in ("", written.suffix):
        return written
    misnamed = f"This is a {written.suffix} file. Other programs may not open it as {Path(path).suffix}."
    return replace(written, remarks=[*written.remarks, misnamed])


def _spare_sources(project: Project, path: Path) -> None:
    if path.name in {each.source for each in list_imports(project)} and path.is_file():
        raise UserError(
            f"{path} has the name of a file that this project imported. Choose another name, or delete it first."
        )


def _rows(project: Project, subject: str, format: str, run_id: int | None, with_gold: bool) -> Written:
    remarks, spec = Remarks(), project.settings.spec
    wants_pool = subject == "pool" and run_id is None
    run = resolve_run(project, run_id, of_pool=wants_pool) if SUBJECTS[subject].from_run else None
    with project.read() as db:
        if run and subject == "pool":
            answers = of_pool(db, run, remarks)
        elif run:
            answers = of_run(db, run, remarks)
        elif subject == "labels":
            answers = of_people(db, remarks)
        else:
            answers = of_examples(db, with_gold)
        rows = as_rows(db, answers, remarks, gold_column=with_gold and subject != "examples")
        hidden = sum(examples.size(db, each).with_gold for each in SPLITS) if not rows else 0
    if subject != "examples" and (unanswered := sum(row.label is None for row in rows)):
        if format in TABLE_FORMATS:
            remarks.tally('Rows with no label, whose "status" says why', unanswered)
        else:
            # An annotation tool shows a text with no label just as it shows one with nothing to mark.
            rows = [row for row in rows if row.label is not None]
            remarks.tally("Rows with no label, left out so that they cannot pass for an answer", unanswered)
    if not rows:
        remarks.say(NOTHING_YET)
    if hidden and subject == "labels":
        remarks.say(
            f"The labels that came with {counted(hidden, 'text')} are hidden gold. To get them, export the "
            "examples with their gold, or import their file again as finished labels."
        )
    written = write(format, rows, spec)
    if run and format == "conll":
        note_export(project, run.id)
    return replace(written, remarks=[*remarks.sentences(), *written.remarks])


def _labeller(project: Project, run_id: int | None, current: bool) -> Written:
    if current or (run_id is None and not any(run.finished for run in list_runs(project))):
        labeller, remarks = build_labeller(project), []
        if labeller.recipe.feedback:
            raise UserError(
                "Prediction feedback needs prior predictions. Predict, and export that run's labeller."
            )
        if needs_fitting(labeller):
            remarks = [
                "This gives the model's answers unweighed. For better ones, predict, and export that run's."
            ]
    else:
        run = resolve_run(project, run_id)
        labeller = labeller_of_run(project, run.id)
        remarks = [
            f"This is the labeller of run {run.id}. It leaves out later changes to labels, notes and names."
        ]
    return Written(labeller_bytes(labeller), ".json", remarks)


# What would open a list, or underline a heading, at the start of a line.
_OPENING = re.compile(r"^(?:(\d+)(?=[.)])|(?=[-+=:]))")


def guide(project: Project) -> str:
    task = project.task
    blocks = [f"# {_line(project.name)}: labelling guide", task.summary]
    if task.spec.guidelines:
        paragraphs = re.split(r"\n\s*\n", task.spec.guidelines.strip())
        blocks += ["## Guidelines", *("  \n".join(map(_line, each.splitlines())) for each in paragraphs)]
    for vocabulary, title in task.vocabularies.items():
        if terms := task.terms(vocabulary):
            lines = (
                f"- **{_line(t.name)}**" + (f": {_line(t.definition)}" if t.definition else "") for t in terms
            )
            blocks += [f"## {title.removesuffix(' to explain (optional)')}", "\n".join(lines)]
    by_example: dict[str, list[Note]] = defaultdict(list)
    for note in list_notes(project):
        if note.in_use:
            by_example[note.example.id].append(note)
    if by_example:
        blocks.append("## Notes from examples")
    for notes in by_example.values():
        example, label = notes[0].example, notes[0].current_label
        blocks += [
            f"### Example {_line(example.id)}",
            f"> {_line(example.text)}",
            *(f"{_line(name)}: {_line(value)}" for name, value in example.context.items()),
            f"**Label:** {_line(task.one_line(label)) or 'nothing to mark'}",
            "\n".join(f"- {_line(note.text)}" for note in notes),
        ]
    return "\n\n".join(blocks) + "\n"


def _line(text: str) -> str:
    return _OPENING.sub(r"\1\\", markdown_text(text))
