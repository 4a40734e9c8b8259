"""Start and resume runs on Temporal, and wait for them. It calls no tool and no model.

What is wrong with an input or an answer is found here first, so that it never enters a history.
A run's outcome is read from the journal, where it stays after Temporal has forgotten the run.
"""

from __future__ import annotations

import asyncio
import contextlib
import datetime as dt
import getpass
import time
from collections.abc import Mapping
from dataclasses import replace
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

from rolegraph._base.codec import digest
from rolegraph._base.concurrency import stop_if_cancelled
from rolegraph._base.secrets import Vault
from rolegraph._engine.answers import apply_settlements, check_answers
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_input
from rolegraph._hosts import stored
from rolegraph._hosts.local import Options, Runner, new_run_id
from rolegraph._hosts.readiness import has_changed, require_tools
from rolegraph._hosts.temporal.compatibility import require_fit, shape_of
from rolegraph._hosts.temporal.connection import Server
from rolegraph._hosts.temporal.leases import WorkerLease
from rolegraph._hosts.temporal.payloads import pack
from rolegraph._hosts.temporal.tail import Tail
from rolegraph._journal import Journal
from rolegraph._journal.journal import ENDED
from rolegraph._state.frame import Frame
from rolegraph.errors import RunError
from rolegraph.run import Run

_NONE = Options()
_LOOK_AFTER = 5.0  # Seconds between looks at the health of a run that is being waited for.
_TASK_TIMEOUT = dt.timedelta(seconds=10)  # After this, a lost worker's workflows go to another.
_RUNNING = WorkflowExecutionStatus.RUNNING


