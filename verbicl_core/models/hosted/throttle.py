"""Finds how many calls at once a server will take."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition


class Throttle:
    """Halves the calls in flight on a rate limit, then adds one back for each round that succeeds."""

    def __init__(self, most: int, first_alone: bool = False) -> None:
        self._most = most
        self._first_alone = first_alone
        self._limit = float(most)
        self._in_flight = 0
        self._cuts = 0
        self._changed = Condition()

    @contextmanager
    def slot(self) -> Iterator[int]:
        """Waits for room, and gives the ticket that `slow_down` takes."""
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight < (1 if self._first_alone else int(self._limit)))
            self._in_flight += 1
            ticket = self._cuts
        try:
            yield ticket
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def slow_down(self, ticket: int, for_good: bool = False) -> bool:
        """Returns False if the call had the server to itself, so that fewer at once cannot help."""
        with self._changed:
            if ticket != self._cuts:  # calls that were refused together count once
                return True
            had_company = self._limit >= 2
            self._cuts += had_company
            self._limit = max(1.0, self._limit / 2)
            if for_good:
                self._most = int(self._limit)
            return had_company

    def speed_up(self) -> None:
        with self._changed:
            self._first_alone = False
            self._limit = min(self._most, self._limit + 1 / self._limit)
