"""The table of records, to which rows are only ever added."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar, cast

from rolegraph._base.codec import decode, encode
from rolegraph._journal import large_results, links, plans, statements
from rolegraph._journal.database import Database
from rolegraph._state.records import CallRecord, EndRecord, PlanRecord, Record, read_record
from rolegraph._state.snapshots import snapshot
from rolegraph.errors import JournalError

R = TypeVar("R", bound=Record)

# The few records that are looked for by kind have an index, so a long run finds them as quickly.
_LANDMARKS = ("start", "graph", "answer", "end")
LANDMARKS = f"kind IN {_LANDMARKS}"
# What a visit needs to be made again. Each of its many pauses may list many requests.
WORK = "kind NOT IN ('pause', 'answer')"

_APPEND = statements.insert(
    "rolegraph_records", "run, visit, kind, at, ref, body", "ON CONFLICT DO NOTHING"
)


def append(
    db: Database,
    run: str,
    records: Iterable[Record],
    large: large_results.Results,
    thread: str | None,
) -> None:
    rows = []
    for record in records:
        body = record.body()
        if isinstance(record, EndRecord):
            body["frame"] = large.stored(snapshot(record.frame))
        elif isinstance(record, PlanRecord):
            plans.follow(db, run, record)
        if thread:
            links.shorten(db, thread, record.KIND, body)
        text = encode(body)
        if isinstance(record, CallRecord):
            large.note(record, len(text))
        rows.append((run, record.visit.number, record.KIND, record.at, record.ref, text))
    if rows:
        db.all_soon(_APPEND, rows)


def select(db: Database, run: str, where: str = "", *args: Any) -> list[Record]:
    """Read a run's records in order. `where` adds conditions, each after an AND."""
    sql = f"SELECT kind, visit, at, ref, body FROM rolegraph_records WHERE run = ? {where}"
    found = []
    with _readable(db, run):
        for kind, visit, at, ref, text in db.query(f"{sql} ORDER BY seq", run, *args):
            body = decode(text)
            if "linked" in body:
                links.restore(db, body)
            if kind == EndRecord.KIND:
                restore(db, run, body["frame"])
            found.append(read_record(kind, visit, at, ref, body))
    return found


def read(db: Database, run: str, kind: type[R], since: int = 0) -> list[R]:
    """Read the records of one kind, from the visit `since` on."""
    if since:
        return cast(list[R], select(db, run, "AND visit >= ? AND kind = ?", since, kind.KIND))
    index = f"AND {LANDMARKS}" if kind.KIND in _LANDMARKS else ""
    return cast(list[R], select(db, run, f"{index} AND kind = ?", kind.KIND))


def restore(db: Database, run: str, frame: dict[str, Any]) -> dict[str, Any]:
    """Fill in the results that a stored frame leaves to the records of their calls."""
    with _readable(db, run):
        if frame.get("recorded"):
            since = frame.pop("recorded_since", 0)
            large_results.restore(frame, read(db, run, CallRecord, since))
    return frame


@contextlib.contextmanager
def _readable(db: Database, run: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError):
        message = f"The journal {db.name} is damaged: a record of run {run} is unreadable."
        raise JournalError(message) from None
