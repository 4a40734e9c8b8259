"""One visit of one node: its work, then the edge out or the way of its failures.

After a visit the frame says what comes next: a `status` if the run has ended, `waits` if it
must pause, and else the node `at`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from rolegraph._base.durations import moment
from rolegraph._base.expressions import EvaluationError
from rolegraph._base.secrets import mask_urls
from rolegraph._base.values import Unstorable
from rolegraph._checks.by_name import read_by_name
from rolegraph._engine.context import Context
from rolegraph._engine.roles.controller import Choice, choose
from rolegraph._engine.roles.edges import end, out_of_budget, take
from rolegraph._engine.roles.evaluator import evaluate
from rolegraph._engine.roles.executor import execute
from rolegraph._engine.roles.observer import observe
from rolegraph._engine.roles.planner import calls_as_text, forget_plan, plan
from rolegraph._graph.spec import Evaluator, Executor, Observer, Planner
from rolegraph._state.provenance import Origin
from rolegraph._state.records import DecisionRecord, NodeRecord
from rolegraph.errors import ToolFailure
from rolegraph.run import Failure


async def visit(context: Context) -> None:
    frame, name = context.frame, context.frame.at
    try:
        _set_state(context)
        if frame.stage == "failing" and context.graph.spec.nodes[name].role != "controller":
            end(context, "escalated", frame.failures[0].kind)  # Its question has expired.
        elif frame.stage == "paused" or _begin(context):
            if read_by_name(context.graph).now:
                await _read_the_clock(context)
            if frame.stage in ("arriving", "failing") and _is_executor(context):
                frame.entry = None
            frame.stage = "failing" if frame.stage == "failing" else "arriving"
            if frame.taking is None:
                await _work_and_choose(context)
            if frame.taking is not None:
                await take(context, frame.taking)
    except (EvaluationError, Unstorable) as error:  # On an edge, where nothing can catch it.
        frame.failures = [*frame.failures, Failure(name, "error", mask_urls(str(error)), name)]
        frame.waits = []
        end(context, "escalated", "error")


def _is_executor(context: Context) -> bool:
    return isinstance(context.graph.spec.nodes[context.frame.at], Executor)


async def _read_the_clock(context: Context) -> None:
    """The time may change a finished write's arguments just as a read made again may."""
    frame = context.frame
    frame.now = moment(await context.world.time_of(context.visit, context.top.pauses))
    frame.origins["meta.now"] = Origin(reread_in=frame.lap)


def _set_state(context: Context) -> None:
    frame, spec = context.frame, context.graph.spec
    if frame.state is None or not spec.state.keys() <= frame.state.keys():  # A deploy added some.
        values, kept = frame.names(), frame.kept | (frame.state or {})
        frame.state = (frame.state or {}) | {
            name: kept[name] if name in kept else context.vault.admit(first(values))
            for name, first in spec.state.items()
        }
        frame.kept = {}


def _begin(context: Context) -> bool:
    """Count the visit, unless the budget is spent."""
    frame = context.frame
    for tool in read_by_name(context.graph).tools:
        frame.made.setdefault(tool, {})
    for bound in context.upwards():
        for unit in ("visits", "seconds", "tokens", "cost"):
            limit = getattr(bound.graph.spec.budget, unit)
            # A caller's seconds count as its visit began, and not as they stood at some pause.
            entry = bound.frame.entry if unit == "seconds" and bound is not context else None
            usage = (entry or bound.frame).usage
            if limit is not None and getattr(usage, unit) + (unit == "visits") > limit:
                message = f"the budget's `{unit}: {limit:g}` is spent"
                frame.failures = [*frame.failures, Failure(frame.at, "budget", message, frame.at)]
                bound.frame.overspent = True
                out_of_budget(context)
                return False
    for bound in context.upwards():
        bound.frame.usage.visits += 1
    frame.visit, frame.finished = frame.visit + 1, []
    frame.visits[frame.at] = frame.visits.get(frame.at, 0) + 1
    frame.planner_at[frame.at] = frame.planner
    return True


