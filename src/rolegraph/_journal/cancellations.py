"""Notice that someone has asked to cancel a run, with one query for all the runs going on here."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

from rolegraph._base.concurrency import shielded
from rolegraph._journal import runs
from rolegraph._journal.database import Database
from rolegraph.errors import JournalError

_POLL = 0.25


class Cancellations:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._watched: dict[object, str] = {}
        self._asked: set[str] = set()  # As of the latest look.
        self._next = 0.0

    @contextlib.asynccontextmanager
    async def calling(self, run: str, stop: Callable[[], object]) -> AsyncIterator[None]:
        """Call `stop` if the run is asked to cancel before the block is left."""
        watcher = asyncio.create_task(self._watch(run, stop))
        self._watched[watcher] = run
        try:
            yield
        finally:
            del self._watched[watcher]
            watcher.cancel()
            await shielded(asyncio.gather(watcher, return_exceptions=True))

    async def _watch(self, run: str, stop: Callable[[], object]) -> None:
        asked: set[str] = set()
        while run not in asked:
            await asyncio.sleep(_POLL)
            asked = await self._look()
        stop()

    async def _look(self) -> set[str]:
        if (now := time.monotonic()) >= self._next:
            self._next, watched = now + _POLL / 2, list(self._watched.values())
            with contextlib.suppress(JournalError):  # A run's next commit will report it.
                self._asked = set(await self._db.read(runs.cancels_asked, self._db, watched))
        return self._asked
