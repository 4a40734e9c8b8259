"""All that `check` says of a graph that loads: its warnings, its bounds and its writes."""

from __future__ import annotations

from dataclasses import dataclass, field

from rolegraph._checks.bounds import Bounds, bounds_of
from rolegraph._checks.design import design_warnings
from rolegraph._checks.routes import Routes
from rolegraph._checks.unset import unset_warnings
from rolegraph._checks.writes import Guards, Write, guards_by_tool, unchecked_warnings, writes_in
from rolegraph._graph.graph import Graph
from rolegraph.errors import Problem, in_order


@dataclass(frozen=True)
class Report:
    """What `Agent.check` finds out about a graph without running it.

    - `problems`: its warnings, by file and line. A graph with errors does not load at all.
    - `bounds`: the most that one run can spend, as `visits`, `tool_calls`, `model_calls`, `writes`
      and `seconds`. Each is None if the graph sets no limit. `proof` says why every run ends.
    - `writes`: for each tool that is not a declared read, the `planners` that can plan it, and the
      `rules`, `approvals` and `verdicts` that stand before it on every path. `unguarded` lists the
      planners that can reach it with none of those.
    """

    problems: list[Problem]
    bounds: Bounds
    writes: dict[str, Guards] = field(default_factory=dict)


def report_on(graph: Graph) -> Report:
    """Give the warnings of a graph and of the graphs that it calls, and its bounds."""
    problems = list(graph.problems)
    writes: list[Write] = []
    for routes in map(Routes, graph.family()):
        problems += [*unset_warnings(routes), *design_warnings(routes)]
        writes += writes_in(routes)
    problems += unchecked_warnings(writes)
    return Report(in_order(problems), bounds_of(graph), guards_by_tool(writes, graph))
