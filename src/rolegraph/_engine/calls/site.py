"""The place that wants a call, and what it demands of it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rolegraph._engine.calls.model_calls import ModelRequest
from rolegraph._engine.world import Attempt
from rolegraph._graph.plans import Step
from rolegraph._graph.spec import Policy
from rolegraph._graph.spec.approvals import Approve
from rolegraph._graph.spec.base import DEFAULT_TIMEOUT
from rolegraph._graph.tools.registry import Tool
from rolegraph._state.frame import CallState, Frame
from rolegraph._state.recall import Order
from rolegraph._state.records import VisitId


@dataclass
class Judgement:
    """What rules that allow a call leave for the guards after them."""

    questions: list[str] = field(default_factory=list)
    scopes: list[tuple[Policy, dict[str, Any]]] = field(default_factory=list)  # What each read.


@dataclass(frozen=True)
class Asking:
    """An `approve` that holds, with the names that its terms read."""

    approve: Approve
    names: Mapping[str, Any]
    is_the_steps: bool = False  # So it reads the plan's values, and not the call's arguments.
    why: str = ""


@dataclass(kw_only=True)
class CallSite:
    step: str
    tool: Tool
    item: int | None = None
    options: Step | None = None
    approval: str = ""  # Why the step itself asks for approval.
    asking: Asking | None = None
    reread: bool = False  # Its arguments rest on a read that was made again.
    recheck: Callable[[CallState], Awaitable[None]] | None = None
    afresh: bool = False  # As an attempt has it.
    purpose: str | None = None
    request: ModelRequest | None = None  # Where the call is one of a model.
    adopts_early: bool = False  # No write comes before it, so an early read will do.
    timeout: float | None = None  # The step's own.
    rank: float = 0  # Of the calls that wait for a place, the highest gets it.
    place: int = 0  # Of the step, in its plan.
    judgement: Judgement | None = None  # The latest, where its tool has rules.

    def order(self, frame: Frame) -> Order:
        return [frame.visit, self.place, self.item or 0]

    def option(self, name: str) -> Any:
        """Give the step's own `retry` or `backoff`, or else that of its tool."""
        own = getattr(self.options, name, None)
        return (getattr(self.tool.policy, name) if own is None else own) or 0

    def next_attempt(self, call: CallState, visit: VisitId, pauses: int) -> Attempt:
        own, other = self.tool.policy.timeout, self.timeout
        return Attempt(
            call=call,
            number=call.attempts + 1,
            tool=self.tool,
            visit=visit,
            step=self.step,
            item=self.item,
            timeout=min(own, other) if own and other else own or other or DEFAULT_TIMEOUT,
            purpose=self.purpose,
            prompt=self.request.prompt if self.request else None,
            pauses=pauses,
            afresh=self.afresh,
        )
