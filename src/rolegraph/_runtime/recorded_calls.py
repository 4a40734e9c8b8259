"""Attempts and outcomes as the journal holds them, and looking them up again."""

from __future__ import annotations

import math
import operator
from dataclasses import fields
from typing import Any

from rolegraph._engine.world import Attempt, Outcome
from rolegraph._state.place import VisitId
from rolegraph._state.records import Record

_DEFAULTS = {field.name: field.default for field in fields(Outcome)}
_REST = operator.attrgetter(*(name for name in _DEFAULTS if name != "value"))
_USUAL = _REST(Outcome())


def describe_attempt(attempt: Attempt) -> dict[str, Any]:
    call = attempt.call
    body: dict[str, Any] = {
        "call": call.id,
        "attempt": attempt.number,
        "step": attempt.step,
        "tool": call.tool,
        "args": call.args,
        "effect": call.effect,
        "plan": call.plan,
        "slot": call.slot,
    }
    if attempt.item is not None:
        body["item"] = attempt.item
    if call.key is not None:
        body["key"] = call.key
    if attempt.purpose:
        body["purpose"] = attempt.purpose
    if attempt.prompt:
        body |= {"model": attempt.prompt.model, "prompt": attempt.prompt.messages}
    if attempt.early:
        body["early"] = True
    return body


def describe_outcome(outcome: Outcome) -> dict[str, Any]:
    if _REST(outcome) == _USUAL:
        return {"value": outcome.value}
    return {k: v for k, v in vars(outcome).items() if k == "value" or v != _DEFAULTS[k]}


def call_record(
    attempt: Attempt, outcome: Outcome, started: float, ended: float, **more: Any
) -> Record:
    body = describe_attempt(attempt)
    body.update(describe_outcome(outcome), **more)
    if attempt.prompt and attempt.prompt.price and outcome.tokens:
        body["cost"] = attempt.prompt.price.of(*outcome.tokens)
    body["started"], body["seconds"] = _micro(started), _micro(ended - started)
    return attempt.place.record("call", body)


def _micro(seconds: float) -> float:
    return round(seconds * 1e6) / 1e6  # Three times as quick as round(seconds, 6).


def read_outcome(body: dict[str, Any]) -> Outcome:
    return Outcome(**{name: body[name] for name in _DEFAULTS if name in body})


class Recorded:
    """An index of a run's records by call and attempt, and by place."""

    def __init__(self, records: list[Record]) -> None:
        self._calls: dict[tuple[int, str], list[Record]] = {}
        self._attempts: dict[tuple[str, int], Record] = {}
        self._latest: dict[tuple[str, int, str], Record] = {}
        for record in records:
            place = VisitId.of(record)
            self._latest[record.kind, place.visit, place.scope] = record
            if record.kind in ("intent", "call", "kept"):
                parts = place.scope.split("/")
                for depth in range(1, len(parts) + 1):
                    self._calls.setdefault((place.visit, "/".join(parts[:depth])), []).append(
                        record
                    )
            if record.kind in ("intent", "call"):
                self._attempts[record.body["call"], record.body["attempt"]] = record

    def calls_at(self, place: VisitId) -> list[Record]:
        """Give the records of a visit's calls, with those of the sub-agents inside it."""
        return self._calls.get((place.visit, place.scope), [])

    def body(self, kind: str, place: VisitId) -> dict[str, Any] | None:
        record = self._latest.get((kind, place.visit, place.scope))
        return record.body if record else None

    def began(self, attempt: Attempt) -> bool:
        return (attempt.call.id, attempt.number) in self._attempts

    def outcome(self, attempt: Attempt) -> Outcome | None:
        record = self._attempts.get((attempt.call.id, attempt.number))
        return read_outcome(record.body) if record and record.kind == "call" else None

    def looked_up(self, attempt: Attempt) -> Outcome | None:
        """Give an outcome that needed no call, if the run had learnt it by this point."""
        record = self._attempts.get((attempt.call.id, attempt.number))
        is_known = record and record.body.get("looked_up", math.inf) <= attempt.pauses
        return read_outcome(record.body) if record and is_known else None
