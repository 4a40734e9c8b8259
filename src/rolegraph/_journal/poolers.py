"""Find out whether a pooler gives one session to several clients, where locks would mean nothing.

No pooler tells an ordinary client its mode. But one that shares sessions usually hands out first
the one that was used last. If it does not, the check in each commit is what finds it out.
"""

from __future__ import annotations

import contextlib
import threading
from typing import Any

import psycopg

_PATIENCE = 2.0  # Seconds. In session mode, a pool that is full keeps a further client waiting.


def shares_sessions(settings: dict[str, Any], process: int) -> bool:
    """Whether a second client gets the server's process that the first still has."""
    found: list[tuple[int]] = []

    def look() -> None:
        with (
            contextlib.suppress(psycopg.Error),
            psycopg.connect(**settings, autocommit=True) as other,
        ):
            found.extend(other.execute("SELECT pg_backend_pid()"))

    looking = threading.Thread(target=look, name="rolegraph-pooler", daemon=True)
    looking.start()
    looking.join(_PATIENCE)
    return (process,) in found
