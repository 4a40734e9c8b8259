"""The output that a graph declares: one type, or fields that are written as inputs are."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Discriminator, Tag, ValidationError, model_validator

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.secrets import markers
from rolegraph._base.values import MARKER, type_name
from rolegraph._graph.spec.base import Key, parsed_by
from rolegraph._graph.spec.inputs import Input, Type


def _type(data: Any) -> Type:
    """An edge's `output` holds values, so they are easily written here too."""
    try:
        return Type.of(data)
    except Fault as fault:
        if isinstance(data, type) and data.__module__ != "builtins":
            hint = f"{fault.hint} For an instance of it, pass output={data.__name__} to load."
        elif isinstance(data, str) and not fault.hint.startswith("Did you mean"):
            types = fault.hint if fault.code == "unknown-type" else ""
            hint = f"This `output` declares types. The values go on a `stop` edge. {types}"
        else:
            raise
        raise Fault(fault.code, fault.message, hint.strip()) from None


class OutputField(Input):
    """One field of the output. The short form is the `type` alone."""

    type: Annotated[Type, parsed_by(_type), "Such as str, Decimal, list[int] or date | None."]

    @model_validator(mode="after")
    def _hides_nothing(self) -> Self:
        if self.secret:
            hint = "Mark it where it comes in: as an input, or in a tool's result."
            raise Fault("conflicting-keys", "an output cannot make a value `secret`.", hint)
        return self


def _fields(data: Any) -> Any:
    """Refuse one type with a description, which would be read as two fields."""
    if data.keys() == {"type", "description"} and isinstance(data["description"], str):
        try:
            Type.of(data["description"])
        except Fault:
            message = "each key of `output` is a field, so its 'description' must be a type."
            hint = "For a single value, write the type alone, as in `output: str`."
            raise Fault("unknown-type", message, hint) from None
    return data


Output = Annotated[
    Annotated[Type, parsed_by(_type), Tag("a type")]
    | Annotated[dict[Key, OutputField], BeforeValidator(_fields), Tag("some fields")],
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
    """A secret passes for any type, as the marker that it is. What holds one is not converted."""
    if not markers(value):
        return field.accept(value, subject)
    try:
        field.type.adapter.validate_python(value)
    except ValidationError as error:
        if not all(MARKER.fullmatch(str(it["input"])) for it in error.errors()):
            raise Fault("wrong-type", f"{subject} must be {field.type.text}.") from None
    return value


def schema_of(output: Output) -> dict[str, Any]:
    if isinstance(output, Type):
        return output.adapter.json_schema()
    fields = {name: field.type.adapter.json_schema() for name, field in output.items()}
    return {"type": "object", "properties": fields, "required": [*fields]}
