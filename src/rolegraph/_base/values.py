"""Values that look the same before and after a pause.

A value is made of JSON's types, `Decimal`, dates, times, durations, `UUID` and bytes. Everything
that enters a run is copied into that form, so nobody shares a mutable object with the engine.
"""

from __future__ import annotations

import dataclasses
import datetime as dt
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from decimal import Decimal
from enum import Enum
from typing import Any, Protocol, Self, cast
from uuid import UUID

import pydantic
from pydantic_core import PydanticSerializationError, to_jsonable_python

from rolegraph._base import arrays
from rolegraph._base.secret_fields import SECRETS, holds_secret, part, secret_fields

MARKER = re.compile(r"<secret:[0-9a-f]{16}>")  # What stands for a secret in a value.

MAX_DEPTH = 100
MAX_INT_BITS = 14_000  # Python refuses to print an integer much longer than this.

_ATOMS = frozenset({type(None), bool, float, bytes, Decimal, dt.date, dt.timedelta, UUID})


class Unstorable(ValueError):
    """An object has no form as a value."""


class Written(float):
    """A number that remembers its digits, so that it is exact beside a `Decimal`."""

    exact: Decimal

    def __new__(cls, number: str | float, exact: Decimal | None = None) -> Self:
        self = super().__new__(cls, number)
        self.exact = Decimal(str(number)) if exact is None else exact
        return self


class Concealer(Protocol):
    """Takes secrets out of a value as it is copied."""

    is_watching: bool  # For any secret at all.

    def hide(self, secret: Any) -> str: ...
    def clean_atom(self, atom: Any) -> Any: ...
    def clean(self, text: str) -> str: ...


def to_value(thing: Any, concealer: Concealer | None = None, _depth: int = 0) -> Any:
    """Copy `thing` as a value, or raise `Unstorable`."""
    kind = type(thing)
    if kind in _ATOMS:
        return concealer.clean_atom(thing) if concealer and concealer.is_watching else thing
    if kind is str:
        return concealer.clean(thing) if concealer else thing
    if kind is int:
        if thing.bit_length() > MAX_INT_BITS:
            raise Unstorable("it holds an integer of more than 4,000 digits")
        return concealer.clean_atom(thing) if concealer and concealer.is_watching else thing
    if _depth > MAX_DEPTH:
        raise Unstorable(f"it contains itself, or is nested more than {MAX_DEPTH} deep")
    if kind is list:
        return [to_value(item, concealer, _depth + 1) for item in thing]
    if kind is dict:
        copy = {_key(k, concealer): to_value(v, concealer, _depth + 1) for k, v in thing.items()}
        if len(copy) < len(thing):
            raise Unstorable("two keys of a mapping are the same once written as text")
        return copy
    # This comes first, since pandas' missing time passes for a datetime.
    if arrays.is_numerical(thing) and not isinstance(thing, Enum):
        return to_value(_unwrapped(thing), concealer, _depth + 1)
    if isinstance(thing, dt.datetime | dt.time):
        # A named zone becomes its offset, which is all that storage keeps.
        base = dt.datetime if isinstance(thing, dt.datetime) else dt.time
        moment = base.fromisoformat(thing.isoformat())
        return concealer.clean_atom(moment) if concealer else moment
    if isinstance(thing, SECRETS):
        return concealer.hide(thing.get_secret_value()) if concealer else "**********"
    return to_value(_simpler(thing), concealer, _depth + (not _is_container(thing)))


@dataclasses.dataclass(frozen=True)
class _Passing:
    """Conceals nothing, and hands each secret's value to `hide`."""

    hide: Callable[[Any], Any]
    is_watching: bool = False

    def clean(self, atom: Any) -> Any:
        return atom

    clean_atom = clean


def revealed(thing: Any) -> Any:
    """Copy `thing` as a value, with its secrets in plain form."""
    return to_value(thing, cast(Concealer, _Passing(revealed)))


def with_secrets(thing: Any) -> Any:
    """Copy `thing` as a value, but for its secrets, each of which stays a `Secret`."""
    return to_value(thing, cast(Concealer, _Passing(pydantic.Secret)))


def _unwrapped(thing: Any) -> Any:
    try:
        return arrays.simpler(thing)
    except ValueError as error:
        raise Unstorable(str(error)) from None


