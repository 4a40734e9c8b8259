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
    """An attempt at a call of a tool, or at a node's call of a model, has begun.

    - `step`, `tool`, `args`: the call.
    - `item`: the item's position, if the step has a `for_each`.
    - `attempt`: the number of this try.
    - `within`: the steps that led into a sub-agent, such as `parts[2]`. It is empty in the top
      graph.
    """


@dataclass(frozen=True)
class StepFinished(_Attempt):
    """An attempt at a call has ended. It has the fields of `StepStarted`, and these:

    - `value`: the result, if it succeeded.
    - `failure`, `message`: the kind of failure, and its words. `failure` is None if it succeeded.
    - `seconds`: how long it took.
    """

    value: Any
    failure: str | None  # Its kind.
    message: str
    seconds: float


@dataclass(frozen=True)
class NodeFinished(_Event):
    """A node has done its work. The edge out of it has not been chosen yet.

    `value` is the node's value. It is None for an executor or a controller, and for a node that
    failed. `failures` lists what failed.
    """

    run_id: str
    within: str
    node: str
    role: str
    value: Any  # None for an executor or a controller, or where the node failed.
    failures: list[Failure] = field(default_factory=list)


@dataclass(frozen=True)
class Decision(_Event):
    """An edge out of `node` was chosen.

    - `kind`: the kind of edge, such as `retry` or `stop`.
    - `to`: the node that it leads to, if it leads to one.
    - `reason`: the reason that it gives, if it ends the run.
    - `when`: the text of its condition, if it has one.
    """

    run_id: str
    within: str
    node: str
    kind: str
    to: str | None
    reason: str | None
    when: str | None


@dataclass(frozen=True)
class Token(_Event):
    """A piece of `text` that a model is streaming.

    Only a node whose value is used in the run's output sends these.
    """

    run_id: str
    node: str
    text: str


@dataclass(frozen=True)
class RunFinished(_Event):
    """The last event of a stream. Its `run` has ended, or is waiting."""

    run: Run


Event: TypeAlias = StepStarted | StepFinished | NodeFinished | Decision | Token | RunFinished
