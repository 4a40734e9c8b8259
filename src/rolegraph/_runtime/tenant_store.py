"""A tenant's part of a store. Its tools see their own namespaces, and nobody else's items."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable
from typing import Any

from langgraph.store.base import (
    BaseStore,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    Result,
    SearchOp,
)

from rolegraph._base.codec import digest
from rolegraph._journal.store import Store
from rolegraph._state.run_keys import tenant_of

_ROOT = re.compile("tenant-[0-9a-f]{32}")


def store_of(run: str, store: BaseStore, *, may_be_forgotten: bool) -> BaseStore:
    """Give the store as a run's functions get it. With no tenant, a caller's own stays as it is."""
    is_ours = isinstance(store, Store)
    if isinstance(store, Store) and may_be_forgotten:
        store = store.noting_writes_of(run)
    if (tenant := tenant_of(run)) is not None:
        return TenantStore(store, tenant)
    return _WithoutTenants(store) if is_ours else store


class _WithoutTenants(BaseStore):
    """A search from the root would reach the tenants' items too."""

    def __init__(self, store: BaseStore) -> None:
        self._store = store

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        given = list(ops)
        return [*map(_sifted, given, self._store.batch([*map(_unpaged, given)]))]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        given = list(ops)
        return [*map(_sifted, given, await self._store.abatch([*map(_unpaged, given)]))]


def _unpaged(op: Op) -> Op:
    is_open = isinstance(op, SearchOp) and "tenant-".startswith(".".join(op.namespace_prefix))
    if isinstance(op, SearchOp | ListNamespacesOp) and (
        is_open or isinstance(op, ListNamespacesOp)
    ):
        return op._replace(limit=2**31 - 1, offset=0)
    return op


def _sifted(op: Op, found: Any) -> Any:
    if not isinstance(op, SearchOp | ListNamespacesOp) or _unpaged(op) is op:
        return found
    own = [it for it in found if not _ROOT.fullmatch(getattr(it, "namespace", it)[0])]
    return own[op.offset : op.offset + op.limit]


class TenantStore(BaseStore):
    def __init__(self, store: BaseStore, tenant: str) -> None:
        # Of one length, since a store may compare prefixes as text.
        self._store, self._root = store, (f"tenant-{digest(tenant)}",)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [_unrooted(found) for found in self._store.batch([*map(self._rooted, ops)])]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return [_unrooted(found) for found in await self._store.abatch([*map(self._rooted, ops)])]

    def _rooted(self, op: Op) -> Op:
        root = self._root
        if isinstance(op, SearchOp):
            return op._replace(namespace_prefix=root + op.namespace_prefix)
        if not isinstance(op, ListNamespacesOp):
            return op._replace(namespace=root + op.namespace)
        conditions = [
            MatchCondition(kind, root + path if kind == "prefix" else path)
            for kind, path in (("prefix", ()), *(op.match_conditions or ()))
        ]
        depth = None if op.max_depth is None else op.max_depth + 1
        return op._replace(match_conditions=tuple(conditions), max_depth=depth)


def _unrooted(found: Any) -> Any:
    if isinstance(found, list):
        return [_unrooted(part) for part in found]
    if isinstance(found, Item):
        found = copy.copy(found)
        found.namespace = found.namespace[1:]
    return found[1:] if isinstance(found, tuple) else found