def _is_container(thing: Any) -> bool:
    return isinstance(thing, Mapping | Sequence | Set) and not isinstance(thing, Enum)


def _key(key: Any, concealer: Concealer | None) -> str:
    if type(key) is str:
        return concealer.clean(key) if concealer else key
    key = to_value(key, concealer)
    if isinstance(key, list | dict | bytes):
        raise Unstorable(f"a mapping has a key of type {type(key).__name__}; use text")
    return str(key)


def _simpler(thing: Any) -> Any:
    """Take one step from an object towards the plain types."""
    if isinstance(thing, Enum):
        return thing.value
    if isinstance(thing, pydantic.RootModel):
        return _fields(thing, ["root"])["root"]
    if isinstance(thing, pydantic.BaseModel):
        return _model_fields(thing)
    if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        if isinstance(thing, getattr(sys.modules.get("langgraph.types"), "Command", ())):
            raise Unstorable("it holds a LangGraph Command, which nothing here would carry out")
        return _fields(thing, [field.name for field in dataclasses.fields(thing)])
    if isinstance(thing, str):
        return "".join(thing)
    for base in (int, float, Decimal):
        if isinstance(thing, base):
            return base(thing)
    if isinstance(thing, bytes | bytearray | memoryview):
        return bytes(thing)
    if isinstance(thing, os.PathLike):
        return os.fspath(thing)
    if isinstance(thing, Mapping):
        return dict(thing)
    if isinstance(thing, tuple) and hasattr(thing, "_fields"):
        return _fields(thing, thing._fields)
    if isinstance(thing, Set):
        try:
            return sorted(thing)
        except TypeError:
            return sorted(thing, key=repr)
    if isinstance(thing, Sequence):
        return list(thing)
    if not isinstance(thing, Iterable):
        try:
            return to_jsonable_python(thing)  # URLs, addresses and the like become text.
        except PydanticSerializationError:
            pass
    raise Unstorable(f"it holds an object of type {type(thing).__name__}")


def _model_fields(model: pydantic.BaseModel) -> dict[str, Any]:
    kind = type(model)
    names = [*kind.model_fields]
    if kind.model_config.get("extra") != "forbid":  # It would refuse them on the way back in.
        names += kind.model_computed_fields
    return _fields(model, names) | (model.model_extra or {})


def given_fields(model: pydantic.BaseModel) -> dict[str, Any]:
    """Give a model's fields but for computed ones. Those that it marks as secret stay so."""
    return _fields(model, type(model).model_fields) | (model.model_extra or {})


def _fields(thing: Any, names: Iterable[str]) -> dict[str, Any]:
    kind: type = type(thing)
    found = {name: getattr(thing, name) for name in names}
    secret = secret_fields(kind)
    return found | {name: marked(found[name], secret[name]) for name in secret if name in found}


def marked(thing: Any, choices: list[Any], _depth: int = 0) -> Any:
    """Wrap as secrets the parts of `thing` that any of its declared types calls secret."""
    if not choices or thing is None or isinstance(thing, SECRETS) or _depth > MAX_DEPTH:
        return thing
    if type(thing) in choices and not isinstance(thing, dict | list):
        return thing  # It is plain, or its class says the rest.
    is_secret = pydantic.Secret in choices
    if isinstance(thing, str | bytes):  # It may be the JSON of what was promised.
        is_secret |= {holds_secret(it) for it in choices if it is not type(None)} == {True}
    if is_secret and not MARKER.search(repr(thing)):
        return pydantic.Secret(thing)
    is_record = isinstance(thing, pydantic.BaseModel) or dataclasses.is_dataclass(thing)
    if is_record or (_is_container(thing) and not isinstance(thing, str | bytes)):
        thing = _simpler(thing)

    def inner(item: Any, place: str | int) -> Any:
        each = [choices] if is_secret else [part(choice, place) for choice in choices]
        secret = [found for found in each if any(map(holds_secret, found))]
        return marked(item, [it for found in secret for it in found], _depth + 1)

    if isinstance(thing, dict):
        return {k: inner(v, k if isinstance(k, str) else "") for k, v in thing.items()}
    return [inner(item, i) for i, item in enumerate(thing)] if isinstance(thing, list) else thing


def type_name(value: Any) -> str:
    """Name a value's type as a graph's author would."""
    if value is None:
        return "None"
    return "float" if isinstance(value, float) else type(value).__name__
