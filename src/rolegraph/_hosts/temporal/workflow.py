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

from rolegraph._base.secrets import Vault
from rolegraph._engine.context import Context
from rolegraph._graph.graph import Graph
from rolegraph._hosts.langgraph.driver import Driver
from rolegraph._hosts.session import CancellableSession
from rolegraph._hosts.temporal.payloads import unpack
from rolegraph._hosts.temporal.world import TemporalWorld, perform
from rolegraph._state.frame import Frame

# A history that is this long ends before the next visit, which then has nearly all of a new one.
LONG_EVENTS, LONG_BYTES = 2000, 4 * 2**20


def _is_long() -> bool:
    info = workflow.info()
    events, size = info.get_current_history_length(), info.get_current_history_size()
    return events > LONG_EVENTS or size > LONG_BYTES


class _Long(Exception):
    """The turn ends here, between two visits, for the sake of the history."""


class _Turn(CancellableSession):
    def __init__(self, graph: Graph, driver: Driver, loaded: dict[str, Any]) -> None:
        frame = Frame.of(loaded["frame"])
        self.world = TemporalWorld(graph, frame, loaded)
        super().__init__(Context(graph, frame, self.world, Vault(frame.id), driver.drive_subagent))

    async def visit(self) -> None:
        await super().visit()
        if not (self.frame.status or self.frame.waits):
            if _is_long():
                raise _Long
            self.is_cancelled |= not await self.world.checkpoint()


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
        self._sleep: float | None = None  # Seconds from the last pause to what is due first.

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
            if self._sleep is not None:  # Whatever comes first cancels the timer.
                with contextlib.suppress(TimeoutError):
                    await workflow.wait_condition(
                        lambda: self._is_due, timeout=max(self._sleep, 0.001)
                    )
                self._is_due, self._sleep = True, None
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
        loaded = await perform("load", {"run": self._run})
        self._has_ended = loaded is None
        if loaded is None:
            return
        turn = self._turn = _Turn(self.graph, self.driver, loaded)
        turn.is_cancelled = self._is_cancelled
        if turn.is_cancelled:
            await turn.visit()
        elif not turn.frame.waits:
            with contextlib.suppress(_Long):
                await self.driver.drive(turn)
        rested = await turn.world.rest()
        self._turn, self._has_ended = None, bool(rested and rested["has_ended"])
        self._is_due |= not self._has_ended and not (rested and turn.frame.waits)
        self._sleep = None if self._is_due else rested["sleep"]

    @workflow.signal(name="wake")
    def wake(self) -> None:
        """Look at the journal, which holds the events. So a repeated signal changes nothing."""
        self._is_due = True

    @workflow.update(name="answer")
    async def answer(self, given: RawValue) -> None:
        """Take `{"answers": {ID: ANSWER, …}, "by": NAME, "groups": […]}`, or change nothing."""
        try:
            sent = unpack(given)
            job = {
                "run": self._run,
                "answers": sent["answers"],
                "by": sent["by"] and str(sent["by"]),
                "groups": sent.get("groups") or [],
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
        self._graph, self._driver = graph, Driver(always=True)
        for member in graph.family():  # A workflow may compute for only two seconds on end.
            self._driver.compiled(member)

    def workflow_interceptor_class(self, input: Any) -> type[WorkflowInboundInterceptor]:
        graph, driver = self._graph, self._driver

        class Inbound(WorkflowInboundInterceptor):
            async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
                instance = workflow.instance()
                instance.graph, instance.driver = graph, driver
                return await super().execute_workflow(input)

        return Inbound
