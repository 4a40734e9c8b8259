"""A frame as it stands now, to be stored later, while its run goes on.

Only the engine's own parts are copied, as their types describe them. A value, which has the type
`Any`, never changes, and nor does what is frozen. So the cost does not grow with a run's data.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

Copy = Callable[[Any], Any]


def snapshot(thing: Any) -> dict[str, Any]:
    """Give a dataclass's fields, with each changing dataclass in them as its own fields."""
    fields: dict[str, Any] = vars(thing).copy()
    for name, copy in _changing_fields(thing.__class__):
        if (part := fields[name]) is not None:
            fields[name] = copy(part)
    return fields


@cache
def _changing_fields(kind: type) -> list[tuple[str, Copy]]:
    return [(name, copy) for name, hint in get_type_hints(kind).items() if (copy := _copier(hint))]


def _copier(hint: Any) -> Copy | None:
    """None: there is nothing to copy."""
    kind, parts = get_origin(hint), get_args(hint)
    if kind in (Union, UnionType):
        copiers = [*filter(None, map(_copier, parts))]
        assert len(copiers) <= 1, hint
        return copiers[0] if copiers else None
    of = _copier(parts[-1]) if kind in (dict, list) else None
    if kind is dict:
        return (lambda items: {key: of(it) for key, it in items.items()}) if of else dict.copy
    if kind is list:
        return (lambda items: [*map(of, items)]) if of else list.copy
    is_changing = dataclasses.is_dataclass(hint) and not vars(hint)["__dataclass_params__"].frozen
    return snapshot if is_changing else None
