"""The one interface through which a run touches anything outside itself.

The roles and the scheduler are deterministic given a `World`'s answers. A live run, a replay and a
run on Temporal differ only in their world.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from rolegraph._base.codec import plain
from rolegraph._engine.prompts.attachments import weighed
from rolegraph._graph.models import Models
from rolegraph._graph.spec.base import DEFAULT_TIMEOUT
from rolegraph._graph.spec.models import Price
from rolegraph._graph.tools.function import Function
from rolegraph._graph.tools.registry import Tool
from rolegraph._state.frame import CallState
from rolegraph._state.records import Outcome, PlanRecord, Record, StepRecord, VisitId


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
    opening: str = ""  # Its template's text up to the first value, which a provider may cache.

    @property
    def price(self) -> Price | None:
        return self.models.spec(self.model).price

    @property
    def input_tokens(self) -> int:
        messages, pictures = weighed(self.messages)
        return estimate_tokens([messages, self.tools, self.schema]) + pictures


@dataclass(kw_only=True)  # Not frozen, which would cost a tenth of a call.
class Attempt:
    """One try at one call. `(call.id, number)` names it, in every process and in a replay."""

    call: CallState
    number: int
    tool: Tool
    visit: VisitId
    step: str
    item: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    purpose: str | None = None  # "given", "recheck" or "undo": it is not the step's own call.
    prompt: Prompt | None = None
    pauses: int = 0  # How often the run has been given answers so far.
    early: bool = False  # It is a read that began while its plan was being written.
    afresh: bool = False  # It is a recheck that a write may yet rest on, so no record will do.
    spare: Callable[[], bool] | None = None  # Counts a hedge, if the budget has room for one.


@dataclass(frozen=True)
class Backoff:
    seconds: float
    at_least: float  # What a server has asked for.
    visit: VisitId
    name: str  # Its own, within the visit.
    may_pause: bool

    def jittered(self, uniform: Callable[[float, float], float]) -> float:
        return max(self.seconds * uniform(0.75, 1.25), min(self.at_least, DEFAULT_TIMEOUT))


OUT_OF_TIME = Outcome(kind="budget", message="the budget of seconds ran out", made=False)


class Pacing(Protocol):
    """What only a world can do whose calls take their time in this very process."""

    async def durations(self) -> Mapping[str, float]:
        """Give the seconds that tools usually take, as far as that is known."""

    async def pace(self, attempt: Attempt) -> None:
        """Wait until the `rate` of the attempt's tool lets it start."""

    def read_early(
        self, tool: Tool, args: dict[str, Any], signature: str, step: str, visit: VisitId
    ) -> asyncio.Future[tuple[Outcome, float, float]]:
        """Start a read for a `Listener`, unless it has been. It gives its outcome and times."""


class World(Protocol):
    is_replay: bool  # Its records are to be compared with, and bind nothing.

    @property
    def pacing(self) -> Pacing | None: ...

    def clock(self, visit: VisitId) -> float:
        """Give the seconds that the run has been running, at the end of a visit's work."""

    def today(self) -> float:
        """Give the time in seconds since 1970. What is worked out from it must be stored."""

    async def time_of(self, visit: VisitId, pauses: int) -> float:
        """Give that time as a visit begins or goes on: the same, however often that is made."""

    async def back_off(self, backoff: Backoff) -> float | None:
        """Wait, with jitter and not past the run's budget. Or give the time to pause until."""

    def record(self, record: Record) -> None:
        """Note a fact. It is stored before the next write starts, or when the visit ends."""

    async def earlier(self, visit: VisitId) -> list[StepRecord]:
        """Give the records of this visit's calls, if it has been made before."""

    async def look_up(self, attempt: Attempt) -> Outcome | None:
        """Give a write's outcome if the journal already decides it, so that nobody is asked."""

    async def call(self, attempt: Attempt) -> Outcome:
        """Make the attempt, unless its outcome is known. A write outlasts a cancellation."""

    async def kept_plan(self, sought: PlanRecord) -> dict[str, str] | None:
        """Give the steps that are kept under a key, and record that: the same, however often."""

    async def free(self, call: CallState) -> None:
        """Give up the key of a write that has been undone."""

    async def release(self, key: str, generation: int | None, visit: VisitId) -> None:
        """Free a business key, if its claim is still of that generation. None: it never had it."""

    async def apply(
        self, function: Function, args: dict[str, Any], timeout: float, node: str, visit: VisitId
    ) -> Outcome:
        """Call the function that a node uses."""
