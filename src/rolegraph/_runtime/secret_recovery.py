"""Get back the secrets that reads gave to an earlier process, by making those reads again."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from rolegraph._base.secrets import markers
from rolegraph._engine.world import DEFAULT_TIMEOUT
from rolegraph._graph.graph import Graph
from rolegraph._journal import Lease
from rolegraph._runtime.invoker import Invoker
from rolegraph._state.records import CallRecord, SecretRecord


@dataclass(frozen=True)
class Secrets:
    lease: Lease
    graph: Graph
    invoker: Invoker
    may_be_lost: bool

    async def recover(self, args: dict[str, Any]) -> None:
        for marker in markers(args) if self.may_be_lost else ():
            if marker not in self.invoker.vault:
                await self._read_again(marker)

    async def comparable(self, args: dict[str, Any], key: str) -> Any:
        """Give arguments as another run would have them: a run's own markers are its alone."""
        await self.recover(args)
        return self.invoker.vault.resalted(args, key)

    async def _read_again(self, marker: str) -> None:
        for record in await self.lease.records():
            if not isinstance(record, CallRecord) or record.effect != "read" or record.model:
                continue
            # A sub-agent's record does not say which graph it is, so its tool must be the only one.
            family = self.graph.family() if record.visit.scope else [self.graph]
            tools = {id(t.function.source): t for g in family if (t := g.tools.get(record.tool))}
            tool = next(iter(tools.values())) if len(tools) == 1 else None
            args, value = record.args, record.outcome.value
            if tool and marker in markers(value) and marker not in markers(args):
                await self.recover(args)
                timeout = tool.policy.timeout or DEFAULT_TIMEOUT
                fresh = await self.invoker.invoke(tool.function, args, "", timeout, math.inf)
                self.invoker.vault.renew(value, fresh.value)
                self.lease.note(SecretRecord(visit=record.visit, tool=tool.name, step=record.step))
                return
