"""What a caller gets back from a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, TypeAlias, cast

Status: TypeAlias = Literal["done", "escalated", "waiting", "cancelled"]


@dataclass(frozen=True)
class Failure:
    """A step that failed. Where a node failed outside any step, `step` is the node's name."""

    step: str
    kind: str
    message: str
    node: str
    item: int | None = None  # The place in a `for_each`.
    data: Any = None


@dataclass(frozen=True)
class Request:
    """Something that only a person can settle. Answer it by its `id`."""

    id: str
    kind: Literal["approval", "question", "unknown_outcome"]
    tool: str | None = None
    args: dict[str, Any] | None = None
    question: str | None = None
    step: str | None = None
    why: str = ""


@dataclass
class Usage:
    visits: int = 0
    tool_calls: int = 0
    model_calls: int = 0
    tokens: int = 0
    cost: Decimal = Decimal(0)
    seconds: float = 0.0  # Of running time: a wait for a person does not count.
    by_node: dict[str, dict[str, Any]] = field(default_factory=dict)  # Model calls, tokens, cost.


def count_reply(usage: Usage, node: str, calls: int, tokens: int, cost: Decimal) -> None:
    """Add a model's reply to the totals and to its node. The call was counted when it began."""
    usage.tokens += tokens
    usage.cost += cost
    before = usage.by_node.get(node, {})
    spent: dict[str, Any] = {"model_calls": calls, "tokens": tokens, "cost": cost}
    usage.by_node = usage.by_node | {node: {k: before.get(k, 0) + n for k, n in spent.items()}}


class _Displayed:
    """Shows a run in a notebook. The way to its journal is in a slot, and so in no field."""

    __slots__ = ("_home",)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)  # A copy or a pickle leaves the journal behind.

    def _repr_html_(self) -> str:
        from rolegraph._views.report.notebook import (
            card_of,  # Far above this module, and seldom needed.
        )

        return card_of(cast("Run", self), getattr(self, "_home", lambda: None)())


@dataclass(frozen=True)
class Run(_Displayed):
    id: str
    status: Status
    reason: str | None = None
    output: Any = None
    results: dict[str, Any] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    pending: list[Request] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)


def at_home(run: Run, home: Callable[[], Any]) -> Run:
    """Tell a run how to find its agent's graph and journal, should it be displayed."""
    object.__setattr__(run, "_home", home)
    return run
