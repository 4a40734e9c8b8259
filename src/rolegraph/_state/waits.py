"""All that a run can wait for. A frame stores these, so their fields are the journal's format."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from rolegraph import run
from rolegraph._base.durations import moment
from rolegraph._state.demands import DECISIONS, Demand, Vote
from rolegraph.run import Request

DECLINED = "the user was asked, and did not confirm it"


def _moment(seconds: float | None) -> dt.datetime | None:
    return None if seconds is None else moment(seconds)


def is_event_name(name: Any) -> bool:
    return isinstance(name, str) and 0 < len(name) <= 1000


def answer_key(id: str, turn: int) -> str:
    return f"{id}.{turn}" if turn else id


@dataclass(frozen=True)
class _Wait:
    id: str

    @property
    def key(self) -> str:
        """What its next answer is stored under. Only the first to come for a key counts."""
        return self.id


@dataclass(frozen=True)
class Approval(_Wait):
    """A call may not start without people's leave. With no demands, anyone's is enough."""

    tool: str
    args: dict[str, Any]
    step: str
    why: str
    kind: Literal["approval"] = "approval"
    say: str | None = None
    asked: float | None = None
    demands: list[Demand] = field(default_factory=list)
    votes: list[Vote] = field(default_factory=list)  # Since the latest edit, which is the first.
    turn: int = 0  # The answers that it has had.
    edits: int = 0
    worded_at: int = 0  # The number of edits that `say` knows of.

    @property
    def key(self) -> str:
        return answer_key(self.id, self.turn)

    @property
    def unmet(self) -> list[Demand]:
        return [demand for demand in self.demands if not demand.is_met]

    @property
    def is_met(self) -> bool:
        return bool(self.votes) and not self.unmet

    @property
    def due(self) -> float | None:
        expiries = (demand.stage.expires for demand in self.unmet)
        return min((at for at in expiries if at is not None), default=None)

    @property
    def decisions(self) -> list[str]:
        return [it for it in DECISIONS if all(it in d.stage.decisions for d in self.demands)]

    def stages_at(self, now: float) -> list[int] | None:
        """Give the stage that each demand has come to by then. None: one has expired."""
        stages = [demand.stage_at(now) for demand in self.demands]
        return None if None in stages else [at or 0 for at in stages]

    def moved(self, stages: list[int] | None) -> Approval:
        moved = [demand.moved(at) for demand, at in zip(self.demands, stages or (), strict=False)]
        return replace(self, demands=moved + self.demands[len(moved) :])

    def with_vote(self, vote: Vote) -> Approval:
        demands = [demand.with_vote(vote) for demand in self.demands]
        return replace(self, demands=demands, votes=[*self.votes, vote])

    def edited(self, args: dict[str, Any]) -> Approval:
        demands = [replace(demand, approvers=[]) for demand in self.demands]
        return replace(self, args=args, demands=demands, votes=[], edits=self.edits + 1)

    def request(self) -> Request:
        """Of several demands it shows the first that is unmet, and one with a group before all."""
        shown = min(self.unmet, key=lambda demand: demand.stage.group is None, default=None)
        return Request(
            *(self.id, self.kind, self.tool, self.args),
            step=self.step,
            why=self.why,
            say=self.say,
            asked=_moment(self.asked),
            expires=_moment(self.due),
            group=shown.stage.group if shown else None,
            approvers=shown.approvers if shown else [],
            count=shown.stage.count if shown else 1,
            decisions=None if self.decisions == DECISIONS else self.decisions,
        )


@dataclass(frozen=True)
class Confirmation(_Wait):
    """A call may not start until the person in the conversation has said yes to it."""

    tool: str
    args: dict[str, Any]
    step: str
    text: str
    kind: Literal["confirmation"] = "confirmation"
    asked: float | None = None

    def request(self) -> Request:
        why = f"the policy of {self.tool} has `confirm`"
        what = self.tool, self.args, self.text, self.step, why
        return Request(self.id, self.kind, *what, asked=_moment(self.asked))


@dataclass(frozen=True)
class Question(_Wait):
    """An `ask` edge wants a value for an input."""

    text: str
    input: str
    kind: Literal["question"] = "question"
    asked: float | None = None
    due: float | None = None
    asker: str = ""  # The node whose edges catch its expiry.

    def request(self) -> Request:
        return Request(
            self.id,
            self.kind,
            question=self.text,
            asked=_moment(self.asked),
            expires=_moment(self.due),
        )


@dataclass(frozen=True)
class UnknownOutcome(_Wait):
    """A write is in doubt. That pauses nothing, but it is not made again until it is settled."""

    tool: str
    args: dict[str, Any]
    step: str
    kind: Literal["unknown_outcome"] = "unknown_outcome"
    group: str | None = None  # That approved it. Their word may have it made again.

    def request(self) -> Request:
        why = "it was started, and nobody knows whether it happened"
        return Request(
            self.id, self.kind, self.tool, self.args, step=self.step, why=why, group=self.group
        )


@dataclass(frozen=True)
class Sleep(_Wait):
    """The run waits for a time, or until then for an event. No person is asked."""

    kind: Literal["timer", "event"]
    since: float
    due: float
    events: list[str] = field(default_factory=list)
    to: str | None = None  # The target of its `wait` edge. None: it is a long back-off.

    def shown(self) -> run.Wait:
        return run.Wait(self.id, self.kind, moment(self.since), moment(self.due), self.events)


Wait: TypeAlias = Approval | Confirmation | Question | UnknownOutcome | Sleep


def due_of(wait: Wait) -> float | None:
    """Give the time at which it ends or changes, if nothing else ends it first."""
    return wait.due if isinstance(wait, Approval | Question | Sleep) else None
