"""An agent: a checked graph with its tools and its journal."""

from __future__ import annotations

import contextlib
import os
import sys
import weakref
from collections.abc import AsyncGenerator, Callable, Collection, Iterator, Mapping
from types import EllipsisType
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    Self,
    TypeAlias,
    TypedDict,
    TypeVar,
    Unpack,
    get_args,
    overload,
)

from pydantic import BaseModel

from rolegraph._base.concurrency import block_on
from rolegraph._base.diagnostics import suggest
from rolegraph._base.forks import ForkSafeLock
from rolegraph._checks import checked_graph
from rolegraph._checks.report import Report, report_on
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import as_mapping
from rolegraph._graph.loader import GraphSource
from rolegraph._graph.tools.registry import Tools
from rolegraph._hosts import operating
from rolegraph._hosts.event_stream import blocking, events_of
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._hosts.selection import cancel_run, lifecycle_of
from rolegraph._hosts.threads import Thread, message_input
from rolegraph._hosts.ticker import Ticker
from rolegraph._hosts.typed_output import TypedOutput
from rolegraph._journal import Journal, Listing
from rolegraph._state.run_keys import checked_labels, require_tenant
from rolegraph.errors import JournalError, RunError, RunNotFound
from rolegraph.events import Event
from rolegraph.run import Out, Run, RunInfo, RunStatus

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
_Input: TypeAlias = Mapping[str, Any] | BaseModel | None
_Tenant: TypeAlias = str | EllipsisType | None


class _Loading(TypedDict, total=False):
    tools: Tools
    model: BaseChatModel | str | Mapping[str, BaseChatModel | str] | None
    journal: str | os.PathLike[str] | None
    store: BaseStore | None
    temporal: str | None
    on_change: Literal["refuse", "pin"]


class _Settings(TypedDict, total=False):
    config: RunnableConfig | None
    context: Any


class _Whose(TypedDict, total=False):
    tenant: str | None
    labels: Mapping[str, str] | None


class _Starting(_Settings, _Whose, total=False):
    pass


class _Resuming(_Settings, total=False):
    tenant: str | None
    by: str | None
    groups: Collection[str]
    secrets: Mapping[str, Any] | None
    allow_changed: bool


class _Streaming(_Resuming, total=False):
    labels: Mapping[str, str] | None


class _Chatting(_Starting, total=False):
    id: str | None
    input: _Input
    on_event: Callable[[Event], None] | None
    allow_changed: bool


class _Listing(TypedDict, total=False):
    after: str | None
    limit: int | None
    newest_first: bool
    tenant: str | None
    labels: Mapping[str, str]


@overload
def load(graph: GraphSource, *, output: type[Out], **options: Unpack[_Loading]) -> Agent[Out]: ...


@overload
def load(graph: GraphSource, *, output: None = None, **options: Unpack[_Loading]) -> Agent[Any]: ...


def load(
    graph: GraphSource,
    *,
    tools: Tools = (),
    model: BaseChatModel | str | Mapping[str, BaseChatModel | str] | None = None,
    journal: str | os.PathLike[str] | None = None,
    store: BaseStore | None = None,
    temporal: str | None = None,
    on_change: Literal["refuse", "pin"] = "refuse",
    output: Any = None,
) -> Agent[Any]:
    """Load a graph from a file or a dict, or raise `GraphError` with all its problems.

    `tools` supplies what the graph `needs`, and replaces the graph's own tools of the same name.
    `model` replaces all the graph's models or, as a mapping, those of the given aliases.
    `journal` is a SQLite file or a PostgreSQL URL; without it, runs last as long as the agent.
    `store` is for functions that take a `BaseStore`; without it, they get one in the journal.
    `temporal` is the HOST:PORT of a Temporal server. Runs are then made by workers: see `serve`.
    `on_change="pin"` resumes a run that began under another version of the graph with that one.
    `output` is a type, such as a pydantic model, that the output of each `done` run is made into.
    """
    if on_change not in ("refuse", "pin"):
        raise RunError(f"`on_change` is 'refuse' or 'pin', not {on_change!r}.")
    loaded = checked_graph(graph, tools, model)
    typed = None if output is None else TypedOutput(loaded, output)
    return Agent(loaded, Journal(journal), store, temporal, pins=on_change == "pin", typed=typed)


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


