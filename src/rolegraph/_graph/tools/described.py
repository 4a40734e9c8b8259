"""A function whose parameters a JSON Schema describes, as those of tools from other systems are."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from rolegraph._base.codec import plain
from rolegraph._base.diagnostics import Fault
from rolegraph._base.secrets import markers
from rolegraph._base.values import to_value
from rolegraph._graph.tools.function import Function, Parameter
from rolegraph._graph.tools.mending import Mender
from rolegraph._graph.tools.outline import Outline
from rolegraph._graph.tools.validation import Validator
from rolegraph.errors import ToolFailure

_CONDITIONAL = {"then", "else", "dependentSchemas", "dependencies"}


def _json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_json(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return plain(value)


def _refuse(errors: list[Any]) -> None:
    def worded(error: Any) -> str:
        if place := ".".join(map(str, error.absolute_path)):
            return f"argument '{place}': {error.message}"
        reasons = " or ".join(dict.fromkeys(inner.message for inner in error.context[:5]))
        return f"the arguments do not go together: {reasons or error.message}"

    if errors:
        raise ToolFailure("invalid", "; ".join(map(worded, errors[:5])))


@dataclass
class _Described(Parameter):
    validator: Validator
    shape: Mender

    def _errors(self, value: Any) -> list[Any]:
        """List what is wrong with it whatever the other arguments are."""
        errors = self.validator.errors({self.name: value})
        return [e for e in errors if e.path and _CONDITIONAL.isdisjoint(_keywords_above(e))]

    def convert(self, value: Any) -> Any:
        is_exact = isinstance(value, Decimal) and not self._errors(str(value))
        if is_exact and self.shape.mend({self.name: str(value)}) == {self.name: str(value)}:
            return str(value)  # Text is exact, where the schema allows it.
        _refuse(self._errors(as_json := _json(value)))
        return as_json


def _keywords_above(error: Any) -> Iterable[Any]:
    """Yield the keywords that led from the whole schema to an argument's."""
    for keyword in error.schema_path:
        if str(keyword).lower().endswith("properties"):
            return
        yield keyword


class DescribedFunction(Function):
    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        injected: Iterable[str],
        schema: dict[str, Any],
    ) -> None:
        super().__init__(function, name, injected)
        try:
            self._validator = Validator(schema)
        except ValueError as error:
            message = f"the parameters of {name} are no JSON Schema: {error}."
            raise Fault("import", message) from None
        self._outline, self._mender = Outline(schema), Mender([schema], schema)
        self.takes_any = self._outline.is_open
        self.parameters = {key: self._described(key) for key in self._outline.properties}
        self._filled = self.parameters.keys() & {*injected, *self.injected}
        for key in self._filled:
            self.injected[key] = self.injected.get(key, key)
            del self.parameters[key]

    def _described(self, key: str) -> Parameter:
        is_required = key in self._outline.required
        default = inspect.Parameter.empty if is_required else self._outline.defaults.get(key)
        return _Described(key, object, default, self._validator, self._mender)

    def parameter(self, name: str) -> Parameter | None:
        if name not in self.parameters and self._outline.describes_others:
            return self._described(name)
        return self.parameters.get(name)

    @cached_property
    def schema(self) -> dict[str, Any]:
        return self._outline.flat(list(self.parameters))

    def _errors(self, args: Mapping[str, Any]) -> list[Any]:
        """Hold the arguments to the schema together, as they would be sent."""
        sent = {key: _json(to_value(value)) for key, value in args.items()}
        for key, value in args.items():
            if isinstance(value, Decimal) and (parameter := self.parameter(key)):
                sent[key] = parameter.convert(value)
        errors = self._validator.errors(sent | dict.fromkeys(self._filled, "0" * 32))
        return [error for error in errors if not (error.path and error.path[0] in self._filled)]

    def mended(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        # What the engine fills in counts as given, to tell which alternative is meant.
        filled = {key: object() for key in self._filled if key not in args}
        mended = self._mender.mend({**args, **filled})
        mended = {key: value for key, value in mended.items() if key not in filled}
        return mended if mended != args and self._errors(args) else args

    def check(self, args: Mapping[str, Any], admit: Callable[[Any], Any]) -> dict[str, Any]:
        checked = super().check(args, admit)
        if not markers(checked):  # A secret is checked when it is put back.
            _refuse(self._errors(checked))
        return checked

    def spelled_out(self, args: Mapping[str, Any], admit: Callable[[Any], Any]) -> dict[str, Any]:
        """A schema's default need not fit it, nor go with the arguments that were given."""
        full = dict(args)
        for key, default in super().spelled_out(args, admit).items():
            if key not in full and len(self._errors(full | {key: default})) <= len(
                self._errors(full)
            ):
                full[key] = default
        return full

    def bind(self, args: Mapping[str, Any], supplied: Mapping[str, Any]) -> Callable[[], Any]:
        _refuse(self._errors(args))
        return super().bind(args, supplied)
