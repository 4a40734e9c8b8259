"""Make a write at most once: its intent is committed first, by a claim that one caller wins."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from rolegraph._base.codec import digest
from rolegraph._base.concurrency import shielded, stop_if_cancelled
from rolegraph._engine.world import OUT_OF_TIME, Attempt
from rolegraph._journal import Lease
from rolegraph._journal.claims import Claim, Intent, claim_key
from rolegraph._runtime.recorded_calls import call_record, intent_record
from rolegraph._runtime.secret_recovery import Secrets
from rolegraph._state.records import Outcome

GRACE = 2.0  # Seconds that a tool of undeclared effect gets to finish when its run must stop.
_POLL = 0.02  # Seconds between looks at a key that another call holds.


@dataclass(frozen=True)
class Writes:
    lease: Lease
    secrets: Secrets
    clock: Callable[[], float]
    time_left: Callable[[], float]
    invoke: Callable[[Attempt, str, float], Awaitable[Outcome]]  # With a key, and the time left.

    async def look_up(self, attempt: Attempt) -> Outcome | None:
        outcome = _decided(await self.lease.peek(await self._intent(attempt)), attempt)
        if outcome:
            now = self.clock()
            self.lease.note(
                replace(call_record(attempt, outcome, now, now), looked_up=attempt.pauses)
            )
        return outcome

    async def make(self, attempt: Attempt, *, was_begun: bool) -> Outcome:
        patience = None if attempt.call.effect == "write" else GRACE
        began = self.clock()
        while not (outcome := await shielded(self._claim_and_make(attempt, was_begun), patience)):
            if self.time_left() <= 0 or self.clock() - began > attempt.timeout:
                message = f"another call still holds the key '{attempt.call.key}'"
                outcome = Outcome(kind="transient", message=message, made=False)
                outcome = OUT_OF_TIME if self.time_left() <= 0 else outcome
                outcome = replace(outcome, unsure=attempt.call.in_doubt)
                self.lease.note(call_record(attempt, outcome, began, self.clock()))
                break
            stop_if_cancelled()
            await asyncio.sleep(_POLL)
        return outcome

    async def _intent(self, attempt: Attempt) -> Intent:
        call, tool = attempt.call, attempt.tool
        args = tool.function.without_defaults(call.args)
        if call.key is not None:
            args = await self.secrets.comparable(args, call.key)
        fingerprint = digest(call.tool, args)
        lasts, shares = tool.repeatable_for, call.shares or []
        return Intent(claim_key(call), call.id, fingerprint, lasts, call.in_doubt, shares)

    async def _claim_and_make(self, attempt: Attempt, was_begun: bool) -> Outcome | None:
        """Commit the intent, call the tool and commit the outcome. None: the key is busy."""
        intent, started = await self._intent(attempt), self.clock()
        claim = await self.lease.claim(intent, intent_record(attempt))
        if claim.state == "busy":
            return None
        if outcome := _decided(claim, attempt):
            outcome = replace(outcome, made=was_begun)
            self.lease.note(call_record(attempt, outcome, started, self.clock()))
            return outcome
        # A budget never cuts off a declared write: not knowing costs more than the wait.
        left = math.inf if attempt.call.effect == "write" else self.time_left() + GRACE
        try:
            key = digest(intent.key, claim.fingerprint, claim.generation)
            outcome = await self.invoke(attempt, key, left)
        except asyncio.CancelledError:
            outcome = Outcome(kind="transient", message="the run was stopped", unsure=True)
        if outcome.kind and not outcome.happened and (outcome.unsure or claim.unsure):
            outcome = _unsure(outcome, attempt, may_repeat=attempt.tool.repeatable_for > 0)
        elif outcome.proof == "lacking" and attempt.call.key is not None:
            outcome = replace(outcome, unsure=True)
        if attempt.call.key is not None:
            outcome = replace(outcome, generation=claim.generation)
        record = call_record(attempt, outcome, started, self.clock())
        await shielded(self.lease.finish(intent, claim, record))
        return outcome


def _decided(claim: Claim, attempt: Attempt) -> Outcome | None:
    """Give the outcome that a claim settles without a call, if it does."""
    if claim.state == "done" and attempt.purpose == "undo" and claim.call != attempt.call.id:
        message = f"its key '{attempt.call.key}' was spent by an earlier call, in run {claim.run}"
        return Outcome(kind="conflict", message=message, made=False)
    if claim.state == "done":
        return Outcome(claim.value, made=False, generation=claim.generation)
    if claim.state == "forgotten":
        message = "its key was spent by a run that has since been forgotten"
        return Outcome(kind="conflict", message=message, made=False)
    if claim.state == "conflict":
        key = "its key" if attempt.tool.bound else f"the key '{attempt.call.key}'"  # For a model.
        message = f"run {claim.run} used {key} with other arguments"
        return Outcome(kind="conflict", message=message, made=False)
    if claim.state == "over_quota":
        told = dict(claim.value)
        sentence, unsure = told.pop("sentence"), claim.unsure
        return Outcome(kind="refused", message=sentence, data=told, made=False, unsure=unsure)
    if claim.state == "unknown":
        why = ", and its idempotency key may be forgotten by now" * attempt.tool.idempotent
        outcome = Outcome(
            message=f"run {claim.run} started it{why}", made=False, generation=claim.generation
        )
        return _unsure(outcome, attempt, may_repeat=False)
    return None


def _unsure(outcome: Outcome, attempt: Attempt, *, may_repeat: bool) -> Outcome:
    outcome = replace(outcome, unsure=True, proof=None)
    if may_repeat and outcome.kind != "unknown_outcome":
        return outcome
    message = f"{attempt.tool.name} may or may not have happened ({outcome.message})"
    kind = "budget" if outcome.kind == "budget" else "unknown_outcome"
    return replace(outcome, kind=kind, message=message)
