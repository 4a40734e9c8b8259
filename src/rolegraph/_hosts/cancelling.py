"""End a run as cancelled, whatever its host, and whether or not its owner lives."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rolegraph._graph.spec.base import DEFAULT_TIMEOUT
from rolegraph._hosts.host import Home
from rolegraph._journal import Journal, Lease, Superseded
from rolegraph._state.frame import CallState, Frame
from rolegraph._state.history import ENDED
from rolegraph.errors import RunBusy, RunError


async def cancel(
    journal: Journal,
    run: str,
    home: Home,
    seize: Callable[[str], contextlib.AbstractAsyncContextManager[Lease]],
) -> Frame:
    """End a run as cancelled. That takes no graph.

    `seize` raises `RunBusy` while the run has a live owner, who hears of the cancel from the
    journal, and first finishes the writes in flight.
    """
    stored = await journal.load(run)
    home.require_server_of(run, stored.start)
    if stored.row.status in ENDED:
        return stored.frame
    await journal.ask_cancel(run)
    deadline = time.monotonic() + DEFAULT_TIMEOUT
    while time.monotonic() < deadline:
        with contextlib.suppress(RunBusy, Superseded):
            async with seize(run) as lease:
                stored = await journal.load(run)
                if stored.row.status not in ENDED:
                    await end_as_cancelled(journal, lease, stored.frame)
                return stored.frame
        await asyncio.sleep(0.05)
    raise RunError(f"Run {run} was asked to cancel, and is still writing.")


async def end_as_cancelled(journal: Journal, lease: Lease, frame: Frame) -> None:
    await lease.flush()
    await mark_cancelled(journal, frame)
    await lease.save(frame, is_last=True)


async def mark_cancelled(journal: Journal, frame: Frame) -> None:
    """End a frame as cancelled.

    It knows nothing of a visit in which its owner died, so it learns from the records what was
    spent, and which writes were left without an outcome.
    """
    frame.status, frame.reason, frame.waits = "cancelled", "cancelled", []
    history = await journal.history(frame.id)
    history.name_the_last_visit(frame.at)
    for tool, made in frame.made.items():
        made |= {
            id: it
            for id, it in history.calls_of(tool).items()
            if it.order[0] >= frame.visit and id not in made
        }
    usage, recorded = frame.usage, history.recorded_usage()
    for unit in ("visits", "tool_calls", "model_calls", "tokens", "cost", "seconds"):
        setattr(usage, unit, max(getattr(usage, unit), getattr(recorded, unit)))
    for node, spent in recorded.by_node.items():
        known = usage.by_node.get(node, spent)
        usage.by_node = usage.by_node | {node: {k: max(n, known[k]) for k, n in spent.items()}}
    for id, last in {call.record.call: call for call in history.attempts.values()}.items():
        if last.visit.top >= frame.visit and (last.failure == "unfinished" or last.outcome.unsure):
            it = last.record
            fresh = CallState(id, it.tool, it.args, "", it.effect, frame.lap, frame.round)
            calls = next((f for f in frame.family() if id in f.calls), frame).calls
            if (call := calls.get(id, fresh)).attempts < it.attempt:
                seen: dict[str, Any] = {"attempts": it.attempt, "key": it.key, "step": it.step}
                calls[id] = replace(call, status="in_doubt", tenant=frame.tenant, **seen)
