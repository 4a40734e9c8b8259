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
from rolegraph._state.place import VisitId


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
            body = record.body
            if record.kind != "call" or body["effect"] != "read" or "model" in body:
                continue
            # A sub-agent's record does not say which graph it is, so its tool must be the only one.
            family = self.graph.family() if "scope" in body else [self.graph]
            tools = {id(t.function.source): t for g in family if (t := g.tools.get(body["tool"]))}
            tool = next(iter(tools.values())) if len(tools) == 1 else None
            if tool and marker in markers(body["value"]) and marker not in markers(body["args"]):
                await self.recover(body["args"])
                timeout = tool.policy.timeout or DEFAULT_TIMEOUT
                fresh = await self.invoker.invoke(
                    tool.function, body["args"], "", timeout, math.inf
                )
                self.invoker.vault.renew(body["value"], fresh.value)
                facts = {"tool": tool.name, "step": body["step"]}
                self.lease.note(VisitId.of(record).record("secret", facts))
                return
