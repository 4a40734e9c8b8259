"""Whether a graph can run on Temporal, and which workers may run it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from rolegraph import __version__
from rolegraph._base.codec import digest
from rolegraph._checks.bounds import bounds_of
from rolegraph._checks.costs import Cost, Costs
from rolegraph._checks.routes import Routes
from rolegraph._graph.graph import Graph
from rolegraph._graph.tools.function import Function
from rolegraph.errors import RunError

# A history holds 51,200 events. A call takes 6, and the back-off after it 5 more.
MOST_CALLS = 4000


def require_fit(graph: Graph) -> None:
    if secret := next(_secrets(graph), None):
        raise RunError(
            f"{graph.name} cannot run on Temporal: {secret} is a secret. A secret is never stored, "
            "so it cannot pass from one worker to another. Let the tool that needs it read it "
            "from the worker's environment."
        )
    costs, budget = Costs(Routes(graph), _of_subagent), graph.spec.budget
    for node in graph.spec.nodes:
        cost = costs.of_visit(node)
        parts = zip(
            (cost.tool_calls, cost.model_calls, cost.visits - 1),  # A sub-agent's visit may call.
            (budget.tool_calls, budget.model_calls, budget.visits),
            strict=True,
        )
        most = sum(min(count, math.inf if limit is None else limit) for count, limit in parts)
        if MOST_CALLS < most < math.inf:
            raise RunError(
                f"{graph.name} cannot run on Temporal: one visit of '{node}' may make "
                f"{int(most):,} calls, and a workflow's history has room for {MOST_CALLS:,}. Lower "
                "a step's `limit`, or the graph's `budget`."
            )


def _of_subagent(graph: Graph, tool: str) -> Cost:
    bounds = bounds_of(graph.children[tool])
    counts = (getattr(bounds, unit) for unit in Cost._fields)
    return Cost(*(math.inf if count is None else count for count in counts))


def _secrets(top: Graph) -> Iterator[str]:
    for graph in top.family():
        yield from (f"the input '{n}'" for n, spec in graph.spec.input.items() if spec.is_secret)
        for function in (*(t.function for t in graph.tools.values()), *graph.functions.values()):
            for name, parameter in function.parameters.items():
                if parameter.is_secret:
                    yield f"the argument '{name}' of {function.name}"
            if function.result.is_secret:
                yield f"the result of {function.name}, or part of it,"


def shape_of(top: Graph) -> str:
    """Name all that a workflow's course depends on, beside what its activities give.

    It is part of the task queue's name, so no worker ever replays a history that it would have
    written otherwise. The bodies of functions are no part of it: they run in activities.
    """
    parts: list[Any] = [__version__, top.all_files()]
    for graph in top.family():
        parts.append({node: _signature(function) for node, function in graph.functions.items()})
        for name, tool in sorted(graph.tools.items()):
            policy = {key: repr(getattr(value, "text", value)) for key, value in tool.policy}
            approve = [condition.text for condition in tool.approve]
            parts.append([name, policy, approve, tool.function.schema, _signature(tool.function)])
    return digest(parts)[:12]


def _signature(function: Function) -> list[Any]:
    named = [[name, parameter.required] for name, parameter in function.parameters.items()]
    return [named, sorted(function.injected), function.takes_any]
