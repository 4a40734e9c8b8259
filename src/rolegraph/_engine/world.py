"""What the engine asks of the world, and what it gets back."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from rolegraph._base.codec import plain
from rolegraph._graph.models import Models
from rolegraph._graph.spec.models import Price
from rolegraph._graph.tools.function import Function
from rolegraph._graph.tools.registry import Tool
from rolegraph._state.frame import CallState
from rolegraph._state.place import VisitId
from rolegraph._state.records import Record

DEFAULT_TIMEOUT = 300.0


def estimate_tokens(content: Any) -> int:
    """Guess on the high side: ordinary text has about four bytes to a token, and JSON three."""
    return len(json.dumps(plain(content), ensure_ascii=False).encode(errors="replace")) // 3 + 1


class Listener(Protocol):
    def hear(self, piece: str) -> None: ...
    def close(self) -> list[str]: ...


@dataclass(frozen=True)
class Prompt:
    """A request to a model."""

    models: Models
    model: str
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = field(default_factory=list)
    schema: dict[str, Any] | None = None
    max_tokens: int | None = None
    is_rationed: bool = False  # The budget has lowered `max_tokens`.
    listener: Callable[[], Listener | None] | None = None  # Makes one for each attempt.
    answer: Callable[[str], str] | None = None  # The part of a growing reply that is to be shown.

    @property
    def price(self) -> Price | None:
        return self.models.spec(self.model).price

    @property
    def input_tokens(self) -> int:
        return estimate_tokens([self.messages, self.tools, self.schema])


@dataclass  # Not frozen, which would cost a tenth of a call. The same goes for Outcome.
class Attempt:
    """One try at one call. `(call.id, number)` names it, in every process and in a replay."""

    call: CallState
    number: int
    tool: Tool
    place: VisitId
    step: str
    item: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    purpose: str | None = None  # "recheck" or "undo", where it is not the step's own call.
    prompt: Prompt | None = None
    pauses: int = 0  # How often the run has been given answers so far.
    early: bool = False  # It is a read that began while its plan was being written.
    spare: Callable[[], bool] | None = None  # Counts a hedge, if the budget has room for one.


@dataclass
class Outcome:
    value: Any = None
    kind: str | None = None  # Of the failure, if it is one.
    message: str = ""
    data: Any = None
    made: bool = True  # False where the journal answered and no tool was called.
    unsure: bool = False  # It failed, but its effect may have happened.
    happened: bool = False  # It failed, but its effect did happen.
    retry_after: float = 0.0
    tokens: list[int] | None = None  # Those that a model was sent, and those that it wrote.
    reads: list[str] | None = None  # The signatures of the reads that began during a reply.
    hedged: bool = False  # The tool was called twice for it.


OUT_OF_TIME = Outcome(kind="budget", message="the budget of seconds ran out", made=False)


class World(Protocol):
    def admit(self, thing: Any) -> Any:
        """Copy `thing` as a value with no secret in it, or raise `Unstorable`."""

    def clock(self, place: VisitId) -> float:
        """Give the seconds that the run has been running, at the end of a visit's work."""

    async def back_off(self, seconds: float, at_least: float = 0.0) -> None:
        """Wait for about `seconds`, with jitter, and not past the run's budget."""

    def record(self, kind: str, place: VisitId, body: dict[str, Any]) -> None:
        """Note a fact. It is stored before the next write starts, or when the visit ends."""

    async def earlier(self, place: VisitId) -> list[Record]:
        """Give the records of this visit's calls, if it has been made before."""

    async def look_up(self, attempt: Attempt) -> Outcome | None:
        """Give a write's outcome if the journal already decides it, so that nobody is asked."""

    async def durations(self) -> Mapping[str, float]:
        """Give the seconds that tools usually take, as far as that is known."""

    async def pace(self, attempt: Attempt) -> None:
        """Wait until the `rate` of the attempt's tool lets it start."""

    async def call(self, attempt: Attempt) -> Outcome:
        """Make the attempt, unless its outcome is known. A write outlasts a cancellation."""

    def read_early(
        self, tool: Tool, args: dict[str, Any], signature: str, step: str, place: VisitId
    ) -> asyncio.Future[tuple[Outcome, float, float]]:
        """Start a read for a `Listener`, unless it has been. It gives its outcome and times."""

    async def free(self, call: CallState) -> None:
        """Give up the key of a write that has been undone."""

    async def apply(
        self, function: Function, args: dict[str, Any], timeout: float, node: str, place: VisitId
    ) -> Outcome:
        """Call the function that a node uses."""

    async def answers(self, ids: list[str]) -> dict[str, Any]:
        """Give the answers that people have given to any of these requests."""
