"""What a run knows of plans that outlast it. Each goes by the key of its kind."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class KindOfPlan:
    node: str
    steps: dict[str, str] | None  # None: there is no plan to take, or none to keep.


@dataclass(frozen=True)
class Reuse:
    found: dict[str, KindOfPlan] = field(default_factory=dict)  # What the journal had.
    written: dict[str, KindOfPlan] = field(default_factory=dict)  # What a model wrote instead.
    latest: dict[str, str] = field(default_factory=dict)  # The key of each planner's latest plan.
