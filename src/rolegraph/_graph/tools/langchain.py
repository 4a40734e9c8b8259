"""LangChain tools as functions. It is imported only when a graph has one."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, Tool, ToolException
from langchain_core.tools.base import get_all_basemodel_annotations
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.runtime import Runtime
from langgraph.types import Command
from pydantic import BaseModel

from rolegraph._base.concurrency import in_thread
from rolegraph._base.diagnostics import Fault
from rolegraph._graph.tools.declaration import MARK
from rolegraph._graph.tools.function import resolve
from rolegraph._graph.tools.langchain_arguments import (
    OVERWRITTEN,
    aliases_of,
    by_name,
    keeping,
    shown_fields,
    validated,
)
from rolegraph._graph.tools.mcp import effect_of_hints, parsed
from rolegraph._graph.tools.mcp_failures import Unproven
from rolegraph.errors import ToolFailure

_ENGINE = {"_runtime": Runtime, "_config": RunnableConfig, "_call_id": str}


def as_function(given: BaseTool) -> Callable[..., Any]:
    """Give a declared function with the tool's arguments. Its policy is `metadata["rolegraph"]`."""
    if "rolegraph_agent" in (given.metadata or {}):
        message = f"{given.name} is an agent, whose pauses and escalations would pass for results."
        raise Fault("import", message, "List its file under `tools`, as `graph: FILE`.")
    # Errors must be raised, not worded for a model; and a result must not be turned into text.
    plain = {"handle_tool_error": False, "handle_validation_error": False}
    tool = given.model_copy(update=plain)
    schema = given.tool_call_schema
    if isinstance(given, Tool) and given.args_schema is None:  # It takes one text.
        schema = {"properties": given.args, "required": list(given.args)}
    model = schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None
    inner = getattr(tool, "coroutine", None) or getattr(tool, "func", None)
    whole = given.args_schema if model else None
    whole = whole if isinstance(whole, type) and issubclass(whole, BaseModel) else None
    fields = shown_fields(model, whole or model) if model else {}
    hidden = _hidden(tool, inner, fields) if model else {}
    if whole:
        named = by_name(whole)
        tool = tool.model_copy(update={"args_schema": named})
    wants_id = any(_marker(kind, InjectedToolCallId) for kind in hidden.values())
    has_artifact = tool.response_format == "content_and_artifact"
    failure = Unproven if "mcp" in (given.metadata or {}) else ToolFailure
    if not wants_id:
        tool = tool.model_copy(update={"response_format": "content"})

    async def call(
        _runtime: Runtime[Any], _config: RunnableConfig, _call_id: str, /, **args: Any
    ) -> Any:
        for name, kind in hidden.items():
            args[name] = _inject(name, kind, _runtime, _config, _call_id)
        id, ready = _call_id if wants_id else None, keeping(tool, args)
        tool_call = {"type": "tool_call", "id": id, "name": tool.name, "args": args}
        # Arguments that look like a call would be opened as one.
        request: Any = tool_call if wants_id or args.get("type") == "tool_call" else args
        try:
            if inner is not None and getattr(tool, "coroutine", None) is None:
                result = await in_thread(functools.partial(ready.invoke, request, _config))
            else:
                result = await ready.ainvoke(request, _config)
        except ToolException as error:
            raise failure("error", str(error)) from error
        return _value(result, has_artifact, failure)

    metadata = given.metadata or {}
    hints = metadata.get("mcp", {}).get("tool", {}).get("annotations", {})
    options = {
        "name": given.name,
        "description": given.description,
        "effect": effect_of_hints(hints),
    }
    options |= metadata.get("rolegraph", {})
    if model:
        kinds = inspect.Parameter
        engine = [kinds(n, kinds.POSITIONAL_ONLY, annotation=kind) for n, kind in _ENGINE.items()]
        own = [
            kinds(n, kinds.KEYWORD_ONLY, annotation=f.annotation, default=f)
            for n, f in fields.items()
        ]
        returns = inspect.signature(inner).return_annotation if inner and not has_artifact else Any
        signature = inspect.Signature([*engine, *own], return_annotation=resolve(returns, inner))
        setattr(call, "__signature__", signature)  # noqa: B010 (functions do not declare it)
    else:  # A JSON Schema, or a model of pydantic 1.
        options["parameters"] = schema if isinstance(schema, dict) else schema.schema()
    if whole:
        aliases = {a: n for a, n in aliases_of(whole).items() if n in fields and a not in fields}
        vars(call).update(argument_aliases=aliases, self_validated=fields.keys() - OVERWRITTEN)
        vars(call)["validated"] = functools.partial(validated, named, hidden.keys())
    setattr(call, MARK, {key: value for key, value in options.items() if value is not None})
    setattr(call, "reports_itself", True)  # noqa: B010 (as above)
    setattr(call, "source", given)  # noqa: B010 (as above)
    return call


def _hidden(tool: BaseTool, inner: Any, shown: Mapping[str, Any]) -> dict[str, Any]:
    """Give the arguments that are not for a plan to fill, with their annotations."""
    kinds = dict(get_all_basemodel_annotations(tool.get_input_schema()))
    for name, parameter in inspect.signature(inner).parameters.items() if inner else ():
        kind = resolve(parameter.annotation, inner)
        if (typing.get_origin(kind) or kind) is ToolRuntime:
            kinds[name] = kind
    hidden = {name: kind for name, kind in kinds.items() if name not in shown}
    if any(_marker(kind, InjectedState) for kind in hidden.values()):
        message = f"{tool.name} takes InjectedState, and a plan's steps have no such state."
        raise Fault("import", message, "Make what it needs an argument.")
    return hidden


def _marker(kind: Any, marker: type) -> bool:
    return any(part is marker or isinstance(part, marker) for part in typing.get_args(kind))


def _inject(name: str, kind: Any, runtime: Runtime[Any], config: RunnableConfig, id: str) -> Any:
    if _marker(kind, InjectedStore):
        return runtime.store
    if _marker(kind, InjectedToolCallId):
        return id
    if (typing.get_origin(kind) or kind) is ToolRuntime:
        return ToolRuntime({}, runtime.context, config, runtime.stream_writer, id, runtime.store)
    context = runtime.context
    for holder in (
        context if isinstance(context, Mapping) else getattr(context, "__dict__", {}),
        config.get("configurable", {}),
    ):
        if name in holder:
            return holder[name]
    message = f"the injected argument '{name}' is in neither context nor config"
    raise ToolFailure("error", message) from None


def _value(result: Any, has_artifact: bool, failure: type[ToolFailure]) -> Any:
    if any(isinstance(it, Command) for it in (result if type(result) is list else [result])):
        return result  # It is refused as any result is that cannot be stored.
    if isinstance(result, ToolMessage):
        if result.status == "error":
            raise failure("error", result.text, result.artifact)
        content = parsed(result.content)
        result = (content, result.artifact) if has_artifact else content
    return {"content": result[0], "artifact": result[1]} if has_artifact else result
