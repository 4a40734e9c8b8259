"""Set a model up for one request: the length of its reply, its effort and its structured output."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rolegraph._graph.spec.models import REPLY_LIMITS, THINKING_LIMITS, ModelSpec, limits_in
from rolegraph._runtime.providers.clients import (
    WRAPPED,
    clients_of,
    fields_of,
    packages_of,
    profile_of,
    speaks_responses,
)
from rolegraph._runtime.providers.names import refuses_fields

_EFFORTS = (  # The user's own win.
    *("reasoning_effort", "reasoning", "reasoningConfig", "output_config"),
    *("thinking", "thinking_budget", "thinking_config"),
)
_BEDROCK_FIELDS = "additional_model_request_fields"
_NESTED = ("kwargs", "model_kwargs", "extra_body", "thinking", "thinking_config", _BEDROCK_FIELDS)
_LEAST_REPLY = 16  # Of OpenAI's Responses API.


@dataclass
class Settings:
    """Copies models with a limit and an effort, and notes what the limit came to."""

    spec: ModelSpec
    limit: int | None
    least: int = 1  # The provider refuses a lower limit than this.
    has_lower_limit: bool = False  # The model's own is lower, so it is the one that cuts off.

    def apply(self, model: Any) -> Any:
        fields = fields_of(model)
        changes = {name: self.apply(getattr(model, name)) for name in fields.keys() & WRAPPED}
        if "fallbacks" in fields:
            changes["fallbacks"] = [self.apply(other) for other in model.fallbacks]
        if self.limit:
            changes |= self._limits(model, self.limit)
        changes |= _effort(model, self.spec.effort)
        if "stream_usage" in fields and model.stream_usage is None:
            changes["stream_usage"] = True
        return model.model_copy(update=changes) if changes else model

    def _limits(self, model: Any, asked: int) -> dict[str, Any]:
        names = fields_of(model).keys() & {*REPLY_LIMITS, *THINKING_LIMITS, *_NESTED}
        own = {name: getattr(model, name) for name in names}
        ceilings = limits_in(own, REPLY_LIMITS)
        if not ceilings and not self.spec.max_tokens and names & REPLY_LIMITS:
            ceilings = [profile_of(model).get("max_output_tokens") or asked]
        limit = min([asked, *ceilings])
        self.has_lower_limit |= limit < asked
        if speaks_responses(model, []):
            self.least = max(self.least, _LEAST_REPLY)
        return self._lowered(own, limit) | dict.fromkeys(names & REPLY_LIMITS, limit)

    def _lowered(self, settings: Mapping[str, Any], limit: int) -> dict[str, Any]:
        """Thinking counts towards the limit, so where it would take all of that it gets half."""
        lowered = dict(settings)
        for name, value in settings.items():
            if isinstance(value, dict):
                lowered[name] = self._lowered(value, limit)
            elif type(value) is int and name in REPLY_LIMITS:
                lowered[name] = limit
            elif type(value) is int and name in THINKING_LIMITS and value >= limit:
                lowered[name] = min(value, max(limit // 2, THINKING_LIMITS[name]))
                self.least = max(self.least, lowered[name] + 1)
        return lowered


def _effort(model: Any, effort: str | None) -> dict[str, Any]:
    levels = profile_of(model).get("reasoning_effort_levels") or ()
    if "reasoning_effort" not in fields_of(model) or effort not in levels:
        return {}
    extra = getattr(model, _BEDROCK_FIELDS, None) or {}
    if any(getattr(model, own, None) is not None or own in extra for own in _EFFORTS):
        return {}
    if translate := getattr(model, "_reasoning_effort_fields", None):
        # Bedrock's client reads its effort only while it is being built.
        return {_BEDROCK_FIELDS: translate(effort) | extra}
    return {"reasoning_effort": effort}


def with_schema(model: Any, schema: dict[str, Any]) -> Any:
    """Give the model with its provider's structured output. None: the prompt alone must ask."""
    clients, how = clients_of(model), {}
    if refuses_fields(packages_of(model), schema):
        return None
    if not all(map(_can_be_made_to_call, clients)):
        if not all(map(_takes_a_strict_schema, clients)) or _is_open(schema):
            return None
        how = {"method": "json_schema"}
    with contextlib.suppress(NotImplementedError, AttributeError):
        return model.with_structured_output(schema, include_raw=True, **how)
    return None


def _can_be_made_to_call(client: Any) -> bool:
    """Anthropic's and Bedrock's clients force a tool call, which a model that thinks refuses."""
    if not packages_of(client) & {"anthropic", "aws"}:
        return True
    extra = getattr(client, _BEDROCK_FIELDS, None) or getattr(client, "model_kwargs", None) or {}
    thinking = getattr(client, "thinking", None) or extra.get("thinking") or {"type": "disabled"}
    choices = getattr(client, "supports_tool_choice_values", None)
    return (
        thinking.get("type") == "disabled"
        and not (hasattr(client, "thinking") and getattr(client, "reasoning_effort", None))
        and profile_of(client).get("tool_choice") is not False
        and (choices is None or not {"tool", "any"}.isdisjoint(choices))
    )


def _takes_a_strict_schema(client: Any) -> bool:
    packages = packages_of(client)
    if "anthropic" in packages:
        return bool(profile_of(client).get("structured_output"))
    return "aws" not in packages


def _is_open(schema: Any) -> bool:
    """Whether it allows any value or any keys somewhere, which a strict schema cannot say."""
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and not schema.get("properties"):
        return True
    parts = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    parts += [schema.get("items")] if schema.get("type") == "array" else []
    return not schema.keys() & {"type", "anyOf", "enum", "const"} or any(map(_is_open, parts))
