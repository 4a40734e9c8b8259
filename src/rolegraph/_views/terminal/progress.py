"""What a run's events add up to: its visits, their calls, and when those ran. It draws nothing.

An event costs the same however many came before it. Times are on a clock that stands still while
the run waits for a person.
"""

from __future__ import annotations

import bisect
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from rolegraph._graph.graph import Graph
from rolegraph._views.terminal.loops import Laps
from rolegraph.events import Decision, Event, NodeFinished, StepFinished, StepStarted, Token

_ANSWER_KEPT = 4000  # Characters: more than a screen shows of it.


@dataclass
class Busy:
    """The times at which at least one of some calls was running."""

    spans: list[tuple[float, float]] = field(default_factory=list)
    calls: int = 0
    added_up: float = 0.0
    together: float = 0.0

    def add(self, start: float, end: float) -> None:
        """Count a call. None that was counted before may have ended later."""
        self.calls += 1
        self.added_up += end - start
        while self.spans and self.spans[-1][1] >= start:
            first, last = self.spans.pop()
            self.together -= last - first
            start = min(start, first)
        self.spans.append((start, end))
        self.together += end - start

    def within(self, start: float, end: float) -> bool:
        place = bisect.bisect_right(self.spans, start, key=lambda span: span[1])
        return place < len(self.spans) and self.spans[place][0] < end


@dataclass
class Row:
    """The calls of one step, or all that one sub-agent does."""

    name: str
    is_agent: bool
    busy: Busy = field(default_factory=Busy)
    latest: StepStarted | None = None
    running: dict[Any, float] = field(default_factory=dict)  # When each began, the oldest first.
    done: int = 0
    failed: set[Any] = field(default_factory=set)  # The items whose latest try failed.
    retries: int = 0
    failure: StepFinished | None = None  # The latest.
    ending: Decision | None = None  # A sub-agent's.

    @property
    def count(self) -> int:
        return self.done + len(self.failed) + len(self.running)

    def start(self, event: StepStarted, now: float) -> None:
        self.latest, self.ending = event, None
        self.running[_identity(event)] = now
        self.retries += event.attempt > 1
        self.failed.discard(event.item)

    def finish(self, event: StepFinished, now: float) -> None:
        self.running.pop(_identity(event), None)
        self.busy.add(now - event.seconds, now)
        if event.failure:
            self.failure = event
            self.failed.add(event.item)
        else:
            self.done += 1


def _identity(event: StepStarted | StepFinished) -> tuple[Any, ...]:
    return event.within, event.step, event.item, event.tool, event.attempt


@dataclass
class Visit:
    node: str  # Empty while it is not known.
    rows: dict[tuple[str, str], Row] = field(default_factory=dict)
    start: float | None = None  # Of its first call.
    end: float = 0.0
    finished: NodeFinished | None = None
    decision: Decision | None = None


class Progress:
    def __init__(self, graph: Graph) -> None:
        self._edges = graph.spec.edges
        self.roles: dict[str, str] = {name: node.role for name, node in graph.spec.nodes.items()}
        self._failed_tries: dict[tuple[Any, ...], int] = {}
        self.visit = Visit("")
        self.answer = ""  # What a model has written of its answer so far.
        self.laps: Laps[Visit] = Laps()
        self.all = Busy()
        self.by_step: defaultdict[str, Busy] = defaultdict(Busy)
        self.by_tool: defaultdict[str, Busy] = defaultdict(Busy)
        self._ready: list[Visit | str] = []
        self._last: Visit | None = None  # Finished, though its decision may be still to come.
        self._zero: float | None = None
        self._now = 0.0

    def clock(self, moment: float) -> float:
        """Give the running time at a moment of the monotonic clock."""
        return self._now if self._zero is None else moment - self._zero

    def hear(self, event: Event, moment: float) -> None:
        if self._zero is None:
            self._zero = moment - self._now
        self._now = self.clock(moment)
        if isinstance(event, Decision) and not event.within and self._last:
            self._last.decision, self.visit.node = event, event.to or ""
        self.close_visit()
        if isinstance(event, StepStarted | StepFinished):
            event = self._as_a_try(event)
        match event:
            case StepStarted():
                self.visit.start = self._now if self.visit.start is None else self.visit.start
                self._row(event.within, event.step, event.tool).start(event, self._now)
                if not event.within and event.tool.startswith("model "):
                    self.answer = ""
            case StepFinished():
                self._row(event.within, event.step, event.tool).finish(event, self._now)
                self._count(event)
            case Token():
                self.answer = (self.answer + event.text)[-_ANSWER_KEPT:]
            case NodeFinished(within=""):
                self._finish_visit(event)
            case Decision(to=None) if event.within and "/" not in event.within:
                self._row(event.within).ending = event

    def _as_a_try(self, event: StepStarted | StepFinished) -> StepStarted | StepFinished:
        """Number an attempt since its call last succeeded: a read made afresh is a first try."""
        *call, attempt = _identity(event)
        number = self._failed_tries.get((*call, attempt - 1), 0) + 1
        if isinstance(event, StepFinished):
            self._failed_tries.pop((*call, attempt), None)
            if event.failure:
                self._failed_tries[*call, attempt] = number
        return event if number == attempt else replace(event, attempt=number)

    def _row(self, within: str, step: str = "", tool: str = "") -> Row:
        key = (within.partition("/")[0], "") if within else (step, tool)
        if key not in self.visit.rows:
            self.visit.rows[key] = Row(key[0], is_agent=bool(within))
        return self.visit.rows[key]

    def _count(self, event: StepFinished) -> None:
        step = event.within.partition("/")[0].partition("[")[0] or event.step
        for busy in (self.all, self.by_step[step], self.by_tool[event.tool]):
            busy.add(self._now - event.seconds, self._now)

    def _finish_visit(self, event: NodeFinished) -> None:
        # A run that Rolegraph 0.1 began may visit nodes that today's shipped graph lacks.
        last, edges = self.visit, self._edges.get(event.node)
        self.roles[event.node] = event.role
        last.node, last.finished, last.end = event.node, event, self._now
        following = edges[0].target if edges else None
        self._last, self.visit, self.answer = last, Visit(following or ""), ""
        if event.role == "planner":  # Reads that began while it streamed go on in the executor.
            for key in [key for key, row in last.rows.items() if row.running]:
                self.visit.rows[key], self.visit.start = last.rows.pop(key), last.start

    def close_visit(self) -> None:
        """Give up waiting for the decision of the visit that has just finished."""
        if last := self._last:
            calls = sum(row.busy.calls for row in last.rows.values())
            self._ready += self.laps.add(last.node, last, calls)
            self._last = None

    def pause(self, moment: float) -> None:
        """Stop the clock until the next event, and make all that is held back ready."""
        self.close_visit()
        self._ready += self.laps.release()
        if self.visit.rows:
            self.visit.end = self.clock(moment)
            self._ready.append(self.visit)
        self._now = self.clock(moment)
        self.visit, self.answer, self._zero = Visit(self.visit.node), "", None

    def take_ready(self) -> list[Visit | str]:
        """Give what will change no more, once."""
        ready, self._ready = self._ready, []
        return ready

    def held(self) -> list[Visit | str]:
        """Give the finished visits that are not ready yet."""
        return [*self.laps.held(), *filter(None, [self._last])]
