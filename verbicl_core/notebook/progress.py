"""Progress bars, which show only where a person is watching."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from verbicl_core.records import Progress, silent

# None shows bars in a notebook or a terminal, and True anywhere. A function is called in their place.
ShowProgress: TypeAlias = bool | Progress | None


@contextmanager
def reporting(progress: ShowProgress) -> Iterator[Progress]:
    """Yields the function that slow work reports to, and clears its bars however the work ends."""
    if callable(progress):
        yield progress
    elif progress or (progress is None and _is_interactive()):
        bars = _Bars()
        try:
            yield bars
        finally:
            bars.close()
    else:
        yield silent


def _is_interactive() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") or bool(sys.stderr and sys.stderr.isatty())


class _Bars:
    """Keeps a bar for each stage that is under way. One that starts inside another ends when that one goes on."""

    def __init__(self) -> None:
        with warnings.catch_warnings(action="ignore"):  # It warns of a notebook that has no widgets.
            from tqdm.auto import tqdm
        self._new_bar: Any = tqdm
        self._open: dict[str, Any] = {}

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage not in self._open:
            # Downloads count bytes, which are too many to write out.
            options = {"unit": "", "unit_scale": total > 1_000_000, "leave": False}
            self._open[stage] = self._new_bar(desc=stage, total=total or None, initial=done, **options)
        self.close(after=stage)
        bar = self._open[stage]
        bar.total = total or None
        bar.update(done - bar.n)
        if 0 < total <= done:
            self._open.pop(stage).close()

    def close(self, after: str | None = None) -> None:
        while self._open and next(reversed(self._open)) != after:
            bar = self._open.popitem()[1]
            bar.total = bar.n  # A notebook would leave an unfinished bar on show, in red.
            bar.close()
