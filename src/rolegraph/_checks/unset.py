"""Warn of a name that is read where some path, such as a failure's, leaves it unset."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import Expression, parse
from rolegraph._checks.expression_sites import ExpressionSite, sites
from rolegraph._checks.routes import Route, Routes, Stop
from rolegraph._checks.shapes import under_has
from rolegraph._graph.spec import Executor
from rolegraph.errors import Problem


def unset_warnings(routes: Routes) -> Iterator[Problem]:
    graph, certain = routes.graph, _certain(routes)
    everything = _everything(routes)
    known: dict[tuple[str, int | None, bool], set[str]] = {}  # A plan's steps all share one.
    for site in sites(graph):
        if (place := (site.node, site.edge, bool(site.step))) not in known:
            known[place] = _known(site, routes, certain)
        guards = _tested(site.expression) | _tested(site.step.when if site.step else None)
        unset = (set(site.expression.names) & everything) - site.own - guards
        for name in sorted(unset - known[place]):
            message = f"'{name}' is unset on some path to here, and reading it then fails."
            fault = Fault("maybe-unset", message, f"Guard it with has({name}).")
            yield site.source.problem(site.trail, fault, "warning")
    for node, function in graph.functions.items():
        required = {name for name, parameter in function.parameters.items() if parameter.required}
        given = getattr(graph.spec.nodes[node], "bindings", {}).keys()
        for name in sorted((required & everything) - given - certain.get(Stop(node), everything)):
            message = f"{function.name} needs '{name}', which is unset on some path to here."
            fault = Fault("maybe-unset", message, "Give the parameter a default.")
            yield graph.source.problem(("nodes", node, "uses"), fault, "warning")


def _everything(routes: Routes) -> set[str]:
    return {*routes.spec.nodes, *(s for plan in routes.graph.written.values() for s in plan.steps)}


def _tested(expression: Expression | None) -> set[str]:
    """Give the names that an expression tests with `has`."""
    if expression is None or "has" not in expression.text:
        return set()
    return {node.id for node in under_has(parse(expression.text)) if isinstance(node, ast.Name)}


def _known(site: ExpressionSite, routes: Routes, certain: dict[Stop, set[str]]) -> set[str]:
    everything = _everything(routes)  # Where no path leads, nothing can be found unset.
    if site.step:
        runners = (name for name, planners in routes.planners.items() if site.node in planners)
        before = (certain.get(Stop(name), everything) for name in runners)
        return everything.intersection(*before) | routes.graph.written[site.node].steps.keys()
    if site.edge is None:
        return certain.get(Stop(site.node), everything)
    for route in routes.all:
        if route.edge and (route.source.node, route.index) == (site.node, site.edge):
            return _after(route, certain[route.source], routes)
    return everything


def _steps(routes: Routes, name: str) -> list[set[str]]:
    """Give the steps of a planner, or of each plan that an executor may run."""
    written = routes.graph.written
    planners = routes.planners.get(name, [name])
    return [set(written[planner].steps) if planner in written else set() for planner in planners]


def _after(route: Route, before: set[str], routes: Routes) -> set[str]:
    name, nodes = route.source.node, routes.spec.nodes
    if route.edge is None:
        lost = [name, *(routes.spec.path_to_controller(name) or [])[:-1]]
        return before.difference(lost, *(steps for node in lost for steps in _steps(routes, node)))
    node, plans = nodes[name], _steps(routes, name)
    after = before | {name} | _tested(route.edge.when)
    if isinstance(node, Executor):
        return after | set.intersection(*plans) if plans and not node.take else after
    return after.difference(*plans)


def _certain(routes: Routes) -> dict[Stop, set[str]]:
    """Give the names that are set on every path to each place."""
    certain = {routes.start: set[str]()}
    changed = True
    while changed:
        changed = False
        for route in routes.all:
            if route.target and route.source in certain:
                after = _after(route, certain[route.source], routes)
                merged = after & certain.get(route.target, after)
                changed |= merged != certain.get(route.target)
                certain[route.target] = merged
    return certain
