"""Tell that a thing is too large to store, in less time than a copy of it would take."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from rolegraph._base.arrays import item_count
from rolegraph._base.codec import encode
from rolegraph._base.values import MAX_DEPTH, Unstorable

MAX_RESULT = 64 * 2**20
TOO_LARGE = f"it is larger than {MAX_RESULT // 2**20} MiB"

_SMALL = frozenset({int, float, bool, type(None)})


def _too_large(most: int) -> Unstorable:
    return Unstorable(f"it is larger than {most // 2**20} MiB")


def require_storable_size(thing: Any, most: int | None = None) -> None:
    most = most or MAX_RESULT
    if type(thing) not in _SMALL and _least_size(thing, {}, 0) > most:
        raise _too_large(most)


def admit_sized(thing: Any, admit: Callable[[Any], Any], most: int | None = None) -> Any:
    """Give `admit(thing)`, or raise `Unstorable` if that is too large as it is stored."""
    require_storable_size(thing, most := most or MAX_RESULT)
    value = admit(thing)
    if type(value) in (dict, list, str, bytes) and len(encode(value)) > most:
        raise _too_large(most)
    return value


def objects_in(thing: Any) -> Iterator[Any]:
    """Yield a thing and all that it holds, each once, but for text and Python's own numbers."""
    seen, waiting = {}, [thing]
    while waiting:
        if id(thing := waiting.pop()) not in seen:
            seen[id(thing)] = thing
            yield thing
            waiting += [p for p in _parts(thing) if type(p) is not str and type(p) not in _SMALL]


def _least_size(thing: Any, known: dict[int, tuple[int, Any]], depth: int) -> int:
    """A part that stands in many places counts each time, and is walked once."""
    if isinstance(thing, str | bytes | bytearray | memoryview):
        return len(thing) + 2
    if isinstance(thing, range) and thing[MAX_RESULT // 2 :]:
        raise Unstorable(TOO_LARGE)
    if id(thing) in known or depth > MAX_DEPTH:
        return known.get(id(thing), (0,))[0]
    known[id(thing)] = 0, thing  # It is held, so that its id is not used again.
    size = 2 if type(thing) in (dict, list) else 2 + 2 * item_count(thing)
    for part in _parts(thing):
        kind = type(part)
        if kind is str:
            size += len(part) + 3
        else:
            size += 2 if kind in _SMALL else _least_size(part, known, depth + 1)
        if size > MAX_RESULT:
            break
    known[id(thing)] = size, thing
    return size


def _parts(thing: Any) -> Collection[Any]:
    if type(thing) is list:
        return thing
    if isinstance(thing, Mapping):
        return [*thing, *thing.values()]
    if isinstance(thing, list | tuple | set | frozenset | deque):
        return thing
    kind = type(thing)
    names = getattr(kind, "__dataclass_fields__", None) or getattr(kind, "__pydantic_fields__", ())
    extra = getattr(thing, "__pydantic_extra__", None) if names else None
    return [extra, *(getattr(thing, name, None) for name in names)]
