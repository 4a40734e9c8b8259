"""Prove that a graph ends, and bound what it can spend.

Without its bounded edges a graph has no cycle, and each bounded edge can be taken only so often.
A run is therefore one unit of flow from the start to an end, plus circulations through the bounded
edges. The heaviest such flow, which the network simplex finds, is the bound.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import networkx as nx

from rolegraph._checks.costs import Cost, Costs
from rolegraph._checks.routes import Route, Routes, Stop
from rolegraph._checks.sizes import largest
from rolegraph._checks.times import Waiting, Waits, longest_running
from rolegraph._graph.graph import Graph

T = TypeVar("T")

_DEEPEST = 50  # Recursion that is allowed to go deeper than this is not worked out.


@dataclass(frozen=True)
class Bounds:
    """The most that one run of a graph can spend, whatever its input and its tools' results.

    - `visits`: visits of nodes.
    - `tool_calls`, `model_calls`: attempts at calls, further tries included.
    - `writes`: attempts at calls of every tool that is not a declared read.
    - `heaviest`: for each of those four that a loop adds to, the edge that adds most.
    - `proof`: in words, the edges whose `max` makes every cycle end. It is empty with no cycle.
    - `seconds`: the longest time from its start to its end, if workers are there to move it.
    - `waiting`: how much of that is for timers, events and people.
    - `open_ended`: in words, each wait that has no bound, such as a request with no expiry.

    A number is None where the graph sets no limit on it. The run still ends, once it is answered.
    """

    visits: int | None
    tool_calls: int | None
    model_calls: int | None
    writes: int | None
    heaviest: dict[str, str]
    proof: list[str]
    seconds: int | None = None
    waiting: int | None = None
    open_ended: list[str] = field(default_factory=list)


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
    proof = list(
        dict.fromkeys(f"{analysis.named(r)}, {analysis.worded(r)}" for r in analysis.looping)
    )
    waiting, open_ended = analysis.waiting()
    seconds = waiting + longest_running(graph, analysis.cost())
    times = (None if math.isinf(n) else math.ceil(n) for n in (seconds, waiting))
    bounds = Bounds(visits, tool_calls, model_calls, writes, heaviest, proof)
    return replace(bounds, seconds=next(times), waiting=next(times), open_ended=open_ended)


class _Analysis:
    def __init__(self, graph: Graph, depths: Counter[Graph], known: dict[Any, Any]) -> None:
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

    def _beneath(self, tool: str, measure: Callable[[_Analysis], T], none: T, endless: T) -> T:
        child = self._graph.children[tool]
        if self._depths[child] > (self._graph.tools[tool].max_depth or 0):
            return none
        if self._depths.total() > _DEEPEST:
            return endless
        depths = self._depths + Counter([child])
        key = child, frozenset(depths.items()), measure
        if key not in self._known:
            self._known[key] = measure(_Analysis(child, depths, self._known))
        return cast(T, self._known[key])

    def _of_subagent(self, graph: Graph, tool: str) -> Cost:
        return self._beneath(tool, _Analysis.cost, Cost(), Cost(*[math.inf] * 4))

    def _waiting_beneath(self, tool: str) -> Waiting:
        waits = any(map(Waits.are_in, self._graph.children[tool].family()))
        endless = math.inf, [f"{tool} may be nested too deep to work out"]
        return self._beneath(tool, _Analysis.waiting, (0, []), endless) if waits else (0, [])

    def waiting(self) -> Waiting:
        waits = Waits(self._routes, self._waiting_beneath)
        of_stops = {stop: waits.of_visit(stop.node) for stop in self._routes.stops}
        of_routes = {id(route): waits.of_route(route) for route in self._routes.all}
        most = self._heaviest(of_stops, of_routes, None)
        causes = waits.open_ended or ["a loop that waits has a `max` with no maximum"]
        return most, list(dict.fromkeys(causes)) if math.isinf(most) else []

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
        return self._heaviest(weights, {}, removed)

    def _heaviest(
        self, weights: dict[Stop, float], of_routes: dict[int, float], removed: Route | None
    ) -> float:
        if (top := max([*weights.values(), *of_routes.values()], default=0)) in (0, math.inf):
            return float(top)
        network: Any = nx.MultiDiGraph()
        network.add_node(self._routes.start, demand=-1)
        network.add_node("end", demand=1)
        for stop, weight in weights.items():  # A run can end anywhere, by a failure or its budget.
            network.add_edge(stop, "end", weight=-int(weight))
        for route in self._routes.all:
            if route.target:
                capacity = self._capacity(route, removed)
                limit = {} if math.isinf(capacity) else {"capacity": int(capacity)}
                weight = -int(weights[route.source] + of_routes.get(id(route), 0))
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
