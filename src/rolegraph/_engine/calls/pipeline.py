"""Take one call from wanted to settled: look it up, get approval, recheck, try, try again."""

from __future__ import annotations

import asyncio
from collections import ChainMap
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from rolegraph._base.concurrency import stop_if_cancelled
from rolegraph._base.expressions import EvaluationError
from rolegraph._base.values import MARKER, to_value
from rolegraph._engine.calls.budget import Meter
from rolegraph._engine.calls.identity import CallIndex
from rolegraph._engine.calls.model_calls import Misfit, ModelRequest
from rolegraph._engine.calls.priority_semaphore import PrioritySemaphore
from rolegraph._engine.calls.subagents import run_subagent
from rolegraph._engine.context import Caller, Context
from rolegraph._engine.world import DEFAULT_TIMEOUT, Attempt, Outcome
from rolegraph._graph.plans import Step
from rolegraph._graph.tools.registry import Tool
from rolegraph._state.frame import CallState
from rolegraph._state.records import Record
from rolegraph.errors import ToolFailure
from rolegraph.run import Request

_MAX_DOUBLINGS = 10
_REREAD = "its arguments rest on a read that was made again, or on an answer, after a like write"


class Waiting(Exception):
    """A call needs a person before it can start, or its sub-agent does before it can go on."""

    def __init__(self, *requests: Request) -> None:
        self.requests = list(requests)


@dataclass
class CallSite:
    """The place that wants a call, and what it demands of it."""

    step: str
    tool: Tool
    item: int | None = None
    options: Step | None = None
    approval: str = ""  # Why the step itself asks for approval.
    reread: bool = False  # Its arguments rest on a read that was made again.
    recheck: Callable[[], Awaitable[None]] | None = None
    purpose: str | None = None
    question: ModelRequest | None = None  # Where the call is one of a model.
    adopts_early: bool = False  # No write comes before it, so an early read will do.
    timeout: float | None = None  # The step's own.
    rank: float = 0  # Of the calls that wait for a place, the highest gets it.


def doubled(seconds: float, times: int) -> float:
    return float(seconds * 2 ** min(times, _MAX_DOUBLINGS))


def key_of(tool: Tool, args: dict[str, Any]) -> str | None:
    """Work out a write's business key, or raise an `invalid` failure."""
    if tool.policy.key is None:
        return None
    try:
        key: str = tool.policy.key(tool.with_defaults(args))
    except EvaluationError as error:
        raise ToolFailure("invalid", f"the key of {tool.name} cannot be made: {error}") from None
    if MARKER.search(key):
        raise ToolFailure("invalid", f"the key of {tool.name} holds a secret, which is not stored")
    return key


