"""The right to go on with one run, and the only way to write to it.

Whoever takes a run raises its token, and each commit checks that its own is still the latest. So
a process that wakes after it was given up for dead cannot put the run back, or start a write. A
lock that the system frees does another job: it tells the others whether an owner is alive.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, TypeVar

from rolegraph._base.codec import digest, encode
from rolegraph._journal import claims, frames, records, runs, threads, waits
from rolegraph._journal.claims import Claim, Intent
from rolegraph._journal.database import Database
from rolegraph._journal.large_results import Results
from rolegraph._state.frame import Frame
from rolegraph._state.records import (
    REREADS,
    AttemptRecord,
    CallRecord,
    EndRecord,
    FunctionRecord,
    GraphRecord,
    IntentRecord,
    Record,
    ReleaseRecord,
    StartRecord,
    VisitId,
)
from rolegraph._state.run_keys import tenant_of
from rolegraph.errors import JournalError

T = TypeVar("T")


class Cancelled(Exception):
    """Someone has asked for the run to be cancelled, so no write may start."""


class Superseded(JournalError):
    """Another has taken the run since this lease did."""


class Lease:
    def __init__(self, db: Database, run: str, token: int = 0) -> None:
        """Only the one who starts a run has the token 0."""
        self.run, self.token = run, token
        self.cancel_asked = False  # As of the latest commit.
        self._db = db
        self._lock: tuple[str, int] | None = None  # Its name, and the epoch in which it was taken.
        self._noted: list[Record] = []
        self._large = Results()
        self._thread: str | None = None

    @contextlib.asynccontextmanager
    async def locking(
        self, name: str, patience: float, then: Callable[[], None]
    ) -> AsyncIterator[bool]:
        """Hold a lock, and do `then` as it is taken. False: another has held it all the while."""
        db, deadline = self._db, time.monotonic() + patience

        def take() -> bool:
            if db.try_lock(name):
                self._lock = name, db.epoch
                then()
            return self._lock is not None

        try:
            while not await db.do(take):
                if time.monotonic() > deadline:
                    break
                await asyncio.sleep(0.025)
            yield self._lock is not None
        finally:
            if self._lock:
                await db.let_go(*self._lock)

    def take_over(self, *, as_owner: bool) -> None:
        """Raise the token. An owner holds the run's lock, so what is in flight is a dead one's."""
        with self._db.transaction():
            fence = runs.fence(self._db, self.run)
            if fence and not (as_owner and fence.is_supervised):
                self.token = fence.token + 1
                runs.set_token(self._db, self.run, self.token)
                if as_owner:
                    claims.orphan(self._db, self.run)

    def now(self) -> float:
        return self._db.time()

    def note(self, record: Record) -> None:
        """Hold a record for the next commit. Reads are cheap because they are batched so."""
        self._noted.append(record)

    def _append(self, some: list[Record]) -> None:
        records.append(self._db, self.run, some, self._large, self._thread)

    def _require_latest(self) -> runs.Fence:
        fence = runs.fence(self._db, self.run)
        if fence is None or fence.token != self.token:
            raise Superseded(f"Run {self.run} was taken from this process while it was going on.")
        self.cancel_asked, self._thread = fence.cancel_asked, fence.thread
        return fence

    async def _commit(
        self, check: Callable[[], T], work: Callable[[T], Any] = id, *, synced: bool = False
    ) -> Any:
        """In one transaction, `check` the right to write, add what was noted, and do `work`."""

        def transact() -> Any:
            if self._lock and self._lock[1] != self._db.epoch:
                raise JournalError(
                    f"The connection to the journal {self._db.name} was lost while run "
                    f"{self.run} was going on."
                )
            batch = self._noted[:]  # The event loop may append meanwhile.
            with self._db.transaction(synced=synced):
                checked = check()
                self._append(batch)
                result = work(checked)
            del self._noted[: len(batch)]
            return result

        return await self._db.do(transact)

    async def flush(self) -> None:
        await self._commit(self._require_latest)

    async def start(self, record: StartRecord, *, is_queued: bool = False) -> bool:
        """Record the start. False: the run has one. Nobody need hold a queued or supervised run."""

        def add() -> bool:
            db, run = self._db, self.run
            with db.transaction(synced=is_queued):
                if is_new := runs.add(db, run, record, is_queued=is_queued):
                    if is_queued:
                        supervised = record.temporal is not None
                        queue = runs.queue_of(record.name, embedded=False, supervised=supervised)
                        waits.queue_up(db, run, queue)
                    if record.thread is not None:
                        self._thread = record.thread_key
                        threads.add_run(db, record.thread_key, record.name, run, record.after)
                    self._append([record])
            return is_new

        return await self._db.do(add)

    async def save(
        self,
        frame: Frame,
        *,
        is_answered: bool = False,
        settled: Mapping[str, dict[str, Any]] | None = None,
        is_last: bool = False,
        graph: GraphRecord | None = None,
    ) -> None:
        """Commit where the run stands, with all that was noted.

        `settled` has people's word on claims in doubt, and makes the commit outlast a loss of
        power, as answers must. With `is_last` the lease ends, so that nothing late can follow.
        `graph` is another than the one that the run had.
        """
        db, run = self._db, self.run
        status = frame.status or ("waiting" if frame.waits and not is_answered else "running")

        def store(fence: runs.Fence) -> None:
            for key, answer in (settled or {}).items():
                claims.settle(db, key, answer["type"] == "happened", answer.get("result"))
            if frame.status:
                self._append([EndRecord(visit=VisitId(frame.visit), frame=frame.remains())])
                frames.drop(db, run)
            else:
                frames.put(db, run, encode(self._large.stored(frame)))
            if status == "waiting":
                waits.put(db, run, fence.queue, frame)
            elif fence.status in ("waiting", "queued"):
                waits.drop(db, run)
            if fence.is_troubled:
                runs.set_trouble(db, run, None, 0)
            if graph:
                runs.set_graph(db, run, graph)
            if status != "running" or fence.status != status:
                runs.set_status(db, run, status, frame)
            if is_last:
                runs.set_token(db, run, self.token + 1)

        await self._commit(self._require_latest, store, synced=settled is not None)

    async def records(self, visit: int | None = None) -> list[Record]:
        if self._noted:
            await self.flush()
        where = () if visit is None else ("AND visit = ?", visit)
        return await self._db.do(records.select, self._db, self.run, *where)

    async def peek(self, intent: Intent) -> Claim:
        return await self._db.do(claims.peek, self._db, self.run, intent)

    async def claim(self, intent: Intent, record: IntentRecord) -> Claim:
        """Commit all that was noted and, if the write may start, its intent."""

        def take(fence: runs.Fence) -> Claim:
            if fence.cancel_asked:
                raise Cancelled
            claim = claims.take(self._db, self.run, intent)
            self._append([record] if claim.state == "open" else [])
            return claim

        claim: Claim = await self._commit(self._require_latest, take, synced=True)
        return claim

    async def finish(self, intent: Intent, claim: Claim, record: CallRecord) -> None:
        """Commit a write's outcome, fenced by its claim's token and not the run's.

        Whoever has the run now, only the one who made the write knows how it went.
        """

        def check() -> None:
            if not claims.finish(self._db, intent.key, claim.token, record.outcome):
                raise JournalError(f"A write of run {self.run} was given up for lost meanwhile.")

        await self._commit(check, lambda _: self._append([record]))

    async def free(self, key: str, call: str) -> None:
        await self._commit(self._require_latest, lambda _: claims.free(self._db, key, call))

    async def release(self, key: str, generation: int | None, visit: VisitId) -> None:
        def free(_: runs.Fence) -> None:
            name = claims.business_key(key, tenant_of(self.run))
            freed = generation is not None and claims.release(self._db, name, generation)
            ref = ref_of("release", visit.number, visit.scope, key)
            self._append([ReleaseRecord(visit=visit, ref=ref, key=key, freed=freed)])

        await self._commit(self._require_latest, free)


def ref_of(kind: str, visit: int, *names: Any) -> str:
    return f"{kind}:{digest(visit, *names)[:20]}"


class SharedLease(Lease):
    """One of many, for a run whose calls are made on many workers at once.

    None holds the run's lock, so a write holds one on its own call. A job may be delivered twice,
    so its records have refs under which each is stored once.
    """

    refs: tuple[str, ...] = ()  # Of the records that its job makes, and so may find made already.

    def holding(self, call: str, patience: float) -> contextlib.AbstractAsyncContextManager[bool]:
        """Hold a call's lock. False: a worker that was given up on still does."""
        lock = claims.call_lock(call)
        return self.locking(lock, patience, lambda: claims.orphan(self._db, self.run, call))

    def ref_of_attempt(
        self, kind: str, visit: int, id: tuple[str, int], purpose: str | None
    ) -> str:
        """Each turn that needs a recheck or a `given` read makes its own."""
        return ref_of(kind, visit, *id, *[self.token] * (purpose in REREADS))

    def _append(self, some: list[Record]) -> None:
        for record in (record for record in some if record.ref is None):
            if isinstance(record, AttemptRecord):
                record.ref = self.ref_of_attempt(
                    record.KIND, record.visit.number, record.id, record.purpose
                )
            elif isinstance(record, FunctionRecord):
                record.ref = ref_of(record.KIND, record.visit.number, record.visit.scope)
        super()._append(some)

    async def records(self, visit: int | None = None) -> list[Record]:
        """Of a visit, give only its job's own: a visit may have thousands, and each job asks."""
        if visit is None:
            return await super().records()
        if self._noted:
            await self.flush()
        db, run = self._db, self.run
        return await db.do(
            lambda: [r for ref in self.refs for r in records.select(db, run, "AND ref = ?", ref)]
        )
