"""Components of our own, made of plain .js and .css files, each with an outbox (see outbox.js).

    cards = Component("note_cards", [HERE / "cards.js", HERE / "cards.css"])
    cards.show(project, "notes", {"notes": ...}, apply=lambda action: review(project, action))

The scripts are joined in order into one module, after the shared ones, and lose their relative imports.
`data` reaches the script with `scope` and `receipts` added. `apply` gets each new action before the
page is drawn again, and refuses it by raising a UserError.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import streamlit as st

from verbicl_core.records import Json, digest, to_json
from verbicl_core.workflow.label.receipts import Action, Receipts, settle
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.moving import first_file_name

_SHARED = [
    Path(__file__).with_name(name)
    for name in ("elements.js", "mounting.js", "connection.js", "outbox.js", "presses.js")
]
_RELATIVE_IMPORT = re.compile(r'^import [^;]+ from "\.[^"]+";\n', re.MULTILINE)


@dataclass(frozen=True)
class Component:
    name: str
    files: Sequence[Path]

    @cached_property
    def script(self) -> str:
        return _RELATIVE_IMPORT.sub("", _joined([*_SHARED, *self.files], ".js"))

    @cached_property
    def styles(self) -> str:
        return _joined(self.files, ".css")

    def view(self, project: Project, key: str) -> dict[str, Json]:
        """What the script last asked to see, with `setStateValue("view", {...})`. A restart empties it."""
        return st.session_state.get(_state_key(project, key), {}).get("view") or {}

    def show(
        self, project: Project, key: str, data: Mapping[str, object], apply: Callable[[Action], object]
    ) -> None:
        """Call it outside any fragment: after a restart, the server ignores a fragment's events."""
        state = _state_key(project, key)

        def receipts() -> Receipts:
            kept: Receipts = st.session_state.get(f"{state}-receipts", Receipts())
            return kept

        def deliver() -> None:
            if sent := st.session_state[state].get("outbox"):
                st.session_state[f"{state}-receipts"] = settle(sent["actions"], apply, receipts())

        mount = st.components.v2.component(self.name, js=self.script, css=self.styles or None)
        mount(
            key=state,
            data=to_json({**data, "scope": state, "receipts": receipts()}),
            on_outbox_change=deliver,
            on_view_change=lambda: None,
        )


def _state_key(project: Project, key: str) -> str:
    """Also names the browser's storage. The file's first name tells a project from its backup."""
    return digest([project.uid, first_file_name(project), project.author, key])


def _joined(files: Sequence[Path], suffix: str) -> str:
    return "\n".join(file.read_text(encoding="utf-8") for file in files if file.suffix == suffix)
