"""Which calls a run keeps, and which kept call a step means.

A call's identity is its tool, its arguments and which repeat it is in the lap. A step's name and
timing are no part of it. But twins must not swap results when a visit is made again, so each
call remembers the slot that wanted it, and a slot gets its own call back first.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rolegraph._base.codec import digest
from rolegraph._base.secrets import Vault, markers
from rolegraph._graph.tools.registry import Tool
from rolegraph._state.frame import CallState, Frame
from rolegraph._state.records import ChosenRecord, StepRecord


def signature(tool: Tool, args: dict[str, Any]) -> str:
    return digest(tool.name, tool.function.without_defaults(args))


def keep(frame: Frame, edge: str) -> None:
    """Begin a new round after an edge that goes back, clearing what must be made again."""
    frame.round += 1
    if is_later := edge in ("ask", "wait"):
        frame.early = []
    for call in frame.calls.values():
        if call.lap != frame.lap:
            continue
        call.tries, call.undo = 0, None if call.status == "undone" else call.undo
        call.is_cleared, call.awaits, call.resting = False, None, None
        if call.effect != "read" and edge not in ("retry", "ask"):
            call.is_behind = edge == "wait"
        if not call.has_happened:
            call.failure = None
        elif call.effect == "read" and (
            is_later
            or call.freshness == "doubted"
            or (call.freshness == "touched" and edge != "retry")
        ):
            call.status, call.freshness, call.again, call.child = "open", "fresh", True, None


def reopen(frame: Frame) -> bool:
    """Put a run that escalated over failures back at the node that failed, if that is safe."""
    # After its ending has undone its writes, going on would make them all again.
    calls = frame.calls.values()
    undone = frame.taking is None and any(c.status == "undone" and c.undo for c in calls)
    if undone or frame.status != "escalated" or not frame.failures:
        return False
    frame.at = frame.failures[0].node
    frame.failures = [failure for failure in frame.failures if failure.node != frame.at]
    frame.status = frame.reason = frame.output = None
    frame.stage = "reopened"
    return True


def _is_open(call: CallState) -> bool:
    return call.in_doubt or bool(call.child and call.child.all_waits())


def new_lap(frame: Frame, going_on: str | None, *, may_recheck: bool) -> None:
    """Forget the lap's calls, except those of unknown outcome and reads that may be rechecked.

    The calls of the planner `going_on` pass into the new lap, since its plan is only part done.
    """
    for call in frame.calls.values():
        if call.lap == frame.lap and call.plan.partition("/")[0] == going_on:
            call.lap += 1
            call.tries, call.failure = 0, call.failure if call.has_happened else None
    frame.lap += 1
    frame.round += 1
    needed, before = _reads_behind_values(frame) if may_recheck else (), len(frame.calls)
    frame.calls = {
        id: call
        for id, call in frame.calls.items()
        if call.lap == frame.lap or id in needed or _is_open(call)
    }
    if len(frame.calls) < before and not may_recheck:  # Else a growing value keeps every lap's.
        frame.origins = {name: it.among(frame.calls) for name, it in frame.origins.items()}
        for plan in frame.plans.values():
            plan.origin = plan.origin.among(frame.calls)
            plan.origins = {name: it.among(frame.calls) for name, it in plan.origins.items()}
    frame.rechecks, frame.early, frame.asked_before = {}, [], {}


def _reads_behind_values(frame: Frame) -> set[str | None]:
    origins = [*frame.origins.values()]
    for plan in frame.plans.values():
        origins += [plan.origin, *plan.origins.values()]
    return {read for origin in origins for part in origin.walk() for read in part.reads}


class _Remasked:
    """A tool's kept writes whose arguments would be masked otherwise if they were worked out now.

    Text may turn out later to hold a secret, and a new process has not seen every secret.
    """

    def __init__(self, tool: Tool, calls: list[CallState], vault: Vault) -> None:
        self._vault, self._bare = vault, tool.function.without_defaults
        self._kept = [(call, self._bare(vault.admit(call.args))) for call in calls]
        self._renamed: dict[str, list[CallState]] = {}  # By the signature that they would have.
        for call, args in self._kept:
            if args != self._bare(call.args):
                self._renamed.setdefault(signature(tool, args), []).append(call)
        self._hidden = dict.fromkeys([frozenset[str](), *(self._unseen(a) for _, a in self._kept)])
        self._by_rest: dict[frozenset[str], dict[str, list[tuple[CallState, Any]]]] = {}

    def _unseen(self, args: dict[str, Any]) -> frozenset[str]:
        """Name the arguments that hold a secret which only an earlier process has seen."""
        unseen = self._vault.unseen
        return frozenset(k for k, v in args.items() if unseen and unseen.intersection(markers(v)))

    def _alike_but(self, hidden: frozenset[str], args: Any) -> list[tuple[CallState, Any]]:
        if hidden not in self._by_rest:
            index = self._by_rest[hidden] = {}
            for call, kept in self._kept:
                index.setdefault(_but(hidden, kept), []).append((call, kept))
        return self._by_rest[hidden].get(_but(hidden, args), [])

    def take(self, given: dict[str, Any], name: str) -> Iterator[CallState]:
        yield from self._renamed.pop(name, ())
        args, recognises = self._bare(given), self._vault.recognises
        own = self._unseen(args)
        for hidden in filter(None, dict.fromkeys(own | theirs for theirs in self._hidden)):
            for call, kept in self._alike_but(hidden, args):
                pairs = ((kept.get(key), args.get(key)) for key in hidden)
                if call.signature != name and all(
                    recognises(old, new) or recognises(new, old) for old, new in pairs
                ):
                    yield call


def _but(names: frozenset[str], args: dict[str, Any]) -> str:
    return digest({name: value for name, value in args.items() if name not in names})


class CallIndex:
    """Finds the call that a slot of `plan` means, during one visit."""

    def __init__(
        self, frame: Frame, vault: Vault, plan: str, earlier: list[StepRecord], scope: str
    ) -> None:
        self._frame, self._vault, self._plan = frame, vault, plan
        self._by_slot: dict[str, CallState] = {}
        self._by_signature: dict[str, list[CallState]] = {}  # Only those that another plan wanted.
        self._writes: dict[str, list[CallState]] = {}  # By tool.
        self._remasked: dict[tuple[str, int], _Remasked] = {}  # By tool, and the vault's size.
        self._by_planned: dict[str, dict[str, list[CallState]]] = {}  # By tool.
        self._repeats: dict[str, int] = {}
        self._read_before: set[str] = set()
        self.tools_with_kept_writes: set[str] = set()
        self.graphs_left_half_done: set[str] = set()  # By another plan, after they had written.
        for call in frame.calls.values():
            if (call.lap == frame.lap or call.in_doubt) and call.status != "undone":
                self._index(call)
        # If this visit was made before, each slot gets the call that it had then.
        mine = [r for r in earlier if (r.visit.scope, r.plan) == (scope, plan) and not r.purpose]
        self._promised = {record.slot: record.call for record in mine}
        mine.sort(key=lambda record: isinstance(record, ChosenRecord))  # As it was before an edit.
        self._recorded = {(record.step, record.item): record for record in mine}
        self.has_decided = bool(mine or (frame.entry and frame.entry.slots))
        self._spoken_for = set(self._promised.values())

    def _index(self, call: CallState) -> None:
        frame = self._frame
        if call.effect != "read":
            self._writes.setdefault(call.tool, []).append(call)
        if call.plan == self._plan and call.lap == frame.lap:
            self._by_slot[call.slot] = call
        else:
            for name in filter(None, (call.signature, call.edited)):
                self._by_signature.setdefault(name, []).append(call)
            inner = (
                c for f in (call.child.family() if call.child else ()) for c in f.calls.values()
            )
            if not call.has_happened and any(
                c.effect != "read" and c.status == "done" for c in inner
            ):
                self.graphs_left_half_done.add(call.tool)
        if call.made_in is not None and call.made_in < frame.round:
            is_own = call.plan.partition("/")[0] == self._plan.partition("/")[0]
            if call.effect == "read":
                self._read_before.add(call.signature)
            elif call.status != "open" and (is_own or call.in_doubt or not call.is_behind):
                self.tools_with_kept_writes.add(call.tool)

    def decided(self, step: str, item: int | None) -> CallState | StepRecord | None:
        """Give what an item's call was when this visit was entered before, if it had one."""
        slots = self._frame.entry.slots.get(step, ()) if self._frame.entry else ()
        if (item or 0) < len(slots) and (call := self._by_slot.get(slots[item or 0] or "")):
            return call
        return self._recorded.get((step, item))

    def bound_before(self, tool: Tool, args: dict[str, Any], bound: list[str]) -> CallState | None:
        """Take a kept write that a plan wanted with these arguments, whatever was bound in it.

        What a write binds may change with the write itself, which must not make it another call.
        """

        def planned(args: dict[str, Any]) -> str:
            return _but(frozenset(bound), tool.function.without_defaults(args))

        if tool.name not in self._by_planned:
            kept = self._by_planned[tool.name] = {}
            for call in reversed(self._writes.get(tool.name, ())):
                if call.status != "open" and call.round < self._frame.round:
                    kept.setdefault(planned(call.unedited or call.args), []).append(call)
        calls = self._by_planned[tool.name].get(planned(args))
        return calls.pop() if calls else None

    def find(
        self, tool: Tool, args: dict[str, Any], name: str, slot: str, *, adopt: bool
    ) -> CallState:
        """Give the call with the signature `name` for `slot`: its own, a kept one or a new one."""
        if tool.name in self._writes and (self._vault.size or self._vault.unseen):
            self._index_remasked(tool, args, name)
        call = self._by_slot.get(slot)
        if call is None:
            may_be_kept = adopt and name in self._by_signature
            call = (may_be_kept and self._kept(name, slot)) or self._new(tool, args, name, slot)
            if call.in_doubt:
                call.failure, call.tries = None, 0
            call.plan, call.slot, call.lap = self._plan, slot, self._frame.lap
            self._by_slot[slot] = call
        return call

    def _index_remasked(self, tool: Tool, args: dict[str, Any], name: str) -> None:
        if (state := (tool.name, self._vault.size)) not in self._remasked:
            self._remasked[state] = _Remasked(tool, self._writes[tool.name], self._vault)
        for call in self._remasked[state].take(args, name):
            if call.plan == self._plan and call.lap == self._frame.lap:
                self._by_slot.setdefault(name[:16] + call.slot[16:], call)
            else:
                self._by_signature.setdefault(name, []).append(call)

    def _kept(self, name: str, slot: str) -> CallState | None:
        frame = self._frame
        free = [
            call
            for call in self._by_signature.get(name, ())
            if (call.plan != self._plan or call.lap != frame.lap)
            and (call.in_doubt or call.round < frame.round)
            and call.freshness == "fresh"
            and (
                call.id == self._promised[slot]
                if slot in self._promised
                else call.id not in self._spoken_for
            )
        ]
        # A call that may have happened comes first; then one of the plan that this one replaces.
        planner = self._plan.partition("/")[0]
        return min(
            free, key=lambda c: (not c.in_doubt, c.plan.partition("/")[0] != planner), default=None
        )

    def _new(self, tool: Tool, args: dict[str, Any], name: str, slot: str) -> CallState:
        frame = self._frame
        id = self._promised.get(slot)
        while id is None or id in frame.calls:
            repeat = self._repeats[name] = self._repeats.get(name, -1) + 1
            id = digest(frame.seed, frame.lap, name, repeat)
            id = None if id in self._spoken_for else id
        call = frame.calls[id] = CallState(
            id, tool.name, args, name, tool.effect.kind, frame.lap, frame.round
        )
        call.again = name in self._read_before
        return call
