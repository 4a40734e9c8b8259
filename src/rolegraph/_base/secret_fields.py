"""Read from annotations which parts of a thing are declared secret."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import sys
import typing
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import AliasChoices, RootModel, Secret, SecretBytes, SecretStr

SECRETS = (SecretStr, SecretBytes, Secret)


def choices(annotation: Any) -> list[Any]:
    """List the types that an annotation allows. `Secret` stands for each that is secret."""
    kind, args = get_origin(annotation) or annotation, get_args(annotation)
    if kind is Annotated:
        return [Secret] if any(map(_says_secret, args[1:])) else choices(args[0])
    if _is(kind, SECRETS):
        return [Secret]
    if _is(kind, RootModel):
        return choices(fields(kind)["root"])
    if type(kind).__name__ == "TypeAliasType":
        return choices(_filled(_resolved(kind.__value__, kind), annotation))
    if isinstance(kind, typing.NewType):
        return choices(kind.__supertype__)
    has_parts = _is(kind, (Iterable, AsyncIterable)) and not _is(kind, Awaitable)
    if not args or has_parts or kind in (Literal, Callable, type) or _fields_of(annotation):
        return [annotation]
    return [choice for arg in args for choice in choices(arg)]  # A union, `Required`, a future.


def part(choice: Any, place: str | int) -> list[Any]:
    """List the types that a choice allows under a key, or at an index."""
    kind, args = get_origin(choice) or choice, get_args(choice)
    if named := _fields_of(choice):
        if isinstance(place, int) and not _is(kind, tuple):
            return [choice]  # A list of them stands where one was promised.
        name = [*named, ""][min(place, len(named))] if isinstance(place, int) else place
        return choices(_filled(named.get(name), choice))
    if kind is tuple and isinstance(place, int) and ... not in args:
        args = args[place:]
    return choices(args[-1 if _is(kind, Mapping) else 0]) if args else []


def holds_secret(annotation: Any) -> bool:
    return _class_holds_secret(annotation) if isinstance(annotation, type) else _holds(annotation)


@functools.lru_cache(maxsize=1024)
def _class_holds_secret(kind: type) -> bool:
    return _holds(kind)


def _holds(annotation: Any) -> bool:
    seen: list[Any] = []
    waiting = choices(annotation)
    while waiting and Secret not in waiting:
        if (choice := waiting.pop()) not in seen:
            seen.append(choice)
            inner = () if get_origin(choice) in (Literal, Callable, type) else get_args(choice)
            waiting += [c for it in (*inner, *_fields_of(choice).values()) for c in choices(it)]
    return bool(waiting)


@functools.lru_cache(maxsize=1024)
def secret_fields(kind: type) -> dict[str, list[Any]]:
    """Give the choices of those fields of a class that may hold a secret."""
    return {name: choices(hint) for name, hint in fields(kind).items() if holds_secret(hint)}


@functools.lru_cache(maxsize=1024)
def fields(kind: Any) -> dict[str, Any]:
    """Give the fields of a model, dataclass, typed dict or named tuple, by name and by alias."""
    found: dict[str, Any] = {}
    if dataclasses.is_dataclass(kind) or _is(kind, (dict, tuple)):
        for base in reversed(kind.__mro__):
            found |= {
                n: _resolved(h, base) for n, h in getattr(base, "__annotations__", {}).items()
            }
    for name, info in getattr(kind, "model_computed_fields", {}).items():
        getter = getattr(info.wrapped_property, "fget", None) or info.wrapped_property.func
        hint = _resolved(getattr(getter, "__annotations__", {}).get("return"), kind)
        found[name] = Secret if _says_secret(info) else hint
    for name, info in getattr(kind, "__pydantic_fields__", {}).items():
        alias = info.validation_alias
        names = [name, *(alias.choices if isinstance(alias, AliasChoices) else [alias])]
        names.append(info.serialization_alias)
        hint = Secret if _says_secret(info) else _resolved(info.annotation, kind)
        found |= {key: hint for key in names if isinstance(key, str)}
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if field.metadata.get("secret") or _says_secret(field.default):
            found[field.name] = Secret
    return found


def _fields_of(annotation: Any) -> dict[str, Any]:
    kind = get_origin(annotation) or annotation
    return fields(kind) if isinstance(kind, type) else {}


def _is(kind: Any, base: type | tuple[type, ...]) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)


def _says_secret(info: Any) -> bool:
    extra = getattr(info, "json_schema_extra", None)
    return isinstance(extra, Mapping) and bool(extra.get("secret"))


def _resolved(hint: Any, owner: Any) -> Any:
    """Evaluate one annotation alone, so that one unknown name does not cost the others."""
    names = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    holder = SimpleNamespace(__annotations__={"it": hint})
    with contextlib.suppress(Exception):
        hint = typing.get_type_hints(holder, names, {owner.__name__: owner}, True)["it"]
    return hint


def _filled(hint: Any, generic: Any) -> Any:
    """Put the arguments of `generic` in the place of its type variables."""
    variables = getattr(get_origin(generic), "__parameters__", ())
    given = dict(zip(variables, get_args(generic), strict=False))
    if isinstance(hint, TypeVar):
        return given.get(hint)
    free = getattr(hint, "__parameters__", ()) if given and get_origin(hint) else ()
    return hint[tuple(given.get(variable, Any) for variable in free)] if free else hint
