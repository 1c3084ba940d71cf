"""Notes: what a reviewer does with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, get_args
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.predictors.icl.notes.drafts import NoteDraft
from verbicl_core.predictors.icl.notes.evidence import LabelIndex
from verbicl_core.predictors.icl.notes.statements import quotes_in, without_count
from verbicl_core.predictors.icl.prompt import one_line
from verbicl_core.records import Effect, Json, digest, from_json, to_json
from verbicl_core.store import assignments, batches, jobs, labels, notes, runs
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.jobs import Job
from verbicl_core.store.notes import Note as Note
from verbicl_core.store.notes import NoteEvent as NoteEvent
from verbicl_core.workflow.notes.cards import (
    Card,
    cards_of,
    effect_sentence,
    guideline_for,
    label_index,
    standing_mistake,
)
from verbicl_core.workflow.notes.renames import in_todays_names
from verbicl_core.workflow.notes.writer import last_run
from verbicl_core.workflow.project import Project, read_settings, write_settings

ReviewAction = Literal["accept", "edit", "reject", "promote", "split", "grade", "undo"]

LONGEST_NOTE = 2_000
GRADES = {
    "concrete": "A specific rule that can be acted on",
    "general": "A sound, broader guideline",
    "misdiagnosed": "Wrong about what the mistake was",
    "vague": "Too broad to act on",
}


@dataclass(frozen=True)
class Seen:
    """What the reviewer had before them: the note's wording and state, and the digest of its label."""

    text: str
    state: str
    label: str


@dataclass(frozen=True)
class Review:
    """A reviewer's action. `value` is the text to edit or promote, a grade, or the key of the event to undo.

    No grade takes the grade off. Promoting accepts the wording, and adds it to the guidelines. The reviews of one card
    or one bulk action have keys that differ only after a colon, and are undone together.
    """

    note_id: int
    action: ReviewAction
    value: str | None = None
    seen: Seen | None = None
    bulk: bool = False
    key: str = field(default_factory=lambda: uuid4().hex)


def list_notes(project: Project) -> list[Note]:
    """Returns the notes, without those on a shared example that this person has yet to label."""
    with project.read("review") as db:
        return in_todays_names(db, _open_to(project, db))


def _open_to(project: Project, db: Database, *, retired: bool = False) -> list[Note]:
    hidden = assignments.blind_texts(db, project.author)
    listed = notes.listed(db, retired=retired)
    if not hidden:
        return listed
    picked = (pick.example for pick in batches.picks(db, DEMONSTRATIONS))
    texts = [each.text.casefold() for each in picked if each.fingerprint in hidden]

    def gives_away(note: Note) -> bool:
        """A convention's wording draws on other examples than its own, and may quote their answers."""
        return bool(note.convention) and any(
            words in text for words in quotes_in(note.text) for text in texts
        )

    return [note for note in listed if note.example.fingerprint not in hidden and not gives_away(note)]


def list_cards(project: Project) -> list[Card]:
    """Returns the notes as cards, one for each convention, those that help most first."""
    with project.read("review") as db:
        return _cards(project, db)


def labels_seen(project: Project) -> LabelIndex:
    """Returns the labels that this person may see as evidence."""
    with project.read("review") as db:
        return label_index(db, assignments.blind_texts(db, project.author))


def _cards(project: Project, db: Database) -> list[Card]:
    index = label_index(db, assignments.blind_texts(db, project.author))
    return cards_of(index, in_todays_names(db, _open_to(project, db)))


def card_of(cards: Sequence[Card], note_id: int) -> Card:
    found = next((card for card in cards if any(note.id == note_id for note in card.notes)), None)
    if found is None:
        raise UserError(f"There is no note {note_id}. `verbicl review` lists the notes with their ids.")
    return found


def review_card(project: Project, note_id: int, action: ReviewAction, text: str | None = None) -> int:
    """Acts on the whole card that a note is on, and returns how many notes that took.

    `action` is "accept", "reject", "edit", "split" or "promote". `text` is the new wording, which is optional when
    promoting. Raises UserError if there is no such note or action.
    """
    reviews = reviews_of(card_of(list_cards(project), note_id), action, text)
    apply_reviews(project, reviews)
    return len(reviews)


