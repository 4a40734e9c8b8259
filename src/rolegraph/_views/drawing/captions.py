"""Word a diagram's boxes and arrows, the same for every format.

Boxes are known by number, so no name from a file is ever an identifier in a drawing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from rolegraph._views.drawing.diagram import Diagram, Edge, Node
from rolegraph._views.drawing.text import wrap

WIDTH = 28  # In cells.


class Line(NamedTuple):
    text: str
    style: str = "plain"  # Or name, kind, note or alarm.


@dataclass
class Box:
    role: str
    lines: list[Line]
    name: str | None = None  # None for the start and the endings.


@dataclass
class Arrow:
    source: int
    target: int
    kind: str
    lines: list[Line]
    edge: tuple[str, int] | None = None  # Its node and its index there. None from the start.


def lines_of(texts: Iterable[str], style: str = "plain", width: int = WIDTH) -> list[Line]:
    return [Line(line, style) for text in texts for line in wrap(text, width) if line]


def captioned(diagram: Diagram) -> tuple[list[Box], list[Arrow]]:
    """Give a box for each node, each ending and the start, and an arrow for each edge."""
    nodes = {node.name: node for node in diagram.nodes}
    for name in (diagram.start, *(end for e in diagram.edges for end in (e.source, e.target))):
        if name is not None:
            nodes.setdefault(name, Node(name, "node"))
    number = {name: index for index, name in enumerate(nodes)}
    boxes = [_box(node) for node in nodes.values()]
    arrows = []
    if diagram.start is not None:
        arrows.append(Arrow(len(boxes), number[diagram.start], "continue", []))
        boxes.append(Box("start", [Line("start", "kind")]))
    total, seen = Counter(e.source for e in diagram.edges if e.is_written), Counter[str]()
    for edge in diagram.edges:
        index = seen[edge.source] if edge.index is None else edge.index
        seen[edge.source] += 1
        is_choice = nodes[edge.source].role == "controller" and total[edge.source] > 1
        target = len(boxes) if edge.target is None else number[edge.target]
        if edge.target is None:
            reason = lines_of([edge.reason or ""], "name")
            boxes.append(Box(edge.kind, lines_of([edge.kind], "kind") + reason))
        label = _label(edge, f"{index + 1}. " if is_choice and edge.is_written else "")
        arrows.append(Arrow(number[edge.source], target, edge.kind, label, (edge.source, index)))
    return boxes, arrows


def _box(node: Node) -> Box:
    heading = lines_of([node.role], "kind") + lines_of([node.name], "name")
    return Box(node.role, heading + lines_of(node.details, "note"), node.name)


def _label(edge: Edge, order: str) -> list[Line]:
    guards = [f"catch {', '.join(edge.catch)}"] if edge.catch else []
    guards += [f"when {edge.when}"] if edge.when else []
    guards += [f"max {edge.max}"] if edge.max is not None else []
    is_plain = edge.target is None or edge.kind in ("continue", "data", "effect", "after")
    if is_plain and not (guards or edge.details or order):
        return []
    reason = f": {edge.reason}" if edge.reason and edge.target is not None else ""
    heading = lines_of([order + edge.kind + reason], "kind")
    return heading + lines_of(guards) + lines_of(edge.details, "note")
