"""All that a run can wait for. A frame stores these, so their fields are the journal's format."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from rolegraph.run import Request

DECLINED = "the user was asked, and did not confirm it"


@dataclass(frozen=True)
class Approval:
    """A call may not start without a person's leave."""

    id: str
    tool: str
    args: dict[str, Any]
    step: str
    why: str
    kind: Literal["approval"] = "approval"

    def request(self) -> Request:
        return Request(self.id, self.kind, self.tool, self.args, step=self.step, why=self.why)


@dataclass(frozen=True)
class Confirmation:
    """A call may not start until the person in the conversation has said yes to it."""

    id: str
    tool: str
    args: dict[str, Any]
    step: str
    text: str
    kind: Literal["confirmation"] = "confirmation"

    def request(self) -> Request:
        why = f"the policy of {self.tool} has `confirm`"
        return Request(self.id, self.kind, self.tool, self.args, self.text, self.step, why)


@dataclass(frozen=True)
class Question:
    """An `ask` edge wants a value for an input."""

    id: str
    text: str
    input: str
    kind: Literal["question"] = "question"

    def request(self) -> Request:
        return Request(self.id, self.kind, question=self.text)


@dataclass(frozen=True)
class UnknownOutcome:
    """A write is in doubt. That pauses nothing, but it is not made again until it is settled."""

    id: str
    tool: str
    args: dict[str, Any]
    step: str
    kind: Literal["unknown_outcome"] = "unknown_outcome"

    def request(self) -> Request:
        why = "it was started, and nobody knows whether it happened"
        return Request(self.id, self.kind, self.tool, self.args, step=self.step, why=why)


Wait: TypeAlias = Approval | Confirmation | Question | UnknownOutcome
