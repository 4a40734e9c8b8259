"""Which of the costly fields a graph reads by name, so that a run keeps only those."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from dataclasses import dataclass

from rolegraph._base.expressions import Path
from rolegraph._checks.expression_sites import sites
from rolegraph._graph.effects import looked_up
from rolegraph._graph.graph import Graph


@dataclass(frozen=True)
class ByName:
    tools: list[str]  # In `meta.calls`.
    planners: frozenset[str]  # Whose `calls` it reads.
    now: bool  # It reads `meta.now`.


_known = weakref.WeakKeyDictionary[Graph, ByName]()


def read_by_name(graph: Graph) -> ByName:
    if graph not in _known:
        every = list(_paths(graph))
        paths = [path for path in every if path[1:2] == ("calls",)]
        tools = sorted(set(looked_up(graph, paths)))
        now = any(path[:2] == ("meta", "now") for path in every)
        _known[graph] = ByName(tools, frozenset(path[0] for path in paths), now)
    return _known[graph]


def _paths(graph: Graph) -> Iterator[Path]:
    spec = graph.spec
    parts = [spec.budget.output, *(site.expression for site in sites(graph))]
    parts += [edge.max for edges in spec.edges.values() for edge in edges]
    for policy in spec.policies.values():
        parts += [policy.approve, *(part for _, part in policy.expressions())]
    parts += [condition for tool in graph.tools.values() for condition in tool.approve]
    undos = (step.undo for plan in graph.written.values() for step in plan.steps.values())
    parts += [part for undo in undos if undo for part in undo.parts]
    return (path for part in parts if part for path in part.paths)
