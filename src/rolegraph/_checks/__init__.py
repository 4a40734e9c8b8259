"""What can be known of a graph before it runs. Checks import its Python, but call none of it."""

from __future__ import annotations

from typing import Any

from rolegraph._checks.flow import check_flow
from rolegraph._checks.likely_mistakes import check_likely_mistakes, check_supplied
from rolegraph._checks.models import check_models
from rolegraph._checks.names import check_names
from rolegraph._checks.outputs import check_outputs
from rolegraph._checks.partial_graph import RELIABLE, without_faults
from rolegraph._checks.rules import check_rules
from rolegraph._checks.types import check_types
from rolegraph._graph.graph import Graph
from rolegraph._graph.loader import GraphSource, read_graph, read_source
from rolegraph._graph.source import Source
from rolegraph._graph.source.reader import Reader
from rolegraph._graph.tools.registry import Supplied, Tools
from rolegraph.errors import GraphError, Problem

__all__ = ["checked_graph"]


def checked_graph(
    source: GraphSource,
    tools: Tools | Supplied = (),
    model: Any = None,
    reader: Reader | None = None,
) -> Graph:
    """Load a graph, or raise `GraphError` with every problem that was found."""
    file = read_source(source, reader := reader or Reader())
    try:
        graph = read_graph(file, reader, tools, model)
    except GraphError as error:
        raise GraphError([*error.problems, *_further(file, reader, tools, model)]) from None
    _check(graph)
    if any(problem.severity == "error" for problem in graph.problems):
        raise GraphError(graph.problems)
    return graph


def _further(file: Source, reader: Reader, tools: Tools | Supplied, model: Any) -> list[Problem]:
    """Give the problems that remain once the file's faulty keys are taken out."""
    if (partial := without_faults(file)) is None:
        return []
    source, dropped = partial
    try:
        graph = read_graph(source, reader, tools, model)
    except GraphError:
        return []
    _check(graph)
    reliable = (problem for problem in graph.problems if problem.code in RELIABLE)
    return [p for p in reliable if not any(f"'{key}'" in p.message for key in dropped)]


def _check(graph: Graph) -> None:
    for member in graph.family():
        check_flow(member)
        check_names(member)
        check_models(member, graph)
        check_types(member)
        check_outputs(member)
        check_rules(member)
        check_likely_mistakes(member)
    graph.problems = [problem for member in graph.family() for problem in member.problems]
    check_supplied(graph)
