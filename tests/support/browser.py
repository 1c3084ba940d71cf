"""The real app on loopback, for a real browser to use."""

import socket
import subprocess
import sys
import time
from urllib.parse import quote
from urllib.request import urlopen

VERBICL = [sys.executable, "-c", "from verbicl_core.cli.main import main; main()"]


class App:
    """`with App(home) as app: page.goto(app.url("label", project))`"""

    def __init__(self, home, command=VERBICL, cwd=None):
        self.home, self._command, self._cwd = home, command, cwd
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def url(self, page="", project=None):
        return f"http://127.0.0.1:{self.port}/{page}" + (
            f"?project={quote(project.path.name)}" if project else ""
        )

    def start(self):
        options = ["app", "--home", self.home, "--port", str(self.port), "--no-browser"]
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
