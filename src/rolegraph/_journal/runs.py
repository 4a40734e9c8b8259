"""The table of runs: a row for each, with all that a list shows, and its fencing token."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from types import EllipsisType
from typing import Any

from rolegraph._base.codec import decode, digest, encode
from rolegraph._base.values import MARKER
from rolegraph._journal import statements, threads
from rolegraph._journal.commits import Steps
from rolegraph._journal.database import Database
from rolegraph._state.frame import Frame
from rolegraph._state.history import ENDED, RunRow
from rolegraph._state.records import GraphRecord, StartRecord
from rolegraph._state.run_keys import id_of
from rolegraph.errors import RunError
from rolegraph.run import Request, Wait

UNFINISHED = "status IN ('queued', 'running', 'waiting')"

_UNFIT = "(SELECT stuck FROM rolegraph_versions WHERE name = version AND embedded = 0)"
_COLUMNS = (
    "id, agent, status, reason, started, updated, pending, supervised, waits, labels, version, "
    f"deaths, gist, COALESCE(stuck, {_UNFIT}) AS cause"
)
_ONE = f"SELECT {_COLUMNS} FROM rolegraph_runs WHERE id = ?"
# `interrupted` is `running` with nobody at it, and a run of any unfinished status may be `stuck`.
_STORED = ("queued", "running", "waiting", *ENDED)
_GIST = 160
_OF_A_RUN = ("records", "frames", "blobs", "waits")


@dataclass(frozen=True)
class Listing:
    """Which runs to list, in the order of their starts."""

    agent: str | Collection[str] | None = None
    statuses: Collection[str] = ()  # With none, any.
    needs_a_person: bool = False  # To answer it, or to resume it.
    newest_first: bool = False
    tenant: str | EllipsisType | None = ...  # By default, of every tenant and of none.
    labels: Mapping[str, str] = field(default_factory=dict)
    text: str = ""  # In its id, gist or reason.

    def has(self, row: RunRow) -> bool:
        is_needy = bool(row.pending) or row.status in ("interrupted", "stuck")
        return row.status in (self.statuses or [row.status]) and is_needy >= self.needs_a_person


def label_key(name: str, value: str) -> str:
    return digest(name, value)


def _escaped(text: str) -> str:
    """Give text as JSON spells it, which any database's encoding takes."""
    return json.dumps(text)[1:-1]


def gist_of(input: dict[str, Any]) -> str:
    """Give the plain values of an input, the shortest first."""
    plain = (it for it in input.values() if type(it) in (str, int, Decimal))
    texts = sorted((MARKER.sub("<secret>", str(it)[:400]) for it in plain), key=len)
    return _escaped(" | ".join(texts)[:_GIST])


def needs_of(requests: list[Request], *, is_escalated: bool = False) -> str | None:
    """Say whose inboxes a run is in. A confirmation is for the person in its conversation."""
    groups = [request.group for request in requests if request.kind != "confirmation"]
    return "".join(dict.fromkeys(map(group_key, groups + [None] * is_escalated))) or None


def group_key(group: str | None) -> str:
    return f"<{digest(group)[:12]}>"


def _row(db: Database, found: tuple[Any, ...]) -> RunRow:
    id, agent, stored, reason, started, updated, pending, is_supervised, *more = found
    (waits, labels, version, deaths, gist, stuck), status = more, stored
    if status == "running" and not is_supervised and not db.is_locked(id):
        [again] = db.query(_ONE, id) or [found]
        if again != found:  # Its owner has just finished.
            return _row(db, again)
        status = "interrupted"
    if stuck and status not in ENDED and (status != "running" or is_supervised):
        status, reason = "stuck", decode(stuck)
    return RunRow(
        *(id, agent, status, reason, started, updated),
        [Request(**request) for request in decode(pending)] if pending else [],
        [Wait(**wait) for wait in decode(waits)] if waits else [],
        decode(labels) if labels else {},
        *(
            version,
            stored,
            deaths,
            stuck and decode(stuck),
            json.loads(f'"{gist}"') if gist else "",
        ),
    )


def get(db: Database, run: str) -> RunRow | None:
    found = db.query(_ONE, run) if id_of(run).isprintable() else ()
    return next((_row(db, row) for row in found), None)


