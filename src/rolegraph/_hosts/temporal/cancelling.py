"""Cancel a run on Temporal. It needs no graph, and no worker unless one is making a write."""

from __future__ import annotations

import asyncio
import time

from temporalio.client import WorkflowExecutionStatus

from rolegraph._engine.world import DEFAULT_TIMEOUT
from rolegraph._hosts import stored
from rolegraph._hosts.temporal.connection import Server, unless_gone
from rolegraph._hosts.temporal.leases import WorkerLease
from rolegraph._journal import frames as shelf
from rolegraph._journal.journal import ENDED
from rolegraph.errors import RunError
from rolegraph.run import Run

_LOOK_AFTER = 2.0


async def cancel_on(server: Server, run: str) -> Run:
    journal, db = server.journal, server.journal.db
    await db.do(lambda: stored.require_home(journal, run, on_temporal=True))
    client = await server.connect()
    if (await db.do(journal.find, run)).status not in ENDED:
        await db.do(journal.ask_cancel, run)  # From here on, no write starts.
        with server.asking(), unless_gone():
            handle = client.get_workflow_handle(server.workflow_id(run))
            await handle.cancel(rpc_timeout=server.timeout)
    began, looked = time.monotonic(), 0.0
    while (status := (await db.do(journal.find, run)).status) not in ENDED:
        if time.monotonic() - began > DEFAULT_TIMEOUT:
            raise RunError(f"Run {run} was asked to cancel, and is still writing.")
        if time.monotonic() - looked > _LOOK_AFTER:
            await _end_if_idle(server, run, is_waiting=status == "waiting")
            looked = time.monotonic()
        await asyncio.sleep(0.05)
    return (await db.do(stored.load_frame, journal, run)).to_run()


async def _end_if_idle(server: Server, run: str, *, is_waiting: bool) -> None:
    """End the run from here, unless a worker is at it. Writes left in flight become unknown."""
    journal, found = server.journal, await server.describe(run)
    if found and found.status == WorkflowExecutionStatus.RUNNING:
        if not await server.has_worker(found.task_queue, wait=False):
            await server.terminate(found, "The run was cancelled while it had no worker.")
        elif not is_waiting:
            return
    lease = WorkerLease(journal, run)

    def end() -> None:
        turn = shelf.take_turn(journal.db, run, 0)
        if journal.find(run).status not in ENDED:
            frame = stored.load_frame(journal, run)
            stored.mark_cancelled(journal, frame)
            lease.rest(frame, turn)

    await lease.commit(end)
