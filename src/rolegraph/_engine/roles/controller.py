"""The controller picks the first edge that applies. A node with one edge is the simplest case."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from rolegraph._base.expressions import EvaluationError
from rolegraph._base.expressions.readings import readings
from rolegraph._base.secrets import mask_urls
from rolegraph._engine.context import Context
from rolegraph._graph.spec import Edge
from rolegraph._state.records import Considered


@dataclass
class Choice:
    """The edge to take or, where there is none, why the run escalates."""

    index: int | None = None
    reason: str = "exhausted"
    considered: list[Considered] = field(default_factory=list)


def counter(node: str, index: int, edge: Edge) -> str:
    """Name the count of how often an edge was taken. Those of `retry` edges start each lap anew."""
    return f"{edge.kind}/{node}/{index}"


def choose(context: Context) -> Choice:
    frame = context.frame
    failures = frame.failures if frame.stage == "failing" else []
    kinds = [failure.kind for failure in failures]
    values, choice = frame.names(), Choice()
    uncaught, applicable = failures, []
    for index, edge in enumerate(context.graph.spec.edges[frame.at]):
        if not any(edge.catches(it.kind, it.data) for it in uncaught) if kinds else edge.catch:
            continue
        note: Considered = {"edge": index, "kind": edge.kind, "to": edge.target or edge.reason}
        choice.considered.append(note)
        if "no_progress" in kinds and edge.repair == frame.failures[0].node:
            note["repeats"] = True
        elif _applies(edge, frame.taken.get(counter(frame.at, index, edge), 0), values, note):
            applicable.append(index)
            uncaught = [it for it in uncaught if not edge.catches(it.kind, it.data)]
            if not uncaught:
                choice.index = applicable[0]
                return choice
    choice.reason = uncaught[0].kind if uncaught else "exhausted"
    return choice


def _applies(edge: Edge, taken: int, values: dict[str, Any], note: Considered) -> bool:
    if edge.max:
        limit = edge.max(values)
        if type(limit) is not int:
            raise EvaluationError(f"`max: {edge.max.text}` is {limit!r}, not a whole number")
        note["taken"], note["max"] = taken, limit
        if taken >= limit:
            note["spent"] = True
            return False
    if edge.when:
        note["when"], note["read"] = mask_urls(edge.when.text), readings(edge.when, values)
        note["holds"] = bool(edge.when(values))
    return bool(note.get("holds", True))
