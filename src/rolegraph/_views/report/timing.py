"""Where a run's time went: its critical path, and what its calls would have taken one by one.

The journal holds times and not waits. But a call starts as soon as the last thing that it waits
for has ended, be that a step, a free place or an earlier node. So the path is traced back from
the call that ended last, each time to the call that ended last before this one began.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from rolegraph._state.history import CallAttempt, RunHistory

_ROUNDING = 2e-6  # Starts and lengths are each stored to the microsecond.
_TIE = 0.005  # Ends as close as this count as one moment, and the plan says which was waited for.


@dataclass(frozen=True)
class Timing:
    seconds: float
    serial: float  # The same run, had no two calls overlapped.
    critical: list[CallAttempt]  # In order.


def timing_of(history: RunHistory) -> Timing:
    calls = history.calls
    seconds = max([history.usage.seconds, *(call.ended for call in calls)])
    overlap = sum(call.seconds for call in calls) - sum(b - a for a, b in spans(calls))
    return Timing(seconds, seconds + max(overlap, 0.0), _Waits(history).chain())


def spans(calls: Iterable[CallAttempt], gap: float = 0.0) -> list[tuple[float, float]]:
    """Give the stretches in which any of the calls ran, joining those at most `gap` apart."""
    found: list[tuple[float, float]] = []
    for call in sorted(calls, key=lambda call: call.started):
        if found and call.started <= found[-1][1] + gap:
            found[-1] = found[-1][0], max(found[-1][1], call.ended)
        else:
            found.append((call.started, call.ended))
    return found


def _agents(call: CallAttempt) -> list[tuple[int, str]]:
    """Name the sub-agents that a call lies within, the deepest first, and then the run."""
    parts = call.visit.within.split("/") if call.visit.within else []
    inner = [(call.visit.top, "/".join(parts[:depth])) for depth in range(len(parts), 0, -1)]
    return [*inner, (0, "")]


class _Waits:
    def __init__(self, history: RunHistory) -> None:
        self._attempts = history.attempts
        self._by_end: defaultdict[tuple[int, str], list[CallAttempt]] = defaultdict(list)
        for call in sorted(history.made, key=lambda call: call.ended):
            for agent in _agents(call):
                self._by_end[agent].append(call)
        self._texts: dict[CallAttempt, str] = {}
        steps: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for visit in history.visits:
            steps[visit.within] |= visit.steps or {}
            self._texts |= {
                call: steps[visit.within].get(call.record.step, "") for call in visit.calls
            }

    def chain(self) -> list[CallAttempt]:
        call, found = next(reversed(self._by_end[0, ""]), None), []
        while call:
            found.append(call)
            call = self._before(call)
        return found[::-1]

    def _before(self, call: CallAttempt) -> CallAttempt | None:
        tried = self._attempts.get((call.record.call, call.record.attempt - 1))
        if tried and tried.visit is call.visit and tried.number < call.number:
            return tried
        reads = set(re.findall(r"(?<![.\w])\w+\b(?![(=])", self._texts[call]))
        for agent in _agents(call):
            if last := self._last_ended(self._by_end[agent], call):
                fed = (c for c in last if c.visit is call.visit and c.record.step in reads)
                return next(fed, last[0])
        return None

    @staticmethod
    def _last_ended(by_end: list[CallAttempt], call: CallAttempt) -> list[CallAttempt]:
        found: list[CallAttempt] = []
        end = bisect_right(by_end, call.started + _ROUNDING, key=lambda other: other.ended)
        for place in reversed(range(end)):
            other = by_end[place]
            if found and other.ended < found[0].ended - _TIE:
                break
            if other.number < call.number:
                found.append(other)
        return found
