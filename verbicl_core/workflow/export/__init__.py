"""Exporting a project's labels, predictions, examples, notes, guide or labeller."""

from dataclasses import dataclass, replace
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.files import write_whole
from verbicl_core.formats import FORMATS, TABLE_FORMATS, WriteResult, write_table
from verbicl_core.predictors.cascade import CascadePredictor
from verbicl_core.predictors.fit import Reranking, stages_for
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.records import Progress, silent
from verbicl_core.tasks import task_for
from verbicl_core.workflow.data.summary import list_imports
from verbicl_core.workflow.export.guide import guide_markdown
from verbicl_core.workflow.export.own_file import export_own_file, own_format
from verbicl_core.workflow.export.reference import measure_reference, reference_of
from verbicl_core.workflow.export.rows import NOTHING_YET, export_rows
from verbicl_core.workflow.notes.review import note_history_records, note_records
from verbicl_core.workflow.predict.prediction import STUDENT_ALONE, fit_cascade
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.runs import list_runs, predictor_of_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.default_runs import resolve_run, result_runs
from verbicl_core.workflow.wording import counted


@dataclass(frozen=True)
class Subject:
    """Something to export. With no `formats`, it is rows of examples, in any format that the task has."""

    title: str
    summary: str
    formats: tuple[str, ...] = ()
    from_run: bool = False


_TABLES = tuple(TABLE_FORMATS)
SUBJECTS = {
    "file": Subject(
        "Your file, labelled", "Your own rows and columns, with a label added to each row.", _TABLES, True
    ),
    "labels": Subject("Labels", "Only the texts that have a label, with no predictions."),
    "corrected": Subject("Labels and gold", "Each text's label, with any correction, or else its gold."),
    "predictions": Subject(
        "Predictions", "A run's predictions, with any corrections from its audit and review.", from_run=True
    ),
    "pool": Subject(
        "Labelled pool",
        "Your labels and a run's predictions, in standard columns and any format.",
        from_run=True,
    ),
    "examples": Subject("Texts", "Every text of the pool and the test set, with no labels."),
    "notes": Subject("Notes", "Each note with its text and its state.", _TABLES),
    "history": Subject("Notes' history", "Every wording, edit and verdict, with who and when.", _TABLES),
    "guide": Subject("Guide", "The guidelines, definitions and accepted notes, to read.", ("markdown",)),
    "labeller": Subject(
        "Labeller", "Everything needed to label new texts elsewhere.", ("json",), from_run=True
    ),
    "student": Subject(
        "Student",
        "A small model that labels new texts with no language model and no key.",
        ("json",),
        from_run=True,
    ),
}


_BY_SUFFIX = {".csv": "csv", ".xlsx": "xlsx", ".conll": "conll", ".tsv": "tsv", ".parquet": "parquet"}


def formats_for(project: Project, subject: str) -> dict[str, str]:
    """Returns the title of each format that the subject can be written in, the default first."""
    if subject not in SUBJECTS:
        raise UserError(f'There is no "{subject}" to export. Choose from {", ".join(SUBJECTS)}.')
    shape = task_for(project.settings.spec).shape
    for_task = [name for name, each in FORMATS.items() if shape in each.writes]
    names = SUBJECTS[subject].formats or (*TABLE_FORMATS, *for_task)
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
    loads_models: bool = True,
    progress: Progress = silent,
) -> WriteResult:
    """Returns the bytes of an export, with remarks on what it leaves out. `export_to` describes most arguments.

    Without `loads_models`, as in the web process, a run's student is not tried on any text.
    """
    project.person.require("manage")
    offered = formats_for(project, subject)
    format = format or (own_format(project) if subject == "file" else next(iter(offered)))
    if format not in offered:
        raise UserError(
            f'This project\'s {subject} cannot be written as "{format}". Choose from {", ".join(offered)}.'
        )
    if run_id is not None and (current or not SUBJECTS[subject].from_run):
        raise UserError(
            "A run is named only for its predictions, its labelled pool, its labeller or its student. Leave it out."
        )
    match subject:
        case "file":
            # Someone who has labelled every text needs no run.
            predicted = run_id is not None or any(
                run.finished and run.split == "pool" for run in result_runs(project, with_baselines=False)
            )
            run = resolve_run(project, run_id, of_pool=True) if predicted else None
            return export_own_file(project, format, run, with_gold)
        case "guide":
            return WriteResult(guide_markdown(project).encode(), ".md", [])
        case "labeller":
            return _export_labeller(project, run_id, current)
        case "student":
            return _export_student(project, run_id, current, loads_models, progress)
        case "notes" | "history":
            records = note_records(project) if subject == "notes" else note_history_records(project)
            written = write_table(format, records)
            return written if records else replace(written, remarks=[NOTHING_YET])
    wants_pool = subject == "pool" and run_id is None
    run = resolve_run(project, run_id, of_pool=wants_pool) if SUBJECTS[subject].from_run else None
    return export_rows(project, subject, format, run, with_gold)


