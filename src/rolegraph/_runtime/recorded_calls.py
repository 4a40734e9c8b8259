"""Attempts as the journal holds them, and looking them up again."""

from __future__ import annotations

from typing import Any, TypeVar

from rolegraph._engine.world import Attempt, Backoff
from rolegraph._state.records import (
    AttemptRecord,
    BackoffRecord,
    CallRecord,
    ClockRecord,
    FunctionRecord,
    IntentRecord,
    NodeRecord,
    Outcome,
    PlanRecord,
    Record,
    StepRecord,
    VisitId,
)

A = TypeVar("A", bound=AttemptRecord)


def _record(kind: type[A], attempt: Attempt, **more: Any) -> A:
    call, prompt = attempt.call, attempt.prompt
    return kind(
        visit=attempt.visit,
        call=call.id,
        attempt=attempt.number,
        step=attempt.step,
        tool=call.tool,
        args=call.args,
        effect=call.effect,
        plan=call.plan,
        slot=call.slot,
        item=attempt.item,
        key=call.key,
        purpose=attempt.purpose,
        model=prompt.model if prompt else None,
        prompt=prompt.messages if prompt else None,
        early=attempt.early,
        **more,
    )


def intent_record(attempt: Attempt) -> IntentRecord:
    return _record(IntentRecord, attempt)


def call_record(attempt: Attempt, outcome: Outcome, started: float, ended: float) -> CallRecord:
    began, seconds = _micro(started), _micro(ended - started)
    record = _record(CallRecord, attempt, outcome=outcome, started=began, seconds=seconds)
    if attempt.prompt and attempt.prompt.price and outcome.tokens:
        record.cost = attempt.prompt.price.of(*outcome.tokens, *outcome.cached or ())
    return record


def _micro(seconds: float) -> float:
    return round(seconds * 1e6) / 1e6  # Three times as quick as round(seconds, 6).


class Recorded:
    """An index of a run's records by attempt, and by visit."""

    def __init__(self, records: list[Record]) -> None:
        self._calls: dict[tuple[int, str], list[StepRecord]] = {}
        self._attempts = {r.id: r for r in records if isinstance(r, AttemptRecord)}
        self._ends = {_key(r.visit): r.seconds for r in records if isinstance(r, NodeRecord)}
        self._functions = {_key(r.visit): r for r in records if isinstance(r, FunctionRecord)}
        self._times = {(*_key(r.visit), r.pause): r for r in records if isinstance(r, ClockRecord)}
        self._backoffs = {
            (*_key(r.visit), r.name): r for r in records if isinstance(r, BackoffRecord)
        }
        self._plans = {
            r.question: r for r in records if isinstance(r, PlanRecord) and r.action == "sought"
        }
        for record in (record for record in records if isinstance(record, StepRecord)):
            parts = record.visit.scope.split("/")
            for depth in range(1, len(parts) + 1):
                key = record.visit.number, "/".join(parts[:depth])
                self._calls.setdefault(key, []).append(record)

    def calls_at(self, visit: VisitId) -> list[StepRecord]:
        """Give the records of a visit's calls, with those of the sub-agents inside it."""
        return self._calls.get(_key(visit), [])

    def clock(self, visit: VisitId, otherwise: float) -> float:
        return self._ends.get(_key(visit), otherwise)

    def time_of(self, visit: VisitId, pauses: int) -> ClockRecord | None:
        return self._times.get((*_key(visit), pauses))

    def backoff(self, backoff: Backoff) -> BackoffRecord | None:
        return self._backoffs.get((*_key(backoff.visit), backoff.name))

    def function(self, visit: VisitId) -> Outcome | None:
        record = self._functions.get(_key(visit))
        return record.outcome if record else None

    def plan(self, sought: PlanRecord) -> PlanRecord | None:
        return self._plans.get(sought.question)

    def began(self, attempt: Attempt) -> bool:
        return (attempt.call.id, attempt.number) in self._attempts

    def outcome(self, attempt: Attempt) -> Outcome | None:
        record = self._attempts.get((attempt.call.id, attempt.number))
        return record.outcome if isinstance(record, CallRecord) else None

    def looked_up(self, attempt: Attempt) -> Outcome | None:
        """Give an outcome that needed no call, if the run had learnt it by this point."""
        record = self._attempts.get((attempt.call.id, attempt.number))
        if isinstance(record, CallRecord) and record.looked_up is not None:
            return record.outcome if record.looked_up <= attempt.pauses else None
        return None


def _key(visit: VisitId) -> tuple[int, str]:
    """Leave out the names of steps, which a changed graph may have changed."""
    return visit.number, visit.scope
