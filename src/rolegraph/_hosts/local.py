"""Start and resume the runs of one graph in one journal, one owner at a time."""

from __future__ import annotations

import asyncio
import contextlib
import datetime as dt
import secrets as tokens
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.store.base import BaseStore

from rolegraph._base.codec import digest
from rolegraph._base.concurrency import in_thread, shielded
from rolegraph._base.secrets import Vault
from rolegraph._engine.answers import apply_settlements, check_answers, store_answers
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_input, restore_secrets
from rolegraph._hosts import stored
from rolegraph._hosts.langgraph.driver import Driver, drive_subagent
from rolegraph._hosts.readiness import has_changed, require_models, require_tools
from rolegraph._hosts.session import LiveSession, record_end
from rolegraph._journal import Journal, Lease, Record
from rolegraph._journal.journal import ENDED
from rolegraph._journal.store import Saver, Store, thread_of
from rolegraph._runtime.live import LiveWorld
from rolegraph._runtime.resources import RunResources
from rolegraph._state.frame import Frame
from rolegraph.errors import JournalError, RunError
from rolegraph.events import Event
from rolegraph.run import Run


def new_run_id() -> str:
    return f"{dt.datetime.now(dt.UTC):%y%m%d}-{tokens.token_hex(6)}"


@dataclass(frozen=True)
class Options:
    """What a caller gives beside a run's input or answers."""

    config: RunnableConfig | None = None
    context: Any = None
    emit: Callable[[Event], None] | None = None
    by: str | None = None
    secrets: Mapping[str, Any] | None = None
    allow_changed: bool = False
    world: Callable[..., LiveWorld] = LiveWorld


_NONE = Options()