def keys_of(db: Database, id: str) -> list[str]:
    """Give the run of an id that has no tenant or, failing that, those of two tenants at most."""
    sql = "SELECT id FROM rolegraph_runs WHERE"
    found = db.query(f"{sql} id = ?", id) or db.query(f"{sql} own_id = ? LIMIT 2", id)
    return [key for (key,) in found]


def page(db: Database, listing: Listing, after: RunRow | None, size: int) -> list[RunRow]:
    """Give the next rows that may belong to a listing, for `Listing.has` to sift.

    Each status is read in the order of an index, so the cost is that of the page alone.
    """
    way, beyond = ("DESC", "<") if listing.newest_first else ("ASC", ">")
    order = f"ORDER BY started {way}, id {way} LIMIT {size:d}"
    common, given = conditions(listing)
    if after:
        common += f" AND (started, id) {beyond} (?, ?)"
        given += [after.started, after.id]
    parts = [
        f"SELECT * FROM (SELECT {_COLUMNS} FROM rolegraph_runs WHERE {where}{common} {order}) "
        f"AS part_{number}"
        for number, where in enumerate(_of_statuses(db, listing))
    ]
    sql = f"{' UNION '.join(parts)} {order}"
    return [_row(db, row) for row in db.query(sql, *given * len(parts))] if parts else []


def conditions(listing: Listing) -> tuple[str, list[Any]]:
    where, args = "", list[Any]()
    if listing.agent is not None:
        args += [listing.agent] if isinstance(listing.agent, str) else listing.agent
        where += f" AND agent IN ({', '.join('?' * len(args))})"
    if isinstance(listing.tenant, str):
        where += " AND tenant = ?"
        args.append(listing.tenant)
    if listing.text:
        whole = " || ' ' || ".join(f"COALESCE({it}, '')" for it in ("own_id, id", "gist", "reason"))
        where += f" AND LOWER({whole}) LIKE LOWER(?) ESCAPE '!'"
        args.append("%" + re.sub("[!%_]", r"!\g<0>", _escaped(listing.text)) + "%")
    where += " AND tenant IS NULL" * (listing.tenant is None)
    for label in listing.labels.items():
        where += " AND id IN (SELECT run FROM rolegraph_labels WHERE label = ?)"
        args.append(label_key(*label))
    return where, args


def _of_statuses(db: Database, listing: Listing) -> Iterator[str]:
    wanted, any_unfit = listing.statuses or _STORED, "stuck IS NOT NULL"
    wants_stuck = "stuck" in wanted or (listing.needs_a_person and not listing.statuses)
    is_any_unfit = wants_stuck and db.query(f"SELECT 1 FROM rolegraph_versions WHERE {any_unfit}")
    for status in _STORED:
        where = f"status = '{status}'"
        if status in wanted or (status == "running" and "interrupted" in wanted):
            is_sifted = listing.needs_a_person and status != "running"
            yield where + " AND pending IS NOT NULL" * is_sifted
        if wants_stuck and status not in ENDED:
            yield f"{where} AND {any_unfit}"
            yield from [f"{where} AND {_UNFIT} IS NOT NULL"] if is_any_unfit else ()


_ADD = statements.insert(
    "rolegraph_runs",
    "id, agent, status, token, supervised, embedded, tenant, own_id, labels, version, gist, "
    "started, updated",
    "ON CONFLICT DO NOTHING",
    key=["id"],
)
_LABEL = statements.insert("rolegraph_labels", "label, run")
_PRUNED = statements.select("rolegraph_pruned", "1", "run")
_FENCE = statements.select(
    "rolegraph_runs",
    "token, status, supervised, cancel_asked, thread, agent, embedded, stuck, deaths",
    "id",
    holds=True,
)
_SET_TOKEN = statements.update("rolegraph_runs", "token = :token", "id = :id")
_SET_STATUS = statements.update(
    "rolegraph_runs",
    "status = :status, reason = :reason, pending = :pending, waits = :waits, updated = :updated, "
    "needs = :needs, needed = :needed, uncounted = uncounted + :untold, untold = untold + :untold",
    "id = :id",
)


def add(db: Database, run: str, start: StartRecord, *, is_queued: bool) -> Steps[bool]:
    """Give a run its row. False: it has one."""
    added = db.soon(
        _ADD,
        id=run,
        agent=start.name,
        status="queued" if is_queued else "running",
        token=0,
        supervised=int(start.temporal is not None),
        embedded=int(start.embedded),
        tenant=start.tenant,
        own_id=None if start.tenant is None else id_of(run),
        labels=encode(start.labels) if start.labels else None,
        version=start.version,
        gist=gist_of(start.input),
        started=start.at,
        updated=start.at,
    )
    pruned = [db.soon(_PRUNED, run=name) for name in (run, trace_of(run))]
    yield
    if added.get() and any(it.get() for it in pruned):
        raise RunError(f"Run {run} ended and was pruned or forgotten. Use a new id.")
    return bool(added.get())


