"""The journal in PostgreSQL. Its locks are advisory ones, which last as long as the connection."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import psycopg
from langgraph.store.base import BaseStore
from langgraph.store.postgres import PostgresStore
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row
from psycopg.types.json import set_json_dumps

from rolegraph._base.secrets import mask_urls
from rolegraph._journal.addresses import masked
from rolegraph._journal.commits import Undo
from rolegraph._journal.database import Database, lock_number
from rolegraph._journal.pipeline import Pipeline
from rolegraph._journal.poolers import shares_sessions
from rolegraph._journal.readers import Readers
from rolegraph._journal.statements import Reply, Statement
from rolegraph.errors import JournalError

T = TypeVar("T")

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
    # A run is idle during a long call, and would lose its lock. Older servers have no such setting.
    "SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'",
)
_GIVE_WAY = "SET LOCAL lock_timeout = '200ms'"  # The server looks for a deadlock after a second.
_COMMIT = Statement("", "COMMIT")
_NUMBERS = "json_to_recordset(%s::json) AS given (number bigint)"
_LOCK = Statement(
    "", f"SELECT number FROM {_NUMBERS} WHERE pg_try_advisory_lock(number)", ("number",)
)
_UNLOCK = Statement("", f"SELECT pg_advisory_unlock(number) FROM {_NUMBERS}")
_OWN_SESSION = Statement(
    "",
    "SELECT mark FROM json_to_recordset(%s::json) AS given (mark text) "
    "WHERE mark = current_setting('rolegraph.session', true)",
    ("mark",),
)
_SESSION_MODE = "A pooler must be in session mode."
_UNREADABLE_URL = (
    "The journal's URL cannot be read. Write postgresql://user:password@host/database, "
    "with %-escapes for any of @ / : % or a space in the password."
)
_UNREADABLE_KEYWORDS = (
    "The journal's address cannot be read. Write host=… dbname=… user=… password=…, "
    "with single quotes round a value that has a space."
)


def _settings_of(address: str) -> dict[str, Any]:
    is_url = address.startswith("postgresql://")
    with contextlib.suppress(psycopg.Error, UnicodeError):  # Its message would quote the address.
        given = conninfo_to_dict(address)
        is_password_misread = is_url and "@" in f"{given.get('host')}{given.get('dbname')}"
        if not is_password_misread:  # In the database's own encoding, text may come as bytes.
            return {**_CLIENT, **given, "client_encoding": "UTF8"}
    raise JournalError(_UNREADABLE_URL if is_url else _UNREADABLE_KEYWORDS)


def _json(value: Any) -> str:
    """Write the store's values with no escapes of letters, which SQL_ASCII's JSONB refuses."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _close(connection: psycopg.Connection[Any], process: int) -> None:
    """Close a connection. In a forked child, give up only the child's copy of its socket."""
    if process != os.getpid() and not connection.closed:
        with open(os.devnull, "r+b") as nowhere:  # noqa: PTH123 (it is no file)
            os.dup2(nowhere.fileno(), connection.fileno(), inheritable=False)
    connection.close()  # It says goodbye to the server, which would end the parent's session.


