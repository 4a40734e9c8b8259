"""The values that a condition read, kept so that a person can see why it came out as it did."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rolegraph._base.codec import show
from rolegraph._base.expressions import Expression

_MAX_SHOWN = 200


def readings(expression: Expression, values: Mapping[str, Any]) -> dict[str, Any]:
    """Give each name or field that is set, with its value. A long value is cut, as text."""
    found = {}
    for path in expression.paths:
        added = ".".join(path[:2])
        value: Any = values[added] if len(path) > 1 and added in values else values
        depth = 0 if value is values else 2
        while depth < len(path) and isinstance(value, Mapping) and path[depth] in value:
            value, depth = value[path[depth]], depth + 1
        if depth == len(path) or (depth and not isinstance(value, Mapping)):
            text = show(value, _MAX_SHOWN)
            found[".".join(path[:depth])] = value if len(text) < _MAX_SHOWN else text
    return found


def worded(found: Mapping[str, Any]) -> str:
    pairs = ", ".join(f"{name} = {show(value)}" for name, value in found.items())
    return f" ({pairs})" if pairs else ""
