"""The server's tokens. Only their hashes are kept: a token is random, so no slow hash is needed."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from rolegraph._base.codec import decode, encode
from rolegraph._journal.database import Database
from rolegraph._state.run_keys import require_name, require_tenant


@dataclass(frozen=True)
class Person:
    """Someone who calls the server, as an `identify` function gives them.

    Their `name` is recorded with their answers, and their `groups` decide which requests they may
    answer. They see only the runs of their `tenant` or, if they have none, the runs with no tenant.
    Raises `RunError` if a name is not valid.
    """

    name: str
    groups: Sequence[str] = ()
    tenant: str | None = None

    def __post_init__(self) -> None:
        groups = (self.groups,) if isinstance(self.groups, str) else tuple(self.groups)
        object.__setattr__(self, "groups", groups)
        require_name("A person's name", self.name)
        require_tenant(self.tenant)
        for group in groups:
            require_name("A group", group)


@dataclass(frozen=True)
class Token:
    id: str
    holder: Person
    is_link: bool  # It is in a link that has yet to sign its holder in.
    made: float


def _new() -> str:
    return f"rg_{secrets.token_urlsafe(32)}"


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def _change(self, sql: str, *args: object) -> bool:
        def change() -> bool:
            with self._db.transaction(synced=True):
                return bool(self._db.change(sql, *args))

        return await self._db.do(change)

    async def issue(self, holder: Person, *, is_link: bool = False) -> str:
        row = secrets.token_hex(4), _hash(token := _new())
        who = encode([holder.name, list(holder.groups), holder.tenant])
        sql = "INSERT INTO rolegraph_tokens VALUES (?, ?, ?, ?, ?)"
        await self._change(sql, *row, who, int(is_link), self._db.time())
        return token

    async def _read(self, where: str, *args: str) -> list[Token]:
        sql = f"SELECT id, holder, is_link, made FROM rolegraph_tokens {where} ORDER BY made"
        rows = await self._db.read(self._db.query, sql, *args)
        return [Token(id, Person(*decode(who)), bool(link), made) for id, who, link, made in rows]

    async def all(self) -> list[Token]:
        return await self._read("")

    async def find(self, token: str) -> Token | None:
        return next(iter(await self._read("WHERE hash = ?", _hash(token))), None)

    async def sign_in(self, token: str) -> str | None:
        """Give the token for a browser to keep. A link's is changed, since links get passed on."""
        if not (found := await self.find(token)) or not found.is_link:
            return token if found else None
        sql = "UPDATE rolegraph_tokens SET hash = ?, is_link = 0 WHERE hash = ?"
        kept = _new()
        return kept if await self._change(sql, _hash(kept), _hash(token)) else None

    async def revoke(self, id: str) -> bool:
        return await self._change("DELETE FROM rolegraph_tokens WHERE id = ?", id)
