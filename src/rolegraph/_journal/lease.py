"""The right to go on with one run, and the only way to add to its records."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from rolegraph._base.codec import encode
from rolegraph._base.secrets import mask_urls
from rolegraph._journal import claims
from rolegraph._journal.claims import Claim, Intent
from rolegraph._journal.large_results import Results
from rolegraph._state.frame import Frame
from rolegraph._state.records import Record
from rolegraph.errors import JournalError

if TYPE_CHECKING:
    from rolegraph._journal.journal import Journal

T = TypeVar("T")

_APPEND = (
    "INSERT INTO rolegraph_records (run, visit, kind, at, ref, body) VALUES (?, ?, ?, ?, ?, ?) "
    "ON CONFLICT DO NOTHING"
)


class Cancelled(Exception):
    """Someone has asked for the run to be cancelled, so no write may start."""


class Lease:
    def __init__(self, journal: Journal, run: str) -> None:
        self.journal, self.run = journal, run
        self._db = journal.db
        self._epoch: int | None = None
        self._noted: list[Record] = []
        self._rows: list[tuple[Any, ...]] = []  # Records that were noted, and are encoded.
        self._results = Results()

    def try_take(self) -> bool:
        if self._db.try_lock(self.run):
            self._epoch = self._db.epoch
            claims.orphan(self._db, self.run)
        return self._epoch is not None

    def release(self) -> None:
        """Let go. It needs no connection: one that is broken has freed the lock already."""
        with self._db.lock, contextlib.suppress(*self._db.errors):
            if self._epoch == self._db.epoch:
                self._db.unlock(self.run)
            self._epoch = None

    def check(self) -> None:
        if self._epoch != self._db.epoch:
            raise JournalError(
                f"The connection to the journal {self._db.name} was lost while run {self.run} "
                "was going on."
            )

    def note(self, record: Record) -> None:
        """Hold a record for the next commit. Reads are cheap because they are batched so."""
        self._noted.append(record)

    def stored(self, frame: Frame) -> str:
        """Give a frame as text, for a checkpoint that is to be committed with what was noted."""
        self._rows += self._encoded(self._noted)
        self._noted.clear()
        return encode(self._results.stored(frame))

    async def commit_with(self, work: Callable[[], T]) -> T:
        return await self._commit(work)

    async def _commit(self, work: Callable[[], T], *, synced: bool = False) -> T:
        def transact() -> T:
            self.check()
            rows, batch = self._rows[:], self._noted[:]  # The event loop may append meanwhile.
            with self._db.transaction(synced=synced):
                if rows:
                    self._db.insert(_APPEND, rows)
                self._append(batch)
                result = work()
            del self._rows[: len(rows)], self._noted[: len(batch)]
            return result

        return await self._db.do(transact)

    def _append(self, records: list[Record]) -> None:
        if records:
            self._db.insert(_APPEND, self._encoded(records))

    def _encoded(self, records: list[Record]) -> list[tuple[Any, ...]]:
        rows = []
        for record in records:
            body = record.body
            if record.kind == "end":
                body = body | {"frame": self._results.stored(body["frame"])}
            text = mask_urls(encode(body))
            if record.kind == "call":
                self._results.note(body, len(text))
            rows.append((self.run, record.visit, record.kind, record.at, record.ref, text))
        return rows

    def _set_status(self, status: str, reason: str | None = None) -> None:
        sql = "UPDATE rolegraph_runs SET status = ?, reason = ?, updated = ? WHERE id = ?"
        self._db.query(sql, status, reason, time.time(), self.run)

    async def flush(self, status: str | None = None, reason: str | None = None) -> None:
        if status or self._noted or self._rows:
            await self._commit(lambda: self._set_status(status, reason) if status else None)

    async def start(self, agent: str, record: Record) -> None:
        def insert() -> None:
            sql = (
                "INSERT INTO rolegraph_runs (id, agent, status, started, updated) "
                "VALUES (?, ?, 'running', ?, ?) ON CONFLICT DO NOTHING"
            )
            self._db.query(sql, self.run, agent, record.at, record.at)
            self._append([record])

        await self._commit(insert)

    async def records(self, visit: int | None = None) -> list[Record]:
        return await self._commit(lambda: self.journal.read(self.run, visit=visit))

    async def answers(self, ids: list[str]) -> dict[str, Any]:
        records = await self._db.do(self.journal.read, self.run, "answer")
        return {r.body["id"]: r.body["answer"] for r in records if r.body["id"] in ids}

    async def answer(self, records: list[Record], settled: dict[str, dict[str, Any]]) -> None:
        """Store answers, all or none. `settled` gives those on unknown outcomes by claim."""

        def store() -> None:
            for key, answer in settled.items():
                claims.settle(self._db, key, answer["type"] == "happened", answer.get("result"))
            self._append(records)
            self._set_status("running")

        await self._commit(store, synced=True)

    async def peek(self, intent: Intent) -> Claim:
        return await self._db.do(claims.inspect, self._db, self.run, intent)

    async def claim(self, intent: Intent, record: Record) -> Claim:
        """Commit all that was noted and, if the write may start, its intent."""

        def take() -> Claim:
            if self.journal.cancel_asked(self.run):
                raise Cancelled
            claim = claims.take(self._db, self.run, intent)
            if claim.state == "open":
                self._append([record])
            return claim

        return await self._commit(take, synced=True)

    async def finish(self, intent: Intent, state: str, value: Any, record: Record) -> None:
        def store() -> None:
            claims.finish(self._db, intent.key, state, value)
            self._append([record])

        await self._commit(store)

    async def free(self, key: str, call: str) -> None:
        await self._commit(lambda: claims.free(self._db, key, call))