class Postgres(Database):
    errors = (psycopg.Error,)
    for_update = " FOR UPDATE"
    serial = "BIGSERIAL"

    def __init__(self, address: str, migrate: Callable[[Database], None], *, create: bool) -> None:
        super().__init__(migrate, create=create)
        self._settings, self.name = _settings_of(address), masked(address)
        self._connection: psycopg.Connection[dict[str, Any]] | None = None
        self._was_idle = False  # It holds no lock, and the work in hand has sent nothing yet.
        self._unsent = Pipeline()
        self._is_in_transaction = False
        self._freed: list[str] = []
        self._readers: Readers | None = None
        self._own_mark = secrets.token_hex(8)
        self._mark: str | None = None  # Of its session, if that is behind a pooler.
        self._is_prepared = False  # The tables are there, and of this format.

    def _connect(self) -> None:
        if self._connection and not self._connection.closed:
            self._was_idle = not self._held
            return
        self._disconnect()
        self._held.clear()
        self._was_idle = self._is_in_transaction = False
        self._store: PostgresStore | None = None
        self.epoch += 1
        self._connection = psycopg.connect(**self._settings, autocommit=True, row_factory=dict_row)
        self._close = weakref.finalize(self, _close, self._connection, os.getpid())
        try:
            self._prepare()
        except BaseException:
            self._close()
            raise

    def _reconnecting(self, send: Callable[[], T]) -> T:
        """Send what changes nothing, on a new connection if an idle one turns out to be closed."""
        was_idle, self._was_idle = self._was_idle, False
        try:
            return send()
        except psycopg.Error:
            if not (was_idle and self._link.closed):
                raise
        self._connect()
        return send()

    def _wake(self) -> None:
        """Try an idle connection, before a statement that could not be sent twice."""
        if self._was_idle:
            self.query("SELECT 1")

    def _prepare(self) -> None:
        set_json_dumps(_json, self._link)
        self._mark = None
        [(self._schema, process)] = self.query("SELECT current_schema(), pg_backend_pid()")
        if process != self._link.info.backend_pid:  # A pooler gives out numbers of its own.
            if shares_sessions(self._settings, process):
                raise JournalError(f"The journal {self.name} shares its sessions. {_SESSION_MODE}")
            self._mark = f"{self._own_mark}/{os.getpid()}"  # The same after it reconnects.
            self._link.prepare_threshold = None  # Else this is what would fail first.
            self.query("SELECT set_config('rolegraph.session', ?, false)", self._mark)
        for statement in _SESSION:
            self.query(statement)
        if not self._create and "rolegraph_format" not in self.tables():
            raise JournalError(f"There is no journal in {self.name}.")
        self._migrate(self)
        self._is_prepared = True

    def tables(self) -> set[str]:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = ?"
        return {name for (name,) in self.query(sql, self._schema)}

    @property
    def _link(self) -> psycopg.Connection[dict[str, Any]]:
        assert self._connection is not None
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._close()

    def _before_fork(self) -> None:
        """The connection holds the locks, so it stays open."""

    def _disown(self) -> None:
        self._disconnect()  # At once: an open copy would keep the locks of a parent that has died.
        if self._readers:
            self._readers.disown()
            self._readers = None

    def _read_aside(self, work: Callable[..., T], *args: Any) -> Future[T] | None:
        if not self._is_prepared or self._mark:  # A pooler's sessions are few, and others' too.
            return None
        with self._starting, contextlib.suppress(RuntimeError):  # The interpreter may be exiting.
            self._readers = self._readers or Readers(self._settings)
            return self._readers.submit(lambda: work(*args), lambda: self.now(work, *args))
        return None

    def close(self) -> None:
        self._notice_fork()
        with self._starting:
            if self._readers:
                self._readers.close()
            self._readers, self._is_prepared = None, False
        super().close()

    def _explain(self, error: Exception) -> str:
        text = mask_urls(str(error).strip().partition("\n")[0])
        if password := self._settings.get("password"):
            text = text.replace(password, "***")
        if isinstance(error, psycopg.errors.DiskFull):
            return f"cannot be written: {text}. Free some disk space, then try again."
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            return (
                f"cannot be used: {text}. Open it once as a role that may create tables, and "
                "grant this role its rights on them."
            )
        if isinstance(error, psycopg.OperationalError):
            advice = "Check the server and the URL, then try again."
            return f"cannot be reached: {text}. {advice}" + f" {_SESSION_MODE}" * bool(self._mark)
        return f"cannot be used: {text}."

    def _execute(self, sql: str | None = None, args: Sequence[Any] = ()) -> psycopg.Cursor[Any]:
        """Send what is waiting, and then `sql`, in one round trip."""
        unsent, self._unsent = self._unsent, Pipeline()
        is_in_transaction = self._is_in_transaction

        def send() -> psycopg.Cursor[Any]:
            self._is_in_transaction = is_in_transaction  # A new connection has had its own.
            return unsent.send(self._link, sql and sql.replace("?", "%s"), args)

        return self._reconnecting(send)

    def query(self, sql: str, *args: Any) -> list[Any]:
        if link := self._readers and self._readers.link:
            return link.execute(sql.replace("?", "%s"), args or None).fetchall()
        cursor = self._execute(sql, args)
        return cursor.fetchall() if cursor.description else []

    def change(self, sql: str, *args: Any) -> int:
        if not self._is_in_transaction:
            self._wake()
        return self._execute(sql, args).rowcount

    def insert(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._wake()
        self.send()
        with self._link.cursor() as cursor:
            cursor.executemany(sql.replace("?", "%s"), rows)

    def soon(self, statement: Statement, **row: Any) -> Reply:
        reply = self._unsent.add(statement, row, self.send)
        if not self._is_in_transaction:
            self.send()
        return reply

    def all_soon(self, statement: Statement, rows: Sequence[Sequence[Any]]) -> None:
        self._unsent.extend(
            statement, [dict(zip(statement.names, row, strict=True)) for row in rows]
        )
        if not self._is_in_transaction:
            self.send()

    def send(self) -> None:
        if self._unsent:
            self._execute()

    @property
    def is_open(self) -> bool:
        return bool(self._connection and not self._connection.closed)

    @contextlib.contextmanager
    def transaction(self, *, synced: bool = False, gives_way: bool = False) -> Iterator[None]:
        self._unsent = Pipeline("BEGIN", *[_GIVE_WAY] * gives_way)
        self._is_in_transaction, self._freed = True, []
        try:
            is_own = self.soon(_OWN_SESSION, mark=self._mark) if self._mark else None
            yield
            self._wake()
            if is_own and not is_own.get():  # Locks mean nothing if a pooler shares it out.
                raise JournalError(f"The journal {self.name} has lost its session. {_SESSION_MODE}")
            self._unsent.add(_COMMIT, {}, self.send)
            self.unlock(*self._freed)
        except BaseException:
            if self.is_open and self._link.info.transaction_status:
                with contextlib.suppress(
                    psycopg.Error
                ):  # Then the connection is lost, to that end.
                    self._link.rollback()
            raise
        finally:
            self._unsent, self._is_in_transaction = Pipeline(), False

    def lock_soon(self, name: str, undo: Undo) -> Reply:
        if name in self._held:
            return Reply(False)
        self._held.add(name)
        undo.callback(self._unlock_quietly, name)
        asked = self.soon(_LOCK, number=self._number(name))

        def hear() -> None:
            reply.found = bool(asked.get())
            (self._held.add if reply.found else self._held.discard)(name)

        reply = Reply(send=hear)
        return reply

    def unlock_after(self, name: str) -> None:
        self._freed.append(name)

    def _unlock_quietly(self, name: str) -> None:
        with contextlib.suppress(psycopg.Error):
            self.unlock(name)

    def try_lock(self, name: str) -> bool:
        if name in self._held:  # The server would grant it to this connection twice.
            return False
        [(won,)] = self.query("SELECT pg_try_advisory_lock(?)", self._number(name))
        if won:
            self._held.add(name)
        return bool(won)

    def is_locked(self, name: str) -> bool:
        look = (
            "SELECT CASE WHEN pg_try_advisory_lock_shared(?) THEN pg_advisory_unlock_shared(?) END"
        )
        number = self._number(name)
        return name in self._held or not self.query(look, number, number)[0][0]

    def unlock(self, *names: str) -> None:
        try:
            for name in names:
                self._unsent.add(_UNLOCK, {"number": self._number(name)}, self.send)
            self.send()
        except psycopg.Error:
            self._held.difference_update(() if self.is_open else names)
            raise
        self._held.difference_update(names)

    def _number(self, name: str) -> int:
        return lock_number(f"{self._schema}/{name}")

    def store(self) -> BaseStore:
        self._wake()
        self.send()
        if self._store is None:
            store = PostgresStore(self._link)
            if self._is_store_behind():  # Even with nothing to do, its setup asks to make a table.
                with self.setting_up():
                    store.setup()
            self._store = store
        return self._store

    def _is_store_behind(self) -> bool:
        if "store_migrations" not in self.tables():
            return True
        [(latest,)] = self.query("SELECT COALESCE(MAX(v), -1) FROM store_migrations")
        return bool(latest < len(PostgresStore.MIGRATIONS) - 1)

    def provide_for_store(self) -> None:
        # An app's own, anywhere on the search path, is left alone and is not hidden.
        [found] = self.query("SELECT to_regclass('store'), to_regclass('store_migrations')")
        if not any(found):
            # A concurrent index would wait for every open transaction, and this table is empty.
            store = PostgresStore(self._link)
            store.MIGRATIONS = [sql.replace(" CONCURRENTLY", "") for sql in store.MIGRATIONS]
            store.setup()
