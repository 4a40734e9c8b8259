"""Drive sessions through the compiled LangGraph graph, for runs that no app holds."""

from __future__ import annotations

import asyncio
import contextvars
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.runtime import Runtime
from langgraph.types import interrupt

from rolegraph._base.concurrency import shielded
from rolegraph._engine.context import Context
from rolegraph._graph.graph import Graph
from rolegraph._hosts.langgraph.compile import NO_LIMIT, State, build, detached
from rolegraph._hosts.langgraph.interrupts import to_interrupt
from rolegraph._hosts.session import LiveSession, Session
from rolegraph._journal.store import thread_of
from rolegraph._state.frame import Frame

_session: contextvars.ContextVar[tuple[Session, Any]] = contextvars.ContextVar("session")


class Driver:
    """A run always enters at the beginning with its frame, and is routed to where it stood.

    So resuming depends on the frame alone, and not on the tasks that a checkpoint has pending,
    which change with the graph and with LangGraph's version.
    """

    def __init__(self, graph: Graph, saver: BaseCheckpointSaver[Any] | None) -> None:
        self._saver = saver
        builder = build(graph, self, embedded=False)
        self._compiled = builder.compile(saver, name=graph.name)

    async def drive(
        self, session: Session, config: RunnableConfig | None = None, context: Any = None
    ) -> None:
        """Go on until the run ends or pauses.

        Called from inside another graph's node it is still a run of its own, though it inherits
        that node's callbacks, settings and context.
        """
        config = detached(ensure_config(config))
        given = config["configurable"]
        for key in [key for key, value in given.items() if isinstance(value, Runtime)]:
            outer = given.pop(key).context
            context = outer if context is None else context
        variables = contextvars.copy_context()
        variables.run(var_child_runnable_config.set, None)
        variables.run(_session.set, (session, given.get("thread_id")))
        config["configurable"] = given | thread_of(session.frame.id)["configurable"]
        config["recursion_limit"] = NO_LIMIT
        durability: Any = "sync" if self._saver else None
        going = self._compiled.ainvoke({}, config, context=context, durability=durability)
        await shielded(asyncio.create_task(going, context=variables), patience=0)

    def dumps(self, frame: Frame) -> str | None:
        """The journal has a run's start and its end, so those need no checkpoint."""
        session = _session.get()[0]
        if self._saver and frame.visit and not frame.status and isinstance(session, LiveSession):
            return session.lease.stored(frame)
        return None

    async def begin(self, state: State, config: RunnableConfig) -> Frame:
        return _session.get()[0].frame

    async def visit(self, state: State, config: RunnableConfig) -> Frame:
        session, thread = _session.get()
        # Tools see the caller's thread, not the one that holds this run's checkpoints.
        settings = (var_child_runnable_config.get() or {}).get("configurable", {})
        settings.update(thread_id=thread) if thread else settings.pop("thread_id", None)
        await session.visit()
        return session.frame

    async def pause(self, state: State, config: RunnableConfig) -> Frame:
        session = _session.get()[0]
        # A sub-agent's answers reach it through the top run's pause.
        if session.context.caller or not await session.take_answers():
            interrupt(to_interrupt(session.frame.pending))
        return session.frame


async def drive_subagent(context: Context) -> None:
    if context.graph.driver is None:
        context.graph.driver = Driver(context.graph, None)
    await context.graph.driver.drive(Session(context))
