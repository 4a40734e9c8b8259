"""The real world: tools are called, time passes, and the journal is written."""

from __future__ import annotations

import asyncio
import math
import random
from collections.abc import Awaitable
from dataclasses import replace
from typing import Any

from rolegraph._base.codec import digest
from rolegraph._base.secrets import Vault, markers
from rolegraph._engine.world import DEFAULT_TIMEOUT, OUT_OF_TIME, Attempt, Outcome
from rolegraph._graph.graph import Graph
from rolegraph._graph.tools.function import Function
from rolegraph._graph.tools.registry import Tool
from rolegraph._journal import Lease, Record
from rolegraph._journal.claims import claim_key
from rolegraph._runtime import rate_limits
from rolegraph._runtime.chat_models import ask_model
from rolegraph._runtime.hedging import hedged
from rolegraph._runtime.invoker import Invoker
from rolegraph._runtime.recorded_calls import Recorded, call_record, describe_outcome, read_outcome
from rolegraph._runtime.resources import RunResources
from rolegraph._runtime.secret_recovery import Secrets
from rolegraph._runtime.writes import Writes
from rolegraph._state.frame import CallState
from rolegraph._state.place import VisitId


def _of_a_read(outcome: Outcome) -> Outcome:
    return replace(outcome, unsure=False, happened=False) if outcome.kind else outcome


class LiveWorld:
    def __init__(
        self,
        lease: Lease,
        vault: Vault,
        graph: Graph,
        around: RunResources,
        *,
        spent: float,
        is_new: bool,
        retraces: bool = False,
    ) -> None:
        """`is_new` says that the run began in this very call, so no visit of it was made before.

        `retraces` says that the run may be begun again from the top, as an app's retry does.
        """
        self._retraces = retraces
        self._lease, self._vault, self._around, self._is_new = lease, vault, around, is_new
        self._loop_time = asyncio.get_running_loop().time
        self._zero = self._loop_time() - spent
        self._budget = graph.spec.budget.seconds or math.inf
        self._invoker = Invoker(vault, around.supply)
        self._secrets = Secrets(lease, graph, self._invoker, may_be_lost=not is_new)
        self._writes = Writes(lease, self._secrets, self._now, self._time_left, self.invoke)
        self._recorded = Recorded([])
        self._is_late: set[str] = set()  # Calls whose turn would come after the budget ran out.
        self._durations = lease.journal.durations(graph.name)

    def admit(self, thing: Any) -> Any:
        return self._vault.admit(thing)

    def _now(self) -> float:
        return self._loop_time() - self._zero

    def _time_left(self) -> float:
        return self._budget - self._now()

    def clock(self, place: VisitId) -> float:
        before = self._recorded.body("node", place) if place.scope else None
        return float(before["seconds"]) if before else self._now()

    async def back_off(self, seconds: float, at_least: float = 0.0) -> None:
        wait = max(seconds * random.uniform(0.75, 1.25), min(at_least, DEFAULT_TIMEOUT))
        await asyncio.sleep(min(wait, self._time_left()))

    def record(self, kind: str, place: VisitId, body: dict[str, Any]) -> None:
        self._lease.note(place.record(kind, body))
        self._around.watch.recorded(kind, place, body)

    async def earlier(self, place: VisitId) -> list[Record]:
        if not place.scope and not self._is_new:
            self._recorded = Recorded(await self._lease.records(place.visit))
        return self._recorded.calls_at(place)

    async def answers(self, ids: list[str]) -> dict[str, Any]:
        return await self._lease.answers(ids)

    async def apply(
        self, function: Function, args: dict[str, Any], timeout: float, node: str, place: VisitId
    ) -> Outcome:
        # A sub-agent has no checkpoints, so after a crash it too must retrace its steps exactly.
        retraces = self._retraces or bool(place.scope)
        if self._retraces:
            await self.earlier(place)
        if retraces and (before := self._recorded.body("function", place)):
            return read_outcome(before)
        await self._secrets.recover(args)
        outcome = await self._invoker.invoke(function, args, "", timeout, self._time_left())
        if retraces or function.injected or markers(args):  # A replay has no store or secret.
            self.record("function", place, {"node": node} | describe_outcome(outcome))
        return outcome

    async def free(self, call: CallState) -> None:
        await self._lease.free(claim_key(call), call.id)

    async def look_up(self, attempt: Attempt) -> Outcome | None:
        if self._recorded.began(attempt):
            return self._recorded.looked_up(attempt)
        return await self._writes.look_up(attempt)

    async def durations(self) -> dict[str, float]:
        return await self._durations.typical()

    async def pace(self, attempt: Attempt) -> None:
        is_made = attempt.early or self._recorded.outcome(attempt)
        if not is_made and not await rate_limits.wait_turn(attempt.tool, self._time_left()):
            self._is_late.add(attempt.call.id)

    async def call(self, attempt: Attempt) -> Outcome:
        if not self._is_new and (outcome := self._recorded.outcome(attempt)):
            return outcome
        call, started = attempt.call, self._now()
        if started >= self._budget or call.id in self._is_late:
            outcome, ended = replace(OUT_OF_TIME, unsure=call.unsure), started
        elif attempt.early and call.signature in self._around.early.tasks:
            outcome, started, ended = await self._around.early.tasks.pop(call.signature)
        elif call.effect == "read":
            outcome = await self.invoke(attempt, call.id, self._budget - started)
            outcome, ended = _of_a_read(outcome), self._now()
            self._durations.see(call.tool, ended - started)
        else:
            outcome = await self._writes.make(attempt, was_begun=self._recorded.began(attempt))
            if outcome.made:
                self._durations.see(call.tool, self._now() - started)
            return outcome
        self._lease.note(call_record(attempt, outcome, started, ended))
        return outcome

    def invoke(self, attempt: Attempt, key: str, left: float) -> Awaitable[Outcome]:
        """Call the tool or the model itself. This is what a scenario replaces."""
        return self._around.watch.attempt(attempt, lambda: self._perform(attempt, key, left))

    async def _perform(self, attempt: Attempt, key: str, left: float) -> Outcome:
        tool, args, timeout = attempt.tool, attempt.call.args, attempt.timeout
        if attempt.prompt:
            listen = self._around.watch.tokens_of(attempt)
            return await ask_model(attempt, left, self._vault, listen)
        if not self._is_new:
            await self._secrets.recover(args)
        if (spare := attempt.spare) and (after := tool.policy.hedge):
            return await hedged(
                lambda late: self._invoker.invoke(tool.function, args, key, timeout, left - late),
                after,
                lambda: rate_limits.take_now(tool) and spare(),
            )
        return await self._invoker.invoke(tool.function, args, key, timeout, left)

    def read_early(
        self, tool: Tool, args: dict[str, Any], signature: str, step: str, place: VisitId
    ) -> asyncio.Future[tuple[Outcome, float, float]]:
        async def read() -> tuple[Outcome, float, float]:
            id = digest(self._lease.run, place.visit, signature)
            call, started = CallState(id, tool.name, args, signature, "read", 0, 0), self._now()
            timeout = tool.policy.timeout or DEFAULT_TIMEOUT
            attempt = Attempt(call, 1, tool, place, step, timeout=timeout)
            outcome = _of_a_read(await self.invoke(attempt, id, self._time_left()))
            return outcome, started, self._now()

        early = self._around.early
        if signature not in early.tasks:
            self.record("early", place, {"tool": tool.name, "args": args})
            early.start(signature, read())
        return early.tasks[signature]
