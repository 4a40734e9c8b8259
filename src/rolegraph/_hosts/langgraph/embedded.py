"""The host for runs inside a LangGraph app, which drives them node by node and brings the answers.

Each node resumes the run as any caller would, so it meets a cancel or a changed graph as they do.
"""

from __future__ import annotations

import asyncio
import contextlib
import warnings
from dataclasses import replace
from typing import Any

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Checkpointer, interrupt

from rolegraph._base.codec import digest
from rolegraph._base.diagnostics import Fault
from rolegraph._base.secrets import Vault
from rolegraph._checks.by_name import read_by_name
from rolegraph._engine.answers import is_yes
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_input
from rolegraph._graph.released_library import nodes_lost_since_release
from rolegraph._graph.spec.inputs import to_messages
from rolegraph._hosts.host import Home, Options, Resumption
from rolegraph._hosts.langgraph.compile import (
    FRAME,
    NO_LIMIT,
    OURS,
    REFUSED,
    State,
    build,
    is_chat,
    stand_in,
)
from rolegraph._hosts.langgraph.interrupts import from_reply, to_interrupt
from rolegraph._hosts.lifecycle import Lifecycle, new_run_id
from rolegraph._hosts.local import LocalHost
from rolegraph._hosts.readiness import has_changed
from rolegraph._hosts.threads import Thread
from rolegraph._journal import Lease
from rolegraph._runtime.resources import RunResources
from rolegraph._runtime.telemetry import Watch
from rolegraph._runtime.tenant_store import store_of
from rolegraph._state.frame import Frame
from rolegraph._state.run_keys import id_of
from rolegraph._state.waits import Sleep
from rolegraph.errors import RunError
from rolegraph.events import RunFinished

_LINGER = 10.0  # Seconds that a run's servers wait for its next node, in case the app has left it.


def compile_graph(
    local: Lifecycle, checkpointer: Checkpointer, store: Any, *, is_tool: bool = False
) -> CompiledStateGraph[Any, Any, Any, Any]:
    assert isinstance(local.host, LocalHost)
    host = EmbeddedHost(local.graph, local.journal, local.host.store)
    steps = _Steps(replace(local, host=host, others={}), is_tool)
    steps.warn_if_unsafe(checkpointer)
    builder = build(local.graph, steps.begin, steps.visit, steps.pause, pins=local.pins)
    compiled = builder.compile(checkpointer, store=store, name=local.graph.name)
    stand_in(compiled, local.graph.spec.first, nodes_lost_since_release(local.graph))
    return compiled.with_config(recursion_limit=NO_LIMIT)


