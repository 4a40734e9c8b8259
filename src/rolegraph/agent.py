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
    """Load and check a graph, and give an `Agent` that runs it.

    - `graph`: the path of a YAML or JSON file, or the same content as a dict.
    - `tools`: the tools that the graph `needs`. One with the name of a tool of the graph replaces
      it.
    - `model`: a chat model or its name, to replace all the graph's models. A mapping replaces only
      those of the given aliases.
    - `journal`: the SQLite file or PostgreSQL URL where runs are stored. Without it, they are kept
      in memory until the agent is closed.
    - `store`: the LangGraph store for functions that take a `BaseStore`. By default they get one in
      the journal.
    - `temporal`: the `HOST:PORT` of a Temporal server. Workers then do the runs: see `Agent.serve`.
    - `on_change`: what to do on resuming a run that began under another version of the graph.
      `"refuse"` raises `RunError`, and `"pin"` goes on with the run's own version.
    - `output`: a type, such as a pydantic model. The output of each `done` run is converted to it.

    Raises `GraphError`, with all the problems that were found, if the graph is wrong or cannot give
    the `output` type.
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
    """A checked graph with its tools and its journal. Make one with `load`.

    One agent serves any number of runs at once, from any thread or event loop. Use it in a `with`
    block, or call `close`, to close its journal.

    A tool's failure is never raised: it is in the `Run`. Any method that uses the journal raises
    `JournalError` if the journal cannot be used, and `RunNotFound` if it has no such run.

    Each tenant has run ids of its own. A method that looks a run up by its id searches all tenants
    unless it is given `tenant`, and raises `RunError` if several have that id. With `tenant=None`,
    it finds only runs that have no tenant.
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
        """Give a `Report` of the graph's warnings, its bounds, and what guards each write.

        Nothing is run.
        """
        return report_on(self._graph)

    def draw(self, format: Literal["svg", "mermaid", "dot"] = "svg", *, plans: bool = True) -> str:
        """Give a drawing of the graph, as the text of an SVG, Mermaid or DOT file.

        It includes the graph's written plans, unless `plans` is false. Raises `RunError` for an
        unknown format.
        """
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
        """Run the graph until it ends or has to wait, and give the `Run`.

        - `input`: the graph's inputs, as a mapping or a pydantic model.
        - `run_id`: the run's id. By default a new one is made. If the journal already has this id
          with the same input, no second run starts: you get that run, which first goes on if it was
          interrupted.
        - `thread`: the id of a thread. The run becomes its next turn.
        - `tenant`: whose run it is. Each tenant has its own keys, quotas, events and store.
        - `labels`: names and values by which `runs` and `forget` can find the run.
        - `config`, `context`: LangGraph's config and context, for callbacks and for tools that take
          them.

        Raises `InputError` if the input does not fit the graph, and `RunBusy` if the thread's last
        run is still waiting. Raises `RunError` if the id was used with another input, or if the
        output does not fit the type that `load` was given.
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
        return await self._start(input, run_id, thread, Options.of(options))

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
        """Store a run without starting it, and give its `RunInfo`.

        The run is `queued` until `tick` or `serve` starts it. `input`, `run_id`, `thread`, `tenant`
        and `labels` are as for `run`. Submitting the same id and input again gives the same run, as
        it now stands.

        Raises `InputError` if the input does not fit the graph. Raises `RunError` if the id was
        used with another input, or if the input holds a secret, since secrets are never stored.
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
        lifecycle, settings = self._lifecycle(), Options.of(options, is_queued=True)
        if thread is None:
            frame = await lifecycle.submit(input, run_id, settings)
        else:
            frame = await Thread(lifecycle, thread, settings).run(input, run_id)
        return self._shown(await self._journal.info(frame.id))

    def chat(self, thread: str, text: str, **options: Unpack[_Chatting]) -> Run[Out]:
        """Take a user's message in a thread, and give the `Run`. Show its `reply` to the user.

        If the thread is waiting for a confirmation, the message answers it. Otherwise the message
        starts the thread's next run. Messages that arrive together are taken one at a time.

        - `id`: the message's id. A message that is delivered again gives the same run.
        - `input`: the graph's inputs other than the message.
        - `on_event`: a function to call with each event that `stream` would yield.
        - `allow_changed`: as for `resume`.
        - `tenant`, `labels`, `config`, `context`: as for `run`.

        Raises `RunBusy` if the thread is waiting for anything but a confirmation, such as an
        approval. Raises `RunError` if the text is empty, the `id` came before with other text, or
        the graph has no input for a message.
        """
        return block_on(self.achat(thread, text, **options))

    async def achat(self, thread: str, text: str, **options: Unpack[_Chatting]) -> Run[Out]:
        """The async form of `chat`."""
        if not isinstance(text, str) or not text.strip():
            raise RunError(f"A message must be text that is not empty: {text!r}.")
        rest: dict[str, Any] = dict(options)
        id, emit = rest.pop("id", None), rest.pop("on_event", None)
        given = {**as_mapping(rest.pop("input", None) or {}), message_input(self._graph): text}
        conversation = Thread(self._lifecycle(), thread, Options.of(rest, emit=emit))
        return self._given((await conversation.chat(text, given, id)).to_run())

    def resume(
        self, run_id: str, answers: Mapping[str, Any] | None = None, **options: Unpack[_Resuming]
    ) -> Run[Out]:
        """Go on with a run that is waiting or was interrupted, and give the `Run`.

        - `answers`: a mapping from the id of a request in `run.pending` to its answer, such as
          `"approve"`. You may answer only some of the requests. After a crash, give none.
        - `by`: the name of the person who answers. The default is this process's user.
        - `groups`: the groups that this person is in.
        - `secrets`: the run's secret inputs, if this process has not seen them.
        - `allow_changed`: whether to go on with this graph although the run began under another.
        - `tenant`: whose run it is.
        - `config`, `context`: as for `run`.

        Raises `RunBusy` if the run is going on now, and `NotAllowed` if a request is for a group
        that the person is not in. Raises `RunError` if an answer is wrong or late, or if the graph
        has changed and neither `allow_changed` nor `load(on_change="pin")` was given.
        """
        return block_on(self.aresume(run_id, answers, **options))

    async def aresume(
        self, run_id: str, answers: Mapping[str, Any] | None = None, **options: Unpack[_Resuming]
    ) -> Run[Out]:
        """The async form of `resume`."""
        run = await self._journal.key_of(run_id, options.get("tenant", ...))
        frame = await self._lifecycle().resume(run, answers or {}, Options.of(options))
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
        """Start a run as `run` does, and yield its events as they happen.

        Given `run_id` and `answers`, it resumes that run as `resume` does, and then takes no input.
        The last event is a `RunFinished`, which holds the `Run`.

        - `thread`, `tenant`, `labels`, `config`, `context`: as for `run`.
        - `by`, `groups`, `secrets`, `allow_changed`: as for `resume`.

        It raises what `run` or `resume` would, once you start to iterate.
        """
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
            lifecycle, settings = self._lifecycle(), Options.of(options, emit=emit)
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
        """End a run for good, and give the `Run`.

        Writes that are in flight finish first, and no other write starts. A run that has already
        ended is given back unchanged.
        """
        return block_on(self.acancel(run_id, tenant=tenant))

    async def acancel(self, run_id: str, *, tenant: _Tenant = ...) -> Run[Out]:
        """The async form of `cancel`."""
        run = await self._journal.key_of(run_id, tenant)
        return self._given(await cancel_run(self._journal, run, self._temporal))

    def get(self, run_id: str, *, tenant: _Tenant = ...) -> RunInfo[Out]:
        """Give a run as it now stands in the journal, as a `RunInfo`.

        This works from any process. It neither resumes the run nor waits for it.
        """
        return block_on(self.aget(run_id, tenant=tenant))

    async def aget(self, run_id: str, *, tenant: _Tenant = ...) -> RunInfo[Out]:
        """The async form of `get`."""
        return self._given(await self._journal.info(await self._journal.key_of(run_id, tenant)))

    def runs(
        self, status: RunStatus | Collection[RunStatus] | None = None, **options: Unpack[_Listing]
    ) -> Iterator[RunInfo]:
        """Yield a `RunInfo` for each of this agent's runs, the oldest first.

        - `status`: yield only the runs with this status, or with one of these.
        - `tenant`, `labels`: yield only the runs of this tenant, or with all these labels.
        - `newest_first`: reverse the order.
        - `limit`: the most runs to yield.
        - `after`: start after the run with this id. To get the next page, give the id of the last
          run of this page.

        Runs are read as they are needed, so the first ones come quickly from a journal of any size.
        Raises `RunError` for an unknown status.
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
        """Store an event for the runs that wait for its `name`, now or later.

        The next tick wakes those runs, which can read the `data`. Only runs of the same `tenant`
        see the event.

        Gives True if the event was stored. Gives False, and drops it, if an event with this `id`
        has come before. Raises `RunError` if it is larger than 1 MiB or holds a secret.
        """
        return block_on(self.asignal(name, data, id=id, tenant=tenant))

    async def asignal(
        self, name: str, data: Any = None, *, id: str | None = None, tenant: str | None = None
    ) -> bool:
        """The async form of `signal`."""
        return await operating.signal(self._journal, name, data, id, tenant)

    def release(self, key: str, *, tenant: str | None = None, by: str | None = None) -> bool:
        """Free a business key, so that its write can be made again.

        Use it when a write finished and later turned out to have failed, as when a bank returns a
        refund. `by` names the person who frees the key, for the journal.

        Gives True if the key was freed, and False if it was already free. Raises `RunError` if no
        write has had the key, or if its write is in flight or in doubt.
        """
        return block_on(self.arelease(key, tenant=tenant, by=by))

    async def arelease(self, key: str, *, tenant: str | None = None, by: str | None = None) -> bool:
        """The async form of `release`."""
        return await operating.release(self._journal, key, tenant, by)

    def forget(self, labels: Mapping[str, str], *, tenant: _Tenant = ...) -> list[str]:
        """Erase every run in the journal that has all these labels, and give the runs' ids.

        That includes the runs of other agents. Their business keys stay spent, so their writes
        cannot be made again. Raises `RunError`, and erases nothing, if one of the runs has not
        ended or no label is given.
        """
        return block_on(self.aforget(labels, tenant=tenant))

    async def aforget(self, labels: Mapping[str, str], *, tenant: _Tenant = ...) -> list[str]:
        """The async form of `forget`."""
        return await operating.forget(self._journal, labels, tenant)

    def _ticking(self) -> Ticker:
        self._ticker = self._ticker or Ticker(self._lifecycle())
        return self._ticker

    def tick(self, **options: Unpack[_Settings]) -> list[RunInfo]:
        """Go on with every run that is due now, and give a `RunInfo` for each that moved.

        A run is due if it is queued, its timer or event has come, one of its requests has expired,
        or its process has died. Each goes on with its own version of the graph. Embedded runs and
        runs on Temporal are left alone.

        `config` and `context` are passed to every run, as for `run`.
        """
        return block_on(self.atick(**options))

    async def atick(self, **options: Unpack[_Settings]) -> list[RunInfo]:
        """The async form of `tick`."""
        moved = [] if self._temporal else await self._ticking().tick(Options.of(options))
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
        """Keep this agent's runs moving until the process is interrupted.

        It ticks again and again or, if the agent was loaded with `temporal`, acts as a Temporal
        worker. `config` and `context` are passed to every run. For HTTP, see
        `rolegraph.server.create_app`.
        """
        block_on(self.aserve(**options))

    async def aserve(self, **options: Unpack[_Settings]) -> None:
        """The async form of `serve`. It goes on until it is cancelled."""
        if self._temporal is None:
            await self._ticking().serve(Options.of(options))
        from rolegraph._hosts.temporal.client import TemporalHost
        from rolegraph._hosts.temporal.worker import serve

        host = self._lifecycle().host
        assert isinstance(host, TemporalHost)
        await host.prepare(Options.of(options))
        await serve([host])

    def replay(self, run_id: str, *, tenant: _Tenant = ...) -> Replay:
        """Take this graph through a recorded run, and give a `Replay` with the first difference.

        No tool is called: results come from the journal. Use it to see whether a changed graph
        would have decided otherwise.
        """
        return block_on(self.areplay(run_id, tenant=tenant))

    async def areplay(self, run_id: str, *, tenant: _Tenant = ...) -> Replay:
        """The async form of `replay`."""
        from rolegraph._hosts.replay import Replayer

        history = await self._journal.history(await self._journal.key_of(run_id, tenant))
        return await Replayer(self._graph).replay(history)

    def compile(
        self, checkpointer: Checkpointer = None, *, store: BaseStore | None = None
    ) -> CompiledStateGraph[Any, Any, Any, Any]:
        """Give the agent as a compiled LangGraph graph, with this checkpointer and store.

        Invoke it with the graph's inputs. Its result has the run's `status`, `reason` and `output`.
        Raises `RunError` if the agent was loaded with `temporal`.
        """
        from rolegraph._hosts.langgraph.embedded import compile_graph

        return compile_graph(self._embeddable(), checkpointer, store)

    def as_node(
        self,
        input: Callable[[Any], Mapping[str, Any] | BaseModel] | None = None,
        output: Callable[[Run[Out]], Any] | None = None,
    ) -> Runnable[Any, Any]:
        """Give the agent as a node to add to a LangGraph `StateGraph` of your own.

        The node uses that parent's checkpointer, store and context.

        - `input`: a function that makes the graph's inputs from the parent's state.
        - `output`: a function that makes the update of the parent's state from the `Run`.

        Raises `RunError` if the agent was loaded with `temporal`.
        """
        from rolegraph._hosts.langgraph.adapters import as_node

        typed = (lambda run: output(self._given(run))) if output else None
        return as_node(self._embeddable(), input, typed)

    def as_tool(self, *, name: str | None = None, description: str | None = None) -> BaseTool:
        """Give the agent as a LangChain tool whose arguments are the graph's inputs.

        `name` and `description` replace the graph's own. Raises `RunError` if the agent was loaded
        with `temporal`.
        """
        from rolegraph._hosts.langgraph.adapters import as_tool

        return as_tool(self._embeddable(), name, description)

    def close(self) -> None:
        """Close the journal, and stop its background thread. A journal in memory is lost.

        If the agent is used again, it opens its journal again.
        """
        self._is_closed = True
        self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
