"""What a journal tells those who move its runs on: what is due, the events, and what is stuck."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from rolegraph._journal import runs, versions, waits
from rolegraph._journal.database import Database
from rolegraph._journal.waits import Due, Event, Taker

T = TypeVar("T")


class Schedule:
    def __init__(self, db: Database) -> None:
        self._db = db

    def now(self) -> float:
        return self._db.time()

    def skip(self, seconds: float) -> None:
        """Let time pass for this journal alone, as a scenario does."""
        self._db.skipped += seconds

    async def _at_once(self, work: Callable[..., T], *args: Any) -> T:
        def transact() -> T:
            with self._db.transaction(synced=True):
                return work(self._db, *args)

        return await self._db.do(transact)

    async def signal(self, name: str, data: Any, id: str, tenant: str | None) -> bool:
        return await self._at_once(waits.signal, name, data, id, tenant)

    async def prune_events(self, before: float) -> int:
        return await self._at_once(waits.erase_events, "at < ?", before)

    async def first_event(
        self, names: list[str], tenant: str | None, taken: Collection[int]
    ) -> Event | None:
        return await self._db.read(waits.first_event, self._db, names, tenant, taken)

    async def is_due(self, run: str) -> bool:
        return await self._db.read(waits.is_due, self._db, run)

    async def due(self, taker: Taker, limit: int) -> list[Due]:
        return await self._db.read(waits.due, self._db, taker, limit)

    async def running(self, taker: Taker) -> list[Due]:
        return await self._db.read(waits.running, self._db, taker)

    async def stuck(self, taker: Taker) -> list[Due]:
        return await self._db.read(waits.stuck, self._db, taker)

    async def set_trouble(self, run: str, stuck: str | None, deaths: int) -> None:
        """Either lasts until the run is next stored."""
        await self._db.do(runs.set_trouble, self._db, run, stuck, deaths)

    async def versions_in_use(self, taker: Taker) -> list[str]:
        db = self._db
        return await db.read(lambda: versions.in_use(db, taker.agent, supervised=taker.supervised))

    async def report(self, version: str, stuck: str | None, unserved_since: float) -> None:
        await self._db.do(versions.report, self._db, version, stuck, unserved_since)