def reviews_of(card: Card, action: ReviewAction, text: str | None = None) -> list[Review]:
    key, value = uuid4().hex, without_count(card.text) if action == "promote" and text is None else text
    return [Review(note.id, action, value, key=f"{key}:{note.id}") for note in card.covered_by(action)]


def get_note(project: Project, note_id: int) -> Note:
    with project.read("review") as db:
        return in_todays_names(db, [notes.get(db, note_id)])[0]


def note_jobs(project: Project) -> dict[int, Job]:
    """Returns the latest check, trial or rewrite of each note that has had one lately."""
    with project.read("review") as db:
        recent = [job for kind in ("check", "rewrite", "try_note") for job in jobs.latest(db, kind, 50)]
    return {job.arguments["note_id"]: job for job in sorted(recent, key=lambda job: job.id)}


def apply_reviews(project: Project, reviews: Sequence[Review]) -> None:
    """Applies the reviews in order. Sending one twice does nothing, and bad input stores none of them.

    A review of something that has changed since it was seen is left out. The rest are stored, and then
    a ConflictError says so.
    """
    conflicts = []
    with project.write("review") as db:
        for each in reviews:
            if notes.has_event(db, each.key):
                continue
            note, value = notes.get(db, each.note_id), _checked_value(each)
            if conflict := _conflict(note, each):
                conflicts.append(conflict)
            else:
                _follow_in_guidelines(project, db, note, each.action, value)
                notes.add_events(db, [note.event(each.action, value, project.author, each.key, each.bulk)])
    if len(conflicts) > 1:
        raise ConflictError(f"{len(conflicts):,} notes had changed elsewhere, and were left as they are.")
    if conflicts:
        raise ConflictError(conflicts[0])


def _follow_in_guidelines(project: Project, db: Database, note: Note, action: str, value: str | None) -> None:
    """Adds a promoted wording to the guidelines, or takes it out again when the promotion is undone."""
    undone = [e.value for e in note.events if action == "undo" and (e.key, e.action) == (value, "promote")]
    if action != "promote" and not undone:
        return
    project.person.require("manage")
    settings, line = read_settings(db), guideline_for(undone[0] if undone else value or "")
    lines = settings.spec.guidelines.splitlines()
    lines = [each for each in lines if each != line] if undone else lines + [line] * (line not in lines)
    spec = replace(settings.spec, guidelines="\n".join(lines).strip())
    write_settings(db, replace(settings, spec=spec))


def _checked_value(each: Review) -> str | None:
    if each.action not in get_args(ReviewAction):
        raise UserError(
            f'There is no action "{each.action}". Choose from {", ".join(get_args(ReviewAction))}.'
        )
    if each.action == "grade" and each.value not in (None, *GRADES):
        raise UserError(f'There is no grade "{each.value}". Choose from {", ".join(GRADES)}.')
    return _checked_text(each.value or "") if each.action in ("edit", "promote") else each.value


def _checked_text(text: str) -> str:
    if not (text := one_line(text)):
        raise UserError("A note cannot be empty. Reject it instead.")
    if len(text) > LONGEST_NOTE:
        raise UserError(f"A note holds at most {LONGEST_NOTE:,} characters. Shorten it.")
    return text


def _conflict(note: Note, each: Review) -> str:
    if each.action == "undo":
        # Undoing an earlier step would leave a later verdict standing on other wording.
        grades = [event.key for event in note.active_events if event.action == "grade"]
        splits = [event.key for event in note.active_events if event.action == "split"]
        possible = each.value and each.value in (note.revision, *grades[-1:], *splits)
        return "" if possible else f"Note {note.id} has changed since, so that step was not undone."
    if each.seen is None:
        return ""
    if each.seen.text != note.text:
        return f"Note {note.id} was reworded meanwhile, so your change was not saved. Read it again."
    if each.seen.label != digest(note.current_label):
        return f"The label for note {note.id} changed meanwhile, so your change was not saved. Read it again."
    if each.bulk and each.seen.state != note.state:
        return f"Note {note.id} had been reviewed elsewhere, and was left as it is."
    return ""


