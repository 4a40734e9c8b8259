"""What every part of a visit works with."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rolegraph._base.secrets import Vault
from rolegraph._engine.calls.priority_semaphore import PrioritySemaphore
from rolegraph._engine.world import Attempt, World
from rolegraph._graph.graph import Graph
from rolegraph._state.frame import Frame
from rolegraph._state.recall import Order
from rolegraph._state.records import Outcome, VisitId


@dataclass(frozen=True)
class Context:
    graph: Graph
    frame: Frame
    world: World
    vault: Vault  # All that enters the frame goes through it, and so holds no secret.
    drive: Callable[[Context], Awaitable[None]]  # Runs a sub-agent until it ends or pauses.
    caller: Caller | None = None
    # The lists that were last assigned to the state, each with the work of a walk over it.
    weighed: dict[str, tuple[list[Any], int]] = field(default_factory=dict)

    @property
    def visit(self) -> VisitId:
        if self.caller is None:
            return VisitId(self.frame.visit)
        above = self.caller.context.visit
        scope = f"{above.scope}/{self.frame.id}@{self.frame.visit:06}"
        return VisitId(above.number, scope, f"{above.within}/{self.caller.step}".lstrip("/"))

    @property
    def top(self) -> Frame:
        return self.caller.context.top if self.caller else self.frame

    @property
    def tenant(self) -> str | None:
        return self.top.tenant

    def upwards(self) -> Iterator[Context]:
        """Yield this context, then those of the agents that it works for."""
        yield self
        if self.caller:
            yield from self.caller.context.upwards()

    def places(self, order: Order) -> Iterator[tuple[Context, Order]]:
        """Yield the same, each with where the call at `order` stands among its calls."""
        yield self, order
        if self.caller:
            yield from self.caller.context.places(self.caller.order + order)


@dataclass(frozen=True)
class Caller:
    """The step that a sub-agent works for, whose budget and limits bind it."""

    context: Context
    step: str
    order: Order
    call: Callable[[Attempt], Awaitable[Outcome]]
    tool_widths: dict[str, PrioritySemaphore] = field(default_factory=dict)
