"""Every expression in a graph, with where it stands and when it is worked out."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rolegraph._base.expressions import Expression
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import Step
from rolegraph._graph.source import Source, Trail
from rolegraph._graph.spec import Executor
from rolegraph._graph.spec.nodes import Thinker


@dataclass(frozen=True)
class ExpressionSite:
    source: Source
    trail: Trail
    expression: Expression
    node: str  # For a step, its planner.
    own: frozenset[str] = frozenset()  # Names that mean something of its own here.
    edge: int | None = None
    step: Step | None = None


def sites(graph: Graph) -> Iterator[ExpressionSite]:
    """Yield every expression. A template gives those in its braces."""
    for site in itertools.chain(_in_nodes(graph), _in_plans(graph)):
        if pieces := site.expression.pieces:
            yield from (replace(site, expression=part) for _, part, _ in pieces if part)
        else:
            yield site


def _in_nodes(graph: Graph) -> Iterator[ExpressionSite]:
    source = graph.source
    for name, node in graph.spec.nodes.items():
        trail: Trail = ("nodes", name)
        if isinstance(node, Executor) and node.take:
            yield ExpressionSite(source, (*trail, "take"), node.take, name)
        for key, value in node.bindings.items() if isinstance(node, Executor | Thinker) else ():
            yield ExpressionSite(source, (*trail, "with", key), value, name)
        if isinstance(node, Thinker):
            own = frozenset(node.bindings)
            for key in ("prompt", "messages", "native", "reuse"):
                if part := getattr(node, key, None):
                    yield ExpressionSite(source, (*trail, key), part, name, own)
            for section in ("facts", "expect", "require"):
                for key, value in (getattr(node, section, None) or {}).items():
                    yield ExpressionSite(source, (*trail, section, key), value, name, own | {name})
        for index, edge in enumerate(graph.spec.edges.get(name, ())):
            trail = ("edges", name, index)
            for key, part in edge.expressions():
                yield ExpressionSite(source, (*trail, key), part, name, edge=index)
            own = frozenset(["event"] if edge.event else [])
            for key, value in edge.assignments.items():
                yield ExpressionSite(source, (*trail, "set", key), value, name, own, edge=index)


def _in_plans(graph: Graph) -> Iterator[ExpressionSite]:
    for planner, plan in graph.written.items():
        node = graph.spec.planners[planner]
        for name, step in plan.steps.items():
            own = frozenset([*node.bindings, *step.loop_names])
            loop = [("for_each", step.for_each.source)] if step.for_each else []
            for key, part in step.expressions() + loop:
                trail = (*plan.trail, name, key)
                yield ExpressionSite(plan.source, trail, part, planner, own, step=step)
