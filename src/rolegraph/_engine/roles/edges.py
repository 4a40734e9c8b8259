"""Take an edge: undo, release, wait, assign, count it, then go on or end the run."""

from __future__ import annotations

from typing import Any

from rolegraph._base.codec import digest
from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import EvaluationError
from rolegraph._base.values import Unstorable
from rolegraph._engine.calls import identity
from rolegraph._engine.calls.pipeline import doubled
from rolegraph._engine.calls.undo import release, undo_lap
from rolegraph._engine.context import Context
from rolegraph._engine.roles.controller import counter
from rolegraph._engine.roles.growing import new_value
from rolegraph._engine.roles.reuse import REPAIRS, drop_reused, keep_written
from rolegraph._engine.waiting import back_off, question_at, sleep_at
from rolegraph._engine.world import Backoff
from rolegraph._graph.spec import Edge, Executor
from rolegraph._graph.spec.outputs import as_declared
from rolegraph._state.provenance import Origin, origin_of
from rolegraph.run import Failure, Status


async def take(context: Context, index: int) -> None:
    frame = context.frame
    edge = context.graph.spec.edges[frame.at][index]
    count, (woken, frame.woken) = counter(frame.at, index, edge), (frame.woken, None)
    before = frame.taken.get(count, 0)
    if woken is None:
        if edge.undo and not await _undo(context):
            return
        if edge.release:
            await release(context, edge.release(frame.names()))
        if edge.wait:
            id = digest(frame.id, frame.visit, count)[:12]
            frame.stage, frame.waits = "paused", [sleep_at(context, edge, id)]
            return
    frame.taking = None
    _assign(context, edge, woken or {})
    if edge.target is None:
        status: Status = "done" if edge.kind == "stop" else "escalated"
        end(context, status, edge.reason, _output(context, edge))
        return
    frame.taken[count] = before + 1
    if edge.ask:
        frame.waits = [question_at(context, edge, digest(frame.id, count, before)[:12])]
    if not edge.goes_on:
        identity.keep(frame, edge.kind)
        if edge.goes_back:
            frame.planner = frame.planner_at.get(edge.target, frame.planner)
    elif edge.max:
        going_on = _plan_under_way(context, edge.target)
        identity.new_lap(frame, going_on, may_recheck=context.graph.may_recheck)
        frame.taken = {key: n for key, n in frame.taken.items() if not key.startswith("retry/")}
    if edge.retry and (state := frame.plans.get(edge.retry)) and state.own:
        state.own = "retried"
    frame.at = edge.target
    frame.repairing = edge.kind in REPAIRS or (frame.repairing and edge.kind == "retry")
    if edge.kind in REPAIRS:
        drop_reused(context)
    asked, frame.retry_after = frame.retry_after if edge.retry else 0.0, 0.0
    if edge.backoff or asked:
        backoff = Backoff(doubled(edge.backoff or 0, before), asked, context.visit, "edge", True)
        frame.waits = [*filter(None, [await back_off(context, backoff)])]


def _output(context: Context, edge: Edge) -> Any:
    output = context.vault.admit(edge.output(context.frame.names())) if edge.output else None
    if edge.kind != "stop" or (declared := context.graph.spec.output) is None:
        return output
    try:
        return context.vault.admit(as_declared(declared, output))
    except Fault as fault:
        raise EvaluationError(f"at `stop: {edge.stop}`, {fault}") from None


def _plan_under_way(context: Context, target: str) -> str | None:
    """Name the planner whose plan an executor with `take` goes on with, before it plans again."""
    spec, planned = context.graph.spec, []
    for name in (target, *(spec.path_to_controller(target) or ())):
        node = spec.nodes[name]
        if node.role == "planner":
            planned.append(name)
        elif isinstance(node, Executor) and node.take:
            planner = node.runs or [context.frame.planner, *planned][-1]
            return None if planner in planned else planner
    return None


async def _undo(context: Context) -> bool:
    """Undo the lap's writes. False: the run has paused or ended instead."""
    frame = context.frame
    failures = await undo_lap(context)
    frame.stage = "paused" if frame.waits else "arriving"
    if failures:
        frame.failures = [*failures, *frame.failures]
        if failures[0].kind == "budget":
            out_of_budget(context)
        else:
            end(context, "escalated", failures[0].kind)
    return not failures and not frame.waits


def _assign(context: Context, edge: Edge, own: dict[str, Any]) -> None:
    frame = context.frame
    if edge.assignments:
        values, assignments = frame.names() | own, edge.assignments.items()
        origins = frame.origins | {name: Origin(reread_in=frame.lap) for name in own}
        new = {name: new_value(context, name, value, values) for name, value in assignments}
        parts = {name: origin_of(value.paths, origins) for name, value in assignments}
        frame.state = (frame.state or {}) | new
        old = frame.origins["state"].parts if "state" in frame.origins else {}
        blank = {name: Origin() for name in frame.state}
        frame.origins["state"] = Origin(parts=blank | old | parts)


def end(context: Context, status: Status, reason: str | None, output: Any = None) -> None:
    frame = context.frame
    frame.status, frame.reason, frame.output = status, reason, output
    keep_written(context)


def out_of_budget(context: Context) -> None:
    output = context.graph.spec.budget.output
    end(context, "escalated", "budget")
    try:
        context.frame.output = (
            context.vault.admit(output(context.frame.names())) if output else None
        )
    except (EvaluationError, Unstorable) as error:
        at = context.frame.at
        context.frame.failures.append(Failure(at, "error", f"the budget's output: {error}", at))
