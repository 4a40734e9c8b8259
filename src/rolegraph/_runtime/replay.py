"""The world as a journal recorded it. No tool is called, no time passes and nothing is stored."""

from __future__ import annotations

import asyncio
import math
from collections import defaultdict, deque
from typing import Any

from rolegraph._base.secrets import Vault, markers
from rolegraph._engine.world import Attempt, Outcome
from rolegraph._graph.tools.function import Function
from rolegraph._graph.tools.registry import Tool
from rolegraph._runtime.invoker import Invoker
from rolegraph._runtime.recorded_calls import Recorded, read_outcome
from rolegraph._state.frame import CallState
from rolegraph._state.place import VisitId
from rolegraph._state.records import Record


class Unrecorded(Exception):
    """The replay wants what the recorded run never did. The argument says what."""


def _agent(place: VisitId) -> str:
    return place.scope.rpartition("/")[2].partition("@")[0]


class ReplayWorld:
    def __init__(self, run: str, records: list[Record]) -> None:
        self.noted: list[Record] = []
        self.used: set[tuple[str, int]] = set()
        self._vault = Vault(run)
        self._recorded = Recorded(records)
        self._answers = {r.body["id"]: r.body for r in records if r.kind == "answer"}
        self._times = [(r.visit, r.body["seconds"]) for r in records if r.kind == "node"]
        self._functions: defaultdict[tuple[str, str], deque[Outcome]] = defaultdict(deque)
        for place, body in {VisitId.of(r): r.body for r in records if r.kind == "function"}.items():
            self._functions[_agent(place), body["node"]].append(read_outcome(body))

    def admit(self, thing: Any) -> Any:
        return self._vault.admit(thing)

    def clock(self, place: VisitId) -> float:
        if body := self._recorded.body("node", place):
            return float(body["seconds"])
        return float(max((at for visit, at in self._times if visit <= place.visit), default=0.0))

    async def back_off(self, seconds: float, at_least: float = 0.0) -> None:
        return

    def record(self, kind: str, place: VisitId, body: dict[str, Any]) -> None:
        self.noted.append(place.record(kind, body))

    async def earlier(self, place: VisitId) -> list[Record]:
        return self._recorded.calls_at(place)

    async def look_up(self, attempt: Attempt) -> Outcome | None:
        if outcome := self._recorded.looked_up(attempt):
            self.used.add((attempt.call.id, attempt.number))
        return outcome

    async def durations(self) -> dict[str, float]:
        return {}

    async def pace(self, attempt: Attempt) -> None:
        return

    async def call(self, attempt: Attempt) -> Outcome:
        outcome = self._recorded.outcome(attempt)
        if outcome is None:
            raise Unrecorded(attempt)
        self.used.add((attempt.call.id, attempt.number))
        return outcome

    def read_early(
        self, tool: Tool, args: dict[str, Any], signature: str, step: str, place: VisitId
    ) -> asyncio.Future[tuple[Outcome, float, float]]:
        raise AssertionError("a recorded reply is not streamed, so nothing listens to it")

    async def free(self, call: CallState) -> None:
        return

    async def apply(
        self, function: Function, args: dict[str, Any], timeout: float, node: str, place: VisitId
    ) -> Outcome:
        """Call a rule again, since it may have changed, unless it needs what is not here."""
        if not function.injected and not markers(args):
            return await Invoker(self._vault, str).invoke(function, args, "", timeout, math.inf)
        if not self._functions[_agent(place), node]:
            raise Unrecorded(function.name)
        return self._functions[_agent(place), node].popleft()

    async def answers(self, ids: list[str]) -> dict[str, Any]:
        """Give the answers in the batches in which they came, since that can change a run."""
        given = [self._answers[id] for id in ids if id in self._answers]
        first = min((body["pause"] for body in given), default=0)
        return {body["id"]: body["answer"] for body in given if body["pause"] == first}
