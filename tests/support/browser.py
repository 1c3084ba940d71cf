"""The real app on loopback, for a real browser to use."""

import os
import shutil
import socket
import subprocess
import sys
import time
from urllib.parse import quote
from urllib.request import urlopen

from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from tests.support.children import until
from verbicl_core.workflow import accounts
from verbicl_core.workflow.accounts import make_link
from verbicl_core.workflow.roles import Person

OWNER = Person("first owner", "owner")
VERBICL = [sys.executable, "-c", "from verbicl_core.cli.main import main; main()"]
# The headless shell is the same engine without the browser around it, and takes half the processor time.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


def chromium():
    """The Chromium named by CHROMIUM or on PATH. None stands for Playwright's own."""
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)


def upload_own_file(page, files):
    """Chooses files for a new project, on the Projects page."""
    page.locator(".st-key-first_file input[type=file]").set_input_files(files)


def wait_until_drawn(page):
    """Waits for the run that is under way, since until its end the page still has controls of the run before."""
    page.locator('[data-test-script-state="notRunning"]').wait_for()


class SlowLine:
    """The page's connection, on which the server's messages can be held back. Make it before the page is opened."""

    def __init__(self, page):
        self._page, self._held = page, None
        page.route_web_socket("**/_stcore/stream", self._connect)

    def _connect(self, socket):
        self._socket = socket
        socket.connect_to_server().on_message(
            lambda message: socket.send(message) if self._held is None else self._held.append(message)
        )

    def unseen(self, *steps):
        """Takes each step, and lets the server draw the page for it. Only then does the tab hear of any."""
        self._held = []
        for step in steps:
            before = len(self._held)
            step()
            until(lambda before=before: self._has_finished(before))
        held, self._held = self._held, None
        for message in held:
            self._socket.send(message)

    def _has_finished(self, start):
        self._page.wait_for_timeout(20)  # Messages arrive only during a call to Playwright.
        ends = (
            each
            for each in map(ForwardMsg.FromString, self._held[start:])
            if each.HasField("script_finished")
        )
        return any(each.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY for each in ends)


class App:
    """`with App(home) as app: page.goto(app.url("label", project))`

    A `shared` one has sign-in, at its loopback address or at the public one given. Its owner is OWNER.
    """

    def __init__(self, home, command=VERBICL, cwd=None, shared=False):
        self.home, self._command, self._cwd, self._shared = home, command, cwd, shared
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.origin = shared if isinstance(shared, str) else f"http://127.0.0.1:{self.port}"
        if shared and not accounts.find_member(home, OWNER, OWNER.name):
            accounts.add_person(home, OWNER, OWNER.name, "owner")

    def link_for(self, name, role="annotator", projects=None):
        """An invite link. A person who is not in the team yet is added."""
        if not accounts.find_member(self.home, OWNER, name):
            accounts.add_person(self.home, OWNER, name, role, projects)
        return make_link(self.home, OWNER, name, self.origin)

    def sign_in(self, page, name, role="annotator", projects=None):
        page.goto(self.link_for(name, role, projects))
        page.get_by_role("button", name="Accept the invitation").click()
        page.locator(".st-key-account").wait_for()

    def url(self, page="", project=None):
        return f"http://127.0.0.1:{self.port}/{page}" + (
            f"?project={quote(project.path.name)}" if project else ""
        )

    def start(self):
        options = ["app", "--home", self.home, "--port", str(self.port), "--no-browser"]
        options += ["--url", self.origin] if self._shared else []
        self._process = subprocess.Popen([*self._command, *options], cwd=self._cwd, stdout=subprocess.DEVNULL)
        for _ in range(1200):
            assert self._process.poll() is None, "the app exited"
            try:
                urlopen(self.url("_stcore/health"), timeout=5).close()
                return self
            except OSError:
                time.sleep(0.1)
        raise TimeoutError("the app did not start")

    def kill(self):
        self._process.kill()
        self._process.wait()

    __enter__ = start

    def __exit__(self, *exception):
        self.kill()
