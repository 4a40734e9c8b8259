"""Read a run's records as other processes store them."""

from __future__ import annotations

from rolegraph._journal import records
from rolegraph._journal.database import Database
from rolegraph._state.records import Record

_SINCE = "SELECT seq, visit FROM rolegraph_records WHERE run = ? AND visit >= ? ORDER BY seq"


class Follower:
    def __init__(self, db: Database, run: str) -> None:
        self._db, self._run = db, run
        self._visit = 0
        self._seen: set[int] = set()  # Workers commit side by side, so not in the order of `seq`.

    def _unseen(self) -> list[int]:
        rows = self._db.query(_SINCE, self._run, self._visit)
        fresh = [seq for seq, _ in rows if seq not in self._seen]
        self._visit = max((visit for _, visit in rows), default=self._visit)
        self._seen = {seq for seq, _ in rows}
        return fresh

    async def skip(self) -> None:
        """Pass over all that has happened so far."""
        await self._db.do(self._unseen)

    async def fresh(self) -> list[Record]:
        db, run = self._db, self._run
        return await db.do(
            lambda: [r for n in self._unseen() for r in records.select(db, run, "AND seq = ?", n)]
        )
