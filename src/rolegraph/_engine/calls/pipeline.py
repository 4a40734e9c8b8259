"""Take one call from wanted to settled: pass the guards, wait for a place, try, try again."""

from __future__ import annotations

import asyncio
import functools
import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rolegraph._base.concurrency import stop_if_cancelled
from rolegraph._base.secrets import markers
from rolegraph._base.values import to_value
from rolegraph._engine.calls.budget import Meter
from rolegraph._engine.calls.guards import (
    BEFORE_EACH_TRY,
    UP_TO_APPROVAL,
    Guard,
    Scene,
    is_guarded,
    rule_on,
)
from rolegraph._engine.calls.identity import CallIndex
from rolegraph._engine.calls.model_calls import Misfit
from rolegraph._engine.calls.priority_semaphore import PrioritySemaphore
from rolegraph._engine.calls.rules import Rulebook
from rolegraph._engine.calls.site import CallSite
from rolegraph._engine.calls.subagents import run_subagent
from rolegraph._engine.context import Caller, Context
from rolegraph._engine.waiting import back_off
from rolegraph._engine.world import Attempt, Backoff
from rolegraph._graph.spec.base import MOST_DOUBLINGS
from rolegraph._graph.tools.conditions import as_received
from rolegraph._state.frame import CallFailure, CallState
from rolegraph._state.records import ChosenRecord, KeptRecord, Outcome, StepRecord
from rolegraph._state.waits import Approval, Confirmation, Wait
from rolegraph.errors import ToolFailure


class Waiting(Exception):
    """A call must wait before it can start, or its sub-agent must before it can go on."""

    def __init__(self, *waits: Wait) -> None:
        self.waits = list(waits)


def doubled(seconds: float, times: int) -> float:
    return float(seconds * 2 ** min(times, MOST_DOUBLINGS))


