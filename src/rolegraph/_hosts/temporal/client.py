"""The host for runs on Temporal: it hands them over, and waits. It calls no tool and no model.

What is wrong with an input or an answer is found here first, so that it never enters a history.
A run's outcome is read from the journal, where it stays after Temporal has forgotten the run.
"""

from __future__ import annotations

import asyncio
import contextlib
import datetime as dt
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from langgraph.store.base import BaseStore
from temporalio.client import (
    WithStartWorkflowOperation,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import WorkflowIDConflictPolicy

from rolegraph._base.concurrency import stop_if_cancelled
from rolegraph._base.secrets import Vault
from rolegraph._graph.graph import Graph
from rolegraph._hosts.answering import who_answers
from rolegraph._hosts.host import Home, Options, Resumption
from rolegraph._hosts.readiness import require_tools
from rolegraph._hosts.temporal.compatibility import require_fit, shape_of
from rolegraph._hosts.temporal.connection import Server
from rolegraph._hosts.temporal.payloads import pack
from rolegraph._journal import Journal, Lease
from rolegraph._state.events import events_of
from rolegraph._state.frame import Frame
from rolegraph._state.run_keys import id_of
from rolegraph.errors import Malformed, NotAllowed, RunBusy, RunError

_LOOK_AFTER = 5.0  # Seconds between looks at the health of a run that is being waited for.
_TASK_TIMEOUT = dt.timedelta(seconds=10)  # After this, a lost worker's workflows go to another.
_RUNNING = WorkflowExecutionStatus.RUNNING
_REFUSALS = {kind.__name__: kind for kind in (RunBusy, NotAllowed, Malformed)}


class TemporalHost:
    def __init__(self, graph: Graph, journal: Journal, store: BaseStore, address: str) -> None:
        self.server, self.address = Server(address, journal), address
        require_tools(graph)
        require_fit(graph)
        self.graph, self.journal, self.store = graph, journal, store
        self.home, self._shape = Home(temporal=address), shape_of(graph)
        self._worker_seen = -_LOOK_AFTER

    def for_graph(self, graph: Graph) -> TemporalHost:
        host = TemporalHost(graph, self.journal, self.store, self.address)
        host.server = self.server
        return host

    async def queue(self) -> str:
        await self.server.connect()
        return self.server.queue(self.graph.name, self._shape)

    async def prepare(self, options: Options) -> None:
        for name in ("config", "context", "secrets"):
            if getattr(options, name):
                raise RunError(
                    f"`{name}` cannot reach the workers of a run on Temporal. Leave it out."
                )

    def vet_secrets(self, vault: Vault, what: str) -> None:
        if vault.size:
            raise RunError(
                f"{what} holds a secret, such as a password in a URL. A secret is never stored, so "
                "it cannot reach a worker on Temporal. Let the tool read it from the worker's "
                "environment."
            )

    @contextlib.asynccontextmanager
    async def hold(self, run: str, *, may_start: bool) -> AsyncIterator[Lease]:
        """A caller only records a start. The workflow keeps order among all that comes after."""
        if may_start and not await self.journal.look_up(run):
            await self.require_worker("No run was started.")
        yield self.journal.share(run, 0)

    async def go_on(self, lease: Lease, resumption: Resumption, options: Options) -> Frame:
        run, follower = lease.run, self.journal.follower(lease.run)
        if resumption.was is None:
            client, settings = await self.server.connect(), await self._workflow(run)
            with self.server.asking():
                await client.start_workflow(
                    "rolegraph.run", run, **settings, rpc_timeout=self.server.timeout
                )
        else:
            await self.require_worker(f"Run {run} is as it was.")
            is_forced = bool(resumption.graph) or resumption.was != "running"
            await self.leave_old_queue(run, is_forced=is_forced)
            await follower.skip()
            await self._send(run, resumption.given, options)
        begun: set[tuple[str, int]] = set()

        async def tell() -> None:
            if options.emit:
                for event in events_of(id_of(run), await follower.fresh(), begun):
                    options.emit(event)

        return await self._outcome(run, tell)

    async def require_worker(self, outcome: str) -> None:
        if time.monotonic() - self._worker_seen < _LOOK_AFTER:
            return
        if not await self.server.has_worker(await self.queue()):
            raise RunError(
                f"No worker on {self.address} serves this version of {self.graph.name} with the "
                f"journal {self.journal.name}. {outcome} Start one with the same graph, tools "
                f"and journal: rolegraph worker {self.graph.reference or 'GRAPH'} "
                f"--temporal {self.address} --journal {self.journal.name} (agent.serve())."
            )
        self._worker_seen = time.monotonic()

    async def leave_old_queue(self, run: str, *, is_forced: bool) -> None:
        """End a workflow that this graph's workers cannot replay. To the run that is a crash."""
        old = await self.server.describe(run)
        if old is None or old.status != _RUNNING or old.task_queue == await self.queue():
            return
        if is_forced or not await self.server.has_worker(old.task_queue, wait=False):
            await self.server.terminate(old, "The run goes on under a changed graph.")

    async def _workflow(self, run: str) -> dict[str, Any]:
        queue = await self.queue()
        return {
            "id": self.server.workflow_id(run),
            "task_queue": queue,
            "id_conflict_policy": WorkflowIDConflictPolicy.USE_EXISTING,
            "task_timeout": _TASK_TIMEOUT,
        }

    async def wake(self, run: str) -> None:
        """Have a run's workflow look at the journal, starting one if it has none."""
        client, settings = await self.server.connect(), await self._workflow(run)
        with self.server.asking():
            await client.start_workflow(
                "rolegraph.run",
                run,
                **settings,
                start_signal="wake",
                rpc_timeout=self.server.timeout,
            )

    async def _send(self, run: str, answers: dict[str, Any], options: Options) -> None:
        """Give the answers to the run's workflow, starting one if it has none."""
        client, settings = await self.server.connect(), await self._workflow(run)
        groups = [options.groups] if isinstance(options.groups, str) else list(options.groups or ())
        sending = client.execute_update_with_start_workflow(
            "answer",
            pack(run, {"answers": answers, "by": who_answers(options.by), "groups": groups}),
            start_workflow_operation=WithStartWorkflowOperation("rolegraph.run", run, **settings),
        )
        with self.server.asking():
            await self._delivered(run, asyncio.create_task(sending))

    async def _delivered(self, run: str, sending: asyncio.Task[Any]) -> None:
        again = f"The answers may not have been taken: resume run {run} to see."
        try:
            while not (await asyncio.wait([sending], timeout=_LOOK_AFTER))[0]:
                await self.require_worker(again)
            sending.result()
        except WorkflowUpdateFailedError as error:
            kind = _REFUSALS.get(getattr(error.cause, "type", ""), RunError)
            raise kind(getattr(error.cause, "message", None) or again) from None
        except WorkflowUpdateRPCTimeoutOrCancelledError:
            stop_if_cancelled()
            raise RunError(f"Temporal at {self.address} did not reply. {again}") from None
        finally:
            sending.cancel()
            sending.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def _outcome(self, run: str, tell: Callable[[], Awaitable[None]]) -> Frame:
        """Wait for a pause or the end. A caller that leaves does not stop the run."""
        pause, looked = 0.01, time.monotonic()
        while not (frame := await self._at_rest(run)):
            await tell()
            if time.monotonic() - looked > _LOOK_AFTER:
                await self._look_after(run)
                looked = time.monotonic()
            await asyncio.sleep(pause := min(1.2 * pause, 0.25))
        await tell()
        return frame

    async def _at_rest(self, run: str) -> Frame | None:
        if (await self.journal.find(run)).stored_status in ("queued", "running"):
            return None
        if await self.journal.schedule.is_due(run):
            return None
        stored = await self.journal.load(run)  # Someone may have answered meanwhile.
        frame, is_waiting = stored.frame, stored.row.stored_status == "waiting"
        return frame if frame.status or (is_waiting and frame.waits) else None

    async def _look_after(self, run: str) -> None:
        found = await self.server.describe(run)
        if found and found.status == _RUNNING:
            if found.task_queue == await self.queue():
                await self.require_worker(f"Run {run} goes on by itself when one does.")
            elif not await self.server.has_worker(found.task_queue):
                raise RunError(
                    f"The workers of run {run} have gone. Resume it to move it to yours."
                )
            if found.raw_description.pending_workflow_task.attempt > 5:
                raise RunError(
                    f"Run {run} is stuck: its workflow task fails. See the worker's log."
                )
        elif found and found.status == WorkflowExecutionStatus.CONTINUED_AS_NEW:
            return
        elif (await self.journal.find(run)).stored_status == "running":
            raise RunError(
                f"The workflow of run {run} has stopped: {await self.why_stopped(run)}. "
                f"No write was started unrecorded; resume run {run} to go on."
            )

    async def why_stopped(self, run: str) -> str:
        handle = (await self.server.connect()).get_workflow_handle(self.server.workflow_id(run))
        try:
            with self.server.asking():
                await handle.result(follow_runs=False)
        except WorkflowFailureError as error:
            return str(error.cause.__cause__ or error.cause).rstrip(".")
        return "it has closed"
