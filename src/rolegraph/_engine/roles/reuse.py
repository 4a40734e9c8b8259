"""Take the plan that an earlier run of the same kind left, and leave this run's for later ones.

A kind is looked up once in a run, and what was found is recorded. What a model wrote waits in the
frame until the run has ended `done`. A sub-agent hands both to its caller, whose repairs count too.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from rolegraph._base.codec import digest
from rolegraph._base.secrets import markers
from rolegraph._checks.reusable import NotReusable, reusable
from rolegraph._engine.context import Context
from rolegraph._engine.roles.arguments import Inputs
from rolegraph._graph.spec import Planner
from rolegraph._state.frame import Frame
from rolegraph._state.records import PlanAction, PlanRecord
from rolegraph._state.reuse import KindOfPlan, Reuse

REPAIRS = ("repair", "escalate")  # The kinds of edge, where they have a target.


@dataclass(frozen=True)
class Kind:
    """The kind of task that a planner has before it."""

    context: Context
    node: Planner
    value: Any
    key: str

    @classmethod
    def of(cls, inputs: Inputs, node: Planner) -> Kind | None:
        """None: the task has no kind, or one that is a secret and so cannot be compared."""
        if node.reuse is None:
            return None
        context, (value, _) = inputs.context, inputs.evaluate(node.reuse)
        if value is None or value is False or value in ("", [], {}) or markers(value):
            return None
        *_, top = context.upwards()
        version = [top.graph.name, top.frame.files, context.graph.files]
        tools = sorted(context.graph.offered(node))
        return cls(context, node, value, digest(version, context.frame.at, tools, value))

    async def plan(self, faults_of: Callable[[dict[str, str]], list[str]]) -> dict[str, str] | None:
        """Give the plan that is kept for it, if that passes its check."""
        context, frame = self.context, self.context.frame
        if frame.repairing:
            return None
        if self.key not in _of(frame).found:
            self._found(await context.world.kept_plan(self._record("sought", None)))
        if (steps := _of(frame).found[self.key].steps) is None:
            return None
        try:
            faults = faults_of(steps)
            if not faults:  # The types that declared its fields may have changed.
                reusable(steps, context.graph, self.node, self.value)
        except NotReusable as why:
            faults = [str(why)]
        if faults:
            self._found(None)
        context.world.record(self._record("dropped" if faults else "reused", steps, *faults[:1]))
        return None if faults else steps

    def offer(self, steps: dict[str, str], answer: Any) -> None:
        """Hold a plan that the model has written, to be kept if the run ends well."""
        context, frame = self.context, self.context.frame
        try:
            if answer is not None:
                raise NotReusable("it has an answer")
            plan = KindOfPlan(frame.at, reusable(steps, context.graph, self.node, self.value))
        except NotReusable as why:
            context.world.record(self._record("unfit", None, str(why)))
            plan = KindOfPlan(frame.at, None)
        _hold(frame, self.key, plan)
        frame.reuse = replace(_of(frame), latest=_of(frame).latest | {frame.at: self.key})

    def _found(self, steps: dict[str, str] | None) -> None:
        frame = self.context.frame
        found = _of(frame).found | {self.key: KindOfPlan(frame.at, steps)}
        frame.reuse = replace(_of(frame), found=found)

    def _record(
        self, action: PlanAction, steps: dict[str, str] | None, why: str = ""
    ) -> PlanRecord:
        plan = KindOfPlan(self.context.frame.at, steps)
        return replace(_record(self.context, action, self.key, plan, why), task=self.value)


def _of(frame: Frame) -> Reuse:
    return frame.reuse or Reuse()


def _record(
    context: Context, action: PlanAction, key: str, plan: KindOfPlan, why: str = ""
) -> PlanRecord:
    return PlanRecord(
        visit=context.visit, node=plan.node, action=action, key=key, steps=plan.steps, why=why
    )


def _hold(frame: Frame, key: str, plan: KindOfPlan) -> None:
    """Where one run needed two plans for a kind, neither is the kind's plan."""
    written = _of(frame).written
    before, now = ([*(it.steps or {}).items()] for it in (written.get(key, plan), plan))
    plan = plan if before == now else replace(plan, steps=None)
    frame.reuse = replace(_of(frame), written=written | {key: plan})


def finish_with(frame: Frame, planner: str) -> None:
    """A planner's latest plan is over. Unless all of it has run, it has proved nothing."""
    if frame.reuse and planner in frame.reuse.latest:
        latest, state = dict(frame.reuse.latest), frame.plans.get(planner)
        key, frame.reuse = latest.pop(planner), replace(frame.reuse, latest=latest)
        if state is None or state.taken < len(state.steps):
            _hold(frame, key, KindOfPlan(planner, None))


def drop_reused(context: Context) -> None:
    """A repair has begun. Any plan that the run has taken so far may have led to it."""
    if reuse := context.frame.reuse:
        for key, plan in reuse.found.items():
            if plan.steps:
                context.world.record(_record(context, "dropped", key, plan, "it led to a repair"))
        found = {key: replace(plan, steps=None) for key, plan in reuse.found.items()}
        context.frame.reuse = replace(reuse, found=found)


def keep_written(context: Context) -> None:
    """An agent has ended. If it did so well, what its models wrote is worth keeping."""
    frame = context.frame
    if frame.reuse is None:
        return
    for planner in frame.reuse.latest:
        finish_with(frame, planner)
    was_repaired = any(edge.partition("/")[0] in REPAIRS for edge in frame.taken)
    went_well = frame.status == "done" and not was_repaired
    above = context.caller.context.frame if context.caller else None
    for key, plan in sorted(frame.reuse.written.items()):
        if above:
            _hold(above, key, plan if went_well else replace(plan, steps=None))
        elif went_well and plan.steps:
            context.world.record(_record(context, "kept", key, plan))
    if above:
        taken = {key: plan for key, plan in frame.reuse.found.items() if plan.steps}
        above.reuse = replace(_of(above), found=_of(above).found | taken)
