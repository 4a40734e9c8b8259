"""Shorten a long loop to its first laps and its last, with one line for the rest."""

from __future__ import annotations

from collections import Counter
from typing import Generic, TypeVar

from rolegraph._base.diagnostics import plural

T = TypeVar("T")

_FIRST_LAPS = 3


class Laps(Generic[T]):
    """Takes visits as they come, and gives back those to tell. Text stands for those left out."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()
        self._latest: dict[str, tuple[T, int]] = {}  # The lap that may yet prove to be the last.
        self._left_out: Counter[str] = Counter()
        self._calls = 0

    def add(self, node: str, visit: T, calls: int) -> list[T | str]:
        self._seen[node] += 1
        if self._seen[node] <= _FIRST_LAPS:
            return [*self.release(), visit]
        while node in self._latest:
            oldest = next(iter(self._latest))
            self._calls += self._latest.pop(oldest)[1]
            self._left_out[oldest] += 1
        self._latest[node] = visit, calls
        return []

    def held(self) -> list[T | str]:
        visits = [visit for visit, _ in self._latest.values()]
        if not self._left_out:
            return [*visits]
        count, nodes = plural(self._left_out.total(), "more visit"), ", ".join(self._left_out)
        calls = f", with {plural(self._calls, 'call')}" if self._calls else ""
        return [f"… {count} of {nodes}{calls}", *visits]

    def release(self) -> list[T | str]:
        held = self.held()
        self._latest, self._left_out, self._calls = {}, Counter(), 0
        return held
