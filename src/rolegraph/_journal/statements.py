"""Statements about one row, of which PostgreSQL is sent many as one.

Each `:name` in one is a value, and is named after the column whose type it has. A transaction may
put such statements off. It then sends them by kind, in the order in which each kind first came.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

_VALUE = re.compile(r":(\w+)")


@dataclass(frozen=True, eq=False)
class Statement:
    one: str  # For SQLite.
    many: str  # For PostgreSQL, with the rows as JSON. It gives each row's `key` first.
    key: tuple[str, ...] = ()  # With none, nobody asks what came of it.
    is_query: bool = False

    @cached_property
    def names(self) -> list[str]:
        return _VALUE.findall(self.one)

    @cached_property
    def in_order(self) -> str:
        return _VALUE.sub("?", self.one)


class Reply:
    """What comes of a statement. To ask for that is to have it sent."""

    __slots__ = ("_send", "found")

    def __init__(self, found: Any = None, send: Callable[[], None] | None = None) -> None:
        self.found, self._send = found, send

    def get(self) -> Any:
        """Give the row that a query found, or whether a change was made."""
        if self.found is None and self._send:
            self._send()
        self._send = None
        return self.found


def _given(table: str, text: str) -> str:
    names = ", ".join(f"{name} AS _{name}" for name in dict.fromkeys(_VALUE.findall(text)))
    return f"(SELECT {names} FROM json_populate_recordset(NULL::{table}, %s::json)) AS given"


def _statement(one: str, many: str, key: Sequence[str]) -> Statement:
    return Statement(one, many + f" RETURNING {', '.join(key)}" * bool(key), tuple(key))


def _of_given(text: str) -> str:
    return _VALUE.sub(r"_\1", text)


def insert(table: str, columns: str, conflict: str = "", key: Sequence[str] = ()) -> Statement:
    values = re.sub(r"\w+", r":\g<0>", columns)
    into = f"INSERT INTO {table} ({columns})"
    many = f"{into} SELECT {_of_given(values)} FROM {_given(table, values)} {conflict}"
    return _statement(f"{into} VALUES ({values}) {conflict}", many, key)


def update(table: str, changes: str, where: str, key: Sequence[str] = ()) -> Statement:
    given = _given(table, f"{changes} {where}")
    many = f"UPDATE {table} SET {_of_given(changes)} FROM {given} WHERE {_of_given(where)}"
    return _statement(f"UPDATE {table} SET {changes} WHERE {where}", many, key)


def delete(table: str, where: str) -> Statement:
    many = f"DELETE FROM {table} USING {_given(table, where)} WHERE {_of_given(where)}"
    return Statement(f"DELETE FROM {table} WHERE {where}", many)


def select(table: str, columns: str, key: str, *, holds: bool = False) -> Statement:
    """With `holds`, nobody else can change the row until the transaction ends."""
    keys = f"ARRAY(SELECT _{key} FROM {_given(table, f':{key}')})"
    many = f"SELECT {key}, {columns} FROM {table} WHERE {key} = ANY({keys})"
    many += f" ORDER BY {key} FOR UPDATE" * holds
    return Statement(f"SELECT {columns} FROM {table} WHERE {key} = :{key}", many, (key,), True)
