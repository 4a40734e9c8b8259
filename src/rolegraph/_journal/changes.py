"""How a frame differs from the one before it, so that a large frame need not be stored whole.

A change is a verb, a path and perhaps a value. This is part of the journal's format. Parts that are
the very same object are not looked into, so the cost is that of what the run has touched.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass
from itertools import compress
from operator import is_, is_not
from typing import Any

Change = list[Any]


def between(old: Any, new: Any, path: Sequence[str] = ()) -> Iterator[Change]:
    kind = type(new)
    if kind is not type(old):
        yield ["set", [*path], new]
    elif kind is dict:
        yield from _of_mappings(old, new, path)
    elif kind is list and len(new) >= len(old) and all(map(is_, old, new)):
        yield from [["extend", [*path], new[len(old) :]]] if len(new) > len(old) else ()
    elif is_dataclass(new):
        yield from _of_mappings(vars(old), vars(new), path)
    elif kind not in (str, int) or old != new:  # Others may be equal, and yet be spelt otherwise.
        yield ["set", [*path], new]


def _of_mappings(old: dict[str, Any], new: dict[str, Any], path: Sequence[str]) -> Iterator[Change]:
    if list(old) == list(new):
        touched = list(compress(new, map(is_not, old.values(), new.values())))
    else:
        touched = [key for key, part in new.items() if old.get(key, part) is not part]
        yield from (["drop", [*path, key]] for key in old if key not in new)
        before, is_in_order = iter(old), True
        for key in new:  # From the first that is new or out of order, each goes to the end.
            if not (is_in_order := is_in_order and key in before):
                yield ["last", [*path, key]] if key in old else ["set", [*path, key], new[key]]
    for key in touched:
        yield from between(old[key], new[key], [*path, key])


def apply(data: dict[str, Any], changes: list[Change]) -> None:
    """Raises `LookupError` or `TypeError` if the changes are not those of `data`."""
    for verb, (*way, last), *value in changes:
        holder = data
        for key in way:
            holder = holder[key]
        if verb == "set":
            holder[last] = value[0]
        elif verb == "extend":
            holder[last] += value[0]
        elif verb == "last":
            holder[last] = holder.pop(last)
        else:
            del holder[last]