def accept_all(project: Project) -> int:
    """Accepts the pending notes, except on cards that are marked as contradicting something. Returns how many."""
    key = uuid4().hex
    with project.write("review") as db:
        unmarked = (card for card in _cards(project, db) if not card.marked)
        pending = [note for card in unmarked for note in card.notes if note.state == "pending"]
        events = [note.event("accept", None, project.author, f"{key}:{note.id}", True) for note in pending]
        notes.add_events(db, events)
    return len(pending)


def add_note(
    project: Project,
    example_id: str,
    text: str,
    *,
    beside: int | None = None,
    seen_label: str | None = None,
    key: str | None = None,
) -> bool:
    """Adds a reviewer's own note, accepted at once, on a labelled example or on the mistake of the note `beside`.

    Returns False if a note with this key was there already.
    """
    text, key, task, run = _checked_text(text), key or uuid4().hex, project.task, last_run(project)
    with project.write("review") as db:
        if notes.has_event(db, key):
            return False
        labelled = labels.current(db, DEMONSTRATIONS, example_id).get(example_id)
        if labelled is None:
            raise UserError(f'Text "{example_id}" has no agreed label for a note to go with. Label it first.')
        if seen_label not in (None, digest(labelled.label)):
            raise ConflictError("The label changed meanwhile, so your note was not saved. Read it again.")
        if beside is not None:
            other = notes.get(db, beside)
            run_id, prediction, mistake = other.run_id, other.prediction, standing_mistake(task, other)
        else:
            asked = (each for _, each in runs.predictions(db, run.id)) if run else ()
            prediction = next((p for p in asked if p.example_id == example_id and p.status != "failed"), None)
            run_id, mistake = run.id if run and prediction else None, None
        draft = to_json(NoteDraft(mistake, text, "person"))
        note_id = notes.add(db, example_id, run_id, labelled.label, prediction, draft, project.author)
        notes.add_events(db, [notes.get(db, note_id).event("write", None, project.author, key)])
    return True


def note_records(project: Project) -> list[dict[str, Json]]:
    """Returns a flat record for each note. `text` is the example's, and `history` lists its events on one line."""
    card_with = {note.id: card for card in list_cards(project) for note in card.notes}
    return [
        {
            "id": note.id,
            "example_id": note.example.id,
            "text": note.example.text,
            "kind": note.mistake.kind if note.mistake else None,
            "note": note.text,
            "original": note.original,
            "state": note.state,
            "origin": note.origin,
            "writer": note.writer,
            "grade": note.grade,
            "fixes": note.fixes,
            "group": note.group,
            "convention": card_with[note.id].convention or None,
            "contradicts": ", ".join(each.source for each in card_with[note.id].contradictions[note.id])
            or None,
            "others_tried": note.effect and note.effect.tried,
            "others_broken": note.effect and note.effect.breaks,
            "others_fixed": note.effect and note.effect.fixes,
            "history": "; ".join(
                f"{step['at']} {step['author']} {step['action']}{' (bulk)' if step['bulk'] else ''}"
                + (f": {step['detail']}" if step["detail"] else "")
                for step in _history(note)
            ),
        }
        for note in list_notes(project)
        if note.id in card_with
    ]


def note_history_records(project: Project) -> list[dict[str, Json]]:
    """Returns a flat record for each event of each note, including notes that were replaced."""
    with project.read("review") as db:
        return [step for note in _open_to(project, db, retired=True) for step in _history(note)]


def _history(note: Note) -> list[dict[str, Json]]:
    actions = {event.key: event.action for event in note.events}
    undone = {event.value for event in note.events if event.action == "undo"}
    # A person's note begins with its own event; a model's has none.
    written = NoteEvent(note.id, "write", None, "", note.writer, at=note.at)
    events = note.events if "write" in actions.values() else (written, *note.events)

    def detail(event: NoteEvent) -> str:
        match event.action:
            case "write":
                return note.original
            case "rewrite":
                return str(event.value["text"])
            case "check":
                return "fixed" if event.value["fixes"] else "not fixed"
            case "try":
                return effect_sentence(from_json(Effect, event.value["effect"]))
            case "undo":
                return actions[event.value]
        return event.value or ""

    return [
        {
            "note_id": note.id,
            "example_id": note.example.id,
            "at": event.at,
            "author": event.author,
            "action": event.action,
            "detail": detail(event),
            "bulk": event.bulk,
            "undone": event.key in undone,
        }
        for event in events
    ]
