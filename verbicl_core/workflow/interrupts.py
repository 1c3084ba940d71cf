"""Signal handling, so that a process that is told to stop ends in good order."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_SHUTDOWN_SECONDS = 10


@contextmanager
def interrupting_once() -> Iterator[None]:
    """Turns Ctrl-C, a plain kill and a closed terminal into KeyboardInterrupt. Only the main thread may use it.

    More of them are ignored for a few seconds, so that the replies in flight are stored and no traceback shows. A
    signal that was already ignored, as under nohup, stays so.
    """
    ignore_until = 0.0

    def interrupt(*details: object) -> None:
        nonlocal ignore_until
        if time.monotonic() > ignore_until:
            ignore_until = time.monotonic() + _SHUTDOWN_SECONDS
            raise KeyboardInterrupt

    handled = [each for each in _SIGNALS if signal.getsignal(each) is not signal.SIG_IGN]
    earlier = {each: signal.signal(each, interrupt) for each in handled}
    try:
        yield
    finally:
        for each, handler in earlier.items():
            signal.signal(each, signal.SIG_IGN if ignore_until else handler)
