"""The output that a graph declares: one type, or fields that are written as inputs are."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Discriminator, Tag, model_validator

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.secrets import markers
from rolegraph._base.values import type_name
from rolegraph._graph.spec.base import Key, parsed_by
from rolegraph._graph.spec.inputs import Input, Type


class OutputField(Input):
    """One field of the output. The short form is the `type` alone."""

    @model_validator(mode="after")
    def _hides_nothing(self) -> Self:
        if self.secret:
            hint = "Mark it where it comes in: as an input, or in a tool's result."
            raise Fault("conflicting-keys", "an output cannot make a value `secret`.", hint)
        return self


Output = Annotated[
    Annotated[Type, parsed_by(Type.of), Tag("a type")]
    | Annotated[dict[Key, OutputField], Tag("some fields")],
    Discriminator(lambda data: "some fields" if isinstance(data, Mapping) else "a type"),
]


def as_declared(output: Output, value: Any) -> Any:
    """Give a value in the declared types, with any defaults, or raise a `Fault`."""
    if isinstance(output, Type):
        return accept_part(OutputField.model_construct(type=output), value, "the output")
    if not isinstance(value, dict | None):
        message = f"the output must be a mapping, not a {type_name(value)}."
        raise Fault("wrong-type", message, suggest("", output, "fields"))
    value = value or {}
    for name in (name for name in value if name not in output):
        message = f"`output` declares no field '{name}'."
        raise Fault("unknown-field", message, suggest(name, output, "fields"))
    for name in (name for name, field in output.items() if field.required and name not in value):
        raise Fault("missing-key", f"the output lacks '{name}'.")
    return {
        name: accept_part(field, value.get(name, field.default), f"the output's '{name}'")
        for name, field in output.items()
    }


def accept_part(field: Input, value: Any, subject: str) -> Any:
    """A secret passes as the marker that it is."""
    return value if markers(value) else field.accept(value, subject)


def schema_of(output: Output) -> dict[str, Any]:
    if isinstance(output, Type):
        return output.adapter.json_schema()
    fields = {name: field.type.adapter.json_schema() for name, field in output.items()}
    return {"type": "object", "properties": fields, "required": [*fields]}
