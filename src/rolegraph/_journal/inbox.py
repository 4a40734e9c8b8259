"""The runs that need a person, the longest waiting first, and marking an escalation handled."""

from __future__ import annotations

from collections.abc import Collection

from rolegraph._journal import records, runs
from rolegraph._journal.database import Database
from rolegraph._journal.large_results import Results
from rolegraph._journal.runs import Listing
from rolegraph._state.records import EndRecord, HandledRecord
from rolegraph.errors import RunError


class Inbox:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def page(
        self, whose: Listing, groups: Collection[str], skip: int, size: int
    ) -> tuple[list[str], int]:
        """Give some runs for anyone or for these groups, and how many there are in all."""
        common, args = runs.conditions(whose)
        args += [f"%{runs.group_key(group)}%" for group in (None, *groups)]
        mine = " OR ".join(["needs LIKE ?"] * (1 + len(groups)))
        rows = f"FROM {self._db.by_index('rolegraph_runs', 'rolegraph_inbox')} "
        rows += f"WHERE needs IS NOT NULL{common} AND ({mine})"

        def read() -> tuple[list[str], int]:
            sql = f"SELECT id {rows} ORDER BY needed, id LIMIT {size:d} OFFSET {skip:d}"
            [(count,)] = self._db.query(f"SELECT COUNT(*) {rows}", *args)
            return [run for (run,) in self._db.query(sql, *args)], count

        return await self._db.read(read)

    async def handled(self, run: str) -> HandledRecord | None:
        """Give the note on its latest ending."""
        return await self._db.read(self._handled, run)

    def _handled(self, run: str) -> HandledRecord | None:
        found = records.select(self._db, run, "AND kind IN ('end', 'handled')")[-1:]
        return next((it for it in found if isinstance(it, HandledRecord)), None)

    async def handle(self, run: str, by: str, note: str) -> None:
        db = self._db

        def mark() -> None:
            with db.transaction(synced=True):
                row = runs.fence(db, run) and runs.get(db, run)
                if not row or row.status != "escalated":
                    raise RunError(f"Run {run} has not escalated, so there is nothing to handle.")
                if earlier := self._handled(run):
                    raise RunError(f"Run {run} was handled already, by {earlier.by}.")
                visit = records.read(db, run, EndRecord)[-1].visit
                record = HandledRecord(visit=visit, at=db.time(), by=by, note=note)
                records.append(db, run, [record], Results(), None)
                sql = "UPDATE rolegraph_runs SET needs = ? WHERE id = ?"
                db.change(sql, runs.needs_of(row.pending), run)

        await db.do(mark)
