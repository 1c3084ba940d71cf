"""Components of our own, each a module of pages/frontend with an outbox (see shared/outbox.js there).

    cards = Component("note_cards", "notes/cards.js", ["notes/cards.css"])
    cards.show(project, "notes", {"notes": ...}, apply=lambda action: review(project, action))

`data` reaches the script with `scope` and `receipts` added. `apply` gets each new action before the
page is drawn again, and refuses it by raising a UserError.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import streamlit as st

from pages import frontend
from pages.shared.session import turn
from verbicl_core.records import Json, digest, to_json
from verbicl_core.workflow.label.outbox import Action, Receipts, apply_actions
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import first_file_name


@dataclass
class _Inbox:
    """One outbox's receipts, which an overtaken run can still update, as it cannot the session's state."""

    receipts: Receipts = field(default_factory=Receipts)


@dataclass(frozen=True)
class Component:
    name: str
    module: str
    styles: Sequence[str]

    def view(self, project: Project, key: str) -> dict[str, Json]:
        """Returns what the script last asked to see, with `setStateValue("view", {...})`. A restart empties it."""
        return st.session_state.get(_state_key(project, key), {}).get("view") or {}

    def show(
        self, project: Project, key: str, data: Mapping[str, object], apply: Callable[[Action], object]
    ) -> None:
        """Mounts the component.

        Call it outside any fragment: after a restart, the server ignores a fragment's events.
        """
        state = _state_key(project, key)
        inbox: _Inbox = st.session_state.setdefault(f"{state}-inbox", _Inbox())

        def deliver() -> None:
            with turn():
                # Reading the state stops a run that was overtaken as it waited, so its older actions are not applied.
                if sent := st.session_state[state].get("outbox"):
                    inbox.receipts = apply_actions(sent["actions"], apply, inbox.receipts)

        mount = st.components.v2.component(
            self.name, js=frontend.loader(self.module), css=frontend.read(*self.styles)
        )
        mount(
            key=state,
            data=to_json({**data, "scope": state, "receipts": inbox.receipts}),
            on_outbox_change=deliver,
            on_view_change=lambda: None,
        )


def _state_key(project: Project, key: str) -> str:
    """Returns the key of the state and of the browser's storage.

    The file's first name tells a project from its backup.
    """
    return digest([project.uid, first_file_name(project), project.author, key])
