"""Store a growing list once for a thread, however many of its records hold it.

Each item is a row, named by a digest of itself and of all before it. A record has None in the
list's place, and under `linked` the path to that place with the last item's name. This is part of
the journal's format.
"""

from __future__ import annotations

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from rolegraph._base.codec import decode, encode
from rolegraph._journal.database import Database

_SHORTEST = 3  # Items. Below that, a reference saves too little.
# By the kind of record: the lists that a conversation makes long, or the mappings that hold them.
_PLACES = {
    "start": [["kept"], ["recalled"]],
    "call": [["prompt"]],
    "node": [["value"]],
    "function": [["value"]],
    "end": [["frame", "state"], ["frame", "kept"]],
}
_CHAIN = """
    WITH RECURSIVE chain (earlier, item, depth) AS (
        SELECT earlier, item, 0 FROM rolegraph_links WHERE thread = ? AND name = ?
        UNION ALL SELECT link.earlier, link.item, depth + 1 FROM chain
        JOIN rolegraph_links AS link ON link.thread = ? AND link.name = chain.earlier)
    SELECT earlier, item FROM chain ORDER BY depth DESC"""


def shorten(db: Database, thread: str, kind: str, body: dict[str, Any]) -> None:
    """Move a record's long lists out of its body."""
    places = []
    for *way, last in _PLACES.get(kind, ()):
        holder = body
        for key in way:
            inner = holder[key]
            holder[key] = holder = dict(inner if isinstance(inner, dict) else vars(inner))
        if isinstance(holder.get(last), dict):
            way, holder[last] = [*way, last], dict(holder[last])
            holder, keys = holder[last], list(holder[last])
        else:
            keys = [last]
        for key in keys:
            if isinstance(items := holder.get(key), list) and len(items) >= _SHORTEST:
                places.append([[*way, key], _put(db, thread, items)])
                holder[key] = None
    if places:
        body["linked"] = {"thread": thread, "places": places}


def _links(items: list[Any]) -> Iterator[tuple[str, str | None, str]]:
    earlier = None
    for text in map(encode, items):
        name = sha256(f"{earlier}{text}".encode()).hexdigest()[:32]
        yield name, earlier, text
        earlier = name


def _put(db: Database, thread: str, items: list[Any]) -> str:
    links = list(_links(items))
    sql = "INSERT INTO rolegraph_links VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
    for link in reversed(links):
        if not db.change(sql, thread, *link):
            break  # So all before it are there too.
    return links[-1][0]


def restore(db: Database, body: dict[str, Any]) -> None:
    """Put the lists back. Raises `LookupError` if part of one is missing."""
    linked = body.pop("linked")
    for (*way, last), name in linked["places"]:
        chain = db.query(_CHAIN, linked["thread"], name, linked["thread"])
        if chain[0][0] is not None:
            raise LookupError(name)
        holder = body
        for key in way:
            holder = holder[key]
        holder[last] = [decode(item) for _, item in chain]
