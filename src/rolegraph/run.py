"""What a caller gets back from a run."""

from __future__ import annotations

import datetime as dt
import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from decimal import Decimal
from typing import Any, ClassVar, Generic, Literal, TypeAlias, cast

from typing_extensions import TypeVar

__all__ = ["Failure", "Request", "Run", "RunInfo", "Usage", "Wait"]

Status: TypeAlias = Literal["done", "escalated", "waiting", "cancelled"]
RunStatus: TypeAlias = Literal[Status, "queued", "running", "interrupted", "stuck"]
RequestKind: TypeAlias = Literal["approval", "confirmation", "question", "unknown_outcome"]
Out = TypeVar("Out", covariant=True, default=Any)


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
    """Something that only a person can settle. Answer it by its `id`.

    A question has its `question`. The other kinds are about a call, and have its `tool`, `args`
    and `step`, and `why` a person is needed. A confirmation has both.

    An approval may have the graph's own words as `say`, the `group` that may answer it, the
    `decisions` that they may take, the `approvers` so far, and the `count` that it needs in all.
    `asked` is when the request was made, and `expires` when it fails or goes to another group.
    """

    id: str
    kind: RequestKind
    tool: str | None = None
    args: dict[str, Any] | None = None
    question: str | None = None
    step: str | None = None
    why: str = ""
    say: str | None = None
    asked: dt.datetime | None = field(default=None, compare=False)
    expires: dt.datetime | None = None
    group: str | None = None
    approvers: list[str] = field(default_factory=list, hash=False)
    count: int = 1
    decisions: list[str] | None = field(default=None, hash=False)  # None: any.


@dataclass(frozen=True)
class Wait:
    """A time or an event that a run has waited for `since`. For an event, `due` is its timeout."""

    id: str
    kind: Literal["timer", "event"]
    since: dt.datetime
    due: dt.datetime
    events: list[str] = field(default_factory=list)


@dataclass
class Usage:
    """What a run has spent, its sub-agents included.

    `seconds` is running time: a wait for a person does not count. `by_node` has the
    `model_calls`, `tokens` and `cost` of each node that called a model.
    """

    visits: int = 0
    tool_calls: int = 0
    model_calls: int = 0
    tokens: int = 0
    cost: Decimal = Decimal(0)
    seconds: float = 0.0
    by_node: dict[str, dict[str, Any]] = field(default_factory=dict)


class _Displayed:
    """Shows a run in a notebook. The way to its journal is in a slot, and so in no field."""

    __slots__ = ("_home",)
    _render: ClassVar[Callable[[Any], str | None]] = lambda run: None  # The agent's module sets it.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)  # A copy or a pickle leaves the journal behind.

    def _repr_html_(self) -> str | None:
        return self._render()


@dataclass(frozen=True)
class Run(_Displayed, Generic[Out]):
    """How a run ended, or what it waits for.

    `reason` and `output` are those of its last edge. `results` has the latest result of each step,
    `pending` what a person must settle, and `waits` the times and events that it waits for.
    Under `load(output=Model)`, the `output` of a run that is `done` is a `Model`. That of any other
    is not, so look at `status` first.

    A submitted run is `queued`. Only the journal gives the statuses `running`, `interrupted` for a
    run whose process has stopped, and `stuck` for one that cannot go on, for its `reason`.
    """

    id: str
    status: RunStatus
    reason: str | None = None
    output: Out = cast(Any, None)  # noqa: RUF009 (it is None)
    results: dict[str, Any] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    pending: list[Request] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    waits: list[Wait] = field(default_factory=list)
    tenant: str | None = None
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def reply(self) -> str:
        """The text to show in a conversation: a question, the output, or the output's `reply`."""
        if self.status == "waiting" and self.waits and not self.pending:
            return "That is under way, and will take a little time."
        if self.status == "waiting":
            questions = (request.question for request in self.pending if request.question)
            return next(questions, "That needs a person's approval, so it will take a little time.")
        output = getattr(self.output, "reply", self.output)
        output = output.get("reply", output) if isinstance(output, dict) else output
        if output is None:
            return f"{self.status}: {self.reason}"
        if isinstance(output, str):
            return output
        from pydantic_core import to_jsonable_python  # A tools file need not pay for it.

        return json.dumps(to_jsonable_python(output, bytes_mode="base64"), ensure_ascii=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class RunInfo(Run[Out]):
    """A `Run` as the journal holds it. It equals the `Run` that was given out for the same state.

    It adds the name of its `agent`, when it `started`, and when its status was last `updated`.
    """

    agent: str
    started: dt.datetime
    updated: dt.datetime

    def __eq__(self, other: object) -> bool:
        names = (part.name for part in fields(Run))
        return isinstance(other, Run) and all(getattr(self, n) == getattr(other, n) for n in names)
