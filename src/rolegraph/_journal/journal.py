"""Open a journal, read it, and take the lease on a run."""

from __future__ import annotations

import contextlib
import difflib
import math
import os
import re
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, TypeVar

from rolegraph._base.codec import digest
from rolegraph._base.diagnostics import suggest
from rolegraph._base.values import type_name
from rolegraph._journal import (
    addresses,
    claims,
    forgetting,
    frames,
    records,
    runs,
    threads,
    versions,
)
from rolegraph._journal.cancellations import Cancellations
from rolegraph._journal.database import Database
from rolegraph._journal.durations import Durations
from rolegraph._journal.follow import Follower
from rolegraph._journal.inbox import Inbox
from rolegraph._journal.lease import Lease, SharedLease
from rolegraph._journal.migrations import migrate
from rolegraph._journal.news import News
from rolegraph._journal.runs import Listing
from rolegraph._journal.schedule import Schedule
from rolegraph._journal.sqlite import Sqlite
from rolegraph._journal.threads import Delivery
from rolegraph._journal.tokens import Tokens
from rolegraph._state.frame import Frame
from rolegraph._state.history import RunHistory, RunRow
from rolegraph._state.records import AnswerRecord, EndRecord, GraphRecord, Record, StartRecord
from rolegraph._state.run_keys import id_of, is_name, require_tenant, run_key, tenant_of
from rolegraph.errors import JournalError, RunError, RunNotFound
from rolegraph.run import RunInfo

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore

R = TypeVar("R", bound=Record)

_PAGE = 200


@dataclass(frozen=True)
class StoredRun:
    """All that it takes to go on with a run."""

    row: RunRow
    start: StartRecord
    graph: GraphRecord  # The one with which it last went on.
    frame: Frame  # At its end, after its latest visit, or at its start.
    answers: dict[str, AnswerRecord]  # By key: those since its latest visit began.
    cancel_asked: bool


def _database(where: str | os.PathLike[str] | None, create: bool) -> Database:
    text = ":memory:" if where is None else os.fspath(where)
    scheme, is_url, rest = text.partition("://")
    if addresses.is_keywords(text):
        return _postgres(text, create)
    if is_url and scheme.partition("+")[0] in ("postgres", "postgresql"):
        return _postgres(f"postgresql://{rest}", create)
    if is_url and scheme == "sqlite":
        text = rest.removeprefix("/") or ":memory:"
    elif is_url and re.fullmatch(r"[\w+.:-]*", scheme):
        raise JournalError(f"A journal is a file's path or a postgresql:// URL, not {scheme}://.")
    elif is_url or addresses.is_mistaken(text):  # It is not quoted, as it may hold a password.
        raise JournalError(
            "The journal looks like a database's address, in a form that is not read. Write "
            "postgresql://user:password@host/database or 'host=… dbname=…'. For a new SQLite "
            "file of that name, begin with ./"
        )
    return Sqlite(None if text == ":memory:" else Path(text).expanduser(), migrate, create=create)


def _postgres(address: str, create: bool) -> Database:
    try:
        from rolegraph._journal.postgres import Postgres
    except ImportError:
        raise JournalError(
            "A PostgreSQL journal needs Rolegraph's `postgres` extra. Install that, or run: "
            "pip install langgraph-checkpoint-postgres 'psycopg[binary]'"
        ) from None
    return Postgres(address, migrate, create=create)


