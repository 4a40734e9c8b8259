"""Count what a visit spends, and let no call start that the budget cannot cover.

A model call first reserves the most that it could use. Calls that run side by side therefore
cannot spend together what each alone could afford.
"""

from __future__ import annotations

import asyncio
import math
from dataclasses import replace
from decimal import Decimal

from rolegraph._engine.context import Context
from rolegraph._engine.world import Attempt, Prompt
from rolegraph._graph.spec.models import DEFAULT_MAX_TOKENS, Price
from rolegraph._state.frame import Frame
from rolegraph._state.history import count_reply
from rolegraph._state.records import AttemptRecord, CallRecord, Outcome, StepRecord
from rolegraph.errors import ToolFailure

_FREE = Price(input=Decimal(0), output=Decimal(0))


def _counted(top: Frame) -> dict[str, int]:
    """Give how many attempts of each call a frame and its sub-agents have counted."""
    counts: dict[str, int] = {}
    for frame in top.family():
        counts |= frame.rechecks | {id: call.attempts for id, call in frame.calls.items()}
    return counts


def _in_finished(record: AttemptRecord, frame: Frame) -> bool:
    """Whether a record is of a sub-agent that ended before a pause, and so was counted then."""
    return any(f"/{id}@" in record.visit.scope for id in frame.finished)


def _wanted(prompt: Prompt) -> int:
    return prompt.max_tokens or prompt.models.spec(prompt.model).longest_reply or DEFAULT_MAX_TOKENS


def _cost(outcome: Outcome, price: Price) -> Decimal:
    return price.of(*outcome.tokens or (0, 0), *outcome.cached or ())


class Meter:
    def __init__(self, context: Context, earlier: list[StepRecord]):
        self._context, self._usage = context, context.frame.usage
        self._budget = context.graph.spec.budget
        self._most_calls = self._budget.tool_calls
        self._onward = context.caller.call if context.caller else context.world.call
        # What this visit made before a crash has first claim on the budget, whatever the timing.
        self._paid_tools: set[tuple[str, int]] = set()
        self._paid_models: dict[tuple[str, int], CallRecord] = {}
        counted = _counted(context.frame) if earlier else {}
        for record in earlier:
            if (
                isinstance(record, AttemptRecord)
                and record.attempt > counted.get(record.call, 0)
                and not _in_finished(record, context.frame)
            ):
                self._note_paid(record)
        self._reserved: dict[tuple[str, int], tuple[int, Decimal]] = {}
        self._released = asyncio.Event()

    def _note_paid(self, record: AttemptRecord) -> None:
        if not isinstance(record, CallRecord):
            self._paid_tools.add(record.id)
        elif record.outcome.made and record.model:
            self._paid_models[record.id] = record
        elif record.outcome.made and not record.early:
            self._paid_tools.add(record.id)
            if record.outcome.hedged:
                self._paid_tools.add((record.call, -record.attempt))

    async def call(self, attempt: Attempt) -> Outcome:
        """Make an attempt and count it, or raise a `budget` failure."""
        if attempt.prompt:
            return await self._ask(attempt)
        if attempt.early:  # It was counted when it began.
            return await self._onward(attempt)
        if self._paid_tools and (key := (attempt.call.id, attempt.number)) in self._paid_tools:
            self._paid_tools.remove(key)
        elif self._most_calls is not None and not self._has_room():
            raise self._spent(f"the budget of {self._most_calls} tool calls is spent")
        self._usage.tool_calls += 1
        try:
            outcome = await (self._hedging if attempt.tool.policy.hedge else self._onward)(attempt)
        except ToolFailure:  # A caller's budget has refused it.
            self._usage.tool_calls -= 1
            raise
        self._usage.tool_calls -= not outcome.made
        return outcome

    def _has_room(self) -> bool:
        spent = self._usage.tool_calls + len(self._paid_tools)
        return self._most_calls is None or spent < self._most_calls

    async def _hedging(self, attempt: Attempt) -> Outcome:
        """Count a hedge as it starts or, if it is only read from the journal, afterwards."""
        is_counted = False

        def spare() -> bool:
            nonlocal is_counted
            is_counted = self._has_room() and (attempt.spare is None or attempt.spare())
            self._usage.tool_calls += is_counted
            return is_counted

        outcome = await self._onward(replace(attempt, spare=spare))
        self._paid_tools.discard((attempt.call.id, -attempt.number))
        self._usage.tool_calls += outcome.hedged and not is_counted
        return outcome

    def _spent(self, message: str) -> ToolFailure:
        self._context.frame.overspent = True
        return ToolFailure("budget", message)

    async def _ask(self, attempt: Attempt) -> Outcome:
        assert attempt.prompt is not None
        key, prompt, limit = (
            (attempt.call.id, attempt.number),
            attempt.prompt,
            self._budget.model_calls,
        )
        price, cap = prompt.price or _FREE, prompt.max_tokens
        if (paid := self._paid_models.pop(key, None)) is None:
            cap = await self._admit(prompt, price)
            if limit is not None and self._usage.model_calls + len(self._paid_models) >= limit:
                raise self._spent(f"the budget of {limit} model calls is spent")
        most = (paid.outcome.tokens or (0, 0)) if paid else (prompt.input_tokens, cap or 0)
        self._reserved[key] = sum(most), _cost(paid.outcome, price) if paid else price.most(*most)
        self._usage.model_calls += 1
        is_lowered = cap is not None and cap < _wanted(prompt)
        capped = replace(prompt, max_tokens=cap, is_rationed=is_lowered or prompt.is_rationed)
        try:
            outcome = await self._onward(replace(attempt, prompt=capped))
            self._context.frame.overspent |= is_lowered and outcome.kind == "budget"
        except ToolFailure:
            self._usage.model_calls -= 1
            raise
        finally:
            del self._reserved[key]
            self._released.set()
        self._usage.model_calls -= not outcome.made
        self._count(outcome, price)
        return outcome

    async def _admit(self, prompt: Prompt, price: Price) -> int | None:
        """Wait until the budget has room for a call, and give the limit for its reply."""
        if self._budget.tokens is None and self._budget.cost is None:
            return prompt.max_tokens
        sent, wanted = prompt.input_tokens, _wanted(prompt)
        while (room := self._room(sent, price)) < wanted and self._reserved:
            self._released.clear()
            await self._released.wait()
        if room < 1:
            raise self._spent("the budget of tokens or cost cannot cover another reply")
        return int(min(room, wanted))

    def _room(self, sent: int, price: Price) -> float:
        """Give how many tokens a reply may have, after what is spent and what is reserved."""
        held = list(self._reserved.values())
        for paid in self._paid_models.values():
            held.append((sum(paid.outcome.tokens or ()), paid.cost or Decimal(0)))
        room = math.inf
        if self._budget.tokens is not None:
            room = self._budget.tokens - self._usage.tokens - sum(t for t, _ in held) - sent
        if self._budget.cost is not None:
            left = (
                self._budget.cost - self._usage.cost - sum(c for _, c in held) - price.most(sent, 0)
            )
            if left < 0 or price.output:
                room = min(room, int(left / price.of(0, 1)) if left > 0 else 0)
        return room

    def _count(self, outcome: Outcome, price: Price) -> None:
        usage, node = self._usage, self._context.frame.at
        count_reply(
            usage, node, int(outcome.made), sum(outcome.tokens or ()), _cost(outcome, price)
        )
        usage.tool_calls += len(outcome.reads or ())
        self._context.frame.early += outcome.reads or []
