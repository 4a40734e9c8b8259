"""What `Agent.stream` yields, and what an app that embeds an agent gets in `custom` stream mode.

`within` names the steps that led into a sub-agent, such as `parts[2]`. It is empty at the top.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from rolegraph.run import Failure, Run

__all__ = [
    "Decision",
    "Event",
    "NodeFinished",
    "RunFinished",
    "StepFinished",
    "StepStarted",
    "Token",
]


@dataclass(frozen=True)
class _Event:
    type: str = field(init=False, repr=False)  # The class's name, for those who get it as JSON.

    def __post_init__(self) -> None:
        object.__setattr__(self, "type", type(self).__name__)


@dataclass(frozen=True)
class _Attempt(_Event):
    run_id: str
    within: str
    step: str
    item: int | None
    tool: str
    args: dict[str, Any]
    attempt: int


@dataclass(frozen=True)
class StepStarted(_Attempt):
    """An attempt at a call of a tool, or at a node's call of a model, has begun."""


@dataclass(frozen=True)
class StepFinished(_Attempt):
    """An attempt has ended, with a `value` or with the kind and `message` of a failure."""

    value: Any
    failure: str | None  # Its kind.
    message: str
    seconds: float


@dataclass(frozen=True)
class NodeFinished(_Event):
    """A node has done its work. The edge out of it is not yet chosen."""

    run_id: str
    within: str
    node: str
    role: str
    value: Any  # None for an executor or a controller, or where the node failed.
    failures: list[Failure] = field(default_factory=list)


@dataclass(frozen=True)
class Decision(_Event):
    """An edge was chosen: its `kind`, the node it goes `to` or its `reason`, and its guard."""

    run_id: str
    within: str
    node: str
    kind: str
    to: str | None
    reason: str | None
    when: str | None


@dataclass(frozen=True)
class Token(_Event):
    """A piece of a model's answer, from a node whose value the run's output reads."""

    run_id: str
    node: str
    text: str


@dataclass(frozen=True)
class RunFinished(_Event):
    """The last event: the run has ended, or it waits."""

    run: Run


Event: TypeAlias = StepStarted | StepFinished | NodeFinished | Decision | Token | RunFinished
