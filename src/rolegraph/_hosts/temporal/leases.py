"""A worker's right to add to a run's records.

One run's activities may be on many workers at once, so none holds the run. A write holds a lock
on its own call, which tells others whether its claim is in flight, and which a death frees.
Temporal may deliver an activity twice, so each record has a `ref` under which it is stored once.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Any, TypeVar

from rolegraph._base.codec import decode, digest
from rolegraph._base.concurrency import in_thread, shielded
from rolegraph._journal import Journal, Lease, Record, claims
from rolegraph._journal import frames as shelf
from rolegraph._journal.claims import Claim, Intent
from rolegraph._state.frame import Frame
from rolegraph.errors import JournalError

T = TypeVar("T")


def ref_of(kind: str, visit: int, *names: Any) -> str:
    return f"{kind}:{digest(visit, *names)[:20]}"


def _named(record: Record) -> Record:
    kind, body = record.kind, record.body
    if record.ref is None and kind in ("intent", "call"):
        return replace(record, ref=ref_of(kind, record.visit, body["call"], body["attempt"]))
    if record.ref is None and kind == "function":
        return replace(record, ref=ref_of(kind, record.visit, body.get("scope", "")))
    return record


class WorkerLease(Lease):
    def __init__(self, journal: Journal, run: str, refs: tuple[str, ...] = ()) -> None:
        """`refs` names the records that its activity makes, and so may find made already."""
        super().__init__(journal, run)
        self._refs = refs
        self._locked_in: int | None = None  # The connection on which it locked its call.

    def check(self) -> None:
        if self._locked_in not in (None, self.journal.db.epoch):
            raise JournalError(f"The connection to the journal {self.journal.db.name} was lost.")

    @contextlib.asynccontextmanager
    async def holding(self, call: str, patience: float) -> AsyncIterator[bool]:
        """Hold a call's lock. False: a worker that Temporal has given up on still does."""
        db, deadline = self.journal.db, time.monotonic() + patience

        def take() -> bool:
            if db.try_lock(claims.call_lock(call)):
                self._locked_in = db.epoch
                claims.orphan_call(db, self.run, call)
            return self._locked_in is not None

        def release() -> None:
            with db.lock, contextlib.suppress(*db.errors):
                if self._locked_in == db.epoch:
                    db.unlock(claims.call_lock(call))
                self._locked_in = None

        try:
            while not await db.do(take):
                if time.monotonic() > deadline:
                    break
                await asyncio.sleep(0.05)
            yield self._locked_in is not None
        finally:
            await shielded(in_thread(release))

    def note(self, record: Record) -> None:
        super().note(_named(record))

    async def claim(self, intent: Intent, record: Record) -> Claim:
        return await super().claim(intent, _named(record))

    async def finish(self, intent: Intent, state: str, value: Any, record: Record) -> None:
        await super().finish(intent, state, value, _named(record))

    async def records(self, visit: int | None = None) -> list[Record]:
        """Of a visit, give only its own: a visit may have thousands, and each call asks."""
        if visit is None:
            return await super().records()
        sql = "SELECT kind, body, at FROM rolegraph_records WHERE run = ? AND ref = ?"
        db = self.journal.db
        rows = await db.do(lambda: [r for ref in self._refs for r in db.query(sql, self.run, ref)])
        return [Record(kind, visit, decode(body), at) for kind, body, at in rows]

    async def commit(self, work: Callable[[], T]) -> T:
        """Do `work` in one transaction. It may call the methods below."""
        return await self._commit(work)

    def add(self, records: list[Record]) -> None:
        self._append([_named(record) for record in records])

    def rest(self, frame: Frame, turn: int) -> None:
        """Store a run at its end, at a pause or between two histories, and end the turn."""
        shelf.take_turn(self.journal.db, self.run, turn + 1)
        shelf.keep_frame(self.journal.db, self.run, None if frame.status else frame.dumps())
        if frame.status:
            self._append([Record("end", frame.visit, {"frame": frame.remains()})])
        self._set_status(frame.status or ("waiting" if frame.pending else "running"), frame.reason)
