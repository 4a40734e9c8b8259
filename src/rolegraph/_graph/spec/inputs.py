"""The inputs that a graph declares, and their types."""

from __future__ import annotations

import ast
import contextlib
import datetime as dt
import functools
import json
import math
import operator
import re
from collections.abc import Mapping, Sized
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, Self, get_origin
from uuid import UUID

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    RootModel,
    Secret,
    SecretStr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.expressions import parse
from rolegraph._base.expressions.operations import exact
from rolegraph._base.sizes import objects_in
from rolegraph._base.values import (
    MAX_INT_BITS,
    Unstorable,
    Written,
    given_fields,
    revealed,
    with_secrets,
)
from rolegraph._graph.spec.base import Flag, Model, Text, parsed_by

_ROLES = {"human": "user", "ai": "assistant", "developer": "system"}
GEMINI_SIGNATURES = "__gemini_function_call_thought_signatures__"
# Where clients keep the reasoning that has no block, and look for it in the next request.
_REASONING = ("reasoning", "reasoning_content", "reasoning_details", GEMINI_SIGNATURES)


def to_messages(given: Any) -> list[dict[str, Any]]:
    """Give a conversation as plain mappings, from text, mappings, pairs or LangChain messages."""
    return [_message(part) for part in (given if isinstance(given, list) else [given])]


def _message(given: Any) -> dict[str, Any]:
    if isinstance(given, str):
        given = "user", given
    if isinstance(given, tuple | list) and len(given) == 2:
        given = {"role": given[0], "content": given[1]}
    fields = dict(given) if isinstance(given, Mapping | BaseModel) else {}
    role = str(fields.get("role") or fields.get("type")).removesuffix("MessageChunk").lower()
    role, content = _ROLES.get(role, role), fields.get("content") or ""
    if role not in ("system", "user", "assistant", "tool") or not isinstance(content, str | list):
        hint = "Each is text, or has a `role` of system, user, assistant or tool, and `content`."
        raise Fault("wrong-type", "this is not a list of messages.", hint)
    message: dict[str, Any] = {"role": role, "content": content}
    if role == "tool":
        message["tool_call_id"] = fields.get("tool_call_id")
    if calls := fields.get("tool_calls"):
        if not all(isinstance(call, Mapping) and call.get("id") for call in calls):
            raise Fault("wrong-type", "a tool call in the messages has no `id`.")
        message["tool_calls"] = [dict(call) for call in calls]
    return message | (reasoning_of(fields) if role == "assistant" else {})


def reasoning_of(message: Mapping[str, Any]) -> dict[str, Any]:
    """Give the fields of a model's message that hold its reasoning, and say whose form it has."""

    def some(field: str, keys: tuple[str, ...]) -> dict[str, Any]:
        given = message.get(field)
        kept = {k: given[k] for k in keys if given.get(k)} if isinstance(given, Mapping) else {}
        return {field: kept} if kept else {}

    found = some("additional_kwargs", _REASONING)
    if found or isinstance(message.get("content"), list):
        found |= some("response_metadata", ("model_provider", "output_version"))
    return found


_TYPES: dict[str, Any] = {
    "Any": Any,
    "Decimal": Decimal,
    "SecretStr": SecretStr,
    "UUID": UUID,
    "bool": bool,
    "bytes": bytes,
    "date": dt.date,
    "datetime": dt.datetime,
    "dict": dict,
    "float": float,
    "int": int,
    "list": list,
    "messages": Annotated[list[Any], BeforeValidator(to_messages)],
    "str": str,
    "time": dt.time,
    "timedelta": dt.timedelta,
}


class Typed(str):
    """Text that a person typed, which is read as JSON unless its type takes it as it is."""


@dataclass(frozen=True)
class Type:
    """A type as a file writes it, such as `list[str] | None`."""

    text: str
    annotation: Any

    @classmethod
    def of(cls, text: Any) -> Type:
        if not isinstance(text, str):
            raise _not_text(text)
        return cls(text, _annotation(parse(text)))

    @functools.cached_property
    def adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation, config=ConfigDict(val_json_bytes="base64"))

    def convert(self, value: Any) -> Any:
        """Validate `value` as it is or, failing that, as the plain value that it would become."""
        try:
            return self.adapter.validate_python(value)
        except ValidationError:
            with contextlib.suppress(Unstorable, ValidationError):
                plain, marked = revealed(value), with_secrets(value)
                valid = self.adapter.validate_python(plain)
                return marked if any(isinstance(it, Secret) for it in objects_in(marked)) else valid
            raise

    def accepts(self, value: Any) -> bool:
        try:
            self.adapter.validate_python(value)
        except ValidationError:
            return False
        return True


def _not_text(given: Any) -> Fault:
    if isinstance(given, type) or get_origin(given):
        name = given.__name__ if isinstance(given, type) else re.sub(r"\w+\.", "", str(given))
        hint = f'Write "{name}".'
        try:
            Type.of(name)
        except Fault:
            hint = 'Write each field with its type, as in {"n": "int"}, or write "dict".'
        return Fault(
            "unknown-type", f"a graph writes a type as text, not as Python's {name}.", hint
        )
    hint = "Write a type, such as str."
    if isinstance(given, list):
        hint = "Write a list's type as list[str], or several fields as {id: str, total: int}."
    message = "the type is empty." if given is None else f"`{given}` is not a type."
    return Fault("unknown-type", message, hint)


