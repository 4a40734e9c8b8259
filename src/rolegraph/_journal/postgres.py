"""The journal in PostgreSQL. Its locks are advisory ones, which last as long as the connection."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import psycopg
from langgraph.store.base import BaseStore
from langgraph.store.postgres import PostgresStore
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row, tuple_row

from rolegraph._base.secrets import mask_urls
from rolegraph._journal.database import Database, lock_number
from rolegraph.errors import JournalError

# Both ends notice within half a minute that the other's machine is gone.
_CLIENT = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
_SESSION = (
    "SET tcp_keepalives_idle = 10",
    "SET tcp_keepalives_interval = 5",
    "SET tcp_keepalives_count = 3",
    "SET lock_timeout = '30s'",
    "SET synchronous_commit = on",
    "SET default_transaction_isolation = 'read committed'",
)


class Postgres(Database):
    errors = (psycopg.Error,)
    for_update = " FOR UPDATE"
    serial = "BIGSERIAL"

    def __init__(self, url: str, migrate: Callable[[Database], None], *, create: bool) -> None:
        super().__init__(migrate, create=create)
        try:
            self._settings: dict[str, Any] = _CLIENT | conninfo_to_dict(url)
            if "@" in f"{self._settings.get('host')}{self._settings.get('dbname')}":
                raise psycopg.ProgrammingError  # Part of the password was misread.
        except psycopg.Error:  # Its message would quote the URL.
            raise JournalError(
                "The journal's URL cannot be read. Write postgresql://user:password@host/database, "
                "with %-escapes for any of @ / : % or a space in the password."
            ) from None
        self.name = mask_urls(url)
        self._connection: psycopg.Connection[dict[str, Any]] | None = None
        self._held: set[str] = set()

    def _connect(self) -> None:
        if self._connection and not self._connection.closed:
            return
        self._held.clear()
        self._store: PostgresStore | None = None
        self.epoch += 1
        self._connection = psycopg.connect(**self._settings, autocommit=True, row_factory=dict_row)
        weakref.finalize(self, self._connection.close)
        try:
            self._prepare()
        except BaseException:
            self._connection.close()
            raise

    def _prepare(self) -> None:
        for statement in _SESSION:
            self.query(statement)
        [(self._schema,)] = self.query("SELECT current_schema()")
        if not self._create and "rolegraph_format" not in self.tables():
            raise JournalError(f"There is no journal in {self.name}.")
        self._migrate(self)

    def tables(self) -> set[str]:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = ?"
        return {name for (name,) in self.query(sql, self._schema)}

    @property
    def _link(self) -> psycopg.Connection[dict[str, Any]]:
        assert self._connection is not None
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()

    def _explain(self, error: Exception) -> str:
        text = mask_urls(str(error).strip().partition("\n")[0])
        if password := self._settings.get("password"):
            text = text.replace(password, "***")
        if isinstance(error, psycopg.errors.DiskFull):
            return f"cannot be written: {text}. Free some disk space, then try again."
        if isinstance(error, psycopg.OperationalError):
            return f"cannot be reached: {text}. Check the server and the URL, then try again."
        return f"cannot be used: {text}."

    def query(self, sql: str, *args: Any) -> list[Any]:
        with self._link.cursor(row_factory=tuple_row) as cursor:
            cursor.execute(sql.replace("?", "%s"), args or None)
            return cursor.fetchall() if cursor.description else []

    def change(self, sql: str, *args: Any) -> int:
        return self._link.execute(sql.replace("?", "%s"), args or None).rowcount

    def insert(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        with self._link.cursor() as cursor:
            cursor.executemany(sql.replace("?", "%s"), rows)

    @contextlib.contextmanager
    def transaction(self, *, synced: bool = False) -> Iterator[None]:
        with self._link.transaction():
            yield

    def try_lock(self, name: str) -> bool:
        if name in self._held:  # The server would grant it to this connection twice.
            return False
        [(won,)] = self.query("SELECT pg_try_advisory_lock(?)", self._number(name))
        if won:
            self._held.add(name)
        return bool(won)

    def unlock(self, name: str) -> None:
        self._held.discard(name)
        if not self._link.closed:
            self.query("SELECT pg_advisory_unlock(?)", self._number(name))

    def _number(self, name: str) -> int:
        return lock_number(f"{self._schema}/{name}")

    def store(self) -> BaseStore:
        if self._store is None:
            store = PostgresStore(self._link)
            with self.setting_up():
                store.setup()
            self._store = store
        return self._store
