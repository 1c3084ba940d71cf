"""What the review component is sent about the cards. Only a `picture` is HTML, and the script sets the rest as text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from verbicl_core.predictors.icl.notes.conventions import Member
from verbicl_core.predictors.icl.notes.evidence import Instance, LabelIndex, LabelledText, Span
from verbicl_core.predictors.icl.notes.statements import kind_of, title, without_count
from verbicl_core.records import Answer, Effect, Json, digest, from_json
from verbicl_core.reporting import markup
from verbicl_core.tasks import Task
from verbicl_core.workflow.notes.cards import Card, effect_sentence, group_behind, standing_mistake
from verbicl_core.workflow.notes.review import Note, NoteEvent
from verbicl_core.workflow.notes.review_jobs import can_check, can_rewrite

_LABELS_SENT = 20


def card_data(index: LabelIndex, cards: Sequence[Card]) -> dict[str, Json]:
    """Builds the notes with their cards' findings. Those on one prediction share its text and picture."""
    task, notes = index.task, [note for card in cards for note in card.notes]
    first = {_scene_key(note): note for note in notes}
    on_convention = defaultdict(list)
    for note in notes:
        on_convention[_convention_key(note)].append(note)
    groups = {key: group for key, own in on_convention.items() if (group := group_behind(index, own))}
    members = {each.mistake: each for group in groups.values() for each in group.members}
    return {
        "scenes": {key: {"text": n.example.text, "picture": _picture(task, n)} for key, n in first.items()},
        "conventions": {
            key: {
                "title": title(index, group.convention),
                "support": _side(group.evidence.support),
                "against": _side(group.evidence.against),
            }
            for key, group in groups.items()
        },
        "notes": [
            _note(task, note)
            | {
                "rank": rank,
                "excerpt": _mistake(index, note, members.get(note.mistake) if note.mistake else None),
                "marks": {"of": note.text, "all": [each.sentence for each in card.contradictions[note.id]]},
                "effect": note.effect and _effect(index, note, note.effect),
            }
            for rank, card in enumerate(cards)
            for note in card.notes
        ],
    }


def _convention_key(note: Note) -> str:
    """Returns the group that a note has, or would have if it had not been split off."""
    return replace(note, split=False).group if note.convention else ""


def _excerpt(text: LabelledText, span: Span | None, remark: str) -> dict[str, Json]:
    context = "".join(f"{name}: {value}. " for name, value in text.example.context.items())
    return {"example": text.example.id, "words": text.excerpt(span), "remark": context + remark}


def _side(instances: Sequence[Instance]) -> dict[str, Json]:
    shown = [_excerpt(each.text, each.span, each.label_in_words) for each in instances[:_LABELS_SENT]]
    return {"total": len(instances), "shown": shown}


def _mistake(index: LabelIndex, note: Note, member: Member | None) -> dict[str, Json] | None:
    if not (note.convention and note.mistake):
        return None
    if member:
        return _excerpt(index.texts[note.example.id], member.span, member.in_words(index.task))
    return _excerpt(LabelledText(index.task, note.example, note.label), None, "Its label has changed since.")


def _effect(index: LabelIndex, note: Note, effect: Effect) -> dict[str, Json]:
    changed = [
        _excerpt(index.texts[name], None, f"{verb} {count}")
        for verb, counts in (("Breaks", effect.broken), ("Fixes", effect.fixed))
        for name, count in counts.items()
        if name in index.texts
    ]
    counts = {"tried": effect.tried, "breaks": effect.breaks, "fixes": effect.fixes}
    return counts | {
        "of": note.text,
        "split": note.split,
        "sentence": effect_sentence(effect),
        "changed": changed,
    }


def _scene_key(note: Note) -> str:
    return f"{note.run_id}:{note.example.id}"


def _picture(task: Task, note: Note) -> str:
    if note.prediction is None or note.current_label is None:
        return markup.labelled(task, note.example, note.current_label)
    return markup.comparison(task, note.example, note.current_label, note.prediction.answer)


def _note(task: Task, note: Note) -> dict[str, Json]:
    mistake, relabelled = note.mistake, note.label != note.current_label
    kind = task.error_kinds[mistake.kind] if mistake else "Whole text"
    return {
        "id": note.id,
        "example": note.example.id,
        "scene": _scene_key(note),
        "convention": _convention_key(note),
        "kind": kind_of(note.convention) if note.convention else kind,
        "uncounted": {"of": note.text, "text": without_count(note.text)},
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
    if not task.many_items:
        return task.one_line(answer.label)
    items = [*task.items(answer.label), *answer.unaligned]
    return "; ".join(map(task.item_line, items)) or f"({task.empty_words})"
