"""Take a diagram from a graph. A plan too long to read step by step is drawn as groups of steps."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable

import networkx as nx

from rolegraph._base.diagnostics import plural
from rolegraph._graph import spec
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import Plan, identifier
from rolegraph._graph.spec.approvals import Approve
from rolegraph._graph.spec.nodes import Thinker
from rolegraph._views.drawing.diagram import Diagram, Edge, Node

MOST_BOXES = 40
MOST_ARROWS = 80


def diagram_of(graph: Graph, *, plans: bool = True) -> Diagram:
    nodes = [Node(name, n.role, _work(graph, name)) for name, n in graph.spec.nodes.items()]
    edges = [_edge(node.name, edge) for node in nodes for edge in graph.spec.edges[node.name]]
    limits = [f"{unit} {most}" for unit, most in limits_of(graph).items()]
    budget = [f"budget: {', '.join(limits)}"] if limits else []
    written = [_plan(graph, name) for name in graph.plans] if plans else []
    return Diagram(graph.name, nodes, edges, graph.spec.first, budget, written)


def limits_of(graph: Graph) -> dict[str, str]:
    """Give the limits that the graph's budget sets, as text."""
    given = {unit: most for unit, most in graph.spec.budget if unit != "output"}
    return {unit: str(most).removesuffix(".0") for unit, most in given.items() if most is not None}


def approvals_of(graph: Graph, tool: str) -> list[Approve]:
    """List the conditions on which any call of a tool needs approval, whoever plans it."""
    if tool in graph.tools:
        conditions = graph.tools[tool].approve
    else:
        policies = (p for name, p in graph.spec.policies.items() if identifier(name) == tool)
        conditions = tuple(policy.approve for policy in policies if policy.approve)
    return [condition for condition in conditions if condition.text.lower() != "false"]


def rules_of(graph: Graph, tool: str) -> list[str]:
    return [sentence for _, policy in graph.rules_on(tool) for sentence in policy.sentences]


def worded_approval(it: Approve) -> str:
    return "needs approval" + ("" if it.text.lower() == "true" else f" if {it.text}") + it.who


def _work(graph: Graph, name: str) -> list[str]:
    """Say briefly what does a node's work."""
    node = graph.spec.nodes[name]
    if isinstance(node, spec.Executor) and node.has_plan:
        return [plural(len(graph.plans[name].steps), "step")]
    if isinstance(node, spec.Executor):
        runs = [f"runs {node.runs}"] if node.runs else []
        return runs + ([f"take {node.take.text}"] if node.take else [])
    if not isinstance(node, Thinker):
        return []
    lines = []
    if name in graph.plans:
        lines.append(plural(len(graph.plans[name].steps), "step"))
    elif node.prompt:
        lines.append(f"asks model {node.model}" if node.model else "asks a model")
    elif node.uses:
        lines.append(f"uses {node.uses.rpartition(':')[2]}")
    if isinstance(node, spec.Planner) and name not in graph.plans and node.most_steps < math.inf:
        lines.append(f"at most {plural(node.max_steps, 'step')}")
    if isinstance(node, spec.Planner) and node.reuse:
        lines.append(f"reuses plans by {node.reuse.text}")
    if isinstance(node, spec.Observer):
        lines += [f"expects: {sentence}" for sentence in node.expect]
    if isinstance(node, spec.Evaluator) and node.require:
        lines.append(f"requires: {', '.join(node.require)}")
    return lines


def _edge(source: str, edge: spec.Edge) -> Edge:
    details = [f"for {edge.for_}"] if edge.for_ else []
    details += [f"expires in {edge.expires.text}"] if edge.expires else []
    details += [edge.awaited] if edge.wait else []
    details += [f"releases {edge.release.text}"] if edge.release else []
    details += ["undoes writes"] if edge.undo else []
    details += [f"set {', '.join(edge.assignments)}"] if edge.assignments else []
    when, most = (part.text if part else None for part in (edge.when, edge.max))
    return Edge(source, edge.target, edge.kind, edge.reason, when, edge.catch, most, details)


def _plan(graph: Graph, planner: str) -> Diagram:
    plan = graph.plans[planner]
    groups = _groups(plan)
    nodes = [_box(graph, plan, group) for group in groups]
    box = {step: node.name for node, group in zip(nodes, groups, strict=True) for step in group}
    waits: dict[tuple[str, str], str] = {}
    for step, needs in plan.needs.items():
        for earlier, why in needs.items():
            if box[earlier] != box[step] and waits.get((box[earlier], box[step])) != "data":
                waits[box[earlier], box[step]] = why
    details = [graph.written[planner].goal] if graph.written[planner].goal else []
    if is_grouped := len(groups) < len(plan.steps):
        details.append(f"{len(plan.steps):,} steps, drawn in groups")
    if len(waits) > (len(groups) if is_grouped else MOST_ARROWS):
        direct: nx.DiGraph[str] = nx.transitive_reduction(nx.DiGraph(list(waits)))
        details += ["arrows that others imply are left out"] * (len(direct.edges) < len(waits))
        waits = {pair: why for pair, why in waits.items() if direct.has_edge(*pair)}
    return Diagram(planner, nodes, [Edge(*pair, why) for pair, why in waits.items()], None, details)


def _groups(plan: Plan) -> list[list[str]]:
    """Group steps as little as will do: not at all, by depth and tool, or by runs of depths."""
    stages = plan.stages()
    depth = {step: number for number, stage in enumerate(stages) for step in stage}
    keys: list[Callable[[str], Hashable]] = [
        lambda step: step,
        lambda step: (depth[step], plan.steps[step].call.tool),
        lambda step: depth[step] * min(len(stages), MOST_BOXES // 4) // len(stages),
    ]
    for key in keys:
        groups: dict[Hashable, list[str]] = {}
        for step in plan.steps:
            groups.setdefault(key(step), []).append(step)
        if len(groups) <= MOST_BOXES:
            break
    return list(groups.values())


def _box(graph: Graph, plan: Plan, group: list[str]) -> Node:
    tools = Counter(plan.steps[name].call.tool for name in group)
    effects = {graph.effect_of(tool).kind or "undeclared" for tool in tools}
    effect = next(kind for kind in ("write", "undeclared", "read") if kind in effects)
    if len(group) > 1:
        lines = [f"{count:,} of {tool}()" for tool, count in tools.most_common(3)]
        lines += [f"and {plural(len(tools) - 3, 'other tool')}"] if len(tools) > 3 else []
        return Node(f"{group[0]} and {len(group) - 1:,} more", effect, lines)
    step = plan.steps[group[0]]
    lines = [f"{step.call.tool}()"]
    lines += [f"for each of {step.for_each.source.text}"] if step.for_each else []
    lines += [f"limit {step.limit:,}"] if "limit" in step.model_fields_set else []
    lines += [f"when {step.when.text}"] if step.when else []
    lines += [worded_approval(step.approve)] if step.approve else []
    lines += map(worded_approval, approvals_of(graph, step.call.tool))
    rules = rules_of(graph, step.call.tool)
    lines += [f"under {plural(len(rules), 'rule')}"] if rules else []
    lines += [f"retry {step.retry}"] if step.retry else []
    lines += ["optional"] if step.optional else []
    lines += [f"undo {step.undo.tool}()"] if step.undo else []
    return Node(group[0], effect, lines)