class Runner:
    def __init__(self, graph: Graph, journal: Journal, store: BaseStore | None) -> None:
        self.graph, self.journal = graph, journal
        self.store = Store(journal.db) if store is None else store
        self.vaults: dict[str, Vault] = {}  # Of the runs that have secrets and may go on.
        self._db = journal.db
        # By event loop. A lock lasts only while a run holds it or waits for it.
        self._turns = weakref.WeakValueDictionary[int, asyncio.Lock]()
        self._saver = Saver(journal.db)
        self._driver = Driver(graph, self._saver)
        sources = (g.models.source(alias) for g in graph.family() for _, alias in g.model_users())
        self._builds_models = any(isinstance(source, str) for source in sources)

    async def set_up_models(self) -> None:
        if self._builds_models:  # That imports a client and reads files, so not on the loop.
            await in_thread(lambda: require_models(self.graph))
            self._builds_models = False
        require_models(self.graph)

    async def start(self, given: Any, run: str | None, options: Options = _NONE) -> Run:
        graph, run = self.graph, new_run_id() if run is None else run
        if not isinstance(run, str) or not run.isprintable() or not 0 < len(run) <= 200:
            raise RunError(f"A run's id must be text of 1 to 200 printable characters: {run!r}.")
        require_tools(graph)
        await self.set_up_models()
        vault = self.vaults.get(run) or Vault(run)
        frame = Frame.new(run, graph.name, graph.spec.first, accept_input(graph, given, vault))
        async with self.journal.own(run) as lease:
            if await self._begin(lease, frame):
                return await self._drive(lease, frame, vault, options, is_new=True)
            start = await self._db.do(self.journal.start_of, run)
            if digest(start["input"]) != digest(frame.input):
                raise RunError(f"Run {run} exists already, with another input. Use a new id.")
            return await self._go_on(lease, vault, {}, options)

    async def _begin(self, lease: Lease, frame: Frame) -> bool:
        """Record the run's start, if it is new.

        Runs take turns at this, which costs nothing, since they share one connection. In a burst,
        those that have begun then go on ahead, and not all in step with the last to come.
        """
        async with self._turns.setdefault(id(asyncio.get_running_loop()), asyncio.Lock()):
            if is_new := await self._db.do(self._is_new, lease.run):
                await lease.start(self.graph.name, stored.start_record(self.graph, frame))
            return is_new

    def _is_new(self, run: str) -> bool:
        if self.journal.was_pruned(run):
            raise RunError(f"Run {run} ended and was pruned. Use a new id.")
        return not self.journal.runs(run)

    async def resume(self, run: str, answers: Mapping[str, Any], options: Options = _NONE) -> Run:
        require_tools(self.graph)
        if not isinstance(answers, Mapping):
            raise RunError("Answers are a mapping of each request's id to its answer.")
        await self._db.do(stored.require_home, self.journal, run)
        async with self.journal.own(run) as lease:
            return await self._go_on(lease, self.vaults.get(run) or Vault(run), answers, options)

    async def _go_on(
        self, lease: Lease, vault: Vault, given: Mapping[str, Any], options: Options
    ) -> Run:
        journal, graph, run = self.journal, self.graph, lease.run
        info, last = await self._db.do(journal.find, run), await self._db.do(journal.graph_of, run)
        is_own = not (await self._db.do(journal.start_of, run))["embedded"]
        if info.status not in ENDED:
            await self._db.do(stored.require_own, journal, run)
        if last["name"] != graph.name and not options.allow_changed:
            raise RunError(f"Run {run} belongs to the agent '{last['name']}', not '{graph.name}'.")
        frame = await self._db.do(stored.load_frame, journal, run)
        known = await self._known_answers(run, given)
        if info.status in ENDED and not given:
            return frame.to_run()
        if frame.status is None and await self._db.do(journal.cancel_asked, run):
            await self._db.do(stored.mark_cancelled, journal, frame)
        apply_settlements(frame, known, goes_on=is_own)
        changed = has_changed(graph, frame, last["files"], allowed=options.allow_changed)
        if is_own and frame.status in (None, "escalated"):
            restore_secrets(graph, frame.input, vault, options.secrets or {})
            await self.set_up_models()
        answers = check_answers(graph, frame, given, vault)

        if info.status in ENDED:
            await self._db.do(stored.drop_checkpoints, journal, run)
        if changed:
            for member in frame.family():
                member.round += 1  # A changed plan must find what the old one has done.
            lease.note(Record("graph", frame.visit, stored.describe_graph(graph)))
        if answers:
            await store_answers(lease, frame, answers, options.by)
            apply_settlements(frame, answers, goes_on=is_own)
        if frame.status is None:
            return await self._drive(lease, frame, vault, options, is_new=False)
        await record_end(lease, frame)
        await self._db.do(stored.drop_checkpoints, journal, run)
        return frame.to_run()

    async def _known_answers(self, run: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Give the answers that the journal holds, refusing a second one to any request."""
        records = await self._db.do(self.journal.read, run, "answer")
        for record in records:
            if (id := record.body["id"]) in given:
                when = dt.datetime.fromtimestamp(record.at, dt.UTC).isoformat(" ", "seconds")
                what = (
                    ""
                    if record.body["kind"] == "question"
                    else f" ({record.body['answer']['type']})"
                )
                raise RunError(
                    f"Request {id} was answered already{what}, by {record.body['by']} at {when}. "
                    "To see the run or go on with it, resume it without that answer."
                )
        return {record.body["id"]: record.body["answer"] for record in records}

    async def _drive(
        self, lease: Lease, frame: Frame, vault: Vault, options: Options, *, is_new: bool
    ) -> Run:
        around = RunResources.of(frame.id, self.graph.name, self.store, options.emit)
        session = LiveSession(
            self.graph,
            frame,
            lease,
            vault,
            around,
            drive_subagent,
            is_new=is_new,
            make_world=options.world,
            has_checkpoints=True,
        )
        watcher = asyncio.create_task(session.watch())
        try:
            with self._saving(lease):
                await self._driver.drive(session, options.config, options.context)
            await (
                self._db.do(stored.drop_checkpoints, self.journal, frame.id)
                if frame.status
                else lease.flush("waiting")
            )
        except JournalError as error:
            raise JournalError(
                f"{error} No write was started unrecorded; resume run {frame.id} to go on."
            ) from None
        finally:
            await around.close(frame.status or ("waiting" if frame.pending else None), frame.reason)
            watcher.cancel()
            await shielded(asyncio.gather(watcher, return_exceptions=True))
            self.keep_vault(frame, vault)
        return frame.to_run()

    @contextlib.contextmanager
    def _saving(self, lease: Lease) -> Iterator[None]:
        thread = thread_of(lease.run)["configurable"]["thread_id"]
        self._saver.leases[thread] = lease
        try:
            yield
        finally:
            del self._saver.leases[thread]

    def keep_vault(self, frame: Frame, vault: Vault) -> None:
        if vault.size and (frame.status is None or frame.requests()):
            self.vaults[frame.id] = vault
        else:
            self.vaults.pop(frame.id, None)
