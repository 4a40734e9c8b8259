"""Run steps of a plan: work out each one's calls, and gather results, failures and requests."""

from __future__ import annotations

import contextlib
import functools
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rolegraph._base.concurrency import stop_if_cancelled
from rolegraph._base.expressions import EvaluationError
from rolegraph._base.secrets import alike, markers
from rolegraph._base.values import Unstorable
from rolegraph._engine.calls.guards import UP_TO_APPROVAL
from rolegraph._engine.calls.identity import signature
from rolegraph._engine.calls.model_calls import request_of_tool
from rolegraph._engine.calls.pipeline import CallPipeline, Waiting
from rolegraph._engine.calls.recheck import Recheck
from rolegraph._engine.calls.site import Asking, CallSite
from rolegraph._engine.context import Context
from rolegraph._engine.scheduler import remaining_paths, schedule
from rolegraph._graph.plans import Plan, Step, ToolCall
from rolegraph._graph.spec.edges import is_named_only
from rolegraph._state.frame import CallState, PlanState, Undo
from rolegraph._state.provenance import Origin, origin_of
from rolegraph._state.records import KeptRecord, StepRecord
from rolegraph._state.waits import Wait
from rolegraph.errors import ToolFailure
from rolegraph.run import Failure


def _may_be_optional(failure: ToolFailure) -> bool:
    return failure.kind != "budget" and not is_named_only(failure.kind, failure.data)


@dataclass(slots=True)
class _Item:
    """What one call of a step came to."""

    index: int | None
    values: Mapping[str, Any]
    call: CallState | None = None
    value: Any = None
    failure: ToolFailure | None = None
    waits: Sequence[Wait] = ()
    args: dict[str, Any] | None = None  # None: it needs no call.
    before: CallState | StepRecord | None = None


