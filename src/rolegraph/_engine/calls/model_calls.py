"""A question for a model as a call: kept, retried, journaled and replayed like a read."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from rolegraph._base.codec import digest, plain
from rolegraph._engine.context import Context
from rolegraph._engine.prompts.attachments import Content
from rolegraph._engine.prompts.data import opening_of, render
from rolegraph._engine.prompts.messages import assistant, conversation, user
from rolegraph._engine.prompts.quoting import Quotes
from rolegraph._engine.prompts.reasoning import visible, without_thinking
from rolegraph._engine.prompts.replies import read_fields
from rolegraph._engine.world import Prompt
from rolegraph._graph.tools.registry import Tool
from rolegraph._graph.tools.schemas import Shape
from rolegraph.errors import ToolFailure


@dataclass(frozen=True)
class ModelRequest:
    """A prompt, and how to read its reply. `read` raises `Misfit` to earn one corrective retry."""

    prompt: Prompt
    read: Callable[[dict[str, Any]], Any]

    @property
    def signature(self) -> str:
        prompt = self.prompt
        return digest(prompt.model, prompt.messages, prompt.tools, prompt.schema)

    def corrected(self, reply: Mapping[str, Any], fault: str) -> ModelRequest:
        said = assistant({"text": structured_text(reply) or "(nothing)", "tool_calls": []})
        messages = [*self.prompt.messages, said, user(f"{fault} Reply again, with the JSON alone.")]
        return replace(self, prompt=replace(self.prompt, messages=messages))


class Misfit(ToolFailure):
    """A reply lacks the fields that were asked for."""


def structured_text(reply: Mapping[str, Any]) -> str:
    """Give a structured reply as JSON text, whether it came as a tool call or as text."""
    if reply["tool_calls"] and not reply.get("broken"):
        return json.dumps(plain(reply["tool_calls"][0]["args"]), ensure_ascii=False)
    return without_thinking(reply["text"]).strip()


def fields_of(context: Context, shape: type[BaseModel], text: str) -> Any:
    try:
        return context.vault.admit(read_fields(shape, text))
    except ToolFailure as failure:
        raise Misfit(failure.kind, failure.message) from None


def wording(shape: type[BaseModel]) -> str:
    """Ask for the fields in words too, for models and servers that ignore a schema."""
    fields = Shape.of(shape.model_json_schema()).fields() or {}
    lines = (f"- {k}: {v.worded()}. {v.description}".rstrip(". ") for k, v in fields.items())
    return "one JSON object, with these fields:\n" + "\n".join(lines)


def _is_a_call(context: Context, answer: Any) -> bool:
    """A model that has planned with tools may try to go on so when it is asked for the answer."""
    has_planned = any(plan.history is not None for plan in context.frame.plans.values())
    if not (has_planned and isinstance(answer, str)):
        return False
    return Quotes(context.graph.tools, list).holds_attempt(answer, in_sentences=False)


def request_for(
    context: Context,
    alias: str,
    text: Content,
    history: list[Any],
    shape: type[BaseModel] | None,
    *,
    opening: str,
    is_answer: bool = False,
) -> ModelRequest:
    """Ask for plain text or, with a `shape`, for its fields."""

    def read(reply: dict[str, Any]) -> Any:
        if shape:
            value = fields_of(context, shape, structured_text(reply))
        elif not (value := without_thinking(reply["text"]).strip()):
            raise ToolFailure("invalid", "the model's reply is empty")
        if is_answer and _is_a_call(context, value.get("answer") if shape else value):
            why = "The answer is a tool call, and no tool can be called now. Use plain words."
            raise (Misfit if shape else ToolFailure)("invalid", why)
        return value

    messages = conversation(f"Reply with {wording(shape)}" if shape else "", text, history)
    schema = shape.model_json_schema() if shape else None
    models = context.graph.models
    messages, longest = context.vault.admit(messages), models.spec(alias).max_tokens
    prompt = Prompt(models, alias, messages, [], schema, longest, opening=opening)
    return ModelRequest(
        replace(prompt, answer=visible) if is_answer and not shape else prompt, read
    )


def request_of_tool(context: Context, tool: Tool, args: dict[str, Any]) -> ModelRequest:
    assert tool.prompt is not None
    models, spec = context.graph.models, tool.prompt
    alias = models.alias(spec.model)
    text = render(spec.prompt, args, args, models.spec(alias).data_limit)
    return request_for(context, alias, text, [], tool.reply, opening=opening_of(spec.prompt))