async def _work_and_choose(context: Context) -> None:
    frame, name = context.frame, context.frame.at
    role = context.graph.spec.nodes[name].role
    failures = [replace(f, message=mask_urls(f.message)) for f in await _work(context)]
    now = context.world.clock(context.visit)
    frame.began = now if frame.began is None else frame.began
    frame.usage.seconds = now - frame.began
    if frame.waits:
        frame.stage, frame.failures = "paused", []
        return
    # Failures stay readable after their edge, until what failed has had its next try.
    is_fresh = role == "executor" or any(failure.node == name for failure in frame.failures)
    if frame.stage != "failing" and (failures or is_fresh or role == "controller"):
        frame.failures = failures
    value = None if role in ("executor", "controller") else frame.values.get(name)
    if role == "executor" and (own := context.graph.plans.get(name)):
        value = {"steps": calls_as_text(context, own)}
    context.world.record(
        NodeRecord(
            visit=context.visit, node=name, role=role, value=value, failures=failures, seconds=now
        )
    )
    if failures:
        _hand_over(context)
        return
    choice = choose(context)
    _record_decision(context, choice)
    frame.taking, frame.stage = choice.index, "arriving"
    if choice.index is None:
        end(context, "escalated", choice.reason)


async def _work(context: Context) -> list[Failure]:
    name = context.frame.at
    node = context.graph.spec.nodes[name]
    try:
        if isinstance(node, Planner):
            await plan(context, node)
        elif isinstance(node, Executor):
            return await execute(context, node)
        elif isinstance(node, Observer):
            return await observe(context, node)
        elif isinstance(node, Evaluator):
            await evaluate(context, node)
    except ToolFailure as failure:
        kind, message, data = failure.kind, failure.message, failure.data
    except (EvaluationError, Unstorable) as error:
        kind, message, data = "error", str(error), None
    else:
        return []
    context.frame.unset([name])
    return [Failure(name, kind, message, name, data=data)]


def _hand_over(context: Context) -> None:
    """Send a node's failures straight to the next controller, or escalate."""
    frame, spec = context.frame, context.graph.spec
    failed, path = frame.at, spec.path_to_controller(frame.at)
    frame.unset([failed])
    if any(failure.kind == "budget" for failure in frame.failures):
        out_of_budget(context)
    elif path is None:
        _record_decision(context, Choice(reason=frame.failures[0].kind), failing=True)
        end(context, "escalated", frame.failures[0].kind)
    else:
        *skipped, frame.at = path
        frame.stage = "failing"
        _unset_skipped(context, failed, skipped)


def _unset_skipped(context: Context, failed: str, skipped: list[str]) -> None:
    frame, nodes = context.frame, context.graph.spec.nodes
    node = nodes[failed]
    state = (
        frame.plans.get(node.runs or frame.planner or "") if isinstance(node, Executor) else None
    )
    fresh = {
        step: (frame.values[step], frame.origins[step])
        for step in (state.results if state and state.steps is None else ())
        if step in frame.values
    }
    for name in skipped:
        if name in context.graph.spec.planners:
            forget_plan(context, name)
        elif nodes[name].role == "executor" and name in frame.values:
            frame.unset(step for step in frame.values[name]["results"] if step not in nodes)
        frame.unset([name])
    for step, (value, origin) in fresh.items():  # Two plans may use one name.
        frame.set(step, value, origin)


def _record_decision(context: Context, choice: Choice, *, failing: bool = False) -> None:
    frame, spec = context.frame, context.graph.spec
    decision: dict[str, Any] = {
        "kind": "escalate",
        "to": None,
        "reason": choice.reason,
        "when": None,
    }
    if choice.index is not None:
        edge = spec.edges[frame.at][choice.index]
        when = mask_urls(edge.when.text) if edge.when else None
        decision = {"kind": edge.kind, "to": edge.target, "reason": edge.reason, "when": when}
    is_controller = spec.nodes[frame.at].role == "controller"
    if is_controller:
        frame.set(frame.at, context.vault.admit(decision), Origin())
    elif decision["kind"] == "continue" and "max" not in choice.considered[0]:
        return  # Nothing was decided.
    caught = frame.failures if failing or frame.stage == "failing" else []
    record = DecisionRecord(
        visit=context.visit,
        node=frame.at,
        **decision,
        edge=choice.index,
        failures=list(dict.fromkeys(failure.kind for failure in caught)),
        considered=choice.considered,
    )
    context.world.record(record)
