"""What a reviewer can ask a model about a note: a better wording, a check of its own mistake, or a trial on others."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from uuid import uuid4

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.predictors.fit import estimate_fit, fit
from verbicl_core.predictors.icl.notes.checks import MOST_TRIED, Check, Trial, check_notes
from verbicl_core.predictors.icl.notes.drafts import NoteDraft
from verbicl_core.predictors.icl.notes.mistakes import Case, critic
from verbicl_core.predictors.icl.notes.per_convention import write_conventions
from verbicl_core.predictors.icl.notes.per_mistake import write_notes
from verbicl_core.records import Progress, silent, to_json
from verbicl_core.store import notes
from verbicl_core.tasks import Task
from verbicl_core.workflow.notes.cards import Card, group_behind, label_index, standing_mistake
from verbicl_core.workflow.notes.review import Note, card_of, get_note, list_cards, list_notes
from verbicl_core.workflow.notes.writer import writer_of
from verbicl_core.workflow.predict.forecasts import Forecast, estimate, forecast
from verbicl_core.workflow.predict.predictors import build_predictor, require_labels
from verbicl_core.workflow.predict.runs import ProjectFits, predictor_of_run
from verbicl_core.workflow.project import Project


def can_rewrite(task: Task, note: Note) -> bool:
    """Returns whether the writer has something to write about: a mistake that still stands, or its own critique."""
    return bool(standing_mistake(task, note)) if note.mistake else note.origin != "person"


def rewrite_note(
    project: Project,
    note_id: int,
    revision: str,
    wish: str = "",
    key: str = "",
    progress: Progress = silent,
    *,
    whole_card: bool = False,
) -> None:
    """Stores a new wording, which awaits a verdict. `revision` is the note's when the wording was asked for."""
    note = get_note(project, note_id)
    if any(event.key.partition(":")[0] == key for event in note.events):
        return
    covered = card_of(list_cards(project), note_id).covered_by("rewrite") if whole_card else [note]
    draft = _new_wording(project, note, covered, wish, progress)
    if draft is None or (draft.origin == "rule" and not draft.set_aside):
        raise UserError("The model wrote no usable note, so this one is unchanged. Ask in other words.")
    expected = {each.id: (each.revision, each.current_label) for each in covered}
    expected[note_id] = revision, note.current_label
    value, key = to_json(draft) | {"writer": writer_of(project).name, "wish": wish}, key or uuid4().hex
    with project.write() as db:
        latest = [notes.get(db, each) for each in expected]
        if any((each.revision, each.current_label) != expected[each.id] for each in latest):
            raise ConflictError(
                "This note was reviewed or relabelled meanwhile, so it was kept. "
                f"The rewrite was: {draft.set_aside or draft.text}"
            )
        keys = [f"{key}:{each.id}" if whole_card else key for each in latest]
        events = (
            each.event("rewrite", value, project.author, own) for each, own in zip(latest, keys, strict=True)
        )
        notes.add_events(db, [*events])


def _new_wording(
    project: Project, note: Note, covered: Sequence[Note], wish: str, progress: Progress
) -> NoteDraft | None:
    task, writer, context = project.task, writer_of(project), project.context(progress=progress)
    if not any(can_rewrite(task, each) for each in covered):
        raise UserError("This note has no mistake for the model to write about. Edit it instead.")
    with project.read() as db:
        index = label_index(db)
    if (group := group_behind(index, covered)) and group.members:
        [(_, drafts, _)] = write_conventions(index, [group], writer, context, note.text, wish)
    else:
        assert note.prediction
        label, mistakes = (note.current_label, (note.mistake,)) if note.mistake else (None, ())
        case = Case(note.example, note.prediction, label, mistakes, note.text, wish)
        [(_, drafts, _)] = write_notes(task, [case], writer, context)
    return drafts[0] if drafts else None


@dataclass(frozen=True)
class Checked:
    """What checking notes found. `failed` checks got no reply, and checking again retries them."""

    fixed: int
    not_fixed: int
    failed: int


def can_check(note: Note) -> bool:
    """Returns whether the note's question can be repeated. One in old label names would get an answer in them."""
    return note.prediction is not None and note.current_label is not None and not note.asked_in_old_names


