"""The five roles, as a graph file writes them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.spec.base import (
    Expr,
    Key,
    Model,
    Name,
    Names,
    Positive,
    Seconds,
    Text,
    listed,
)
from rolegraph._graph.spec.models import Characters, ModelName, Prompt, Returns
from rolegraph._graph.spec.statements import split_statements
from rolegraph._graph.spec.steps import Step

MAX_STEPS = 200_000

OTHERS = "..."  # Among tools: all that the file does not name.

_WITH_PROMPT = ("model", "messages", "returns", "native", "reuse", "data_limit")


def _block(data: Any) -> Any:
    if isinstance(data, str) and re.fullmatch(r"[\w./:-]+\.(ya?ml|json)", data):
        raise Fault("not-a-call", f"`{data}` is not a step.", "Name a file of steps as `plan`.")
    steps = split_statements(data) if isinstance(data, str) else data
    if isinstance(steps, dict) and len(steps) > MAX_STEPS:
        raise Fault("limit", f"the plan has more than {MAX_STEPS:,} steps.", "Use `for_each`.")
    return steps


Steps = Annotated[dict[Name, Step], BeforeValidator(_block)]


class _Node(Model):
    description: Annotated[Text, "A note for readers."] = ""


class Thinker(_Node):
    """A node whose work is written in the file, or done by a function or by a model."""

    forms: ClassVar[tuple[str, ...]]

    role: str
    uses: Annotated[str | None, "A function, as file.py:name or package.module:name."] = None
    bindings: Annotated[dict[Key, Expr], "Further names for this node, as expressions."] = Field(
        {}, alias="with"
    )
    timeout: Annotated[Seconds | None, "Seconds for its function or model."] = None
    prompt: Annotated[Prompt | None, "Text for a model, with {expression} in it."] = None
    model: ModelName | None = None
    messages: Annotated[Expr | None, "An expression for the conversation so far."] = None
    returns: Returns | None = None
    data_limit: Annotated[Characters | None, "Characters of one value in its prompt."] = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = [form for form in self.forms if getattr(self, form) is not None]
        choices = ", ".join(f"`{form}`" for form in self.forms)
        if not given and not getattr(self, "expect", None):
            message = f"this {self.role} has nothing to do."
            raise Fault("missing-key", message, f"Give it one of {choices}.")
        if len(given) > 1:
            message = f"this {self.role} has both `{given[0]}` and `{given[1]}`."
            raise Fault("conflicting-keys", message, f"Keep one of {choices}.")
        for key in _WITH_PROMPT:
            if key in self.model_fields_set and self.prompt is None:
                message = f"`{key}` means nothing without a `prompt`."
                raise Fault("conflicting-keys", message, "Remove it.")
        return self


class Planner(Thinker):
    forms = ("steps", "plan", "uses", "prompt")

    role: Annotated[Literal["planner"], "Says what to call."]
    steps: Annotated[Steps | None, "Calls by name, or a block of statements."] = None
    plan: Annotated[str | None, "A file of steps."] = None
    goal: Annotated[Text, "What the plan is for."] = ""
    constraints: Annotated[list[Text], listed, "What the plan must respect."] = []
    tools: Annotated[Names | None, "The tools that a model or function may call."] = None
    max_steps: Annotated[Positive, "The most steps that a model or function may write."] = 25
    native: Annotated[Expr | None, "Offer the model the provider's own tool calls."] = None
    reuse: Annotated[Expr | None, "The kind of task. Later runs of a kind take its plan."] = None

    @model_validator(mode="after")
    def _reuses_a_plan_of_text(self) -> Self:
        is_native = self.native.text.lower() == "true" if self.native else bool(self.messages)
        if self.reuse and is_native:
            message = "native tool calls hold their values, so `reuse` could keep none."
            raise Fault("conflicting-keys", message, "Set `native: false`, or remove `reuse`.")
        return self

    @model_validator(mode="after")
    def _limits_an_unwritten_plan(self) -> Self:
        for key in ("tools", "max_steps"):
            if key in self.model_fields_set and not (self.prompt or self.uses):
                message = f"`{key}` means nothing without a `prompt` or `uses`."
                raise Fault("conflicting-keys", message, "Remove it.")
        return self

    @property
    def most_steps(self) -> float:
        """How long a plan made during the run may be. A function's has no limit unless given."""
        return self.max_steps if self.prompt or "max_steps" in self.model_fields_set else math.inf

    @property
    def takes_other_tools(self) -> bool:
        """Whether it may call tools that it does not name."""
        return self.tools is None or OTHERS in self.tools

    def is_native(self, values: Mapping[str, Any]) -> bool:
        """Whether the model is offered the provider's own tool calls, and not asked for a plan."""
        return self.messages is not None if self.native is None else bool(self.native(values))


