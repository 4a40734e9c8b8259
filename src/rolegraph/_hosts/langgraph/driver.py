"""Drive sessions through compiled LangGraph graphs, for runs that no app holds."""

from __future__ import annotations

import asyncio
import contextvars
import uuid
from typing import Any

from langchain_core.callbacks import AsyncCallbackManager
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import ExecutionInfo, Runtime

from rolegraph._base.concurrency import shielded, stop_if_cancelled
from rolegraph._engine.context import Context
from rolegraph._graph.graph import Graph
from rolegraph._hosts.langgraph.compile import NO_LIMIT, State, build, detached
from rolegraph._hosts.session import Session
from rolegraph._runtime.telemetry import under
from rolegraph._state.frame import Frame

_RUNTIME = "__pregel_runtime"  # Where `get_runtime` looks.
_session: contextvars.ContextVar[Session] = contextvars.ContextVar("session")


class Driver:
    """A run always enters at the beginning with its frame, and is routed to where it stood.

    So resuming depends on the frame alone, and not on a checkpoint's pending tasks, which change
    with the graph and with LangGraph's version.
    """

    def __init__(self, *, always: bool = False) -> None:
        """With `always`, a run goes through LangGraph even if nothing would see that."""
        self._always = always
        self._is_seen: dict[Graph, bool] = {}
        self._compiled: dict[Graph, CompiledStateGraph[Any, Any, Any, Any]] = {}

    def compiled(self, graph: Graph) -> CompiledStateGraph[Any, Any, Any, Any]:
        if graph not in self._compiled:
            self._compiled[graph] = build(graph, _begin, _visit).compile(name=graph.name)
        return self._compiled[graph]

    async def drive(
        self, session: Session, config: RunnableConfig | None = None, context: Any = None
    ) -> None:
        """Go on until the run ends or pauses.

        Called from inside another graph's node it is still a run of its own, though it inherits
        that node's callbacks, settings and context.
        """
        if config is None and self._may_go_alone(session.context.graph):
            await shielded(_alone(session, context), patience=0)
            return
        config = detached(ensure_config(config))
        given = config["configurable"]
        for key in [key for key, value in given.items() if isinstance(value, Runtime)]:
            outer = given.pop(key).context
            context = outer if context is None else context
        variables = contextvars.copy_context()
        variables.run(var_child_runnable_config.set, None)
        variables.run(_session.set, session)
        given["checkpoint_ns"], config["recursion_limit"] = "", NO_LIMIT
        going = self.compiled(session.context.graph).ainvoke({}, config, context=context)
        await shielded(asyncio.create_task(going, context=variables), patience=0)

    def _may_go_alone(self, graph: Graph) -> bool:
        """Whether nothing can see LangGraph's steps: no caller, no callback and no function."""
        if graph not in self._is_seen:
            functions = [*graph.functions.values(), *(it.function for it in graph.tools.values())]
            given = {what for function in functions for what in function.injected.values()}
            self._is_seen[graph] = not given.isdisjoint(("config", "runtime"))
        if self._always or self._is_seen[graph] or var_child_runnable_config.get():
            return False
        return not AsyncCallbackManager.configure().handlers

    async def drive_subagent(self, context: Context) -> None:
        await self.drive(Session(context))


async def _alone(session: Session, context: Any) -> None:
    """Make the same visits without LangGraph's steps, each of which costs more than a visit."""
    frame, id = session.frame, uuid.uuid4()
    nobody = AsyncCallbackManager([], parent_run_id=id)  # To which a tool may send events.
    while not (frame.status or frame.waits):
        with under(_as_in_a_node(frame, context, nobody)):
            await session.visit()
        await asyncio.sleep(0)
        stop_if_cancelled()


def _as_in_a_node(frame: Frame, context: Any, callbacks: AsyncCallbackManager) -> RunnableConfig:
    """Give what `get_config` and `get_runtime` would, to a tool that asks without a parameter."""
    task = f"{callbacks.parent_run_id}-{frame.visit}"
    place = f"{frame.at}:{task}"
    runtime = Runtime(context=context, execution_info=ExecutionInfo(task, place, task))
    metadata = {
        "langgraph_step": frame.visit + 1,
        "langgraph_node": frame.at,
        "langgraph_triggers": (f"branch:to:{frame.at}",),
        "langgraph_path": ("__pregel_pull", frame.at),
        "langgraph_checkpoint_ns": place,
    }
    return {
        "callbacks": callbacks,
        "configurable": {_RUNTIME: runtime},
        "metadata": metadata,
        "recursion_limit": NO_LIMIT,
    }


async def _begin(state: State, config: RunnableConfig) -> Frame:
    return _session.get().frame


async def _visit(state: State, config: RunnableConfig) -> Frame:
    await _session.get().visit()
    return _session.get().frame
