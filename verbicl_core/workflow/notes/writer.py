"""Notes: predict each labelled example from the others, and have a note written on each mistake."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.models import check_settings
from verbicl_core.predictors.icl.notes import (
    Case,
    NoteDraft,
    cases_for,
    critic,
    estimate_writing,
    write_notes,
)
from verbicl_core.records import ModelSettings, Progress, silent, to_json
from verbicl_core.store import notes, replies
from verbicl_core.store.notes import Note
from verbicl_core.store.runs import Run
from verbicl_core.workflow.predict.forecasts import Forecast, forecast
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.runs import list_runs, predictions_of, predictor_of_run, run_to_end
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class NotesWritten:
    """What writing notes did. `wrong` examples held `mistakes` in all, and `failed` ones got no reply."""

    run: int
    examples: int
    wrong: int
    mistakes: int
    written: int
    by_rule: int
    failed: int


def forecast_notes(project: Project, zero_shot: bool = False) -> Forecast:
    """Forecasts the most that notes can take, as if every example were predicted wrongly."""
    predictor = critic(build_predictor(project), zero_shot)
    writing = estimate_writing(predictor, writer_of(project))
    return forecast(project, [*predictor.estimate(predictor.examples), writing])


def writer_of(project: Project) -> ModelSettings:
    settings = project.settings
    return settings.writer or settings.model


def last_run(project: Project) -> Run | None:
    """Returns the leave-one-out run that finished last."""
    finished = (run for run in list_runs(project, "notes") if run.finished)
    return max(finished, key=lambda run: run.finished or "", default=None)


def count_wrong(project: Project, run_id: int) -> int:
    """Counts the examples that a leave-one-out run got wrong, by the labels of its time."""
    predicted = {example.id: prediction for example, prediction in predictions_of(project, run_id)}
    return len(cases_for(predictor_of_run(project, run_id), predicted))


def make_notes(
    project: Project,
    model: ModelSettings | None = None,
    writer: ModelSettings | None = None,
    zero_shot: bool = False,
    label_free: bool = False,
    concurrency: int | None = None,
    progress: Progress = silent,
) -> NotesWritten:
    """Predicts each labelled example from the others, and has a note written on each mistake.

    It replaces only the notes that nobody has touched, so an edit or a verdict is never lost.

    Args:
        model: The model whose mistakes get notes. The default is the project's.
        writer: The model that writes them. The default is the project's writer, or else `model`.
        zero_shot: Find the mistakes with no demonstrations in the prompt.
        label_free: Have the writer judge every prediction without seeing its label.

    Raises:
        UserError: There are too few labels, or a model cannot be used.
    """
    settings = project.settings
    predictor = critic(build_predictor(project, model), zero_shot)
    writer = writer or settings.writer or predictor.model
    check_settings(writer)
    if not predictor.demonstrations:
        raise UserError("No example is labelled yet. Select some and label them, or reveal their gold.")
    if len(predictor.demonstrations) < 2 and not zero_shot:
        raise UserError("Notes need at least two labelled examples, since each is predicted from the others.")
    context = project.context(concurrency, progress)
    label_of = {each.example.id: each.label for each in predictor.demonstrations}
    run, predicted = run_to_end(project, predictor, predictor.examples, "notes", context)
    cases = cases_for(predictor, predicted, label_free)

    earlier = defaultdict(list)
    with project.write() as db:
        for note in notes.listed(db):
            earlier[note.example.id].append(note)
        answered = {name for name, each in predicted.items() if each.status != "failed"}
        now_right = answered - {case.example.id for case in cases}
        notes.retire(db, (note.id for i in now_right for note in earlier[i] if not note.touched))
    open_cases = [
        case
        for case in cases
        if not _is_up_to_date(case, label_of[case.example.id], earlier[case.example.id], writer)
    ]

    written: list[NoteDraft] = []
    failed = run.statuses.get("failed", 0)
    with closing(write_notes(predictor.task, open_cases, writer, context)) as stream:
        for case, drafts, usage in stream:
            if drafts is None:
                failed += 1
                continue
            with project.write() as db:
                replies.put_writing(db, run.id, case.example.id, writer.name, usage)
                written += _store(db, run.id, case, label_of[case.example.id], drafts, writer)
    by_rule = sum(draft.origin == "rule" for draft in written)
    mistakes = sum(len(case.mistakes) for case in cases)
    wrong = len(cases_for(predictor, predicted))
    return NotesWritten(run.id, len(predictor.demonstrations), wrong, mistakes, len(written), by_rule, failed)


def _is_reviewed(note: Note) -> bool:
    """Returns whether a reviewer has dealt with a written note, so that its mistake needs no other."""
    return bool(note.mistake) and note.touched and note.state != "stale" and note.origin != "person"


def _is_up_to_date(case: Case, label: object, earlier: Sequence[Note], writer: ModelSettings) -> bool:
    """Returns whether the example has just the notes that asking this writer again would leave it with."""
    current = [
        note for note in earlier if _is_reviewed(note) or (note.label == label and note.writer == writer.name)
    ]
    wanted = set(case.mistakes or [None])
    leftovers = [
        note for note in earlier if not note.touched and (note not in current or note.mistake not in wanted)
    ]
    return wanted <= {note.mistake for note in current} and not leftovers


def _store(
    db: Database, run_id: int, case: Case, label: object, drafts: Sequence[NoteDraft], writer: ModelSettings
) -> list[NoteDraft]:
    earlier = notes.listed(db, case.example.id)
    notes.retire(db, (note.id for note in earlier if not note.touched))
    # A self-critique has no mistake to be known by, so it is known by its wording.
    reviewed = {note.mistake for note in earlier if _is_reviewed(note)}
    wordings = {note.original for note in earlier if note.touched and not note.mistake}
    fresh = [draft for draft in drafts if (draft.mistake or draft.text) not in reviewed | wordings]
    for draft in fresh:
        notes.add(db, case.example.id, run_id, label, case.prediction, to_json(draft), writer.name)
    return fresh
