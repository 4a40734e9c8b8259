"""An agent: a checked graph with its tools and its journal."""

from __future__ import annotations

import os
import sys
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

from rolegraph._base.concurrency import block_on
from rolegraph._checks import checked_graph
from rolegraph._checks.report import Report, report_on
from rolegraph._graph.graph import Graph
from rolegraph._graph.loader import GraphSource
from rolegraph._graph.tools.registry import Tools
from rolegraph._hosts.event_stream import blocking, events_of
from rolegraph._journal import Journal
from rolegraph.errors import RunError
from rolegraph.events import Event
from rolegraph.run import Run, at_home

if TYPE_CHECKING:  # LangGraph is slow to import, and is not needed until something runs.
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import Runnable, RunnableConfig
    from langchain_core.tools import BaseTool
    from langgraph.graph.state import CompiledStateGraph
    from langgraph.store.base import BaseStore
    from langgraph.types import Checkpointer

    from rolegraph._hosts.local import Runner
    from rolegraph._hosts.replay import Replay


class _Settings(TypedDict, total=False):
    config: RunnableConfig | None
    context: Any


class _Resuming(_Settings, total=False):
    by: str | None
    secrets: Mapping[str, Any] | None
    allow_changed: bool


def load(
    graph: GraphSource,
    *,
    tools: Tools = (),
    model: BaseChatModel | str | Mapping[str, BaseChatModel | str] | None = None,
    journal: str | os.PathLike[str] | None = None,
    store: BaseStore | None = None,
    temporal: str | None = None,
) -> Agent:
    """Load a graph from a file or a dict, or raise `GraphError` with all its problems.

    `tools` supplies what the graph `needs`, and replaces the graph's own tools of the same name.
    `model` replaces all the graph's models or, as a mapping, those of the given aliases.
    `journal` is a SQLite file or a PostgreSQL URL; without it, runs last as long as the agent.
    `store` is for functions that take a `BaseStore`; without it, they get one in the journal.
    `temporal` is the HOST:PORT of a Temporal server. Runs are then made by workers: see `serve`.
    """
    return Agent(checked_graph(graph, tools, model), Journal(journal), store, temporal)


def runner_of(
    graph: Graph, journal: Journal, store: BaseStore | None, temporal: str | None
) -> Runner:
    if temporal is None:
        from rolegraph._hosts.local import Runner

        return Runner(graph, journal, store)
    from rolegraph._hosts.temporal.client import TemporalRunner

    return TemporalRunner(graph, journal, store, temporal)


async def cancel_run(journal: Journal, run: str, temporal: str | None) -> Run:
    if temporal is None:
        from rolegraph._hosts.stored import cancel

        return await cancel(journal, run)
    from rolegraph._hosts.temporal.cancelling import cancel_on
    from rolegraph._hosts.temporal.connection import Server

    return await cancel_on(Server(temporal, journal), run)


def _home_of(agent: Agent | None) -> tuple[Graph, Journal] | None:
    return None if agent is None or agent._is_closed else (agent._graph, agent._journal)


