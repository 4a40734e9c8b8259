"""Decide a policy's condition on what a tool will get, however its arguments are spelled."""

from __future__ import annotations

import contextlib
import math
from collections import ChainMap
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from rolegraph._base.codec import plain
from rolegraph._base.expressions import EvaluationError, Expression
from rolegraph._base.values import Unstorable, to_value
from rolegraph._graph.tools.function import Function
from rolegraph.errors import ToolFailure


def holds(
    condition: Expression, function: Function, args: dict[str, Any], names: ChainMap[str, Any]
) -> bool:
    """Whether it holds for `args` as given or as converted. Raises `EvaluationError`."""
    if condition(names.new_child(args)):
        return True
    typed = _converted(function, args, condition.names)
    if odd := [name for name in condition.names if _has_nan(typed.get(name))]:
        raise EvaluationError(f"{min(odd)} is not a number")  # Every comparison would be false.
    with contextlib.suppress(EvaluationError):  # It may be written for text, and is tried so next.
        if condition(names.new_child(typed)):
            return True
    return bool(condition(names.new_child(_in_the_form(args, typed))))


def _has_nan(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_nan, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float) and math.isnan(value)


def as_received(
    function: Function, args: dict[str, Any], *, defaults: bool = True
) -> dict[str, Any]:
    """Give a call's arguments as its tool will get them."""
    left_out = {}
    for name, parameter in function.parameters.items() if defaults else ():
        if name not in args and not parameter.required:
            with contextlib.suppress(Unstorable):
                left_out[name] = to_value(parameter.fallback)
    return left_out | dict(_in_the_form(args, _converted(function, args, args)))


def _converted(function: Function, args: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    typed = dict(args)
    for name in args.keys() & function.parameters.keys() & set(names):
        # It may convert to what no expression can read, or hold a marker in a number's place.
        with contextlib.suppress(Unstorable, ToolFailure):
            typed[name] = to_value(function.parameters[name].convert(to_value(args[name])))
    if validated := getattr(function.function, "validated", None):  # It has checks over them all.
        with contextlib.suppress(Exception):  # Then the tool will refuse them too.
            typed |= to_value(validated(to_value(args)))
    return typed


def _in_the_form(given: Any, typed: Any) -> Any:
    """Give converted data in the form that it came in: with its aliases, and dates as text."""
    if isinstance(given, dict) and isinstance(typed, dict):
        return typed | {key: _in_the_form(it, typed.get(key, it)) for key, it in given.items()}
    if isinstance(given, list) and isinstance(typed, list):
        return list(map(_in_the_form, given, typed)) if len(given) == len(typed) else typed
    if isinstance(typed, int | float | Decimal | str) or given is None:
        return typed
    return plain(typed) if isinstance(given, str) and not isinstance(typed, dict) else given
