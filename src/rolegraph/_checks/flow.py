"""Check the shape of a graph: every node has a way out, and every cycle has a bound."""

from __future__ import annotations

import networkx as nx

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.expressions import EvaluationError
from rolegraph._checks.routes import Routes, Stop
from rolegraph._graph.graph import Graph
from rolegraph._graph.source import Trail
from rolegraph._graph.spec import Edge, Executor, GraphSpec


def check_flow(graph: Graph) -> None:
    spec = graph.spec
    before = len(graph.problems)
    if spec.first not in spec.nodes:
        graph.report(("start",), _unknown_node(spec.first, spec))
    for name in spec.edges.keys() - spec.nodes.keys():
        graph.report(("edges", name), _unknown_node(name, spec))
    for name in spec.nodes:
        _check_exits(graph, name)
        for index, edge in enumerate(spec.edges.get(name, [])):
            _check_edge(graph, ("edges", name, index), edge)
    if len(graph.problems) == before:  # The rest follows edges, so they must lead somewhere.
        flow = graph.flow
        _check_reach(graph, flow)
        _check_cycles(graph)
        _check_executors(graph, flow)


def _unknown_node(name: str, spec: GraphSpec) -> Fault:
    hint = suggest(name, spec.nodes, "nodes")
    if name.lower() in ("stop", "end", "done", "__end__"):
        hint = "To end the run, write {stop: done}."
    elif name.lower() in ("start", "__start__"):
        hint = (
            "A run begins at the first node. To begin at another, write `start: NODE` at the top."
        )
    return Fault("unknown-node", f"there is no node '{name}'.", hint)


def _check_exits(graph: Graph, name: str) -> None:
    edges = graph.spec.edges.get(name)
    role = graph.spec.nodes[name].role
    if not edges:
        hint = f"Under `edges`, add `{name}: NEXT_NODE` or `{name}: {{stop: done}}`."
        graph.report(("nodes", name), Fault("no-edge", f"node '{name}' has no edge.", hint))
    elif role != "controller":
        if len(edges) > 1 or edges[0].when or edges[0].catch:
            message = f"only a controller chooses among edges, and '{name}' has the role {role}."
            hint = "Give it one edge, without `when` or `catch`, to a controller that has these."
            if not any(edge.when or edge.catch for edge in edges):
                hint = "Give it one edge. For calls in parallel, make them steps of one executor."
            graph.report(("edges", name), Fault("needs-controller", message, hint))
    else:
        ordinary = [edge for edge in edges if not edge.catch]
        if not ordinary or ordinary[-1].when or ordinary[-1].max:
            message = f"controller '{name}' has no edge that always applies."
            hint = "End its list with an edge that has no `when`, `max` or `catch`."
            graph.report(("edges", name, len(edges) - 1), Fault("no-default", message, hint))


def _check_edge(graph: Graph, trail: Trail, edge: Edge) -> None:
    spec = graph.spec
    at_target = (*trail, "to" if edge.to else edge.kind)
    if edge.target is not None and edge.target not in spec.nodes:
        graph.report(at_target, _unknown_node(edge.target, spec))
    elif edge.repair and edge.repair not in spec.planners:
        message = f"`repair` goes to a planner, and '{edge.repair}' is not one."
        graph.report(at_target, Fault("edge-target", message, "Name a planner, or use `retry`."))
    if edge.for_ and edge.for_ not in spec.input:
        hint = suggest(edge.for_, spec.input, "inputs")
        fault = Fault("unknown-name", f"there is no input '{edge.for_}' to ask for.", hint)
        graph.report((*trail, "for"), fault)
    for name in edge.assignments.keys() - spec.state.keys():
        hint = f"Declare it under `state`. {suggest(name, spec.state, 'state variables')}"
        fault = Fault("unknown-name", f"there is no state variable '{name}'.", hint)
        graph.report((*trail, "set", name), fault)
    if edge.max and not _is_bound(edge):
        message = f"`max` must be a whole number, or read only `input`; it is `{edge.max.text}`."
        graph.report((*trail, "max"), Fault("bad-max", message, "Write a number such as 3."))


def _is_bound(edge: Edge) -> bool:
    assert edge.max is not None
    if edge.max.names:
        return edge.max.names == ["input"]
    try:
        limit = edge.max({})
    except EvaluationError:
        return False
    return type(limit) is int and limit >= 0


def _check_reach(graph: Graph, flow: nx.DiGraph[str]) -> None:
    spec = graph.spec
    hint = "Add an edge, or remove it. The first node is the start, unless `start` names another."
    for name in spec.nodes.keys() - nx.descendants(flow, spec.first) - {spec.first}:
        message = f"no path leads from '{spec.first}' to '{name}'."
        graph.report(("nodes", name), Fault("unreachable", message, hint))
    for name, edges in spec.edges.items():
        for index, edge in enumerate(edges):
            if edge.retry and not nx.has_path(flow, edge.retry, name):
                message = f"`retry` goes back, and '{edge.retry}' does not come before '{name}'."
                fault = Fault("edge-target", message, "To go on to another node, use `branch`.")
                graph.report(("edges", name, index, "retry"), fault)


def _check_cycles(graph: Graph) -> None:
    """Find the cycles that no `max` bounds, including those that only a failure takes."""
    routes = Routes(graph)
    free: nx.DiGraph[Stop] = nx.DiGraph()
    for route in routes.all:
        if route.target and not route.is_bounded:
            free.add_edge(route.source, route.target, route=route)
    written = list(graph.spec.nodes)
    for group in nx.strongly_connected_components(free):
        first = min(group, key=lambda stop: written.index(stop.node))
        if len(group) > 1 or free.has_edge(first, first):
            cycle = [free.edges[e[:2]]["route"] for e in nx.find_cycle(free.subgraph(group), first)]
            path = [route.source.node for route in cycle]
            last = next(route for route in reversed(cycle) if route.edge)
            message = f"this cycle might never end: {' -> '.join([*path, path[0]])}."
            fault = Fault("unbounded-cycle", message, "Give this edge a `max`.")
            graph.report(("edges", last.source.node, last.index), fault)


def _check_executors(graph: Graph, flow: nx.DiGraph[str]) -> None:
    spec = graph.spec
    planners = [name for name, node in spec.nodes.items() if node.role == "planner"]
    for name, node in spec.nodes.items():
        if (
            not isinstance(node, Executor)
            or node.has_plan
            or not nx.has_path(flow, spec.first, name)
        ):
            continue
        if node.runs is not None and node.runs not in planners:
            hint = suggest(node.runs, planners, "planners")
            fault = Fault("unknown-node", f"there is no planner '{node.runs}'.", hint)
            graph.report(("nodes", name, "runs"), fault)
            continue
        unplanned = nx.restricted_view(flow, [node.runs] if node.runs else planners, [])
        if spec.first in unplanned and nx.has_path(unplanned, spec.first, name):
            path = " -> ".join(nx.shortest_path(unplanned, spec.first, name))
            message = f"executor '{name}' can be reached with no plan to run: {path}."
            hint = "Give it `steps` of its own, or put a planner before it."
            graph.report(("nodes", name), Fault("no-plan", message, hint))