class Journal:
    def __init__(self, where: str | os.PathLike[str] | None, *, create: bool = True) -> None:
        """Name a journal. It is opened when it is first used, and again after `close`."""
        self._db = _database(where, create)
        self.name, self.is_durable = self._db.name, self._db.durable
        self.cancellations = Cancellations(self._db)
        self.schedule, self.news = Schedule(self._db), News(self._db)
        self.inbox, self.tokens = Inbox(self._db), Tokens(self._db)
        self._durations: dict[str, Durations] = {}
        self._versions: set[str] = set()  # Those that it is known to hold.

    def close(self) -> None:
        self._db.close()
        self._versions.clear()

    def store(self) -> BaseStore:
        from rolegraph._journal.store import Store  # LangGraph is slow to import.

        return Store(self._db)

    def durations(self, agent: str) -> Durations:
        return self._durations.setdefault(agent, Durations(self._db, agent))

    def follower(self, run: str) -> Follower:
        return Follower(self._db, run)

    @contextlib.asynccontextmanager
    async def own(self, run: str, *, may_start: bool = False) -> AsyncIterator[Lease]:
        """Hold a run, or raise `RunBusy` if a live process does."""
        lease = Lease(self._db, run)
        async with lease.owning(may_start=may_start):
            yield lease

    async def take_over(self, run: str) -> SharedLease:
        """Take a supervised run from whoever has it. Its supervisor says who should."""
        lease = SharedLease(self._db, run)
        await lease.take_over()
        return lease

    def share(self, run: str, token: int) -> SharedLease:
        return SharedLease(self._db, run, token)

    async def key_of(self, id: str, tenant: str | EllipsisType | None = ...) -> str:
        """Give a run's key. If its tenant is not said, it may be any one's, unless two have it."""
        if not isinstance(id, str):
            raise RunNotFound(f"A run is named by its id, as in run.id, not by a {type_name(id)}.")
        if not is_name(id):
            raise RunNotFound(f"The journal {self.name} has no run {id!r}.")
        if not isinstance(tenant, EllipsisType):
            require_tenant(tenant)
            return run_key(id, tenant)
        key, *others = await self._db.read(runs.keys_of, self._db, id) or [id]
        if others:
            raise RunError(f"Several tenants have a run {id}. Name one with --tenant (tenant=).")
        return key

    async def look_up(self, run: str) -> RunRow | None:
        return await self._db.read(runs.get, self._db, run)

    async def find(self, run: str) -> RunRow:
        """Give a run's row, or raise `RunNotFound`, as all the methods that read a run do."""
        return await self._db.read(self._find, run)

    def _find(self, run: str) -> RunRow:
        if row := runs.get(self._db, run):
            return row
        its = Listing(newest_first=True, tenant=tenant_of(run))  # No tenant hears of another's.
        ids = [id_of(row.id) for row in runs.page(self._db, its, None, 2000)]
        near = difflib.get_close_matches(id_of(run), ids, n=1)
        hint = suggest(id_of(run), ids[:10], "latest runs")
        if near and near[0] not in ids[:10]:
            hint = f"Did you mean '{near[0]}'?"
        raise RunNotFound(f"The journal {self.name} has no run '{run}'. {hint}")

    async def rows(
        self, listing: Listing, after: str | None = None, limit: int | None = None
    ) -> AsyncIterator[RunRow]:
        """List at most `limit` runs, from beyond the run `after`. They are read page by page."""
        if limit is not None and (type(limit) is not int or limit < 0):
            raise RunError(f"A limit is a whole number from 0, not {limit!r}.")
        last, left = None if after is None else await self.find(after), limit
        while left != 0 and (
            page := await self._db.read(runs.page, self._db, listing, last, _PAGE)
        ):
            for row in (found := [row for row in page if listing.has(row)][:left]):
                yield row
            last, left = page[-1], (left and left - len(found)) if len(page) == _PAGE else 0

    async def info(self, run: str) -> RunInfo:
        stored = await self.load(run)
        row, found = stored.row, stored.frame.to_run()
        if row.status == "waiting" and not stored.frame.waits:  # Format 1 left it to the app.
            found = (await self.history(run)).outcome or found
        return RunInfo(**vars(found) | row.public)

    async def load(self, run: str) -> StoredRun:
        return await self._db.read(self._load, run)

    def _load(self, run: str) -> StoredRun:
        db, row, start = self._db, self._find(run), self._start(run)
        graph = [start, *records.read(db, run, GraphRecord)][-1]
        frame = frames.get(db, run)
        if frame is None:
            first = start.frame(run, start.first, start.input)
            frame = [first, *(end.frame for end in records.read(db, run, EndRecord))][-1]
        frame.files = frame.files or graph.files
        answers = {it.key: it for it in records.read(db, run, AnswerRecord, frame.visit)}
        return StoredRun(row, start, graph, frame, answers, bool(runs.cancels_asked(db, [run])))

    def _start(self, run: str) -> StartRecord:
        for start in records.read(self._db, run, StartRecord):
            return start
        self._find(run)
        raise JournalError(f"The journal {self.name} is damaged: run {run} has no start.")

    async def start_of(self, run: str) -> StartRecord:
        return await self._db.read(self._start, run)

    async def history(self, run: str) -> RunHistory:
        def read() -> RunHistory:
            row, _ = self._find(run), self._start(run)
            return RunHistory(row, records.select(self._db, run))

        return await self._db.read(read)

    async def records(self, run: str, kind: type[R]) -> list[R]:
        return await self._db.read(records.read, self._db, run, kind)

    async def records_since(self, run: str, visit: int) -> list[Record]:
        return await self._db.read(records.select, self._db, run, "AND visit >= ?", visit)

    async def ask_cancel(self, run: str) -> None:
        """From here on, no write of the run starts."""
        await self._db.do(runs.ask_cancel, self._db, run)

    async def prune(self, run: str, before: float = math.inf) -> list[str]:
        """Delete a run, or its thread, if that has ended and leaves nothing to settle."""
        return await self._db.do(runs.prune, self._db, run, before)

    async def forget(
        self, labels: Mapping[str, str], tenant: str | EllipsisType | None = ...
    ) -> list[str]:
        return await self._db.do(forgetting.forget, self._db, labels, tenant)

    async def release(self, key: str, tenant: str | None, by: str | None) -> bool:
        def free() -> bool:
            with self._db.transaction(synced=True):
                return claims.release_for(self._db, key, tenant, by)

        return await self._db.do(free)

    async def keep_version(self, version: str, agent: str, files: Callable[[], str]) -> None:
        """A journal in memory has but one graph, and need keep none."""

        def keep() -> None:
            if version not in self._versions:  # A burst of runs may all have asked.
                versions.put(self._db, version, agent, files())
                self._versions.add(version)

        if self.is_durable and version not in self._versions:
            await self._db.do(keep)

    async def files_of(self, version: str) -> str | None:
        return await self._db.read(versions.files_of, self._db, version)

    def holding_thread(self, thread: str, patience: float) -> AbstractAsyncContextManager[bool]:
        """Keep other messages from a thread. False: one has held it all the while."""
        return Lease(self._db, "").locking(f"\0thread {thread}", patience, lambda: None)

    async def latest_of(self, thread: str, agent: str) -> str | None:
        return await self._db.read(threads.latest, self._db, thread, agent)

    async def runs_of(self, thread: str) -> list[str]:
        return await self._db.read(threads.runs_of, self._db, thread)

    async def delivery(self, thread: str, id: str) -> Delivery | None:
        return await self._db.read(threads.delivery, self._db, thread, id)

    async def deliver(self, thread: str, id: str, delivery: Delivery) -> None:
        await self._db.do(threads.deliver, self._db, thread, id, delivery)

    async def was_pruned(self, run: str) -> bool:
        return await self._db.read(runs.was_pruned, self._db, run)

    async def constant(self, name: str, size: int) -> str:
        """Give random text of this journal's own, of `size` bytes and the same ever after."""

        def get() -> str:
            sql = "INSERT INTO rolegraph_constants VALUES (?, ?) ON CONFLICT DO NOTHING"
            self._db.change(sql, name, secrets.token_hex(size))
            [(value,)] = self._db.query(
                "SELECT value FROM rolegraph_constants WHERE name = ?", name
            )
            return str(value)

        return await self._db.do(get)

    async def put_blob(self, run: str, text: str) -> str:
        """Keep text for as long as its run, under its digest. Give that."""

        def put() -> str:
            sql = "INSERT INTO rolegraph_blobs VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            with self._db.transaction(synced=True):
                self._db.change(sql, run, name := digest(text), text)
            return name

        return await self._db.do(put)

    async def blob(self, run: str, name: str) -> str | None:
        sql = "SELECT value FROM rolegraph_blobs WHERE run = ? AND name = ?"
        return next((text for (text,) in await self._db.read(self._db.query, sql, run, name)), None)

    async def drop_blob(self, run: str, name: str) -> None:
        sql = "DELETE FROM rolegraph_blobs WHERE run = ? AND name = ?"
        await self._db.do(self._db.change, sql, run, name)
