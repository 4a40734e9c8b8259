"""An agent: a checked graph with its tools and its journal."""

from __future__ import annotations

import contextlib
import os
import sys
import weakref
from collections.abc import AsyncGenerator, Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, TypeVar, Unpack, get_args

from rolegraph._base.concurrency import block_on
from rolegraph._base.diagnostics import suggest
from rolegraph._base.forks import ForkSafeLock
from rolegraph._checks import checked_graph
from rolegraph._checks.report import Report, report_on
from rolegraph._graph.graph import Graph
from rolegraph._graph.loader import GraphSource
from rolegraph._graph.tools.registry import Tools
from rolegraph._hosts.event_stream import blocking, events_of
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._hosts.selection import cancel_run, lifecycle_of
from rolegraph._hosts.threads import Thread, message_input
from rolegraph._journal import Journal, Listing
from rolegraph.errors import RunError, RunNotFound
from rolegraph.events import Event
from rolegraph.run import Run, RunInfo, RunStatus

if TYPE_CHECKING:  # LangGraph is slow to import, and is not needed until something runs.
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import Runnable, RunnableConfig
    from langchain_core.tools import BaseTool
    from langgraph.graph.state import CompiledStateGraph
    from langgraph.store.base import BaseStore
    from langgraph.types import Checkpointer

    from rolegraph._hosts.replay import Replay

__all__ = ["Agent", "load"]

R = TypeVar("R", bound=Run)


class _Settings(TypedDict, total=False):
    config: RunnableConfig | None
    context: Any


class _Resuming(_Settings, total=False):
    by: str | None
    secrets: Mapping[str, Any] | None
    allow_changed: bool


class _Chatting(_Settings, total=False):
    id: str | None
    input: Mapping[str, Any] | None
    on_event: Callable[[Event], None] | None
    allow_changed: bool


class _Listing(TypedDict, total=False):
    after: str | None
    limit: int | None
    newest_first: bool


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


def _statuses(given: str | Collection[str] | None) -> Collection[str]:
    known = get_args(RunStatus)
    statuses = known if given is None else [given] if isinstance(given, str) else list(given)
    for status in (status for status in statuses if status not in known):
        raise RunError(f"No run is ever '{status}'. {suggest(str(status), known, 'statuses')}")
    return statuses


def _card_of(run: Run) -> str:
    from rolegraph._views.report.notebook import card_of

    agent = getattr(run, "_home", lambda: None)()
    return card_of(run, None if not agent or agent._is_closed else (agent._graph, agent._journal))


Run._render = _card_of


