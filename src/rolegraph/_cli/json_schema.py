"""Graph, plan and scenario files as JSON Schemas, for editors. `check` knows much that they cannot.

Each is read from the models' annotations. Pydantic's own schema would describe the values once they
are parsed, and so would lack the short forms that a file may write.
"""

from __future__ import annotations

from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import WithJsonSchema

from rolegraph._base.expressions import Expression
from rolegraph._graph.spec import GraphSpec, PlanFile, Steps
from rolegraph._graph.spec.approvals import Approve, Terms
from rolegraph._graph.spec.base import Model, listed, one_or_more
from rolegraph._scenarios.spec import ScenarioFile, Signals

Schema = dict[str, Any]

FILES: dict[str, type[Model]] = {"graph": GraphSpec, "plan": PlanFile, "scenario": ScenarioFile}

_TEXT = {"type": "string"}
_MERGED = ("nodes", "input", "output")
_PLAIN = {bool: {"type": "boolean"}, Decimal: {"type": "number"}, Expression: {}, Any: {}}


def file_schema(kind: str) -> Schema:
    """Give the schema of one of the kinds in `FILES`."""
    defs: Schema = {}
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A Rolegraph {kind}",
    }
    whole = _object(FILES[kind], defs)
    whole = _extensible(whole) if kind == "graph" else whole
    return head | whole | {"patternProperties": {"^x-": {}}, "$defs": defs}


def _extensible(graph: Schema) -> Schema:
    """A file that extends another may give only a part of a node, an input or an output."""
    keys = graph["properties"]
    strict = {"required": graph["required"], "properties": {key: keys[key] for key in _MERGED}}
    loose = {key: {"type": "object", "description": keys[key]["description"]} for key in _MERGED}
    loose["output"]["type"] = ["object", "string"]
    partial = {"properties": keys | loose, "required": []}
    return graph | partial | {"if": {"required": ["extends"]}, "else": strict}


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
        elif parts[:2] == get_args(Steps):  # They may be one block of statements.
            schema = {"anyOf": [_TEXT, schema]}
        elif parts[:2] == get_args(Signals):  # They may be a mapping of names to data.
            schema = {"anyOf": [schema, {"type": "object"}]}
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
