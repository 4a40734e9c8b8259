"""The calls that a run remembers, for `meta.calls`. These types are part of the journal's format.

A run remembers only the tools that its graph looks up there.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

Order: TypeAlias = list[int]  # A call's visit, step and item; then the same in each sub-agent.
Listed: TypeAlias = dict[str, Any]  # `args` and `result`; and `unsure`, if it only may have been.


@dataclass(frozen=True)
class Made:
    args: dict[str, Any]
    result: Any
    order: Order
    is_read: bool = False
    unsure: bool = False


def listed(calls: Iterable[Made], before: Order | None = None) -> list[Listed]:
    """List calls in the order of their plans, so that timing has no say.

    Reads that come after the place `before` are left out: they may or may not have finished.
    """
    seen = (call for call in calls if not (before and call.is_read and call.order > before))
    return [
        {"args": call.args, "result": call.result} | ({"unsure": True} if call.unsure else {})
        for call in sorted(seen, key=lambda call: call.order)
    ]


def certain(calls: dict[str, list[Listed]]) -> dict[str, list[Listed]]:
    return {tool: [call for call in some if "unsure" not in call] for tool, some in calls.items()}
