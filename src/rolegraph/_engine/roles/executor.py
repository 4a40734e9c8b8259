"""The executor runs its own steps, the latest plan, or the next few steps of that."""

from __future__ import annotations

from dataclasses import replace

from rolegraph._engine.calls.pipeline import CallPipeline
from rolegraph._engine.calls.steps import StepRunner
from rolegraph._engine.context import Context
from rolegraph._engine.roles.model_planner import with_results
from rolegraph._engine.roles.planner import plan_of, plan_own_steps
from rolegraph._graph.plans import Plan
from rolegraph._graph.spec import Executor
from rolegraph._state.frame import Entry, Frame, PlanState
from rolegraph._state.provenance import Origin
from rolegraph._state.records import SkippedRecord
from rolegraph.errors import ToolFailure
from rolegraph.run import Failure


async def execute(context: Context, node: Executor) -> list[Failure]:
    """Run all that can run. Requests for approval are left in the frame."""
    frame, name = context.frame, context.frame.at
    is_entered = frame.entry is not None and frame.entry.node == name and name in frame.plans
    if node.has_plan and not is_entered:
        plan_own_steps(context)
    planner = node.runs or frame.planner
    if planner is None or planner not in frame.plans:
        raise ToolFailure("invalid", f"there is no plan to run: planner '{planner}' has made none")
    state = frame.plans[planner]
    plan = plan_of(context, planner, state)
    entry = _enter(frame)
    start, stop = _window(frame, node, state, len(plan.steps))
    steps = list(plan.steps)[start:stop]
    is_written = state.steps is None
    for step in steps:
        for table in (state.results, state.origins, frame.results):
            table.pop(step, None)
    frame.unset(steps if is_written else ())

    names = frame.names(entry)
    outside = {key: value for key, value in names.items() if key not in plan.steps}
    earlier = await context.world.earlier(context.visit)
    calls = CallPipeline(context, f"{planner}/{plan.id}", earlier, names, node.concurrency)
    origins = frame.origins | state.origin.parts | state.origins
    runner = StepRunner(
        context, plan, state, calls, outside | state.bindings | state.results, origins
    )
    try:
        await runner.run(steps, by_path=_may_queue(context, node, plan, steps))
    finally:  # What finished is kept, even if the run is cancelled.
        for step in steps:
            if step in state.results:
                # In the plan's order, so that nothing that is worked out from them rests on timing.
                frame.results[step] = state.results[step] = state.results.pop(step)
                if is_written:
                    frame.set(step, state.results[step], state.origins[step])

    failures, frame.early = runner.failures(), []
    if not any(failure.kind == "budget" for failure in failures):
        frame.waits = runner.waits()
    if state.history is not None and planner in frame.values and not frame.waits:
        frame.values[planner] = frame.values[planner] | {"messages": with_results(state, failures)}
    if failures or frame.waits:
        entry.slots |= runner.slots()
    if failures and not frame.waits and (skipped := runner.skipped()):
        context.world.record(SkippedRecord(visit=context.visit, steps=skipped))
    if not failures and not frame.waits:
        state.taken, frame.entry = stop, None
        results = {step: state.results[step] for step in plan.steps if step in state.results}
        origin = Origin(parts={"results": Origin(parts=dict(state.origins))})
        frame.set(name, {"results": results, "remaining": len(plan.steps) - stop}, origin)
    return failures


def _enter(frame: Frame) -> Entry:
    entry = frame.entry
    if entry is None or entry.node != frame.at:
        usage, visits = replace(frame.usage), dict(frame.visits)
        entry = frame.entry = Entry(frame.at, usage, frame.failures, visits, frame.round)
        entry.now = frame.now
    elif entry.round != frame.round:  # Reads may be made again, or the graph has changed.
        entry.round, entry.slots = frame.round, {}
    return entry


def _may_queue(context: Context, node: Executor, plan: Plan, steps: list[str]) -> bool:
    """Whether the order of starts can matter, and so is worth working out."""
    if node.order == "arrival" or len(steps) < 2:
        return False
    is_limited = any(t.policy.concurrency or t.policy.rate for t in context.graph.tools.values())
    return len(steps) > node.concurrency or plan.has_loops or is_limited


def _window(frame: Frame, node: Executor, state: PlanState, size: int) -> tuple[int, int]:
    """Give the steps to run, by their places. Within one lap an executor keeps its own start."""
    lap, start = state.starts.get(frame.at, (None, 0))
    if lap != frame.lap:
        start = 0 if node.take is None and state.taken >= size else state.taken
        state.starts[frame.at] = [frame.lap, start]
    if node.take is None:
        return start, size
    take = node.take(frame.names(frame.entry))
    if type(take) is not int or take < 1:
        raise ToolFailure("error", f"`take` must be a whole number from 1, and it is {take!r}")
    return start, min(size, start + take)