class TemporalRunner(Runner):
    def __init__(self, graph: Graph, journal: Journal, store: BaseStore | None, address: str):
        self.server, self.address = Server(address, journal), address
        require_tools(graph)
        require_fit(graph)
        super().__init__(graph, journal, store)
        self._shape = shape_of(graph)
        self._worker_seen = -_LOOK_AFTER

    async def queue(self) -> str:
        await self.server.connect()
        return self.server.queue(self.graph.name, self._shape)

    async def start(self, given: Any, run: str | None, options: Options = _NONE) -> Run:
        graph, journal, run = self.graph, self.journal, new_run_id() if run is None else run
        if not isinstance(run, str) or not run.isprintable() or not 0 < len(run) <= 200:
            raise RunError(f"A run's id must be text of 1 to 200 printable characters: {run!r}.")
        _refuse_local(options)
        vault = Vault(run)
        frame = Frame.new(run, graph.name, graph.spec.first, accept_input(graph, given, vault))
        _refuse_secret(vault, "The input")
        if is_new := not await journal.db.do(journal.runs, run):
            if await journal.db.do(journal.was_pruned, run):
                raise RunError(f"Run {run} ended and was pruned. Use a new id.")
            await self.require_worker("No run was started.")
            record = stored.start_record(graph, frame)
            record = replace(record, body=record.body | {"temporal": self.address})
            await WorkerLease(journal, run).start(graph.name, record)  # The first one counts.
        if digest((await journal.db.do(journal.start_of, run))["input"]) != digest(frame.input):
            raise RunError(f"Run {run} exists already, with another input. Use a new id.")
        if not is_new:
            return await self.resume(run, {}, options)
        client = await self.server.connect()
        with self.server.asking():
            settings = await self._workflow(run)
            await client.start_workflow(
                "rolegraph.run", run, **settings, rpc_timeout=self.server.timeout
            )
        return await self._outcome(run, Tail(journal, run, options.emit))

    async def resume(self, run: str, answers: Mapping[str, Any], options: Options = _NONE) -> Run:
        journal, db = self.journal, self.journal.db
        _refuse_local(options)
        await db.do(lambda: stored.require_home(journal, run, on_temporal=True))
        _, checked = await self.checked(run, answers, allow_changed=options.allow_changed)
        status = (await db.do(journal.find, run)).status
        is_same = (await db.do(journal.graph_of, run))["files"] == self.graph.all_files()
        if not checked and (status in ENDED or (status == "waiting" and is_same)):
            return (await db.do(stored.load_frame, journal, run)).to_run()
        await self.require_worker(f"Run {run} is as it was.")
        await self._leave_old_queue(run, is_forced=not is_same or status != "running")
        tail = Tail(journal, run, options.emit)
        await tail.skip()
        await self._send(run, checked, options.by)
        return await self._outcome(run, tail)

    async def checked(
        self, run: str, given: Mapping[str, Any], *, allow_changed: bool
    ) -> tuple[Frame, dict[str, Any]]:
        """Give a run's frame, and the answers as they would be stored, or raise `RunError`."""
        journal, db, graph = self.journal, self.journal.db, self.graph
        if not isinstance(given, Mapping):
            raise RunError("Answers are a mapping of each request's id to its answer.")
        last = await db.do(journal.graph_of, run)
        if last["name"] != graph.name and not allow_changed:
            raise RunError(f"Run {run} belongs to the agent '{last['name']}', not '{graph.name}'.")
        frame = await db.do(stored.load_frame, journal, run)
        if frame.status and not given:
            return frame, {}
        known = await self._known_answers(run, given)
        if frame.status is None and await db.do(journal.cancel_asked, run):
            await db.do(stored.mark_cancelled, journal, frame)
        apply_settlements(frame, known)
        has_changed(graph, frame, last["files"], allowed=allow_changed)
        answers = check_answers(graph, frame, given, vault := Vault(run))
        _refuse_secret(vault, "An answer")
        return frame, answers

    async def require_worker(self, outcome: str) -> None:
        if time.monotonic() - self._worker_seen < _LOOK_AFTER:
            return
        if not await self.server.has_worker(await self.queue()):
            raise RunError(
                f"No worker on {self.address} serves this version of {self.graph.name} with the "
                f"journal {self.journal.db.name}. {outcome} Start one with the same graph, tools "
                f"and journal: rolegraph worker {self.graph.reference or 'GRAPH'} "
                f"--temporal {self.address} --journal {self.journal.db.name} (agent.serve())."
            )
        self._worker_seen = time.monotonic()

    async def _leave_old_queue(self, run: str, *, is_forced: bool) -> None:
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

    async def _send(self, run: str, answers: dict[str, Any], by: str | None) -> None:
        """Give the answers to the run's workflow, starting one if it has none."""
        if by is None:
            with contextlib.suppress(OSError, KeyError):
                by = getpass.getuser()
        client, settings = await self.server.connect(), await self._workflow(run)
        sending = client.execute_update_with_start_workflow(
            "answer",
            pack(run, {"answers": answers, "by": by}),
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
            raise RunError(getattr(error.cause, "message", None) or again) from None
        except WorkflowUpdateRPCTimeoutOrCancelledError:
            stop_if_cancelled()
            raise RunError(f"Temporal at {self.address} did not reply. {again}") from None
        finally:
            sending.cancel()
            sending.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def _outcome(self, run: str, tail: Tail) -> Run:
        """Wait for a pause or the end. A caller that leaves does not stop the run."""
        journal, pause, looked = self.journal, 0.01, time.monotonic()

        def at_rest() -> Frame | None:
            if (status := journal.find(run).status) == "running":
                return None
            frame = stored.load_frame(journal, run)  # Someone may have answered meanwhile.
            return frame if frame.status or (status == "waiting" and frame.pending) else None

        while not (frame := await journal.db.do(at_rest)):
            await tail.tell()
            if time.monotonic() - looked > _LOOK_AFTER:
                await self._look_after(run)
                looked = time.monotonic()
            await asyncio.sleep(pause := min(1.2 * pause, 0.25))
        await tail.tell()
        return frame.to_run()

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
        elif (await self.journal.db.do(self.journal.find, run)).status == "running":
            raise RunError(
                f"The workflow of run {run} has stopped: {await self._why_stopped(run)}. "
                f"No write was started unrecorded; resume run {run} to go on."
            )

    async def _why_stopped(self, run: str) -> str:
        handle = (await self.server.connect()).get_workflow_handle(self.server.workflow_id(run))
        try:
            with self.server.asking():
                await handle.result(follow_runs=False)
        except WorkflowFailureError as error:
            return str(error.cause.__cause__ or error.cause).rstrip(".")
        return "it has closed"


def _refuse_local(options: Options) -> None:
    for name in ("config", "context", "secrets"):
        if getattr(options, name):
            raise RunError(f"`{name}` cannot reach the workers of a run on Temporal. Leave it out.")


def _refuse_secret(vault: Vault, what: str) -> None:
    if vault.size:
        raise RunError(
            f"{what} holds a secret, such as a password in a URL. A secret is never stored, so it "
            "cannot reach a worker on Temporal. Let the tool read it from the worker's environment."
        )
