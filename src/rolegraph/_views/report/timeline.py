"""Lay a run's calls out in lanes on one scale, for the page and for a picture of its own.

A few calls get a lane each. Many share lanes, by their step or else by their order, so that the
timeline keeps its size however many there are.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from dataclasses import dataclass

from rolegraph._state.history import CallAttempt, RunHistory
from rolegraph._views.drawing.text import cells
from rolegraph._views.report.markup import clean, render, stylesheet
from rolegraph._views.report.timing import Timing, spans, timing_of

_THINNEST = 0.4  # Percent of the scale.
_MOST_IN_A_LANE = 100
_PICTURE_LANES = 24
_LABEL_CELLS = 34


@dataclass(frozen=True)
class Bar:
    left: float  # Both in percent of the scale.
    width: float
    kind: str  # read, write, undeclared, model, failed or unfinished.
    is_critical: bool


@dataclass(frozen=True)
class Lane:
    label: str
    calls: list[CallAttempt]
    bars: list[Bar]
    is_critical: bool

    @property
    def seconds(self) -> float:
        """For how long any of its calls was running."""
        return sum(end - start for start, end in spans(self.calls))

    @property
    def failed(self) -> int:
        return sum(call.has_failed for call in self.calls)


class Timeline:
    def __init__(self, calls: list[CallAttempt], timing: Timing, most_lanes: int) -> None:
        self._critical = set(timing.critical)
        step = _round_up(max(timing.seconds, 0.001) / 4)
        self._end = 4 * step
        unit, per_second = ("ms", 1000) if self._end < 1 else ("s", 1)
        self.ticks = ["0", *(f"{place * step * per_second:,g} {unit}" for place in range(1, 5))]
        self.lanes = [self.lane(group) for group in _groups(calls, most_lanes)]

    def lane(self, calls: list[CallAttempt]) -> Lane:
        alike: defaultdict[tuple[bool, bool, str], list[CallAttempt]] = defaultdict(list)
        for call in calls:
            alike[bool(call.failure), call in self._critical, call.look].append(call)
        bars = [
            self._bar(start, end, look, is_critical)
            for (_, is_critical, look), some in sorted(alike.items())
            for start, end in spans(some, gap=self._end / 1000)
        ]
        return Lane(_label(calls), calls, bars, not self._critical.isdisjoint(calls))

    def _bar(self, start: float, end: float, kind: str, is_critical: bool) -> Bar:
        width = max(100 * (end - start) / self._end, _THINNEST)
        left = min(100 * max(start, 0) / self._end, 100 - width)
        return Bar(round(left, 2), round(width, 2), kind, is_critical)


def timeline_svg(history: RunHistory) -> str:
    """Draw a run's calls as an SVG document, which follows the reader's light or dark scheme."""
    timing = timing_of(history)
    timeline = Timeline(history.calls, timing, _PICTURE_LANES)
    labels = [_fitted(clean(lane.label)) for lane in timeline.lanes]
    return render(
        "timeline.svg",
        timeline=timeline,
        timing=timing,
        calls=history.made,
        labels=labels,
        label_cells=max(map(cells, labels), default=0),
        css=stylesheet("timeline.css"),
    )


def _round_up(number: float) -> float:
    power = 10.0 ** math.floor(math.log10(number))
    return next(m * power for m in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15) if m * power >= number)


def _step(call: CallAttempt) -> str:
    return re.sub(r"\[\d+\]", "[…]", call.name)


def _groups(calls: list[CallAttempt], most: int) -> list[list[CallAttempt]]:
    if len(calls) <= most:
        return [[call] for call in calls]
    by_step: defaultdict[str, list[CallAttempt]] = defaultdict(list)
    # An item's further tries stay beside its first.
    for call in sorted(calls, key=lambda c: (c.visit.number, c.record.item or 0)):
        by_step[_step(call)].append(call)
    size = max(_MOST_IN_A_LANE, math.ceil(2 * len(calls) / most))
    groups = [part for some in by_step.values() for part in _parts(some, size)]
    if len(groups) > most:
        return _parts(calls, math.ceil(len(calls) / most))
    return sorted(groups, key=lambda group: group[0].number)


def _parts(calls: list[CallAttempt], size: int) -> list[list[CallAttempt]]:
    return [calls[start : start + size] for start in range(0, len(calls), size)]


def _label(calls: list[CallAttempt]) -> str:
    if len(calls) == 1:
        return calls[0].name
    items = [call.record.item for call in calls]
    if len(steps := {_step(call) for call in calls}) == 1:
        if None not in items and not calls[0].visit.within:
            indexes = sorted(item or 0 for item in items)
            steps = {steps.pop().replace("…", f"{indexes[0]}…{indexes[-1]}")}
        return f"{steps.pop()} \N{MULTIPLICATION SIGN} {len(calls):,}"
    return f"calls {calls[0].number:,} to {calls[-1].number:,}"


def _fitted(label: str) -> str:
    """Cut a label at its start, since its end tells it from its neighbours."""
    if cells(label) <= _LABEL_CELLS:
        return label
    label = label[-_LABEL_CELLS:]
    while cells(label) >= _LABEL_CELLS:
        label = label[1:]
    return f"…{label}"
