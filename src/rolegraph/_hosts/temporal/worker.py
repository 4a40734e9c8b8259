"""A worker: it runs the workflows and activities of some graphs, until it is cancelled."""

from __future__ import annotations

import asyncio
import contextlib
import datetime as dt
import logging
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

from temporalio import activity
from temporalio.bridge.proto.workflow_activation import WorkflowActivation
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError
from temporalio.worker import (
    UnsandboxedWorkflowRunner,
    Worker,
    WorkflowInstance,
    WorkflowInstanceDetails,
)

from rolegraph._base.concurrency import in_thread, shielded
from rolegraph._base.diagnostics import describe
from rolegraph._base.secrets import mask_urls
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._hosts.readiness import set_up_models
from rolegraph._hosts.temporal.activities import CallActivities
from rolegraph._hosts.temporal.client import TemporalHost
from rolegraph._hosts.temporal.payloads import pack, unpack
from rolegraph._hosts.temporal.sweeper import Sweeper
from rolegraph._hosts.temporal.turns import Job, TurnActivities
from rolegraph._hosts.temporal.workflow import RunWorkflow, WithGraph
from rolegraph._journal import Cancelled, Superseded
from rolegraph.errors import JournalError, RolegraphError, RunError

_BEAT = dt.timedelta(seconds=1)
_PARTING = dt.timedelta(seconds=5)  # What calls get when a worker stops. A write gets all it needs.

_log = logging.getLogger("rolegraph.worker")


class _Workflows(UnsandboxedWorkflowRunner):
    """Runs workflows with no sandbox, as no tool or node's function runs in them."""

    def __init__(self) -> None:
        self._made = weakref.WeakSet[WorkflowInstance]()

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        self._made.add(instance := super().create_instance(det))
        return instance

    def evict(self) -> None:
        """Unwind those that a stopped worker has left in mid-visit.

        Else the garbage collector would, at any moment, and perhaps inside another workflow.
        """
        eviction = WorkflowActivation()
        eviction.jobs.add().remove_from_cache.SetInParent()
        for instance in list(self._made):
            instance.activate(eviction)


async def serve(
    hosts: Sequence[TemporalHost], ready: Callable[[list[str]], None] | None = None
) -> None:
    for host in hosts:
        await set_up_models(host.graph)
    queues = {await host.queue(): host for host in hosts}
    for queue, host in queues.items():  # It finds a wrong namespace or key, and says so.
        await host.server.has_worker(queue, wait=False)
    workflows, workers = _Workflows(), dict[str, tuple[Worker, asyncio.Task[None]]]()
    stopped, adding = asyncio.Event(), asyncio.Lock()

    def watched(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        (task := asyncio.create_task(work)).add_done_callback(lambda _: stopped.set())
        return task

    async def add(host: TemporalHost) -> None:
        async with adding:
            if (queue := await host.queue()) not in workers:
                worker = await _worker(host, queue, workflows)
                workers[queue] = worker, watched(worker.run())

    sweepers = [Sweeper(Lifecycle(it.graph, it.journal, it), add) for it in queues.values()]
    sweeping: list[asyncio.Task[None]] = []
    try:
        for host in queues.values():
            await add(host)
        sweeping += [watched(sweeper.serve(Options())) for sweeper in sweepers]
        if ready:
            ready(list(queues))
        await stopped.wait()
    finally:
        for task in sweeping:
            task.cancel()
        swept = await shielded(asyncio.gather(*sweeping, return_exceptions=True))
        going = [worker for worker, task in workers.values() if not task.done()]
        await shielded(asyncio.gather(*(worker.shutdown() for worker in going)))
        running = (task for _, task in workers.values())
        faults = await shielded(asyncio.gather(*running, return_exceptions=True))
        faults += [fault for fault in swept if isinstance(fault, Exception)]
        await shielded(in_thread(workflows.evict))
    causes = "; ".join(describe(fault.__cause__ or fault) for fault in faults if fault)
    raise RunError(f"The worker has stopped: {mask_urls(causes)}")


async def _worker(host: TemporalHost, queue: str, workflows: _Workflows) -> Worker:
    calls, turns = CallActivities(host), TurnActivities(Lifecycle(host.graph, host.journal, host))
    jobs = [calls.call, calls.look_up, calls.apply, calls.kept_plan, calls.free, calls.release]
    jobs += [turns.load, turns.checkpoint, turns.stash, turns.rest, turns.answer]
    return Worker(
        await host.server.connect(),
        task_queue=queue,
        workflows=[RunWorkflow],
        activities=[_activity(job) for job in jobs],
        interceptors=[WithGraph(host.graph)],
        workflow_runner=workflows,
        max_concurrent_workflow_tasks=16,  # They are threads, and share one interpreter.
        max_concurrent_activities=500,
        sticky_queue_schedule_to_start_timeout=2 * _BEAT,
        max_heartbeat_throttle_interval=_BEAT,
        graceful_shutdown_timeout=_PARTING,
    )


def _activity(work: Callable[[Job], Awaitable[Job | None]]) -> Callable[..., Any]:
    @activity.defn(name=f"rolegraph.{work.__name__}")
    async def run(packed: RawValue) -> RawValue:
        job, heart = unpack(packed), asyncio.create_task(_beat())
        try:
            return pack(job["run"], await _patiently(work, job))
        except Cancelled:
            return pack(None, None)
        except Exception as error:  # Temporal must not try again, nor store a traceback.
            said = str(error) if isinstance(error, RolegraphError) else describe(error)
            if not isinstance(error, RunError):
                _log.exception("Run %s has met a fault.", job["run"])
            kind = type(error).__name__
            raise ApplicationError(mask_urls(said), type=kind, non_retryable=True) from None
        finally:
            heart.cancel()

    return run


async def _beat() -> None:
    while not activity.info().is_local:
        await asyncio.sleep(_BEAT.total_seconds())
        with contextlib.suppress(asyncio.QueueFull):
            activity.heartbeat()


async def _patiently(work: Callable[[Job], Awaitable[Job | None]], job: Job) -> Job | None:
    """Wait for a journal that is away. Any job may be begun again."""
    wait = 0.25
    while True:
        try:
            return await work(job)
        except JournalError as error:
            if isinstance(error, Superseded) and "token" in job:  # Its turn is over.
                return None
            _log.warning("Run %s waits: %s", job["run"], error)
            await asyncio.sleep(wait := min(2 * wait, 10))
