"""Runs as the journal holds them. Nothing here needs the run's graph."""

from __future__ import annotations

import asyncio
import time
from typing import Any

from rolegraph._engine.world import DEFAULT_TIMEOUT
from rolegraph._graph.graph import Graph
from rolegraph._hosts.history import requests_of, usage_of
from rolegraph._hosts.session import record_end
from rolegraph._journal import Journal, Record
from rolegraph._journal import frames as shelf
from rolegraph._journal.journal import ENDED, RunBusy
from rolegraph._journal.store import FRAME, thread_of
from rolegraph._state.frame import CallState, Frame
from rolegraph.errors import RunError
from rolegraph.run import Run, Usage


def start_record(graph: Graph, frame: Frame, *, embedded: bool = False) -> Record:
    body = {"input": frame.input, "first": frame.at, "embedded": embedded}
    return Record("start", 0, body | describe_graph(graph), ref="start")


def describe_graph(graph: Graph) -> dict[str, Any]:
    return {
        "name": graph.name,
        "graph": graph.reference,
        "files": graph.all_files(),
        "tools": graph.tool_files,
        "models": graph.models.names(),
    }


def load_frame(journal: Journal, run: str) -> Frame:
    """Give where a run stands: at its end, at its checkpoint, or at its start."""
    if journal.find(run).status not in ENDED and (saved := _checkpoint(journal, run)):
        return Frame.of(saved, lambda data: journal.restore(run, data))
    if ends := journal.read(run, "end"):
        return Frame.of(ends[-1].body["frame"])
    start = journal.start_of(run)
    return Frame.new(run, journal.find(run).agent, start["first"], start["input"])


def _checkpoint(journal: Journal, run: str) -> str | None:
    if "temporal" in journal.start_of(run):
        return shelf.get(journal.db, run, "frame")
    saved = journal.db.saver().get_tuple(thread_of(run))
    return saved.checkpoint["channel_values"].get(FRAME) if saved else None


def drop_checkpoints(journal: Journal, run: str) -> None:
    journal.db.saver().delete_thread(thread_of(run)["configurable"]["thread_id"])


def require_home(journal: Journal, run: str, *, on_temporal: bool = False) -> None:
    """Refuse to go on with a run anywhere but where it began."""
    address = journal.start_of(run).get("temporal")
    if address and not on_temporal:
        raise RunError(
            f"Run {run} lives on Temporal. Add --temporal {address} (temporal={address!r})."
        )
    if on_temporal and not address:
        raise RunError(f"Run {run} is not on Temporal. Leave out --temporal (temporal=).")


def require_own(journal: Journal, run: str) -> None:
    require_home(journal, run)
    if journal.start_of(run)["embedded"]:
        raise RunError(f"Run {run} is embedded in a LangGraph app. Go on with it through that app.")


async def cancel(journal: Journal, run: str) -> Run:
    """End a run as cancelled. A live owner is asked to, and first finishes its writes in flight."""
    db = journal.db
    await db.do(require_home, journal, run)
    if (await db.do(journal.find, run)).status not in ENDED:
        await db.do(journal.ask_cancel, run)
    deadline = time.monotonic() + DEFAULT_TIMEOUT
    while True:
        try:
            async with journal.own(run) as lease:
                frame = await db.do(load_frame, journal, run)
                if frame.status is None:
                    await db.do(mark_cancelled, journal, frame)
                    await record_end(lease, frame)
                    await db.do(drop_checkpoints, journal, run)
                return frame.to_run()
        except RunBusy:
            if time.monotonic() > deadline:
                raise RunError(f"Run {run} was asked to cancel, and is still writing.") from None
            await asyncio.sleep(0.05)


def mark_cancelled(journal: Journal, frame: Frame) -> None:
    """End the frame, listing as unknown the writes that a dead owner left without an outcome."""
    frame.status, frame.reason, frame.pending = "cancelled", "cancelled", []
    records = journal.read(frame.id)
    _catch_up(frame.usage, usage_of(records, frame))
    last = {r.body["call"]: r for r in records if r.kind in ("intent", "call")}
    for id, record in last.items():
        body = record.body
        if record.visit >= frame.visit and (record.kind == "intent" or body.get("unsure")):
            fresh = CallState(
                id, body["tool"], body["args"], "", body["effect"], frame.lap, frame.round
            )
            holder = next((f for f in frame.family() if id in f.calls), frame)
            call = holder.calls.setdefault(id, fresh)
            if call.attempts < body["attempt"]:
                call.unsure, call.key, call.step = True, body.get("key"), body["step"]


def _catch_up(usage: Usage, recorded: Usage) -> None:
    """A checkpoint knows nothing of the visit in which its owner died, but the records do."""
    for unit in ("visits", "tool_calls", "model_calls", "tokens", "cost", "seconds"):
        setattr(usage, unit, max(getattr(usage, unit), getattr(recorded, unit)))
    for node, spent in recorded.by_node.items():
        known = usage.by_node.get(node, spent)
        usage.by_node = usage.by_node | {node: {k: max(n, known[k]) for k, n in spent.items()}}


def prune(journal: Journal, run: str) -> bool:
    """Delete a run, if it has ended and leaves nothing for a person to settle."""
    if not journal.db.try_lock(run):
        return False
    try:
        info = journal.find(run)
        if info.status not in ENDED or requests_of(journal, info):
            return False
        drop_checkpoints(journal, run)
        if "temporal" in journal.start_of(run):
            shelf.clear(journal.db, run)
        journal.delete(run)
        return True
    finally:
        journal.db.unlock(run)
