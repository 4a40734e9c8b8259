"""A run as a workflow: a series of turns, each from the journal's frame to a pause or the end.

All that it is given is the run's id. So continuing as new, going on after an unknown outcome and
moving to a changed graph are one thing: a workflow that begins where the journal says.
"""

from __future__ import annotations

import asyncio
import contextlib
from typing import Any

from langsmith import tracing_context
from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.worker import ExecuteWorkflowInput, Interceptor, WorkflowInboundInterceptor

from rolegraph._engine.context import Context
from rolegraph._engine.roles.edges import end_as_cancelled
from rolegraph._graph.graph import Graph
from rolegraph._hosts.langgraph.driver import Driver, drive_subagent
from rolegraph._hosts.session import Session
from rolegraph._hosts.temporal.payloads import unpack
from rolegraph._hosts.temporal.world import TemporalWorld, perform
from rolegraph._journal import Cancelled
from rolegraph._state.frame import Frame

# A history that is this long ends before the next visit, which then has nearly all of a new one.
LONG_EVENTS, LONG_BYTES = 2000, 4 * 2**20


def _is_long() -> bool:
    info = workflow.info()
    events, size = info.get_current_history_length(), info.get_current_history_size()
    return events > LONG_EVENTS or size > LONG_BYTES


class _Long(Exception):
    """The turn ends here, between two visits, for the sake of the history."""


class _Turn(Session):
    def __init__(self, graph: Graph, loaded: dict[str, Any]) -> None:
        frame = Frame.of(loaded["frame"])
        self.world = TemporalWorld(graph, frame, loaded)
        super().__init__(Context(graph, frame, self.world, drive_subagent))
        self.is_cancelled: bool = loaded["is_cancelled"]
        self._scope: asyncio.Timeout | None = None

    def cancel(self) -> None:
        if self._scope and not self.is_cancelled:
            self._scope.reschedule(0)
        self.is_cancelled = True

    def end_if_cancelled(self) -> None:
        if self.is_cancelled and self.frame.status is None:
            end_as_cancelled(self.context)

    async def visit(self) -> None:
        frame = self.frame
        try:
            async with asyncio.timeout(None) as self._scope:
                if not self.is_cancelled:
                    await super().visit()
        except (TimeoutError, Cancelled):
            self.is_cancelled = True
        finally:
            self._scope = None
        if not (frame.status or frame.pending or self.is_cancelled):
            if _is_long():
                raise _Long
            if not await self.world.checkpoint():
                self.is_cancelled = True
        self.end_if_cancelled()


@workflow.defn(name="rolegraph.run", failure_exception_types=[Exception])
class RunWorkflow:
    """A fault fails the workflow, as it would end a process. `resume` begins another."""

    graph: Graph
    driver: Driver

    @workflow.init
    def __init__(self, run: str) -> None:
        self._run = run
        self._lock = asyncio.Lock()  # Answers are judged between turns, one update at a time.
        self._is_due, self._has_ended, self._is_cancelled = True, False, False
        self._turn: _Turn | None = None

    @workflow.run
    async def run(self, run: str) -> None:
        with tracing_context(enabled=False):  # A tracer would use threads, and repeat on replay.
            turns = asyncio.create_task(self._take_turns())
        while not turns.done():
            try:
                await asyncio.wait([turns])
            except asyncio.CancelledError:
                self._is_cancelled = self._is_due = True
                if self._turn:
                    self._turn.cancel()
        if not turns.result():
            workflow.continue_as_new(run)
        if self._is_cancelled:
            raise asyncio.CancelledError

    async def _take_turns(self) -> bool:
        """True: the run has ended. False: it must go on in a new history."""
        while True:
            await workflow.wait_condition(
                lambda: workflow.all_handlers_finished() and (self._is_due or self._has_ended)
            )
            if not self._is_due:
                return True
            if _is_long() and not self._is_cancelled:
                return False
            async with self._lock:
                self._is_due = False
                await self._take_turn()

    async def _take_turn(self) -> None:
        loaded = await perform("load", {"run": self._run, "turn": int(workflow.time() * 1000)})
        self._has_ended = loaded is None
        if loaded is None:
            return
        turn = self._turn = _Turn(self.graph, loaded)
        turn.is_cancelled |= self._is_cancelled
        turn.end_if_cancelled()
        if turn.frame.status is None:
            with contextlib.suppress(_Long):
                await self.driver.drive(turn)
        rested = await turn.world.rest()
        self._turn, self._has_ended = None, bool(rested and rested["has_ended"])
        self._is_due |= not self._has_ended and not (rested and turn.frame.pending)

    @workflow.update(name="answer")
    async def answer(self, given: RawValue) -> None:
        """Take `{"answers": {ID: ANSWER, …}, "by": NAME}`, or fail and leave the run as it was."""
        try:
            sent = unpack(given)
            job = {
                "run": self._run,
                "answers": sent["answers"],
                "by": sent["by"] and str(sent["by"]),
            }
        except (ValueError, TypeError, KeyError, ArithmeticError):
            message = 'Send {"answers": {ID: ANSWER}, "by": NAME}.'
            raise ApplicationError(message, type="RunError") from None
        try:
            if job["answers"] != {}:
                async with self._lock:
                    await perform("answer", job)
        except ActivityError as error:
            raise error.cause or error from None
        finally:
            self._is_due = True  # Whatever came of it, the journal says how the run stands.


class WithGraph(Interceptor):
    """Gives the workflows of one worker their graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._driver = graph, Driver(graph, None)

    def workflow_interceptor_class(self, input: Any) -> type[WorkflowInboundInterceptor]:
        graph, driver = self._graph, self._driver

        class Inbound(WorkflowInboundInterceptor):
            async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
                instance = workflow.instance()
                instance.graph, instance.driver = graph, driver
                return await super().execute_workflow(input)

        return Inbound
