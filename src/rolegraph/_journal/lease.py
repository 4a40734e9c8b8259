"""The right to go on with one run, and the only way to write to it.

Whoever takes a run raises its token, and each commit checks that its own is still the latest. So
a process that wakes after it was given up for dead cannot put the run back, or start a write. A
lock that the system frees does another job: it tells the others whether an owner is alive.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from typing import Any, TypeVar

from rolegraph._base.codec import digest
from rolegraph._journal import claims, plans, records, runs, threads, waits
from rolegraph._journal.backlog import Backlog
from rolegraph._journal.claims import Claim, Intent
from rolegraph._journal.commits import Steps, Undo, Work
from rolegraph._journal.database import Database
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
from rolegraph.errors import JournalError, RunBusy

T = TypeVar("T")

_PATIENCE = 0.1  # A look at whether a run is owned holds its lock for an instant.
_LAG = 0.05  # Seconds by which the journal may trail a run that makes no write.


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
        self._must_own = False
        self._backlog = Backlog(db, run)
        self._timer: asyncio.TimerHandle | None = None
        self._behind: asyncio.Future[Any] | None = None  # The commit that nobody waits for.

    @contextlib.asynccontextmanager
    async def owning(self, *, may_start: bool) -> AsyncIterator[None]:
        """Hold the run, or raise `RunBusy`. With `may_start`, `start` does that, and comes next."""
        self._must_own = True
        try:
            if not may_start:
                await self._own()
            yield
        finally:
            await self._let_go()

    async def _own(self) -> None:
        if not await self._take(self.run, _PATIENCE, lambda: self._raise_token(as_owner=True)):
            raise RunBusy(
                f"Run {self.run} is going on now, in this process or another. "
                "Wait for it to pause or end, or cancel it."
            )

    @contextlib.asynccontextmanager
    async def locking(
        self, name: str, patience: float, then: Callable[[], Iterable[None] | None]
    ) -> AsyncIterator[bool]:
        """Hold a lock, and do `then` as it is taken. False: another has held it all the while."""
        try:
            yield await self._take(name, patience, then)
        finally:
            await self._let_go()

    async def _take(
        self, name: str, patience: float, then: Callable[[], Iterable[None] | None]
    ) -> bool:
        def take(undo: Undo) -> Steps[bool]:
            asked = self._db.lock_soon(name, undo)
            yield
            if asked.get():
                self._hold(name, undo)
                yield from then() or ()
            return bool(asked.get())

        deadline = time.monotonic() + patience
        while not await self._db.commit(Work(name, take, is_sole=True)):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.025)
        return True

    def _hold(self, name: str, undo: Undo) -> None:
        self._lock = name, self._db.epoch
        undo.callback(setattr, self, "_lock", None)

    async def _let_go(self) -> None:
        self._stop_timer()
        if self._lock:
            await self._db.let_go(*self._lock)

    async def take_over(self) -> None:
        """Take a supervised run, without its lock."""
        work = Work(self.run, lambda _: self._raise_token(as_owner=False), is_sole=True)
        await self._db.commit(work)

    def _raise_token(self, *, as_owner: bool) -> Steps[None]:
        """An owner holds the run's lock, so what is in flight is a dead one's."""
        read = runs.fence_soon(self._db, self.run)
        yield
        if (fence := read()) and not (as_owner and fence.is_supervised):
            self.token = fence.token + 1
            runs.set_token(self._db, self.run, self.token)
            if as_owner:
                claims.orphan(self._db, self.run)

    def now(self) -> float:
        return self._db.time()

    def note(self, record: Record) -> None:
        """Hold a record for the next commit. Reads are cheap because they are batched so."""
        self._backlog.add(self._named(record))

    def pass_by(self, frame: Frame) -> None:
        """Hold where the run stands for the next commit, and see that one comes soon."""
        if self._behind and self._behind.done():
            behind, self._behind = self._behind, None
            behind.result()
        self._backlog.add_frame(frame)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_LAG, self._catch_up)

    def _catch_up(self) -> None:
        work = self._work(self._fenced, upto=self._backlog.up_to_frame)
        self._behind = self._db.commit_soon(work)
        self._behind.add_done_callback(asyncio.Future.exception)  # The next commit has its work.

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _fenced(self) -> Steps[runs.Fence]:
        read = runs.fence_soon(self._db, self.run)
        yield
        if (fence := read()) is None or fence.token != self.token:
            raise Superseded(f"Run {self.run} was taken from this process while it was going on.")
        self.cancel_asked, self._backlog.thread = fence.cancel_asked, fence.thread
        return fence

    def _work(
        self,
        check: Callable[[], Steps[T]],
        then: Callable[[T], Any] = id,
        *,
        upto: int | None = None,
        frame: Frame | None = None,
        synced: bool = False,
    ) -> Work:
        """In one transaction, `check` the right to write, add what was noted, and do `then`."""
        self._stop_timer()
        upto = self._backlog.size if upto is None else upto

        def steps(undo: Undo) -> Steps[Any]:
            if self._lock and self._lock[1] != self._db.epoch:
                raise JournalError(
                    f"The connection to the journal {self._db.name} was lost while run "
                    f"{self.run} was going on."
                )
            checked = yield from check()
            self._backlog.store(upto, undo, frame)
            return then(checked)

        return Work(self.run, steps, synced, is_sole=frame is not None)

    async def flush(self) -> None:
        await self._db.commit(self._work(self._fenced))

    async def start(self, record: StartRecord, *, is_queued: bool = False) -> bool:
        """Record the start. False: the run has one. Nobody need hold a queued or supervised run."""
        db, run = self._db, self.run

        def add(undo: Undo) -> Steps[bool]:
            lock = db.lock_soon(run, undo) if self._must_own and not self._lock else None
            is_new = yield from runs.add(db, run, record, is_queued=is_queued)
            if lock and not lock.get():
                if is_new:
                    runs.delete(db, run)
                return False
            if lock:
                self._hold(run, undo)
            if is_new:
                self._begin(record, is_queued=is_queued)
            elif lock:
                yield from self._raise_token(as_owner=True)
            return is_new

        is_new: bool = await db.commit(Work(run, add, synced=is_queued, is_sole=True))
        if self._must_own and not self._lock:
            await self._own()
            return await self.start(record, is_queued=is_queued)
        return is_new

    def _begin(self, record: StartRecord, *, is_queued: bool) -> None:
        db, run = self._db, self.run
        runs.label(db, run, record.labels or {})
        if is_queued:
            supervised = record.temporal is not None
            waits.queue_up(
                db, run, runs.queue_of(record.name, embedded=False, supervised=supervised)
            )
        if record.thread is not None:
            self._backlog.thread = record.thread_key
            threads.add_run(db, record.thread_key, record.name, run, record.after)
        self._append(record)

    def _append(self, record: Record) -> None:
        self._backlog.append([self._named(record)])

    def _named(self, record: Record) -> Record:
        return record

    async def save(
        self,
        frame: Frame,
        *,
        is_answered: bool = False,
        settled: Mapping[str, dict[str, Any]] | None = None,
        is_last: bool = False,
        lets_go: bool = False,
        graph: GraphRecord | None = None,
    ) -> None:
        """Commit where the run stands, with all that was noted.

        `settled` has people's word on claims in doubt, and makes the commit outlast a loss of
        power, as answers must. With `is_last` the lease ends, so that nothing late can follow.
        With `lets_go` its lock is freed too. `graph` is another than the one that the run had.
        """
        db, run = self._db, self.run
        status = frame.status or ("waiting" if frame.waits and not is_answered else "running")

        def store(fence: runs.Fence) -> None:
            for key, answer in (settled or {}).items():
                claims.settle(db, key, answer["type"] == "happened", answer.get("result"))
            if frame.status:
                self._append(EndRecord(visit=VisitId(frame.visit), frame=frame.remains()))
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
            if lets_go and self._lock:
                db.unlock_after(self._lock[0])

        work = self._work(self._fenced, store, frame=frame, synced=settled is not None)
        try:
            await db.commit(work)
        finally:  # It may have been committed, and this task cancelled.
            if lets_go and work.done.done() and not work.error:
                self._lock = None

    async def records(self, since: int | None = None) -> list[Record]:
        """Give the run's records or, from the visit `since` on, those of its work."""
        await self._store_notes()
        where = () if since is None else (f"AND visit >= ? AND {records.WORK}", since)
        return await self._db.read(records.select, self._db, self.run, *where)

    async def _store_notes(self) -> None:
        if self._backlog or (self._behind and not self._behind.done()):
            await self.flush()

    async def kept_plan(self, key: str) -> dict[str, str] | None:
        return await self._db.do(plans.find, self._db, self.run, key)

    async def peek(self, intent: Intent) -> Claim:
        work = Work(self.run, lambda _: claims.peek(self._db, self.run, intent))
        claim: Claim = await self._db.commit(work)
        return claim

    async def claim(self, intent: Intent, record: IntentRecord) -> Claim:
        """Commit all that was noted and, if the write may start, its intent."""

        def take() -> Steps[Claim]:
            taken = claims.take_soon(self._db, self.run, intent)
            if (yield from self._fenced()).cancel_asked:
                raise Cancelled
            return taken()

        def note(claim: Claim) -> Claim:
            if claim.state == "open":
                self._append(record)
            return claim

        claim: Claim = await self._db.commit(self._work(take, note, synced=True))
        return claim

    async def finish(self, intent: Intent, claim: Claim, record: CallRecord) -> None:
        """Commit a write's outcome, fenced by its claim's token and not the run's.

        Whoever has the run now, only the one who made the write knows how it went.
        """

        def check() -> Steps[None]:
            if not (yield from claims.finish(self._db, intent.key, claim.token, record.outcome)):
                raise JournalError(f"A write of run {self.run} was given up for lost meanwhile.")

        await self._db.commit(self._work(check, lambda _: self._append(record)))

    async def free(self, key: str, call: str) -> None:
        await self._db.commit(self._work(self._fenced, lambda _: claims.free(self._db, key, call)))

    async def release(self, key: str, generation: int | None, visit: VisitId) -> None:
        def free(_: runs.Fence) -> None:
            name = claims.business_key(key, tenant_of(self.run))
            freed = generation is not None and claims.release(self._db, name, generation)
            ref = ref_of("release", visit.number, visit.scope, key)
            self._append(ReleaseRecord(visit=visit, ref=ref, key=key, freed=freed))

        await self._db.commit(self._work(self._fenced, free))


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

    def _named(self, record: Record) -> Record:
        if record.ref is None and isinstance(record, AttemptRecord):
            visit = record.visit.number
            record.ref = self.ref_of_attempt(record.KIND, visit, record.id, record.purpose)
        elif record.ref is None and isinstance(record, FunctionRecord):
            record.ref = ref_of(record.KIND, record.visit.number, record.visit.scope)
        return record

    async def records(self, since: int | None = None) -> list[Record]:
        """Of a visit, give only its job's own: a visit may have thousands, and each job asks."""
        if since is None:
            return await super().records()
        await self._store_notes()
        db, run = self._db, self.run
        return await db.read(
            lambda: [r for ref in self.refs for r in records.select(db, run, "AND ref = ?", ref)]
        )