class EmbeddedHost(LocalHost):
    home = Home(embedded=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._open: dict[str, tuple[RunResources, asyncio.Task[None]]] = {}  # Between two nodes.

    async def _advance(self, lease: Lease, resumption: Resumption, options: Options) -> None:
        """Make one visit, if the app has come to the node where the run stands."""
        frame, runtime = resumption.frame, get_runtime()
        if options.node != frame.at:
            return
        resources = self._take(frame.id) or RunResources(
            self.store, Watch(id_of(frame.id), self.graph.name, None)
        )
        store = self.store if runtime.store is None else runtime.store
        resources.store = store_of(frame.id, store, may_be_forgotten=frame.may_be_forgotten)
        resources.watch.emit = runtime.stream_writer
        session, goes_on = self._session(lease, resumption, resources, options), False
        try:
            async with session.going_on():
                await session.visit(is_only=True)
            goes_on = not frame.status and not frame.waits
        finally:
            if goes_on:
                lingering = asyncio.create_task(self._linger(frame.id, resources))
                self._open[frame.id] = resources, lingering
            else:
                await resources.close(frame.status or "waiting", frame.reason)

    def _take(self, run: str) -> RunResources | None:
        resources, lingering = self._open.pop(run, (None, None))
        if lingering is None or lingering.get_loop() is not asyncio.get_running_loop():
            return None
        lingering.cancel()
        return resources

    async def _linger(self, run: str, resources: RunResources) -> None:
        await asyncio.sleep(_LINGER)
        self._open.pop(run, None)
        await resources.close()


def _options(config: RunnableConfig, frame: Frame | None = None) -> Options:
    settings = config.get("configurable", {})
    return Options(
        by=settings.get("answered_by"),
        groups=settings.get("answered_groups") or (),
        allow_changed=bool(settings.get("allow_changed")),
        tenant=settings.get("rolegraph_tenant"),
        labels=settings.get("rolegraph_labels"),
        frame=frame,
    )


def _converses(graph: Graph) -> bool:
    """Whether its runs in one of the app's threads make a thread of ours."""
    confirms = any(policy.confirm for it in graph.family() for policy in it.rules.values())
    return bool(graph.spec.keep or read_by_name(graph).tools or (confirms and is_chat(graph)))


def _typed(graph: Graph, messages: Any) -> str | None:
    """Give what the user has written since the agent last spoke, whatever the app has added.

    Where the agent's own message cannot be found, only the last that is no system's counts.
    """
    messages, since = messages if isinstance(messages, list) else [messages], None
    for place in reversed(range(len(messages))):
        it = messages[place]
        if str(it.get("id") if isinstance(it, dict) else getattr(it, "id", "")).startswith(OURS):
            since = place + 1
            break
    with contextlib.suppress(Fault):
        said = [it for it in to_messages(messages[since:]) if it["role"] != "system"]
        said = said[-1:] if since is None else said
        texts = [str(HumanMessage(it["content"]).text) for it in said if it["role"] == "user"]
        if texts:
            return texts[-1] if all(is_yes(graph, text) for text in texts) else "\n".join(texts)
    return None


def _told(frame: Frame) -> Frame:
    if frame.status or frame.waits:
        get_runtime().stream_writer(RunFinished(frame.to_run()))
    return frame


class _Steps:
    """What the nodes of the app's graph do."""

    def __init__(self, lifecycle: Lifecycle, is_tool: bool) -> None:
        self._lifecycle, self._is_tool, self._warned = lifecycle, is_tool, False

    def warn_if_unsafe(self, checkpointer: Any) -> None:
        graph, journal = self._lifecycle.graph, self._lifecycle.journal
        outlasts = isinstance(checkpointer, BaseCheckpointSaver) and not isinstance(
            checkpointer, InMemorySaver
        )
        writes = any(tool.effect.kind != "read" for tool in graph.tools.values())
        if outlasts and writes and not journal.is_durable and not self._warned:
            self._warned = True
            warnings.warn(
                f"'{graph.name}' has writes and a durable checkpointer, but its journal is in "
                "memory, so a crash could repeat a write. Pass journal= to load(), and invoke "
                "with durability='sync'.",
                stacklevel=4,
            )

    async def begin(self, state: State, config: RunnableConfig) -> Frame:
        """Start a run, whatever the thread's last turn left in the state."""
        for inherited in config.get("configurable", {}).values():
            self.warn_if_unsafe(inherited)
        # A reply that is waiting already was meant for another run's request. Take it away.
        with contextlib.suppress(GraphInterrupt):
            interrupt(None)
        given = {name: state[name] for name in self._lifecycle.graph.spec.input if name in state}
        run = self._run_id(given, config)
        graph, id = self._lifecycle.graph, config.get("configurable", {}).get("thread_id")
        if id is None or self._is_tool or not _converses(graph):
            return _told(await self._lifecycle.start(given, run, _options(config)))
        thread = Thread(self._lifecycle, str(id), _options(config))
        if not is_chat(graph):
            return _told(await thread.run(given, run))
        return _told(await thread.chat(_typed(graph, given.get("messages")), given, run, run))

    def _run_id(self, given: dict[str, Any], config: RunnableConfig) -> str:
        """Name the run after the app's task, so that a retry of that task finds the same run."""
        settings = config.get("configurable", {})
        *tasks, _ = str(settings.get("checkpoint_ns", "")).split("|")
        if not tasks or ":" not in "".join(tasks):
            return new_run_id()
        # A bare number counts a task's subgraphs: a retry, or else another call of a tool.
        task = digest(
            str(settings.get("thread_id")), [t for t in tasks if self._is_tool or not t.isdigit()]
        )
        graph = self._lifecycle.graph
        return digest(task, graph.name, accept_input(graph, given, Vault(task)))[:20]

    async def visit(self, state: State, config: RunnableConfig) -> Frame:
        frame = Frame.of(state[FRAME])
        options = replace(_options(config, frame), node=frame.at)
        return _told(await self._lifecycle.resume(frame.id, {}, options))

    async def pause(self, state: State, config: RunnableConfig) -> Frame:
        """Take one reply, and leave the node, if only to come back to it.

        LangGraph gives a node all its earlier replies each time, and they would count as the words
        of whoever answers now.
        """

        def options() -> Options:  # With a frame of its own each time, as a refusal may spoil one.
            return _options(config, Frame.of(state[FRAME]))

        lifecycle, paused, refused = self._lifecycle, Frame.of(state[FRAME]), state.pop(REFUSED, "")
        requests = [wait.request() for wait in paused.waits if not isinstance(wait, Sleep)]
        shown = to_interrupt(requests, [sleep.shown() for sleep in paused.sleeps()])
        if not lifecycle.pins:  # Refuse a changed graph before a reply is spent on it.
            allowed = _options(config).allow_changed
            its = await lifecycle.for_frame(paused, allow_changed=allowed)
            has_changed(its.graph, paused, allowed=allowed)
        reply = interrupt(shown | ({"error": refused} if refused else {}))
        try:
            return _told(await lifecycle.resume(paused.id, from_reply(requests, reply), options()))
        except RunError as error:  # It may also have been cancelled, or answered elsewhere.
            frame = await lifecycle.resume(paused.id, {}, options())
            state[REFUSED] = str(error) if frame.waits else ""
            return frame if frame.waits else _told(frame)
