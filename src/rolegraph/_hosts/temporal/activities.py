"""The activities that call a tool, a model or a node's function, through the live world.

A failure is an outcome, which the graph's own rules retry. Temporal delivers an activity again
only if its worker was lost. It then finds the outcome in the journal or, of a write, the claim.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from typing import Any

from langgraph.runtime import Runtime
from temporalio import activity

from rolegraph._base.concurrency import shielded, stop_if_cancelled
from rolegraph._base.secrets import Vault
from rolegraph._engine.world import Attempt, Outcome
from rolegraph._hosts.local import Runner
from rolegraph._hosts.temporal.leases import WorkerLease, ref_of
from rolegraph._hosts.temporal.payloads import read_attempt, read_records
from rolegraph._journal import Cancelled
from rolegraph._journal import frames as shelf
from rolegraph._runtime.live import LiveWorld
from rolegraph._runtime.recorded_calls import call_record, describe_outcome, read_outcome
from rolegraph._runtime.resources import RunResources
from rolegraph._state.place import VisitId
from rolegraph.errors import JournalError

Job = dict[str, Any]

MOST_DELIVERIES = 10  # A call that kills its worker must not go on killing them all.
_CANCEL_POLL = 0.25


class _WorkerResources(RunResources):
    def supply(self, what: str) -> Any:
        return Runtime(store=self.store) if what == "runtime" else super().supply(what)


@dataclass(frozen=True)
class CallActivities:
    """Each gives an outcome's fields, or None if the run must not go on."""

    runner: Runner

    @contextlib.asynccontextmanager
    async def _world(self, job: Job, lease: WorkerLease, visit: int) -> AsyncIterator[LiveWorld]:
        """Give a world for one call, once the records that came with it are stored."""
        graph, run, info = self.runner.graph, lease.run, activity.info()

        def begin() -> None:
            if shelf.turn_of(lease.journal.db, run) > job["turn"]:
                raise Cancelled
            lease.add(read_records(job["notes"]))

        await lease.commit(begin)
        spent = job["now"] + (info.started_time - info.scheduled_time).total_seconds()
        around = _WorkerResources.of(run, graph.name, self.runner.store, None)
        try:
            world = LiveWorld(
                lease, Vault(run), graph, around, spent=spent, is_new=False, retraces=True
            )
            await world.earlier(VisitId(visit))
            yield world
        finally:
            await around.close()

    def _attempt(self, job: Job) -> tuple[Attempt, WorkerLease]:
        attempt = read_attempt(self.runner.graph.family(), job["attempt"])
        names = attempt.place.visit, attempt.call.id, attempt.number
        refs = ref_of("intent", *names), ref_of("call", *names)
        return attempt, WorkerLease(self.runner.journal, job["run"], refs)

    async def look_up(self, job: Job) -> Job | None:
        attempt, lease = self._attempt(job)
        async with self._world(job, lease, attempt.place.visit) as world:
            outcome = await world.look_up(attempt)
            await lease.flush()
        return {"outcome": outcome and describe_outcome(outcome)}

    async def call(self, job: Job) -> Job | None:
        attempt, lease = self._attempt(job)
        visit, is_read = attempt.place.visit, attempt.call.effect == "read"
        lock = lease.holding(attempt.call.id, attempt.timeout)
        async with (
            contextlib.nullcontext(True) if is_read else lock as is_mine,
            self._world(job, lease, visit) as world,
        ):
            if not is_mine or activity.info().attempt > MOST_DELIVERIES:
                lease.note(call_record(attempt, _lost(attempt), job["now"], job["now"]))
            else:
                await world.pace(attempt)
                await (world.call(attempt) if is_read else self._write(world, attempt, lease.run))
            return await shielded(_recorded(lease, visit))

    async def _write(self, world: LiveWorld, attempt: Attempt, run: str) -> None:
        """Make a write, which hears of a cancel from the journal as it does on one machine."""
        journal, is_cancelled = self.runner.journal, False
        writing = asyncio.create_task(world.call(attempt))

        async def watch() -> None:
            nonlocal is_cancelled
            while not is_cancelled:
                await asyncio.sleep(_CANCEL_POLL)
                with contextlib.suppress(JournalError):
                    is_cancelled = await journal.db.do(journal.cancel_asked, run)
            writing.cancel()

        watcher = asyncio.create_task(watch())
        try:
            await writing
        except asyncio.CancelledError:
            stop_if_cancelled()
            raise Cancelled from None
        finally:
            watcher.cancel()

    async def apply(self, job: Job) -> Job | None:
        place, node = VisitId(**job["place"]), job["node"]
        function = self.runner.graph.family()[job["graph"]].functions[node]
        refs = (ref_of("function", place.visit, place.scope),)
        lease = WorkerLease(self.runner.journal, job["run"], refs)
        async with self._world(job, lease, place.visit) as world:
            if activity.info().attempt > MOST_DELIVERIES:
                lost = Outcome(kind="error", message=f"the workers that ran {node} were all lost")
                world.record("function", place, {"node": node} | describe_outcome(lost))
            else:
                await world.apply(function, job["args"], job["timeout"], node, place)
            return await shielded(_recorded(lease, place.visit))

    async def free(self, job: Job) -> Job | None:
        lease = WorkerLease(self.runner.journal, job["run"])
        async with self._world(job, lease, 0):
            await lease.free(job["key"], job["call"])
        return {}


async def _recorded(lease: WorkerLease, visit: int) -> Job:
    """Give the outcome that the journal holds. If two deliveries raced, that is the first's."""
    await lease.flush()
    *_, record = await lease.records(visit)
    return {"outcome": describe_outcome(read_outcome(record.body))}


def _lost(attempt: Attempt) -> Outcome:
    outcome = Outcome(kind="transient", message="the worker that was making it was lost")
    if attempt.call.effect == "read":
        return outcome
    kind = "transient" if attempt.tool.idempotent else "unknown_outcome"
    return replace(outcome, kind=kind, unsure=True)
