"""The manual's code blocks, and a reader who follows them.

`python manual.py PAGE...` runs the pages' `sh` and `python` blocks in the current folder, but for those under a
`<!-- not run -->` line. It is run beside an installed wheel, so it imports nothing from the tests. Commands share its
process, since each would otherwise spend seconds importing torch.
"""

import csv
import os
import re
import shlex
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import ExitStack
from pathlib import Path

from verbicl_core.cli.main import main

BLOCK = re.compile(r"(<!-- not run -->\n)?^( *)```(\w*)\n(.*?)^\2```", re.MULTILINE | re.DOTALL)


def blocks(text):
    """Yields each block's language and code, and whether it is to be run."""
    for unrun, _, language, code in BLOCK.findall(text):
        yield language, textwrap.dedent(code), not unrun


def lines(code):
    """Returns a shell block's commands. One goes on after a backslash, or inside quotes."""
    found, command = [], ""
    for line in code.replace("\\\n", "").splitlines(keepends=True):
        command += line
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            continue
        found += [command.strip()] if words else []
        command = ""
    assert not command, command
    return found


def follow(page):
    text, port = page.read_text(encoding="utf-8"), None
    if written := re.search(r"verbicl serve .*--port (\d+)", text):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        text = text.replace(written[1], str(port))
    names = {"__name__": "__main__"}
    with ExitStack() as servers:
        for language, code, is_run in blocks(text):
            if is_run and language == "python":
                print(code, flush=True)
                exec(code, names)
            elif is_run and language == "sh":
                for line in lines(code):
                    print(f"$ {line}", flush=True)
                    _run(line, port, servers)


def _run(line, port, servers):
    match shlex.split(line, comments=True):
        case ["verbicl", "serve", *_] as words:
            server = servers.enter_context(subprocess.Popen([word for word in words if word != "&"]))
            servers.callback(server.terminate)
            _wait_for(server, port)
        case ["verbicl", "configure", project, "--model", *_] as words:
            _command(words)
            # A model has a listed price only at its provider's own address.
            _command(["verbicl", "configure", project, "--price", "0.1", "0.4"])
        case ["verbicl", "label", _, "-o", sheet] as words:
            _command(words)
            _fill_in(Path(sheet))
        case ["verbicl", *_] as words:
            _command(words)
        case ["export", *settings]:
            os.environ.update(setting.split("=", 1) for setting in settings)
        case _:
            subprocess.run(["bash", "-o", "pipefail", "-c", line], check=True)


def _command(words):
    sys.argv = words
    main()


def _wait_for(server, port):
    while True:
        assert server.poll() is None, "the server exited"
        try:
            return socket.create_connection(("127.0.0.1", port)).close()
        except OSError:
            time.sleep(0.1)


def _fill_in(sheet):
    """Labels the rows as a person would in a spreadsheet, by the answers that the test has left."""
    answers = {row["text"]: row["label"] for row in _rows(Path("answers.csv"))}
    write_rows(sheet, [row | {"label": answers[row["text"]]} for row in _rows(sheet)])


def _rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows, columns=None):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns or list(rows[0]), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        follow(Path(name))
