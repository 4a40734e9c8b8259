"""What a request for approval demands, and how far people have met it. Frames store these."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, field, replace

DECISIONS = ["approve", "edit", "reject"]


@dataclass(frozen=True)
class Vote:
    by: str | None
    groups: list[str]


@dataclass(frozen=True)
class Stage:
    group: str | None
    count: int
    decisions: list[str]
    expires: float | None  # In seconds since 1970.

    def admits(self, vote: Vote) -> bool:
        return self.group is None or self.group in vote.groups


@dataclass(frozen=True)
class Demand:
    """The terms of one `approve`. A step and its tool's policies may each make one."""

    name: str
    stages: list[Stage]  # Each follows the expiry of the last.
    since: float
    at: int = 0
    approvers: list[str] = field(default_factory=list)

    @property
    def stage(self) -> Stage:
        return self.stages[self.at]

    @property
    def is_met(self) -> bool:
        return len(self.approvers) >= self.stage.count

    def stage_at(self, now: float) -> int | None:
        """Give the stage that it has come to by then. None: it has expired."""
        for at, stage in enumerate(self.stages[self.at :], self.at):
            if self.is_met or stage.expires is None or now < stage.expires:
                return at
        return None

    def moved(self, at: int) -> Demand:
        return self if at == self.at else replace(self, at=at, approvers=[])

    def anew(self, now: float) -> Demand:
        """Give the same demand for another request."""
        stages = [
            replace(it, expires=it.expires and it.expires - self.since + now) for it in self.stages
        ]
        return Demand(self.name, stages, now)

    def has(self, vote: Vote) -> bool:
        return _person(vote.by) in map(_person, self.approvers)

    def with_vote(self, vote: Vote) -> Demand:
        counts = self.stage.admits(vote) and not self.has(vote)
        return replace(self, approvers=[*self.approvers, vote.by or ""]) if counts else self


def _person(name: str | None) -> str:
    return " ".join(unicodedata.normalize("NFKC", name or "").casefold().split())