@dataclass
class StepRunner:
    context: Context
    plan: Plan
    state: PlanState
    calls: CallPipeline
    values: dict[str, Any]  # What steps may read. It grows as they finish.
    origins: dict[str, Origin]
    _items: dict[str, list[_Item]] = field(default_factory=dict)  # Of unfinished steps.
    _finished: dict[str, list[_Item]] = field(default_factory=dict)

    async def run(self, steps: list[str], *, by_path: bool) -> None:
        """With `by_path`, a free place goes to the step with the longest way still to go."""
        self._places = {name: place for place, name in enumerate(steps)}
        needs = {name: self.plan.needs[name] for name in steps}
        self._ranks: dict[str, float] = {}
        if by_path:
            pacing = self.context.world.pacing
            known = await pacing.durations() if pacing else {}
            usual = sum(known.values()) / len(known) if any(known.values()) else 1.0
            seconds = {name: known.get(self.plan.tools[name], usual) for name in steps}
            self._ranks = remaining_paths(needs, seconds)
        await schedule(needs, self._step, self._ranks)

    def _in_order(self) -> list[tuple[str, _Item]]:
        unfinished = [name for name in self._places if name in self._items]
        return [(name, item) for name in unfinished for item in self._items[name]]

    def failures(self) -> list[Failure]:
        return [
            Failure(
                name,
                item.failure.kind,
                item.failure.message,
                self.context.frame.at,
                item.index,
                item.failure.data,
            )
            for name, item in self._in_order()
            if item.failure
        ]

    def waits(self) -> list[Wait]:
        """List what people are asked now. Confirmations are asked one at a time."""
        waits = {wait.id: wait for _, item in self._in_order() for wait in item.waits}
        first = next((wait for wait in waits.values() if wait.kind == "confirmation"), None)
        return [wait for wait in waits.values() if wait.kind != "confirmation" or wait is first]

    def slots(self) -> dict[str, list[str | None]]:
        steps = (self._finished | self._items).items()
        return {name: [i.call.slot if i.call else None for i in items] for name, items in steps}

    def skipped(self) -> list[str]:
        return [
            name
            for name in self._places
            if name not in self._items and name not in self.state.results
        ]

    async def _step(self, name: str) -> bool:
        step, frame, reread_in = self.plan.steps[name], self.context.frame, -1
        if frame.round:  # Nothing is read again in the first.
            paths = [*step.call.paths, *(step.for_each.source.paths if step.for_each else ())]
            reread_in = max(origin_of(paths, self.origins).reread_in, self.state.origin.reread_in)
        is_list = step.for_each is not None
        items = self._items[name] = self._expand(step) if is_list else [_Item(None, self.values)]
        recheck = None
        if step.recheck:
            origins = ChainMap(self._origins_of_loop(step, items), self.origins)
            recheck = Recheck(self.context, self.calls, name, step.call.tool, origins)
        for item in items:
            self._work_out(name, item)
        is_ruled = step.call.tool in self.calls.rules.tools
        if is_ruled and self.calls.rules.bound(step.call.tool):
            unbound = [item for item in items if item.args is not None and not item.before]
            await schedule(
                dict.fromkeys(range(len(unbound)), ()), lambda i: self._bind(name, unbound[i])
            )
        repeats: dict[str, int] = {}
        wanted = []  # Calls get their identities here, in order, before any of them can start.
        for item in items:
            if site := self._want(name, item, repeats, reread_in == frame.lap, recheck):
                wanted.append((item, site))
        if recheck:
            if await self._any_waits(wanted):
                return False
            recheck.expect([item.call for item, _ in wanted if item.call])
        if len(wanted) == 1:
            await self._settle(*wanted[0])
        elif self.context.graph.effect_of(step.call.tool).is_serial:
            await self._settle_in_turn(wanted)
        else:
            await schedule(
                dict.fromkeys(range(len(wanted)), ()), lambda i: self._settle(*wanted[i])
            )
        if step.optional and not (step.optional == "some" and all(i.failure for i in items)):
            for item in items:
                if item.failure and _may_be_optional(item.failure):
                    item.failure = None
        return self._finish(name, items, is_list and (not items or items[0].index == 0), reread_in)

    def _expand(self, step: Step) -> list[_Item]:
        assert step.for_each is not None
        try:
            bindings = step.for_each.bindings(self.values, step.limit)
        except EvaluationError as error:
            return [_Item(None, {}, failure=ToolFailure("invalid", str(error)))]
        return [_Item(i, ChainMap(bound, self.values)) for i, bound in enumerate(bindings)]

    def _origins_of_loop(self, step: Step, items: list[_Item]) -> dict[str, Origin]:
        """A loop's variables rest on the reads behind its list."""
        if not (step.for_each and items and isinstance(items[0].values, ChainMap)):
            return {}
        origin = origin_of(step.for_each.source.paths, self.origins)
        return dict.fromkeys(items[0].values.maps[0], origin)

    def _finish(self, name: str, items: list[_Item], is_list: bool, reread_in: int) -> bool:
        """Give the step its value and that value's origin, if all its items have one."""
        reads = []
        for item in items:
            if item.failure or item.waits:
                return False
            call = item.call
            reads.append(call.id if call and call.has_happened else None)
            if call and call.again:
                reread_in = self.context.frame.lap
        if self.context.graph.tools[self.plan.tools[name]].effect.kind == "read":
            origin = Origin(reads, "each" if is_list else "one", reread_in)
        else:
            origin = Origin(reread_in=reread_in)
        value = [item.value for item in items] if is_list else items[0].value
        self.values[name] = self.state.results[name] = value
        self.origins[name] = self.state.origins[name] = origin
        self._finished[name] = self._items.pop(name)
        return True

    def _arguments(self, call: ToolCall, values: Mapping[str, Any]) -> dict[str, Any]:
        """Work out those that a plan gives. If rules bind others, all are checked later."""
        tool, admit = self.context.graph.tools[call.tool], self.context.vault.admit
        try:
            given = call.arguments(values, list(tool.planned.parameters) if call.positional else [])
            return tool.check_planned(given, admit)
        except (EvaluationError, Unstorable) as error:
            raise ToolFailure("invalid", str(error)) from None

    def _work_out(self, name: str, item: _Item) -> None:
        step = self.plan.steps[name]
        try:
            item.before = self._decided(name, item) if self.calls.index.has_decided else None
            if item.before and not item.failure:
                item.args = item.before.args
            elif not item.failure and (not step.when or step.when(item.values)):
                item.args = self._arguments(step.call, item.values)
        except EvaluationError as error:
            item.failure = ToolFailure("invalid", str(error))
        except ToolFailure as failure:
            item.failure = failure

    async def _bind(self, name: str, item: _Item) -> bool:
        assert item.args is not None
        tool, rules = self.context.graph.tools[self.plan.tools[name]], self.calls.rules
        site = CallSite(step=name, tool=tool, item=item.index, place=self._places[name])
        try:
            kept = self.calls.index.bound_before(tool, item.args, rules.bound(tool.name))
            item.args = (kept.unedited or kept.args) if kept else await rules.bind(site, item.args)
        except ToolFailure as failure:
            item.args, item.failure = None, failure
        return True

    def _decided(self, name: str, item: _Item) -> CallState | StepRecord | None:
        """What was decided stands. A replay takes a record's word only for what is secret in it."""
        before, step = self.calls.index.decided(name, item.index), self.plan.steps[name]
        binds = isinstance(before, CallState) or not self.context.world.is_replay
        if before and (markers(before.args) or isinstance(before, KeptRecord)):
            # That also shows the vault any password that is written in the plan.
            with contextlib.suppress(ToolFailure, EvaluationError):
                tool = self.context.graph.tools[step.call.tool]
                planned = {k: v for k, v in before.args.items() if k not in tool.bound}
                bare = tool.function.without_defaults
                old, new = bare(planned), bare(self._arguments(step.call, item.values))
                # A kept call may be from before its text was known to hold a secret.
                is_alike = alike(old, new) if markers(old) else markers(new) and alike(new, old)
                binds = binds or bool(is_alike and (not step.when or step.when(item.values)))
        return before if binds else None

    def _want(
        self, name: str, item: _Item, repeats: dict[str, int], reread: bool, recheck: Recheck | None
    ) -> CallSite | None:
        """Find the item's call, unless it needs none or its arguments are wrong."""
        step, graph = self.plan.steps[name], self.context.graph
        if (args := item.args) is None:
            return None
        try:
            tool = graph.tools[step.call.tool]
            request = request_of_tool(self.context, tool, args) if tool.prompt else None
            approve = step.approve is not None and step.approve(item.values)
            timeout = step.seconds(item.values) if step.timeout else None
        except EvaluationError as error:
            item.failure = ToolFailure("invalid", str(error))
            return None
        except ToolFailure as failure:
            item.failure = failure
            return None
        fence = self.plan.fences[name]
        identity = request.signature if request else signature(tool, args)
        is_plain = not (request or tool.is_graph or tool.name in self.calls.rules.tools)
        if tool.effect.kind == "read" and step.merge and is_plain:
            # Twins with no write between them share a slot.
            slot = f"{identity[:16]}/{fence}"
            adopt = not fence or graph.effect_of(self.plan.steps[fence].call.tool).kind is not None
        else:
            repeat = repeats[identity] = repeats.get(identity, -1) + 1
            slot, adopt = f"{identity[:16]}/{name}/{repeat}", True
        slot = item.before.slot if item.before else slot
        item.call = self.calls.index.find(tool, args, identity, slot, adopt=adopt)
        item.call.model = request.prompt.model if request else None
        why = f"the step has `approve: {step.approve.text}`" if step.approve and approve else ""
        check = functools.partial(recheck, step.recheck, item.values) if recheck else None
        return CallSite(
            step=name,
            tool=tool,
            item=item.index,
            options=step,
            approval=why,
            asking=Asking(step.approve, item.values, True) if step.approve and approve else None,
            reread=reread,
            recheck=check,
            request=request,
            adopts_early=not fence,
            timeout=timeout,
            rank=self._ranks.get(name, 0),
            place=self._places[name],
        )

    async def _any_waits(self, wanted: list[tuple[_Item, CallSite]]) -> bool:
        """Hold all the items for every answer, lest a later recheck see an earlier item's write."""
        for item, site in wanted:
            assert item.call is not None
            try:
                if not item.call.is_cleared:
                    await self.calls.pass_guards(item.call, site, UP_TO_APPROVAL)
                    item.call.is_cleared = site.judgement is not None
            except Waiting as waiting:
                item.waits = waiting.waits
        return any(item.waits for item, _ in wanted)

    async def _settle_in_turn(self, wanted: list[tuple[_Item, CallSite]]) -> None:
        """Judge each call on what the last has left, and word no question before its turn."""
        for item, site in wanted:
            stop_if_cancelled()
            await self._settle(item, site)
            if any(wait.kind == "confirmation" for wait in item.waits):
                return

    async def _settle(self, item: _Item, site: CallSite) -> bool:
        assert item.call is not None
        try:
            item.value = await self.calls.settle(item.call, site)
        except Waiting as waiting:
            item.waits = waiting.waits
        except ToolFailure as failure:
            item.failure = failure
        call, can_undo = item.call, site.options and site.options.undo
        if can_undo and call.has_happened and call.made_in is not None and call.undo is None:
            item.call.undo = await self._undo(site, item)
        return True

    async def _undo(self, site: CallSite, item: _Item) -> Undo | None:
        """Work out a finished write's undo now, while the values that it reads are at hand."""
        name, undo = site.step, self.plan.steps[site.step].undo
        if undo is None:
            return None
        order = site.order(self.context.frame)
        try:
            args = self._arguments(undo, ChainMap({name: item.value}, dict(item.values)))
            if self.calls.rules.bound(undo.tool):
                its = replace(site, tool=self.context.graph.tools[undo.tool], purpose="undo")
                args = await self.calls.rules.bind(its, args)
        except ToolFailure as failure:
            return Undo(order, error=failure.message)
        # After a person's edit, only the write's own result can be trusted to say what was done.
        is_stale = item.call and item.call.edited and any(path[0] != name for path in undo.paths)
        why = "the write that it undoes was edited, and its arguments do not follow the edit"
        return Undo(order, undo.tool, args, why if is_stale else "")
