"""The world as a journal recorded it. No tool is called, no time passes and nothing is stored."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from typing import Any

from rolegraph._base.secrets import Vault, alike, markers
from rolegraph._engine.world import Attempt, Backoff
from rolegraph._graph.tools.function import Function
from rolegraph._runtime.invoker import Invoker
from rolegraph._runtime.recorded_calls import Recorded
from rolegraph._state.frame import CallState
from rolegraph._state.history import RunHistory
from rolegraph._state.records import (
    CallRecord,
    FunctionRecord,
    NodeRecord,
    Outcome,
    PlanRecord,
    Record,
    StepRecord,
    VisitId,
)


class Unrecorded(Exception):
    """The replay wants what the recorded run never did. The argument says what."""


class ReplayWorld:
    pacing, is_replay = None, True

    def __init__(self, history: RunHistory, vault: Vault) -> None:
        self.noted: list[Record] = []
        self.used: set[tuple[str, int]] = set()
        self._invoker, self._recorded = Invoker(vault), Recorded(history.records)
        self._began = history.start.at
        self._stored_at = {record.visit.number: record.at for record in reversed(history.records)}
        self._times = [(node.visit.number, node.seconds) for node in history.of(NodeRecord)]
        self._functions: defaultdict[tuple[str, str], deque[FunctionRecord]] = defaultdict(deque)
        for record in {record.visit: record for record in history.of(FunctionRecord)}.values():
            self._functions[record.visit.agent, record.node].append(record)

    def clock(self, visit: VisitId) -> float:
        if (recorded := self._recorded.clock(visit, math.inf)) < math.inf:
            return recorded
        return max((at for number, at in self._times if number <= visit.number), default=0.0)

    def today(self) -> float:
        return self._began

    async def time_of(self, visit: VisitId, pauses: int) -> float:
        """A graph that has since come to read the time gets that of the visit's records."""
        record = self._recorded.time_of(visit, pauses)
        return record.now if record else self._stored_at.get(visit.number, self._began)

    async def back_off(self, backoff: Backoff) -> float | None:
        return None

    async def release(self, key: str, generation: int | None, visit: VisitId) -> None:
        return

    def record(self, record: Record) -> None:
        self.noted.append(record)

    async def earlier(self, visit: VisitId) -> list[StepRecord]:
        return self._recorded.calls_at(visit)

    async def look_up(self, attempt: Attempt) -> Outcome | None:
        return await self.call(attempt) if self._recorded.looked_up(attempt) else None

    async def call(self, attempt: Attempt) -> Outcome:
        outcome = self._recorded.outcome(attempt) or self._reply_if_masked(attempt)
        if outcome is None:
            raise Unrecorded(attempt)
        self.used.add((attempt.call.id, attempt.number))
        return outcome

    def _reply_if_masked(self, attempt: Attempt) -> Outcome | None:
        """Find a prompt that differs only in words that the run knew to be secrets."""
        for record in self._recorded.calls_at(attempt.visit) if attempt.prompt else ():
            if isinstance(record, CallRecord) and markers(record.prompt) and attempt.prompt:
                is_its = (record.visit, record.attempt) == (attempt.visit, attempt.number)
                if is_its and alike(record.prompt, attempt.prompt.messages):
                    return record.outcome
        return None

    async def kept_plan(self, sought: PlanRecord) -> dict[str, str] | None:
        record = self._recorded.plan(sought)
        return record.steps if record else None

    async def free(self, call: CallState) -> None:
        return

    async def apply(
        self, function: Function, args: dict[str, Any], timeout: float, node: str, visit: VisitId
    ) -> Outcome:
        """Call a rule again, since it may have changed, unless it needs what is not here."""
        recorded = self._functions[visit.agent, node]
        if function.injected or markers(args):
            if not recorded:
                raise Unrecorded(function.name)
            return recorded.popleft().outcome
        new = await self._invoker.invoke(function, args, "", timeout, math.inf)
        old = recorded.popleft().outcome if recorded and recorded[0].visit == visit else new
        # Only the record can say which of its words the run knew to be secrets.
        return old if markers(old.value) and alike(old.value, new.value) else new
