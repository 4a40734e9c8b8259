"""Give the output of a finished run in the type that its caller asked for.

The journal keeps the graph's own output, so callers with other types can share it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from rolegraph._checks.outputs import problems_for_caller
from rolegraph._graph.graph import Graph
from rolegraph.errors import GraphError, RunError
from rolegraph.run import Run

R = TypeVar("R", bound=Run)


class _Lenient(GenerateJsonSchema):
    """What goes through a validator of the caller's own may have any form."""

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        return {}

    function_wrap_schema = function_plain_schema = function_before_schema


class TypedOutput:
    def __init__(self, graph: Graph, kind: Any) -> None:
        """Raises `GraphError` if the graph is sure to give something else."""
        hint = "Give a pydantic model, a dataclass or a type such as list[str]."
        if isinstance(kind, Mapping | str):
            raise RunError(f"`output` is a Python type here. {hint} Fields go in the graph's file.")
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(kind)
            schemas = [
                self._adapter.json_schema(by_alias=by_alias, schema_generator=_Lenient)
                for by_alias in (False, True)
            ]
        except PydanticUserError:
            raise RunError(f"`output` cannot be {kind!r}. {hint}") from None
        self._name = kind.__name__ if isinstance(kind, type) else str(kind)
        self._has_fields = "properties" in schemas[0]
        if problems := min((problems_for_caller(graph, it) for it in schemas), key=len):
            wanted = f"It was loaded with output={self._name}."
            raise GraphError([replace(it, hint=f"{wanted} {it.hint}") for it in problems])

    def of(self, run: R) -> R:
        if run.status != "done":
            return run
        try:
            given = {} if run.output is None and self._has_fields else run.output
            output = self._adapter.validate_python(given, by_name=True, strict=False)
        except ValidationError as error:
            [first, *_] = error.errors()
            place = ".".join(map(str, ("output", *first["loc"])))
            raise RunError(
                f"Run {run.id} is done, but its output is no {self._name}: "
                f"{place}: {first['msg']}. An agent that is loaded without `output` can `get` it."
            ) from None
        return replace(run, output=output)
