"""The functions that expressions may call. Each takes the scope first, to pay for its work."""

from __future__ import annotations

import datetime as dt
import math
import operator
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

from rolegraph._base.diagnostics import Fault
from rolegraph._base.durations import seconds_of
from rolegraph._base.expressions import operations as do
from rolegraph._base.expressions.operations import EvaluationError, Scope


def _extreme(pick: Callable[..., Any]) -> Callable[..., Any]:
    def choose(scope: Scope, *values: Any, key: str | None = None, **default: Any) -> Any:
        among = do.alike(list(do.items(values[0], scope) if len(values) == 1 else values))
        scope.weigh(among)
        return pick(among, key=_by(key), **default)

    return choose


def _by(key: str | int | None) -> Callable[[Any], Any]:
    if key is None:
        return lambda value: value
    if isinstance(key, int):
        return operator.itemgetter(key)
    return lambda value: do.field(value, key, "an item")


def _sorted(scope: Scope, values: Any, *, key: str | None = None, reverse: bool = False) -> Any:
    scope.weigh(values)
    return sorted(do.items(values, scope), key=_by(key), reverse=reverse)


def _sum(scope: Scope, values: Any, start: Any = 0) -> Any:
    for value in do.alike(list(do.items(values, scope))):
        start = do.arithmetic(operator.add, start, value, scope)
    return start


def _range(scope: Scope, *bounds: int) -> list[int]:
    numbers = range(*bounds)
    scope.spend(len(numbers))
    return list(numbers)


def _sized(number: Any) -> Any:
    if isinstance(number, Decimal) and number.adjusted() > 4000:
        raise EvaluationError("the result would have more than 4,000 digits")
    return number


def _round(_: Scope, number: Any, ndigits: int | None = None) -> Any:
    if ndigits is not None and abs(ndigits) > 1000:
        raise EvaluationError("round() takes at most 1,000 digits")
    return round(_sized(number), ndigits)


def _decimal(_: Scope, number: Any) -> Decimal:
    try:
        return Decimal(do.exact(number))
    except InvalidOperation:
        raise EvaluationError(f"{number!r} is not a number") from None


def _date(_: Scope, when: Any) -> dt.date:
    moment = dt.datetime.fromisoformat(str(when) if isinstance(when, dt.date) else when)
    return moment.date()


def _duration(_: Scope, length: Any) -> dt.timedelta:
    try:
        return dt.timedelta(seconds=seconds_of(length))
    except Fault as fault:
        raise EvaluationError(str(fault)) from None


def _join(scope: Scope, values: Any, separator: str = "") -> str:
    parts = [do.as_text(value, scope) for value in do.items(values, scope)]
    scope.spend(len(parts) * len(separator) // 32)
    return str.join(separator, parts)


def _rows(scope: Scope, *columns: Any) -> list[list[Any]]:
    return [list(row) for row in zip(*(do.items(c, scope) for c in columns), strict=False)]


def _on_text(method: Callable[..., Any]) -> Callable[..., Any]:
    def apply(scope: Scope, text: Any, *rest: Any) -> Any:
        if not isinstance(text, str):
            raise EvaluationError(f"{method.__name__}() takes text")
        scope.weigh(text)
        result = method(do.readable(text), *rest)
        scope.weigh(result)
        return result

    return apply


def _on_mapping(view: Callable[[Any], Any]) -> Callable[..., Any]:
    def apply(scope: Scope, mapping: Any) -> list[Any]:
        scope.spend(len(mapping))
        return [list(part) if type(part) is tuple else part for part in view(mapping)]

    return apply


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": lambda _, number: abs(number),
    "all": lambda scope, values: all(do.items(values, scope)),
    "any": lambda scope, values: any(do.items(values, scope)),
    "bool": lambda _, value: bool(value),
    "ceil": lambda _, number: math.ceil(_sized(number)),
    "date": _date,
    "Decimal": _decimal,
    "duration": _duration,
    "endswith": _on_text(str.endswith),
    "enumerate": lambda scope, values: _rows(scope, _range(scope, len(values)), values),
    "float": lambda _, value: float(value),
    "floor": lambda _, number: math.floor(_sized(number)),
    "int": lambda _, value: int(_sized(value)),
    "items": _on_mapping(dict.items),
    "join": _join,
    "keys": _on_mapping(dict.keys),
    "len": lambda _, value: len(do.readable(value)),
    "list": lambda scope, values: list(do.items(values, scope)),
    "lower": _on_text(str.lower),
    "max": _extreme(max),
    "min": _extreme(min),
    "range": _range,
    "reversed": lambda scope, values: list(do.items(values, scope))[::-1],
    "round": _round,
    "sorted": _sorted,
    "split": _on_text(str.split),
    "startswith": _on_text(str.startswith),
    "str": lambda scope, value: do.as_text(value, scope),
    "strip": _on_text(str.strip),
    "sum": _sum,
    "upper": _on_text(str.upper),
    "values": _on_mapping(dict.values),
    "zip": _rows,
}
