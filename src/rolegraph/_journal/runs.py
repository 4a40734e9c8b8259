"""The table of runs: a row for each, with all that a list shows, and its fencing token."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from rolegraph._base.codec import decode, encode
from rolegraph._journal import threads
from rolegraph._journal.database import Database
from rolegraph._state.history import ENDED, RunRow
from rolegraph.errors import RunError
from rolegraph.run import Request

_COLUMNS = "id, agent, status, reason, started, updated, pending, supervised"
_ONE = f"SELECT {_COLUMNS} FROM rolegraph_runs WHERE id = ?"
_STORED = ("running", "waiting", *ENDED)  # `interrupted` is `running` with nobody at it.
_OF_A_RUN = ("records", "frames", "blobs")


@dataclass(frozen=True)
class Listing:
    """Which runs to list, in the order of their starts."""

    agent: str | None = None
    statuses: Collection[str] = ()  # With none, any.
    needs_a_person: bool = False  # To answer it, or to resume it.
    newest_first: bool = False

    def has(self, row: RunRow) -> bool:
        is_needy = bool(row.pending) or row.status == "interrupted"
        return row.status in (self.statuses or [row.status]) and is_needy >= self.needs_a_person


def _row(db: Database, found: tuple[Any, ...]) -> RunRow:
    id, agent, status, reason, started, updated, pending, is_supervised = found
    if status == "running" and not is_supervised and not db.is_locked(id):
        [again] = db.query(_ONE, id) or [found]
        if again != found:  # Its owner has just finished.
            return _row(db, again)
        status = "interrupted"
    requests = [Request(**request) for request in decode(pending)] if pending else []
    return RunRow(id, agent, status, reason, started, updated, requests)


def get(db: Database, run: str) -> RunRow | None:
    return next((_row(db, row) for row in (db.query(_ONE, run) if run.isprintable() else ())), None)


def page(db: Database, listing: Listing, after: RunRow | None, size: int) -> list[RunRow]:
    """Give the next rows that may belong to a listing, for `Listing.has` to sift.

    Each status is read in the order of an index, so the cost is that of the page alone.
    """
    way, beyond = ("DESC", "<") if listing.newest_first else ("ASC", ">")
    order = f"ORDER BY started {way}, id {way} LIMIT {size:d}"
    wanted = {"running" if status == "interrupted" else status for status in listing.statuses}
    parts, args = [], list[Any]()
    for status in (status for status in _STORED if status in wanted or not wanted):
        where = f"status = '{status}'"
        if listing.needs_a_person and status != "running":
            where += " AND pending IS NOT NULL"
        if listing.agent is not None:
            where += " AND agent = ?"
            args.append(listing.agent)
        if after:
            where += f" AND (started, id) {beyond} (?, ?)"
            args += [after.started, after.id]
        inner = f"SELECT {_COLUMNS} FROM rolegraph_runs WHERE {where} {order}"
        parts.append(f"SELECT * FROM ({inner}) AS of_{status}")
    return [_row(db, row) for row in db.query(f"{' UNION ALL '.join(parts)} {order}", *args)]


def add(db: Database, run: str, agent: str, at: float, *, is_supervised: bool) -> bool:
    """Give a run its row. False: it has one."""
    is_new = db.change(
        "INSERT INTO rolegraph_runs (id, agent, status, token, supervised, started, updated) "
        "VALUES (?, ?, 'running', 0, ?, ?, ?) ON CONFLICT DO NOTHING",
        *(run, agent, int(is_supervised), at, at),
    )
    if is_new and was_pruned(db, run):
        raise RunError(f"Run {run} ended and was pruned. Use a new id.")
    return bool(is_new)


@dataclass(frozen=True)
class Fence:
    token: int
    status: str
    is_supervised: bool
    cancel_asked: bool
    thread: str | None


def fence(db: Database, run: str) -> Fence | None:
    """Read who may write to a run. In a transaction, nobody can change that until it ends."""
    sql = "SELECT token, status, supervised, cancel_asked, thread FROM rolegraph_runs WHERE id = ?"
    for token, status, is_supervised, cancel_asked, thread in db.query(sql + db.for_update, run):
        return Fence(token, status, bool(is_supervised), bool(cancel_asked), thread)
    return None


def set_token(db: Database, run: str, token: int) -> None:
    db.change("UPDATE rolegraph_runs SET token = ? WHERE id = ?", token, run)


def set_status(
    db: Database, run: str, status: str, reason: str | None, pending: list[Request]
) -> None:
    sql = "UPDATE rolegraph_runs SET status = ?, reason = ?, pending = ?, updated = ? WHERE id = ?"
    db.change(sql, status, reason, encode(pending) if pending else None, time.time(), run)


def ask_cancel(db: Database, run: str) -> None:
    db.change("UPDATE rolegraph_runs SET cancel_asked = 1 WHERE id = ?", run)


def cancels_asked(db: Database, runs: list[str]) -> list[str]:
    found, size = [], 500
    for some in (runs[start : start + size] for start in range(0, len(runs), size)):
        marks = ", ".join("?" * len(some))
        sql = f"SELECT id FROM rolegraph_runs WHERE cancel_asked = 1 AND id IN ({marks})"
        found += [id for (id,) in db.query(sql, *some)]
    return found


def prune(db: Database, run: str, before: float) -> list[str]:
    """Forget a run that ended before a time and leaves nothing to settle. Give what was forgotten.

    Its id and business keys stay, so that what it paid is never paid again. A thread goes only
    whole, with its latest run.
    """
    with db.transaction():
        if not ((held := fence(db, run)) and (row := get(db, run))):
            return []
        if held.thread and threads.latest(db, held.thread, row.agent) != run:
            return []
        doomed = threads.runs_of(db, held.thread) if held.thread else [run]
        for id in doomed:
            it = fence(db, id) and get(db, id)
            if not it or it.status not in ENDED or it.pending or it.updated >= before:
                return []
        if any(map(db.is_locked, doomed)):
            return []
        for id in doomed:
            db.change("DELETE FROM rolegraph_runs WHERE id = ?", id)
            for table in _OF_A_RUN:
                db.change(f"DELETE FROM rolegraph_{table} WHERE run = ?", id)
            db.change("DELETE FROM rolegraph_claims WHERE run = ? AND key LIKE ?", id, "call:%")
            db.change("INSERT INTO rolegraph_pruned VALUES (?) ON CONFLICT DO NOTHING", id)
        if held.thread:
            threads.drop(db, held.thread)
        return doomed


def was_pruned(db: Database, run: str) -> bool:
    return bool(db.query("SELECT 1 FROM rolegraph_pruned WHERE run = ?", run))
