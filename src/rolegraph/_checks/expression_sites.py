"""Every expression in a graph, with where it stands and when it is worked out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from rolegraph._base.expressions import Expression
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import Step
from rolegraph._graph.source import Source, Trail
from rolegraph._graph.spec import Executor, Planner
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
    for site in _whole(graph):
        parts = [part for _, part, _ in site.expression.pieces if part]
        for part in parts if site.expression.pieces else [site.expression]:
            yield ExpressionSite(
                site.source, site.trail, part, site.node, site.own, site.edge, site.step
            )


def _whole(graph: Graph) -> Iterator[ExpressionSite]:
    source = graph.source
    for name, node in graph.spec.nodes.items():
        trail = ("nodes", name)
        if isinstance(node, Executor) and node.take:
            yield ExpressionSite(source, (*trail, "take"), node.take, name)
        if isinstance(node, Thinker):
            yield from (
                ExpressionSite(source, (*trail, "with", k), v, name)
                for k, v in node.bindings.items()
            )
            own = frozenset(node.bindings)
            for key in ("prompt", "messages", "native"):
                if value := getattr(node, key, None):
                    yield ExpressionSite(source, (*trail, key), value, name, own)
            for section in ("facts", "expect", "require"):
                for key, value in (getattr(node, section, None) or {}).items():
                    yield ExpressionSite(source, (*trail, section, key), value, name, own | {name})
        for index, edge in enumerate(graph.spec.edges.get(name, ())):
            keyed = {(key,): getattr(edge, key) for key in ("when", "say", "output")}
            for keys, value in (
                keyed | {("set", k): v for k, v in edge.assignments.items()}
            ).items():
                if value:
                    yield ExpressionSite(
                        source, ("edges", name, index, *keys), value, name, edge=index
                    )
    for planner, plan in graph.written.items():
        node = graph.spec.nodes[planner]
        assert isinstance(node, Planner)
        for name, step in plan.steps.items():
            own = frozenset([*node.bindings, *(step.for_each.names if step.for_each else ())])
            call = step.call
            parts = [
                ("call", part) for part in (*call.positional, *call.named.values(), *call.spread)
            ]
            parts += [
                (key, part)
                for key in ("when", "approve", "timeout")
                if (part := getattr(step, key))
            ]
            parts += [("recheck", part) for part in step.recheck]
            parts += [("for_each", step.for_each.source)] if step.for_each else []
            for key, part in parts:
                yield ExpressionSite(
                    plan.source, (*plan.trail, name, key), part, planner, own, step=step
                )
