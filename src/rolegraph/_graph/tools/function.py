"""A user's function, seen through its signature: what it takes, and in which types."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
import typing
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.secret_fields import choices, holds_secret
from rolegraph._base.secrets import markers
from rolegraph._base.values import Written, marked, to_value
from rolegraph._graph.tools.declaration import MARK
from rolegraph._graph.tools.mending import Mender
from rolegraph.errors import ToolFailure

_EMPTY = inspect.Parameter.empty
_BY_TYPE = {"BaseStore": "store", "RunnableConfig": "config", "Runtime": "runtime"}
_OWN = {"_call_id": "call_id", "_connections": "connections"}  # For the engine's own adapters.


@dataclass
class Parameter:
    name: str
    annotation: Any
    default: Any

    @property
    def required(self) -> bool:
        if isinstance(self.default, FieldInfo):
            return self.default.is_required()
        return self.default is _EMPTY

    @property
    def fallback(self) -> Any:
        """The default itself, even where a pydantic `Field` gives it."""
        return self.default.default if isinstance(self.default, FieldInfo) else self.default

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        annotation = self.annotation
        if isinstance(self.default, FieldInfo):
            annotation = typing.Annotated[annotation, self.default]
        try:
            try:
                return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))
            except PydanticUserError:  # Models and dataclasses bring their own configuration.
                return TypeAdapter(annotation)
        except Exception:  # A type that pydantic cannot describe goes unchecked.
            return TypeAdapter(Any)

    def schema(self, mode: JsonSchemaMode = "validation") -> dict[str, Any]:
        try:
            with warnings.catch_warnings(action="ignore"):
                return self._adapter.json_schema(
                    by_alias=False, mode=mode, schema_generator=_Schemas
                )
        except PydanticUserError:
            return {}

    @cached_property
    def plain_type(self) -> type | None:
        """The type whose values fit as they are, with no need to ask pydantic."""
        is_plain = any(self.annotation is kind for kind in (int, str, bool, float))
        return self.annotation if is_plain and not isinstance(self.default, FieldInfo) else None

    def convert(self, value: Any) -> Any:
        if type(value) is self.plain_type:
            return value
        if self.annotation is Any and not isinstance(self.default, FieldInfo):
            return value
        try:
            return self._adapter.validate_python(value, strict=False, by_name=True)
        except PydanticUserError:  # It names a type that is imported only for type checkers.
            return value
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, (self.name, *first["loc"])))
            given = (
                ""
                if first["type"] == "missing" or self.is_secret or self.secret_types
                else f", not {_brief(first['input'])}"
            )
            raise ToolFailure("invalid", f"argument '{place}': {first['msg']}{given}") from None

    @cached_property
    def _mender(self) -> Mender:
        return Mender([schema := self.schema()], schema)

    def takes(self, value: Any) -> bool:
        try:
            self.convert(to_value(value))
        except ToolFailure:
            return False
        return True

    def mended(self, value: Any) -> Any:
        """Give a value with its slips mended, unless the tool would get another thing by that."""
        if type(value) not in (str, list, dict) or type(value) is self.plain_type:
            return value
        if self.annotation is Any or (mended := self._mender.mend(value)) == value:
            return value
        return mended if not self.takes(value) or self.are_alike(value, mended) else value

    def are_alike(self, first: Any, second: Any) -> bool:
        """Whether the tool would get the same for both. A validator may change what it is given."""
        with contextlib.suppress(ToolFailure, ValueError):
            ours, theirs = (self.convert(to_value(it)) for it in (first, second))
            return bool(ours == theirs)
        return False

    @cached_property
    def is_secret(self) -> bool:
        """Whether its type, or any field in that, is a secret."""
        described = "" if self.annotation is Any else repr(self.schema())
        return "'writeOnly': True" in described or "'secret': True" in described

    @cached_property
    def secret_types(self) -> list[Any]:
        """The types that it allows, if a secret is declared anywhere in them."""
        return choices(self.annotation) if holds_secret(self.annotation) else []

    @cached_property
    def takes_other_forms(self) -> bool:
        """Whether a validator of its own sees a value first, so that its schema says too little."""
        kind = str(self._adapter.core_schema.get("type"))
        return kind in ("function-before", "function-wrap", "function-plain")

    def value_schema(self) -> dict[str, Any]:
        """Describe it as a value, which has a model's computed fields and its excluded ones."""
        given, taken = self.schema("serialization"), self.schema()
        pairs = [
            (part, taken.get("$defs", {}).get(k, {})) for k, part in given.get("$defs", {}).items()
        ]
        for part, other in [(given, taken), *pairs]:
            if "properties" in part:
                part["properties"] = part["properties"] | {
                    k: {} for k in other.get("properties", ()) if k not in part["properties"]
                }
        return given

    @property
    def wants_decimal(self) -> bool:
        return Decimal in (self.annotation, *typing.get_args(self.annotation))


