"""Asks an owner about a server that the open project names and that this machine has not confirmed."""

import streamlit as st

from pages.widgets import safe
from verbicl_core.models import key_source
from verbicl_core.models.servers import server_url
from verbicl_core.models.trust import is_trusted
from verbicl_core.workflow.predict.connecting import confirm_server
from verbicl_core.workflow.project import Project


def ask_about_servers(project: Project) -> None:
    unknown = {server_url(model): model for model in project.settings.models if not is_trusted(model)}
    for number, (url, model) in enumerate(unknown.items()):
        sent = f"your texts and the key in {key}" if (key := key_source(model)) else "your texts"
        with st.container(horizontal=True, vertical_alignment="center"):
            safe.warning(f"This project would send {sent} to {url}. Nothing goes there until you confirm it.")
            # The callback holds the server that was shown, whatever the project names by then.
            st.button(
                "Confirm this server",
                key=f"confirm_server_{number}",
                on_click=confirm_server,
                args=(project, model),
            )
