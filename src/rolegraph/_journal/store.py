"""LangGraph's own store, on the journal's connection. A second one would meet SQLite's locks."""

from __future__ import annotations

from collections.abc import Iterable

from langgraph.store.base import BaseStore, Op, PutOp, Result

from rolegraph._base.codec import encode
from rolegraph._journal import runs
from rolegraph._journal.database import Database


class Store(BaseStore):
    def __init__(self, db: Database, run: str | None = None) -> None:
        self._db, self._run = db, run

    def noting_writes_of(self, run: str) -> Store:
        return Store(self._db, run)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._db.now(self._batch, list(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._db.do(self._batch, list(ops))

    def _batch(self, ops: list[Op]) -> list[Result]:
        puts = [op for op in ops if isinstance(op, PutOp) and op.value is not None]
        if self._run and puts:
            items = (encode([*op.namespace, op.key]) for op in puts)
            runs.note_items(self._db, self._run, "store", items)
        return self._db.store().batch(ops)
