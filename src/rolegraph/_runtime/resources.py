"""What a run holds open in this process, from visit to visit, and must close when it stops."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import ensure_config
from langgraph.runtime import Runtime, get_runtime
from langgraph.store.base import BaseStore

from rolegraph._graph.tools.mcp import Connections
from rolegraph._runtime.early import EarlyReads
from rolegraph._runtime.telemetry import Watch
from rolegraph.events import Event


@dataclass
class RunResources:
    store: BaseStore
    watch: Watch
    early: EarlyReads = field(default_factory=EarlyReads)
    connections: Connections = field(default_factory=Connections)

    @classmethod
    def of(
        cls, run: str, agent: str, store: BaseStore, emit: Callable[[Event], None] | None
    ) -> RunResources:
        return cls(store, Watch(run, agent, emit))

    def supply(self, what: str) -> Any:
        """Give what the engine puts into a parameter that no plan fills."""
        if what == "runtime":
            runtime: Runtime[Any] = get_runtime()
            return runtime.override(store=self.store)
        if what == "config":
            return ensure_config()
        return {"store": self.store, "connections": self.connections}[what]

    async def close(self, status: str | None = None, reason: str | None = None) -> None:
        await self.early.drop()
        await self.connections.close()
        self.watch.end(status, reason)
