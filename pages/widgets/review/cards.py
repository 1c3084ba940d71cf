"""Notes as the review component wants them. Only a `picture` is HTML; the script sets all else as text."""

from collections.abc import Sequence

from verbicl_core.evaluation import markup
from verbicl_core.records import Answer, Json, digest, from_json
from verbicl_core.tasks import Task
from verbicl_core.workflow.notes.rechecking import can_check
from verbicl_core.workflow.notes.reviewing import Note, NoteEvent, standing_mistake
from verbicl_core.workflow.notes.rewriting import can_rewrite


def cards(task: Task, notes: Sequence[Note]) -> dict[str, Json]:
    """The notes on one prediction share a scene: the text, and its picture."""
    first = {_scene_key(note): note for note in notes}
    return {
        "scenes": {key: {"text": n.example.text, "picture": _picture(task, n)} for key, n in first.items()},
        "notes": [_card(task, note) for note in notes],
    }


def _scene_key(note: Note) -> str:
    return f"{note.run_id}:{note.example.id}"


def _picture(task: Task, note: Note) -> str:
    if note.prediction is None or note.current_label is None:
        return markup.labelled(task, note.example, note.current_label)
    return markup.comparison(task, note.example, note.current_label, note.prediction.answer)


def _card(task: Task, note: Note) -> dict[str, Json]:
    mistake, relabelled = note.mistake, note.label != note.current_label
    return {
        "id": note.id,
        "example": note.example.id,
        "scene": _scene_key(note),
        "kind": task.error_kinds[mistake.kind] if mistake else "Whole example",
        "what": task.describe(mistake) if mistake else "",
        "focus": {"gold": mistake.gold, "predicted": mistake.predicted} if mistake else None,
        "gone": bool(mistake and relabelled and not standing_mistake(task, note)),
        "first": note.first,
        "writer": note.writer,
        "at": note.at,
        "writtenOn": digest(note.label),
        "label": digest(note.current_label),
        "disputed": note.current_label is None,
        "earlierLabel": _in_words(task, Answer(note.label)) if relabelled else None,
        "canCheck": can_check(note),
        "oldNames": note.asked_in_old_names,
        "canRewrite": can_rewrite(task, note),
        "events": [_event(task, event) for event in note.events],
    }


def _event(task: Task, event: NoteEvent) -> dict[str, Json]:
    value = event.value
    if event.action == "check":
        answer = value["answer"] and from_json(Answer, value["answer"])
        value = value | {"answer": _in_words(task, answer) if answer else "(no valid answer)"}
    kept = {name: getattr(event, name) for name in ("key", "action", "author", "bulk", "at", "number")}
    return kept | {"value": value, "label": event.label_digest}


def _in_words(task: Task, answer: Answer) -> str:
    if not task.marks_text:
        return task.render(answer.label)
    items = [*task.items(answer.label), *answer.strays]
    return "; ".join(f"{item.type}: {item.text}" for item in items) or "(nothing marked)"
