"""Read JSON Schemas: word one as a type, and follow it into fields and items."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rolegraph._graph.tools.alternatives import alternatives, is_open

_WORDS = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "null": "None",
    "array": "list",
    "object": "dict",
}
_DEEPEST = 4


@dataclass(frozen=True)
class Shape:
    """A part of a schema, with the whole to which its references point."""

    schema: Any = None
    root: Any = None

    @classmethod
    def of(cls, schema: Any) -> Shape:
        return cls(schema, schema)

    def _at(self, schema: Any) -> Shape:
        return Shape(schema, self.root)

    def options(self) -> list[dict[str, Any]]:
        """List the alternatives, with references followed. An empty one stands for anything."""
        # A named tuple is a list to pydantic, and a mapping here.
        return [{} if "prefixItems" in it else it for it in alternatives(self.schema, self.root)]

    def _only(self) -> dict[str, Any]:
        """Give the one alternative beside None, or the empty schema."""
        options = [option for option in self.options() if option.get("type") != "null"]
        return options[0] if len(options) == 1 else {}

    def kinds(self) -> set[str] | None:
        """Give the types that a value may have, other than None. None: any."""
        kinds = {option.get("type") for option in self.options()} - {"null"}
        return {_WORDS[k] for k in kinds if k} if kinds and kinds <= _WORDS.keys() else None

    def fields(self) -> dict[str, Shape] | None:
        """Give all the fields that a value has, or None where they are not known."""
        schema = self._only()
        if not schema.get("properties") or is_open(schema) or "allOf" in schema:
            return None
        return {name: self._at(part) for name, part in schema["properties"].items()}

    def items(self) -> Shape:
        return self._at(self._only().get("items"))

    @property
    def description(self) -> str:
        return str(self.schema.get("description", "")) if isinstance(self.schema, dict) else ""

    def worded(self, depth: int = 0) -> str:
        words = (self._at(option)._word(depth) for option in self.options())
        return " | ".join(dict.fromkeys(words))

    def _word(self, depth: int) -> str:
        schema = self.schema
        if "enum" in schema or "const" in schema:
            return " | ".join(map(repr, schema.get("enum") or [schema.get("const")]))
        if depth < _DEEPEST and (fields := schema.get("properties")) and not is_open(schema):
            typed = ((name, self._at(part).worded(depth + 1)) for name, part in fields.items())
            return "{" + ", ".join(n if t == "Any" else f"{n}: {t}" for n, t in typed) + "}"
        if depth < _DEEPEST and schema.get("items"):
            return f"list[{self.items().worded(depth + 1)}]"
        if schema.get("format") in ("date", "date-time", "time"):
            return str(schema["format"]).replace("-", "")
        return _WORDS.get(schema.get("type"), "Any")
