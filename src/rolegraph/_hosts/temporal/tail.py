"""The events of a run on Temporal, read from its records as the workers store them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rolegraph import events
from rolegraph._base.codec import decode
from rolegraph._journal import Journal
from rolegraph.run import Failure

_SINCE = "FROM rolegraph_records WHERE run = ? AND visit >= ? ORDER BY seq"


class Tail:
    def __init__(
        self, journal: Journal, run: str, emit: Callable[[events.Event], None] | None
    ) -> None:
        self._db, self._run, self._emit = journal.db, run, emit
        self._visit = 0
        self._seen: set[int] = set()  # Workers commit side by side, so not in the order of `seq`.
        self._begun: set[tuple[str, int]] = set()

    def _unseen(self) -> list[int]:
        rows = self._db.query(f"SELECT seq, visit {_SINCE}", self._run, self._visit)
        fresh = [seq for seq, _ in rows if seq not in self._seen]
        self._visit = max((visit for _, visit in rows), default=self._visit)
        self._seen = {seq for seq, _ in rows}
        return fresh

    async def skip(self) -> None:
        """Pass over all that has happened so far."""
        if self._emit:
            await self._db.do(self._unseen)

    async def tell(self) -> None:
        if self._emit is None:
            return
        sql = "SELECT kind, body FROM rolegraph_records WHERE seq = ?"
        rows = await self._db.do(
            lambda: [r for n in self._unseen() for r in self._db.query(sql, n)]
        )
        for kind, body in rows:
            for event in self._events(kind, decode(body)):
                self._emit(event)

    def _events(self, kind: str, body: dict[str, Any]) -> list[events.Event]:
        where = self._run, body.get("within", "")
        if kind == "node":
            failures = [Failure(**failure) for failure in body["failures"]]
            return [
                events.NodeFinished(*where, body["node"], body["role"], body["value"], failures)
            ]
        if kind == "decision":
            said = {key: body[key] for key in ("node", "kind", "to", "reason", "when")}
            return [events.Decision(*where, **said)]
        if kind not in ("intent", "call") or not body.get("made", True):
            return []
        who = *where, body["step"], body.get("item"), body["tool"], body["args"], body["attempt"]
        name = body["call"], body["attempt"]
        told: list[events.Event] = [] if name in self._begun else [events.StepStarted(*who)]
        if kind == "intent":
            self._begun.add(name)
            return told
        self._begun.discard(name)
        end = body["value"], body.get("kind"), body.get("message", ""), body["seconds"]
        return [*told, events.StepFinished(*who, *end)]
