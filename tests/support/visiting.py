"""Using the real app without a browser: plain requests, and its pages over the websocket."""

from dataclasses import dataclass, field
from urllib.parse import urlencode

import httpx2
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

_CLIENT = httpx2.Client(trust_env=False, timeout=60, headers={"Connection": "close"})
PAGES = ["data", "select", "label", "notes", "predict", "results", "experiments", "team", "settings"]
# Written out, so that a change to the product's own table is noticed.
OPEN_TO = {
    "owner": PAGES,
    "reviewer": ["label", "notes", "results", "team"],
    "annotator": ["label"],
    "viewer": ["results"],
}


@dataclass
class Shown:
    """What one run of a page sent."""

    elements: list = field(default_factory=list)
    session: str = ""

    def of_kind(self, kind):
        return [getattr(each, kind) for each in self.elements if each.WhichOneof("type") == kind]

    @property
    def html(self):
        return " ".join(each.body for each in self.of_kind("html"))

    @property
    def links(self):
        return [each.page for each in self.of_kind("page_link") if each.page]


class Visitor:
    def __init__(self, app, **headers):
        self.app, self.headers = app, {"Origin": app.origin, **headers}

    def request(self, path="", method="GET", data=None, **headers):
        _CLIENT.cookies.clear()
        return _CLIENT.request(method, self.app.url(path), data=data, headers=self.headers | headers)

    def join(self, link):
        response = self.request("join", "POST", {"link": link})
        self.headers["Cookie"] = response.headers.get("set-cookie", "").partition(";")[0]
        return response

    def tab(self, resuming=None):
        return connect(
            self.app.url("_stcore/stream").replace("http", "ws", 1),
            additional_headers=self.headers,
            subprotocols=["streamlit", "none", resuming] if resuming else None,
            proxy=None,
            max_size=None,
            open_timeout=60,
        )

    def see(self, page, project=None):
        with self.tab() as tab:
            return run(tab, page, project)


def signed_in(app, name, role="annotator", projects=None):
    visitor = Visitor(app)
    assert visitor.join(app.link_for(name, role, projects)).status_code == 303
    return visitor


def run(tab, page, project=None, press=None):
    """Asks for a page, or presses one of its buttons, and waits for the end of the run."""
    query = urlencode({"project": project.path.name}) if project else ""
    pressed = {"widgets": [{"id": press.id, "trigger_value": True}] if press else []}
    request = BackMsg(rerun_script={"page_name": page, "query_string": query, "widget_states": pressed})
    tab.send(request.SerializeToString())
    while True:
        message = ForwardMsg.FromString(tab.recv(timeout=120))
        match message.WhichOneof("type"):
            case "new_session":
                shown = Shown(session=message.new_session.initialize.session_id)
            case "delta" if message.delta.HasField("new_element"):
                shown.elements.append(message.delta.new_element)
            case "script_finished" if message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                return shown


def check_page(shown, page, role):
    """The page is drawn for those whom it is open to, and nothing of it for anyone else."""
    assert not shown.of_kind("exception")
    allowed = page == "" or page in OPEN_TO[role]
    assert ('class="v-heading"' in shown.html) == allowed, (page, role)
    assert (f"is not open to {role}s" in shown.html) != allowed, (page, role)
    assert set(shown.links) == set(OPEN_TO[role]), (page, role)
