"""What a drawing shows, as plain data that knows no format and can be built by hand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    """A node of a graph with its role, or a step of a plan with its effect as `role`."""

    name: str
    role: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Edge:
    """A way from one node to another or, with no target, to an ending called `reason`.

    A node's edges are numbered in the order in which the diagram lists them, unless they give an
    `index`. In a plan, `kind` is why the target waits: data, after or effect.
    """

    source: str
    target: str | None
    kind: str = "continue"
    reason: str | None = None
    when: str | None = None
    catch: Sequence[str] = ()
    max: str | None = None
    details: Sequence[str] = ()
    index: int | None = None
    is_written: bool = True  # False for a way that a run went by no edge. It has no number.


@dataclass(frozen=True)
class Diagram:
    """A graph, with a diagram for each of its written plans, named after the planner."""

    name: str
    nodes: Sequence[Node]
    edges: Sequence[Edge]
    start: str | None = None
    details: Sequence[str] = ()
    plans: Sequence[Diagram] = ()
