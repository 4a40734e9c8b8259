"""Give the output of a finished run in the type that its caller asked for.

The journal keeps the graph's own output, so callers with other types can share it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeVar

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from rolegraph._checks.outputs import problems_for_caller
from rolegraph._graph.graph import Graph
from rolegraph.errors import GraphError, RunError
from rolegraph.run import Run

R = TypeVar("R", bound=Run)


class TypedOutput:
    def __init__(self, graph: Graph, kind: Any) -> None:
        """Raises `GraphError` if the graph is sure to give something else."""
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(kind)
            schema = self._adapter.json_schema(by_alias=False)
        except PydanticUserError:
            hint = "Give a pydantic model, a dataclass or a type such as list[str]."
            raise RunError(f"`output` cannot be {kind!r}. {hint}") from None
        self._name = kind.__name__ if isinstance(kind, type) else str(kind)
        if problems := problems_for_caller(graph, schema):
            wanted = f"It was loaded with output={self._name}."
            raise GraphError([replace(it, hint=f"{wanted} {it.hint}") for it in problems])

    def of(self, run: R) -> R:
        if run.status != "done":
            return run
        try:
            output = self._adapter.validate_python(run.output, by_name=True)
        except ValidationError as error:
            [first, *_] = error.errors()
            place = ".".join(map(str, ("output", *first["loc"])))
            raise RunError(
                f"Run {run.id} is done, but its output is no {self._name}: "
                f"{place}: {first['msg']}. An agent that is loaded without `output` can `get` it."
            ) from None
        return replace(run, output=output)
