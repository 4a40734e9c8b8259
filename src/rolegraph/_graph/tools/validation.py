"""Hold values to a JSON Schema that another system wrote. No reference is ever fetched."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from rolegraph._graph.tools.patterns import matches


class Validator:
    def __init__(self, schema: Any) -> None:
        """Raises `ValueError` if it is a schema of no draft."""
        from referencing import Registry

        kind = _extended(_draft_of(schema))
        # A reference to a root that names its draft would bring back the library's own keywords.
        bare = {key: part for key, part in schema.items() if key != "$schema"}
        self._whole = kind(bare, registry=Registry())  # An empty registry fetches nothing.

    def errors(self, value: Any) -> list[Any]:
        """List a value's errors, up to where the schema cannot be followed. Its tool may know."""
        found = []
        # A reference may lead nowhere, round in a circle, or to what is no schema.
        with contextlib.suppress(Exception):
            for error in self._whole.iter_errors(value):
                found.append(error)
        return found


def _draft_of(schema: Any) -> Any:
    """Many schemas are of an older draft, and do not say so."""
    import jsonschema

    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise ValueError("it is not a mapping with text as its `$schema`")
    said = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    drafts: list[Any] = [said, jsonschema.Draft7Validator, jsonschema.Draft4Validator]
    reasons = []
    for kind in drafts:
        try:
            kind.check_schema(schema, format_checker=None)  # That knows only Python's patterns.
        except jsonschema.SchemaError as error:
            reasons.append(error.message)
        except RecursionError:
            reasons.append("it is nested too deeply")
        else:
            return kind
    raise ValueError(reasons[0])


@functools.cache
def _extended(kind: Any) -> Any:
    import jsonschema

    own = kind.VALIDATORS

    def pattern(validator: Any, given: str, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and not matches(given, value):
            yield jsonschema.ValidationError(f"{value!r} does not match {given!r}")

    def by_pattern(validator: Any, parts: Any, value: Any, schema: Any) -> Iterator[Any]:
        for key in value if isinstance(value, dict) else ():
            for given in parts:
                if matches(given, key):
                    yield from validator.descend(value[key], parts[given], key, given)

    def others(validator: Any, part: Any, value: Any, schema: Any) -> Any:
        named = dict(schema.get("properties", {}))
        for given in schema.get("patternProperties", ()) if isinstance(value, dict) else ():
            named |= {key: True for key in value if matches(given, key)}
        return own["additionalProperties"](validator, part, value, {"properties": named})

    def of_type(validator: Any, types: Any, value: Any, schema: Any) -> Any:
        is_allowed = value is None and schema.get("nullable") is True  # As OpenAPI has it.
        return () if is_allowed else own["type"](validator, types, value, schema)

    keywords = {
        "pattern": pattern,
        "patternProperties": by_pattern,
        "additionalProperties": others,
        "type": of_type,
    }
    extend: Any = jsonschema.validators.extend
    return extend(kind, keywords)
