"""Mend two slips that models make in arguments: data written as text, and null for "not given".

A schema says what was meant. Whatever it leaves in doubt stays as it is.
"""

from __future__ import annotations

import ast
import contextlib
import json
import math
import re
from decimal import Decimal
from functools import cached_property
from typing import Any

from rolegraph._base.values import MAX_DEPTH
from rolegraph._graph.tools.alternatives import alternatives, is_open, required
from rolegraph._graph.tools.patterns import matches

_TYPES = {
    type(None): ("null",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    Decimal: ("number",),
    str: ("string",),
    list: ("array",),
    dict: ("object",),
}
_LONGEST_LITERAL = 100_000


class Mender:
    """Mends values that are to fit one of `schemas`, whose references point into `root`."""

    def __init__(self, schemas: list[Any], root: Any, known: dict[Any, Mender] | None = None):
        self._schemas, self._root, self._known = schemas, root, {} if known is None else known

    @cached_property
    def _options(self) -> list[dict[str, Any]]:
        return [option for part in self._schemas for option in alternatives(part, self._root)]

    def _taking(self, value: Any) -> list[dict[str, Any]]:
        types = _TYPES.get(type(value), ())
        return [
            option
            for option in self._options
            if ("type" not in option or option["type"] in types) and value in _listed(option, value)
        ]

    def _within(self, schemas: list[Any]) -> Mender:
        key = tuple(map(id, schemas))  # The mender holds them, so no id is used again.
        if key not in self._known:
            self._known[key] = Mender(schemas, self._root, self._known)
        return self._known[key]

    def mend(self, value: Any, depth: int = 0) -> Any:
        """Give a mended copy. It equals `value` if there was nothing to mend."""
        if type(value) is str and not self._taking(value):
            value = self._opened(value)
        if type(value) not in (list, dict) or depth > MAX_DEPTH:
            return value
        options = self._taking(value)
        if not options or {} in options:
            return value
        if type(value) is list:
            return [
                self._within([_item(option, index) for option in options]).mend(item, depth + 1)
                if type(item) in (str, list, dict)
                else item
                for index, item in enumerate(value)
            ]
        options = [option for option in options if self._may_be(option, value)] or options
        mended = {}
        for key, item in value.items():
            inner = self._field(options, key)
            if item is not None:
                mended[key] = inner.mend(item, depth + 1)
            elif inner._taking(None) or not any(_is_optional(key, it) for it in options):
                mended[key] = None
        return mended

    def _opened(self, text: str) -> Any:
        value = read_data(text)
        if value is None:
            return text
        if self._taking(value):
            return value
        is_whole = type(value) in (float, Decimal) and value == int(value)
        return whole if is_whole and self._taking(whole := int(Decimal(str(value)))) else text

    def _field(self, options: list[dict[str, Any]], key: Any) -> Mender:
        return self._within([part for it in options for part in _parts(it, str(key))] or [True])

    def _may_be(self, option: dict[str, Any], value: dict[str, Any]) -> bool:
        """Whether the value has this alternative's required keys, and its tag if it has one."""
        for key in required(option):
            if key not in value or (
                value[key] is None and not self._field([option], key)._taking(None)
            ):
                return False
        for key in value.keys() & option.get("properties", {}).keys():
            inner = self._field([option], key)
            is_tag = all("const" in it or "enum" in it for it in inner._options)
            if is_tag and type(value[key]) is str and not inner._taking(inner.mend(value[key])):
                return False
        return True


def _is_optional(key: str, option: dict[str, Any]) -> bool:
    """An entry of a mapping is data, and has no default to stand in for it."""
    return key in option.get("properties", ()) and key not in required(option)


def _listed(option: dict[str, Any], otherwise: Any) -> Any:
    return [option["const"]] if "const" in option else option.get("enum", [otherwise])


def _item(option: dict[str, Any], index: int) -> Any:
    first, rest = option.get("prefixItems", ()), option.get("items")
    if isinstance(rest, list):  # As older drafts have it.
        first, rest = rest, option.get("additionalItems")
    return first[index] if index < len(first) else rest


def _parts(option: dict[str, Any], key: str) -> list[Any]:
    if key in option.get("properties", ()):
        return [option["properties"][key]]
    try:
        by_pattern = option.get("patternProperties", {})
        if found := [part for pattern, part in by_pattern.items() if matches(pattern, key)]:
            return found
    except re.error:
        return [True]
    if "properties" in option and not is_open(option):
        return []
    return [option.get("additionalProperties", option.get("unevaluatedProperties"))]


def read_data(text: str) -> Any:
    """Read JSON, or what Python prints for the same. None if it is neither, or says two things."""
    text = text.strip()
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(
            text, parse_float=_number, parse_constant=_number, object_pairs_hook=_mapping
        )
    if len(text) < _LONGEST_LITERAL and re.match(r"[\[{]|(True|False)$", text) and "\\" not in text:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = ast.literal_eval(text)
            is_as_printed = repr(value).replace(" ", "") == text.replace(" ", "")
            if is_as_printed and json.loads(json.dumps(value)) == value:
                return value
    return None


def _number(text: str) -> float | Decimal:
    if not math.isfinite(number := float(text)) or len(text.lower().partition("e")[2]) > 4:
        raise ValueError(text)
    return number if Decimal(repr(number)) == Decimal(text) else Decimal(text)


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return found
