"""The foot of the sidebar: who is working, and how to change that."""

from html import escape

import streamlit as st

from pages.gate.sign_in import SIGN_OUT_PATH
from pages.widgets import safe
from verbicl_core.workflow.roles import Person
from verbicl_core.workflow.teamwork import team
from verbicl_core.workflow.teamwork.sharing import public_url


def show(person: Person) -> None:
    shared = public_url() is not None
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False, key="account"):
        standing = person.role.capitalize() if shared else "On this machine"
        st.html(f'<div class="v-person"><b>{escape(person.name)}</b><span>{standing}</span></div>')
        with st.popover("Account" if shared else "Name", type="tertiary"):
            if shared:
                safe.caption("If you came by an invite link, you will need a new one to come back.")
                # A form, because only a request can clear a cookie.
                st.html(
                    f'<form class="v-sign-out" method="post" action="{SIGN_OUT_PATH}">'
                    "<button>Sign out</button></form>"
                )
            else:
                _own_name(person)


def _own_name(person: Person) -> None:
    with st.form("own_name", border=False):
        name = st.text_input("Your name", person.name, max_chars=team.LONGEST_NAME)
        safe.caption("It is recorded with your labels and reviews from now on.")
        if st.form_submit_button("Use this name"):
            with safe.showing_mistakes():
                team.set_own_name(name)
                st.rerun()
