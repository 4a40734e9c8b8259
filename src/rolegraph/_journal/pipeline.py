"""The statements that wait to go to PostgreSQL, all in one round trip."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import orjson
import psycopg
from psycopg.rows import tuple_row

from rolegraph._journal.statements import Reply, Statement

_UNASKED = Reply()


class Pipeline:
    def __init__(self, *first: str) -> None:
        self._first = first
        self._rows: dict[Statement, list[dict[str, Any]]] = {}
        self._replies: dict[Statement, list[Reply]] = {}

    def __bool__(self) -> bool:
        return bool(self._first or self._rows)

    def add(self, statement: Statement, row: dict[str, Any], send: Callable[[], None]) -> Reply:
        self._rows.setdefault(statement, []).append(row)
        if not statement.key:
            return _UNASKED
        self._replies.setdefault(statement, []).append(reply := Reply(send=send))
        return reply

    def extend(self, statement: Statement, rows: list[dict[str, Any]]) -> None:
        """Add rows of which nobody will ask what came of them."""
        self._rows.setdefault(statement, []).extend(rows)

    def send(
        self, link: psycopg.Connection[Any], last: str | None, args: Sequence[Any]
    ) -> psycopg.Cursor[Any]:
        """Give the cursor of the `last` statement."""
        cursor, cursors = link.cursor(row_factory=tuple_row), {}
        is_several = len(self._first) + len(self._rows) + bool(last) > 1
        with link.pipeline() if is_several else contextlib.nullcontext():
            for sql in self._first:
                link.execute(sql)
            for statement, rows in self._rows.items():
                its = cursors[statement] = link.cursor(row_factory=tuple_row)
                # A plan that was kept from when the table was small would read it whole.
                given = [orjson.dumps(rows).decode()] if rows[0] else None
                its.execute(statement.many, given, prepare=False)
            if last:
                cursor.execute(last, args or None)
        for statement in self._replies:
            self._hand_out(statement, cursors[statement].fetchall())
        return cursor

    def _hand_out(self, statement: Statement, rows: list[tuple[Any, ...]]) -> None:
        """Of several changes with one key, only the first was made."""
        size = len(statement.key)
        found = {row[:size]: row[size:] or True for row in rows}
        take = found.get if statement.is_query else found.pop
        for row, reply in zip(self._rows[statement], self._replies[statement], strict=True):
            reply.found = take(tuple(row[name] for name in statement.key), ())
