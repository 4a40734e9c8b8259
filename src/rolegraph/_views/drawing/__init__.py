"""Draw a graph and its plans, with no system program. Any text in a graph stays text."""

from collections.abc import Callable

from rolegraph._views.drawing.diagram import Diagram, Edge, Node
from rolegraph._views.drawing.graphs import diagram_of
from rolegraph._views.drawing.mermaid_dot import dot, mermaid
from rolegraph._views.drawing.svg import svg
from rolegraph.errors import RunError

__all__ = ["Diagram", "Edge", "Node", "diagram_of", "dot", "mermaid", "svg", "writer_of"]

_WRITERS: dict[str, Callable[[Diagram], str]] = {"mermaid": mermaid, "dot": dot, "svg": svg}


def writer_of(format: str) -> Callable[[Diagram], str]:
    if format not in _WRITERS:
        raise RunError(f"There is no format '{format}'. The formats are: {', '.join(_WRITERS)}.")
    return _WRITERS[format]
