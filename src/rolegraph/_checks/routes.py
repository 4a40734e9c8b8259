"""Every way that control can pass from node to node, the ways of failures included.

A controller is two places: reached in good order it takes edges without `catch`, and reached by a
failure, which jumps past any edge on the way, it takes only those with.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import networkx as nx

from rolegraph._graph.graph import Graph
from rolegraph._graph.spec import Edge, Executor, Planner


class Stop(NamedTuple):
    node: str
    failing: bool = False


@dataclass(frozen=True)
class Route:
    source: Stop
    target: Stop | None  # None: the run ends.
    edge: Edge | None = None  # None: it is a failure's jump.
    index: int = 0

    @property
    def is_bounded(self) -> bool:
        return bool(self.edge and self.edge.max)


class Routes:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.spec = graph, graph.spec
        self.start = Stop(self.spec.first)
        every = list(self._every())
        whole = _digraph(every, self.start)
        self.stops = {self.start, *nx.descendants(whole, self.start)}
        self.all = [route for route in every if route.source in self.stops]
        self.flow = _digraph(self.all, self.start)

    def _every(self) -> Iterator[Route]:
        for name, node in self.spec.nodes.items():
            for index, edge in enumerate(self.spec.edges[name]):
                target = Stop(edge.target) if edge.target else None
                yield Route(Stop(name, bool(edge.catch)), target, edge, index)
                if edge.expires and node.role == "controller":  # It catches its question's expiry.
                    yield Route(Stop(name, bool(edge.catch)), Stop(name, True), edge, index)
            is_safe = isinstance(node, Planner) and not (node.uses or node.prompt or node.bindings)
            if not is_safe and (path := self.spec.path_to_controller(name)):
                yield Route(Stop(name), Stop(path[-1], True))

    @cached_property
    def planners(self) -> dict[str, set[str]]:
        """For each executor, the planners whose plan it may run."""
        nodes, dominator = self.spec.nodes, nx.immediate_dominators(self.flow, self.start)
        latest: dict[Stop, set[str]] = {stop: set() for stop in self.stops}
        changed = True
        while changed:
            changed = False
            for route in self.all:
                if route.target is None or self._goes_back(route, dominator):
                    continue
                name = route.source.node
                passed = {name} if nodes[name].role == "planner" else latest[route.source]
                changed |= not passed <= latest[route.target]
                latest[route.target] |= passed
        return {
            name: {node.runs} if node.runs else latest.get(Stop(name), set())
            for name, node in nodes.items()
            if isinstance(node, Executor)
        }

    def _goes_back(self, route: Route, dominator: dict[Stop, Stop]) -> bool:
        """Whether it returns to a node that has certainly run, and so to that node's own plan."""
        if not route.edge or not route.edge.goes_back:
            return False
        stop = route.source
        while stop not in (route.target, self.start):
            stop = dominator[stop]
        return stop == route.target


def _digraph(routes: list[Route], start: Stop) -> nx.DiGraph[Stop]:
    flow: nx.DiGraph[Stop] = nx.DiGraph()
    flow.add_node(start)
    flow.add_edges_from((route.source, route.target) for route in routes if route.target)
    return flow
