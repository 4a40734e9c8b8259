"""Find the arguments that a JSON Schema names, however it is put together."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rolegraph._graph.tools.alternatives import is_open, required, sound, target

_LISTS = ("allOf", "anyOf", "oneOf")
_BRANCHES = ("if", "then", "else")
_DEPENDENT = ("dependentSchemas", "dependentRequired", "dependencies")
_OTHERS = ("additionalProperties", "unevaluatedProperties", "patternProperties")


class Outline:
    def __init__(self, schema: dict[str, Any]) -> None:
        self._given = schema
        layers = list(self._layers(schema, True, set()))
        always = [layer for layer, is_certain in layers if is_certain]
        every = [layer for layer, _ in layers]
        names = [name for layer in every for name in layer.get("properties", ())]
        names += [name for layer in every for name in required(layer)]
        self.required = {name for layer in always for name in required(layer)}
        self.properties = {
            name: _joined("allOf", always, name) or _joined("anyOf", every, name) for name in names
        }
        self.defaults = {
            name: part["default"]
            for layer in reversed(always)
            for name, part in layer.get("properties", {}).items()
            if isinstance(part, dict) and "default" in part
        }
        self.describes_others = any(
            isinstance(part := layer.get(key), dict) and part for layer in every for key in _OTHERS
        )
        # One that lists its arguments and is silent about others is taken to mean just those,
        # so that a misspelt name is caught.
        is_listed = any(key in layer for layer in every for key in ("properties", *_OTHERS))
        self.is_open = not is_listed or any(map(is_open, every))

    def _layers(
        self, schema: Any, is_certain: bool, seen: set[tuple[int, bool]]
    ) -> Iterator[tuple[dict[str, Any], bool]]:
        """Yield each schema that is about the arguments as a whole, and whether it always holds."""
        if not isinstance(schema, dict) or (id(schema), is_certain) in seen:
            return
        seen.add((id(schema), is_certain))
        yield (schema := sound(schema)), is_certain
        for key in ("$ref", "$dynamicRef"):
            if key in schema and (found := target(schema[key], self._given)) is None:
                yield {"additionalProperties": True}, False
            elif key in schema:
                yield from self._layers(found, is_certain, seen)
        for key in _LISTS:
            for part in schema.get(key, ()):
                yield from self._layers(part, is_certain and key == "allOf", seen)
        for key in _BRANCHES:
            yield from self._layers(schema.get(key), False, seen)
        for key in _DEPENDENT:
            for name, part in schema.get(key, {}).items():
                yield {"required": [name, *(part if isinstance(part, list) else ())]}, False
                yield from self._layers(part, False, seen)

    def flat(self, names: list[str]) -> dict[str, Any]:
        """Give one plain object with these arguments, as providers want. It may allow more."""
        dropped = ("$ref", "$dynamicRef", "not", *_LISTS, *_BRANCHES, *_DEPENDENT)
        flat = {key: part for key, part in self._given.items() if key not in dropped}
        flat["type"], flat["properties"] = "object", {n: self.properties[n] for n in names}
        flat["required"] = [name for name in names if name in self.required]
        if self.is_open and not is_open(flat):
            flat["additionalProperties"] = True
        whole: dict[str, Any] = _without_lost_references(flat, flat)
        return whole


def _joined(keyword: str, layers: list[dict[str, Any]], name: str) -> Any:
    parts: list[Any] = []
    for layer in layers:
        part = layer.get("properties", {}).get(name)
        if isinstance(part, dict) and part and part not in parts:
            parts.append(part)
    return {keyword: parts} if len(parts) > 1 else next(iter(parts), {})


def _without_lost_references(schema: Any, root: Any) -> Any:
    if isinstance(schema, list):
        return [_without_lost_references(part, root) for part in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _without_lost_references(part, root)
        for key, part in schema.items()
        if not (key == "$ref" and isinstance(part, str) and target(part, root) is None)
    }
