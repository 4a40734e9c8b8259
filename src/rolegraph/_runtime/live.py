"""The real world: tools are called, time passes, and the journal is written."""

from __future__ import annotations

import asyncio
import math
import random
from collections.abc import Awaitable
from dataclasses import replace
from typing import Any

from rolegraph._base.codec import digest
from rolegraph._base.secrets import markers
from rolegraph._engine.world import OUT_OF_TIME, Attempt, Backoff, Pacing
from rolegraph._graph.graph import Graph
from rolegraph._graph.spec.base import DEFAULT_TIMEOUT
from rolegraph._graph.tools.function import Function
from rolegraph._graph.tools.registry import Tool
from rolegraph._journal import Lease
from rolegraph._journal.claims import claim_key
from rolegraph._journal.durations import Durations
from rolegraph._runtime import rate_limits
from rolegraph._runtime.invoker import Invoker
from rolegraph._runtime.recorded_calls import Recorded, call_record
from rolegraph._runtime.secret_recovery import Secrets
from rolegraph._runtime.writes import Writes
from rolegraph._state.frame import CallState
from rolegraph._state.records import (
    BackoffRecord,
    CallRecord,
    ClockRecord,
    EarlyRecord,
    FunctionRecord,
    Outcome,
    PlanRecord,
    Record,
    StepRecord,
    VisitId,
)

_WORTH_STORING, _WORTH_A_PAUSE = 2.0, 30.0  # Seconds of a back-off.


def _of_a_read(outcome: Outcome) -> Outcome:
    return replace(outcome, unsure=False, happened=False) if outcome.kind else outcome