class Agent:
    """Made by `load`. It serves any number of runs at once, from any thread or event loop."""

    def __init__(
        self,
        graph: Graph,
        journal: Journal,
        store: BaseStore | None = None,
        temporal: str | None = None,
    ) -> None:
        self._graph, self._journal, self._store, self._temporal = graph, journal, store, temporal
        self._lock = threading.Lock()
        self._made: Runner | None = None
        self._is_closed = False

    @property
    def name(self) -> str:
        return self._graph.name

    def __repr__(self) -> str:
        return f"<Agent {self.name}>"

    def _runner(self) -> Runner:
        with self._lock:
            if self._made is None:
                self._made = runner_of(self._graph, self._journal, self._store, self._temporal)
            return self._made

    def _embeddable(self) -> Runner:
        if self._temporal is not None:
            raise RunError(
                "An embedded agent runs inside its app, not on Temporal. Load it without "
                "`temporal`, or call its arun() from a node of your own."
            )
        return self._runner()

    def _shown(self, run: Run) -> Run:
        """Let a run draw itself. It keeps its agent alive only in a notebook, where it will."""
        self._is_closed = False
        agent = (lambda: self) if "ipykernel" in sys.modules else weakref.ref(self)
        return at_home(run, lambda: _home_of(agent()))

    def check(self) -> Report:
        """Give the graph's warnings, and the most that a run of it can spend."""
        return report_on(self._graph)

    def draw(self, format: Literal["svg", "mermaid", "dot"] = "svg", *, plans: bool = True) -> str:
        """Give a drawing of the graph and, unless `plans` is false, of its written plans."""
        from rolegraph._views.drawing import diagram_of, writer_of

        return writer_of(format)(diagram_of(self._graph, plans=plans))

    def _repr_svg_(self) -> str:
        """Show the drawing in a notebook."""
        return self.draw()

    async def arun(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        run_id: str | None = None,
        **options: Unpack[_Settings],
    ) -> Run:
        """Run until the graph ends or pauses.

        An id that the journal knows never starts a second run. With the same input, that run is
        returned, after going on with it if it was interrupted; with another, it is an error.
        `config` and `context` are LangGraph's, for callbacks and for tools that take them.
        """
        from rolegraph._hosts.local import Options

        return self._shown(await self._runner().start(input, run_id, Options(**options)))

    def run(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        run_id: str | None = None,
        **options: Unpack[_Settings],
    ) -> Run:
        return block_on(self.arun(input, run_id=run_id, **options))

    async def aresume(
        self, run_id: str, answers: Mapping[str, Any] | None = None, **options: Unpack[_Resuming]
    ) -> Run:
        """Answer any of a run's pending requests, by id, and go on; or go on after a crash.

        `by` names who answered; the default is this process's user. `secrets` gives secret
        inputs again, in a process that has not seen them.
        """
        from rolegraph._hosts.local import Options

        return self._shown(await self._runner().resume(run_id, answers or {}, Options(**options)))

    def resume(
        self, run_id: str, answers: Mapping[str, Any] | None = None, **options: Unpack[_Resuming]
    ) -> Run:
        return block_on(self.aresume(run_id, answers, **options))

    def astream(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        run_id: str | None = None,
        answers: Mapping[str, Any] | None = None,
        **options: Unpack[_Resuming],
    ) -> AsyncGenerator[Event]:
        """Run or, given `answers`, resume, yielding events as they happen. The last has the run."""
        from rolegraph._hosts.local import Options

        async def go(emit: Callable[[Event], None]) -> Run:
            settings = Options(emit=emit, **options)
            if answers is None:
                return self._shown(await self._runner().start(input, run_id, settings))
            if run_id is None or input:
                raise RunError(
                    "To stream a resumed run, give `run_id` and `answers`, and no input."
                )
            return self._shown(await self._runner().resume(run_id, answers, settings))

        return events_of(go)

    def stream(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        run_id: str | None = None,
        answers: Mapping[str, Any] | None = None,
        **options: Unpack[_Resuming],
    ) -> Iterator[Event]:
        return blocking(self.astream(input, run_id=run_id, answers=answers, **options))

    async def acancel(self, run_id: str) -> Run:
        """End a run for good. Its writes in flight finish first, and no other starts."""
        return self._shown(await cancel_run(self._journal, run_id, self._temporal))

    def cancel(self, run_id: str) -> Run:
        return block_on(self.acancel(run_id))

    async def aserve(self) -> None:
        """Be a worker for this agent's runs on Temporal, until cancelled."""
        if self._temporal is None:
            raise RunError("Only an agent that is loaded with temporal='HOST:PORT' can serve.")
        from rolegraph._hosts.temporal.client import TemporalRunner
        from rolegraph._hosts.temporal.worker import serve

        runner = self._runner()
        assert isinstance(runner, TemporalRunner)
        await serve([runner])

    def serve(self) -> None:
        block_on(self.aserve())

    async def areplay(self, run_id: str) -> Replay:
        """Take this graph through a recorded run, calling no tool, and say where it differs."""
        from rolegraph._hosts.replay import Replayer

        return await Replayer(self._graph, self._journal).replay(run_id)

    def replay(self, run_id: str) -> Replay:
        return block_on(self.areplay(run_id))

    def compile(
        self, checkpointer: Checkpointer = None, *, store: BaseStore | None = None
    ) -> CompiledStateGraph[Any, Any, Any, Any]:
        """Give a plain LangGraph graph: inputs go in; `status`, `reason` and `output` come out."""
        from rolegraph._hosts.langgraph.embedded import compile_graph

        return compile_graph(self._embeddable(), checkpointer, store)

    def as_node(
        self,
        input: Callable[[Any], Mapping[str, Any]] | None = None,
        output: Callable[[Run], Any] | None = None,
    ) -> Runnable[Any, Any]:
        """Give a node for a parent StateGraph, whose checkpointer, store and context it uses.

        `input` makes the inputs from the parent's state, and `output` its update from the run.
        """
        from rolegraph._hosts.langgraph.adapters import as_node

        return as_node(self._embeddable(), input, output)

    def as_tool(self, *, name: str | None = None, description: str | None = None) -> BaseTool:
        """Give a LangChain tool whose arguments are the graph's inputs."""
        from rolegraph._hosts.langgraph.adapters import as_tool

        return as_tool(self._embeddable(), name, description)

    def close(self) -> None:
        """Close the journal's connection. A journal in memory is lost."""
        self._is_closed = True
        self._journal.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
