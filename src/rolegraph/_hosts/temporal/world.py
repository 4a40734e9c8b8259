"""The world as a workflow has it: calls are activities, and time and chance are Temporal's.

This is workflow code. Given the same history, it must ask for the same things in the same order.
"""

from __future__ import annotations

import asyncio
import datetime as dt
import math
from dataclasses import replace
from typing import Any, cast

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, is_cancelled_exception

from rolegraph._base.concurrency import shielded, stop_if_cancelled
from rolegraph._engine.world import Attempt, Backoff
from rolegraph._graph.graph import Graph
from rolegraph._graph.tools.function import Function
from rolegraph._hosts.temporal.payloads import (
    lend,
    pack,
    read_records,
    unpack,
    write_attempt,
    write_records,
)
from rolegraph._journal import Cancelled
from rolegraph._journal.claims import claim_key
from rolegraph._journal.lease import ref_of
from rolegraph._runtime.recorded_calls import Recorded, call_record
from rolegraph._state.frame import CallState, Frame
from rolegraph._state.records import (
    REREADS,
    ClockRecord,
    Outcome,
    PlanRecord,
    Record,
    StepRecord,
    VisitId,
)

HEARTBEAT_TIMEOUT = 5.0  # Seconds of silence after which a worker counts as lost.

# Temporal ends a workflow at 51,200 events or 50 MiB. The rest is for the calls in flight.
MOST_EVENTS, MOST_BYTES = 48_000, 44 * 2**20
_WIDTH = 256  # Activities at once. Temporal allows 2,000, and 4 MiB for all that start together.

_FOR_EVER = dt.timedelta(days=365)  # A call keeps its own time limit.
_AGAIN = RetryPolicy(dt.timedelta(seconds=0.2), maximum_interval=dt.timedelta(seconds=5))
_FULL = Outcome(
    kind="budget",
    message="this visit has filled its history on Temporal; spread it over laps with `take`",
    made=False,
)


async def perform(name: str, job: dict[str, Any], summary: str | None = None) -> Any:
    """Have some worker do a job, and another if that one is lost."""
    try:
        result = await workflow.execute_activity(
            f"rolegraph.{name}",
            pack(job["run"], job),
            result_type=RawValue,
            start_to_close_timeout=_FOR_EVER,
            heartbeat_timeout=dt.timedelta(seconds=HEARTBEAT_TIMEOUT),
            retry_policy=_AGAIN,
            summary=summary and summary[:80],
        )
    except ActivityError as error:
        if is_cancelled_exception(error):
            raise asyncio.CancelledError from None
        raise
    return unpack(result)


def _is_full() -> bool:
    info = workflow.info()
    events, size = info.get_current_history_length(), info.get_current_history_size()
    return events > MOST_EVENTS or size > MOST_BYTES


