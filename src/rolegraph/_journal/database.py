"""What the journal needs of a database: one connection under one lock, and locks on runs.

All work goes through one thread, in order, so an event loop never waits for the disk.
"""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from rolegraph._base.concurrency import cancellations, shielded, stop_if_cancelled
from rolegraph._state.frame import FORMAT
from rolegraph.errors import JournalError

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.store.base import BaseStore

T = TypeVar("T")

SCHEMA = (
    "CREATE TABLE rolegraph_format (version INTEGER NOT NULL)",
    f"INSERT INTO rolegraph_format VALUES ({FORMAT})",
    """CREATE TABLE rolegraph_runs (
        id TEXT PRIMARY KEY, agent TEXT NOT NULL, status TEXT NOT NULL, reason TEXT,
        cancel INTEGER NOT NULL DEFAULT 0,
        started DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL)""",
    """CREATE TABLE rolegraph_records (
        seq {serial} PRIMARY KEY, run TEXT NOT NULL, visit INTEGER NOT NULL, kind TEXT NOT NULL,
        at DOUBLE PRECISION NOT NULL, ref TEXT, body TEXT NOT NULL)""",
    "CREATE INDEX rolegraph_visits ON rolegraph_records (run, visit)",
    "CREATE UNIQUE INDEX rolegraph_refs ON rolegraph_records (run, ref) WHERE ref IS NOT NULL",
    """CREATE TABLE rolegraph_claims (
        key TEXT PRIMARY KEY, run TEXT NOT NULL, call TEXT NOT NULL, fingerprint TEXT NOT NULL,
        state TEXT NOT NULL, generation INTEGER NOT NULL DEFAULT 0, value TEXT)""",
    "CREATE INDEX rolegraph_claimants ON rolegraph_claims (run)",
)


def lock_number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:7])


class Database(ABC):
    name: str  # For messages. It holds no password.
    errors: tuple[type[Exception], ...]
    for_update = ""  # What makes a SELECT hold its row until the transaction ends.
    durable = True
    epoch = 0  # Counts connections. A lock on a run does not outlive its connection.

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._thread = ThreadPoolExecutor(1, "rolegraph-journal")

    def now(self, work: Callable[..., T], *args: Any) -> T:
        """Do `work` with the connection open and to itself, wording what goes wrong."""
        with self.lock:
            try:
                self.connect()
                return work(*args)
            except self.errors as error:
                raise JournalError(f"The journal {self.name} {self.explain(error)}") from None

    async def do(self, work: Callable[..., T], *args: Any) -> T:
        """Do `work` off the event loop. A cancellation takes effect once it has finished."""
        if not self.durable:
            return self.now(work, *args)
        before = cancellations()
        loop = asyncio.get_running_loop()
        result = await shielded(loop.run_in_executor(self._thread, self.now, work, *args))
        stop_if_cancelled(before)
        return result

    def check_format(self) -> None:
        versions = [row[0] for row in self.query("SELECT version FROM rolegraph_format")]
        if len(versions) != 1 or not isinstance(versions[0], int) or versions[0] < 1:
            raise JournalError(f"The journal {self.name} is damaged: it has no format version.")
        if versions[0] > FORMAT:
            raise JournalError(
                f"The journal {self.name} has format {versions[0]}, and this Rolegraph reads up "
                f"to {FORMAT}. Upgrade Rolegraph. The journal was not changed."
            )

    @abstractmethod
    def connect(self) -> None:
        """Open the connection if it is not open, creating or checking the tables."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def explain(self, error: Exception) -> str:
        """Finish the sentence "The journal … " with what happened and what to do."""

    @abstractmethod
    def query(self, sql: str, *args: Any) -> list[Any]: ...

    @abstractmethod
    def insert(self, sql: str, rows: Sequence[Sequence[Any]]) -> None: ...

    @abstractmethod
    @contextlib.contextmanager
    def transaction(self, *, synced: bool = False) -> Iterator[None]:
        """Commit on leaving. With `synced`, the commit outlasts a loss of power."""

    @abstractmethod
    def try_lock(self, run: str) -> bool:
        """Take the lock on a run. The system frees it when its process dies."""

    @abstractmethod
    def unlock(self, run: str) -> None: ...

    def is_locked(self, run: str) -> bool:
        if free := self.try_lock(run):
            self.unlock(run)
        return not free

    @abstractmethod
    def saver(self) -> BaseCheckpointSaver[Any]:
        """Give LangGraph's sync saver on this connection."""

    @abstractmethod
    def store(self) -> BaseStore:
        """Give LangGraph's sync store on this connection."""

    def keep_only(self, thread: str, namespace: str, checkpoint: str) -> None:
        """Delete a thread's other checkpoints. A frame is text, so both savers keep it inline."""
        where = "thread_id = ? AND checkpoint_ns = ? AND checkpoint_id != ?"
        self.query(f"DELETE FROM checkpoints WHERE {where}", thread, namespace, checkpoint)
