"""Form fields made from a JSON Schema, and what was typed in them read back as values."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from rolegraph._base.codec import plain
from rolegraph._base.secrets import markers
from rolegraph._server.bodies import parsed
from rolegraph.errors import Malformed

_LINE = 80


@dataclass(frozen=True)
class Field:
    name: str
    kind: str  # text, prose, date, number, choice or json.
    help: str
    is_required: bool
    takes_none: bool
    choices: dict[str, Any]  # By their text.
    text: str = ""
    is_fixed: bool = False

    @property
    def key(self) -> str:
        return f"field.{self.name}"

    def read(self, text: str) -> Any:
        if self.kind == "choice":
            return self.choices.get(text, text)
        if self.kind == "json":
            try:
                return parsed(text)
            except Malformed as error:
                raise Malformed(f"{self.name}: {error} Text needs double quotes.") from None
        if self.kind == "number":
            with contextlib.suppress(Malformed):  # The type's own check words what is wrong.
                return getattr(number := parsed(text), "exact", number)
        return text


def _as_text(value: Any, kind: str) -> str:
    if isinstance(value, bool) and kind == "choice":
        return "yes" if value else "no"
    value = plain(value)
    return (
        value
        if isinstance(value, str) and kind != "json"
        else json.dumps(value, ensure_ascii=False)
    )


def _field(name: str, schema: Any, root: Mapping[str, Any], is_required: bool) -> Field:
    schema = schema if isinstance(schema, dict) else {}
    options = [_resolved(it, root) for it in schema.get("anyOf", [schema])]
    types = {str(t) for it in options for t in _listed(it.get("type"))}
    values = [v for it in options for v in it.get("enum", [it["const"]] if "const" in it else [])]
    values = [True, False] if types - {"null"} == {"boolean"} else values
    plain_types, formats = types - {"null"}, {it.get("format") for it in options}
    kind = "json"
    if values:
        kind = "choice"
    elif plain_types == {"string"} or plain_types == {"string", "array"}:
        kind = "date" if "date" in formats else "text"
    elif plain_types and plain_types <= {"integer", "number", "string"}:  # A Decimal has two.
        kind = "number"
    choices = {_as_text(value, "choice"): value for value in values}
    return Field(name, kind, schema.get("description", ""), is_required, "null" in types, choices)


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _resolved(schema: Any, root: Mapping[str, Any]) -> dict[str, Any]:
    name = str(schema.get("$ref", "")).rpartition("/")[2] if isinstance(schema, dict) else ""
    found = root.get("$defs", {}).get(name, schema)
    return found if isinstance(found, dict) else {}


def fields_of(
    schema: Mapping[str, Any], values: Mapping[str, Any], fixed: Collection[str] = ()
) -> list[Field]:
    fields, properties = [], schema.get("properties", {})
    for name in dict.fromkeys([*properties, *values]):
        it = _field(name, properties.get(name), schema, name in schema.get("required", ()))
        if (value := values.get(name)) is not None:
            text, is_secret = _as_text(value, it.kind), bool(markers(value))
            kind = "prose" if it.kind == "text" and ("\n" in text or len(text) > _LINE) else it.kind
            it = replace(it, kind=kind, text="(secret)" if is_secret else text, is_fixed=is_secret)
        fields.append(replace(it, is_fixed=True) if name in fixed else it)
    return fields


def filled(fields: list[Field], form: Mapping[str, str]) -> list[Field]:
    """Give the fields as they were sent, so that a refusal loses nothing that was typed."""
    return [it if it.is_fixed else replace(it, text=form.get(it.key, it.text)) for it in fields]


def values_of(
    fields: list[Field], form: Mapping[str, str], old: Mapping[str, Any]
) -> dict[str, Any]:
    """A field that is as it was shown keeps its very value, whatever its text would read as."""
    values = dict(old)
    for it in fields:
        text = form.get(it.key, it.text)
        if it.is_fixed or text == it.text.replace("\r\n", "\n"):
            continue
        if text or (it.kind in ("text", "prose") and it.name in old and not it.takes_none):
            values[it.name] = it.read(text)
        elif it.takes_none:
            values[it.name] = None
        else:
            values.pop(it.name, None)
    return values