def check_note(project: Project, note_id: int, progress: Progress = silent) -> bool:
    note = get_note(project, note_id)
    if note.asked_in_old_names:
        raise UserError("Labels were renamed after this note's prediction, so a check cannot repeat it.")
    if not can_check(note):
        raise UserError(
            "This note cannot be checked, since its text has no agreed label or was never predicted."
        )
    checked = _check(project, [note], progress)
    if checked.failed:
        raise UserError("The model gave no reply. Check the note again.")
    return bool(checked.fixed)


def check_all(project: Project, progress: Progress = silent) -> Checked:
    """Checks each note that is pending or in use and has no result yet. The counts cover earlier results too."""
    live = [
        note for note in list_notes(project) if (note.in_use or note.state == "pending") and can_check(note)
    ]
    new = _check(project, [note for note in live if note.fixes is None], progress)
    known = [note.fixes for note in live]
    return Checked(new.fixed + known.count(True), new.not_fixed + known.count(False), new.failed)


def _check(project: Project, wanted: Sequence[Note], progress: Progress) -> Checked:
    task, context = project.task, project.context(progress=progress)
    by_run: dict[int, list[tuple[Note, Check]]] = defaultdict(list)
    for note in wanted:
        assert note.run_id and note.prediction
        check = Check(
            note.example, note.current_label, note.prediction, standing_mistake(task, note), note.text
        )
        by_run[note.run_id].append((note, check))
    results: list[bool | None] = []
    progress("Checking notes", 0, len(wanted))
    for run_id, pairs in by_run.items():
        predictor, checks = predictor_of_run(project, run_id), [check for _, check in pairs]
        with closing(check_notes(predictor, checks, context)) as stream:
            for index, fixed, again in stream:
                note = pairs[index][0]
                if fixed is not None:
                    result = {"text": note.text, "fixes": fixed, "answer": to_json(again.answer)}
                    with project.write() as db:
                        notes.add_events(db, [note.event("check", result, project.author)])
                results.append(fixed)
                progress("Checking notes", len(results), len(wanted))
    return Checked(results.count(True), results.count(False), results.count(None))


@dataclass(frozen=True)
class Tried:
    """What trying cards did. `failed` ones lacked a reply, and trying again retries them."""

    tried: int
    failed: int


def untried(cards: Sequence[Card]) -> list[Card]:
    return [card for card in cards if not (card.effect or card.in_guidelines or card.state == "rejected")]


def forecast_trial(project: Project, cards: int) -> Forecast:
    """Forecasts the most that trying so many cards can take: each example with the note, and once without."""
    predictor = critic(require_labels(build_predictor(project)))
    labelled = len(predictor.demonstrations)
    asked = cards * min(MOST_TRIED, labelled - 1)
    calls = estimate(predictor, predictor.examples, asked + min(asked, labelled))
    return forecast(project, [*estimate_fit(predictor), *calls] if asked else [])


def try_notes(project: Project, note_id: int | None = None, progress: Progress = silent) -> Tried:
    """Finds what each card breaks and fixes on the other labelled examples. That ranks the cards, and filters none.

    It tries the card that `note_id` is on, or else every card that is not rejected and has no result yet.
    """
    cards = list_cards(project)
    wanted = untried(cards) if note_id is None else [card_of(cards, note_id)]
    if any(card.in_guidelines for card in wanted):
        raise UserError("This note is in the guidelines, so the model cannot be tried without it.")
    if not wanted:
        return Tried(0, 0)
    context, stage = project.context(progress=progress), "Trying notes on the other labels"
    plain = fit(
        critic(require_labels(build_predictor(project))), context, ProjectFits(project, keeps_priors=False)
    )
    trial, failed = Trial(plain, project.settings.recipe.notes, context), 0
    progress(stage, 0, len(wanted))
    for done, card in enumerate(wanted, 1):
        covered, hints = card.covered_by("try"), defaultdict(list)
        for note in covered:
            hints[note.example.id].append(note.hint)
        if effect := trial.effect(hints):
            result = {"text": card.text, "group": card.group, "effect": to_json(effect)}
            with project.write() as db:
                notes.add_events(db, [note.event("try", result, project.author) for note in covered])
        failed += effect is None
        progress(stage, done, len(wanted))
    if failed and note_id is not None:
        raise UserError("The model gave no reply. Try the note again.")
    return Tried(len(wanted) - failed, failed)
