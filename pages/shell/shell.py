"""What surrounds every page: the sidebar, the styles, the notices above the page, and recovery from an error."""

from collections.abc import Sequence
from functools import partial
from html import escape
from pathlib import Path

import streamlit as st
from streamlit.runtime.scriptrunner import RerunData, get_script_run_ctx

from pages import frontend
from pages.auth.sign_in import SIGN_OUT_PATH, person_digest
from pages.data.task_editor import unsaved_task_notice
from pages.shared import layout, safe, session
from pages.shared.batches import batch_name
from pages.shared.session import current_home
from pages.shell.tour import sample_bar
from verbicl_core.errors import UserError
from verbicl_core.models import key_source
from verbicl_core.models.servers import server_url
from verbicl_core.models.trust import is_trusted
from verbicl_core.reporting import markup
from verbicl_core.tasks import TASKS
from verbicl_core.workflow import accounts
from verbicl_core.workflow.accounts import public_url
from verbicl_core.workflow.data.task_edits import has_unsaved_changes
from verbicl_core.workflow.job_kinds import JOB_KINDS, JobKind
from verbicl_core.workflow.jobs import active_jobs
from verbicl_core.workflow.overview import Overview, overview
from verbicl_core.workflow.predict.connection import confirm_server
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import ProjectGone
from verbicl_core.workflow.roles import Person
from verbicl_core.workflow.team.inbox import read_inbox
from verbicl_core.workflow.wording import counted

# These are set on the links, because a page's own icon becomes a favicon that is fetched from Google.
_ICONS = {
    "Projects": "folder_open",
    "Data": "database",
    "Select": "filter_center_focus",
    "Label": "stylus_note",
    "Notes": "rate_review",
    "Predict": "play_circle",
    "Results": "monitoring",
    "Experiments": "science",
    "Team": "group",
    "Settings": "settings",
}
_ASK_A_MODEL = ("notes", "predict", "experiments", "settings")
# This key holds why the action that led to this run was refused, if it was.
_LAST_ERROR = "last_error"


def show(page: st.Page, home: st.Page, steps: Sequence[st.Page], more: Sequence[st.Page]) -> None:
    session.wait_for_turn()
    session.follow_page_request(page.url_path)
    icon = str(frontend.FOLDER / "shell/logo.svg")
    st.set_page_config(f"{page.title} · Verb-ICL", icon, layout="wide", initial_sidebar_state=232)
    st.html(f"<style>{frontend.read('shell/shell.css')}{markup.CSS}</style>")
    last_error = st.session_state.pop(_LAST_ERROR, "")
    with st.sidebar:
        st.html('<div class="v-brand">Verb-ICL</div>')
        _link(home)
        menu, person = st.container(), session.current_person()
        _account(person)
    project = None
    try:
        with menu:
            if project := session.open_project():
                _project_menu(project, steps, more)
            elif person.can("manage"):
                _link(next(each for each in more if each.url_path == "team"))
    except UserError as error:
        safe.error(str(error))
        if page != home:
            return
    if project is None and (name := session.requested_project()):
        if page != home and "project" in st.query_params:
            _missing_project(name)
            return
        session.close_project()
    # Every page is listed with Streamlit, so that a link to one that is closed gets an answer.
    if page != home and not session.can_see(page.url_path):
        layout.empty_box(f"{page.title} is not open to {person.role}s", "An owner can change your role.")
        return
    # One container, so that the page keeps its place when a notice comes or goes.
    with st.container(key="shell_notices"), safe.showing_mistakes():
        st.html(f"<script>{frontend.read('shell/shell.js')}</script>", unsafe_allow_javascript=True)
        if last_error:
            safe.error(last_error)
        if project:
            sample_bar(project, page.url_path)
        if project and person.can("manage"):
            if page.url_path in _ASK_A_MODEL:
                _ask_about_servers(project)
            if page != home and page.url_path != "data":
                unsaved_task_notice(project)
    with safe.showing_mistakes():
        page.run()


def _project_menu(project: Project, steps: Sequence[st.Page], more: Sequence[st.Page]) -> None:
    now, busy = overview(project), {JOB_KINDS.get(job.kind, JobKind).page for job in active_jobs(project)}
    st.html(f'<div class="v-project"><b>{escape(project.name)}</b><span>{TASKS[now.task].title}</span></div>')
    # An annotator has a count of their own, and the project's would show when they had disagreed with someone.
    badges = _badges(now) if project.person.can("see_results") else [""] * len(steps)
    waiting, disputed, unread, batch = read_inbox(project)
    with st.container(gap="xsmall", key="steps"):
        for step, badge in zip(steps, badges, strict=True):
            query = {}
            if batch and step.url_path == "label":
                badge = f"{waiting:,} waiting" if waiting else f"{unread:,} to read"
                query = {"batch": batch_name(batch)}
            if step.url_path == "data" and session.can_see("data") and has_unsaved_changes(project):
                badge = "not saved"
            if session.can_see(step.url_path):
                _link(step, project, "working" if step.url_path in busy else badge, **query)
    if others := [page for page in more if session.can_see(page.url_path)]:
        with st.container(gap="xsmall", key="more"):
            for page in others:
                badge = f"{disputed:,} to settle" if disputed and page.url_path == "team" else ""
                _link(page, project, badge)


