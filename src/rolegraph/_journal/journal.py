"""Open a journal, read it, and take the lease on a run.

The plain methods need the connection to themselves: call them through `db.now` or `db.do`.
"""

from __future__ import annotations

import asyncio
import contextlib
import difflib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rolegraph._base.codec import decode
from rolegraph._base.concurrency import in_thread, shielded
from rolegraph._base.diagnostics import suggest
from rolegraph._journal import large_results
from rolegraph._journal.cancellations import Cancellations
from rolegraph._journal.database import Database
from rolegraph._journal.durations import Durations
from rolegraph._journal.lease import Lease
from rolegraph._journal.sqlite import Sqlite
from rolegraph._state.records import Record
from rolegraph.errors import JournalError, RunError

ENDED = ("done", "escalated", "cancelled")

# A look at whether a run is owned holds its lock for an instant, so one refusal proves nothing.
_LOCK_TRIES = (0.01, 0.03, 0.06, None)


@dataclass(frozen=True)
class RunInfo:
    id: str
    agent: str
    status: str  # A run's status, or `running`, or `interrupted` where its owner is gone.
    reason: str | None
    started: float
    updated: float


def _database(where: str | os.PathLike[str] | None, create: bool) -> Database:
    text = ":memory:" if where is None else os.fspath(where)
    scheme, is_url, rest = text.partition("://")
    if not is_url:
        return Sqlite(None if text == ":memory:" else Path(text).expanduser(), create=create)
    if scheme == "sqlite":
        return _database(rest.removeprefix("/") or None, create)
    if scheme.partition("+")[0] not in ("postgres", "postgresql"):
        raise JournalError(f"A journal is a file's path or a postgresql:// URL, not {scheme}://.")
    try:
        from rolegraph._journal.postgres import Postgres
    except ImportError:
        raise JournalError(
            "A PostgreSQL journal needs Rolegraph's `postgres` extra. Install that, or run: "
            "pip install langgraph-checkpoint-postgres 'psycopg[binary]'"
        ) from None
    return Postgres(f"postgresql://{rest}", create=create)


class Journal:
    def __init__(self, where: str | os.PathLike[str] | None, *, create: bool = True) -> None:
        """Name a journal. It is opened when it is first used."""
        self.db = _database(where, create)
        self.cancellations = Cancellations(self.db)
        self._durations: dict[str, Durations] = {}

    def durations(self, agent: str) -> Durations:
        return self._durations.setdefault(agent, Durations(self.db, agent))

    @contextlib.asynccontextmanager
    async def own(self, run: str) -> AsyncIterator[Lease]:
        """Hold a run, or raise `RunError` if a live process does."""
        lease = Lease(self, run)
        try:
            for wait in _LOCK_TRIES:
                if await self.db.do(lease.try_take):
                    break
                if wait is None:
                    raise RunBusy(
                        f"Run {run} is going on now, in this process or another. "
                        "Wait for it to pause or end, or cancel it."
                    )
                await asyncio.sleep(wait)
            yield lease
        finally:
            if self.db.durable:
                await shielded(in_thread(lease.release))
            else:
                lease.release()

    def read(self, run: str, kind: str | None = None, visit: int | None = None) -> list[Record]:
        filters = {"run": run, "kind": kind, "visit": visit}
        given = {column: value for column, value in filters.items() if value is not None}
        where = " AND ".join(f"{column} = ?" for column in given)
        sql = f"SELECT kind, visit, body, at, ref FROM rolegraph_records WHERE {where} ORDER BY seq"
        rows = self.db.query(sql, *given.values())
        try:
            found = [Record(kind, visit, decode(body), *rest) for kind, visit, body, *rest in rows]
            ends = [record.body["frame"] for record in found if record.kind == "end"]
        except (ValueError, TypeError, ArithmeticError, KeyError):
            raise self._damaged(run) from None
        for frame in ends:
            self.restore(run, frame)
        return found

    def restore(self, run: str, frame: dict[str, Any]) -> dict[str, Any]:
        """Fill in the results that a stored frame leaves to the records of their calls."""
        try:
            if frame.get("recorded"):
                large_results.restore(frame, (record.body for record in self.read(run, "call")))
        except (LookupError, TypeError, ValueError, AttributeError):
            raise self._damaged(run) from None
        return frame

    def _damaged(self, run: str) -> JournalError:
        return JournalError(
            f"The journal {self.db.name} is damaged: a record of run {run} is unreadable."
        )

    def runs(self, run: str | None = None) -> list[RunInfo]:
        """List runs, the oldest first."""
        columns = "id, agent, status, reason, started, updated"
        where, args = ("WHERE id = ?", [run]) if run else ("ORDER BY started, id", [])
        rows = self.db.query(f"SELECT {columns} FROM rolegraph_runs {where}", *args)
        return [
            RunInfo(id, agent, self._status(id, status), *rest) for id, agent, status, *rest in rows
        ]

    def _status(self, run: str, stored: str) -> str:
        if stored != "running" or self.db.is_locked(run):
            return stored
        return stored if "temporal" in self.last(run, "start").body else "interrupted"

    def find(self, run: str) -> RunInfo:
        found = self.runs(run) if run.isprintable() and run else []
        if not found:
            rows = self.db.query("SELECT id FROM rolegraph_runs ORDER BY started DESC LIMIT 2000")
            ids = [row[0] for row in rows]
            near = difflib.get_close_matches(run, ids, n=1)
            hint = suggest(run, ids[:10], "latest runs")
            if near and near[0] not in ids[:10]:
                hint = f"Did you mean '{near[0]}'?"
            raise RunError(f"The journal {self.db.name} has no run '{run}'. {hint}")
        return found[0]

    def start_of(self, run: str) -> dict[str, Any]:
        self.find(run)
        return self.last(run, "start").body

    def last(self, run: str, kind: str) -> Record:
        """Give the last record of a kind that the run must have."""
        records = self.read(run, kind)
        if not records:
            raise JournalError(f"The journal {self.db.name} is damaged: run {run} has no {kind}.")
        return records[-1]

    def graph_of(self, run: str) -> dict[str, Any]:
        """Describe the graph with which a run last went on."""
        changes = self.read(run, "graph")
        return changes[-1].body if changes else self.start_of(run)

    def ask_cancel(self, run: str) -> None:
        self.db.query("UPDATE rolegraph_runs SET cancel = 1 WHERE id = ?", run)

    def cancel_asked(self, run: str) -> bool:
        sql = f"SELECT cancel FROM rolegraph_runs WHERE id = ?{self.db.for_update}"
        return any(asked for (asked,) in self.db.query(sql, run))

    def delete(self, run: str) -> None:
        """Forget a run. Its id and business keys stay, so that what it paid is never paid again."""
        with self.db.transaction():
            self.db.query("DELETE FROM rolegraph_runs WHERE id = ?", run)
            self.db.query("DELETE FROM rolegraph_records WHERE run = ?", run)
            self.db.query("DELETE FROM rolegraph_claims WHERE run = ? AND key < 'key'", run)
            self.db.query(
                "INSERT INTO rolegraph_claims (key, run, call, fingerprint, state) "
                "VALUES (?, ?, '', '', 'pruned')",
                *(f"run:{run}", run),
            )

    def was_pruned(self, run: str) -> bool:
        return bool(self.db.query("SELECT 1 FROM rolegraph_claims WHERE key = ?", f"run:{run}"))


class RunBusy(RunError):
    """A live process owns the run."""
