"""The journal in a SQLite file, or in SQLite's memory."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rolegraph._journal import file_locks
from rolegraph._journal.addresses import masked
from rolegraph._journal.commits import Undo
from rolegraph._journal.database import Database, lock_number
from rolegraph._journal.statements import Reply, Statement
from rolegraph.errors import JournalError

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore

BUSY_SECONDS = 5.0
_CHECKED_BYTES = 32 * 2**20  # A larger file is not read whole at each opening.

_inherited: list[sqlite3.Connection] = []  # Closing one could delete the parent's log.


class _Connection(sqlite3.Connection):
    def executescript(self, script: str, /) -> sqlite3.Cursor:
        """Stay inside an open transaction, which the standard method would commit.

        LangGraph's store migrates by scripts, and a kill between two would break it for good.
        """
        if not self.in_transaction:
            return super().executescript(script)
        cursor, statement = self.cursor(), ""
        for piece in script.split(";"):
            statement += f"{piece};"
            if sqlite3.complete_statement(statement):
                cursor.execute(statement)
                statement = ""
        return cursor


class Sqlite(Database):
    errors = (sqlite3.Error, OSError)
    serial = "INTEGER"

    def __init__(
        self, path: Path | None, migrate: Callable[[Database], None], *, create: bool
    ) -> None:
        super().__init__(migrate, create=create)
        self.name = masked(str(path or "in memory"))
        self.durable = path is not None
        self._path = path.resolve() if path else None
        self._open = False
        self._is_checked = False
        self._is_inherited = False
        self._freed: list[str] = []
        self._store: BaseStore | None = None

    def _connect(self) -> None:
        if self._is_inherited:
            raise JournalError(
                f"The journal {self.name} was open when this process was forked without Python's "
                "fork hooks. Close the agent before the fork, or load it afterwards."
            )
        if self._open:
            return
        if self._path and not self._path.exists():
            if not self._create:
                raise JournalError(f"There is no journal {self.name}. Name one with --journal.")
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.setting_up():  # Closing a descriptor would drop SQLite's own locks.
                if not self._path.exists():
                    os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
        self._connection = sqlite3.connect(
            self._path or ":memory:",
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=_Connection,
        )
        self._close = weakref.finalize(self, self._connection.close)
        try:
            self._prepare()
        except BaseException:
            self._close()
            raise
        self._open = self._is_checked = True

    def by_index(self, table: str, index: str) -> str:
        return f"{table} INDEXED BY {index}"

    def tables(self) -> set[str]:
        return {row[0] for row in self.query("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def _prepare(self) -> None:
        if not (tables := self.tables()) and self._path:
            with self.setting_up():
                self._path.chmod(0o600)
                self.query("PRAGMA journal_mode = WAL")
        elif tables and "rolegraph_format" not in tables:
            raise JournalError(f"{self.name} is a database, but no journal. Name another file.")
        elif self._path and not self._is_checked and self._path.stat().st_size < _CHECKED_BYTES:
            [(verdict,)] = self.query("PRAGMA quick_check(1)")
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        self.query("PRAGMA synchronous = NORMAL")
        self._migrate(self)

    def _disconnect(self) -> None:
        self._is_checked = False
        self._close_connection()

    def _close_connection(self) -> None:
        if self._open:
            self._open, self._store = False, None
            self._close()

    def _before_fork(self) -> None:
        # SQLite lists a process's locks on each open file. With a copy of that list, even a new
        # connection in the child would count on locks that only the parent has.
        if self._path:
            self._close_connection()

    def _disown(self) -> None:
        if self._path and self._open:
            self._open, self._is_inherited = False, True
            self._close.detach()
            _inherited.append(self._connection)

    def _explain(self, error: Exception) -> str:
        text = getattr(error, "strerror", None) or str(error)
        if "locked" in text:
            return "is locked by another program. Close that program, then try again."
        if "full" in text or "space" in text or "I/O" in text or "too large" in text:
            return f"cannot be written: {text}. Free some disk space, then try again."
        if type(error) is sqlite3.DatabaseError or "no such" in text:
            return f"is damaged, or is no journal: {text}. Restore it, or name another file."
        return f"cannot be used: {text}. Check that it is a file that you may write."

    def query(self, sql: str, *args: Any) -> list[Any]:
        return self._connection.execute(sql, args).fetchall()

    def change(self, sql: str, *args: Any) -> int:
        return self._connection.execute(sql, args).rowcount

    def insert(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._connection.executemany(sql, rows)

    def soon(self, statement: Statement, **row: Any) -> Reply:
        cursor = self._connection.execute(statement.one, row)
        return Reply(next(iter(cursor.fetchall()), ()) if statement.is_query else cursor.rowcount)

    def all_soon(self, statement: Statement, rows: Sequence[Sequence[Any]]) -> None:
        self.insert(statement.in_order, rows)

    def send(self) -> None:
        """With no round trip to save, none waits."""

    @property
    def is_open(self) -> bool:
        return self._open

    @contextlib.contextmanager
    def transaction(self, *, synced: bool = False, gives_way: bool = False) -> Iterator[None]:
        synced, self._freed = synced and self.durable, []
        if synced:
            self.query("PRAGMA synchronous = FULL")
        try:
            self.query("BEGIN IMMEDIATE")
            yield
            self._connection.commit()
            self.unlock(*self._freed)
        finally:
            self._connection.rollback()
            if synced:
                self.query("PRAGMA synchronous = NORMAL")

    def _lock_file(self) -> Path | None:
        return self._path.with_name(f"{self._path.name}-lock") if self._path else None

    def try_lock(self, name: str) -> bool:
        file = self._lock_file()
        if name in self._held or (file and not file_locks.try_lock(file, lock_number(name))):
            return False
        self._held.add(name)
        return True

    def is_locked(self, name: str) -> bool:
        file = self._lock_file()
        if name in self._held or file is None:
            return name in self._held
        return not file_locks.try_lock(file, lock_number(name), keep=False)

    def lock_soon(self, name: str, undo: Undo) -> Reply:
        if is_won := self.try_lock(name):
            undo.callback(self.unlock, name)
        return Reply(is_won)

    def unlock_after(self, name: str) -> None:
        self._freed.append(name)

    def unlock(self, *names: str) -> None:
        for name in names:
            self._held.remove(name)
            if file := self._lock_file():
                file_locks.unlock(file, lock_number(name))

    def store(self) -> BaseStore:
        if self._store is None:
            from langgraph.store.sqlite import SqliteStore

            store = SqliteStore(self._connection)
            with self.transaction():
                store.setup()
            self._store = store
        return self._store

    def provide_for_store(self) -> None:
        """Whoever may write to the file may make tables in it."""
