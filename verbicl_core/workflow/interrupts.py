"""Ends a process in good order when it is told to stop."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_WINDING_UP_SECONDS = 10


@contextmanager
def interrupting_once() -> Iterator[None]:
    """Ctrl-C, a plain kill and a closed terminal each raise KeyboardInterrupt. For the main thread only.

    More of them are ignored for a few seconds, so that the replies in flight are stored and no traceback
    shows. A signal that was already ignored, as under nohup, stays so.
    """
    deaf_until = 0.0

    def interrupt(*details: object) -> None:
        nonlocal deaf_until
        if time.monotonic() > deaf_until:
            deaf_until = time.monotonic() + _WINDING_UP_SECONDS
            raise KeyboardInterrupt

    heard = [each for each in _SIGNALS if signal.getsignal(each) is not signal.SIG_IGN]
    earlier = {each: signal.signal(each, interrupt) for each in heard}
    try:
        yield
    finally:
        for each, handler in earlier.items():
            signal.signal(each, signal.SIG_IGN if deaf_until else handler)