class Agent(Generic[Out]):
    """Made by `load`. It serves any number of runs at once, from any thread or event loop.

    A method that touches the journal raises `JournalError` if that cannot be used, and
    `RunNotFound` for a run that it lacks. A tool's failure is never raised: it is in the `Run`.

    Each `tenant` has run ids of its own. A method that is not given one finds the run of any
    tenant, unless several have its id. `tenant=None` finds only those that have no tenant.
    """

    def __init__(
        self,
        graph: Graph,
        journal: Journal,
        store: BaseStore | None = None,
        temporal: str | None = None,
        *,
        pins: bool = False,
        typed: TypedOutput | None = None,
    ) -> None:
        self._graph, self._journal, self._store, self._temporal = graph, journal, store, temporal
        self._lock = ForkSafeLock()
        self._pins, self._typed = pins, typed
        self._made: Lifecycle | None = None
        self._ticker: Ticker | None = None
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
                self._made = lifecycle_of(
                    self._graph, self._journal, self._temporal, self._store, pins=self._pins
                )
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

    def _given(self, run: R) -> R:
        """Give a run in the caller's type. Lists are not, as they may hold older versions' runs."""
        return self._shown(self._typed.of(run) if self._typed else run)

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
        input: _Input = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        **options: Unpack[_Starting],
    ) -> Run[Out]:
        """Run until the graph ends or pauses. An input that does not fit raises `InputError`.

        An id that the journal knows never starts a second run. With the same input, that run is
        returned, after going on with it if it was interrupted; with another, it is a `RunError`.
        `thread` makes it the next run of that thread, or raises `RunBusy` if the last one waits.
        `config` and `context` are LangGraph's, for callbacks and for tools that take them.
        `tenant` keeps its keys, quotas, events and store apart. `labels` are to find it by.
        """
        return block_on(self.arun(input, run_id=run_id, thread=thread, **options))

    async def arun(
        self,
        input: _Input = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        **options: Unpack[_Starting],
    ) -> Run[Out]:
        """The async form of `run`."""
        return await self._start(input, run_id, thread, Options(**options))

    async def _start(
        self, input: Any, run: str | None, thread: str | None, options: Options
    ) -> Run[Out]:
        if thread is None:
            return self._given((await self._lifecycle().start(input, run, options)).to_run())
        frame = await Thread(self._lifecycle(), thread, options).run(input, run)
        return self._given(frame.to_run())

    def submit(
        self,
        input: _Input = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        **options: Unpack[_Whose],
    ) -> RunInfo:
        """Store a run as `queued`, for `tick` or `serve` to start, and give it as it stands.

        The same id and input give the same run. An input that holds a secret is a `RunError`.
        """
        return block_on(self.asubmit(input, run_id=run_id, thread=thread, **options))

    async def asubmit(
        self,
        input: _Input = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        **options: Unpack[_Whose],
    ) -> RunInfo:
        """The async form of `submit`."""
        lifecycle, settings = self._lifecycle(), Options(is_queued=True, **options)
        if thread is None:
            frame = await lifecycle.submit(input, run_id, settings)
        else:
            frame = await Thread(lifecycle, thread, settings).run(input, run_id)
        return self._shown(await self._journal.info(frame.id))

    def chat(self, thread: str, text: str, **options: Unpack[_Chatting]) -> Run[Out]:
        """Take a user's message in a conversation. The run's `reply` is the text to show.

        The message answers the thread's open confirmation, or else starts its next run. Messages
        that come together are taken in turn, and one that comes during any other wait raises
        `RunBusy`. A message with an `id` that has come before gives the same run. `input` has the
        graph's other inputs, and `on_event` is called with each event as `stream` would yield it.
        """
        return block_on(self.achat(thread, text, **options))

    async def achat(self, thread: str, text: str, **options: Unpack[_Chatting]) -> Run[Out]:
        """The async form of `chat`."""
        if not isinstance(text, str) or not text.strip():
            raise RunError(f"A message must be text that is not empty: {text!r}.")
        rest: dict[str, Any] = dict(options)
        id, emit = rest.pop("id", None), rest.pop("on_event", None)
        given = {**as_mapping(rest.pop("input", None) or {}), message_input(self._graph): text}
        conversation = Thread(self._lifecycle(), thread, Options(emit=emit, **rest))
        return self._given((await conversation.chat(text, given, id)).to_run())

    def resume(
        self, run_id: str, answers: Mapping[str, Any] | None = None, **options: Unpack[_Resuming]
    ) -> Run[Out]:
        """Answer any of a run's pending requests, by id, and go on; or go on after a crash.

        `by` names who answered, by default this process's user, and `groups` those that they are
        in. `secrets` gives secret inputs again, in a process that has not seen them.
        `allow_changed` accepts a graph that differs from the run's. A wrong or late answer raises
        `RunError`, an outsider's `NotAllowed`, and a run that is going on `RunBusy`.
        """
        return block_on(self.aresume(run_id, answers, **options))

    async def aresume(
        self, run_id: str, answers: Mapping[str, Any] | None = None, **options: Unpack[_Resuming]
    ) -> Run[Out]:
        """The async form of `resume`."""
        run = await self._journal.key_of(run_id, options.get("tenant", ...))
        frame = await self._lifecycle().resume(run, answers or {}, Options(**options))
        return self._given(frame.to_run())

    def stream(
        self,
        input: _Input = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        answers: Mapping[str, Any] | None = None,
        **options: Unpack[_Streaming],
    ) -> Iterator[Event]:
        """Run or, given `answers`, resume, yielding events as they happen. The last has the run."""
        return blocking(
            self.astream(input, run_id=run_id, thread=thread, answers=answers, **options)
        )

    def astream(
        self,
        input: _Input = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        answers: Mapping[str, Any] | None = None,
        **options: Unpack[_Streaming],
    ) -> AsyncGenerator[Event]:
        """The async form of `stream`."""

        async def go(emit: Callable[[Event], None]) -> Run[Out]:
            lifecycle, settings = self._lifecycle(), Options(emit=emit, **options)
            if answers is None:
                return await self._start(input, run_id, thread, settings)
            if run_id is None or input:
                raise RunError(
                    "To stream a resumed run, give `run_id` and `answers`, and no input."
                )
            run = await self._journal.key_of(run_id, options.get("tenant", ...))
            return self._given((await lifecycle.resume(run, answers, settings)).to_run())

        return events_of(go)

    def cancel(self, run_id: str, *, tenant: _Tenant = ...) -> Run[Out]:
        """End a run for good. Its writes in flight finish first, and no other starts.

        A run that has ended is given back as it is.
        """
        return block_on(self.acancel(run_id, tenant=tenant))

    async def acancel(self, run_id: str, *, tenant: _Tenant = ...) -> Run[Out]:
        """The async form of `cancel`."""
        run = await self._journal.key_of(run_id, tenant)
        return self._given(await cancel_run(self._journal, run, self._temporal))

    def get(self, run_id: str, *, tenant: _Tenant = ...) -> RunInfo[Out]:
        """Give a run as it stands, wherever it goes on. It is neither resumed nor waited for."""
        return block_on(self.aget(run_id, tenant=tenant))

    async def aget(self, run_id: str, *, tenant: _Tenant = ...) -> RunInfo[Out]:
        """The async form of `get`."""
        return self._given(await self._journal.info(await self._journal.key_of(run_id, tenant)))

    def runs(
        self, status: RunStatus | Collection[RunStatus] | None = None, **options: Unpack[_Listing]
    ) -> Iterator[RunInfo]:
        """Yield this agent's runs, the oldest first, or only those of a status or of several.

        They are read as they are needed, so the first come as quickly from a journal of any size.
        For pages of your own, give a `limit`, and the id of the last page's last run as `after`.
        `newest_first` turns the order round. `tenant` and `labels` keep to the runs that have them.
        An unknown status raises `RunError`.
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
        tenant: _Tenant = ...,
        labels: Mapping[str, str] | None = None,
    ) -> AsyncGenerator[RunInfo]:
        require_tenant(None if tenant is ... else tenant)
        listing = Listing(
            self.name, statuses, False, newest_first, tenant, checked_labels(labels or {})
        )
        after = None if after is None else await self._journal.key_of(after, tenant)
        async for row in self._journal.rows(listing, after, limit):
            with contextlib.suppress(RunNotFound):  # It was pruned meanwhile.
                if (run := await self._journal.info(row.id)).status in statuses:
                    yield self._shown(run)

    def signal(
        self, name: str, data: Any = None, *, id: str | None = None, tenant: str | None = None
    ) -> bool:
        """Store an event, for the runs that wait for its name now or later. A tick wakes them.

        False: an event with this `id` has come before, so this one is dropped. One of over 1 MiB
        raises `RunError`.
        """
        return block_on(self.asignal(name, data, id=id, tenant=tenant))

    async def asignal(
        self, name: str, data: Any = None, *, id: str | None = None, tenant: str | None = None
    ) -> bool:
        """The async form of `signal`."""
        return await operating.signal(self._journal, name, data, id, tenant)

    def release(self, key: str, *, tenant: str | None = None, by: str | None = None) -> bool:
        """Free a business key whose write finished, and has since turned out to have failed.

        False: it was free already. A key that no write has had, or whose write is in flight or in
        doubt, raises `RunError`.
        """
        return block_on(self.arelease(key, tenant=tenant, by=by))

    async def arelease(self, key: str, *, tenant: str | None = None, by: str | None = None) -> bool:
        """The async form of `release`."""
        return await operating.release(self._journal, key, tenant, by)

    def forget(self, labels: Mapping[str, str], *, tenant: _Tenant = ...) -> list[str]:
        """Erase the journal's runs that have all these labels, of any agent, and give their ids.

        Their business keys stay spent. If one has not ended, it raises `RunError` and erases none.
        """
        return block_on(self.aforget(labels, tenant=tenant))

    async def aforget(self, labels: Mapping[str, str], *, tenant: _Tenant = ...) -> list[str]:
        """The async form of `forget`."""
        return await operating.forget(self._journal, labels, tenant)

    def _ticking(self) -> Ticker:
        self._ticker = self._ticker or Ticker(self._lifecycle())
        return self._ticker

    def tick(self, **options: Unpack[_Settings]) -> list[RunInfo]:
        """Do all that is due now, and give the runs that were moved.

        That is queued runs, timers, events, expired requests, and runs whose owner has died. Each
        goes on with its own version of the graph. Embedded runs and those on Temporal are passed
        over. `config` and `context` go to every run.
        """
        return block_on(self.atick(**options))

    async def atick(self, **options: Unpack[_Settings]) -> list[RunInfo]:
        """The async form of `tick`."""
        moved = [] if self._temporal else await self._ticking().tick(Options(**options))
        found = []
        for run in moved:
            try:
                found.append(self._shown(await self._journal.info(run)))
            except (RunNotFound, JournalError):  # It was pruned meanwhile, or is stuck as damaged.
                found += (
                    [RunInfo(**row.public)] if (row := await self._journal.look_up(run)) else []
                )
        return found

    def serve(self, **options: Unpack[_Settings]) -> None:
        """Tick until interrupted or, on Temporal, be a worker for this agent's runs."""
        block_on(self.aserve(**options))

    async def aserve(self, **options: Unpack[_Settings]) -> None:
        """The async form of `serve`. It goes on until it is cancelled."""
        if self._temporal is None:
            await self._ticking().serve(Options(**options))
        from rolegraph._hosts.temporal.client import TemporalHost
        from rolegraph._hosts.temporal.worker import serve

        host = self._lifecycle().host
        assert isinstance(host, TemporalHost)
        await host.prepare(Options(**options))
        await serve([host])

    def replay(self, run_id: str, *, tenant: _Tenant = ...) -> Replay:
        """Take this graph through a recorded run, calling no tool, and say where it differs."""
        return block_on(self.areplay(run_id, tenant=tenant))

    async def areplay(self, run_id: str, *, tenant: _Tenant = ...) -> Replay:
        """The async form of `replay`."""
        from rolegraph._hosts.replay import Replayer

        history = await self._journal.history(await self._journal.key_of(run_id, tenant))
        return await Replayer(self._graph).replay(history)

    def compile(
        self, checkpointer: Checkpointer = None, *, store: BaseStore | None = None
    ) -> CompiledStateGraph[Any, Any, Any, Any]:
        """Give a plain LangGraph graph: inputs go in; `status`, `reason` and `output` come out."""
        from rolegraph._hosts.langgraph.embedded import compile_graph

        return compile_graph(self._embeddable(), checkpointer, store)

    def as_node(
        self,
        input: Callable[[Any], Mapping[str, Any] | BaseModel] | None = None,
        output: Callable[[Run[Out]], Any] | None = None,
    ) -> Runnable[Any, Any]:
        """Give a node for a parent StateGraph, whose checkpointer, store and context it uses.

        `input` makes the inputs from the parent's state, and `output` its update from the run.
        """
        from rolegraph._hosts.langgraph.adapters import as_node

        typed = (lambda run: output(self._given(run))) if output else None
        return as_node(self._embeddable(), input, typed)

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