class _Schemas(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        """A result's decimal is a number, although JSON has it as text."""
        marks = {"format": "decimal"} if self.mode == "serialization" else {}
        return super().decimal_schema(schema) | marks


def _hidden_like(value: Any, hidden: Any) -> Any:
    """Put into `value` the markers that stand in the same places of `hidden`, and nothing else."""
    if isinstance(value, dict) and isinstance(hidden, dict):
        return {key: _hidden_like(part, hidden.get(key)) for key, part in value.items()}
    if isinstance(value, list) and isinstance(hidden, list) and len(value) == len(hidden):
        return list(map(_hidden_like, value, hidden))
    return hidden if isinstance(hidden, str) and markers(hidden) else value


def _brief(value: Any) -> str:
    """Quote a small value whole. A part of one is never quoted: it might be half of a secret."""
    text = show(value)
    return text if len(text) <= 80 else f"a {type(value).__name__}"


class Function:
    """A callable whose parameters are filled by name."""

    def __init__(self, function: Callable[..., Any], name: str, injected: Iterable[str] = ()):
        self.function, self.name = function, name
        self.source = getattr(function, "source", function)  # What an adapter stands for.
        self.aliases: dict[str, str] = getattr(function, "argument_aliases", {})
        self._self_validated: Iterable[str] = getattr(function, "self_validated", ())
        self.parameters: dict[str, Parameter] = {}
        self.injected: dict[str, str] = {}  # Parameter -> what the engine puts in it.
        self.takes_any = False
        self.certain: tuple[type[BaseException], ...] | None = None  # As @tool has it.
        self._positional: list[str] = []
        target = function if inspect.isroutine(function) else type(function).__call__
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(target)
        try:
            signature = inspect.signature(function)
        except (TypeError, ValueError):
            raise Fault("import", f"'{name}' is not a function with a signature.") from None
        for key, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                self.takes_any = True
            elif what := _injected(key, parameter.annotation):
                self.injected[key] = what
            elif key in injected:
                self.injected[key] = key
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                annotation = resolve(parameter.annotation, function)
                self.parameters[key] = Parameter(key, annotation, parameter.default)
            if parameter.kind is parameter.POSITIONAL_ONLY:
                self._positional.append(key)

    @cached_property
    def home(self) -> str:
        """The package whose code is this function's own, even where that is installed.

        A function that nobody declared a tool may be a library's, so then it is only its module.
        """
        inner = getattr(self.source, "func", None) or getattr(self.source, "coroutine", None)
        module = str(getattr(inner or self.source, "__module__", None))
        is_declared = hasattr(self.source, MARK) or (inner and self.source is not self.function)
        return module.partition(".")[0] if is_declared else module

    @cached_property
    def schema(self) -> dict[str, Any]:
        """Describe the arguments as a JSON Schema."""
        parts = {name: parameter.schema() for name, parameter in self.parameters.items()}
        shared = {k: v for part in parts.values() for k, v in part.pop("$defs", {}).items()}
        required = [name for name, parameter in self.parameters.items() if parameter.required]
        schema = {"type": "object", "properties": parts, "required": required}
        return schema | ({"$defs": shared} if shared else {})

    @cached_property
    def result(self) -> Parameter:
        annotation = resolve(inspect.signature(self.function).return_annotation, self.function)
        return Parameter("the result", annotation, _EMPTY)

    def admit_result(self, result: Any, admit: Callable[[Any], Any]) -> Any:
        """Give a result as a value. What its annotation calls a secret is one, whatever came."""
        return admit(marked(result, self.result.secret_types))

    def name_faults(self, names: Iterable[str], *, complete: bool = True) -> list[Fault]:
        """Say which of `names` the function does not take, and which it needs besides."""
        given = [self.aliases.get(name, name) for name in names]
        faults = [
            Fault(
                "unknown-argument",
                f"{self.name} takes no argument '{name}'.",
                "The engine fills it in. Leave it out."
                if name in self.injected
                else suggest(name, self.parameters, "arguments"),
            )
            for name in given
            if name not in self.parameters and (name in self.injected or not self.takes_any)
        ]
        for name in dict.fromkeys(self.aliases.values()):
            if given.count(name) > 1:
                faults.append(Fault("repeated-argument", f"the argument '{name}' is given twice."))
        return faults + [
            Fault("missing-argument", f"{self.name} needs the argument '{name}'.", f"Add {name}=….")
            for name, parameter in self.parameters.items()
            if complete and parameter.required and name not in given
        ]

    def parameter(self, name: str) -> Parameter | None:
        return self.parameters.get(name)

    def mended(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        """Read data that was written as text, and leave out a null that means "not given"."""
        mended = {}
        for written, value in args.items():
            parameter = self.parameters.get(name := self.aliases.get(written, written))
            if not parameter:
                mended[name] = value
            elif value is not None or parameter.required or parameter.takes(None):
                mended[name] = parameter.mended(value)
        return mended

    def check(self, args: Mapping[str, Any], admit: Callable[[Any], Any]) -> dict[str, Any]:
        """Give `args` as values, spelled one way, or raise an `invalid` failure.

        `"5.00"` and `5` are one amount to a parameter that takes a Decimal, so they must make one
        call. Nested data is only mended: a model's default factories would differ each time.
        """
        if args.keys() != self.parameters.keys() and (faults := self.name_faults(args)):
            raise ToolFailure("invalid", " ".join(map(str, faults)))
        checked = {}
        for name, given in self.mended(args).items():
            parameter = self.parameter(name)
            if parameter and isinstance(given, Written) and parameter.wants_decimal:
                given = given.exact
            value = checked[name] = admit(given)
            if not parameter or parameter.annotation is Any or type(value) is parameter.plain_type:
                continue
            try:
                typed = parameter.convert(to_value(value))
            except ToolFailure:
                if not markers(value):  # A secret is checked when it is put back.
                    raise
                typed = None
            if type(typed) in (int, float, bool, Decimal) or hasattr(typed, "isoformat"):
                if parameter.are_alike(value, typed):  # Else it would be converted twice.
                    checked[name] = admit(typed)
            elif parameter.is_secret and not markers(value):
                checked[name] = _hidden_like(value, admit(typed))
            if parameter.secret_types and isinstance(value, dict | list):
                checked[name] = admit(marked(checked[name], parameter.secret_types))
        return checked

    def spelled_out(self, args: Mapping[str, Any], admit: Callable[[Any], Any]) -> dict[str, Any]:
        """Add the defaults, so that a person sees them and an approval binds them."""
        full = dict(args)
        for name, parameter in self.parameters.items():
            if name not in full and isinstance(parameter.fallback, str | int | float | Decimal):
                full[name] = admit(parameter.fallback)
        return full

    @cached_property
    def _has_defaults(self) -> bool:
        return any(parameter.default is not _EMPTY for parameter in self.parameters.values())

    def without_defaults(self, args: dict[str, Any]) -> dict[str, Any]:
        """Drop the arguments that only repeat a default, which make no different call."""
        if not self._has_defaults:
            return args
        return {
            name: value
            for name, value in args.items()
            if name not in self.parameters or not _same(self.parameters[name].fallback, value)
        }

    def bind(self, args: Mapping[str, Any], supplied: Mapping[str, Any]) -> Callable[[], Any]:
        """Convert `args`, which must be a private copy, and give the call ready to make."""
        bound = dict(args)
        for name, value in args.items():
            if not (parameter := self.parameter(name)):
                continue
            # A secret is wrapped in any case, since callbacks see what a LangChain tool is passed.
            if name in self._self_validated and not (parameter.is_secret or parameter.secret_types):
                parameter.convert(to_value(value))  # A validator must not change it twice.
            else:
                bound[name] = parameter.convert(value)
        for name, parameter in self.parameters.items():
            is_ours = name not in bound and name not in self._self_validated
            if is_ours and isinstance(parameter.default, FieldInfo):
                bound[name] = parameter.default.get_default(call_default_factory=True)
        for name, what in self.injected.items():
            bound[name] = supplied[what]
        first = []
        for name in self._positional:
            first.append(bound.pop(name) if name in bound else self.parameters[name].default)
        return functools.partial(self.function, *first, **bound)


def _injected(name: str, annotation: Any) -> str | None:
    """Go by an annotation's text, so that its type need not be imported until something runs."""
    text = re.sub(r"^(typing\.)?(Optional|Annotated)\[|^<class '", "", str(annotation))
    found = re.match(r"((?:\w+\.)*)(\w+)", text)
    is_theirs = found and (not found[1] or found[1].startswith(("langgraph.", "langchain")))
    return _OWN.get(name) or (_BY_TYPE.get(found[2]) if found and is_theirs else None)


def _same(default: Any, value: Any) -> bool:
    return type(default) is type(value) and bool(default == value)


def resolve(annotation: Any, function: Any) -> Any:
    """Evaluate one annotation alone, so that one unknown name does not cost the others."""
    if annotation is _EMPTY:
        return Any
    inner = inspect.unwrap(getattr(function, "func", function))
    module = sys.modules.get(getattr(inner, "__module__", ""))
    names = getattr(inner, "__globals__", vars(module) if module else {})
    holder = SimpleNamespace(__annotations__={"it": annotation})
    try:
        return typing.get_type_hints(holder, names, include_extras=True)["it"]
    except Exception:
        return Any