class TemporalWorld:
    pacing = None  # A reply comes whole, and the worker that gets a call keeps its rate.
    is_replay = False

    def __init__(self, graph: Graph, frame: Frame, loaded: dict[str, Any]) -> None:
        self._family, self._frame, self._token = graph.family(), frame, loaded["token"]
        self._recorded = Recorded(read_records(loaded["records"]))
        self._zero = workflow.time() - frame.usage.seconds
        self._skew: float = loaded["now"] - workflow.time()  # Of the journal's clock.
        self._budget = graph.spec.budget.seconds or math.inf
        self._noted: dict[str, Record] = {}  # By ref. They go with each job until one has ended.
        self._rechecked: dict[tuple[VisitId, str], float] = {}  # When each step's recheck began.
        self._width = asyncio.Semaphore(_WIDTH)

    def _now(self) -> float:
        return round(workflow.time() - self._zero, 6)

    def clock(self, visit: VisitId) -> float:
        return self._recorded.clock(visit, self._now()) if visit.scope else self._now()

    def today(self) -> float:
        return workflow.time() + self._skew

    async def time_of(self, visit: VisitId, pauses: int) -> float:
        if not (record := self._recorded.time_of(visit, pauses)):
            self.record(record := ClockRecord(visit=visit, now=self.today(), pause=pauses))
        return record.now

    async def back_off(self, backoff: Backoff) -> float | None:
        wait = min(backoff.jittered(workflow.random().uniform), self._budget - self._now())
        if wait > 0 and not _is_full():
            await workflow.sleep(wait)
        return None

    def record(self, record: Record) -> None:
        # A visit has one record of a kind between two pauses, or one for each call and step.
        frame, visit = self._frame, record.visit
        names = [getattr(record, key, None) for key in ("call", "step", "item", "slot")]
        names += [record.key, record.action] if isinstance(record, PlanRecord) else []
        ref = ref_of(
            record.KIND, visit.number, frame.pauses, frame.round, visit.scope or None, *names
        )
        self._noted[ref] = replace(record, at=workflow.time(), ref=ref)

    async def earlier(self, visit: VisitId) -> list[StepRecord]:
        return self._recorded.calls_at(visit)

    def _job(self, **more: Any) -> dict[str, Any]:
        notes = write_records(self._noted.values())
        return {
            "run": self._frame.id,
            "token": self._token,
            "now": self._now(),
            "notes": notes,
            "may_be_forgotten": self._frame.may_be_forgotten,
        } | more

    async def _do(
        self, name: str, summary: str, *, is_write: bool = False, **more: Any
    ) -> Outcome | None:
        """Give a job's outcome. A write is never cancelled: its outcome has to be known."""
        async with self._width:
            job, sent = self._job(**more), list(self._noted)
            work = perform(name, job, summary)
            result = await (shielded(work) if is_write else work)
        if result is None:
            raise Cancelled
        for ref in sent:
            self._noted.pop(ref, None)
        return None if result.get("outcome") is None else Outcome(**result["outcome"])

    async def look_up(self, attempt: Attempt) -> Outcome | None:
        if self._recorded.began(attempt) or _is_full():
            return self._recorded.looked_up(attempt)
        written = write_attempt(self._family, attempt)
        return await self._do("look_up", attempt.call.tool, attempt=written)

    async def call(self, attempt: Attempt) -> Outcome:
        if not attempt.afresh and (outcome := self._recorded.outcome(attempt)):
            return outcome
        stop_if_cancelled()
        call = attempt.call
        if _is_full() and not self._recorded.began(attempt):
            outcome = replace(_FULL, unsure=call.in_doubt)
            self.record(call_record(attempt, outcome, self._now(), self._now()))
            return outcome
        written, is_write = write_attempt(self._family, attempt), call.effect != "read"
        step = attempt.visit, attempt.step
        if attempt.purpose in REREADS:
            self._rechecked.setdefault(step, workflow.time())
        job = {
            "attempt": written,
            "rechecked": None if attempt.purpose in REREADS else self._rechecked.get(step),
        }
        return cast(Outcome, await self._do("call", call.tool, is_write=is_write, **job))

    async def kept_plan(self, sought: PlanRecord) -> dict[str, str] | None:
        if not (record := self._recorded.plan(sought)):
            job = {"run": self._frame.id, "token": self._token, "key": sought.key}
            found = {} if _is_full() else await perform("kept_plan", job, sought.node)
            self.record(record := replace(sought, steps=found.get("steps")))
        return record.steps

    async def free(self, call: CallState) -> None:
        await self._do("free", call.tool, is_write=True, key=claim_key(call), call=call.id)

    async def release(self, key: str, generation: int | None, visit: VisitId) -> None:
        job: dict[str, Any] = {"key": key, "generation": generation, "visit": vars(visit)}
        await self._do("release", "release", is_write=True, **job)

    async def apply(
        self, function: Function, args: dict[str, Any], timeout: float, node: str, visit: VisitId
    ) -> Outcome:
        if _is_full():
            return _FULL
        graph = [graph.functions.get(node) is function for graph in self._family].index(True)
        job: dict[str, Any] = {"graph": graph, "node": node, "args": args, "timeout": timeout}
        return cast(Outcome, await self._do("apply", node, visit=vars(visit), **job))

    async def _lend(self, name: str, job: dict[str, Any]) -> Any:
        """Have this very worker store the frame, which stays as it is meanwhile."""
        result = await workflow.execute_local_activity(
            f"rolegraph.{name}",
            pack(None, job | {"frame": lend(self._frame)}),
            result_type=RawValue,
            start_to_close_timeout=_FOR_EVER,
            retry_policy=_AGAIN,
        )
        return unpack(result)

    async def checkpoint(self) -> bool:
        """Store the frame between visits, and say whether the run may go on."""
        job, self._noted = self._job(), {}
        return await self._lend("checkpoint", job) is not None

    async def rest(self) -> Any:
        """End the turn. People act on that, so it takes an activity that the history has."""
        stashed = await self._lend("stash", {"run": self._frame.id})
        return await perform("rest", self._job(**stashed))
