"""Gather what one policy's rules read about one call: its arguments, `given` reads and the past."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from rolegraph._base.codec import digest
from rolegraph._base.expressions import EvaluationError
from rolegraph._base.values import Unstorable
from rolegraph._engine.calls.identity import signature
from rolegraph._engine.calls.site import CallSite
from rolegraph._engine.context import Context
from rolegraph._engine.scheduler import schedule
from rolegraph._graph.spec import Policy
from rolegraph._graph.tools.conditions import as_received
from rolegraph._state.frame import CallState
from rolegraph._state.recall import Listed, Order, certain
from rolegraph.errors import ToolFailure

Read: TypeAlias = Callable[[CallState, str, CallSite], Awaitable[Any]]


@dataclass
class Evidence:
    """A `given` read that fails is left unset, and its failure is kept."""

    ruler: Context  # The agent that declares the policy.
    policy: Policy
    names: dict[str, Any]
    calls: dict[str, list[Listed]]  # With those that only may have happened.
    failures: dict[str, ToolFailure] = field(default_factory=dict)

    @classmethod
    def of(cls, ruler: Context, order: Order, site: CallSite, args: dict[str, Any]) -> Evidence:
        frame, policy = ruler.frame, ruler.graph.rules[site.tool.name]
        run = frame.basics(frame.entry if frame.entry and frame.entry.node == frame.at else None)
        del run["failures"]
        run |= {"meta.now": frame.now} if frame.now else {}  # After a pause, the time is another.
        args, calls = as_received(site.tool.function, args), frame.calls_so_far(order)
        names = {name: value for name, value in args.items() if name not in policy.given}
        return cls(ruler, policy, names | run | {"args": args, "meta.calls": certain(calls)}, calls)

    def worlds(self) -> Iterator[dict[str, Any]]:
        """A rule must hold whether the writes in doubt have happened or not."""
        yield self.names
        if any("unsure" in call for calls in self.calls.values() for call in calls):
            yield self.names | {"meta.calls": self.calls}

    async def gather(
        self, wanted: list[str], read: Read, site: CallSite, seed: str, *, afresh: bool
    ) -> None:
        """Make these `given` reads side by side. `seed` makes their ids their own."""

        async def one(name: str) -> bool:
            call = self.policy.given[name]
            tool = self.ruler.graph.tools[call.tool]
            try:
                given = call.arguments(self.names, list(tool.function.parameters))
                args = tool.function.check(given, self.ruler.vault.admit)
                id = digest(seed, self.ruler.frame.id, name, signature(tool, args))
                where = CallSite(
                    step=site.step, tool=tool, item=site.item, purpose="given", afresh=afresh
                )
                blank = CallState(id, tool.name, args, "", "read", 0, 0)
                self.names[name] = await read(blank, id, where)
            except (EvaluationError, Unstorable) as error:
                self.failures[name] = ToolFailure("invalid", str(error))
            except ToolFailure as failure:
                self.failures[name] = failure
            return name in self.names

        reads = {name: [path[0] for path in self.policy.given[name].paths] for name in wanted}
        await schedule({name: [n for n in reads[name] if n != name] for name in wanted}, one)
        for failure in self.failures.values():
            if failure.kind == "budget":
                raise failure

    def cause(self, names: list[str]) -> ToolFailure | None:
        """Give the failure of a `given` read that these names rest on, if there is one."""
        behind = self.policy.givens_behind(names)
        return next((self.failures[name] for name in behind if name in self.failures), None)
