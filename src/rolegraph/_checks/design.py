"""Warn of shapes that run as written, but leave a write, a loop or an edge unsound."""

from __future__ import annotations

import math
from collections.abc import Iterator

import networkx as nx

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import EvaluationError
from rolegraph._checks.routes import Routes, Stop
from rolegraph._checks.sizes import largest
from rolegraph._graph.graph import Graph
from rolegraph._graph.source import Trail
from rolegraph._graph.spec import Edge, Evaluator
from rolegraph.errors import Problem


def design_warnings(routes: Routes) -> Iterator[Problem]:
    graph = routes.graph
    for trail, fault in (*_edges(routes), *_loops(routes), *_undeclared(graph)):
        yield graph.source.problem(trail, fault, "warning")


def _edges(routes: Routes) -> Iterator[tuple[Trail, Fault]]:
    for name, edges in routes.spec.edges.items():
        for index, edge in enumerate(edges):
            trail = ("edges", name, index)
            if why := _never(edge, edges[:index], Stop(name, bool(edge.catch)) in routes.stops):
                message = f"this edge can never be taken: {why}."
                yield trail, Fault("dead-edge", message, "Remove it, or mend that.")
            if edge.max and math.isinf(largest(edge.max, routes.spec)):
                message = f"nothing limits `{edge.max.text}`, so the run's cost has no bound."
                yield (*trail, "max"), Fault("no-maximum", message, "Give the input a `maximum`.")
            after = next((other for other in edges[index + 1 :] if not other.catch), None)
            default = after.target if after and not after.when else None
            is_guard = edge.max and not edge.catch
            if edge.when and is_guard and default and (tool := _write_ahead(routes, default)):
                message = f"once this edge is spent, {tool} is made although `{edge.when.text}`."
                hint = "Follow it with an edge that escalates on the same condition."
                yield trail, Fault("falls-through", message, hint)


def _never(edge: Edge, earlier: list[Edge], is_reached: bool) -> str:
    if not is_reached:
        return "no failure comes here" if edge.catch else "only failures come here"
    for key, part in (("when", edge.when), ("max", edge.max)):
        try:
            if part and not part.names and not part({}):
                return f"its `{key}` is {part.text}"
        except EvaluationError:
            return f"its `{key}` has no value"
    certain = [other for other in earlier if not (other.when or other.max)]
    if edge.catch:
        is_shadowed = all(any(other.catches(kind) for other in certain) for kind in edge.catch)
    else:
        is_shadowed = any(not other.catch for other in certain)
    return "an edge before it always applies" if is_shadowed else ""


def _write_ahead(routes: Routes, target: str) -> str | None:
    """Name a write that is made between `target` and the next controller."""
    name: str | None = target
    seen = set()
    while name and name not in seen and routes.spec.nodes[name].role != "controller":
        seen.add(name)
        for planner in sorted(routes.planners.get(name, ())):
            for tool in _tools(routes.graph, planner):
                if routes.graph.effect_of(tool).kind == "write":
                    return tool
        name = routes.spec.edges[name][0].target
    return None


def _tools(graph: Graph, planner: str) -> list[str]:
    if planner in graph.written:
        return [step.call.tool for step in graph.written[planner].steps.values()]
    return graph.offered(graph.spec.planners[planner])


def _loops(routes: Routes) -> Iterator[tuple[Trail, Fault]]:
    spec = routes.spec
    for group in nx.strongly_connected_components(routes.flow):
        names = {stop.node for stop in group}
        judges = {n: node for n in names if isinstance(node := spec.nodes[n], Evaluator)}
        guards = {read for n in names for e in spec.edges[n] if e.when for read in e.when.names}
        if len(group) > 1 and judges and all(node.prompt for node in judges.values()):
            for name in sorted(guards & judges.keys())[:1]:
                message = f"only a model judges this loop, so '{name}' may pass what is wrong."
                hint = "Add an evaluator with `require` or `uses` that checks facts."
                yield ("nodes", name), Fault("model-judged", message, hint)


def _undeclared(graph: Graph) -> Iterator[tuple[Trail, Fault]]:
    planners = graph.spec.planners
    for name in dict.fromkeys(tool for planner in planners for tool in _tools(graph, planner)):
        tool = graph.tools.get(name)
        if tool and tool.effect.kind is None and not tool.is_graph:
            message = f"{name} declares no effect, so writes do not wait for it."
            hint = "Give it effect='read' or effect='write', in @tool or under `policies`."
            yield ("tools",), Fault("undeclared-effect", message, hint)
