"""Models, and what a node or a tool that prompts one has in common."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, create_model

from rolegraph._base.expressions.operations import exact
from rolegraph._base.values import to_value
from rolegraph._graph.spec.base import (
    Backoff,
    Flag,
    Model,
    Positive,
    Retry,
    Template,
    Text,
    Timeout,
    from_one,
    not_negative,
    parsed_by,
)
from rolegraph._graph.spec.inputs import Type

Characters = Annotated[int, Field(strict=True, ge=100), from_one]
Money = Annotated[Decimal, BeforeValidator(exact), Field(ge=0), not_negative]
ModelName = Annotated[str, "An alias under `models`, or provider:name."]

# The loader puts the file's text in its place, before the models see it.
_FILE = {
    "type": "object",
    "properties": {"file": {"type": "string", "description": "A file that holds the text."}},
    "additionalProperties": False,
    "required": ["file"],
}
Prompt = Annotated[Template, WithJsonSchema({"anyOf": [{"type": ["string", "number"]}, _FILE]})]

DEFAULT_MAX_TOKENS = 4096  # Under a budget of tokens or cost, where the model sets no limit.
# What clients call the limit on a reply, and on its thinking. The latter have a least value.
REPLY_LIMITS = frozenset(
    {"max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict"}
)
THINKING_LIMITS = {"budget_tokens": 1024, "thinking_budget": 512}


def limits_in(settings: Mapping[str, Any], names: Collection[str]) -> list[int]:
    """List such limits among a client's settings, at any depth. Below 1, a number is no limit."""
    found = [n for name, n in settings.items() if name in names and type(n) is int and n > 0]
    inner = (part for part in settings.values() if isinstance(part, Mapping))
    return found + [limit for part in inner for limit in limits_in(part, names)]


_WRITE_PREMIUM = Decimal("1.25")  # Anthropic's, for a cache of five minutes.


class Price(Model):
    """For a million tokens."""

    input: Annotated[Money, "For a million tokens sent."]
    output: Annotated[Money, "For a million tokens written."]
    cached: Annotated[Money | None, "For a million tokens read from the provider's cache."] = None
    cache_write: Annotated[Money | None, "For a million tokens written to that cache."] = None

    def of(self, sent: int, written: int, from_cache: int = 0, to_cache: int = 0) -> Decimal:
        """The last two are among those that were `sent`."""
        cost = self.input * (sent - from_cache - to_cache) + self.output * written
        if from_cache or to_cache:
            cost += self._to_read * from_cache + self._to_write * to_cache
        return cost / 1_000_000

    def most(self, sent: int, written: int) -> Decimal:
        """Give the cost of a call, whatever its provider's cache does with the prompt."""
        dearest = max(self.input, self._to_read, self._to_write)
        return (dearest * sent + self.output * written) / 1_000_000

    @property
    def _to_read(self) -> Decimal:
        return self.input if self.cached is None else self.cached

    @property
    def _to_write(self) -> Decimal:
        if self.cache_write is not None:
            return self.cache_write
        return self.input if self.cached is None else self.input * _WRITE_PREMIUM


class ModelSpec(Model):
    """One model. The short form is its `name` alone; with no name, the caller supplies it."""

    short_form = "name"

    name: Annotated[str | None, "provider:name. Without it, the caller supplies the model."] = None
    price: Annotated[Price | None, "What it costs."] = None
    max_tokens: Annotated[Positive | None, "The longest reply."] = None
    data_limit: Annotated[Characters, "Characters of one value in a prompt."] = 8000
    timeout: Timeout | None = None
    retry: Retry | None = None
    backoff: Backoff = 1.0
    effort: Annotated[
        Literal["low", "medium", "high"] | None, "How hard it reasons, if it has that setting."
    ] = None
    optional: Annotated[
        Flag, "A run may start without it. A call of it then fails as no_model."
    ] = False
    cache: Annotated[Flag, "Ask the provider to cache the fixed part of each prompt."] = True
    options: Annotated[dict[str, Any], "Arguments for the provider's client."] = {}

    @property
    def asks_for_cache(self) -> bool:
        """Writing to a cache costs extra, which a price that knows no cache would not count."""
        return self.cache and (self.price is None or self.price.cached is not None)

    @property
    def longest_reply(self) -> int | None:
        """Give the limit that the file sets, or else room for the thinking that it asks for."""
        options = to_value(self.options)
        thinking = max(limits_in(options, THINKING_LIMITS), default=0)
        own = min(limits_in(options, REPLY_LIMITS), default=None)
        return self.max_tokens or own or (thinking + DEFAULT_MAX_TOKENS if thinking else None)


class Returned(Model):
    """One field of a structured reply. The short form is the `type` alone."""

    short_form = "type"

    type: Annotated[Type, parsed_by(Type.of), "Its type."]
    description: Annotated[Text, "What the model is to put in it."] = ""


Returns = Annotated[dict[str, Returned], "The fields of the reply, with their types."]


class PromptTool(Model):
    """A model call as a step. Its arguments are the names that its prompt reads."""

    name: Annotated[str, "The name to call it by."]
    prompt: Annotated[Prompt, "Text for a model. The names in braces are its arguments."]
    description: Annotated[Text, "What it does, for models."] = ""
    model: ModelName | None = None
    returns: Returns | None = None


def reply_model(fields: Mapping[str, Returned], base: Mapping[str, Any] = {}) -> type[BaseModel]:
    """Make the model of a structured reply. Aliases let a field have any name."""
    declared = dict(base)
    for name, spec in fields.items():
        default = None if spec.type.accepts(None) else ...
        declared[name] = spec.type.annotation, default, spec.description
    made: dict[str, Any] = {
        f"field_{place}": (kind, Field(default, alias=name, description=about or None))
        for place, (name, (kind, default, about)) in enumerate(declared.items())
    }
    return create_model(
        "Reply", __config__=ConfigDict(title="Reply", coerce_numbers_to_str=True), **made
    )
