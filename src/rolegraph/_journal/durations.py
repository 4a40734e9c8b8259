"""How long an agent's tools usually take: as its latest runs recorded, and as seen since."""

from __future__ import annotations

import contextlib
import json

from rolegraph._journal import runs
from rolegraph._journal.database import Database

_LATEST = """
    SELECT body FROM rolegraph_records WHERE kind = 'call' AND length(body) < 50000 AND run = ?
    ORDER BY seq DESC LIMIT ?"""
_RUNS, _CALLS = 10, 2000
_MEMORY = 100  # Calls of one tool, after which the older ones fade.


class Durations:
    def __init__(self, db: Database, agent: str) -> None:
        self._db, self._agent = db, agent
        self._means: dict[str, float] = {}
        self._counts: dict[str, int] = {}
        self._is_read = not db.durable  # All that a journal in memory has was seen here.

    def see(self, tool: str, seconds: float) -> None:
        count, mean = self._counts.get(tool, 0), self._means.get(tool, 0.0)
        if count < _MEMORY:
            count = self._counts[tool] = count + 1
        self._means[tool] = mean + (seconds - mean) / count

    async def typical(self) -> dict[str, float]:
        if not self._is_read:
            self._is_read = True
            for (text,) in reversed(await self._db.do(self._latest)):
                with contextlib.suppress(ValueError, LookupError, TypeError):  # It is only a hint.
                    body = json.loads(text)
                    if body.get("made", True):
                        self.see(body["tool"], body["seconds"])
        return dict(self._means)

    def _latest(self) -> list[tuple[str]]:
        found: list[tuple[str]] = []
        for row in runs.page(self._db, runs.Listing(self._agent, newest_first=True), None, _RUNS):
            found += self._db.query(_LATEST, row.id, _CALLS - len(found))
        return found
