"""A few more connections to PostgreSQL, so that reads need not queue behind commits.

They hold no lock and change nothing. So if one fails, its read is made on the main connection.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

T = TypeVar("T")

MOST = 4
_REST = 60.0  # Seconds without them, after the server has had no connection to spare.

_inherited: list[Readers] = []  # Closing one would end the parent's sessions.


def _prepare(link: psycopg.Connection[Any]) -> None:
    link.execute("SET default_transaction_read_only = on; SET lock_timeout = '30s'")


def _close(pool: ConnectionPool[Any], process: int) -> None:
    if process == os.getpid():
        pool.close()


class Readers:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._pool = ConnectionPool(
            kwargs=settings | {"autocommit": True},
            configure=_prepare,
            min_size=0,
            max_size=MOST,
            timeout=1,
            max_idle=_REST,
            reconnect_timeout=1,
            num_workers=1,
            open=True,
        )
        self._close = weakref.finalize(self, _close, self._pool, os.getpid())
        self._threads = ThreadPoolExecutor(MOST, "rolegraph-reader")
        self._own = threading.local()
        self._rests_until = 0.0

    @property
    def link(self) -> psycopg.Connection[Any] | None:
        """The connection on which this thread is reading, if it is."""
        return getattr(self._own, "link", None)

    def submit(self, read: Callable[[], T], otherwise: Callable[[], T]) -> Future[T]:
        def attempt() -> T:
            try:
                if time.monotonic() >= self._rests_until:
                    with self._pool.connection() as self._own.link:
                        return read()
            except PoolTimeout:
                self._rests_until = time.monotonic() + _REST
            except psycopg.Error:
                pass
            finally:
                self._own.link = None
            return otherwise()

        return self._threads.submit(attempt)

    def close(self) -> None:
        self._threads.shutdown()
        self._close()

    def disown(self) -> None:
        _inherited.append(self)