class Agent:
    """Made by `load`. It serves any number of runs at once, from any thread or event loop.

    A method that touches the journal raises `JournalError` if that cannot be used, and
    `RunNotFound` for a run that it lacks. A tool's failure is never raised: it is in the `Run`.
    """

    def __init__(
        self,
        graph: Graph,
        journal: Journal,
        store: BaseStore | None = None,
        temporal: str | None = None,
    ) -> None:
        self._graph, self._journal, self._store, self._temporal = graph, journal, store, temporal
        self._lock = ForkSafeLock()
        self._made: Lifecycle | None = None
        self._is_closed = False

    @property
    def name(self) -> str:
        """The graph's `name`, or else that of its file."""
        return self._graph.name

    def __repr__(self) -> str:
        return f"<Agent {self.name}>"

    def _lifecycle(self) -> Lifecycle:
        with self._lock:
            if self._made is None:
                self._made = lifecycle_of(self._graph, self._journal, self._temporal, self._store)
            return self._made

    def _embeddable(self) -> Lifecycle:
        if self._temporal is not None:
            raise RunError(
                "An embedded agent runs inside its app, not on Temporal. Load it without "
                "`temporal`, or call its arun() from a node of your own."
            )
        return self._lifecycle()

    def _shown(self, run: R) -> R:
        """Let a run draw itself. It keeps its agent alive only in a notebook, where it will."""
        self._is_closed = False
        agent = (lambda: self) if "ipykernel" in sys.modules else weakref.ref(self)
        object.__setattr__(run, "_home", agent)
        return run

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

    def run(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        **options: Unpack[_Settings],
    ) -> Run:
        """Run until the graph ends or pauses. An input that does not fit raises `InputError`.

        An id that the journal knows never starts a second run. With the same input, that run is
        returned, after going on with it if it was interrupted; with another, it is a `RunError`.
        `thread` makes it the next run of that thread, or raises `RunBusy` if the last one waits.
        `config` and `context` are LangGraph's, for callbacks and for tools that take them.
        """
        return block_on(self.arun(input, run_id=run_id, thread=thread, **options))

    async def arun(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        **options: Unpack[_Settings],
    ) -> Run:
        """The async form of `run`."""
        return await self._start(input, run_id, thread, Options(**options))

    async def _start(
        self, input: Any, run: str | None, thread: str | None, options: Options
    ) -> Run:
        if thread is None:
            return self._shown((await self._lifecycle().start(input, run, options)).to_run())
        frame = await Thread(self._lifecycle(), thread, options).run(input, run)
        return self._shown(frame.to_run())

    def chat(self, thread: str, text: str, **options: Unpack[_Chatting]) -> Run:
        """Take a user's message in a conversation. The run's `reply` is the text to show.

        The message answers the thread's open confirmation, or else starts its next run. Messages
        that come together are taken in turn, and one that comes during any other wait raises
        `RunBusy`. A message with an `id` that has come before gives the same run. `input` has the
        graph's other inputs, and `on_event` is called with each event as `stream` would yield it.
        """
        return block_on(self.achat(thread, text, **options))

    async def achat(self, thread: str, text: str, **options: Unpack[_Chatting]) -> Run:
        """The async form of `chat`."""
        if not isinstance(text, str) or not text.strip():
            raise RunError(f"A message must be text that is not empty: {text!r}.")
        rest: dict[str, Any] = dict(options)
        id, emit = rest.pop("id", None), rest.pop("on_event", None)
        given = {**(rest.pop("input", None) or {}), message_input(self._graph): text}
        conversation = Thread(self._lifecycle(), thread, Options(emit=emit, **rest))
        return self._shown((await conversation.chat(text, given, id)).to_run())

    def resume(
        self, run_id: str, answers: Mapping[str, Any] | None = None, **options: Unpack[_Resuming]
    ) -> Run:
        """Answer any of a run's pending requests, by id, and go on; or go on after a crash.

        `by` names who answered; the default is this process's user. `secrets` gives secret inputs
        again, in a process that has not seen them. `allow_changed` accepts a graph that differs
        from the run's. A wrong answer raises `RunError`, and a run that is going on `RunBusy`.
        """
        return block_on(self.aresume(run_id, answers, **options))

    async def aresume(
        self, run_id: str, answers: Mapping[str, Any] | None = None, **options: Unpack[_Resuming]
    ) -> Run:
        """The async form of `resume`."""
        frame = await self._lifecycle().resume(run_id, answers or {}, Options(**options))
        return self._shown(frame.to_run())

    def stream(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        answers: Mapping[str, Any] | None = None,
        **options: Unpack[_Resuming],
    ) -> Iterator[Event]:
        """Run or, given `answers`, resume, yielding events as they happen. The last has the run."""
        return blocking(
            self.astream(input, run_id=run_id, thread=thread, answers=answers, **options)
        )

    def astream(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        answers: Mapping[str, Any] | None = None,
        **options: Unpack[_Resuming],
    ) -> AsyncGenerator[Event]:
        """The async form of `stream`."""

        async def go(emit: Callable[[Event], None]) -> Run:
            lifecycle, settings = self._lifecycle(), Options(emit=emit, **options)
            if answers is None:
                return await self._start(input, run_id, thread, settings)
            if run_id is None or input:
                raise RunError(
                    "To stream a resumed run, give `run_id` and `answers`, and no input."
                )
            return self._shown((await lifecycle.resume(run_id, answers, settings)).to_run())

        return events_of(go)

    def cancel(self, run_id: str) -> Run:
        """End a run for good. Its writes in flight finish first, and no other starts.

        A run that has ended is given back as it is.
        """
        return block_on(self.acancel(run_id))

    async def acancel(self, run_id: str) -> Run:
        """The async form of `cancel`."""
        return self._shown(await cancel_run(self._journal, run_id, self._temporal))

    def get(self, run_id: str) -> RunInfo:
        """Give a run as it stands, wherever it goes on. It is neither resumed nor waited for."""
        return block_on(self.aget(run_id))

    async def aget(self, run_id: str) -> RunInfo:
        """The async form of `get`."""
        return self._shown(await self._journal.info(run_id))

    def runs(
        self, status: RunStatus | Collection[RunStatus] | None = None, **options: Unpack[_Listing]
    ) -> Iterator[RunInfo]:
        """Yield this agent's runs, the oldest first, or only those of a status or of several.

        They are read as they are needed, so the first come as quickly from a journal of any size.
        For pages of your own, give a `limit`, and the id of the last page's last run as `after`.
        `newest_first` turns the order round. An unknown status raises `RunError`.
        """
        return blocking(self.aruns(status, **options))

    def aruns(
        self, status: RunStatus | Collection[RunStatus] | None = None, **options: Unpack[_Listing]
    ) -> AsyncGenerator[RunInfo]:
        """The async form of `runs`, for `async for`."""
        return self._list(_statuses(status), **options)

    async def _list(
        self,
        statuses: Collection[str],
        after: str | None = None,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> AsyncGenerator[RunInfo]:
        listing = Listing(self.name, statuses, newest_first=newest_first)
        async for row in self._journal.rows(listing, after, limit):
            with contextlib.suppress(RunNotFound):  # It was pruned meanwhile.
                if (run := await self.aget(row.id)).status in statuses:
                    yield run

    def serve(self) -> None:
        """Be a worker for this agent's runs on Temporal, until interrupted."""
        block_on(self.aserve())

    async def aserve(self) -> None:
        """The async form of `serve`. It goes on until it is cancelled."""
        if self._temporal is None:
            raise RunError("Only an agent that is loaded with temporal='HOST:PORT' can serve.")
        from rolegraph._hosts.temporal.client import TemporalHost
        from rolegraph._hosts.temporal.worker import serve

        host = self._lifecycle().host
        assert isinstance(host, TemporalHost)
        await serve([host])

    def replay(self, run_id: str) -> Replay:
        """Take this graph through a recorded run, calling no tool, and say where it differs."""
        return block_on(self.areplay(run_id))

    async def areplay(self, run_id: str) -> Replay:
        """The async form of `replay`."""
        from rolegraph._hosts.replay import Replayer

        return await Replayer(self._graph).replay(await self._journal.history(run_id))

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
        """Close the journal, and end its thread. One in memory is lost.

        An agent that is used again opens its journal anew.
        """
        self._is_closed = True
        self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
