"""An upload's preview, and the choices that go with importing it."""

from collections.abc import Callable
from dataclasses import replace

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.widgets import safe
from pages.widgets.data.progress import progress_bar
from pages.widgets.data.read_options import chosen_options, option_controls
from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.evaluation import markup
from verbicl_core.formats import Reading
from verbicl_core.records import Example, Row, Split, TaskSpec
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.data.import_labels import OtherGold
from verbicl_core.workflow.data.importing import Imported, LabelUse, import_reading
from verbicl_core.workflow.data.previewing import Upload, read_upload
from verbicl_core.workflow.data.splitting import states_splits
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

ACCEPTED = "CSV, Excel, JSON, Parquet, CoNLL, plain lines, or another annotation tool's export."

_ROWS_SHOWN, _PROBLEMS_SHOWN, _REMARKS_SHOWN, _CHARACTERS_SHOWN = 5, 200, 10, 600
_USES: dict[LabelUse, tuple[str, str]] = {
    "gold": ("Hidden gold", "Revealed later, in place of typing."),
    "labels": ("Finished labels", "Shown to the model at once."),
}


def importer(file: UploadedFile, spec: TaskSpec, action: str) -> Callable[[Project], Imported] | None:
    """Once the button named `action` is pressed, returns the function that does the import."""
    key = f"read_{file.file_id}"
    preview, choices = st.columns([5, 2], gap="medium")
    with preview:
        controls, reading = st.container(), None
        with safe.showing_mistakes():
            reading = _read(file, spec, key)
        with controls:
            option_controls(key, reading)
        if reading is None:
            return None
        _preview(task_for(spec), reading)
    with choices, st.container(border=True, gap="xsmall"):
        labelled, has_splits = st.session_state["reading_facts"]
        st.markdown(
            f"**{counted(len(reading.rows), 'text')}**, {f'{labelled:,}' if labelled else 'none'} with a label"
        )
        split, share = _destination(has_splits, key)
        use: LabelUse = "gold"
        if labelled and split != "test":
            captions = [caption for _, caption in _USES.values()]
            use = st.radio(
                "Its labels are", list(_USES), format_func=lambda use: _USES[use][0], captions=captions
            )
        if labelled and (split == "test" or share):
            st.caption("Test labels are used for scoring alone.")
        bad = len(reading.problems)
        skip = bool(bad) and st.checkbox(f"Skip {counted(bad, 'bad row')}", key=f"{key}_skip_{bad}")
        differing = st.session_state.get(f"{key}_other_gold")
        if differing:
            safe.warning(f"Nothing was imported, because {counted(differing, 'text')} would get other gold.")
        replacing = bool(differing) and st.checkbox("Replace the gold, for good", key=f"{key}_replace")
        ready = bool(reading.rows) and (skip or not bad)
        if not st.button(action, type="primary", disabled=not ready, width="stretch"):
            return None

    def do_import(project: Project) -> Imported:
        with progress_bar() as progress:
            try:
                return import_reading(
                    project,
                    reading,
                    file.name,
                    split,
                    use,
                    skip_bad_rows=skip,
                    test_share=share,
                    replace_gold=replacing,
                    progress=progress,
                )
            except OtherGold as refusal:
                st.session_state[f"{key}_other_gold"] = refusal.count
                st.rerun()

    return do_import


def _read(file: UploadedFile, spec: TaskSpec, key: str) -> Reading:
    """Reads the file again only when something that it depends on has changed."""
    options, labels = chosen_options(key)
    asked = (key, spec, options, labels)
    if st.session_state.get("reading", (None,))[0] != asked:
        with st.spinner("Reading the file…"), progress_bar() as progress:
            try:
                reading = read_upload(
                    paths.home(), Upload(file.name, file.getvalue()), spec, options, labels, progress
                )
            except UserError as error:
                outcome: Reading | str = str(error)
            else:
                # A pass over a large file's rows is too slow to repeat at every click.
                outcome, labelled = reading, sum(row.label is not None for row in reading.rows)
                st.session_state["reading_facts"] = labelled, states_splits(reading.rows)
        st.session_state["reading"] = asked, outcome
    kept: Reading | str = st.session_state["reading"][1]
    if isinstance(kept, str):
        raise UserError(kept)
    return kept


def _destination(has_splits: bool, key: str) -> tuple[Split | None, float]:
    places: dict[Split | None, str] = {
        "pool": "The pool, to select from",
        "test": "The test set, to score on",
    }
    if has_splits:
        places = {None: "Where its split column says"} | places
    split = st.radio("Goes to", list(places), format_func=places.__getitem__)
    if split != "pool":
        return split, 0.0
    return split, st.slider("Set aside for testing", 0, 50, 0, 5, "%d%%", key=f"{key}_share") / 100


def _preview(task: Task, reading: Reading) -> None:
    if reading.problems:
        fix = "Mend the file, or skip what is listed." if reading.rows else "Check the task and the format."
        listed, rest = reading.problems[:_PROBLEMS_SHOWN], len(reading.problems) - _PROBLEMS_SHOWN
        lines = [
            f"{counted(len(reading.problems), 'row')} cannot be read. {fix}",
            *(f"{reading.unit.capitalize()} {each.line:,}: {each.cause}" for each in listed),
            *[f"and {rest:,} more"] * (rest > 0),
        ]
        with st.container(height=150 if len(listed) > 3 else "content", border=False):
            safe.error("\n".join(lines))
    if reading.remarks:
        safe.caption(" ".join(reading.remarks[:_REMARKS_SHOWN]))
    safe.rows((str(n), _shown(task, row), "") for n, row in enumerate(reading.rows[:_ROWS_SHOWN], 1))


def _shown(task: Task, row: Row) -> str:
    if len(row.text) > _CHARACTERS_SHOWN:
        label = row.label and task.clip(row.text, row.label, 0, _CHARACTERS_SHOWN)
        row = replace(row, text=f"{row.text[:_CHARACTERS_SHOWN]}…", label=label)
    return markup.labelled(task, Example("", row.text, row.context), row.label)
