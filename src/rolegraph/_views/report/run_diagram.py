"""Find a run's graph, and draw it with the path taken.

A graph is drawn only if it is the one that ran. Where it is gone, has changed or was a dict, the
picture has the nodes and edges that the records show, and a note says why.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rolegraph._checks import checked_graph
from rolegraph._checks.bounds import Bounds, bounds_of
from rolegraph._graph.graph import Graph
from rolegraph._graph.loader import read_graph, read_source
from rolegraph._graph.source.reader import Reader
from rolegraph._state.history import RunHistory, Visit
from rolegraph._state.records import GraphRecord
from rolegraph._views.drawing import Diagram, Edge, Node, diagram_of, svg
from rolegraph._views.report.diagnosis import setbacks
from rolegraph._views.report.markup import clean
from rolegraph.errors import GraphError

_ONLY = "This shows only the nodes and edges that the records name."
_CHANGED = (
    "This has changed since the run: {}. Put it back, or give --allow-changed, as below, "
    "to go on with it as it is now."
)
_UNSOUND = (
    "The graph does not pass its check as it stands. Mend it, or give its tools with --tools."
)


@dataclass(frozen=True)
class Known:
    """What can be trusted of a run's graph today, and why no more can."""

    graph: Graph | None = None
    bounds: Bounds | None = None
    note: str = ""
    resume_note: str = ""  # Why a plain `rolegraph resume` would be refused,
    resume_flags: str = ""  # and what it needs.


def find_graph(history: RunHistory) -> Known:
    """Load the graph that the journal names, which imports its Python as `check` does."""
    used = history.of(GraphRecord)[-1]
    graph, is_sound = _load(used.graph, used.tools) if used.graph else (None, False)
    if graph is None:
        why = "file is gone, or can no longer be read" if used.graph else "was a dict, not a file"
        hint = f"The graph {why}, so the command must name one."
        return Known(None, None, f"The graph {why}. {_ONLY}", hint, " --graph FILE")
    files, before = graph.all_files(), used.files
    changed = [name for name in before | files if before.get(name) != files.get(name)]
    if any(other.files["the graph"] != before["the graph"] for other in history.of(GraphRecord)):
        known = Known(note=f"The graph was changed while the run was under way. {_ONLY}")
    elif "the graph" in changed:
        known = Known(note=f"The graph file has changed since the run. {_ONLY}")
    elif changed:
        known = Known(graph, note=f"This is not as it was in the run: {', '.join(changed)}.")
    else:
        known = Known(graph, bounds_of(graph) if is_sound else None)
    hints = [_CHANGED.format(", ".join(changed))] * bool(changed) + [_UNSOUND] * (not is_sound)
    flags = " --allow-changed" if changed else ""
    return replace(known, resume_note=" ".join(hints), resume_flags=flags)


def _load(file: str, tools: list[str]) -> tuple[Graph | None, bool]:
    """Give the graph and whether it passes its checks. It may lack tools that a program gave."""
    with contextlib.suppress(GraphError):
        return checked_graph(file, tools), True
    with contextlib.suppress(GraphError):
        return read_graph(read_source(file, reader := Reader()), reader, tools, None), False
    return None, False


def name_the_last_visit(history: RunHistory, graph: Graph | None) -> None:
    """A plain edge leaves no record, so only the graph knows where a cut-off run went next."""
    for before in history.path[-2:-1]:
        if graph and before.node and not before.failures:
            history.name_the_last_visit(graph.spec.edges[before.node][0].target)


def picture_of(history: RunHistory, graph: Graph | None) -> str:
    """Give an `<svg>` element of the graph or, with none, of what the records show of it."""
    diagram = diagram_of(graph, plans=False) if graph else _as_recorded(history)
    taken, edges = history.taken, list(diagram.edges)
    for place, (jump, count) in enumerate(Counter(_jumps(history)).items(), 1):
        edges.append(replace(jump, index=-place, is_written=False))
        taken[jump.source, -place] = count
    failed = [visit.node for visit in setbacks(history.path)]
    diagram = clean(replace(diagram, edges=edges))
    return svg(diagram, visits=history.counts, taken=taken, failed=failed)


def _steps(history: RunHistory) -> list[tuple[Visit, str]]:
    """Give each visit, with the node that the run came to next if there is one."""
    path = [visit for visit in history.path if visit.node]
    last = history.ended_at if path and path[-1].node != history.ended_at else ""
    return list(zip(path, [*(visit.node for visit in path[1:]), last], strict=False))


def _jumps(history: RunHistory) -> Iterator[Edge]:
    """Yield each move that the run made by no edge, and its ending if no edge made that."""
    decision = None
    for visit, after in _steps(history):
        decision = visit.decision
        if after and decision and decision.to is None:
            yield Edge(visit.node, after, "once settled")
        elif after and visit.failures:
            yield Edge(visit.node, after, "on failure")
    run = history.outcome
    if not run or run.status not in ("escalated", "cancelled"):
        return
    if run.status == "cancelled":
        yield Edge(history.ended_at, None, "cancelled")
    elif not (
        decision
        and decision.edge is not None
        and decision.to is None
        and (decision.kind == "stop" or decision.reason == run.reason)
        and run.reason not in {"budget", "error"} - {decision.reason}
    ):
        yield Edge(history.ended_at, None, "escalate", run.reason, details=("by no edge",))


def _as_recorded(history: RunHistory) -> Diagram:
    path = [visit for visit in history.path if visit.node]
    roles = {visit.node: "node" for visit in path} | {v.node: v.role for v in path if v.role}
    edges: dict[tuple[str, int], Edge] = {}
    for visit, after in _steps(history):
        node, decision = visit.node, visit.decision
        if decision and (index := decision.edge) is not None:
            ends = node, decision.to, decision.kind, decision.reason
            edges[node, index] = Edge(*ends, decision.when, decision.failures, index=index)
        elif after and not decision and not visit.failures:
            edges[node, 0] = Edge(node, after, index=0)
    nodes = [Node(name, role) for name, role in roles.items()]
    ordered = [edges[key] for key in sorted(edges, key=lambda key: key[1])]
    return Diagram(history.row.agent, nodes, ordered, history.start.first)
