"""Offer tools to a model, with schemas that its provider takes and its client does not spoil.

What is offered may allow more than a tool does. A call is checked against the tool's own schema.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from rolegraph._runtime.providers.clients import packages_of
from rolegraph._runtime.providers.messages import encodable
from rolegraph._runtime.providers.names import Names

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = {*_COMBINATORS, "$ref", "not", "enum", "const"}
_INNER = {*_COMBINATORS, "items", "prefixItems", "additionalProperties", "not"}
_INNER_BY_NAME = {"properties", "patternProperties", "$defs", "definitions"}
_KEPT_BY_OLLAMA = {"type", "items", "description", "enum"}
_NULL = {"type": "null"}


def with_tools(model: Any, tools: list[dict[str, Any]], names: Names) -> Any:
    """Give the model with these tools bound. One of no provider's package gets them as they are."""
    if packages := packages_of(model):
        functions = [_fitted(tool["function"], names, packages) for tool in tools]
        tools = [{"type": "function", "function": function} for function in functions]
        arguments = (part for f in functions for part in f["parameters"]["properties"].values())
        if packages == {"google_genai"} and not all(map(_is_plain, arguments)):
            return model.bind(tools=[_for_gemini(functions)])
    try:
        return model.bind_tools(tools)
    except (NotImplementedError, AttributeError):
        raise TypeError("this model makes no tool calls; set `native: false`") from None


def _fitted(function: dict[str, Any], names: Names, packages: set[str]) -> Any:
    schema = _one_object(function["parameters"])
    schema["properties"] = {names.argument(k): v for k, v in schema["properties"].items()}
    if "required" in schema:
        schema["required"] = list(map(names.argument, schema["required"]))
    schema = _mended(schema, schema)
    if "ollama" in packages:
        schema["properties"] = {k: _for_ollama(v) for k, v in schema["properties"].items()}
    return encodable(function | {"name": names.tool(function["name"]), "parameters": schema})


def _one_object(schema: dict[str, Any]) -> dict[str, Any]:
    """Providers want the arguments listed at the top, so list those of every branch."""
    forms: dict[str, list[Any]] = {}
    for branch in _branches(schema, schema, set()):
        for name, part in branch.get("properties", {}).items():
            if part not in forms.setdefault(name, []):
                forms[name].append(part if isinstance(part, dict) else {})
    properties = {
        name: some[0] if len(some) == 1 else {"anyOf": some} for name, some in forms.items()
    }
    rest = {word: part for word, part in schema.items() if word not in _NOT_AT_THE_TOP}
    needs = (branch.get("required", ()) for branch in _branches(schema, schema, set(), ("allOf",)))
    if required := [name for names in needs for name in names]:
        rest["required"] = list(dict.fromkeys(required))
    return rest | {"type": "object", "properties": properties}


def _branches(
    schema: Any, root: Any, seen: set[int], words: tuple[str, ...] = _COMBINATORS
) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict) and id(schema) not in seen:
        seen.add(id(schema))
        yield schema
        for inner in (_target(schema, root), *(s for word in words for s in schema.get(word, ()))):
            yield from _branches(inner, root, seen, words)


def _target(schema: dict[str, Any], root: Any) -> Any:
    """Give what a schema's `$ref` points to in the same document, or None."""
    start, *path = str(schema.get("$ref")).split("/")
    found = root if start == "#" else None
    for key in path:
        found = {str(n): v for n, v in enumerate(found)} if isinstance(found, list) else found
        key = key.replace("~1", "/").replace("~0", "~")
        found = found.get(key) if isinstance(found, dict) else None
    return found


def _mended(schema: Any, root: Any) -> Any:
    """Providers refuse a reference that leads nowhere, and a list that does not name its items."""
    if isinstance(schema, list):
        return [_mended(part, root) for part in schema]
    if not isinstance(schema, dict):
        return schema
    mended = dict(schema)
    for word, part in schema.items():
        if word in _INNER:
            mended[word] = _mended(part, root)
        elif word in _INNER_BY_NAME and isinstance(part, dict):
            mended[word] = {name: _mended(inner, root) for name, inner in part.items()}
    if _target(schema, root) is None:
        mended.pop("$ref", None)
    if schema.get("type") == "array":
        mended.setdefault("items", {})
    return mended


def _is_plain(schema: Any) -> bool:
    """Whether it is a scalar or a list of them, perhaps optional."""
    if not isinstance(schema, dict) or schema.keys() & {"$ref", "prefixItems", "const"}:
        return False
    if "anyOf" in schema:
        return schema["anyOf"][1:] == [_NULL] and _is_plain(schema["anyOf"][0])
    if schema.get("type") == "array":
        return _is_plain(schema["items"])
    is_scalar = schema.get("type") in ("string", "integer", "number", "boolean")
    return is_scalar and all(isinstance(choice, str) for choice in schema.get("enum", ()))


def _for_gemini(functions: list[dict[str, Any]]) -> Any:
    """The API takes JSON Schema, but LangChain's client would turn it into a poorer form."""
    from google.genai.types import FunctionDeclaration, Tool

    declared = [
        FunctionDeclaration(
            name=f["name"], description=f["description"], parameters_json_schema=f["parameters"]
        )
        for f in functions
    ]
    return Tool(function_declarations=declared)


def _for_ollama(argument: dict[str, Any]) -> dict[str, Any]:
    """Its client drops most of what a schema says of an argument, so the description says it."""
    lost = {k: v for k, v in argument.items() if k not in _KEPT_BY_OLLAMA and k != "title"}
    if not lost:
        return argument
    about = f"{argument.get('description', '')} {json.dumps(lost, ensure_ascii=False)}"
    return argument | {"description": about.strip()}
