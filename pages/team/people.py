"""The People tab, for adding people, changing their roles, and making or revoking their links."""

from html import escape
from pathlib import Path

import streamlit as st

from pages.auth import oidc
from pages.shared import layout, safe
from verbicl_core.workflow import accounts
from verbicl_core.workflow.accounts import Member, public_url
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import Home
from verbicl_core.workflow.roles import Person, Role

_ROLES: dict[Role, str] = {
    "annotator": "Annotator: labels texts",
    "reviewer": "Reviewer: labels texts, settles disputes, reviews notes and sees results",
    "viewer": "Viewer: sees results",
    "owner": "Owner: does everything, in every project",
}
_COLUMNS = (3, 1.4, 3, 2.6, 1.3)


def people(home: Home) -> None:
    url = public_url()
    if url is None:
        with st.container(border=True):
            layout.placeholder(
                "Only you can reach this app",
                "To share it, stop the app and run these two commands with the address that others will use. "
                "The first makes your own invite link.",
            )
            st.code(
                "verbicl invite YOUR_NAME --url https://label.example.org\n"
                "verbicl app --url https://label.example.org",
                language=None,
            )
        return
    if st.button("Add a person", type="primary", icon=":material/person_add:"):
        st.session_state.pop("new_link", None)
        _add(home, url)
    with st.container(gap=None, key="people"):
        for member in accounts.members(home.folder, home.person):
            person = member.person
            *cells, action = st.columns(_COLUMNS, vertical_alignment="center")
            email = f"<span>{escape(member.email)}</span>" if member.email else ""
            cells[0].html(f'<div class="v-person"><b>{escape(person.name)}</b>{email}</div>')
            facts = person.role.capitalize(), person.scope, member.status
            for cell, text in zip(cells[1:], facts, strict=True):
                cell.html(safe.caption_html(text))
            if action.button("Manage", key=f"manage_{person.name.encode().hex()}", width="stretch"):
                _manage(home, url, member)


def colleagues(home: Home, project: Project) -> None:
    everyone = accounts.people_on(project.path, home.person) if public_url() else [home.person]
    safe.rows((str(n), escape(each.name), each.role.capitalize()) for n, each in enumerate(everyone, 1))


@st.dialog("Add a person", on_dismiss="rerun")
def _add(home: Home, url: str) -> None:
    if made := st.session_state.get("new_link"):
        _show_link(*made)
        if st.button("Done", type="primary"):
            st.rerun()
        return
    name = st.text_input("Name", max_chars=accounts.LONGEST_NAME, placeholder="Recorded with their work")
    role, projects, email = _access_fields(home, Person("", "annotator"), None)
    if st.button("Add" if email else "Add and make a link", type="primary"):
        with safe.showing_mistakes():
            name = accounts.add_person(home.folder, home.person, name, role, projects, email).name
            if email:
                st.rerun()
            st.session_state["new_link"] = name, accounts.make_link(home.folder, home.person, name, url)
            st.rerun(scope="fragment")


@st.dialog("Manage a person", on_dismiss="rerun")
def _manage(home: Home, url: str, member: Member) -> None:
    name, is_self = member.person.name, member.person.name == home.person.name
    st.html(f'<div class="v-person"><b>{escape(name)}</b><span>{member.status}</span></div>')
    role, projects, email = _access_fields(home, member.person, member.email)
    with st.container(horizontal=True, gap="xsmall"):
        save = st.button("Save", type="primary")
        link = st.button("Make a new link")
        st.space("stretch")
        with st.popover("Revoke", disabled=is_self or member.revoked), st.container(width=300):
            safe.caption(
                "Their link stops working, they are signed out, and others get their unfinished texts."
            )
            revoke = st.button("Revoke their access")
        with st.popover("Remove"), st.container(width=300):
            who = "You lose" if is_self else "They lose"
            safe.caption(f"{who} access at once. The work that was done stays, under the same name.")
            remove = st.button("Remove from the team")
    with safe.showing_mistakes():
        if link:
            _show_link(name, accounts.make_link(home.folder, home.person, name, url))
        if save:
            accounts.change_person(home.folder, home.person, name, role, projects, email)
        if revoke:
            accounts.revoke(home.folder, home.person, name)
        if remove:
            accounts.remove_person(home.folder, home.person, name)
        if save or revoke or remove:
            st.rerun()


def _access_fields(
    home: Home, person: Person, email: str | None
) -> tuple[Role, list[str] | None, str | None]:
    role = layout.choose("Role", _ROLES, person.role)
    projects = None
    if role != "owner" and st.toggle("Only some projects", person.projects is not None):
        names = sorted({path.name for path in home.files()} | set(person.projects or ()))
        usual = [name for name in names if name == st.session_state.get("project_file")]
        chosen = usual if person.projects is None else person.projects
        projects = st.multiselect("Projects", names, chosen, lambda name: Path(name).stem)
        if not projects:
            safe.warning("With none chosen, they can open nothing.")
    if oidc.is_set_up():
        email = st.text_input(
            "Email at your identity provider", email, placeholder="Leave empty to use a link"
        )
    return role, projects, email


def _show_link(name: str, link: str) -> None:
    safe.success(
        f"Send this link to {name} alone. It works once, within {accounts.LINK_DAYS} days, and is not shown again."
    )
    with st.container(key="link"):
        st.code(link, language=None, wrap_lines=True)
    safe.caption("Click the link to select it, then copy it.")