class Executor(_Node):
    role: Annotated[Literal["executor"], "Runs its own steps, or else the latest plan."]
    steps: Annotated[Steps | None, "Calls by name, or a block of statements."] = None
    plan: Annotated[str | None, "A file of steps."] = None
    goal: Annotated[Text, "What its own steps are for."] = ""
    bindings: Annotated[dict[Key, Expr], "Further names for its own steps."] = Field(
        {}, alias="with"
    )
    concurrency: Annotated[Positive, "Calls at once."] = 64
    order: Annotated[
        Literal["longest_path", "arrival"], "Which waiting call gets a free place."
    ] = "longest_path"
    runs: Annotated[str | None, "The planner whose plan it runs."] = None
    take: Annotated[Expr | None, "Run only so many more steps."] = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_blanks(cls, data: Any) -> Any:
        """Left blank, its steps would give way to another node's."""
        for key in ("steps", "plan") if isinstance(data, Mapping) else ():
            if data.get(key, ...) is None:
                raise Fault("wrong-type", f"`{key}` is empty.", "Give it a value, or remove it.")
        return data

    @model_validator(mode="after")
    def _has_one_plan(self) -> Self:
        given = [key for key in ("steps", "plan", "runs") if getattr(self, key) is not None]
        if len(given) > 1:
            message = f"this executor has both `{given[0]}` and `{given[1]}`."
            raise Fault("conflicting-keys", message, "Keep one of them.")
        if self.take and self.has_plan:
            message = "`take` spreads a planner's plan over several visits, not an executor's own."
            raise Fault("conflicting-keys", message, f"Move `{given[0]}` to a planner before it.")
        if (self.goal or self.bindings) and not self.has_plan:
            message = f"`{'goal' if self.goal else 'with'}` means nothing without steps of its own."
            raise Fault("conflicting-keys", message, "Move it to the planner.")
        return self

    @property
    def has_plan(self) -> bool:
        return self.steps is not None or self.plan is not None

    def as_planner(self) -> Planner:
        """Give the planner that its own steps stand for."""
        own = {key: getattr(self, key) for key in ("steps", "plan", "goal", "bindings")}
        return Planner.model_construct(role="planner", **own)


class Observer(Thinker):
    forms = ("facts", "uses", "prompt")

    role: Annotated[Literal["observer"], "Turns results into facts, and doubts them."]
    facts: Annotated[dict[Key, Expr] | None, "Expressions by name."] = None
    expect: Annotated[dict[str, Expr], "Conditions by sentence. A false one is a doubt."] = {}


class Evaluator(Thinker):
    forms = ("require", "uses", "prompt")

    role: Annotated[Literal["evaluator"], "Judges progress."]
    require: Annotated[dict[str, Expr] | None, "Conditions by name."] = None


class Controller(_Node):
    role: Annotated[Literal["controller"], "Takes the first of its edges that applies."]


Node = Annotated[
    Planner | Executor | Observer | Evaluator | Controller, Field(discriminator="role")
]