def export_to(
    project: Project,
    subject: str,
    path: str | Path,
    format: str | None = None,
    run_id: int | None = None,
    *,
    with_gold: bool = False,
    current: bool = False,
    progress: Progress = silent,
) -> WriteResult:
    """Writes an export to a file, and returns its bytes with remarks on what it leaves out.

    Args:
        subject: One of `SUBJECTS`, such as "labels", "predictions" or "pool".
        format: By default, the one that the suffix of `path` names, or else JSONL.
        run_id: The run to export from. By default, the latest finished one.
        with_gold: Whether to add the hidden gold.
        current: Whether to export a labeller or a student of the project as it is now, instead of a run's.

    Raises:
        UserError: The subject, format and run do not go together, or the file cannot be written.
    """
    format = format or _BY_SUFFIX.get(Path(path).suffix.lower())
    written = export(
        project, subject, format, run_id, with_gold=with_gold, current=current, progress=progress
    )
    _refuse_source_file(project, Path(path).expanduser())
    write_whole(Path(path), written.data)
    if Path(path).suffix.lower() in ("", written.suffix):
        return written
    misnamed = f"This is a {written.suffix} file. Other programs may not open it as {Path(path).suffix}."
    return replace(written, remarks=[*written.remarks, misnamed])


def _refuse_source_file(project: Project, path: Path) -> None:
    if path.name in {each.source for each in list_imports(project)} and path.is_file():
        raise UserError(
            f"{path} has the name of a file that this project imported. Choose another name, or delete it first."
        )


def _export_labeller(project: Project, run_id: int | None, current: bool) -> WriteResult:
    if current or (run_id is None and not any(run.finished for run in list_runs(project))):
        predictor, remarks = build_predictor(project), []
        if predictor.recipe.feedback:
            raise UserError(
                "Prediction feedback needs prior predictions. Predict, and export that run's labeller."
            )
        if any(isinstance(stage, Reranking) for stage in stages_for(predictor)):
            remarks = [
                "This gives the model's answers unweighed. For better ones, predict, and export that run's."
            ]
    else:
        run = resolve_run(project, run_id)
        predictor = predictor_of_run(project, run.id)
        remarks = [
            f"This is the labeller of run {run.id}. It leaves out later changes to labels, notes and names."
        ]
        if isinstance(predictor, CascadePredictor):
            remarks.append(
                "The student answers first, and hands the language model the texts that it is unsure of."
                if predictor.models
                else "The student alone answered in that run, so this asks no language model and reads no notes."
            )
    exported = predictor.for_new_texts if isinstance(predictor, CascadePredictor) else predictor
    return WriteResult(Labeller(exported, reference_of(project, exported)).to_bytes(), ".json", remarks)


def _export_student(
    project: Project, run_id: int | None, current: bool, loads_models: bool, progress: Progress
) -> WriteResult:
    """Takes a run's student. If the run has none, one is trained on the labels and the model's answers for the pool."""
    splits = {run.split for run in result_runs(project, with_baselines=False) if run.finished}
    # Only a run over the pool has the model's answers to teach, so it goes before any test run.
    of_pool = run_id is None and "pool" in splits
    run = (
        resolve_run(project, run_id, of_pool=of_pool)
        if (run_id is not None or splits) and not current
        else None
    )
    if run and isinstance(predictor := predictor_of_run(project, run.id), CascadePredictor):
        origin = f"This is the student of run {run.id}."
        if run.stale:
            origin += (
                " It answers in that run's label names, which have since changed: predict again for today's."
            )
    elif run and run_id is not None:
        raise UserError(f"Run {run.id} has no student. Leave the run out to train one now.")
    else:
        predictor, origin = fit_cascade(project, STUDENT_ALONE, progress=progress), "This is a new student."
    sources = counted(len(predictor.demonstrations), "label")
    if predictor.student.taught:
        sources += f" and {counted(predictor.student.taught, 'answer')} from the language model"
    student = predictor.student_alone
    reference = reference_of(project, student)
    if loads_models and not (reference and reference.source == "test"):
        measured = measure_reference(project, student, progress)
        reference = measured if measured and measured.source == "test" else reference or measured
    return WriteResult(
        Labeller(student, reference).to_bytes(), ".json", [f"{origin} It learnt from {sources}."]
    )
