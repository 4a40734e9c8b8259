"""Find the verdicts that stand between a plan and its executor, on every path.

A verdict stands there if a controller acts on it: one of the ways that it opens does not lead on to
that plan. Only an evaluator with `require` or `uses` counts, since a model's may pass anything.

Some writes, such as a reply, are rightly made whatever the verdict. So for a warning it is enough
that the verdict is heeded: it chooses the way or the arguments, or its failure is caught.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import networkx as nx

from rolegraph._base.expressions import Expression
from rolegraph._checks.expression_sites import sites
from rolegraph._checks.routes import Route, Routes, Stop
from rolegraph._graph.plans import Step
from rolegraph._graph.spec import Evaluator, Executor

_Place: TypeAlias = tuple[Stop, bool]  # And whether the plan in question is the one in force.
_Conditions: TypeAlias = Sequence[Expression | None]


@dataclass(frozen=True)
class _Paths:
    """The ways from where a plan may first be judged, to where it is run."""

    moves: list[tuple[_Place, _Place | None, Route]]
    origin: _Place
    goal: _Place

    @cached_property
    def _flow(self) -> nx.DiGraph[_Place]:
        return nx.DiGraph((source, target) for source, target, _ in self.moves if target)

    def lead(self, start: _Place | None, end: _Place) -> bool:
        flow = self._flow
        return start == end or bool(
            start and {start, end} <= flow.nodes and nx.has_path(flow, start, end)
        )

    def without(self, nodes: set[str]) -> _Paths:
        return replace(self, moves=[move for move in self.moves if move[0][0].node not in nodes])


def _read(expression: Expression | None) -> set[str]:
    paths = expression.paths if expression else ()
    return {".".join(path[:2]) if path[0] == "state" else path[0] for path in paths}


class Verdicts:
    def __init__(self, routes: Routes, *, must_stop: bool) -> None:
        self._must_stop = must_stop
        self._routes, self._graph, self._nodes = routes, routes.graph, routes.spec.nodes
        self._judges = {
            name for name, n in self._nodes.items() if isinstance(n, Evaluator) and not n.prompt
        }

    @cached_property
    def _sources(self) -> nx.DiGraph[str]:
        """Which value is worked out from which."""
        sources: nx.DiGraph[str] = nx.DiGraph()
        for site in sites(self._graph):
            name = site.node
            if site.step:
                name = str(site.trail[-2])
            elif site.trail[-2] == "set":
                name = f"state.{site.trail[-1]}"
                sources.add_edges_from([(name, site.node)])
            elif site.trail[-2] == "with":
                sources.add_edges_from((str(site.trail[-1]), n) for n in _read(site.expression))
            sources.add_edges_from((name, read) for read in _read(site.expression))
        for name, function in self._graph.functions.items():
            sources.add_edges_from((name, read) for read in function.parameters)
        sources.add_edges_from(("state", f"state.{name}") for name in self._routes.spec.state)
        return sources

    def _names_behind(self, conditions: _Conditions, *, through_state: bool = True) -> set[str]:
        names = {name for condition in conditions for name in _read(condition)}
        state = [name for name in self._sources if name.startswith("state.") and not through_state]
        sources = nx.restricted_view(self._sources, state, [])
        return names.union(*(nx.descendants(sources, n) for n in names.intersection(sources)))

    def _heard(self, conditions: _Conditions, paths: _Paths, place: _Place) -> set[str]:
        """Give the verdicts that conditions at a place read, if one of them is sure to be made."""
        direct = self._judges & self._names_behind(conditions, through_state=False)
        if direct and not paths.without(direct).lead(paths.origin, place):
            return direct
        names = self._names_behind(conditions)
        judges = self._judges & names
        if not judges or paths.without(judges).lead(paths.origin, place):
            return set()

        def passes_on(route: Route) -> bool:
            assigned = route.edge.assignments if route.edge else {}
            values = [value for key, value in assigned.items() if f"state.{key}" in names]
            return bool(values and (judges & self._names_behind(values) or self._deciding(route)))

        if not self._must_stop:
            setters = (target for _, target, route in paths.moves if passes_on(route))
            return judges if any(paths.lead(target, place) for target in setters) else set()
        others = replace(paths, moves=[move for move in paths.moves if not passes_on(move[2])])
        return set() if others.lead(paths.origin, place) else judges

    def before(self, planner: str, executor: str) -> list[str]:
        """Name the verdicts that guard a plan, or none if there is a path without any."""
        if not self._judges:
            return []
        paths, node = self._paths(planner, executor), self._nodes[executor]
        assert isinstance(node, Executor)
        if taken := self._heard([node.take], paths, paths.goal):
            return sorted(taken)
        open_moves, found = [], set[str]()
        for source, target, route in paths.moves:
            judges = self._heard(self._deciding(route), paths, source)
            if not (self._must_stop or route.edge) and source[0].node in self._judges:
                found.add(source[0].node)
            elif judges and self._acts(source, judges, planner, paths):
                found |= judges if paths.lead(target, paths.goal) else set()
            else:
                open_moves.append((source, target, route))
        return (
            [] if replace(paths, moves=open_moves).lead(paths.origin, paths.goal) else sorted(found)
        )

    def of_step(self, planner: str, executor: str, step: Step) -> list[str]:
        """Name the verdicts on which a written step is left out."""
        if not self._judges:
            return []
        written = self._graph.written[planner].steps
        needed, seen = [step], set[str]()
        for one in needed:
            new = {path[0] for _, path in one.reads("") if path[0] in written} - seen
            seen |= new
            needed += [written[name] for name in new]
        parts = [one.when for one in needed] + [it.for_each.source for it in needed if it.for_each]
        parts += [] if self._must_stop else [part for one in needed for part in one.call.parts]
        if not self._judges & self._names_behind(parts):
            return []
        paths = self._paths(planner, executor)
        return sorted(self._heard(parts, paths, paths.goal))

    def _paths(self, planner: str, executor: str) -> _Paths:
        is_named = getattr(self._nodes[executor], "runs", None)
        moves: list[tuple[_Place, _Place | None, Route]] = []
        for route in self._routes.all:
            name = route.source.node
            is_other = self._nodes[name].role == "planner" and not is_named
            for holds in (False, True):
                after = name == planner or (holds and not is_other)
                target = (route.target, after) if route.target else None
                moves.append(((route.source, holds), target, route))
        origin = Stop(planner) if self._is_model(planner) else self._routes.start
        return _Paths(moves, (origin, planner == executor), (Stop(executor), True))

    def _is_model(self, planner: str) -> bool:
        return getattr(self._nodes[planner], "prompt", None) is not None

    def _deciding(self, route: Route) -> list[Expression]:
        """Give the conditions by which a route is chosen. A spent edge is always passed."""
        if not route.edge:
            return []
        earlier = self._routes.spec.edges[route.source.node][: route.index]
        passed = [e for e in earlier if not e.max and bool(e.catch) == route.source.failing]
        return [edge.when for edge in (*passed, route.edge) if edge.when]

    def _acts(self, place: _Place, judges: set[str], planner: str, paths: _Paths) -> bool:
        out = [
            (route.edge, to) for source, to, route in paths.moves if source == place and route.edge
        ]
        if not self._must_stop:
            ways = {(edge.target, edge.kind == "ask") for edge, _ in out}
            return len(ways) > 1 or any(edge.assignments for edge, _ in out)
        rest = paths.without(judges | {planner} if self._is_model(planner) else judges)
        return any(edge.kind == "ask" or not rest.lead(to, paths.goal) for edge, to in out)
