"""What the journal needs of a database: one connection, and locks that a death frees.

All that changes anything goes through one thread, so an event loop never waits for the disk.

A fork waits for the work in hand, so that the child sees no transaction half made. The child then
starts with no thread, no locks and no connection of the parent's.
"""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import os
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from rolegraph._base.concurrency import cancellations, shielded, stop_if_cancelled
from rolegraph._base.forks import ForkSafeLock, around_forks
from rolegraph._journal.commits import Commits, Undo, Work, report, report_soon
from rolegraph._journal.statements import Reply, Statement
from rolegraph.errors import JournalError

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore

T = TypeVar("T")

_SETUP = "\0setup"  # No run has this name.
_SETUP_SECONDS = 300.0  # A large journal takes its time to migrate.


def lock_number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:7])


async def _awaited(done: asyncio.Future[T]) -> T:
    before = cancellations()
    result = await shielded(done)
    stop_if_cancelled(before)
    return result


class Database(ABC):
    name: str  # For messages. It holds no password.
    errors: tuple[type[Exception], ...]
    serial: str  # The type of a column that counts its rows.
    for_update = ""  # What makes a SELECT hold its row until the transaction ends.
    durable = True
    epoch = 0  # It grows whenever the locks that were held are lost.
    skipped = 0.0  # Seconds that a scenario has let pass.

    def __init__(self, migrate: Callable[[Database], None], *, create: bool) -> None:
        self._migrate, self._create = migrate, create
        self._begin_in_this_process()

    def by_index(self, table: str, index: str) -> str:
        """Name a table that is best read through one index, for a planner that needs telling."""
        return table

    def time(self) -> float:
        return time.time() + self.skipped

    def _begin_in_this_process(self) -> None:
        self._mutex = threading.RLock()
        self._starting = threading.Lock()
        self._thread: ThreadPoolExecutor | None = None
        self._held: set[str] = set()
        self._commits = Commits(self)
        self._latest: Future[Any] | None = None  # Of the thread's work.
        self._unwanted: deque[tuple[str, int]] = deque()  # Locks, each with its epoch.
        self._process = os.getpid()

    def _notice_fork(self) -> None:
        """Disown what is the parent's. Each use asks, as a server in C may fork with no hooks."""
        if self._process != os.getpid():
            with _forking:
                if self._process != os.getpid():
                    self.epoch += 1
                    self._disown()
                    self._begin_in_this_process()

    def now(self, work: Callable[..., T], *args: Any) -> T:
        """Do `work` with the connection open and to itself, wording what goes wrong."""
        self._notice_fork()
        if self not in _used:
            with _forking:
                _used.add(self)
        with self._mutex:
            try:
                self._connect()
                return work(*args)
            except self.errors as error:
                raise JournalError(f"The journal {self.name} {self._explain(error)}") from None

    async def do(self, work: Callable[..., T], *args: Any) -> T:
        """Do `work` off the event loop. A cancellation takes effect once it has finished."""
        if not self.durable:
            return self.now(work, *args)
        return await _awaited(asyncio.wrap_future(self._submit(self.now, work, *args)))

    async def read(self, work: Callable[..., T], *args: Any) -> T:
        """The same, for work that only calls `query`. It need not wait for its turn."""
        self._notice_fork()
        if self._latest and not self._latest.done() and (aside := self._read_aside(work, *args)):
            return await _awaited(asyncio.wrap_future(aside))
        return await self.do(work, *args)

    def _read_aside(self, work: Callable[..., T], *args: Any) -> Future[T] | None:
        """Start a read on another connection, if there can be one."""
        return None

    def _submit(self, work: Callable[..., T], *args: Any) -> Future[T]:
        self._notice_fork()
        with self._starting:
            self._thread = self._thread or ThreadPoolExecutor(1, "rolegraph-journal")
            with contextlib.suppress(RuntimeError):  # The interpreter is exiting.
                self._latest = self._thread.submit(work, *args)
                return self._latest
        done: Future[T] = Future()
        try:
            done.set_result(work(*args))
        except Exception as error:
            done.set_exception(error)
        return done

    def commit_soon(self, work: Work) -> asyncio.Future[Any]:
        """Have `work` committed with whatever else is waiting. Do not cancel what this gives."""
        self._notice_fork()
        if not self.durable:
            self._commits.commit([work])
            report([work])
        elif self._commits.add(work):
            committing = self._submit(self._commits.commit_waiting)
            committing.add_done_callback(lambda last: report_soon(last.result()))
        return work.done

    async def commit(self, work: Work) -> Any:
        """Wait for that. A cancellation takes effect once it has been done."""
        return await _awaited(self.commit_soon(work))

    async def let_go(self, name: str, epoch: int) -> None:
        """Free a lock. That opens no connection: one that is broken has freed it already."""

        def unlock() -> None:
            with self._mutex, contextlib.suppress(*self.errors):
                unwanted = [self._unwanted.popleft() for _ in range(len(self._unwanted))]
                if names := [name for name, epoch in unwanted if epoch == self.epoch]:
                    self.unlock(*names)

        self._notice_fork()
        self._unwanted.append((name, epoch))  # The first to have its turn frees them all.
        await shielded(asyncio.wrap_future(self._submit(unlock))) if self.durable else unlock()

    def close(self) -> None:
        """End the thread and the connection. Further work opens both anew."""
        self._notice_fork()
        with self._starting:
            thread, self._thread = self._thread, None
        if thread:
            thread.shutdown()
        with self._mutex:
            self._disconnect()

    @contextlib.contextmanager
    def setting_up(self) -> Iterator[None]:
        """Keep other processes from changing the tables at the same moment."""
        # Polled: LangGraph builds indexes concurrently, which would wait for a blocked statement.
        deadline = time.monotonic() + _SETUP_SECONDS
        while not self.try_lock(_SETUP):
            if time.monotonic() > deadline:
                raise JournalError(f"The journal {self.name} is being set up by another process.")
            time.sleep(0.01)
        try:
            yield
        finally:
            self.unlock(_SETUP)

    @abstractmethod
    def _connect(self) -> None:
        """Open the connection if it is not open, and bring the tables up to date."""

    @abstractmethod
    def _disconnect(self) -> None: ...

    @abstractmethod
    def _before_fork(self) -> None:
        """Close what a child must not inherit. The locks that are held stay held."""

    @abstractmethod
    def _disown(self) -> None:
        """In a child, drop the parent's connection in a way that the parent cannot notice."""

    @abstractmethod
    def _explain(self, error: Exception) -> str:
        """Finish the sentence "The journal … " with what happened and what to do."""

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def query(self, sql: str, *args: Any) -> list[Any]: ...

    @abstractmethod
    def change(self, sql: str, *args: Any) -> int:
        """Run a statement, and give how many rows it changed."""

    @abstractmethod
    def insert(self, sql: str, rows: Sequence[Sequence[Any]]) -> None: ...

    @abstractmethod
    @contextlib.contextmanager
    def transaction(self, *, synced: bool = False, gives_way: bool = False) -> Iterator[None]:
        """Commit on leaving. With `synced`, the commit outlasts a loss of power.

        With `gives_way` it soon gives up on a row that another holds. So in a deadlock it is the
        one that fails.
        """

    @abstractmethod
    def soon(self, statement: Statement, **row: Any) -> Reply:
        """Run a statement. In a transaction, that may wait until anything else is sent."""

    @abstractmethod
    def all_soon(self, statement: Statement, rows: Sequence[Sequence[Any]]) -> None:
        """Do that for many rows, each with its values in the statement's order."""

    @abstractmethod
    def send(self) -> None:
        """Send the statements that are waiting."""

    @abstractmethod
    def lock_soon(self, name: str, undo: Undo) -> Reply:
        """Try to take a lock in that way. A rollback frees it."""

    @abstractmethod
    def unlock_after(self, name: str) -> None:
        """Free a lock once the transaction has committed."""

    @property
    @abstractmethod
    def is_open(self) -> bool: ...

    @abstractmethod
    def try_lock(self, name: str) -> bool:
        """Take a lock, which the system frees when its process dies."""

    @abstractmethod
    def is_locked(self, name: str) -> bool:
        """Whether a lock has a holder. Someone else who asks at this moment is none."""

    @abstractmethod
    def unlock(self, *names: str) -> None: ...

    @abstractmethod
    def store(self) -> BaseStore:
        """Give LangGraph's sync store on this connection."""

    @abstractmethod
    def provide_for_store(self) -> None:
        """In a migration, make the tables that a later user of the store may not make."""


_used = weakref.WeakSet[Database]()
_forking = ForkSafeLock()  # Taken before any database's mutex.
_paused = threading.local()  # Two threads may fork at once.


def _pause_all() -> None:
    _paused.locks = locks = contextlib.ExitStack()
    locks.enter_context(_forking)
    for db in list(_used):
        db._notice_fork()
        locks.enter_context(db._mutex)
        with contextlib.suppress(*db.errors):
            db._before_fork()


def _go_on() -> None:
    _paused.locks.close()


def _go_on_in_child() -> None:
    _go_on()
    for db in list(_used):
        db._notice_fork()


around_forks(before=_pause_all, after_in_parent=_go_on, after_in_child=_go_on_in_child)