class LiveWorld:
    is_replay = False

    def __init__(
        self,
        graph: Graph,
        lease: Lease,
        invoker: Invoker,
        durations: Durations,
        *,
        spent: float,
        is_new: bool = False,
        retraces: bool = False,
        is_unattended: bool = False,
    ) -> None:
        """`is_new` says that the run began in this very call, so no visit of it was made before.

        `retraces` says that a visit may be made again after its successors, and must go as it did.
        `is_unattended` says that no caller awaits the run's ending, so it may pause for a back-off.
        """
        assert invoker.resources is not None
        self._lease, self._invoker, self._resources = lease, invoker, invoker.resources
        self._durations, self._is_new, self._retraces = durations, is_new, retraces
        self._is_unattended = is_unattended
        self._loop_time = asyncio.get_running_loop().time
        self._zero = self._loop_time() - spent
        self._budget = graph.spec.budget.seconds or math.inf
        self._secrets = Secrets(lease, graph, invoker, may_be_lost=not is_new)
        self._recorded = Recorded([])
        self._furthest: float = math.inf  # No earlier process has made a later visit.
        self._is_late: set[str] = set()  # Calls whose turn would come after the budget ran out.

    @property
    def pacing(self) -> Pacing:
        return self

    @property
    def _writes(self) -> Writes:
        """To keep it would make a cycle, and leave every run to the garbage collector."""
        return Writes(self._lease, self._secrets, self._now, self._time_left, self._invoke)

    def _now(self) -> float:
        return self._loop_time() - self._zero

    def _time_left(self) -> float:
        return self._budget - self._now()

    def clock(self, visit: VisitId) -> float:
        return self._recorded.clock(visit, self._now()) if visit.scope else self._now()

    def today(self) -> float:
        return self._lease.now()

    async def time_of(self, visit: VisitId, pauses: int) -> float:
        await self.earlier(visit)
        if not (record := self._recorded.time_of(visit, pauses)):
            self._lease.note(record := ClockRecord(visit=visit, now=self.today(), pause=pauses))
        return record.now

    async def back_off(self, backoff: Backoff) -> float | None:
        wait = min(backoff.jittered(random.uniform), self._time_left())
        if max(backoff.seconds, backoff.at_least) >= _WORTH_STORING:
            due, wait = await self._left_of(backoff, wait)
            if wait >= _WORTH_A_PAUSE and backoff.may_pause and self._is_unattended:
                return due
        await self._invoker.sleep(wait)
        return None

    async def _left_of(self, backoff: Backoff, wait: float) -> tuple[float, float]:
        """Give a back-off's due time and the seconds to then, as a restart must find them."""
        if backoff.name == "edge":  # A call's visit has read its records already.
            await self.earlier(backoff.visit)
        if not (record := self._recorded.backoff(backoff)):
            due = self.today() + wait
            record = BackoffRecord(visit=backoff.visit, name=backoff.name, seconds=wait, due=due)
            self._lease.note(record)
            await self._lease.flush()
        return record.due, max(0, min(record.due - self.today(), record.seconds))

    def record(self, record: Record) -> None:
        self._lease.note(record)
        self._resources.watch.recorded(record)

    async def earlier(self, visit: VisitId) -> list[StepRecord]:
        if not visit.scope and not self._is_new:
            records = await self._records_of(visit.number)
            self._recorded = Recorded(records)
            self._invoker.vault.expect(markers(records))
            # The frame's time lacks what was spent in a visit that was cut short.
            ends = (r.started + r.seconds for r in records if isinstance(r, CallRecord))
            self._zero = min(self._zero, self._loop_time() - max(ends, default=0))
        return self._recorded.calls_at(visit)

    async def _records_of(self, visit: int) -> list[Record]:
        if visit > self._furthest:
            return []
        records = await self._lease.records(visit)
        self._furthest = max([visit, *(record.visit.number for record in records)])
        return [record for record in records if record.visit.number == visit]

    async def apply(
        self, function: Function, args: dict[str, Any], timeout: float, node: str, visit: VisitId
    ) -> Outcome:
        # A sub-agent's frame is not stored at each visit, so it too must retrace its steps.
        retraces = self._retraces or bool(visit.scope)
        if self._retraces:
            await self.earlier(visit)
        if retraces and (before := self._recorded.function(visit)):
            return before
        await self._secrets.recover(args)
        outcome = await self._invoker.invoke(function, args, "", timeout, self._time_left())
        outcome = await self._secrets.masked(outcome)
        # A replay has no store and no secret.
        if retraces or function.injected or markers([args, outcome.value]):
            self.record(FunctionRecord(visit=visit, node=node, outcome=outcome))
        return outcome

    async def kept_plan(self, sought: PlanRecord) -> dict[str, str] | None:
        await self.earlier(sought.visit)
        if not (record := self._recorded.plan(sought)):
            self.record(record := replace(sought, steps=await self._lease.kept_plan(sought.key)))
        return record.steps

    async def free(self, call: CallState) -> None:
        await self._lease.free(claim_key(call), call.id)

    async def release(self, key: str, generation: int | None, visit: VisitId) -> None:
        await self._lease.release(key, generation, visit)

    async def look_up(self, attempt: Attempt) -> Outcome | None:
        if self._recorded.began(attempt):
            return self._recorded.looked_up(attempt)
        return await self._writes.look_up(attempt)

    async def durations(self) -> dict[str, float]:
        return await self._durations.typical()

    async def pace(self, attempt: Attempt) -> None:
        is_made = attempt.early or (not attempt.afresh and self._recorded.outcome(attempt))
        if not is_made and not await rate_limits.wait_turn(attempt.tool, self._time_left()):
            self._is_late.add(attempt.call.id)

    async def call(self, attempt: Attempt) -> Outcome:
        if not (self._is_new or attempt.afresh) and (outcome := self._recorded.outcome(attempt)):
            return outcome
        call, started = attempt.call, self._now()
        if started >= self._budget or call.id in self._is_late:
            outcome, ended = replace(OUT_OF_TIME, unsure=call.in_doubt), started
        elif attempt.early and call.signature in self._resources.early:
            outcome, started, ended = await self._resources.early.pop(call.signature)
        elif call.effect == "read":
            outcome = await self._invoke(attempt, call.id, self._budget - started)
            outcome, ended = _of_a_read(outcome), self._now()
            self._durations.see(call.tool, ended - started)
        else:
            await self._secrets.recover(call.args)  # It may stop the run, so before the intent.
            outcome = await self._writes.make(attempt, was_begun=self._recorded.began(attempt))
            if outcome.made:
                self._durations.see(call.tool, self._now() - started)
            return outcome
        self._lease.note(call_record(attempt, outcome, started, ended))
        return outcome

    def _invoke(self, attempt: Attempt, key: str, left: float) -> Awaitable[Outcome]:
        make = self._invoker.attempt if self._is_new else self._attempt_with_secrets
        return self._resources.watch.attempt(attempt, lambda: make(attempt, key, left))

    async def _attempt_with_secrets(self, attempt: Attempt, key: str, left: float) -> Outcome:
        await self._secrets.recover({} if attempt.prompt else attempt.call.args)
        return await self._secrets.masked(await self._invoker.attempt(attempt, key, left))

    def read_early(
        self, tool: Tool, args: dict[str, Any], signature: str, step: str, visit: VisitId
    ) -> asyncio.Future[tuple[Outcome, float, float]]:
        async def read() -> tuple[Outcome, float, float]:
            id = digest(self._lease.run, visit.number, signature)
            call, started = CallState(id, tool.name, args, signature, "read", 0, 0), self._now()
            timeout = tool.policy.timeout or DEFAULT_TIMEOUT
            attempt = Attempt(
                call=call, number=1, tool=tool, visit=visit, step=step, timeout=timeout
            )
            outcome = _of_a_read(await self._invoke(attempt, id, self._time_left()))
            return outcome, started, self._now()

        early = self._resources.early
        if signature not in early:
            self.record(EarlyRecord(visit=visit, tool=tool.name, args=args))
            early[signature] = asyncio.create_task(read())
        return early[signature]
