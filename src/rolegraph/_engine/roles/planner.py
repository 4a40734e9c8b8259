"""The planner says what to call. It calls nothing itself."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rolegraph._base.diagnostics import suggest
from rolegraph._base.expressions import EvaluationError
from rolegraph._base.values import Unstorable
from rolegraph._checks.by_name import read_by_name
from rolegraph._checks.calls import step_faults
from rolegraph._engine.context import Context
from rolegraph._engine.roles.arguments import Inputs
from rolegraph._engine.roles.model_planner import ModelPlanner
from rolegraph._engine.roles.reuse import finish_with
from rolegraph._graph.plans import Plan, PlanError, Step, compile_plan
from rolegraph._graph.source import Source
from rolegraph._graph.spec import Planner, Steps
from rolegraph._graph.tools.conditions import as_received
from rolegraph._state.frame import PlanState
from rolegraph._state.provenance import Origin
from rolegraph.errors import ToolFailure

_MULTIPLYING = {"for_each", "retry", "undo", "recheck"}  # Each makes more calls than one a step.


async def plan(context: Context, node: Planner) -> None:
    frame, name = context.frame, context.frame.at
    old, frame.planner = frame.plans.get(frame.planner or ""), name
    finish_with(frame, name)
    try:
        inputs = Inputs.of(context, node)
        if node.prompt:
            state, value, origin = await ModelPlanner(inputs, node).plan(old)
        else:
            state, value, origin = await _plan_without_model(inputs, node)
    finally:
        forget_plan(context, name)
    frame.judge = None  # Until there is a new plan, the verdict on the last one still holds.
    _bind(state, inputs, origin)
    if name in read_by_name(context.graph).planners:
        state.calls = _calls(context, plan_of(context, name, state), inputs.values)
    frame.plans[name] = state
    frame.set(name, value, state.origin)


def plan_own_steps(context: Context) -> None:
    """Be the planner of an executor that has steps. The latest plan is still a planner's."""
    name, state = context.frame.at, PlanState(own="made")
    if (last := context.frame.plans.get(name)) and last.own == "retried":
        last.own = "made"
        return
    try:
        _bind(state, Inputs.of(context, context.graph.spec.planners[name]), Origin())
    finally:
        forget_plan(context, name)
    context.frame.plans[name] = state


def _bind(state: PlanState, inputs: Inputs, origin: Origin) -> None:
    state.bindings = {key: inputs.values[key] for key in inputs.node.bindings}
    state.origin = replace(origin, parts={key: inputs.origins[key] for key in state.bindings})


def calls_as_text(context: Context, plan: Plan) -> dict[str, str]:
    calls = {step: spec.call.text for step, spec in plan.steps.items()}
    admitted: dict[str, str] = context.vault.admit(calls)
    return admitted


def _calls(context: Context, plan: Plan, values: dict[str, Any]) -> list[dict[str, Any]]:
    """List a plan's calls. An argument that is not known until a step has run is left out."""
    calls = []
    for name, step in plan.steps.items():
        call, tool, args = step.call, context.graph.tools[step.call.tool], dict[str, Any]()
        parts = [*zip(tool.planned.parameters, call.positional, strict=False), *call.named.items()]
        for key, part in [*parts, *((None, part) for part in call.spread)]:
            if not any(read in plan.steps or read in step.loop_names for read in part.names):
                with contextlib.suppress(EvaluationError, Unstorable, TypeError, ValueError):
                    args |= dict(part(values)) if key is None else {key: part(values)}
        with contextlib.suppress(ToolFailure):
            args = tool.check_planned(args, context.vault.admit)
        args = as_received(tool.planned, context.vault.admit(args), defaults=False)
        calls.append({"step": name, "tool": call.tool, "args": args})
    return calls


async def _plan_without_model(inputs: Inputs, node: Planner) -> tuple[PlanState, Any, Origin]:
    context = inputs.context
    steps, origin = await inputs.call() if node.uses else (None, Origin())
    if node.uses and steps is None:
        raise ToolFailure("invalid", f"{node.uses} returned None. For no steps, return {{}}.")
    state = PlanState(steps)
    compiled = plan_of(context, context.frame.at, state)
    if node.uses:
        _verify(context, node, compiled, inputs.values)
    calls = calls_as_text(context, compiled)
    if any(getattr(other, "prompt", None) for other in context.graph.spec.nodes.values()):
        context.frame.proposal = "\n".join(f"{step} = {call}" for step, call in calls.items())
    return state, {"steps": calls}, origin


def forget_plan(context: Context, planner: str) -> None:
    """Drop a planner's last plan and its steps' values, so that neither can pass for new."""
    if context.frame.plans.pop(planner, None):
        context.frame.unset(
            context.graph.plans[planner].steps if planner in context.graph.plans else ()
        )


def plan_of(context: Context, planner: str, state: PlanState) -> Plan:
    """Give a planner's compiled plan, or raise an `invalid` failure."""
    if state.steps is None:
        return context.graph.plans[planner]
    steps = state.steps
    if isinstance(steps, list) and all(isinstance(statement, str) for statement in steps):
        steps = "\n".join(steps)
    try:
        return compile_plan(_steps().validate_python(steps), context.graph.effect_of)
    except ValidationError as error:
        problems = Source("", steps).problems(error, ("plan",))
        raise ToolFailure("invalid", " ".join(f"{p.message} {p.hint}" for p in problems)) from None
    except PlanError as error:
        raise ToolFailure("invalid", str(error)) from None


@cache
def _steps() -> TypeAdapter[dict[str, Step]]:
    return TypeAdapter(Steps)


def _verify(context: Context, node: Planner, plan: Plan, values: dict[str, Any]) -> None:
    """Check a plan made during the run as `check` does a written one, before any of it starts."""
    graph = context.graph
    known = {*plan.steps, *values, *graph.spec.nodes}
    known.update(step for written in graph.plans.values() for step in written.steps)
    if len(plan.steps) > node.most_steps:
        message = f"The plan has {len(plan.steps)} steps, and `max_steps` is {node.max_steps}."
        raise ToolFailure("invalid", message)
    faults, offered = [], graph.offered(node)
    for name, step in plan.steps.items():
        faults += [f"Step '{name}': {fault}" for _, fault in step_faults(step, graph)]
        for call in filter(None, (step.call, step.undo)):
            if call.tool in graph.tools and call.tool not in offered:
                hint = suggest(call.tool, offered, "tools")
                faults.append(f"Step '{name}': this planner may not call '{call.tool}'. {hint}")
        if node.most_steps < math.inf and (keys := _MULTIPLYING & step.model_fields_set):
            faults.append(f"Step '{name}': under `max_steps` a step cannot have `{min(keys)}`.")
        for read in dict.fromkeys(path[0] for _, path in step.reads(name) if path[0] not in known):
            hint = suggest(read, known, "names")
            faults.append(f"Step '{name}': nothing is called '{read}'. {hint}")
    if faults:
        raise ToolFailure("invalid", " ".join(faults[:20]))
