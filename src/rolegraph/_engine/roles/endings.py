"""The ways in which a run ends."""

from __future__ import annotations

from typing import Any

from rolegraph._base.expressions import EvaluationError
from rolegraph._base.values import Unstorable
from rolegraph._engine.context import Context
from rolegraph.run import Failure, Status


def end(context: Context, status: Status, reason: str | None, output: Any = None) -> None:
    frame = context.frame
    frame.status, frame.reason, frame.output = status, reason, output


def end_as_cancelled(context: Context) -> None:
    """End a top run wherever it is. The time of a visit that was cut short counts."""
    context.frame.pending = []
    context.frame.usage.seconds = context.world.clock(context.place)
    end(context, "cancelled", "cancelled")


def out_of_budget(context: Context) -> None:
    output = context.graph.spec.budget.output
    end(context, "escalated", "budget")
    try:
        context.frame.output = (
            context.world.admit(output(context.frame.names())) if output else None
        )
    except (EvaluationError, Unstorable) as error:
        at = context.frame.at
        context.frame.failures.append(Failure(at, "error", f"the budget's output: {error}", at))
