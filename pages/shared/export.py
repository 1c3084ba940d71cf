"""The button for the labelled file, and the menu of every other export."""

from contextlib import suppress

import streamlit as st

from pages.shared import layout, safe
from verbicl_core.errors import UserError
from verbicl_core.workflow.export import SUBJECTS, export, formats_for
from verbicl_core.workflow.export.own_file import own_format, own_suffix
from verbicl_core.workflow.export.rows import NOTHING_YET
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.predict.runs import get_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.default_runs import resolve_run, result_runs
from verbicl_core.workflow.wording import run_title

# Until the page has been drawn again, the button holds the file of the choices before.
_STYLE = '<style>[data-stale="true"].st-key-export_download { pointer-events: none; }</style>'


def labelled_file_button(project: Project, run_id: int | None = None, *, primary: bool = True) -> None:
    """Offers the user's own file with its labels. It is made only at the click."""
    st.download_button(
        "Download the labelled file",
        lambda: export(project, "file", run_id=run_id).data,
        f"{project.name} labelled{own_suffix(project)}",
        on_click="ignore",
        type="primary" if primary else "secondary",
        icon=":material/download:",
    )


def export_menu(
    project: Project, run_id: int | None = None, first: str = "file", *, primary: bool = False
) -> None:
    """Draws the menu, for one run if it is named. The file is made each time, so draw this only on demand."""
    runs = [get_run(project, run_id)] if run_id else [run for run in result_runs(project) if run.done]
    of_pool = [run for run in runs if run.split == "pool"]
    runs_for = {
        "file": of_pool,
        "predictions": runs,
        "pool": of_pool,
        "labeller": runs,
        # Any other student would have to be trained, which the web process never does.
        "student": [run for run in runs if run.cascade],
    }
    subjects = {
        name: each.title
        for name, each in SUBJECTS.items()
        if (runs_for[name] if each.from_run else not run_id)
        or name == "labeller"
        or (name == "file" and not run_id)
    }
    # A menu near the foot of the window shows only its top, so the button and its remarks go there.
    top, remarks = st.container(horizontal=True, vertical_alignment="bottom"), st.container()
    with top:
        subject = layout.choose("What to export", subjects, first, key="export_what")
        formats = formats_for(project, subject)
        format_ = layout.choose("Format", formats, own_format(project), key="export_format")
    safe.caption(SUBJECTS[subject].summary)
    if run_id is None and runs_for.get(subject):
        titles = {run.id: run_title(run) for run in runs_for[subject]}
        titles |= {0: "The project as it is now"} if subject == "labeller" else {}
        usual = None
        with suppress(UserError):  # No run has finished.
            default = resolve_run(project, of_pool=subject in ("file", "pool")).id
            usual = default if default in titles else next(iter(titles))
        run_id = layout.choose("From", titles, usual, key=f"export_run_{subject}")
    now = overview(project)
    has_gold = bool(now.pool.with_gold or now.test.with_gold) and (
        subject == "file" or not SUBJECTS[subject].formats
    )
    with_gold = has_gold and st.checkbox("Include the hidden gold", key="export_gold")
    with safe.showing_mistakes():
        written = export(
            project,
            subject,
            format_,
            run_id or None,
            with_gold=with_gold,
            current=not run_id,
            loads_models=False,
        )
        if written.remarks:
            with remarks:
                safe.info("\n".join(written.remarks))
        what = "labelled" if subject == "file" else subject
        name = f"{project.name} {what}{f' of run {run_id}' if run_id else ''}{written.suffix}"
        st.html(_STYLE)
        top.download_button(
            "Download",
            written.data,
            name,
            key="export_download",
            type="primary" if primary else "secondary",
            on_click="ignore",
            icon=":material/download:",
            disabled=NOTHING_YET in written.remarks,
        )
