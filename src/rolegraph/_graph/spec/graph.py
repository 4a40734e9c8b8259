"""The top of a graph file, and of a plan file."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.spec.base import (
    Count,
    Expr,
    Key,
    Model,
    Name,
    Names,
    Seconds,
    Text,
    listed,
    one_or_more,
)
from rolegraph._graph.spec.edges import Edge
from rolegraph._graph.spec.inputs import Input
from rolegraph._graph.spec.models import ModelSpec, Money, PromptTool
from rolegraph._graph.spec.nodes import Executor, Node, Planner, Steps
from rolegraph._graph.spec.outputs import Output
from rolegraph._graph.spec.policies import Policy
from rolegraph._graph.spec.servers import GraphTool, ServerTools

YES_WORDS = ["yes", "y", "yes please", "yep", "yeah", "ok", "okay", "confirm", "I confirm"]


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


def _known_entry(data: Any) -> Any:
    """Refuse what is no kind of entry, or it would be taken for a prompt with keys missing."""
    if callable(data) or hasattr(data, "invoke"):
        message = "a graph's `tools` names files, and cannot hold a Python object."
        raise Fault("wrong-type", message, "Pass it as load(graph, tools=[…]).")
    if not isinstance(data, Mapping) or data.keys() & {"mcp", "graph", "prompt"}:
        return data
    stray = [str(key) for key in data if key not in PromptTool.model_fields]
    if any(difflib.get_close_matches(key, ["prompt"]) for key in stray):
        return data
    hint = (
        "Write a Python file as tools.py, one function as tools.py:name, a server as "
        "{mcp: {command: …}}, a graph as {graph: FILE}, or a model call as {name: …, prompt: …}."
    )
    if not stray:
        raise Fault("missing-key", "this entry does not say what kind of tool it is.", hint)
    raise Fault("unknown-key", f"'{stray[0]}' is not a kind of tool entry.", hint)


ToolEntry = Annotated[
    Annotated[str, Tag("a reference")]
    | Annotated[ServerTools, Tag("a server")]
    | Annotated[GraphTool, Tag("a graph")]
    | Annotated[PromptTool, Tag("a prompt")],
    Discriminator(_entry),
    BeforeValidator(_known_entry),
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


class PlanFile(_File):
    other_keys = "A plan file has its steps under `steps`."

    name: Annotated[Text, "The plan's name, for readers."] = ""
    goal: Annotated[Text, "What the plan is for."] = ""
    steps: Annotated[Steps, "Calls by name, or a block of statements."]


class GraphSpec(_File):
    extends: Annotated[str | None, "A graph file that this one adds to."] = None
    name: Annotated[Text, "The agent's name."] = ""
    models: Annotated[dict[str, ModelSpec], "Chat models by alias."] = {}
    tools: Annotated[
        list[ToolEntry], listed, "Python files, MCP servers, graphs and prompts to call."
    ] = []
    needs: Annotated[Names, "Tools that the caller supplies. ... is any others."] = []
    policies: Annotated[dict[str, Policy], "Rules for every call of a tool."] = {}
    input: Annotated[dict[Key, Input], "What a run is given."] = {}
    output: Annotated[Output | None, "What a run gives when it stops: a type, or fields."] = None
    state: Annotated[dict[Key, Expr], "Loop variables, with their first values."] = {}
    keep: Annotated[Names, "The state variables that a thread's next run starts with."] = []
    yes_words: Annotated[list[Text], listed, "The messages that confirm a call."] = YES_WORDS
    budget: Annotated[Budget, "What a run may spend."] = Field(default_factory=Budget)
    max_depth: Annotated[Count | None, "How deep the graph may call itself."] = None
    start: Annotated[str | None, "The node to begin at, if not the first."] = None
    nodes: Annotated[dict[Name, Node], Field(min_length=1), "The nodes by name."]
    edges: Annotated[dict[str, Edges], "Each node's way out."]

    @model_validator(mode="before")
    @classmethod
    def _is_a_graph(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and not data.keys() & {"nodes", "edges"}:
            if "scenarios" in data:
                hint = "Run it with `rolegraph test`."
                raise Fault("missing-key", "this is a scenario file, not a graph.", hint)
            if "steps" in data:
                hint = "Name it in a graph's node, as in {role: executor, plan: FILE}."
                raise Fault("missing-key", "this is a plan file, not a graph.", hint)
        return data

    @field_validator("nodes")
    @classmethod
    def _name_own_plans(cls, nodes: dict[str, Node]) -> dict[str, Node]:
        """An executor with steps of its own is its own planner."""
        return {
            name: node.model_copy(update={"runs": name})
            if isinstance(node, Executor) and node.has_plan
            else node
            for name, node in nodes.items()
        }

    @cached_property
    def planners(self) -> dict[str, Planner]:
        """The nodes that make plans: planners, and executors with steps of their own."""
        return {
            name: node if isinstance(node, Planner) else node.as_planner()
            for name, node in self.nodes.items()
            if isinstance(node, Planner) or (isinstance(node, Executor) and node.has_plan)
        }

    @property
    def first(self) -> str:
        return self.start or next(iter(self.nodes))

    @cached_property
    def answering(self) -> set[str]:
        """The nodes whose values an ending's `output` reads."""
        outputs = [edge.output for edges in self.edges.values() for edge in edges if edge.output]
        paths = [path for output in outputs for path in output.paths]
        return {
            path[0] for path in paths if path[1:2] not in (("steps",), ("messages",), ("calls",))
        }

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