def label(db: Database, run: str, labels: Mapping[str, str]) -> None:
    for it in labels.items():
        db.soon(_LABEL, label=label_key(*it), run=run)


def queue_of(agent: str, *, embedded: bool, supervised: bool) -> str:
    """Name those who look after a run's waits: an app, a worker on Temporal, or any tick."""
    return f"{'app' if embedded else 'temporal' if supervised else 'tick'}/{agent}"


@dataclass(frozen=True)
class Fence:
    token: int
    status: str
    is_supervised: bool
    cancel_asked: bool
    thread: str | None
    queue: str
    is_troubled: bool  # It is stuck, or has had owners die.


def fence(db: Database, run: str) -> Fence | None:
    """Read who may write to a run. In a transaction, nobody can change that until it ends."""
    return fence_soon(db, run)()


def fence_soon(db: Database, run: str) -> Callable[[], Fence | None]:
    asked = db.soon(_FENCE, id=run)

    def read() -> Fence | None:
        if not (row := asked.get()):
            return None
        token, status, supervised, cancel_asked, thread, agent, embedded, stuck, deaths = row
        queue = queue_of(agent, embedded=embedded, supervised=supervised)
        is_troubled = bool(stuck or deaths)
        return Fence(
            token, status, bool(supervised), bool(cancel_asked), thread, queue, is_troubled
        )

    return read


def set_trouble(db: Database, run: str, stuck: str | None, deaths: int) -> None:
    sql = "UPDATE rolegraph_runs SET stuck = ?, deaths = ?, untold = untold + ? WHERE id = ?"
    db.change(f"{sql} AND {UNFINISHED}", stuck and encode(stuck), deaths, int(bool(stuck)), run)


def note_items(db: Database, run: str, kind: str, items: Iterable[str]) -> None:
    """Note what a labelled run has to do with outside its own rows, for when it is forgotten."""
    sql = "INSERT INTO rolegraph_items VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    db.insert(sql, [(run, kind, item) for item in items])


def set_graph(db: Database, run: str, graph: GraphRecord) -> None:
    db.change("UPDATE rolegraph_runs SET version = ? WHERE id = ?", graph.version, run)


def set_token(db: Database, run: str, token: int) -> None:
    db.soon(_SET_TOKEN, id=run, token=token)


def set_status(db: Database, run: str, status: str, frame: Frame) -> None:
    is_news, now = status != "running", db.time()
    requests = frame.requests() if is_news else []
    waits = [sleep.shown() for sleep in frame.sleeps()] if is_news else []
    needs = needs_of(requests, is_escalated=status == "escalated")
    db.soon(
        _SET_STATUS,
        id=run,
        status=status,
        reason=frame.reason,
        pending=encode(requests) if requests else None,
        waits=encode(waits) if waits else None,
        updated=now,
        needs=needs,
        needed=min((it.asked.timestamp() for it in requests if it.asked), default=now),
        untold=int(is_news),
    )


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
    """Delete a run that ended before a time and leaves nothing to settle. Give what was deleted.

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
            delete(db, id)
            db.change("INSERT INTO rolegraph_pruned VALUES (?) ON CONFLICT DO NOTHING", id)
        if held.thread:
            threads.drop(db, held.thread)
        return doomed


def delete(db: Database, run: str) -> None:
    db.change("DELETE FROM rolegraph_runs WHERE id = ?", run)
    for table in _OF_A_RUN:
        db.change(f"DELETE FROM rolegraph_{table} WHERE run = ?", run)
    db.change("DELETE FROM rolegraph_claims WHERE run = ? AND key LIKE ?", run, "call:%")


def trace_of(run: str) -> str:
    """Give what stands for a forgotten run, since even its id may name a person."""
    return f"forgotten {digest(run)}"


def was_pruned(db: Database, run: str) -> bool:
    sql = "SELECT 1 FROM rolegraph_pruned WHERE run IN (?, ?)"
    return bool(db.query(sql, run, trace_of(run)))
