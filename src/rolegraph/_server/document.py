"""The OpenAPI document, in which each agent has paths of its own, with its graph's inputs."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from pydantic import TypeAdapter

from rolegraph._base.codec import plain
from rolegraph._base.values import to_value
from rolegraph._graph.graph import Graph
from rolegraph._hosts.threads import message_input
from rolegraph.errors import RunError
from rolegraph.run import RunInfo

_REFUSALS = {
    "400": "The request is not for this host, or the hook refused it",
    "401": "No token, or a revoked one",
    "403": "The request is for another group",
    "404": "No such run or agent, for this tenant",
    "409": "The run's state does not allow it",
    "413": "The body is too large",
    "422": "What was sent is wrong",
    "503": "The journal cannot be reached",
}
_ERROR = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
_LIMITS = {"number": ("minimum", "maximum"), "string": ("minLength", "maxLength")}
_LIMITS |= {"integer": _LIMITS["number"], "array": ("minItems", "maxItems")}


def input_schema(graph: Graph) -> dict[str, Any]:
    properties = {}
    for name, spec in graph.spec.input.items():
        schema = properties[name] = spec.type.adapter.json_schema()
        if spec.type.text == "messages":
            schema = properties[name] = {"type": ["string", "array"]}
        schema |= {"description": spec.description} if spec.description else {}
        if spec.default is not None and not spec.is_secret:
            schema["default"] = plain(to_value(spec.default))
        keys = _LIMITS.get(str(schema.get("type")), ())
        for key, limit in zip(keys, (spec.minimum, spec.maximum), strict=False):
            if limit is not None:
                schema[key] = int(limit) if limit == int(limit) else float(limit)
    required = [name for name, spec in graph.spec.input.items() if spec.required]
    closed = {"type": "object", "properties": properties, "additionalProperties": False}
    return closed | {"required": required}


def chat_input(graph: Graph) -> str | None:
    with contextlib.suppress(RunError):
        return message_input(graph)
    return None


def document_of(general: dict[str, Any], graphs: Mapping[str, Graph], root: str) -> dict[str, Any]:
    document = copy.deepcopy(general)
    paths, run = (
        document["paths"],
        TypeAdapter(RunInfo).json_schema(
            mode="serialization", ref_template="#/components/schemas/{model}"
        ),
    )
    document["components"] = {
        "schemas": run.pop("$defs") | {"Run": run, "Error": _ERROR},
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    for path, operation in ((key, it) for key in paths for it in paths[key].values()):
        operation["responses"] |= {c: _reply(words, "Error") for c, words in _REFUSALS.items()}
        if path.startswith(("/api/agents/", "/api/runs/")) and not path.endswith("/events"):
            operation["responses"][min(operation["responses"])] = _reply("The run", "Run")
    for path in [path for path in paths if path.startswith("/api/agents/")]:
        operation = paths.pop(path)["post"]
        for name, graph in graphs.items():
            if path.endswith("/runs") or chat_input(graph):
                own = _for_agent(operation, graph, is_chat=not path.endswith("/runs"))
                paths[path.replace("{name}", quote(name, safe=""))] = {"post": own}
    return document | {"security": [{"token": []}], "servers": [{"url": root or "/"}]}


def _reply(words: str, schema: str) -> dict[str, Any]:
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}
    return {"description": words, "content": content}


def _for_agent(operation: dict[str, Any], graph: Graph, *, is_chat: bool) -> dict[str, Any]:
    own, inputs = copy.deepcopy(operation), input_schema(graph)
    own["operationId"] = f"{'say_to' if is_chat else 'submit'}_{graph.name}"
    own["summary"] = graph.spec.description or own["summary"]
    own["parameters"] = [it for it in own["parameters"] if it["name"] != "name"]
    if is_chat:
        del inputs["properties"][said := chat_input(graph)]
        inputs["required"] = [name for name in inputs["required"] if name != said]
    body = own["requestBody"]["content"]["application/json"]["schema"]
    body["properties"]["input"] = inputs
    body["required"] = body.get("required", []) + ["input"] * bool(inputs["required"])
    return own
