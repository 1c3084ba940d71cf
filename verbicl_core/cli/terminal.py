"""Terminal output. Results go to standard output, and progress and messages to standard error."""

import json
import re
import sys
import time
from collections.abc import Iterable

import click

from verbicl_core.records import to_json
from verbicl_core.workflow.wording import progress_line

# A user's or a model's text must not be able to move the cursor or retitle the window.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LOG_EVERY_SECONDS = 10


def say(message: str) -> None:
    click.echo(_CONTROL.sub("\N{REPLACEMENT CHARACTER}", message), err=True)


def emit(as_json: bool, value: object, text: str, remarks: Iterable[str] = ()) -> None:
    for remark in remarks:
        say(remark)
    click.echo(json.dumps(to_json(value)) if as_json else _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text))


class ProgressLine:
    """A progress callback that updates one line in a terminal, and writes an occasional line in a log."""

    # The class keeps the latest progress of any line, to say how far a command got.
    latest = "", 0, 0

    def __init__(self) -> None:
        self._stage, self._line, self._shown_at = "", "", 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        ProgressLine.latest = stage, done, total
        line = progress_line(stage, done, total)
        # Work with no known total reports the same words at every step.
        if line == self._line:
            return
        self._line = line
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K{line}", err=True, nl=done == total)
        elif stage != self._stage or done == total or time.monotonic() - self._shown_at > _LOG_EVERY_SECONDS:
            self._stage, self._shown_at = stage, time.monotonic()
            say(line)
