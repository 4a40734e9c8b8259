"""Choose the host that a caller's `temporal` means. Each is imported only when it is needed."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from rolegraph._graph.graph import Graph
from rolegraph._hosts.cancelling import cancel
from rolegraph._hosts.host import Home
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._journal import Journal, Lease
from rolegraph.run import Run

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore


def lifecycle_of(
    graph: Graph,
    journal: Journal,
    temporal: str | None,
    store: BaseStore | None = None,
    *,
    pins: bool = False,
) -> Lifecycle:
    store = journal.store() if store is None else store
    if temporal is None:
        from rolegraph._hosts.local import LocalHost

        return Lifecycle(graph, journal, LocalHost(graph, journal, store), pins=pins)
    from rolegraph._hosts.temporal.client import TemporalHost

    return Lifecycle(graph, journal, TemporalHost(graph, journal, store, temporal), pins=pins)


async def cancel_run(journal: Journal, run: str, temporal: str | None) -> Run:
    seize: Callable[[str], AbstractAsyncContextManager[Lease]] = journal.own
    if temporal is not None:
        from rolegraph._hosts.temporal.connection import Server

        seize = Server(temporal, journal).seize
    return (await cancel(journal, run, Home(temporal=temporal), seize)).to_run()
