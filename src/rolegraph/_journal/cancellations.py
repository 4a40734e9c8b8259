"""Notice that someone has asked to cancel a run, with one query for all the runs going on here."""

from __future__ import annotations

import asyncio
import contextlib
import time

from rolegraph._journal.database import Database
from rolegraph.errors import JournalError

_POLL = 0.25
_CHUNK = 500


class Cancellations:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._asked: dict[str, bool] = {}  # By the runs that are watched.
        self._next = 0.0

    async def wait_for(self, run: str) -> None:
        self._asked[run] = False
        try:
            while not self._asked.get(run):
                await asyncio.sleep(_POLL)
                if (now := time.monotonic()) >= self._next:
                    self._next = now + _POLL / 2
                    with contextlib.suppress(JournalError):  # A run's next commit will report it.
                        for found in await self._db.do(self._look, list(self._asked)):
                            if found in self._asked:
                                self._asked[found] = True
        finally:
            self._asked.pop(run, None)

    def _look(self, runs: list[str]) -> list[str]:
        found = []
        for start in range(0, len(runs), _CHUNK):
            some = runs[start : start + _CHUNK]
            marks = ", ".join("?" * len(some))
            sql = f"SELECT id FROM rolegraph_runs WHERE cancel = 1 AND id IN ({marks})"
            found += [id for (id,) in self._db.query(sql, *some)]
        return found
