"""The top of a graph file, and of a plan file."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Discriminator, Field, Tag, WithJsonSchema, model_validator

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import Fault
from rolegraph._base.durations import seconds_of
from rolegraph._base.expressions import EvaluationError, Expression
from rolegraph._graph.spec.base import (
    Backoff,
    Count,
    Expr,
    Key,
    Model,
    Name,
    Names,
    Positive,
    Retry,
    Seconds,
    Template,
    Text,
    Timeout,
    listed,
    one_or_more,
    parsed_by,
)
from rolegraph._graph.spec.edges import Edge
from rolegraph._graph.spec.inputs import Input
from rolegraph._graph.spec.models import ModelSpec, Money, PromptTool
from rolegraph._graph.spec.nodes import Node, Steps
from rolegraph._graph.spec.servers import GraphTool, ServerTools

_PERIODS = {
    name: seconds
    for names, seconds in {
        "s sec second seconds": 1,
        "min minute minutes": 60,
        "h hour hours": 3600,
        "d day days": 86400,
    }.items()
    for name in names.split()
}


def _version(data: Any) -> Any:
    if str(data) != "1":
        hint = "Write `version: 1`, or upgrade Rolegraph if the file is for a newer one."
        raise Fault("version", f"this Rolegraph reads version 1, not {data}.", hint)
    return 1


Version = Annotated[int, BeforeValidator(_version), WithJsonSchema({"const": 1})]
Edges = Annotated[list[Edge], one_or_more]


def _entry(data: Any) -> str:
    if not isinstance(data, Mapping):
        return "a reference"
    return "a server" if "mcp" in data else "a graph" if "graph" in data else "a prompt"


ToolEntry = Annotated[
    Annotated[str, Tag("a reference")]
    | Annotated[ServerTools, Tag("a server")]
    | Annotated[GraphTool, Tag("a graph")]
    | Annotated[PromptTool, Tag("a prompt")],
    Discriminator(_entry),
]


class _File(Model):
    version: Annotated[Version, "The version of this format."] = 1
    description: Annotated[Text, "What it does."] = ""

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, data: Any) -> Any:
        """Pass over empty sections, and `x-` keys, which are a place for YAML anchors."""
        if not isinstance(data, Mapping):
            return data
        return {k: v for k, v in data.items() if v is not None and not str(k).startswith("x-")}


class Budget(Model):
    """What one run may spend."""

    visits: Annotated[Count | None, "Visits of nodes."] = None
    tool_calls: Annotated[Count | None, "Attempts at calls of tools."] = None
    model_calls: Annotated[Count | None, "Attempts at calls of models."] = None
    tokens: Annotated[Count | None, "Tokens sent and written."] = None
    cost: Annotated[Money | None, "In the currency of the models' prices."] = None
    seconds: Annotated[Seconds | None, "Running time, without pauses."] = None
    output: Annotated[Expr | None, "The run's output if the budget is spent."] = None


class Rate(NamedTuple):
    calls: int
    seconds: float

    @classmethod
    def of(cls, data: Any) -> Rate:
        found = re.fullmatch(r"(\d{1,9}) */ *(\d{0,9}) *([a-z]+)", str(data).strip().lower())
        if not (found and int(found[1]) and int(found[2] or 1) and found[3] in _PERIODS):
            hint = "Write it as 5/second, 100/minute, 1000/hour, 20/day or 3/10s."
            raise Fault("wrong-type", f"`{data}` is not a rate.", hint)
        return cls(int(found[1]), int(found[2] or 1) * _PERIODS[found[3]])


def _lifetime(data: Any) -> float:
    if data == "forever":
        return math.inf
    with contextlib.suppress(Fault, EvaluationError):
        if isinstance(data, str) and not (expression := Expression.of(data)).names:
            data = expression({})
    try:
        return seconds_of(data)
    except Fault:
        hint = "Write seconds, text such as 30m, 23h or 3d, or forever."
        message = f"`idempotent_for` is {show(data, 60)}, which is not a duration."
        raise Fault("wrong-type", message, hint) from None


_Rate = Annotated[Rate, parsed_by(Rate.of)]
_Lifetime = Annotated[float, parsed_by(_lifetime), WithJsonSchema({"type": ["string", "number"]})]


class Policy(Model):
    """Rules for every call of one tool, whoever wrote the plan."""

    effect: Annotated[Literal["read", "write"] | None, "What the tool does to the world."] = None
    touches: Annotated[Names | None, "The resources that it reads or changes."] = None
    key: Annotated[
        Template | None, "Text with {argument} in it. A write is made once for each key."
    ] = None
    idempotent_for: Annotated[
        _Lifetime | None, "How long its provider keeps an idempotency key, such as 23h, or forever."
    ] = None
    approve: Annotated[
        Expr | None, "A condition over its arguments, under which a person must approve."
    ] = None
    timeout: Timeout | None = None
    retry: Retry | None = None
    backoff: Backoff | None = None
    concurrency: Annotated[Positive | None, "Calls of it at once."] = None
    rate: Annotated[_Rate | None, "The most calls of it in this process, such as 5/second."] = None
    hedge: Annotated[
        Seconds | None, "Seconds after which a read is made again, beside the first try."
    ] = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_would_fail_open(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and "certain" in data:
            message = "`certain` holds Python classes, so a policy cannot give it."
            raise Fault("unknown-key", message, "Write it as @tool(certain=[CardError, …]).")
        if isinstance(data, Mapping) and data.get("idempotent_for", ...) is None:
            raise Fault(
                "wrong-type", "`idempotent_for` is empty.", "Give it a value, or remove it."
            )
        return data


class PlanFile(_File):
    name: Text = ""
    goal: Text = ""
    steps: Steps


class GraphSpec(_File):
    name: Annotated[Text, "The agent's name."] = ""
    models: Annotated[dict[str, ModelSpec], "Chat models by alias."] = {}
    tools: Annotated[
        list[ToolEntry], listed, "Python files, MCP servers, graphs and prompts to call."
    ] = []
    needs: Annotated[Names, "Tools that the caller supplies. ... is any others."] = []
    policies: Annotated[dict[str, Policy], "Rules for every call of a tool."] = {}
    input: Annotated[dict[Key, Input], "What a run is given."] = {}
    state: Annotated[dict[Key, Expr], "Loop variables, with their first values."] = {}
    budget: Annotated[Budget, "What a run may spend."] = Field(default_factory=Budget)
    max_depth: Annotated[Count | None, "How deep the graph may call itself."] = None
    start: Annotated[str | None, "The node to begin at, if not the first."] = None
    nodes: Annotated[dict[Name, Node], Field(min_length=1), "The nodes by name."]
    edges: Annotated[dict[str, Edges], "Each node's way out."]

    @property
    def first(self) -> str:
        return self.start or next(iter(self.nodes))

    @cached_property
    def answering(self) -> set[str]:
        """The nodes whose values an ending's `output` reads."""
        outputs = [edge.output for edges in self.edges.values() for edge in edges if edge.output]
        paths = [path for output in outputs for path in output.paths]
        return {path[0] for path in paths if path[1:2] not in (("steps",), ("messages",))}

    def path_to_controller(self, node: str) -> list[str] | None:
        """List the nodes from the one after `node` to the controller that handles its failures."""
        path: list[str] = []
        while self.nodes[node].role != "controller":
            edges = self.edges.get(node)
            target = edges[0].target if edges and edges[0].goes_on else None
            if target is None or target not in self.nodes or target in path:
                return None
            node = target
            path.append(node)
        return path or None
