"""Models, and what a node or a tool that prompts one has in common."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from rolegraph._base.expressions.operations import exact
from rolegraph._graph.spec.base import (
    Count,
    Flag,
    Model,
    Pause,
    Positive,
    Seconds,
    Template,
    Text,
    parsed_by,
)
from rolegraph._graph.spec.inputs import Type

Characters = Annotated[int, Field(strict=True, ge=100)]
Money = Annotated[Decimal, BeforeValidator(exact), Field(ge=0)]


class Price(Model):
    """For a million tokens."""

    input: Money
    output: Money

    def of(self, input_tokens: int, output_tokens: int) -> Decimal:
        return (self.input * input_tokens + self.output * output_tokens) / 1_000_000


class ModelSpec(Model):
    """One model. The short form is its `name` alone; with no name, the caller supplies it."""

    short_form = "name"

    name: str | None = None
    price: Price | None = None
    max_tokens: Positive | None = None
    data_limit: Characters = 8000
    timeout: Seconds | None = None
    retry: Count | None = None
    backoff: Pause = 1.0
    effort: Literal["low", "medium", "high"] | None = None
    optional: Flag = False
    options: dict[str, Any] = {}


class Returned(Model):
    """One field of a structured reply. The short form is the `type` alone."""

    short_form = "type"

    type: Annotated[Type, parsed_by(Type.of)]
    description: Text = ""


class PromptTool(Model):
    """A model call as a step. Its arguments are the names that its prompt reads."""

    name: str
    prompt: Template
    description: Text = ""
    model: str | None = None
    returns: dict[str, Returned] | None = None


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
