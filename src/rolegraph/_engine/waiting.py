"""Fix what a run is to wait for, and until when. That is stored, and not worked out again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from rolegraph._base.codec import digest
from rolegraph._base.diagnostics import Fault
from rolegraph._base.durations import time_of, wait_of
from rolegraph._base.expressions import EvaluationError, Expression
from rolegraph._base.secrets import markers
from rolegraph._engine.context import Context
from rolegraph._engine.world import Backoff
from rolegraph._graph.spec import Edge
from rolegraph._state.waits import Question, Sleep, is_event_name


def seconds(
    given: Expression, names: Mapping[str, Any], read: Callable[[Any], float] = wait_of
) -> float:
    """Work out a duration or a time, or raise `EvaluationError`."""
    try:
        return read(given(names))
    except Fault as fault:
        raise EvaluationError(f"in `{given.text}`: {fault.message} {fault.hint}") from None


def sleep_at(context: Context, edge: Edge, id: str) -> Sleep:
    names, now = context.frame.names(), context.world.today()
    events = [context.vault.admit(name(names)) for name in edge.event or ()]
    if markers(events) or not all(map(is_event_name, events)):
        raise EvaluationError(
            "an event's name is empty, is over 1,000 characters or holds a secret"
        )
    due = seconds(edge.until, names, time_of) if edge.until else now
    if length := edge.after or edge.timeout:
        due += seconds(length, names)
    return Sleep(id, "event" if events else "timer", now, max(due, now), events, edge.wait)


def question_at(context: Context, edge: Edge, id: str) -> Question:
    assert edge.say is not None
    assert edge.for_ is not None
    names, now = context.frame.names(), context.world.today()
    text = context.vault.admit(edge.say(names))
    due = now + seconds(edge.expires, names) if edge.expires else None
    return Question(id, text, edge.for_, asked=now, due=due, asker=context.frame.at)


async def back_off(context: Context, backoff: Backoff) -> Sleep | None:
    """Wait it out, or give what the run is to pause for instead."""
    if (due := await context.world.back_off(backoff)) is None:
        return None
    id = digest(context.frame.id, context.frame.visit, backoff.name)[:12]
    return Sleep(id, "timer", context.world.today(), due)
