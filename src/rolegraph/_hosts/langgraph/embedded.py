"""Runs inside a LangGraph app, whose checkpointer holds the frame and whose client answers."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import warnings
from collections.abc import AsyncIterator
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Checkpointer, interrupt

from rolegraph._base.codec import digest
from rolegraph._base.secrets import Vault
from rolegraph._engine.answers import check_answers, store_answers
from rolegraph._graph.inputs import accept_input
from rolegraph._hosts.langgraph.compile import NO_LIMIT, State, build
from rolegraph._hosts.langgraph.driver import drive_subagent
from rolegraph._hosts.langgraph.interrupts import from_reply, to_interrupt
from rolegraph._hosts.local import Runner, new_run_id
from rolegraph._hosts.readiness import has_changed, require_tools
from rolegraph._hosts.session import LiveSession
from rolegraph._hosts.stored import start_record
from rolegraph._journal.store import FRAME
from rolegraph._runtime.live import LiveWorld
from rolegraph._runtime.resources import RunResources
from rolegraph._state.frame import Frame
from rolegraph.errors import RunError
from rolegraph.events import RunFinished

_LINGER = 10.0  # Seconds that a run's servers wait for its next node, in case the app has left it.


def compile_graph(
    runner: Runner, checkpointer: Checkpointer, store: Any, *, is_tool: bool = False
) -> CompiledStateGraph[Any, Any, Any, Any]:
    host = _Embedded(runner, is_tool)
    host.warn_if_unsafe(checkpointer)
    builder = build(runner.graph, host, embedded=True)
    compiled = builder.compile(checkpointer, store=store, name=runner.graph.name)
    return compiled.with_config(recursion_limit=NO_LIMIT)


class _Embedded:
    def __init__(self, runner: Runner, is_tool: bool) -> None:
        self._is_tool, self._files = is_tool, runner.graph.all_files()
        self._runner, self._graph = runner, runner.graph
        self._open: dict[str, tuple[RunResources, asyncio.Task[None]]] = {}  # Between two nodes.
        self._warned = False

    def warn_if_unsafe(self, checkpointer: Any) -> None:
        outlasts = isinstance(checkpointer, BaseCheckpointSaver) and not isinstance(
            checkpointer, InMemorySaver
        )
        writes = any(tool.effect.kind != "read" for tool in self._graph.tools.values())
        if outlasts and writes and not self._runner.journal.db.durable and not self._warned:
            self._warned = True
            warnings.warn(
                f"'{self._graph.name}' has writes and a durable checkpointer, but its journal is "
                "in memory, so a crash could repeat a write. Pass journal= to load(), and invoke "
                "with durability='sync'.",
                stacklevel=4,
            )

    async def begin(self, state: State, config: RunnableConfig) -> Frame:
        """Mint a new run, whatever the thread's last turn left in the state."""
        require_tools(self._graph)
        await self._runner.set_up_models()
        for inherited in config.get("configurable", {}).values():
            self.warn_if_unsafe(inherited)
        # A reply that is waiting already was meant for another run's request. Take it away.
        with contextlib.suppress(GraphInterrupt):
            interrupt(None)
        given = {name: state[name] for name in self._graph.spec.input if name in state}
        vault = Vault(run := self._run_id(given, config))
        frame = Frame.new(
            run, self._graph.name, self._graph.spec.first, accept_input(self._graph, given, vault)
        )
        frame.files = self._files
        async with self._runner.journal.own(run) as lease:
            await lease.start(self._graph.name, start_record(self._graph, frame, embedded=True))
        self._runner.keep_vault(frame, vault)
        return frame

    def dumps(self, frame: Frame) -> str:
        return frame.dumps()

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
        return digest(task, self._graph.name, accept_input(self._graph, given, Vault(task)))[:20]

    def _frame(self, state: State, config: RunnableConfig) -> Frame:
        frame = Frame.of(state[FRAME])
        if frame.files != self._files:
            allowed = bool(config.get("configurable", {}).get("allow_changed"))
            has_changed(self._graph, frame, frame.files, allowed=allowed)
            frame.files = self._files
            for member in frame.family():
                member.round += 1  # A changed plan must find what the old one has done.
        return frame

    @contextlib.asynccontextmanager
    async def _session(self, frame: Frame) -> AsyncIterator[tuple[LiveSession, Vault]]:
        runner, runtime = self._runner, get_runtime()
        vault = runner.vaults.get(frame.id) or Vault(frame.id)
        async with runner.journal.own(frame.id) as lease:
            around = self._take(frame.id) or RunResources.of(
                frame.id, self._graph.name, runner.store, None
            )
            around.store = runner.store if runtime.store is None else runtime.store
            around.watch.emit = runtime.stream_writer
            goes_on = False
            try:
                yield (
                    LiveSession(
                        self._graph,
                        frame,
                        lease,
                        vault,
                        around,
                        drive_subagent,
                        is_new=False,
                        make_world=functools.partial(LiveWorld, retraces=True),
                    ),
                    vault,
                )
                goes_on = not frame.status and not frame.pending
            finally:
                runner.keep_vault(frame, vault)
                if goes_on:
                    self._open[frame.id] = (
                        around,
                        asyncio.create_task(self._linger(frame.id, around)),
                    )
                else:
                    await around.close(frame.status or "waiting", frame.reason)

    def _take(self, run: str) -> RunResources | None:
        around, lingering = self._open.pop(run, (None, None))
        if lingering is None or lingering.get_loop() is not asyncio.get_running_loop():
            return None
        lingering.cancel()
        return around

    async def _linger(self, run: str, around: RunResources) -> None:
        await asyncio.sleep(_LINGER)
        self._open.pop(run, None)
        await around.close()

    async def visit(self, state: State, config: RunnableConfig) -> Frame:
        async with self._session(self._frame(state, config)) as (session, _):
            await session.visit()
        if session.frame.status or session.frame.pending:
            get_runtime().stream_writer(RunFinished(session.frame.to_run()))
        return session.frame

    async def pause(self, state: State, config: RunnableConfig) -> Frame:
        pending = self._frame(state, config).pending
        shown = to_interrupt(pending)
        reply = interrupt(shown)
        while True:
            async with self._session(self._frame(state, config)) as (session, vault):
                try:
                    given = from_reply(pending, reply)
                    answers = check_answers(self._graph, session.frame, given, vault)
                    by = config.get("configurable", {}).get("answered_by")
                    await store_answers(session.lease, session.frame, answers, by)
                    if await session.take_answers():
                        return session.frame
                except RunError as error:
                    shown = shown | {"error": str(error)}
            reply = interrupt(shown)  # LangGraph keeps a wrong reply, so ask again, not raise.
