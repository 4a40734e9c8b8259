"""The tables of waits and events: what falls due when, so that a tick reads only that.

A run has a row for the first time at which something ends by itself, and one for each event that it
awaits. What is ready, whatever the clock says, has the time when it became so, less `_READY`.
These functions run inside the caller's transaction.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from rolegraph._base.codec import decode, digest, encode
from rolegraph._journal import runs, statements
from rolegraph._journal.database import Database
from rolegraph._state.frame import Frame

_READY = 1e10
_DROP = statements.delete("rolegraph_waits", "run = :run")
# These are two kinds, so that none of `_ADD` is sent before the `_DROP` that it follows.
_ADD, _QUEUE = (statements.insert("rolegraph_waits", "run, event, queue, due") for _ in range(2))


@dataclass(frozen=True)
class Event:
    number: int
    at: float
    name: str
    data: Any


def event_key(name: str, tenant: str | None) -> str:
    return digest(name, tenant)


def _one_at_a_time(db: Database) -> None:
    """Else an event and a run that begins to wait for it could each miss the other."""
    db.query(f"SELECT 1 FROM rolegraph_format{db.for_update}")


def queue_up(db: Database, run: str, queue: str) -> None:
    db.soon(_QUEUE, run=run, event="", queue=queue, due=db.time() - _READY)


def put(db: Database, run: str, queue: str, frame: Frame) -> None:
    names = {event_key(name, frame.tenant) for sleep in frame.sleeps() for name in sleep.events}
    if names:
        _one_at_a_time(db)
    if names and frame.may_be_forgotten:
        runs.note_items(db, run, "event", names)
    drop(db, run)
    if (due := frame.due()) is not None:
        db.soon(_ADD, run=run, event="", queue=queue, due=due)
    for name in names:
        early = _first(db, name, frame.heard)
        db.soon(_ADD, run=run, event=name, queue=queue, due=early and early.at - _READY)


def drop(db: Database, run: str) -> None:
    db.soon(_DROP, run=run)


def signal(db: Database, name: str, data: Any, id: str, tenant: str | None) -> bool:
    """Keep an event, and make ready the runs that await it. False: its id has come before."""
    _one_at_a_time(db)
    key, now = event_key(name, tenant), db.time()
    is_new = db.change(
        "INSERT INTO rolegraph_events (id, name, at, body) VALUES (?, ?, ?, ?) "
        "ON CONFLICT DO NOTHING",
        *(digest(id, tenant), key, now, encode([name, data])),
    )
    if is_new:
        sql = "UPDATE rolegraph_waits SET due = ? WHERE event = ? AND event != '' AND due IS NULL"
        db.change(sql, now - _READY, key)
    return bool(is_new)


def _first(db: Database, key: str, taken: Collection[int]) -> Event | None:
    others = f"AND number NOT IN ({', '.join(f'{n:d}' for n in taken)})" if taken else ""
    sql = f"SELECT number, at, body FROM rolegraph_events WHERE name = ? {others} ORDER BY number"
    found = db.query(f"{sql} LIMIT 1", key)
    return next((Event(number, at, *decode(body)) for number, at, body in found), None)


def first_event(
    db: Database, names: list[str], tenant: str | None, taken: Collection[int]
) -> Event | None:
    found = (_first(db, event_key(name, tenant), taken) for name in names)
    return min(filter(None, found), key=lambda event: event.number, default=None)


def erase_events(db: Database, where: str, *args: Any) -> int:
    """Their ids stay, so that a repeat is still dropped. One that a run awaits stays whole."""
    _one_at_a_time(db)
    awaited = "SELECT 1 FROM rolegraph_waits WHERE event = name AND event != ''"
    return db.change(
        "UPDATE rolegraph_events SET name = NULL, body = NULL "
        f"WHERE name IS NOT NULL AND {where} AND NOT EXISTS ({awaited})",
        *args,
    )


def is_due(db: Database, run: str) -> bool:
    sql = "SELECT 1 FROM rolegraph_waits WHERE run = ? AND due <= ?"
    return bool(db.query(sql, run, db.time()))


@dataclass(frozen=True)
class Due:
    run: str
    at: float
    is_timed: bool = False  # It is due by the clock.
    is_orphan: bool = False  # It is running, with no live owner here.
    deaths: int = 0


@dataclass(frozen=True)
class Taker:
    """What one who ticks can go on with."""

    agent: str
    supervised: bool
    unfit: Collection[str] = ()  # The versions that it cannot.

    @property
    def queue(self) -> str:
        return runs.queue_of(self.agent, embedded=False, supervised=self.supervised)

    def condition(self) -> tuple[str, list[str]]:
        others = "".join(" AND version != ?" for _ in self.unfit)
        return f"stuck IS NULL{others}", list(self.unfit)


def due(db: Database, taker: Taker, limit: int) -> list[Due]:
    """Give the runs that have something due, in the order in which it fell due."""
    fit, args = taker.condition()
    sql = (
        "SELECT run, due FROM rolegraph_waits JOIN rolegraph_runs ON id = run "
        f"WHERE queue = ? AND due >= ? AND due <= ? AND {fit} ORDER BY due LIMIT {limit:d}"
    )
    ready = db.query(sql, taker.queue, -_READY, -1.0, *args)
    found = [Due(run, at + _READY) for run, at in ready]
    found += [Due(run, at, True) for run, at in db.query(sql, taker.queue, 0.0, db.time(), *args)]
    first: dict[str, Due] = {}
    for it in sorted(found, key=lambda it: it.at):
        first.setdefault(it.run, it)
    return list(first.values())


def running(db: Database, taker: Taker) -> list[Due]:
    """Give the runs that are running, and that no live process holds."""
    fit, args = taker.condition()
    found = db.query(
        "SELECT id, updated, deaths FROM rolegraph_runs WHERE agent = ? AND status = 'running' "
        f"AND embedded = 0 AND supervised = ? AND {fit} ORDER BY started, id",
        *(taker.agent, int(taker.supervised), *args),
    )
    return [Due(run, at, False, True, deaths) for run, at, deaths in found if not db.is_locked(run)]


def stuck(db: Database, taker: Taker) -> list[Due]:
    """Give the runs that were set aside, each for a cause of its own."""
    found = db.query(
        f"SELECT id, updated, deaths FROM {db.by_index('rolegraph_runs', 'rolegraph_stuck')} "
        f"WHERE stuck IS NOT NULL AND {runs.UNFINISHED} AND agent = ? AND embedded = 0 "
        "AND supervised = ? ORDER BY started, id",
        *(taker.agent, int(taker.supervised)),
    )
    return [Due(run, at, deaths=deaths) for run, at, deaths in found]
