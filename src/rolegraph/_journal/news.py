"""What has happened to runs since it was last counted in the figures, or last told to others.

A run's row has, for each of the two, how many of its pauses and endings are new, and how many of
its records have been dealt with. Both are set with its status, so they cost a run nothing.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from types import EllipsisType

from rolegraph._journal import records, runs
from rolegraph._journal.database import Database
from rolegraph._state.history import RunHistory
from rolegraph._state.run_keys import tenant_of
from rolegraph._state.tallies import Tallies, tallies_of
from rolegraph.errors import JournalError

_BATCH = 10  # Runs to a transaction. Other work on the journal waits meanwhile.
_ADD = (
    "INSERT INTO rolegraph_tallies VALUES (?, ?, ?, ?, ?) ON CONFLICT (tenant, agent, day, name) "
    "DO UPDATE SET total = rolegraph_tallies.total + excluded.total"
)


@dataclass(frozen=True)
class Tally:
    agent: str
    day: int
    name: list[str]
    total: float


@dataclass(frozen=True)
class Untold:
    run: str
    updated: float
    changes: int
    told: int


class News:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def count(self, most: float) -> bool:
        """Add some runs to the figures. True: none is left."""
        while most > 0:
            if await self._db.do(self._count_some) < _BATCH:
                return True
            most -= _BATCH
        return False

    def _count_some(self) -> int:
        db, sql = self._db, "SELECT id FROM rolegraph_runs WHERE uncounted > 0 ORDER BY updated, id"
        if not (some := sorted(run for (run,) in db.query(f"{sql} LIMIT {_BATCH}"))):
            return 0
        totals: dict[tuple[str, str, int, str], float] = defaultdict(float)
        with db.transaction():
            for run in some:
                agent, tallies = self._take(run)
                for key, amount in tallies.items():
                    totals[tenant_of(run) or "", agent, *key] += amount
            db.insert(_ADD, [(*key, amount) for key, amount in sorted(totals.items())])
        return len(some)

    def _take(self, run: str) -> tuple[str, Tallies]:
        db, tallies = self._db, Tallies()
        sql = f"SELECT counted FROM rolegraph_runs WHERE id = ? AND uncounted > 0{db.for_update}"
        if not (found := db.query(sql, run)) or not (row := runs.get(db, run)):
            return "", tallies
        counted = found[0][0]
        try:
            if row.stored_status != "running":  # Else it is news again when it stops.
                history = RunHistory(row, records.select(db, run))
                tallies, counted = tallies_of(history, counted), len(history.records)
        except (JournalError, ValueError):  # A damaged run is reported when it is read.
            pass
        db.change("UPDATE rolegraph_runs SET uncounted = 0, counted = ? WHERE id = ?", counted, run)
        return row.agent, tallies

    async def tallies(self, tenant: str | EllipsisType | None, since: int | None) -> list[Tally]:
        """Give them for each day from `since` or, without that, for all time as the day 0."""
        day, where, args = "0" if since is None else "day", "day >= ?", list[object]([since or 0])
        if not isinstance(tenant, EllipsisType):
            where, args = f"{where} AND tenant = ?", [*args, tenant or ""]
        sql = f"SELECT agent, {day}, name, SUM(total) FROM rolegraph_tallies WHERE {where} "
        rows = await self._db.read(
            self._db.query, f"{sql} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3", *args
        )
        return [Tally(agent, day, json.loads(name), total) for agent, day, name, total in rows]

    async def unfinished(self, tenant: str | EllipsisType | None) -> list[tuple[str, str, int]]:
        """Count the runs of each agent that are queued, running and waiting."""
        where, args = runs.conditions(runs.Listing(tenant=tenant))
        sql = f"SELECT agent, status, COUNT(*) FROM rolegraph_runs WHERE {runs.UNFINISHED}{where}"
        return await self._db.read(self._db.query, f"{sql} GROUP BY 1, 2 ORDER BY 1, 2", *args)

    async def untold(self, agent: str, after: Untold | None, size: int) -> list[Untold]:
        sql = (
            "SELECT id, updated, untold, told FROM rolegraph_runs WHERE untold > 0 AND agent = ? "
            f"AND (updated, id) > (?, ?) ORDER BY updated, id LIMIT {size:d}"
        )
        place = (after.updated, after.run) if after else (0.0, "")
        return [Untold(*row) for row in await self._db.read(self._db.query, sql, agent, *place)]

    async def tell(self, it: Untold, told: int) -> None:
        sql = "UPDATE rolegraph_runs SET untold = untold - ?, told = ? WHERE id = ? AND told = ?"
        await self._db.do(
            self._db.change, f"{sql} AND untold >= ?", it.changes, told, it.run, it.told, it.changes
        )

    async def begin_telling(self, agents: Collection[str]) -> None:
        """The first time, pass over all that has ended already."""
        db = self._db

        def begin() -> None:
            with db.transaction():
                for agent in agents:
                    sql = "INSERT INTO rolegraph_constants VALUES (?, '') ON CONFLICT DO NOTHING"
                    if db.change(sql, f"telling of {agent}"):
                        sql = "UPDATE rolegraph_runs SET untold = 0 WHERE untold > 0 AND agent = ?"
                        db.change(f"{sql} AND NOT {runs.UNFINISHED}", agent)

        await db.do(begin)