def _annotation(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=None):
            return type(None)
        case ast.Name(id=name) if name in _TYPES:
            return _TYPES[name]
        case ast.BinOp(op=ast.BitOr()):
            return operator.or_(_annotation(node.left), _annotation(node.right))
        case ast.Subscript(value=ast.Name(id="list"), slice=item):
            return operator.getitem(_TYPES["list"], _annotation(item))
        case ast.Subscript(value=ast.Name(id="dict"), slice=ast.Tuple(elts=[ast.Name("str"), of])):
            return operator.getitem(_TYPES["dict"], (str, _annotation(of)))
        case ast.Subscript(value=ast.Name(id="Literal"), slice=inner):
            parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            if parts and all(isinstance(it, ast.Constant) and it.value != ... for it in parts):
                return Literal[tuple(map(ast.literal_eval, parts))]
    written = ast.unparse(node)
    hint = suggest(written, _TYPES, "types")
    forms = "Combine them as X | None, list[X], dict[str, X] or Literal['a', 'b']."
    raise Fault("unknown-type", f"`{written}` is not a type.", f"{hint} {forms}")


def _is_vast(number: Any) -> bool:
    if isinstance(number, Decimal):
        return abs(number.adjusted()) > MAX_INT_BITS * math.log10(2)
    return isinstance(number, int) and number.bit_length() > MAX_INT_BITS


def _number(data: Any) -> Decimal:
    if isinstance(data, bool) or not isinstance(data, int | float | Decimal):
        raise Fault("wrong-type", "this must be a number.")
    return Decimal(exact(data))


_Number = Annotated[Decimal, parsed_by(_number)]


class Input(Model):
    """One input. The short form is the `type` alone."""

    short_form = "type"
    other_keys = "Fields do not nest: a mapping has the type dict."

    type: Annotated[Type, parsed_by(Type.of), "Such as str, Decimal, list[int] or date | None."]
    default: Annotated[Any, "Its value where it is left out."] = None
    description: Annotated[Text, "What it is, for people and models."] = ""
    minimum: Annotated[
        _Number | None, "The least that a number, or the length of a list, may be."
    ] = None
    maximum: Annotated[
        _Number | None, "The most that a number, or the length of a list, may be."
    ] = None
    secret: Annotated[Flag, "Keep it out of the journal."] = False

    @model_validator(mode="after")
    def _default_fits(self) -> Self:
        if "default" in self.model_fields_set:
            self.accept(self.default, "the default")
        return self

    @property
    def required(self) -> bool:
        return "default" not in self.model_fields_set and not self.type.accepts(None)

    @property
    def is_secret(self) -> bool:
        return self.secret or "SecretStr" in self.type.text

    def accept(self, value: Any, subject: str) -> Any:
        """Give `value` in this input's type, or raise a `Fault` that does not repeat a secret."""
        if isinstance(value, Typed):
            value = "".join(value)
            if self.type.annotation is Any or not self.type.accepts(value):
                with contextlib.suppress(ValueError, RecursionError, ArithmeticError):
                    value = json.loads(value, parse_float=Written)
        if isinstance(value, Secret):  # A model has marked the field.
            hiding = self.model_copy(update={"secret": True})
            value = hiding.accept(value.get_secret_value(), subject)
            return value if "SecretStr" in self.type.text else Secret(value)
        is_record = isinstance(value, BaseModel) and not isinstance(value, RootModel)
        if is_record and self.type.text.startswith("dict"):
            value = given_fields(value)
        if isinstance(value, Written) and "Decimal" in self.type.text:
            value = value.exact
        if isinstance(value, SecretStr) and self.type.accepts(value.get_secret_value()):
            self.check_size(value, subject)
            return value
        # To make such a number an integer can take minutes, and Python will not print one.
        may_be_int = "int" in self.type.text and "Decimal" not in self.type.text
        if (may_be_int or isinstance(value, int)) and any(map(_is_vast, objects_in(value))):
            raise Fault("wrong-type", f"{subject} holds a number of more than 4,000 digits.")
        was_a_float = type(value) is float
        try:
            value = self.type.convert(value)
        except ValidationError as error:
            [first, *_] = error.errors()
            inside = "".join(f"[{part}]" for part in first["loc"] if isinstance(part, int))
            hint = f"{first['msg']}{inside and f' at {inside}'}."
            if first["type"].startswith(("date", "time")):
                hint = "Write it in ISO form, such as 2024-02-29 or 2024-02-29T13:30:00Z."
            raise Fault("wrong-type", f"{subject} must be {self.type.text}.", hint) from None
        if isinstance(value, float) and not math.isfinite(value) and not was_a_float:
            raise Fault("wrong-type", f"{subject} must be {self.type.text}.", "It is not finite.")
        self.check_size(value, subject)
        return value

    def check_size(self, value: Any, subject: str) -> None:
        size = len(value) if isinstance(value, Sized) else value
        if not isinstance(size, int | float | Decimal):
            return
        said = f"{subject} {'is' if size is value else 'has the length'} {size}"
        said = f"{subject} is out of range" if self.is_secret and size is value else said
        if self.maximum is not None and (size != size or exact(size) > self.maximum):
            message = f"{said}, and its maximum is {self.maximum}."
            raise Fault("over-maximum", message, "Give less, or raise `maximum` in the graph.")
        if self.minimum is not None and (size != size or exact(size) < self.minimum):
            message = f"{said}, and its minimum is {self.minimum}."
            raise Fault("under-minimum", message, "Give more, or lower `minimum` in the graph.")
