"""The events that records stand for, the same whether a run is watched live or in its journal."""

from __future__ import annotations

from collections.abc import Iterator

from rolegraph import events
from rolegraph._base.values import to_value
from rolegraph._state.records import (
    AttemptRecord,
    CallRecord,
    DecisionRecord,
    IntentRecord,
    NodeRecord,
    Record,
)


def start_of(run: str, record: AttemptRecord) -> events.StepStarted:
    who = run, record.visit.within, record.step, record.item, record.tool
    return events.StepStarted(*who, to_value(record.args), record.attempt)


def event_of(run: str, record: Record) -> events.Event | None:
    """Give the event of something that has finished. Its values are copies."""
    within = record.visit.within
    match record:
        case NodeRecord(node=node, role=role):
            value, failures = to_value(record.value), list(record.failures)
            return events.NodeFinished(run, within, node, role, value, failures)
        case DecisionRecord(node=node, kind=kind):
            return events.Decision(run, within, node, kind, record.to, record.reason, record.when)
        case CallRecord(outcome=outcome) if outcome.made:
            return events.StepFinished(
                **{
                    name: part
                    for name, part in vars(start_of(run, record)).items()
                    if name != "type"
                },
                value=to_value(outcome.value),
                failure=outcome.kind,
                message=outcome.message,
                seconds=record.seconds,
            )
    return None


def events_of(
    run: str, records: list[Record], begun: set[tuple[str, int]]
) -> Iterator[events.Event]:
    """Give the events of stored records. `begun` keeps the writes in flight from call to call."""
    for record in records:
        event = event_of(run, record)
        if isinstance(record, IntentRecord):
            begun.add(record.id)
            yield start_of(run, record)
        elif isinstance(record, CallRecord) and event:  # A read has no record of its start.
            yield from () if record.id in begun else [start_of(run, record)]
            begun.discard(record.id)
        yield from [event] if event else ()