class CallPipeline:
    """Makes the calls of one visit, within its limits."""

    def __init__(
        self,
        context: Context,
        plan: str,
        earlier: list[StepRecord],
        names: dict[str, Any],
        width: int,
    ) -> None:
        """`names` is what a policy may read beside a call's arguments."""
        self._context, self._frame = context, context.frame
        self.index = CallIndex(context.frame, context.vault, plan, earlier, context.visit.scope)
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
        self._visit, self._pauses = context.visit, context.top.pauses
        # A cycle would leave every visit to the garbage collector.
        read = functools.partial(CallPipeline.read_afresh, weakref.proxy(self))
        self.rules = Rulebook(context, earlier, read)
        self._scene = Scene(context, self.index, names, self._pauses, self.rules)
        self._remembered = {name for above in context.upwards() for name in above.frame.made}
        self._untouched: dict[str, dict[str, CallState]] = {}  # Finished reads, by tool and id.
        for call in self._frame.calls.values():
            if call.effect == "read" and not call.model and call.has_happened:
                self._untouched.setdefault(call.tool, {})[call.id] = call
        self._meter, self.earlier = Meter(context, earlier), earlier

    async def settle(self, call: CallState, site: CallSite) -> Any:
        """Give the call's value, making it if need be. Raises `ToolFailure` or `Waiting`."""
        if call.round < self._frame.round and call.has_happened:
            self._note(KeptRecord, call, site.step, site.item)
        call.round, call.step = self._frame.round, site.step
        while call.id in self._busy:
            settled = self._busy[call.id] = self._busy[call.id] or asyncio.Event()
            await settled.wait()
        self._busy[call.id] = None
        try:
            if call.resting:
                raise Waiting(call.resting)
            if is_guarded(self._scene, call, site):
                await self.pass_guards(call, site, UP_TO_APPROVAL)
            while self._may_try(call, site):
                is_watched = site.recheck or site.judgement
                if is_watched and await self._is_stopped(call, site, BEFORE_EACH_TRY):
                    break
                await self._try(call, site)
        finally:
            if twins := self._busy.pop(call.id):
                twins.set()
        if call.tool in self._remembered:
            args = as_received(site.tool.function, call.args)
            for above, order in self._context.places(site.order(self._frame)):
                above.frame.remember(call, order, args)
        return _value_of(call)

    def _note(self, kind: type[StepRecord], call: CallState, step: str, item: int | None) -> None:
        what: dict[str, Any] = {"tool": call.tool, "args": call.args, "plan": call.plan}
        record = kind(visit=self._visit, call=call.id, step=step, slot=call.slot, item=item, **what)
        self._context.world.record(record)

    def _note_choice(self, call: CallState, at: CallSite | Attempt) -> None:
        if not (at.purpose or self.index.decided(at.step, at.item)):
            self._note(ChosenRecord, call, at.step, at.item)

    async def pass_guards(self, call: CallState, site: CallSite, guards: Sequence[Guard]) -> None:
        """Settle a call if a guard refuses it or knows its outcome. Raises `Waiting`."""
        if not (call.has_happened or call.failure):
            await self._is_stopped(call, site, guards)

    async def _is_stopped(self, call: CallState, site: CallSite, guards: Sequence[Guard]) -> bool:
        match ruling := await rule_on(self._scene, call, site, guards):
            case Approval() | Confirmation():
                call.awaits = ruling if call.tool in self.rules.tools else None
                if markers(call.args):  # A replay knows no secret by sight.
                    self._note_choice(call, site)
                raise Waiting(ruling)
            case CallFailure():
                call.failure, call.tries = ruling, 0
            case Outcome():
                self._apply(call, ruling)
        return ruling is not None

    def _may_try(self, call: CallState, site: CallSite) -> bool:
        if call.has_happened or not call.failure:
            return not call.has_happened
        return call.failure.kind == "transient" and 0 < call.tries <= int(site.option("retry"))

    async def _try(self, call: CallState, site: CallSite) -> None:
        attempt = site.next_attempt(call, self._visit, self._pauses)
        if site.adopts_early and call.signature in self._frame.early:
            self._frame.early.remove(call.signature)
            attempt = replace(attempt, early=True)
        outcome = await self._make(attempt, site)
        if site.request:
            outcome = await self._read_reply(call, site, outcome)
        self._apply(call, outcome)
        if call.failure and self._may_try(call, site):
            stop_if_cancelled()
            wait = doubled(site.option("backoff"), call.tries - 1)
            # What is judged again before each try is at hand only while the visit goes on.
            may_pause = site.options is not None and not (site.recheck or site.judgement)
            name = f"{call.id}/{call.attempts}"
            backoff = Backoff(wait, outcome.retry_after, self._visit, name, may_pause)
            if sleep := await back_off(self._context, backoff):
                call.resting = sleep
                raise Waiting(sleep)
        elif outcome.retry_after:
            self._frame.retry_after = max(self._frame.retry_after, outcome.retry_after)

    async def _read_reply(
        self, call: CallState, site: CallSite, outcome: Outcome, *, is_last: bool = False
    ) -> Outcome:
        """Turn a model's reply into the call's value, asking once more if its fields are wrong."""
        assert site.request is not None
        try:
            return outcome if outcome.kind else Outcome(site.request.read(to_value(outcome.value)))
        except ToolFailure as failure:
            if is_last or not isinstance(failure, Misfit):
                return Outcome(kind=failure.kind, message=failure.message)
            site = replace(site, request=site.request.corrected(outcome.value, failure.message))
        call.attempts += 1
        outcome = await self._make(site.next_attempt(call, self._visit, self._pauses), site)
        return await self._read_reply(call, site, outcome, is_last=True)

    async def read_afresh(self, read: CallState, id: str, site: CallSite) -> Any:
        """Make a finished read again under another id, leaving the kept one as it is."""
        fresh = replace(read, id=id, attempts=self._frame.rechecks.get(id, 0), tries=0)
        fresh.status, fresh.failure, fresh.child = "open", None, None
        try:
            while self._may_try(fresh, site):
                await self._try(fresh, site)
        except Waiting:
            raise ToolFailure("error", f"{read.tool} cannot pause during a recheck") from None
        finally:
            self._frame.rechecks[id] = fresh.attempts
        return _value_of(fresh)

    async def _make(self, attempt: Attempt, site: CallSite) -> Outcome:
        # The tool's own limits come first, so that its queue does not hold the executor's places.
        tool, rank = attempt.tool, site.rank
        if own := self._tool_widths.get(tool.name):
            await own.enter(rank)
        try:
            if tool.name in self._turnstiles:
                await self._enter_at_its_rate(attempt, rank)
            elif not self._width.try_enter():
                await self._width.enter(rank)
            try:
                if tool.is_graph:
                    return await self._delegate(attempt, site)
                return await self._meter.call(attempt)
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
                if pacing := self._context.world.pacing:
                    await pacing.pace(attempt)
            except BaseException:
                self._width.leave()
                raise
        finally:
            turnstile.leave()

    async def _delegate(self, attempt: Attempt, site: CallSite) -> Outcome:
        step = attempt.step + ("" if attempt.item is None else f"[{attempt.item}]")
        caller = Caller(
            self._context, step, site.order(self._frame), self._meter.call, self._shared
        )
        self._note_choice(attempt.call, attempt)
        if outcome := await run_subagent(attempt.call, attempt.tool, caller):
            return outcome
        assert attempt.call.child is not None
        raise Waiting(*attempt.call.child.waits)

    def _apply(self, call: CallState, outcome: Outcome) -> None:
        call.attempts += 1
        call.tries += 1
        call.is_unsent = outcome.unsure and not outcome.made and not call.is_under_way
        call.value, call.failure, call.status = outcome.value, None, "done"
        if outcome.kind:
            call.failure = CallFailure(outcome.kind, outcome.message, outcome.data)
            call.status = "done" if outcome.happened else "in_doubt" if outcome.unsure else "open"
            if call.status == "open":
                return
        if call.key is not None:
            self._note_key(call, call.key, outcome.generation)
        if outcome.made or call.in_doubt:
            call.made_in = self._frame.round
        if call.effect == "write":
            self._touch_reads(call)
        elif call.effect == "read" and not call.model and call.id in self._frame.calls:
            self._untouched.setdefault(call.tool, {})[call.id] = call

    def _note_key(self, call: CallState, key: str, generation: int) -> None:
        call.generation = generation
        for above in self._context.upwards() if call.has_happened else ():
            if above.graph.may_release:
                above.frame.spent[key] = generation

    def _touch_reads(self, write: CallState) -> None:
        effect_of = self._context.graph.effect_of
        for tool in [it for it in self._untouched if effect_of(write.tool).shares(effect_of(it))]:
            for read in (read for read in self._untouched.pop(tool).values() if read.has_happened):
                read.freshness = "doubted" if read.freshness == "doubted" else "touched"


def _value_of(call: CallState) -> Any:
    if failure := call.failure:
        raise ToolFailure(failure.kind, failure.message, failure.data)
    return call.value
