"""Notes: predict each labelled example from the others, and have a note written on each mistake."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.models import check_settings
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.predictors.icl.note_writing import Case, Draft, mistakes_in, write_notes
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import ModelSettings, Prediction, Progress, silent, to_json
from verbicl_core.store import notes, replies
from verbicl_core.store.notes import Note
from verbicl_core.store.runs import Run
from verbicl_core.workflow.predict.estimating import Forecast, forecast, forecast_writing
from verbicl_core.workflow.predict.labellers import build_labeller, labeller_of_run
from verbicl_core.workflow.predict.running import list_runs, predictions_of, run_to_end
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class NotesWritten:
    """`wrong` examples held `mistakes` in all. `failed` examples got no reply, and a rerun retries them."""

    run: int
    examples: int
    wrong: int
    mistakes: int
    written: int
    by_rule: int
    failed: int


def critic_labeller(labeller: Labeller, zero_shot: bool = False) -> Labeller:
    """The Labeller whose mistakes get notes. They are the model's own: no notes, grammar or evidence helps it."""
    recipe = labeller.recipe
    plain = Recipe(recipe.retriever, 0 if zero_shot else recipe.shots, "none", seed=recipe.seed)
    return replace(labeller.without_notes(), recipe=plain)


def cases_for(
    labeller: Labeller, predicted: Mapping[str, Prediction], label_free: bool = False
) -> list[Case]:
    """The wrong predictions. A self-critique takes every one, since choosing among them would leak the labels."""
    answered = [(each, predicted[each.example.id]) for each in labeller.demonstrations]
    answered = [(each, prediction) for each, prediction in answered if prediction.status != "failed"]
    if label_free:
        return [Case(each.example, prediction) for each, prediction in answered]
    return [
        Case(each.example, prediction, each.label, mistakes)
        for each, prediction in answered
        if (mistakes := mistakes_in(labeller.task, each.example, each.label, prediction))
    ]


def forecast_notes(project: Project, zero_shot: bool = False) -> Forecast:
    """At most: as if every example were predicted wrongly, and so went to the writer."""
    labeller = critic_labeller(build_labeller(project), zero_shot)
    predicting = forecast(project, labeller, [each.example for each in labeller.demonstrations])
    return predicting + forecast_writing(project, labeller, writer_of(project))


def writer_of(project: Project) -> ModelSettings:
    settings = project.settings
    return settings.writer or settings.model


def last_run(project: Project) -> Run | None:
    """The leave-one-out run that finished last."""
    finished = (run for run in list_runs(project, "notes") if run.finished)
    return max(finished, key=lambda run: run.finished or "", default=None)


def count_wrong(project: Project, run_id: int) -> int:
    """How many examples a leave-one-out run got wrong, by the labels of its time."""
    predicted = {example.id: prediction for example, prediction in predictions_of(project, run_id)}
    return len(cases_for(labeller_of_run(project, run_id), predicted))


def make_notes(
    project: Project,
    model: ModelSettings | None = None,
    writer: ModelSettings | None = None,
    zero_shot: bool = False,
    label_free: bool = False,
    concurrency: int | None = None,
    progress: Progress = silent,
) -> NotesWritten:
    """Replaces only the notes that nobody has touched. An edit or a verdict is never displaced."""
    settings = project.settings
    labeller = critic_labeller(build_labeller(project, model), zero_shot)
    writer = writer or settings.writer or labeller.model
    check_settings(writer)
    if not labeller.demonstrations:
        raise UserError("No example is labelled yet. Select some and label them, or reveal their gold.")
    if len(labeller.demonstrations) < 2 and not zero_shot:
        raise UserError("Notes need at least two labelled examples, since each is predicted from the others.")
    concurrency = concurrency or settings.concurrency
    label_of = {each.example.id: each.label for each in labeller.demonstrations}
    targets = [each.example for each in labeller.demonstrations]
    run, predicted = run_to_end(project, labeller, targets, "notes", concurrency, progress)
    cases = cases_for(labeller, predicted, label_free)

    earlier = defaultdict(list)
    with project.write() as db:
        for note in notes.listed(db):
            earlier[note.example.id].append(note)
        now_right = {i for i, each in predicted.items() if each.status != "failed"} - {
            c.example.id for c in cases
        }
        notes.retire(db, (note.id for i in now_right for note in earlier[i] if not note.touched))
    open_cases = [
        case
        for case in cases
        if not _settled(case, label_of[case.example.id], earlier[case.example.id], writer)
    ]

    written: list[Draft] = []
    failed = run.statuses.get("failed", 0)
    progress("Writing notes", 0, len(open_cases))
    stream = write_notes(
        labeller.task, open_cases, writer, project.replies, concurrency=concurrency, progress=progress
    )
    with closing(stream):
        for done, (case, drafts, usage) in enumerate(stream, 1):
            if drafts is None:
                failed += 1
            else:
                with project.write() as db:
                    replies.put_writing(db, run.id, case.example.id, writer.name, usage)
                    written += _store(db, run.id, case, label_of[case.example.id], drafts, writer)
            progress("Writing notes", done, len(open_cases))
    by_rule = sum(draft.origin == "rule" for draft in written)
    mistakes = sum(len(case.mistakes) for case in cases)
    wrong = len(cases_for(labeller, predicted))
    return NotesWritten(run.id, len(targets), wrong, mistakes, len(written), by_rule, failed)


def _answers_for_its_mistake(note: Note) -> bool:
    """Whether a reviewer has dealt with a written note, so that its mistake needs no other."""
    return bool(note.mistake) and note.touched and note.state != "stale" and note.origin != "person"


def _settled(case: Case, label: object, earlier: Sequence[Note], writer: ModelSettings) -> bool:
    """Whether the example has just the notes that asking this writer again would leave it with."""
    standing = [
        note
        for note in earlier
        if _answers_for_its_mistake(note) or (note.label == label and note.writer == writer.name)
    ]
    wanted = set(case.mistakes or [None])
    leftovers = [
        note for note in earlier if not note.touched and (note not in standing or note.mistake not in wanted)
    ]
    return wanted <= {note.mistake for note in standing} and not leftovers


def _store(
    db: Database, run_id: int, case: Case, label: object, drafts: Sequence[Draft], writer: ModelSettings
) -> list[Draft]:
    earlier = notes.listed(db, case.example.id)
    notes.retire(db, (note.id for note in earlier if not note.touched))
    # A self-critique has no mistake to be known by, so it is known by its wording.
    reviewed = {note.mistake for note in earlier if _answers_for_its_mistake(note)}
    wordings = {note.original for note in earlier if note.touched and not note.mistake}
    fresh = [draft for draft in drafts if (draft.mistake or draft.text) not in reviewed | wordings]
    for draft in fresh:
        notes.add(db, case.example.id, run_id, label, case.prediction, to_json(draft), writer.name)
    return fresh
