"""What a search may spend. Running out is never taken for proof that there is no plan."""

from __future__ import annotations

import time


class LimitReached(Exception):
    """The search gave up. The text says at which limit."""


class Allowance:
    def __init__(self, seconds: float, states: int) -> None:
        self.seconds, self.states = seconds, states
        self.expanded = 0
        self._deadline = time.monotonic() + seconds

    def check(self, states: int = 0) -> None:
        """Raise `LimitReached` if time is up, or if `states` are too many to hold."""
        if states > self.states:
            raise LimitReached(f"the search reached its limit of {self.states:,} states")
        if time.monotonic() > self._deadline:
            raise self.out_of_time()

    def out_of_time(self) -> LimitReached:
        return LimitReached(f"the search reached its limit of {self.seconds:g} seconds")
