"""Values as text: for storage, for identity, and for people and other programs.

Stored text is JSON in which `{"$decimal": "0.10"}` and its like stand for the types that JSON
lacks. This is part of the journal's format. Nothing is pickled.
"""

from __future__ import annotations

import base64
import contextlib
import datetime as dt
import hashlib
import json
import math
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any
from uuid import UUID

import orjson
from pydantic_core import to_jsonable_python

_PLAIN = frozenset({str, int, bool, type(None)})

_TAGS: dict[type, tuple[str, Callable[[Any], Any], Callable[[Any], Any]]] = {
    Decimal: ("$decimal", str, Decimal),
    float: ("$float", repr, float),
    UUID: ("$uuid", str, UUID),
    dt.date: ("$date", dt.date.isoformat, dt.date.fromisoformat),
    dt.time: ("$time", dt.time.isoformat, dt.time.fromisoformat),
    dt.datetime: ("$datetime", dt.datetime.isoformat, dt.datetime.fromisoformat),
    dt.timedelta: (
        "$duration",
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: dt.timedelta(*parts),
    ),
    bytes: ("$bytes", lambda raw: base64.b64encode(raw).decode(), base64.b64decode),
}
_READERS = {tag: read for tag, _, read in _TAGS.values()} | {"$dict": dict}

_NO_EXTRAS = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME
_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_sorted = json.JSONEncoder(separators=(",", ":"), check_circular=False, sort_keys=True).encode


def encode(value: Any) -> str:
    """Write a value, or one of the engine's dataclasses of values, as text to store."""
    if type(value) is dict:
        # orjson is five times as quick, but drops what JSON lacks. Reading it back shows if it did.
        try:
            raw = orjson.dumps(value, option=_NO_EXTRAS)
            if raw.isascii() and b'{"$' not in raw and orjson.loads(raw) == value:
                return raw.decode()
        except (TypeError, ValueError):
            pass
    return _with_tags(value)


def _with_tags(value: Any) -> str:
    tags = 0

    def tagged(part: Any) -> Any:
        nonlocal tags
        tags += type(part) in _TAGS
        return _tag(part, False) if type(part) in _TAGS else vars(part)

    # The quick way leaves the walk to json. It holds unless a float is not finite, or some
    # mapping of the user's could be taken for a tag.
    with contextlib.suppress(ValueError):
        text = json.dumps(value, separators=(",", ":"), allow_nan=False, default=tagged)
        if text.count('{"$') == tags:
            return text
    return _compact(_tag(value, False))


def decode(text: str) -> Any:
    """Read what `encode` wrote."""
    return json.loads(text, object_hook=_untag)


def digest(*parts: Any) -> str:
    """Name values by their meaning: the order of keys and the spelling of numbers do not count."""
    tagged = [part if type(part) in _PLAIN else _tag(part, True) for part in parts]
    try:
        raw = orjson.dumps(tagged, option=orjson.OPT_SORT_KEYS)
    except TypeError:
        raw = b"\x7f"
    if not raw.isascii() or 0x7F in raw:  # Only here do the two spell a value differently.
        raw = _sorted(tagged).encode()
    return hashlib.sha256(raw).hexdigest()[:32]


def _tag(value: Any, canonical: bool) -> Any:
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is dict:
        tagged = {k: v if type(v) in _PLAIN else _tag(v, canonical) for k, v in value.items()}
        if len(tagged) == 1 and next(iter(tagged)) in _READERS:
            return {"$dict": list(tagged.items())}  # A user's mapping that looks like a tag.
        return tagged
    if kind is list:
        return [v if type(v) in _PLAIN else _tag(v, canonical) for v in value]
    if canonical and kind in (float, Decimal):
        return _canonical_number(Decimal(str(value)))
    if kind is float and math.isfinite(value):
        return value
    if kind in _TAGS:
        tag, write, _ = _TAGS[kind]
        return {tag: write(value)}
    return _tag(vars(value), canonical)


def _canonical_number(number: Decimal) -> Any:
    if not number.is_finite() or abs(number.adjusted()) > 1000:
        return {"$decimal": str(number)}
    if number == number.to_integral_value():
        return int(number)
    return {"$decimal": format(number, "f").rstrip("0")}


def _untag(mapping: dict[str, Any]) -> Any:
    if len(mapping) == 1:
        [(key, inner)] = mapping.items()
        if key in _READERS:
            return _READERS[key](inner)
    return mapping


def plain(value: Any) -> Any:
    """Give a value in JSON's own types, for programs that do not know the tags."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else repr(value)
    return to_jsonable_python(value, bytes_mode="base64")


def show(value: Any, limit: int | None = None) -> str:
    """Write a value for a person to read, cut to `limit` characters."""
    if limit is None:
        return "".join(_shown(value))
    text = ""
    for piece in _shown(value):
        if len(text := text + piece) > limit:
            return text[: limit - 1] + "…"
    return text


def show_call(tool: str, args: dict[str, Any], limit: int | None = None) -> str:
    """Write a call as a plan would, with each argument cut to `limit` characters."""
    return f"{tool}({', '.join(f'{name}={show(value, limit)}' for name, value in args.items())})"


def _shown(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        is_list = isinstance(value, list)
        yield "[" if is_list else "{"
        for place, item in enumerate(value):
            yield ", " * bool(place) + ("" if is_list else f"{item!r}: ")
            yield from _shown(item if is_list else value[item])
        yield "]" if is_list else "}"
    else:
        yield repr(value) if isinstance(value, str | bytes) else str(value)
