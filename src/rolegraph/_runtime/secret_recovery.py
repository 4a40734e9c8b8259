"""Get back the secrets that an earlier process knew, so as to use them and to mask them."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from rolegraph._base.codec import digest, encode
from rolegraph._base.secrets import markers
from rolegraph._base.values import MARKER
from rolegraph._graph.graph import Graph
from rolegraph._graph.spec.base import DEFAULT_TIMEOUT
from rolegraph._graph.tools.registry import Tool
from rolegraph._journal import Lease
from rolegraph._runtime.invoker import Invoker
from rolegraph._state.records import CallRecord, Outcome, SecretRecord
from rolegraph.errors import RunError

_MOST_UNASKED = 20  # Reads that are made again for secrets that no call has asked for yet.


def _successors(old: Any, new: Any) -> Iterator[tuple[Any, Any]]:
    """Pair the texts that have one place in two results, as a token and the next one do.

    A list's rows may have moved, so each must be the same but for its secrets, which must be new.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        for key in filter(new.__contains__, old):
            yield from _successors(old[key], new[key])
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        known = set(markers(old))
        for before, now in zip(old, new, strict=True):
            is_same = MARKER.sub("", encode(before)) == MARKER.sub("", encode(now))
            if is_same and known.isdisjoint({*markers(now)} - {*markers(before)}):
                yield before, now
    elif isinstance(old, str) and isinstance(new, str):
        yield old, new


@dataclass
class Secrets:
    lease: Lease
    graph: Graph
    invoker: Invoker
    may_be_lost: bool
    _sought: set[str] = field(default_factory=set)
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def recover(self, args: dict[str, Any]) -> None:
        """Before a call, read again the secrets that it needs, and those that it may hold."""
        if not self.may_be_lost:
            return
        async with self._turn:
            if unseen := self.invoker.vault.unseen - self._sought:
                self._sought |= unseen
                await self._read_again(unseen, _MOST_UNASKED)
            failures = await self._read_again(needed := set(markers(args)))
            if failures and not all(marker in self.invoker.vault for marker in needed):
                raise RunError(
                    f"Run {self.lease.run} needs a secret that was not stored, and reading it "
                    f"again failed: {failures[0]}. Mend that, and resume the run without answers."
                )

    async def masked(self, outcome: Outcome) -> Outcome:
        """Mask the secrets that no read has given again, as far as they stand as words."""
        vault, said = self.invoker.vault, [outcome.message, outcome.data, outcome.value]
        if not (vault.unseen and await vault.look_for_unseen(said)):
            return outcome
        message, data, value = vault.admit(said)
        return replace(outcome, message=message, data=data, value=value)

    async def comparable(self, args: dict[str, Any], key: str) -> Any:
        """Give arguments as another run would have them: a run's own markers are its alone."""
        if markers(args):
            await self.recover(args)
        return await self.invoker.vault.resalted(args, key)

    async def _read_again(self, wanted: set[str], most: int | None = None) -> list[str]:
        """Give the failures of the reads."""
        vault, failures = self.invoker.vault, list[str]()
        if not (lost := {marker for marker in wanted if marker not in vault}):
            return failures
        sources: dict[str, tuple[Tool, list[CallRecord]]] = {}
        for record in await self.lease.records():
            if isinstance(record, CallRecord) and (tool := self._read_of(record)):
                given = lost.intersection(markers(record.outcome.value)) - {*markers(record.args)}
                if given:
                    lost -= given
                    name = digest(record.tool, record.args)
                    sources.setdefault(name, (tool, []))[1].append(record)
        for tool, records in list(sources.values())[-(most or 0) :]:
            first, timeout = records[0], tool.policy.timeout or DEFAULT_TIMEOUT
            failures += await self._read_again(set(markers(first.args)))
            fresh = await self.invoker.invoke(tool.function, first.args, "", timeout, math.inf)
            for record in records:
                for old, new in _successors(record.outcome.value, fresh.value):
                    vault.renew(old, new)
            if fresh.kind and fresh.made:
                failures.append(f"{tool.name}: {(await self.masked(fresh)).message}")
            self.lease.note(SecretRecord(visit=first.visit, tool=tool.name, step=first.step))
        return failures

    def _read_of(self, record: CallRecord) -> Tool | None:
        if record.effect != "read" or record.model:
            return None
        # A sub-agent's record does not say which graph it is, so its tool must be the only one.
        family = self.graph.family() if record.visit.scope else [self.graph]
        tools = {id(t.function.source): t for g in family if (t := g.tools.get(record.tool))}
        return next(iter(tools.values())) if len(tools) == 1 else None
