"""Decide a policy's condition on what a tool will get, however its arguments are spelled."""

from __future__ import annotations

import contextlib
from collections import ChainMap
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
    typed = dict(args)
    for name in {path[0] for path in condition.paths} & args.keys() & function.parameters.keys():
        # It may convert to what no expression can read, or hold a marker in a number's place.
        with contextlib.suppress(Unstorable, ToolFailure):
            typed[name] = to_value(function.parameters[name].convert(to_value(args[name])))
    with contextlib.suppress(EvaluationError):  # It may be written for text, and is tried so next.
        if condition(names.new_child(typed)):
            return True
    return bool(condition(names.new_child(_in_the_form(args, typed))))


def _in_the_form(given: Any, typed: Any) -> Any:
    """Give converted data in the form that it came in: with its aliases, and dates as text."""
    if isinstance(given, dict) and isinstance(typed, dict):
        return typed | {key: _in_the_form(it, typed.get(key, it)) for key, it in given.items()}
    if isinstance(given, list) and isinstance(typed, list):
        return list(map(_in_the_form, given, typed)) if len(given) == len(typed) else typed
    if isinstance(typed, int | float | Decimal):
        return typed
    return plain(typed) if isinstance(given, str) and not isinstance(typed, dict) else given
