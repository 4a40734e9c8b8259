"""LangGraph's own store, on the journal's connection. A second one would meet SQLite's locks."""

from __future__ import annotations

from collections.abc import Iterable

from langgraph.store.base import BaseStore, Op, Result

from rolegraph._journal.database import Database


class Store(BaseStore):
    def __init__(self, db: Database) -> None:
        self._db = db

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._db.now(lambda: self._db.store().batch(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._db.do(lambda: self._db.store().batch(ops))
