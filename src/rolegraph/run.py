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
    """A failure of a step or a node, as listed in `Run.failures`.

    - `step`: the step's name or, if a node failed outside any step, the node's name.
    - `kind`: what an edge can `catch`, such as `transient`, `invalid` or a tool's own kind.
    - `message`: what went wrong, in words.
    - `node`: the node in which it happened.
    - `item`: the item's position, if the step has a `for_each`.
    - `data`: the `data` of the `ToolFailure`, if there was any.
    """

    step: str
    kind: str
    message: str
    node: str
    item: int | None = None  # The place in a `for_each`.
    data: Any = None


@dataclass(frozen=True)
class Request:
    """Something that a run needs from a person. Answer it with `Agent.resume`, by its `id`.

    Its `kind` says which other fields it has:

    - `question`: an `ask` edge wants a value. The text is in `question`.
    - `approval`: a call needs approval. It has the call's `tool`, `args` and `step`, and `why` a
      person is needed.
    - `unknown_outcome`: a write is in doubt, and a person must say whether it happened. It has the
      same four fields.
    - `confirmation`: the user in a conversation must agree to a call. It has those four, and
      `question`.

    `asked` is when the request was made. `expires` is when it fails or passes to another group, if
    ever. An approval may also have these terms:

    - `say`: the graph's own words for the approver.
    - `group`: the group whose members may answer.
    - `count`: how many different people must approve. `approvers` lists those who have.
    - `decisions`: the types of answer that are allowed. None allows all.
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
    """A time or an event that a run is waiting for, as listed in `Run.waits`.

    - `kind`: `timer` or `event`.
    - `since`: when the wait began.
    - `due`: when the timer fires, or when the wait for an event times out.
    - `events`: the names of the events. The first to come ends the wait.
    """

    id: str
    kind: Literal["timer", "event"]
    since: dt.datetime
    due: dt.datetime
    events: list[str] = field(default_factory=list)


@dataclass
class Usage:
    """What a run has spent, including what its sub-agents spent.

    - `visits`: visits of nodes.
    - `tool_calls`, `model_calls`: attempts at calls, further tries included.
    - `tokens`, `cost`: what the model calls used, and its cost at the graph's prices.
    - `seconds`: running time. Time spent waiting for a person does not count.
    - `by_node`: the `model_calls`, `tokens` and `cost` of each node that called a model.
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
    """The result of running a graph: how the run ended, or what it is waiting for.

    - `id`: what to give to `Agent.resume`, `Agent.get` and the like.
    - `status`: `done`, `escalated`, `waiting` or `cancelled`. A `RunInfo` may have others.
    - `reason`, `output`: what the edge that ended the run gave. With `load(output=Model)`, the
      output is a `Model` only if the status is `done`, so look at the status first.
    - `results`: the latest result of each step, by the step's name.
    - `failures`: a `Failure` for each step or node that failed.
    - `pending`: a `Request` for each thing that a person must answer.
    - `usage`: what the run has spent.
    - `waits`: a `Wait` for each time or event that the run is waiting for.
    - `tenant`, `labels`: those that the run was started with.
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
        """The text to show the user in a conversation.

        For a waiting run, it is the open question, or else a sentence that asks for patience.
        Otherwise it is the output's `reply` field, or else the whole output, as JSON if that is not
        text. With no output, it is the status and the reason.
        """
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
    """A `Run` as the journal holds it, given by `Agent.get`, `runs`, `submit` and `tick`.

    It adds the name of its `agent`, when it `started`, and when its status was last `updated`.
    Those three are ignored when it is compared with a `Run`. Its `status` may also be:

    - `queued`: it was submitted, and has not started.
    - `running`: a process is working on it.
    - `interrupted`: its process has stopped. A tick or `Agent.resume` goes on with it.
    - `stuck`: it cannot go on, and `reason` says why.
    """

    agent: str
    started: dt.datetime
    updated: dt.datetime

    def __eq__(self, other: object) -> bool:
        names = (part.name for part in fields(Run))
        return isinstance(other, Run) and all(getattr(self, n) == getattr(other, n) for n in names)
