"""Follow a JSON Schema's references and combinators to the plain schemas that they come to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

_DEEPEST = 10
_MOST = 64  # Combinators multiply. One that would give more alternatives than this is passed over.
_COMBINED = ("$ref", "allOf", "anyOf", "oneOf", "if", "then", "else")
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems", "enum", "required")
_MAPPINGS = ("properties", "patternProperties", "dependentSchemas", "dependentRequired")
_FORMS = dict.fromkeys(_LISTS, list) | dict.fromkeys((*_MAPPINGS, "dependencies"), dict)


def sound(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop keywords of the wrong form. A reference may lead to a part that no draft has checked."""
    return {key: part for key, part in schema.items() if isinstance(part, _FORMS.get(key, object))}


def target(reference: Any, root: Any) -> Any:
    """Give the part of `root` that a reference names, or None. Nothing is fetched."""
    reference = str(reference)
    if reference == "#" or reference.startswith("#/"):
        for key in unquote(reference).split("/")[1:]:
            if isinstance(root, list):
                root = {str(index): item for index, item in enumerate(root)}
            key = key.replace("~1", "/").replace("~0", "~")
            root = root.get(key) if isinstance(root, dict) else None
        return root
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012, specification_with

    try:
        draft = specification_with(root.get("$schema", ""), DRAFT202012)
        return Registry().resolver_with_root(draft.create_resource(root)).lookup(reference).contents
    except Exception:  # It leads elsewhere, or through what is no schema.
        return None


def alternatives(schema: Any, root: Any, above: tuple[int, ...] = ()) -> list[dict[str, Any]]:
    """List plain schemas of which a value must fit one. An empty one stands for anything.

    They may allow more than `schema` does, never less. One made of several keeps the key `allOf`.
    """
    if not isinstance(schema, dict) or id(schema) in above or len(above) > _DEEPEST:
        return [{}]
    above, schema = (*above, id(schema)), sound(schema)
    found = [{key: part for key, part in schema.items() if key not in _COMBINED}]
    if types := found[0].pop("type", None):
        types = types if isinstance(types, list) else [types]
        found = [found[0] | {"type": str(kind)} for kind in types]
    if "allOf" in schema:
        found = [option | {"allOf": []} for option in found]
    for choice in _choices(schema, root):
        more = [it for part in choice for it in alternatives(part, root, above)]
        if len(found) == 1 or len(found) * len(more) <= _MOST:
            found = [both for a in found for b in more if (both := _both(a, b)) is not None]
    if schema.get("nullable") is True:  # As OpenAPI has it.
        found.append({"type": "null"})
    return found or [{}]


def _choices(schema: dict[str, Any], root: Any) -> Iterator[list[Any]]:
    """Yield lists of schemas. A value must fit one of each list."""
    if "$ref" in schema:
        yield [target(schema["$ref"], root)]
    yield from ([part] for part in schema.get("allOf", ()))
    yield from (schema[key] for key in ("anyOf", "oneOf") if schema.get(key))
    if "if" in schema:
        yield [{"allOf": [schema["if"], schema.get("then", {})]}, schema.get("else", {})]


def _both(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any] | None:
    both = second | first
    if len(types := {it["type"] for it in (first, second) if "type" in it}) > 1:
        if types != {"integer", "number"}:
            return None
        both["type"] = "integer"
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        shared = {key: {"allOf": [ours[key], theirs[key]]} for key in ours if key in theirs}
        both |= {"properties": ours | theirs | shared, "allOf": []}
    if "required" in both:
        both["required"] = [*required(first), *required(second)]
    return both


def required(schema: dict[str, Any]) -> list[str]:
    return [name for name in schema.get("required", ()) if isinstance(name, str)]


def is_open(schema: dict[str, Any]) -> bool:
    """Whether it says that an object may have keys beside its `properties`."""
    rest = schema.get("additionalProperties", schema.get("unevaluatedProperties", False))
    return rest is not False or bool(schema.get("patternProperties"))