def _link(page: st.Page, project: Project | None = None, badge: str = "", **query: str) -> None:
    st.page_link(
        page,
        label=f"{page.title} :gray[{badge}]" if badge else None,
        icon=f":material/{_ICONS[page.title]}:",
        query_params={"project": project.path.name, **query} if project else None,
        width="stretch",
    )


def _badges(now: Overview) -> list[str]:
    return [
        counted(now.pool.examples, "text") if now.pool.examples else "",
        counted(now.picked, "pick") if now.picked else "",
        f"{now.labelled:,} of {now.picked:,}" if now.picked else "",
        f"{now.cards - now.cards_to_review:,} of {now.cards:,}" if now.cards else "",
        counted(now.runs, "run") if now.runs else "",
        "",
    ]


def _account(person: Person) -> None:
    shared = public_url() is not None
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False, key="account"):
        subtitle = person.role.capitalize() if shared else "On this machine"
        marker = f' data-person="{person_digest(person)}"' if shared else ""
        st.html(f'<div class="v-person"{marker}><b>{escape(person.name)}</b><span>{subtitle}</span></div>')
        with st.popover("Account" if shared else "Name", type="tertiary"):
            if shared:
                safe.caption(
                    "If you signed in with an invite link, you will need a new link to sign in again."
                )
                # A form, because only a request can clear a cookie.
                st.html(
                    f'<form class="v-sign-out" method="post" action="{SIGN_OUT_PATH}">'
                    "<button>Sign out</button></form>"
                )
            else:
                _own_name(person)


def _own_name(person: Person) -> None:
    with st.form("own_name", border=False):
        name = st.text_input("Your name", person.name, max_chars=accounts.LONGEST_NAME)
        safe.caption("From now on, your labels and reviews are saved under this name.")
        if st.form_submit_button("Use this name"):
            with safe.showing_mistakes():
                accounts.set_own_name(name)
                st.rerun()


def _ask_about_servers(project: Project) -> None:
    unknown = {server_url(model): model for model in project.settings.models if not is_trusted(model)}
    for number, (url, model) in enumerate(unknown.items()):
        sent = f"your texts and the key in {key}" if (key := key_source(model)) else "your texts"
        with st.container(horizontal=True, vertical_alignment="center"):
            safe.warning(f"This project would send {sent} to {url}. Nothing goes there until you confirm it.")
            # The callback holds the server that was shown, whatever the project names by then.
            confirm = partial(confirm_server, project, model)
            st.button("Confirm this server", key=f"confirm_server_{number}", on_click=confirm)


def recover(error: Exception) -> bool:
    """Shows a UserError that a callback, a fragment or a dialog raises. It is Streamlit's `on_script_error` hook."""
    context = get_script_run_ctx()
    if not (isinstance(error, UserError) and context and context.script_requests):
        return False
    # A callback fails before anything is drawn, and a fragment cannot redraw the page around it.
    if not context.has_script_started or (context.fragment_ids_this_run and isinstance(error, ProjectGone)):
        st.session_state[_LAST_ERROR] = str(error)
        # No public function does this: st.rerun() raises, which Streamlit treats as a failure of the hook.
        context.script_requests.request_rerun(
            RerunData(
                query_string=context.query_string,
                page_script_hash=context.page_script_hash,
                context_info=context.context_info,
            )
        )
    else:
        safe.error(str(error))
    return True


def _missing_project(file_name: str) -> None:
    """Draws a notice in place of the page, at its address, so that restoring the project brings the page back."""
    home, name = current_home(), Path(file_name).stem
    kept = home.moved_to(file_name)
    with st.container(border=True, horizontal_alignment="center"):
        if kept:
            layout.placeholder(f"“{name}” was deleted", "Restore it to carry on where you left off.")
        else:
            why = "It may have been deleted, or you may not have access to it."
            layout.placeholder("This project could not be found", why)
        with st.container(horizontal=True, horizontal_alignment="center"):
            if kept:
                st.button("Restore it", type="primary", on_click=layout.callback(home.restore, kept))
            if st.button("Go to Projects", type="secondary" if kept else "primary"):
                st.switch_page("pages/projects/page.py")
        st.space("small")
