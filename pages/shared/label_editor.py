"""The label editors: one for each task kind, inside a shared workbench."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import streamlit as st

from pages import frontend
from pages.shared.components import Component
from verbicl_core.records import Json
from verbicl_core.workflow.accounts import public_url
from verbicl_core.workflow.label import annotations, flags, gold, verdicts
from verbicl_core.workflow.label.annotations import Save
from verbicl_core.workflow.label.outbox import Action
from verbicl_core.workflow.label.queue import DEMONSTRATIONS, Batch, Entry, Queue, whole_queue
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class Editor:
    """A module of pages/frontend and its own styles. A `typed` one also gets completions and similar examples."""

    module: str
    styles: tuple[str, ...] = ()
    typed: bool = False


EDITORS = {
    "entities": Editor("label/editors/entities.js", ("label/spans/span_editor.css",)),
    "events": Editor("label/editors/events.js", ("label/spans/span_editor.css",)),
    "relations": Editor(
        "label/editors/relations.js", ("label/spans/span_editor.css", "label/editors/relations.css")
    ),
    "parse": Editor("label/editors/parse.js", ("label/editors/parse.css",), typed=True),
    "fields": Editor("label/editors/fields.js", ("label/spans/span_editor.css", "label/editors/fields.css")),
    "classify": Editor("label/editors/classify.js"),
    "multilabel": Editor("label/editors/multilabel.js", ("label/editors/multilabel.css",)),
}


def queue_editor(project: Project, queue: Queue) -> None:
    """Draws a whole batch: one text at a time, and the table of them all. The address can name a text to open."""
    batch, number = queue.batch, st.query_params.get("text")
    opens = next((entry.example.id for entry in queue.entries if str(entry.number) == number), None)
    _show(project, queue, f"label-{batch.id}", batch.purpose, partial(_apply, project, batch), opens=opens)


def suspects_editor(project: Project, queue: verdicts.SuspectQueue) -> None:
    """Draws the labels that a check doubts, where saving one is a verdict."""

    def apply(action: Action) -> None:
        match action["kind"]:
            case "save":
                verdicts.give_verdict(project, _save(project, action), queue.batch.split)
            case "take back":
                verdicts.take_back_verdict(project, action["id"], action["saveKey"], queue.batch.split)
            case "name":
                _apply(project, queue.batch, action)

    check = queue.check and queue.check.at
    key, exports = f"suspects-{queue.batch.id}", project.person.can("manage")
    _show(project, queue, key, "suspects", apply, check=check, canExport=exports)


def _show(
    project: Project, queue: Queue, key: str, purpose: str, apply: Callable[[Action], object], **more: object
) -> None:
    st.html(frontend.FOLDER / "label/page.css")
    component = _component(queue.task.spec.kind)
    view = component.view(project, key)
    data = _data(project, queue, queue.around(view.get("at"))) | {
        "view": view,
        "purpose": purpose,
        "toRead": flags.unread_count(project.person, (entry.flag for entry in queue.entries)),
        "automatic": sum(flags.is_automatic(entry.flag) for entry in queue.entries),
        "inATeam": public_url() is not None,
        "beyond": queue.beyond,
        "counts": {name: queue.count(name) for name in queue.filters},
        "waitingFilter": queue.waiting_filter,
        "columns": list(queue.columns.items()),
        "elsewhere": sum(entry.elsewhere for entry in queue.entries),
        "suggesting": project.granted("label").settings.suggestions,
        "secondsEach": queue.seconds_each,
        "table": queue.table(**view["table"]) if view.get("table") else None,
    }
    component.show(project, key, data | more, apply)


def single_editor(project: Project, example_id: str, key: str, batch: Batch = DEMONSTRATIONS) -> bool:
    """Draws the editor for one labelled example, and returns True once after each save."""
    save = partial(annotations.save_label, project, batch=batch, adjudicate=True)
    return embedded_editor(project, whole_queue(project, batch), example_id, key, save)


def embedded_editor(
    project: Project, queue: Queue, example_id: str, key: str, save: Callable[[Save], bool]
) -> bool:
    """Does as `single_editor` for an entry of any queue. `save` stores a label, and returns whether it was new."""

    def apply(action: Action) -> None:
        if action["kind"] != "save":
            _apply(project, queue.batch, action)
        elif save(_save(project, action)):
            st.session_state[f"{key}-saved"] = True

    if entry := queue.find(example_id):
        data = _data(project, queue, [entry]) | {"only": example_id}
        _component(queue.task.spec.kind).show(project, key, data, apply)
    return bool(st.session_state.pop(f"{key}-saved", False))


def _component(kind: str) -> Component:
    editor = EDITORS[kind]
    return Component(f"{kind}_editor", editor.module, ("label/workbench.css", *editor.styles))


def _data(project: Project, queue: Queue, entries: list[Entry]) -> dict[str, object]:
    task = queue.task
    data: dict[str, object] = {"spec": task.spec, "titles": dict(task.vocabularies), "entries": entries}
    data |= {"me": project.author, "reviews": project.person.can("review"), "markedWith": task.marked_with}
    data["renames"] = annotations.renames(project)
    if EDITORS[task.spec.kind].typed:
        data |= {"symbols": queue.symbols(), "similar": queue.most_similar(entries)}
    return data


def _save(project: Project, action: Action) -> Save:
    fields = (action.get(name) for name in ("label", "replaces", "seconds", "suggestion"))
    save = Save(action["key"], action["id"], *fields)
    return annotations.apply_missed_renames(project, save, action.get("names"))


def _apply(project: Project, batch: Batch, action: Action) -> bool:
    """Applies one action from the editor, and returns whether a new label was saved."""
    example_id: Json = action.get("id")
    match action["kind"]:
        case "save":
            save = _save(project, action)
            return annotations.save_label(project, save, batch, adjudicate=action.get("adjudicate", False))
        case "take back":
            annotations.undo_save(project, example_id, action["saveKey"], action["names"], batch)
        case "skip":
            annotations.skip(project, example_id, batch)
        case "put back":
            annotations.unskip(project, example_id, batch)
        case "flag":
            thread, seen = action.get("thread"), action.get("seen")
            flags.set_flag(
                project, action["key"], example_id, action["comment"], batch, thread=thread, seen=seen
            )
        case "clear automatic":
            flags.clear_automatic_flags(project, batch)
        case "reveal":
            gold.reveal(project, [example_id], batch)
        case "name":
            annotations.add_name(project, action["vocabulary"], action["name"])
    return False
