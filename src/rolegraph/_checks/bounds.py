"""Prove that a graph ends, and bound what it can spend.

Without its bounded edges a graph has no cycle, and each bounded edge can be taken only so often.
A run is therefore one unit of flow from the start to an end, plus circulations through the bounded
edges. The heaviest such flow, which the network simplex finds, is the bound.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import networkx as nx

from rolegraph._checks.costs import Cost, Costs
from rolegraph._checks.routes import Route, Routes
from rolegraph._checks.sizes import largest
from rolegraph._graph.graph import Graph

_DEEPEST = 50  # Recursion that is allowed to go deeper than this is not worked out.


@dataclass(frozen=True)
class Bounds:
    """The most that one run of a graph can spend, whatever its input and its tools' results.

    - `visits`: visits of nodes.
    - `tool_calls`, `model_calls`: attempts at calls, further tries included.
    - `writes`: attempts at calls of every tool that is not a declared read.
    - `heaviest`: for each of those four that a loop adds to, the edge that adds most.
    - `proof`: in words, the edges whose `max` makes every cycle end. It is empty with no cycle.

    A count is None where the graph sets no limit on it. The run still ends.
    """

    visits: int | None
    tool_calls: int | None
    model_calls: int | None
    writes: int | None
    heaviest: dict[str, str]
    proof: list[str]


def bounds_of(graph: Graph) -> Bounds:
    """Work out the bounds of a graph that has passed its checks."""
    analysis = _Analysis(graph, Counter([graph]), {})
    heaviest = {}
    for unit in Cost._fields:
        whole = analysis.most(unit)
        without = {analysis.named(r): analysis.most(unit, r) for r in analysis.looping[:30]}
        if without and min(without.values()) < whole:
            heaviest[unit] = min(without, key=without.__getitem__)
    visits, tool_calls, model_calls, writes = (
        None if math.isinf(n) else int(n) for n in analysis.cost()
    )
    proof = [f"{analysis.named(r)}, {analysis.worded(r)}" for r in analysis.looping]
    return Bounds(visits, tool_calls, model_calls, writes, heaviest, proof)


class _Analysis:
    def __init__(self, graph: Graph, depths: Counter[Graph], known: dict[Any, Cost]) -> None:
        self._graph, self._depths, self._known = graph, depths, known
        self._routes = routes = Routes(graph)
        costs = Costs(routes, self._of_subagent)
        self._weights = {name: costs.of_visit(name) for name in graph.spec.nodes}
        self._group = _groups(routes.flow)
        self.looping = [
            route
            for route in routes.all
            if route.is_bounded
            and route.target
            and self._group[route.source] == self._group[route.target]
        ]
        self._max = {
            id(r): largest(r.edge.max, graph.spec) for r in routes.all if r.edge and r.edge.max
        }

    def _of_subagent(self, graph: Graph, tool: str) -> Cost:
        child = graph.children[tool]
        if self._depths[child] > (graph.tools[tool].max_depth or 0):
            return Cost()
        if self._depths.total() > _DEEPEST:
            return Cost(math.inf, math.inf, math.inf, math.inf)
        depths = self._depths + Counter([child])
        key = child, frozenset(depths.items())
        if key not in self._known:
            self._known[key] = _Analysis(child, depths, self._known).cost()
        return self._known[key]

    def named(self, route: Route) -> str:
        assert route.edge is not None
        edges = self._graph.spec.edges[route.source.node]
        is_alone = (
            sum((e.kind, e.target) == (route.edge.kind, route.edge.target) for e in edges) == 1
        )
        name = f"{route.source.node} -> {route.edge.kind} {route.edge.target}"
        return name if is_alone else f"{name} (edge {route.index + 1})"

    def worded(self, route: Route) -> str:
        assert route.edge is not None
        assert route.edge.max is not None
        most = self._max[id(route)]
        times = f"`{route.edge.max.text}`" if math.isinf(most) else f"{int(most):,}"
        return f"at most {times} in {'each lap' if route.edge.retry else 'a run'}"

    def _capacity(self, route: Route, removed: Route | None) -> float:
        most = 0 if route is removed else self._max.get(id(route), math.inf)
        if not (route.is_bounded and route.edge and route.edge.retry and most):
            return most
        group = self._group[route.source]
        laps = (
            r for r in self.looping if r.edge and r.edge.goes_on and self._group[r.source] == group
        )
        return most * (1 + sum(self._capacity(lap, removed) for lap in laps))

    def most(self, unit: str, removed: Route | None = None) -> float:
        """Give the weight of the heaviest flow, before any budget."""
        weights = {stop: getattr(self._weights[stop.node], unit) for stop in self._routes.stops}
        if math.inf in weights.values() or not any(weights.values()):
            return float(max(weights.values(), default=0))
        network: Any = nx.MultiDiGraph()
        network.add_node(self._routes.start, demand=-1)
        network.add_node("end", demand=1)
        for stop, weight in weights.items():  # A run can end anywhere, by a failure or its budget.
            network.add_edge(stop, "end", weight=-int(weight))
        for route in self._routes.all:
            if route.target:
                capacity = self._capacity(route, removed)
                limit = {} if math.isinf(capacity) else {"capacity": int(capacity)}
                weight = -int(weights[route.source])
                network.add_edge(route.source, route.target, weight=weight, **limit)
        if _has_open_cycle(network):
            return math.inf
        # No edge can carry more than this. For no limit, networkx may guess one too low.
        every = 1 + sum(data.get("capacity", 0) for *_, data in network.edges(data=True))
        for *_, data in network.edges(data=True):
            data.setdefault("capacity", every)
        return float(-nx.network_simplex(network)[0])

    def cost(self) -> Cost:
        budget = self._graph.spec.budget
        limits = budget.visits, budget.tool_calls, budget.model_calls, budget.tool_calls
        caps = (math.inf if limit is None else limit for limit in limits)
        return Cost(*map(min, map(self.most, Cost._fields), caps))


def _has_open_cycle(network: Any) -> bool:
    """Whether weight lies on a cycle whose only `max` reads an input that has no `maximum`."""
    edges = [edge for edge in network.edges(data=True) if "capacity" not in edge[2]]
    group = _groups(nx.DiGraph([edge[:2] for edge in edges]))
    return any(group[a] == group[b] and data["weight"] for a, b, data in edges)


def _groups(flow: nx.DiGraph[Any]) -> dict[Any, int]:
    """Number the nodes, so that two have the same number if they lie on a cycle together."""
    groups = enumerate(nx.strongly_connected_components(flow))
    return {node: number for number, group in groups for node in group}
