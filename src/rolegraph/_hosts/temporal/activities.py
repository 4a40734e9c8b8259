"""The activities that call a tool, a model or a node's function, through the live world.

A failure is an outcome, which the graph's own rules retry. Temporal delivers an activity again
only if its worker was lost. It then finds the outcome in the journal or, of a write, the claim.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from typing import Any

from langgraph.runtime import Runtime
from temporalio import activity

from rolegraph._base.concurrency import shielded, stop_if_cancelled
from rolegraph._base.secrets import Vault
from rolegraph._engine.world import Attempt
from rolegraph._hosts.temporal.client import TemporalHost
from rolegraph._hosts.temporal.payloads import read_attempt
from rolegraph._hosts.temporal.turns import Job, lease_for
from rolegraph._journal import Cancelled, SharedLease
from rolegraph._journal.lease import ref_of
from rolegraph._runtime.invoker import Invoker
from rolegraph._runtime.live import LiveWorld
from rolegraph._runtime.recorded_calls import call_record
from rolegraph._runtime.resources import RunResources
from rolegraph._runtime.telemetry import Watch
from rolegraph._runtime.tenant_store import store_of
from rolegraph._state.records import CallRecord, FunctionRecord, Outcome, VisitId, non_defaults
from rolegraph._state.run_keys import id_of

MOST_DELIVERIES = 10  # A call that kills its worker must not go on killing them all.


class _WorkerResources(RunResources):
    def supply(self, what: str) -> Any:
        return Runtime(store=self.store) if what == "runtime" else super().supply(what)


@dataclass(frozen=True)
class CallActivities:
    """Each gives an outcome's fields, or None if the run must not go on."""

    host: TemporalHost
    since: float = field(default_factory=time.monotonic)

    @contextlib.asynccontextmanager
    async def _world(self, job: Job, lease: SharedLease, visit: int) -> AsyncIterator[LiveWorld]:
        """Give a world for one call, once the records that came with it are stored."""
        graph, run, info = self.host.graph, lease.run, activity.info()
        await lease.flush()
        spent = job["now"] + (info.started_time - info.scheduled_time).total_seconds()
        store = store_of(run, self.host.store, may_be_forgotten=job["may_be_forgotten"])
        resources = _WorkerResources(store, Watch(id_of(run), graph.name, None))
        invoker, durations = Invoker(Vault(run), resources), self.host.journal.durations(graph.name)
        try:
            world = LiveWorld(graph, lease, invoker, durations, spent=spent, retraces=True)
            await world.earlier(VisitId(visit))
            yield world
        finally:
            await resources.close()

    def _attempt(self, job: Job) -> tuple[Attempt, SharedLease]:
        attempt = read_attempt(self.host.graph.family(), job["attempt"])
        lease = lease_for(self.host.journal, job)
        names = attempt.visit.number, (attempt.call.id, attempt.number), attempt.purpose
        lease.refs = lease.ref_of_attempt("intent", *names), lease.ref_of_attempt("call", *names)
        return attempt, lease

    async def look_up(self, job: Job) -> Job | None:
        attempt, lease = self._attempt(job)
        async with self._world(job, lease, attempt.visit.number) as world:
            if outcome := await world.look_up(attempt):
                await lease.flush()
        return {"outcome": non_defaults(outcome) if outcome else None}

    async def call(self, job: Job) -> Job | None:
        attempt, lease = self._attempt(job)
        visit, is_read = attempt.visit.number, attempt.call.effect == "read"
        lock = lease.holding(attempt.call.id, attempt.timeout)
        async with (
            contextlib.nullcontext(True) if is_read else lock as is_mine,
            self._world(job, lease, visit) as world,
        ):
            if not is_read and self._is_stale(job["rechecked"]) and not await lease.records(visit):
                await self.host.journal.take_over(lease.run)  # The next turn reads again.
                return None
            if not is_mine or activity.info().attempt > MOST_DELIVERIES:
                lease.note(call_record(attempt, _lost(attempt), job["now"], job["now"]))
            else:
                await world.pace(attempt)
                await (world.call(attempt) if is_read else self._write(world, attempt, lease.run))
            return await shielded(_recorded(lease, visit))

    def _is_stale(self, rechecked: float | None) -> bool:
        """Whether the workers may all have been away since a write's recheck."""
        info, my_age = activity.info(), time.monotonic() - self.since
        if rechecked is None:
            return False
        return info.attempt > 1 or info.started_time.timestamp() - rechecked > my_age

    async def _write(self, world: LiveWorld, attempt: Attempt, run: str) -> None:
        """Make a write, which hears of a cancel from the journal as it does on one machine."""
        writing = asyncio.create_task(world.call(attempt))
        try:
            async with self.host.journal.cancellations.calling(run, writing.cancel):
                await writing
        except asyncio.CancelledError:
            stop_if_cancelled()
            raise Cancelled from None

    async def apply(self, job: Job) -> Job | None:
        visit, node = VisitId(**job["visit"]), job["node"]
        function = self.host.graph.family()[job["graph"]].functions[node]
        lease = lease_for(self.host.journal, job)
        lease.refs = (ref_of("function", visit.number, visit.scope),)
        async with self._world(job, lease, visit.number) as world:
            if activity.info().attempt > MOST_DELIVERIES:
                lost = Outcome(kind="error", message=f"the workers that ran {node} were all lost")
                world.record(FunctionRecord(visit=visit, node=node, outcome=lost))
            else:
                await world.apply(function, job["args"], job["timeout"], node, visit)
            return await shielded(_recorded(lease, visit.number))

    async def kept_plan(self, job: Job) -> Job | None:
        """The workflow records what was found, since only one delivery's answer reaches it."""
        lease = self.host.journal.share(job["run"], job["token"])
        return {"steps": await lease.kept_plan(job["key"])}

    async def free(self, job: Job) -> Job | None:
        await lease_for(self.host.journal, job).free(job["key"], job["call"])
        return {}

    async def release(self, job: Job) -> Job | None:
        lease = lease_for(self.host.journal, job)
        await lease.release(job["key"], job["generation"], VisitId(**job["visit"]))
        return {}


async def _recorded(lease: SharedLease, visit: int) -> Job:
    """Give the outcome that the journal holds. If two deliveries raced, that is the first's."""
    *_, record = await lease.records(visit)
    assert isinstance(record, CallRecord | FunctionRecord)
    return {"outcome": non_defaults(record.outcome)}


def _lost(attempt: Attempt) -> Outcome:
    outcome = Outcome(kind="transient", message="the worker that was making it was lost")
    if attempt.call.effect == "read":
        return outcome
    kind = "transient" if attempt.tool.idempotent else "unknown_outcome"
    return replace(outcome, kind=kind, unsure=True)