class CallPipeline:
    """Makes the calls of one visit, within its limits."""

    def __init__(
        self, context: Context, plan: str, earlier: list[Record], names: dict[str, Any], width: int
    ) -> None:
        """`names` is what a policy may read beside a call's arguments."""
        self._context, self._frame, self._names = context, context.frame, names
        self.index = CallIndex(context.frame, plan, earlier, context.place.scope)
        self._width = PrioritySemaphore(width)
        tools = context.graph.tools.items()
        self._tool_widths = {
            n: PrioritySemaphore(t.policy.concurrency) for n, t in tools if t.policy.concurrency
        }
        # A caller's limits are shared, except on graphs, whose places it holds while they run.
        self._shared = {
            n: s for n, s in self._tool_widths.items() if n not in context.graph.children
        }
        self._shared |= context.caller.tool_widths if context.caller else {}
        self._tool_widths |= self._shared
        self._turnstiles = {name: PrioritySemaphore(1) for name, tool in tools if tool.policy.rate}
        self._busy: dict[str, asyncio.Event | None] = {}  # Calls, and what their twins wait on.
        *_, top = context.upwards()
        self._place, self._pauses = context.place, top.frame.pauses
        reads = (c for c in self._frame.calls.values() if c.effect == "read" and not c.model)
        self._untouched = {call.id: call for call in reads}
        self._meter = Meter(context, earlier)

    async def settle(self, call: CallState, site: CallSite) -> Any:
        """Give the call's value, making it if need be. Raises `ToolFailure` or `Waiting`."""
        if call.round < self._frame.round and call.done:
            where = {"step": site.step, "item": site.item, "plan": call.plan, "slot": call.slot}
            self._context.record("kept", call=call.id, tool=call.tool, args=call.args, **where)
        call.round, call.step = self._frame.round, site.step
        while call.id in self._busy:
            settled = self._busy[call.id] = self._busy[call.id] or asyncio.Event()
            await settled.wait()
        self._busy[call.id] = None
        try:
            if call.effect != "read" or call.asked or site.approval or site.tool.approve:
                await self.authorise(call, site)
            if site.recheck:
                await self._recheck(call, site)
            while not call.done and (not call.failure or self._may_try(call, site)):
                await self._try(call, site)
        finally:
            if twins := self._busy.pop(call.id):
                twins.set()
        if call.failure:
            raise ToolFailure(*call.failure)
        return call.value

    async def authorise(self, call: CallState, site: CallSite) -> None:
        """Settle a call from the journal if that can, and else raise `Waiting` if it must wait."""
        if call.done or call.failure:
            return
        if call.effect != "read":
            call.key = key_of(site.tool, call.args)
        if (
            (call.key or call.unsure)
            and not site.tool.is_graph
            and (outcome := await self._context.world.look_up(self.attempt(call, site)))
        ):
            self._apply(call, outcome)
        # What may have happened must be seen through, under the same key, and needs no new leave.
        elif not (call.unsure or call.approved or call.child) and (
            why := self._why_approve(call, site)
        ):
            call.args = site.tool.function.spelled_out(call.args, self._context.world.admit)
            id = call.request_id(self._frame.id)
            raise Waiting(Request(id, "approval", call.tool, call.args, step=site.step, why=why))

    async def _recheck(self, call: CallState, site: CallSite) -> None:
        try:
            if site.recheck and not (call.done or call.failure or call.unsure or call.child):
                await site.recheck()
        except ToolFailure as failure:
            call.failure, call.tries = [failure.kind, failure.message], 0
            call.approved &= failure.kind != "doubt"  # It was given on facts that changed.

    def _why_approve(self, call: CallState, site: CallSite) -> str:
        tool = site.tool
        if site.approval:
            return site.approval
        if call.asked:
            return "it was rejected before, or what it was approved on has changed"
        for condition in tool.approve:
            try:
                if condition(ChainMap(tool.with_defaults(call.args), self._names)):
                    return f"the policy of {tool.name} has `approve: {condition.text}`"
            except EvaluationError as error:
                return f"the policy of {tool.name} could not be decided: {error}"
        if call.tool in self.index.graphs_left_half_done:
            return "an earlier call of it, with other arguments, wrote and then failed"
        repeats = call.effect == "write" and call.tool in self.index.tools_with_kept_writes
        return _REREAD if repeats and site.reread and not call.attempts else ""

    def _option(self, site: CallSite, name: str) -> Any:
        own = getattr(site.options, name, None)
        return getattr(site.tool.policy, name) if own is None else own

    def _may_try(self, call: CallState, site: CallSite) -> bool:
        if not call.failure:
            return True
        return call.failure[0] == "transient" and 0 < call.tries <= (
            self._option(site, "retry") or 0
        )

    def attempt(self, call: CallState, site: CallSite) -> Attempt:
        tool, prompt = site.tool, site.question.prompt if site.question else None
        own, other = tool.policy.timeout, site.timeout
        timeout = min(own, other) if own and other else own or other or DEFAULT_TIMEOUT
        return Attempt(
            call,
            call.attempts + 1,
            tool,
            self._place,
            site.step,
            site.item,
            timeout,
            site.purpose,
            prompt,
            self._pauses,
        )

    async def _try(self, call: CallState, site: CallSite) -> None:
        attempt = self.attempt(call, site)
        if site.adopts_early and call.signature in self._frame.early:
            self._frame.early.remove(call.signature)
            attempt = replace(attempt, early=True)
        outcome = await self._make(attempt, site.rank)
        if site.question:
            outcome = await self._read_reply(call, site, outcome)
        self._apply(call, outcome)
        if not call.done and self._may_try(call, site):
            stop_if_cancelled()
            wait = doubled(self._option(site, "backoff") or 0, call.tries - 1)
            await self._context.world.back_off(wait, outcome.retry_after)
        elif outcome.retry_after:
            self._frame.retry_after = max(self._frame.retry_after, outcome.retry_after)

    async def _read_reply(
        self, call: CallState, site: CallSite, outcome: Outcome, *, is_last: bool = False
    ) -> Outcome:
        """Turn a model's reply into the call's value, asking once more if its fields are wrong."""
        assert site.question is not None
        try:
            return outcome if outcome.kind else Outcome(site.question.read(to_value(outcome.value)))
        except ToolFailure as failure:
            if is_last or not isinstance(failure, Misfit):
                return Outcome(kind=failure.kind, message=failure.message)
            site = replace(site, question=site.question.corrected(outcome.value, failure.message))
        call.attempts += 1
        outcome = await self._make(self.attempt(call, site), site.rank)
        return await self._read_reply(call, site, outcome, is_last=True)

    async def read_afresh(self, read: CallState, id: str, site: CallSite) -> Any:
        """Make a finished read again under another id, leaving the kept one as it is."""
        fresh = replace(read, id=id, attempts=self._frame.rechecks.get(id, 0), tries=0)
        fresh.done, fresh.failure, fresh.child = False, None, None
        try:
            while not fresh.done and self._may_try(fresh, site):
                await self._try(fresh, site)
        except Waiting:
            raise ToolFailure("error", f"{read.tool} cannot pause during a recheck") from None
        finally:
            self._frame.rechecks[id] = fresh.attempts
        if fresh.failure:
            raise ToolFailure(*fresh.failure)
        return fresh.value

    async def _make(self, attempt: Attempt, rank: float) -> Outcome:
        # The tool's own limits come first, so that its queue does not hold the executor's places.
        tool = attempt.tool
        if own := self._tool_widths.get(tool.name):
            await own.enter(rank)
        try:
            if tool.name in self._turnstiles:
                await self._enter_at_its_rate(attempt, rank)
            elif not self._width.try_enter():
                await self._width.enter(rank)
            try:
                return await (self._delegate if tool.is_graph else self._meter.call)(attempt)
            finally:
                self._width.leave()
        finally:
            if own:
                own.leave()

    async def _enter_at_its_rate(self, attempt: Attempt, rank: float) -> None:
        """The wait comes last, or starts would bunch up. So only one call at a time does it."""
        turnstile = self._turnstiles[attempt.tool.name]
        await turnstile.enter(rank)
        try:
            await self._width.enter(rank)
            try:
                await self._context.world.pace(attempt)
            except BaseException:
                self._width.leave()
                raise
        finally:
            turnstile.leave()

    async def _delegate(self, attempt: Attempt) -> Outcome:
        step = attempt.step + ("" if attempt.item is None else f"[{attempt.item}]")
        caller = Caller(self._context, step, self._meter.call, self._shared)
        if outcome := await run_subagent(attempt.call, attempt.tool, caller):
            return outcome
        assert attempt.call.child is not None
        raise Waiting(*attempt.call.child.pending)

    def _apply(self, call: CallState, outcome: Outcome) -> None:
        call.attempts += 1
        call.tries += 1
        call.value, call.unsure = outcome.value, outcome.unsure
        call.done = outcome.happened or not outcome.kind
        call.failure = [outcome.kind, outcome.message, outcome.data] if outcome.kind else None
        if (call.done and outcome.made) or call.unsure:
            call.made_in = self._frame.round
        if call.effect == "read" and call.done and call.id in self._frame.calls and not call.model:
            self._untouched[call.id] = call
        elif call.effect == "write" and (call.done or call.unsure):
            effect_of = self._context.graph.effect_of
            for read in list(self._untouched.values()):
                if read.done and effect_of(call.tool).shares(effect_of(read.tool)):
                    self._untouched.pop(read.id).touched = True
