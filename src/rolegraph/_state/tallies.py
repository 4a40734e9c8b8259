"""What a run's records add to its agent's figures. The names are part of the journal's format."""

from __future__ import annotations

import json
from collections import defaultdict
from typing import TypeAlias

from rolegraph._state.history import RunHistory
from rolegraph._state.records import AnswerRecord, CallRecord, EndRecord

Tallies: TypeAlias = dict[tuple[int, str], float]  # By day since 1970, and by name.

DAY = 86400
BUCKETS = (1, 10, 60, 600, 3600, 4 * 3600, DAY, 3 * DAY, 7 * DAY)  # Seconds of a wait.


def tallies_of(history: RunHistory, skip: int) -> Tallies:
    """Count all but the first so many records."""
    found: Tallies = defaultdict(float)
    fresh = {id(record): record for record in history.records[skip:]}

    def add(at: float, amount: float, *name: str) -> None:
        if amount:
            found[int(at // DAY), json.dumps(name)] += amount

    for record in fresh.values():
        if isinstance(record, EndRecord):
            add(record.at, 1, "endings", record.frame.status or "", record.frame.reason or "")
        elif isinstance(record, CallRecord) and record.outcome.made:
            add(record.at, 1, "calls", "model" if record.model else "tool")
            for way, count in zip(("input", "output"), record.outcome.tokens or (), strict=False):
                add(record.at, count, "tokens", way)
            add(record.at, float(record.cost or 0), "cost")
    for refusal in (it for it in history.refusals if id(it.record) in fresh):
        add(refusal.record.at, 1, "refusals", refusal.record.tool, refusal.sentence)
    last = {record.id: record for record in history.of(AnswerRecord)}
    began = {it.wait.id: it.wait.since.timestamp() for it in history.slept}
    for one in (one for one in history.asked if one.answered_at is not None):
        began[one.request.id] = one.request.asked.timestamp() if one.request.asked else one.at
    for end in (last[name] for name in began if name in last and id(last[name]) in fresh):
        seconds = max(0, end.at - began[end.id])
        bucket = next((str(most) for most in BUCKETS if seconds <= most), "+Inf")
        add(end.at, 1, "waits", end.kind, bucket)
        add(end.at, seconds, "waited", end.kind)
    return found
