"""What happens once, when the server starts."""

import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st


@asynccontextmanager
async def opening_a_tab(app: st.App) -> AsyncIterator[None]:
    """Streamlit does this by itself only for an app that is a script."""
    if not st.get_option("server.headless"):
        host = st.get_option("server.address")
        url = f"http://{f'[{host}]' if ':' in host else host}:{st.get_option('server.port')}"
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    yield
