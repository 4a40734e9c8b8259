"""The graph file as a JSON Schema, for editors. `check` knows much that a schema cannot say.

It is read from the models' annotations. Pydantic's own schema would describe the values once they
are parsed, and so would lack the short forms that a file may write.
"""

from __future__ import annotations

from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import WithJsonSchema

from rolegraph._base.expressions import Expression
from rolegraph._graph.spec import GraphSpec, Steps
from rolegraph._graph.spec.approvals import Approve, Terms
from rolegraph._graph.spec.base import Model, listed, one_or_more

Schema = dict[str, Any]

_TEXT = {"type": "string"}
_MERGED = ("nodes", "input")
_PLAIN = {bool: {"type": "boolean"}, Decimal: {"type": "number"}, Expression: {}, Any: {}}


def graph_schema() -> Schema:
    defs: Schema = {}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A Rolegraph graph"}
    whole = _object(GraphSpec, defs)
    # A file that extends another may give only a part of a node, or of an input.
    keys, required = whole["properties"], whole["required"]
    strict = {"required": required, "properties": {key: keys[key] for key in _MERGED}}
    keys |= {
        key: {"type": "object", "description": keys[key].get("description", "")} for key in _MERGED
    }
    whole["required"] = []
    partial = {"if": {"required": ["extends"]}, "else": strict}
    return head | whole | partial | {"patternProperties": {"^x-": {}}, "$defs": defs}


def _object(model: type[Model], defs: Schema) -> Schema:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    keys = {key: _written(field.rebuild_annotation(), defs) for key, field in fields.items()}
    closed = {"type": "object", "properties": keys, "additionalProperties": False}
    required = [key for key, field in fields.items() if field.is_required()]
    return closed | ({"required": required} if required else {})


def _written(kind: Any, defs: Schema) -> Schema:
    """Say how a file writes a value of this type. The models that it names are added to `defs`."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        stated = [mark.json_schema or {} for mark in parts if isinstance(mark, WithJsonSchema)]
        schema = stated[-1] if stated else _written(parts[0], defs)
        if listed in parts or one_or_more in parts:
            schema = {"anyOf": [schema["items"], schema]}
        elif kind == Steps:  # They may be one block of statements.
            schema = {"anyOf": [_TEXT, schema]}
        about = [mark for mark in parts if isinstance(mark, str)]
        return schema | {"description": about[-1]} if about else schema
    if origin in (Union, UnionType):
        choices = [_written(part, defs) for part in parts if part is not NoneType]
        return {"anyOf": choices} if len(choices) > 1 else choices[0]
    if origin is Literal:
        return {"enum": list(parts)} if len(parts) > 1 else {"const": parts[0]}
    if origin is list:
        return {"type": "array", "items": _written(parts[0], defs)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _written(parts[1], defs)}
    if kind is Approve:
        return {"anyOf": [{"not": {"type": "object"}}, _written(Terms, defs)]}
    if issubclass(kind, Model):
        if kind.__name__ not in defs:
            defs[kind.__name__] = {}  # It may name itself.
            defs[kind.__name__] = _object(kind, defs)
        reference = {"$ref": f"#/$defs/{kind.__name__}"}
        return {"anyOf": [_TEXT, reference]} if kind.short_form else reference
    return _PLAIN.get(kind, _TEXT)  # Types, calls, loops and rates are all parsed from text.
