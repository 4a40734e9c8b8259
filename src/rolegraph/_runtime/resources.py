"""What a run holds open in this process, from visit to visit, and must close when it stops."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import ensure_config
from langgraph.runtime import Runtime, get_runtime
from langgraph.store.base import BaseStore

from rolegraph._base.concurrency import shielded
from rolegraph._graph.tools.mcp import Connections
from rolegraph._runtime.telemetry import Watch
from rolegraph._state.records import Outcome


@dataclass
class RunResources:
    store: BaseStore
    watch: Watch
    connections: Connections = field(default_factory=Connections)
    # Reads that began while their plan was being written, by signature, until an executor adopts
    # them. Each gives its outcome, its start and its end. One that is lost is simply made again.
    early: dict[str, asyncio.Task[tuple[Outcome, float, float]]] = field(default_factory=dict)
    was_lent: bool = False  # A function has been given the store.

    def supply(self, what: str) -> Any:
        """Give what the engine puts into a parameter that no plan fills."""
        self.was_lent |= what in ("store", "runtime")
        if what == "runtime":
            runtime: Runtime[Any] = get_runtime()
            return runtime.override(store=self.store)
        if what == "config":
            return ensure_config()
        return {"store": self.store, "connections": self.connections}[what]

    async def drop_early_reads(self) -> None:
        tasks, self.early = list(self.early.values()), {}
        for task in tasks:
            task.cancel()
        if tasks:
            await shielded(asyncio.gather(*tasks, return_exceptions=True))

    async def close(self, status: str | None = None, reason: str | None = None) -> None:
        await self.drop_early_reads()
        await self.connections.close()
        self.watch.end(status, reason)
