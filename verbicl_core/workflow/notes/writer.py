"""Notes: predict each labelled example from the others, and have notes written on the mistakes."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.models import RunContext, check_settings
from verbicl_core.predictors.fit import estimate_fit, fit
from verbicl_core.predictors.icl.notes.conventions import Group, group_mistakes
from verbicl_core.predictors.icl.notes.drafts import NoteDraft
from verbicl_core.predictors.icl.notes.evidence import LabelIndex
from verbicl_core.predictors.icl.notes.mistakes import Case, by_convention, cases_for, critic
from verbicl_core.predictors.icl.notes.per_convention import estimate_conventions, write_conventions
from verbicl_core.predictors.icl.notes.per_mistake import estimate_writing, write_notes
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import PRESETS, with_preset
from verbicl_core.records import ModelSettings, Progress, Usage, silent, to_json
from verbicl_core.store import notes, replies
from verbicl_core.store.notes import Note
from verbicl_core.store.runs import Run
from verbicl_core.workflow.notes.cards import lead_of
from verbicl_core.workflow.notes.renames import in_todays_names
from verbicl_core.workflow.predict.forecasts import Forecast, forecast
from verbicl_core.workflow.predict.predictors import NO_LABELS, build_predictor, require_labels
from verbicl_core.workflow.predict.runs import (
    ProjectFits,
    list_runs,
    predictions_of,
    predictor_of_run,
    run_to_end,
)
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class NotesWritten:
    """What writing notes did. `wrong` examples held `mistakes` in all, and `failed` calls got no reply.

    The notes that were `written` are on so many `cards`. The `one_offs` are mistakes that share a cause with no other,
    and on which no note said more than the answer.
    """

    run: int
    examples: int
    wrong: int
    mistakes: int
    written: int
    by_rule: int
    failed: int
    cards: int
    one_offs: int


def forecast_notes(
    project: Project, zero_shot: bool = False, label_free: bool = False, preset: str | None = None
) -> Forecast:
    """Forecasts the most that notes can take, as if every example were predicted wrongly."""
    running = _with_preset(project, None, preset)
    predictor = critic(running, zero_shot)
    writing = estimate_conventions if by_convention(running.recipe, label_free) else estimate_writing
    finding = [*estimate_fit(predictor), *predictor.estimate(predictor.examples)]
    return forecast(project, [*finding, writing(predictor, writer_of(project))])


def _with_preset(project: Project, model: ModelSettings | None, preset: str | None) -> InContextPredictor:
    if preset not in (None, *PRESETS):
        raise UserError(f'There is no preset "{preset}". Choose from {", ".join(PRESETS)}.')
    recipe = project.settings.recipe
    return require_labels(build_predictor(project, model, with_preset(recipe, preset) if preset else recipe))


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
    *,
    preset: str | None = None,
) -> NotesWritten:
    """Predicts each labelled example from the others, and has a note written on each cause of its mistakes.

    It replaces only the notes that nobody has touched, so an edit or a verdict is never lost.

    Args:
        model: The model whose mistakes get notes. The default is the project's.
        writer: The model that writes them. The default is the project's writer, or else `model`.
        zero_shot: Find the mistakes with no demonstrations in the prompt.
        label_free: Have the writer judge every prediction without seeing its label. These notes are not grouped.
        preset: "paper" finds the mistakes with the paper's recipe, and writes a note on each. The default is the
            project's recipe.

    Raises:
        UserError: There are too few labels, or a model cannot be used.
    """
    settings = project.settings
    running = _with_preset(project, model, preset)
    predictor = critic(running, zero_shot)
    writer = writer or settings.writer or predictor.model
    check_settings(writer)
    if not predictor.demonstrations:
        raise UserError(NO_LABELS)
    if len(predictor.demonstrations) < 2 and not zero_shot:
        raise UserError("Notes need at least two labelled texts, since each is predicted from the others.")
    context = project.context(concurrency, progress)
    predictor = fit(predictor, context, ProjectFits(project))
    run, predicted = run_to_end(project, predictor, predictor.examples, "notes", context)
    cases = cases_for(predictor, predicted, label_free)
    with project.write() as db:
        answered = {name for name, each in predicted.items() if each.status != "failed"}
        now_right = answered - {case.example.id for case in cases}
        notes.retire(db, (n.id for n in notes.listed(db) if n.example.id in now_right and not n.touched))
    writing = _Writing(project, run.id, predictor, writer, context)
    if by_convention(running.recipe, label_free):
        writing.on_conventions(cases)
    else:
        writing.on_each_mistake(cases)
    return NotesWritten(
        run=run.id,
        examples=len(predictor.demonstrations),
        wrong=len(cases_for(predictor, predicted)),
        mistakes=sum(len(case.mistakes) for case in cases),
        written=len(writing.written),
        by_rule=sum(draft.origin == "rule" for draft in writing.written),
        failed=run.statuses.get("failed", 0) + writing.failed,
        cards=len({draft.convention or at for at, draft in enumerate(writing.written)}),
        one_offs=writing.one_offs,
    )


@dataclass
class _Writing:
    """Has the notes on one run's mistakes written, and stores them as they come."""

    project: Project
    run_id: int
    predictor: InContextPredictor
    writer: ModelSettings
    context: RunContext
    written: list[NoteDraft] = field(default_factory=list)
    failed: int = 0
    one_offs: int = 0

    def on_each_mistake(self, cases: Sequence[Case]) -> None:
        label_of = {each.example.id: each.label for each in self.predictor.demonstrations}
        earlier = defaultdict(list)
        with self.project.read() as db:
            for note in notes.listed(db):
                earlier[note.example.id].append(note)
        open_cases = [
            case
            for case in cases
            if not _is_up_to_date(case, label_of[case.example.id], earlier[case.example.id], self.writer)
        ]
        with closing(write_notes(self.predictor.task, open_cases, self.writer, self.context)) as stream:
            for case, drafts, usage in stream:
                if drafts is None:
                    self.failed += 1
                    continue
                with self.project.write() as db:
                    replies.put_writing(db, self.run_id, case.example.id, self.writer.name, usage)
                    self.written += _store(
                        db, self.run_id, case, label_of[case.example.id], drafts, self.writer
                    )

    def on_conventions(self, cases: Sequence[Case]) -> None:
        index = LabelIndex(self.predictor.task, self.predictor.demonstrations)
        with self.project.read() as db:
            earlier = in_todays_names(db, notes.listed(db))
        reviewed = {note.mistake for note in earlier if _is_reviewed(note)}
        on_convention = defaultdict(list)
        for note in earlier:
            if not note.split and note.state != "stale":
                on_convention[note.convention].append(note)
        open_groups, usages = [], defaultdict[str, Usage](Usage)
        for group in group_mistakes(index, cases):
            # Where a reviewer has worked on a card, its new mistakes take its wording, and a rejection stands.
            if any(note.touched for note in on_convention[group.convention]):
                lead = lead_of(on_convention[group.convention])
                wording = NoteDraft(
                    None, lead.text, lead.origin, lead.diagnosis, lead.set_aside, lead.convention
                )
                members = () if lead.state == "rejected" else group.members
                self._store_group(
                    group, [replace(wording, mistake=each.mistake) for each in members], lead.writer
                )
            elif all(each.mistake in reviewed for each in group.members):
                self._store_group(group, [], self.writer.name)
            else:
                open_groups.append(group)
        with closing(write_conventions(index, open_groups, self.writer, self.context)) as stream:
            for group, drafts, usage in stream:
                if drafts is None:
                    self.failed += 1
                    continue
                # Usage is kept by example, so a group's goes to that of its first mistake.
                usages[first := group.members[0].case.example.id] += usage
                with self.project.write() as db:
                    replies.put_writing(db, self.run_id, first, self.writer.name, usages[first])
                self._store_group(group, drafts, self.writer.name)
                self.one_offs += 0 if drafts else len(group.members)
        mistakes, asked = (
            {each for case in cases for each in case.mistakes},
            {case.example.id for case in cases},
        )
        with self.project.write() as db:
            unreviewed = (note for note in in_todays_names(db, notes.listed(db)) if not note.touched)
            notes.retire(
                db, (n.id for n in unreviewed if n.example.id in asked and n.mistake not in mistakes)
            )

    def _store_group(self, group: Group, drafts: Sequence[NoteDraft], writer: str) -> None:
        """Gives each of the group's mistakes its draft as its only note, unless a reviewer has dealt with it."""
        draft_for = {draft.mistake: draft for draft in drafts}
        with self.project.write() as db:
            for case in {each.case.example.id: each.case for each in group.members}.values():
                earlier = in_todays_names(db, notes.listed(db, case.example.id))
                for mistake in dict.fromkeys(each.mistake for each in group.members if each.case is case):
                    draft, own = draft_for.get(mistake), [note for note in earlier if note.mistake == mistake]
                    wanted = draft and (draft.text, draft.convention, writer, case.label)
                    same = [
                        n
                        for n in own
                        if (n.text, n.convention, n.writer, n.label) == wanted and not n.touched
                    ]
                    is_reviewed = any(map(_is_reviewed, own))
                    notes.retire(db, (n.id for n in own if not n.touched and (is_reviewed or n not in same)))
                    if draft and not (same or is_reviewed):
                        notes.add(
                            db,
                            case.example.id,
                            self.run_id,
                            case.label,
                            case.prediction,
                            to_json(draft),
                            writer,
                        )
                        self.written.append(draft)


def _is_reviewed(note: Note) -> bool:
    """Returns whether a reviewer has dealt with a written note, so that its mistake needs no other."""
    return bool(note.mistake) and note.touched and note.state != "stale" and note.origin != "person"


def _is_up_to_date(case: Case, label: object, earlier: Sequence[Note], writer: ModelSettings) -> bool:
    """Returns whether the example has just the notes that asking this writer again would leave it with."""
    current = [
        note
        for note in earlier
        if _is_reviewed(note) or (note.label, note.writer, note.convention) == (label, writer.name, None)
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
