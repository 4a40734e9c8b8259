"""The top of a graph file, and of a plan file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.spec.base import (
    Count,
    Expr,
    Key,
    Model,
    Name,
    Pause,
    Positive,
    Seconds,
    Template,
    Text,
    listed,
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


Version = Annotated[int, BeforeValidator(_version)]
Edges = Annotated[
    list[Edge], BeforeValidator(lambda data: data if isinstance(data, list | tuple) else [data])
]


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
    version: Version = 1
    description: Text = ""

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, data: Any) -> Any:
        """Pass over empty sections, and `x-` keys, which are a place for YAML anchors."""
        if not isinstance(data, Mapping):
            return data
        return {k: v for k, v in data.items() if v is not None and not str(k).startswith("x-")}


class Budget(Model):
    """What one run may spend."""

    visits: Count | None = None
    tool_calls: Count | None = None
    model_calls: Count | None = None
    tokens: Count | None = None
    cost: Money | None = None
    seconds: Seconds | None = None
    output: Expr | None = None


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


class Policy(Model):
    """Rules for every call of one tool, whoever wrote the plan."""

    effect: Literal["read", "write"] | None = None
    touches: Annotated[list[str], listed] | None = None
    key: Template | None = None
    approve: Expr | None = None
    timeout: Seconds | None = None
    retry: Count | None = None
    backoff: Pause | None = None
    concurrency: Positive | None = None
    rate: Annotated[Rate, parsed_by(Rate.of)] | None = None
    hedge: Seconds | None = None


class PlanFile(_File):
    name: Text = ""
    goal: Text = ""
    steps: Steps


class GraphSpec(_File):
    name: Text = ""
    models: dict[str, ModelSpec] = {}
    tools: Annotated[list[ToolEntry], listed] = []
    needs: Annotated[list[str], listed] = []
    policies: dict[str, Policy] = {}
    input: dict[Key, Input] = {}
    state: dict[Key, Expr] = {}
    budget: Budget = Field(default_factory=Budget)
    max_depth: Count | None = None
    start: str | None = None
    nodes: Annotated[dict[Name, Node], Field(min_length=1)]
    edges: dict[str, Edges]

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
