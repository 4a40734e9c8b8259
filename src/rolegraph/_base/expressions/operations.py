"""What operators do to values: exact beside a `Decimal`, strict about fields, bounded in work."""

from __future__ import annotations

import datetime as dt
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import suggest
from rolegraph._base.values import MARKER, MAX_INT_BITS, Written, type_name

MAX_WORK = 5_000_000

TIME_FIELDS = {"year", "month", "day", "hour", "minute", "second", "days", "seconds"}
_SEQUENCES = (str, list, bytes)


class EvaluationError(Exception):
    """An expression has no value."""


class Missing(EvaluationError):
    """A name is unset, or a field or an item is absent. This is what `has()` tests for."""


class Scope:
    """What one evaluation may read, and how much work it has left."""

    __slots__ = ("bound", "values", "work")

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values
        self.bound: dict[str, Any] = {}
        self.work = MAX_WORK

    def spend(self, work: int) -> None:
        self.work -= work
        if self.work < 0:
            raise EvaluationError(
                f"it takes more than {MAX_WORK:,} operations; move the work into a function"
            )

    def weigh(self, value: Any) -> None:
        """Pay for a walk over all of a value, in which one list may appear many times."""
        waiting = [value]
        while waiting:
            part = waiting.pop()
            if isinstance(part, list | dict):
                self.spend(len(part))
                waiting.extend(part.values() if isinstance(part, dict) else part)
            elif isinstance(part, str | bytes):
                self.spend(len(part) // 32)


def readable(value: Any) -> Any:
    """Give `value`, unless it only stands for a secret, of which nothing true could be computed."""
    if type(value) is str and value.startswith("<secret:") and MARKER.fullmatch(value):
        raise EvaluationError("a secret can be passed on or put into text, but not looked into")
    return value


def field(value: Any, name: str, owner: str) -> Any:
    if isinstance(value, dict):
        if name in value:
            return value[name]
        raise Missing(f"{owner} has no field '{name}'. {suggest(name, map(str, value), 'fields')}")
    timely = isinstance(value, dt.date | dt.time | dt.timedelta)
    if timely and name in TIME_FIELDS and hasattr(value, name):
        return getattr(value, name)
    readable(value)
    what = "None" if value is None else f"a {type_name(value)}"
    raise Missing(f"{owner} is {what}, which has no field '{name}'")


def item(value: Any, index: Any, owner: str) -> Any:
    if isinstance(value, dict):
        return value[index] if index in value else field(value, str(index), owner)
    if not isinstance(value, _SEQUENCES):
        raise Missing(f"{owner} is {show(value, 40)}, which has no items")
    try:
        return readable(value)[index]
    except IndexError:
        raise Missing(f"{owner} has {len(value)} items, so it has no item {index}") from None


def items(value: Any, scope: Scope) -> Iterable[Any]:
    if not isinstance(value, str | list | dict):
        raise EvaluationError(f"{show(value, 40)} is not a list, so it has no items to go through")
    scope.spend(len(readable(value)))
    return value


def exact(number: Any) -> Any:
    """Give a float as the `Decimal` that its author wrote; leave anything else as it is."""
    if isinstance(number, Written):
        return number.exact
    return Decimal(repr(number)) if isinstance(number, float) else number


def alike(values: list[Any]) -> list[Any]:
    """Make the floats among `values` exact, if a `Decimal` is among them."""
    return [exact(v) for v in values] if any(type(v) is Decimal for v in values) else values


def arithmetic(apply: Callable[[Any, Any], Any], left: Any, right: Any, scope: Scope) -> Any:
    _bound_result(apply, left, right, scope)
    if type(left) is Decimal or type(right) is Decimal:
        return apply(exact(left), exact(right))
    result = apply(left, right)
    if isinstance(result, complex):
        raise EvaluationError("the result is not a real number")
    if type(result) is float and {type(left), type(right)} <= {int, Written}:
        try:  # Keep `1 - 0.07` exact, in case it is about to meet a Decimal.
            if apply not in (operator.floordiv, operator.mod):
                return Written(result, apply(Decimal(exact(left)), Decimal(exact(right))))
        except ArithmeticError:
            pass
    return result


def _bound_result(apply: Callable[[Any, Any], Any], left: Any, right: Any, scope: Scope) -> None:
    """Refuse a result that would be too large, before it is built."""
    if isinstance(left, _SEQUENCES) or isinstance(right, _SEQUENCES):
        if apply is operator.mod:
            raise EvaluationError("'%' does not format text; use an f-string")
        sequence, other = (left, right) if isinstance(left, _SEQUENCES) else (right, left)
        if apply is operator.mul and isinstance(other, int):
            readable(sequence)
            scope.spend(len(sequence) * max(other, 0))
        elif isinstance(other, _SEQUENCES):
            scope.spend((len(sequence) + len(other)) // (1 if type(other) is list else 32))
    elif isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length() + right.bit_length()
        if apply is operator.pow and abs(left) > 1:
            bits = (left.bit_length() - 1) * right
        if bits > MAX_INT_BITS:
            raise EvaluationError("the result would have more than 4,000 digits")
        scope.spend(max(bits, 0) // 64)


def compare(apply: Callable[[Any, Any], Any], left: Any, right: Any, scope: Scope) -> bool:
    if left is not None and right is not None:
        readable(left)
        readable(right)
    if type(left) is Decimal or type(right) is Decimal:
        left, right = exact(left), exact(right)
    elif isinstance(left, list | dict | str):
        scope.weigh(left)
    return bool(apply(left, right))


def contains(member: Any, group: Any, scope: Scope) -> bool:
    readable(member)
    readable(group)
    if isinstance(group, list):
        scope.spend(len(group) // 8)
        if isinstance(member, str):
            return member in group
        return any(compare(operator.eq, member, other, scope) for other in group)
    if isinstance(group, dict):  # As `item` finds a key, which became text on its way in.
        return member in group or str(member) in group
    if isinstance(group, str):
        scope.weigh(group)
    return member in group


def as_text(value: Any, scope: Scope, spec: str = "") -> str:
    if any(len(digits) > 3 for digits in re.findall(r"\d+", spec)):
        raise EvaluationError(f"the format '{spec}' is too wide")
    if spec and type(value) is Decimal:
        scope.spend(abs(value.adjusted()))
    scope.weigh(value)
    text = format(readable(value), spec) if spec else value if type(value) is str else show(value)
    scope.weigh(text)
    return text
