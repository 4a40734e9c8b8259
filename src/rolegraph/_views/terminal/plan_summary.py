"""A plan's anatomy, read from the graph: what it is for, what it does, and how it ends.

A plan's stretch is the part of the graph that control can reach from its planner before it comes
to another. The checks and the edges in that stretch are the plan's own.
"""

from __future__ import annotations

import math
from typing import Any

import networkx as nx

from rolegraph._base.diagnostics import plural
from rolegraph._checks.expression_sites import sites
from rolegraph._graph.graph import Graph
from rolegraph._graph.spec import Edge, Evaluator, Executor, Observer, Planner
from rolegraph._views.drawing.graphs import approvals_of, limits_of, rules_of, worded_approval

_EXHAUSTED = Edge.model_validate({"escalate": "exhausted"})  # Where a node's only edge is spent.


def anatomy(graph: Graph, name: str) -> dict[str, Any]:
    node = graph.spec.planners[name]
    plan, stretch = graph.plans.get(name), _stretch(graph, name)
    tools = (
        {n: s.call.tool for n, s in plan.steps.items()}
        if plan
        else {t: t for t in graph.offered(node)}
    )
    is_read = {key: graph.effect_of(tool).kind == "read" for key, tool in tools.items()}
    edges = [(source, edge) for source in stretch for edge in graph.spec.edges[source]]
    return {
        "made_by": "file" if plan else "model" if node.prompt else "function",
        "goal": graph.written[name].goal if plan else node.goal,
        "known": _known(graph, name, node),
        "constraints": _constraints(graph, node, stretch, tools) + _step_rules(graph, name),
        "fetch": [key for key in tools if is_read[key]],
        "actions": [key for key in tools if not is_read[key]],
        "more_tools": not plan and graph.is_open and node.takes_other_tools,
        "steps": _steps(graph, name) if plan else None,
        "together": plan.stages() if plan else None,
        "longest_chain": plan.longest_chain() if plan else None,
        "success": [check for source in stretch for check in _checks(graph, source)],
        "stop": [_edge(graph, s, e) for s, e in edges if e.kind == "stop"],
        "onward": [_edge(graph, s, e) for s, e in edges if _loops_or_hands_over(graph, name, e)],
        "escalation": [_edge(graph, s, e) for s, e in edges if e.kind in ("escalate", "ask")]
        + [_edge(graph, s, _EXHAUSTED) for s, e in edges if e.max and not _chooses(graph, s)],
        "budget": limits_of(graph),
    }


def _stretch(graph: Graph, planner: str) -> list[str]:
    nodes = graph.spec.nodes
    flow = nx.restricted_view(graph.flow, graph.spec.planners.keys() - {planner}, [])
    starts = [planner, *graph.executors_of(planner)]
    reached = set(starts).union(*(nx.descendants(flow, start) for start in starts))
    return [name for name in nodes if name in reached]


def _known(graph: Graph, name: str, node: Planner) -> list[str]:
    """List the values that exist before the plan, and that it or its maker reads."""
    steps = graph.plans[name].steps if name in graph.plans else {}
    own = (site for site in sites(graph) if site.node == name and site.edge is None)
    known = [
        ".".join(path)
        for site in own
        for path in site.expression.paths
        if path[0] not in site.own and not (site.step and path[0] in steps)
    ]
    if function := graph.functions.get(name):
        names = {"input", "state", "failures", "meta", *graph.spec.nodes}
        names.update(step for plan in graph.plans.values() for step in plan.steps)
        known += [key for key in function.parameters if key in names and key not in node.bindings]
    return list(dict.fromkeys(known))


def _constraints(
    graph: Graph, node: Planner, stretch: list[str], tools: dict[str, str]
) -> list[str]:
    found = list(node.constraints)
    if (node.prompt or node.uses) and node.most_steps < math.inf:
        found.append(f"at most {plural(node.max_steps, 'step')}")
    for name in stretch:
        executor = graph.spec.nodes[name]
        if isinstance(executor, Executor) and executor.take:
            found.append(f"{name} takes {executor.take.text} of the steps at a visit")
        if isinstance(executor, Executor) and "concurrency" in executor.model_fields_set:
            found.append(f"{name} makes at most {executor.concurrency:,} of the calls at once")
    for tool in dict.fromkeys(tools.values()):
        found += [f"{tool}() {worded_approval(when)}" for when in approvals_of(graph, tool)]
        found += [f"{tool}() is refused unless {rule}" for rule in rules_of(graph, tool)]
        if tool in graph.tools and (key := graph.tools[tool].policy.key):
            found.append(f"{tool}() happens once for each key {key.text}")
    return found


def _step_rules(graph: Graph, planner: str) -> list[str]:
    found = []
    for name, step in graph.plans[planner].steps.items() if planner in graph.plans else ():
        found += [f"{name} runs only when {step.when.text}"] if step.when else []
        found += [f"{name} has a limit of {step.limit:,} on its items"] if step.for_each else []
        found += [f"{name} {worded_approval(step.approve)}"] if step.approve else []
        found += [f"{name} first rechecks {part.text}" for part in step.recheck]
    return found


def _steps(graph: Graph, planner: str) -> dict[str, Any]:
    plan = graph.plans[planner]
    return {
        name: {
            "call": step.call.text,
            "effect": graph.effect_of(step.call.tool).kind or "undeclared",
            "for_each": step.for_each.source.text if step.for_each else None,
            "needs": plan.needs[name],
        }
        for name, step in plan.steps.items()
    }


def _checks(graph: Graph, name: str) -> list[dict[str, str | None]]:
    node = graph.spec.nodes[name]
    found: dict[str, str | None] = {}
    if isinstance(node, Observer):
        found = {sentence: condition.text for sentence, condition in node.expect.items()}
    elif isinstance(node, Evaluator) and node.require is not None:
        found = {label: condition.text for label, condition in node.require.items()}
    elif isinstance(node, Evaluator):
        found = {f"the verdict of {node.uses or 'a model'}": None}
    return [{"node": name, "name": label, "condition": text} for label, text in found.items()]


def _loops_or_hands_over(graph: Graph, planner: str, edge: Edge) -> bool:
    """Whether an edge counts a loop, waits, or hands over to another planner."""
    if edge.kind in ("escalate", "ask") or edge.target is None:
        return False
    if edge.max or edge.wait:
        return True
    return edge.target != planner and edge.target in graph.spec.planners


def _chooses(graph: Graph, name: str) -> bool:
    return graph.spec.nodes[name].role == "controller"


def _edge(graph: Graph, source: str, edge: Edge) -> dict[str, Any]:
    when, most = (part.text if part else None for part in (edge.when, edge.max))
    way = {"node": source, "kind": edge.kind, "to": edge.target, "reason": edge.reason}
    rivals = [other for other in graph.spec.edges[source] if other is not edge and not other.catch]
    is_default = bool(rivals) and not (when or most or edge.catch)
    way |= {"awaits": edge.awaited} if edge.wait else {}
    return way | {"when": when, "catch": edge.catch, "max": most, "otherwise": is_default}
