"""The importer: an upload's preview, and the controls for how it is read."""

import re
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.shared import layout, safe
from pages.shared.import_progress import progress_bar
from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.formats import FORMATS, ReadOptions, ReadResult
from verbicl_core.formats.documents import is_document
from verbicl_core.records import Example, Progress, Row, Split, TaskSpec, digest
from verbicl_core.reporting import markup
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.data import imports
from verbicl_core.workflow.data.import_labels import GoldConflict, LabelConflict
from verbicl_core.workflow.data.reimport import is_export
from verbicl_core.workflow.data.splits import stated_split, states_splits
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

_ASKED_FOR = "Choose a CSV or Excel file with one text in each row."
_ALSO_READ = (
    "JSON, Parquet, CoNLL, plain lines and other labelling tools' exports work too. So do any number of "
    "PDF, Word, HTML, Markdown and text documents, loose or in a zip."
)

_ROWS_SHOWN, _PROBLEMS_SHOWN, _CHARACTERS_SHOWN = 5, 200, 600
_USES: dict[imports.LabelUse, tuple[str, str]] = {
    "labels": ("Finished labels", "The model learns from them."),
    "gold": ("Hidden gold", "Known answers, kept from the model, for trying the app without typing."),
}
_CONFLICT_CHOICES = {False: "Keep the project's labels", True: "Take the file's labels"}
_DELIMITERS = {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar"}
_HEADERS = {True: "Names the columns", False: "Is a text"}
_UNITS = {"code_points": "Code points", "utf16": "UTF-16 units"}
_ENCODINGS = ("utf-8", "utf-16", "cp1252", "latin-1", "mac-roman", "cp1251", "shift_jis", "gb18030")
_NO_COLUMN = {"": "(none)"}
_COLUMNS = ("text_column", "label_column", "id_column", "context_columns", "label_columns")
_LAYOUT = ("format", "header", "delimiter", "sheet", "encoding", "offset_unit", "annotator", "blank_is_none")
_TABLES = ("csv", "tsv", "xlsx")
_WITH_OFFSETS = (*_TABLES, "parquet", "jsonl", "doccano", "label-studio", "prodigy", "spacy", "brat")
_SHOWN_BY_CONTROLS = re.compile(r"Columns read|No labels were read|Line 1 was read as the header")


@dataclass(frozen=True)
class Uploaded:
    """What an uploader holds: one file, or several that are read together as a folder."""

    files: list[UploadedFile]

    @property
    def file_id(self) -> str:
        return self.files[0].file_id if len(self.files) == 1 else digest([f.file_id for f in self.files])

    @property
    def name(self) -> str:
        first, *others = self.files
        return f"{first.name} and {counted(len(others), 'other file')}" if others else first.name

    def upload(self) -> imports.Upload:
        uploads = [imports.Upload(file.name, file.getvalue()) for file in self.files]
        return imports.bundled(uploads) if uploads[1:] else uploads[0]


def uploader(key: str, hides_label: bool = False) -> Uploaded | None:
    files = st.file_uploader(
        _ASKED_FOR,
        help=_ALSO_READ,
        accept_multiple_files=True,
        key=key,
        label_visibility="collapsed" if hides_label else "visible",
    )
    # A data file that comes again has been mended, whereas documents from two folders may share a name.
    latest = {file.file_id if is_document(file.name) else file.name: file for file in files}
    return Uploaded(list(latest.values())) if files else None


@dataclass(frozen=True)
class PendingImport:
    """An upload as the controls have it now. The caller adds its own fields to the `card`, and then its `button`.

    If it `has_labels` for the pool, `use` says what they are. `run` imports it, once no `obstacle` is left.
    """

    card: DeltaGenerator
    obstacle: str
    label_columns: tuple[str, ...]
    use: imports.LabelUse | None
    has_labels: bool
    run: Callable[[Project, Progress], imports.ImportResult]

    def button(self, label: str, then: str = "") -> bool:
        """Draws the button in the card. Below it goes what is still needed, or else what happens `then`."""
        with self.card:
            pressed = st.button(label, type="primary", disabled=bool(self.obstacle), width="stretch")
            safe.caption(self.obstacle or then)
        return pressed


def importer(file: Uploaded, spec: TaskSpec, has_texts: bool = False) -> PendingImport | None:
    """Draws the preview and its choices. Returns None if the file cannot be read as they stand."""
    state, key = st.session_state, f"read_{file.file_id}"
    preview, choices = st.columns([5, 3], gap="medium")
    with preview:
        controls, reading = st.container(), None
        with st.container(), safe.showing_mistakes():
            reading = _read(file, spec, key)
        with controls:
            advanced = _option_controls(key, reading, task_for(spec))
        if reading is None:
            return None
        questions = st.container()
        _preview(task_for(spec), reading, advanced)
    with (card := choices.container(border=True, gap="small")):
        labelled, has_splits, for_pool = state["reading_facts"]
        st.markdown(
            f"**{counted(len(reading.rows), 'text')}**, {f'{labelled:,}' if labelled else 'none'} with a label"
        )
        with st.container() if has_texts or has_splits else advanced:
            split = _ask_split(has_splits, key)
        is_for_pool = labelled and (split == "pool" or (split is None and for_pool))
        use = _ask_label_use(key, has_texts and is_export(reading.rows)) if is_for_pool else None
        with st.container() if labelled else advanced:
            share = _ask_share(key) if split == "pool" else 0.0
        with advanced:
            repeats = bool(has_texts and reading.options.id_column) and st.checkbox(
                "Add a text again if the project has it under another id", key=f"{key}_repeats"
            )
        bad = 0 if _only_lack_text(reading) else len(reading.problems)
        skip = not bad or st.checkbox(f"Skip {counted(bad, 'bad row')}", key=f"{key}_skip_{bad}")
    # An answer holds only for the import that raised the question.
    if state.get("import_choices") != (chosen := (key, reading.options, split, share, use, repeats)):
        state.update(import_choices=chosen, gold_conflict=None, label_conflict=None)
    with questions:
        replace_gold, replace_labels, is_answered = _ask_about_conflicts()

    def run(project: Project, progress: Progress) -> imports.ImportResult:
        # The preview has just said how the file is read, so the outcome tells only what became of its rows.
        result = imports.import_reading(
            project,
            reading if reading.options.format == "documents" else replace(reading, remarks=[]),
            file.name,
            split,
            use or "gold",
            skip,
            test_share=share,
            replace_gold=replace_gold,
            replace_labels=replace_labels,
            keep_repeats=repeats,
            progress=progress,
        )
        return replace(result, skipped=bad)

    obstacle = ""
    if not reading.rows:
        obstacle = "No row can be read."
    elif is_for_pool and not use:
        obstacle = "First say what the labels are."
    elif not skip:
        obstacle = "First mend the file, or skip its bad rows."
    elif not is_answered:
        obstacle = "First answer the question beside this."
    return PendingImport(card, obstacle, reading.options.label_columns or (), use, bool(is_for_pool), run)


def outcome_of(finished: Future[imports.ImportResult]) -> tuple[str, str] | None:
    """Returns the tone and words to show, or None where the import stopped at a question for `importer` to ask."""
    try:
        return "success", finished.result().report
    except GoldConflict as stop:
        st.session_state["gold_conflict"] = stop.count
    except LabelConflict as stop:
        st.session_state["label_conflict"] = stop.count, stop.differences
    except UserError as refusal:
        return "error", str(refusal)
    return None


def _ask_label_use(key: str, is_reimport: bool) -> imports.LabelUse | None:
    """Asks what the labels are for. Only an export has a default, since gold would hide finished work."""
    return st.radio(
        "What are the labels in this file?",
        list(_USES),
        0 if is_reimport else None,
        lambda use: _USES[use][0],
        captions=[caption for _, caption in _USES.values()],
        key=f"{key}_use",
    )


def _ask_about_conflicts() -> tuple[bool, bool | None, bool]:
    """Asks what the last try stopped at. Returns whether to replace gold and labels, and whether all is answered."""
    gold, labels = st.session_state["gold_conflict"], st.session_state["label_conflict"]
    replace_gold, replace_labels = False, None
    if labels:
        count, differences = labels
        cause = f"Nothing is imported yet. The file has different labels for {counted(count, 'text')}"
        safe.warning("\n".join([f"{cause}, and the project's may be newer.", *differences]))
        replace_labels = st.radio(
            "Where they differ", list(_CONFLICT_CHOICES), None, _CONFLICT_CHOICES.__getitem__, horizontal=True
        )
    if gold:
        safe.warning(f"Nothing is imported yet. The file would change the gold of {counted(gold, 'text')}.")
        replace_gold = st.checkbox("Replace the gold")
    is_answered = (replace_gold or not gold) and (replace_labels is not None or not labels)
    return replace_gold, replace_labels, is_answered


def _read(file: Uploaded, spec: TaskSpec, key: str) -> ReadResult:
    """Reads the file again only when something that it depends on has changed."""
    options, labels = _chosen_options(key)
    asked = (key, spec, options, labels)
    if st.session_state.get("reading", (None,))[0] != asked:
        with st.spinner("Reading the file…"), progress_bar() as progress:
            try:
                reading = imports.read_upload(paths.home(), file.upload(), spec, options, labels, progress)
            except UserError as error:
                outcome: ReadResult | str = str(error)
            else:
                # A pass over a large file's rows is too slow to repeat at every click.
                outcome, labelled = reading, sum(row.label is not None for row in reading.rows)
                for_pool = any(row.label is not None and stated_split(row) != "test" for row in reading.rows)
                st.session_state["reading_facts"] = labelled, states_splits(reading.rows), for_pool
        st.session_state["reading"] = asked, outcome
    kept: ReadResult | str = st.session_state["reading"][1]
    if isinstance(kept, str):
        raise UserError(kept)
    return kept


def _ask_split(has_splits: bool, key: str) -> Split | None:
    places: dict[Split | None, str] = {None: "Where its split column says"} if has_splits else {}
    places |= {"pool": "The pool, to be labelled", "test": "The test set, to score the model on"}
    return st.radio(
        "Where do its texts go?",
        list(places),
        format_func=places.__getitem__,
        key=f"{key}_split_{has_splits}",
    )


def _ask_share(key: str) -> float:
    why = "The model never learns from these texts, so they give it a fair score."
    return st.slider("Set aside as a test set", 0, 50, 0, 5, "%d%%", key=f"{key}_share", help=why) / 100


def _only_lack_text(reading: ReadResult) -> bool:
    """Returns whether the bad rows are merely blank, as a survey's often are, and so need no decision."""
    return bool(reading.rows) and 0 < len(reading.problems) == len(reading.without_text)


def _preview(task: Task, reading: ReadResult, advanced: DeltaGenerator) -> None:
    if _only_lack_text(reading):
        blank = counted(len(reading.problems), "row")
        safe.caption(f"The text is blank in {blank}. Such rows stay in your labelled file, with no label.")
    elif reading.problems:
        fix = "Mend the file, or skip these rows." if reading.rows else "Check the task and the columns."
        listed, rest = reading.problems[:_PROBLEMS_SHOWN], len(reading.problems) - _PROBLEMS_SHOWN
        lines = [
            f"{counted(len(reading.problems), 'row')} cannot be read. {fix}",
            *(f"{reading.unit.capitalize()} {each.line:,}: {each.cause}" for each in listed),
        ]
        if rest > 0:
            lines.append(f"and {rest:,} more")
        with st.container(height=150 if len(listed) > 3 else "content", border=False):
            safe.error("\n".join(lines))
    if reading.remarks and reading.options.format == "documents":  # These name the files that are left out.
        with st.container(height=150 if len(reading.remarks) > 4 else "content", border=False):
            safe.warning("\n".join(reading.remarks))
    elif reading.remarks:
        # The controls above show which columns are read, so that is said again only on request.
        for remark in reading.remarks:
            with advanced if _SHOWN_BY_CONTROLS.match(remark) else st.container():
                safe.caption(remark)
    shown = enumerate(reading.rows[:_ROWS_SHOWN], 1)
    is_named = reading.options.format == "documents"
    safe.rows((str(n), _row_html(task, row), (row.id or "")[-40:] if is_named else "") for n, row in shown)


def _row_html(task: Task, row: Row) -> str:
    if len(row.text) > _CHARACTERS_SHOWN:
        label = row.label and task.clip(row.text, row.label, 0, _CHARACTERS_SHOWN)
        row = replace(row, text=f"{row.text[:_CHARACTERS_SHOWN]}…", label=label)
    return markup.labelled(task, Example("", row.text, row.context), row.label)


def _chosen_options(key: str) -> tuple[ReadOptions, imports.Upload | None]:
    """Returns what the controls hold, and any file of labels. The upload is read before they are drawn."""
    state = st.session_state
    chosen: dict[str, Any] = {name: state.get(f"{key}_{name}") for name in (*_COLUMNS, *_LAYOUT)}
    context, labels = chosen["context_columns"], state.get(f"{key}_labels_file")
    chosen["context_columns"] = tuple(filter(None, context)) if context else None
    chosen["label_columns"] = tuple(chosen["label_columns"] or ()) or None
    chosen |= {name: chosen[name] or None for name in ("sheet", "annotator", "blank_is_none")}
    options = ReadOptions(label_names=imports.numbered_names(state.get(f"{key}_label_names", "")), **chosen)
    return options, imports.Upload(labels.name, labels.getvalue()) if labels else None


def _option_controls(key: str, reading: ReadResult | None, task: Task) -> DeltaGenerator:
    """Draws the controls for how the upload is read, and returns the place for the rarer ones.

    Each one that is left empty is recognised.
    """
    state, found = st.session_state, reading.options if reading else ReadOptions()
    if reading:
        state[f"{key}_columns"] = reading.columns
    columns = {name: name for name in state.get(f"{key}_columns", [])}

    def forget_columns() -> None:
        for name in (*_COLUMNS, "columns"):
            state.pop(f"{key}_{name}", None)

    def choose(label: str, name: str, titles: dict[Any, str], as_found: dict[str, str] | None = None) -> None:
        guess = getattr(found, name)
        st.selectbox(
            label,
            list(titles),
            index=None,
            format_func=titles.__getitem__,
            key=f"{key}_{name}",
            placeholder="Automatic" if guess is None else (titles | (as_found or {})).get(guess, guess),
            on_change=None if name in _COLUMNS else forget_columns,
            # A file that could not be read has no columns to list.
            accept_new_options=name in _COLUMNS and not columns,
        )

    def choose_several(label: str) -> None:
        now = ", ".join(found.label_columns or ()) or "(none)"
        st.multiselect(label, list(columns), key=f"{key}_label_columns", placeholder=now)

    def applies(name: str, *formats: str) -> bool:
        return reading is None or found.format in formats or state.get(f"{key}_{name}") not in (None, "")

    with st.container(horizontal=True, key="recognised"):
        choose("Text column", "text_column", columns)
        spread = {"": "(several columns)"} if found.label_columns else {}
        choose("Label column", "label_column", _NO_COLUMN | columns, spread)
    if task.has_schema:
        choose_several("Columns that are fields")

    advanced = layout.advanced()
    with advanced, st.container(key="recognised_more"):
        with st.container(horizontal=True):
            choose("Format", "format", {name: each.title for name, each in FORMATS.items()})
            choose("Id column", "id_column", _NO_COLUMN | columns)
            st.multiselect(
                "Context columns",
                list(_NO_COLUMN | columns),
                format_func=(_NO_COLUMN | columns).__getitem__,
                key=f"{key}_context_columns",
                placeholder=", ".join(found.context_columns or ()) or "(none)",
                help="People and the model see these beside each text.",
            )
        if task.shape == "classes":
            choose_several("A column for each class")
        elif task.column_names and not task.has_schema:
            choose_several("Label columns, if a label fills several")
        if task.shape == "classes" and found.format in (None, *_TABLES, "jsonl", "parquet"):
            st.checkbox(
                "Blank means no classes",
                key=f"{key}_blank_is_none",
                help="Otherwise a row with a blank label counts as not labelled yet.",
            )
        with st.container(horizontal=True):
            if applies("header", *_TABLES):
                choose("First row", "header", _HEADERS)
            if applies("delimiter", "csv", "tsv"):
                choose("Separator", "delimiter", _DELIMITERS)
            if found.format not in ("xlsx", "parquet"):
                choose("Encoding", "encoding", {name: name for name in _ENCODINGS})
            if applies("sheet", "xlsx"):
                st.text_input("Sheet", key=f"{key}_sheet", placeholder=found.sheet, on_change=forget_columns)
        with st.container(horizontal=True):
            st.text_input(
                "Names for numbered labels", key=f"{key}_label_names", placeholder="0=negative, 1=positive"
            )
            # Label Studio's CSV is read as any other, but can hold annotators who disagree.
            if applies("annotator", "label-studio", "prodigy", "doccano") or (reading and reading.problems):
                st.text_input(
                    "Only this annotator", key=f"{key}_annotator", placeholder="All, where they agree"
                )
            if task.marks_text and applies("offset_unit", *_WITH_OFFSETS):
                choose("Span offsets count", "offset_unit", _UNITS)
        if applies("labels_file", "lines", "tsv", "csv"):
            st.file_uploader(
                "A second file, with a label for each line of this one",
                key=f"{key}_labels_file",
                on_change=forget_columns,
            )
    return advanced
