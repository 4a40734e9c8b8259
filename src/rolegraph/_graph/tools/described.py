"""A function whose parameters a JSON Schema describes, as those of tools from other systems are."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from rolegraph._base.codec import plain
from rolegraph._base.diagnostics import Fault
from rolegraph._graph.tools.function import Function, Parameter
from rolegraph.errors import ToolFailure


def _json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_json(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return plain(value)


@dataclass
class _Described(Parameter):
    validator: Any = None

    def convert(self, value: Any) -> Any:
        if isinstance(value, Decimal) and self.validator.is_valid(str(value)):
            return str(value)  # Text is exact, where the schema allows it.
        as_json = _json(value)
        errors = list(self.validator.iter_errors(as_json))
        if errors:
            places = (".".join(map(str, (self.name, *e.absolute_path))) for e in errors)
            faults = (
                f"argument '{at}': {e.message}" for at, e in zip(places, errors[:5], strict=False)
            )
            raise ToolFailure("invalid", "; ".join(faults))
        return as_json


class DescribedFunction(Function):
    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        injected: Iterable[str],
        schema: dict[str, Any],
    ) -> None:
        import jsonschema

        super().__init__(function, name, injected)
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        try:
            kind.check_schema(schema)
        except jsonschema.SchemaError as error:
            message = f"the parameters of {name} are no JSON Schema: {error.message}."
            raise Fault("import", message) from None
        from referencing import Registry

        whole = kind(schema, registry=Registry())  # An empty registry: no reference is fetched.
        self._given = schema
        self.takes_any = bool(schema.get("additionalProperties"))
        self.parameters = {
            key: _Described(key, object, self._default(key, part), whole.evolve(schema=part))
            for key, part in schema.get("properties", {}).items()
        }
        for key in self.parameters.keys() & {*injected, *self.injected}:
            self.injected[key] = self.injected.get(key, key)
            del self.parameters[key]

    def _default(self, key: str, part: Any) -> Any:
        if key in self._given.get("required", ()):
            return inspect.Parameter.empty
        return part.get("default") if isinstance(part, dict) else None

    @cached_property
    def schema(self) -> dict[str, Any]:
        shown = {key: self._given["properties"][key] for key in self.parameters}
        required = [key for key, parameter in self.parameters.items() if parameter.required]
        return self._given | {"type": "object", "properties": shown, "required": required}
