"""A graph with all that it names loaded: its plan files, its tools and its functions."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import networkx as nx

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.models import Models
from rolegraph._graph.plans import Effect, Plan, Step, identifier
from rolegraph._graph.source import Source, Trail
from rolegraph._graph.source.files import library, portable
from rolegraph._graph.source.reader import Reader
from rolegraph._graph.spec import Executor, GraphSpec, Planner, Policy
from rolegraph._graph.spec.models import PromptTool
from rolegraph._graph.spec.nodes import OTHERS, Thinker
from rolegraph._graph.tools.function import Function
from rolegraph._graph.tools.registry import Supplied, Tool
from rolegraph.errors import GraphError, Problem


@dataclass(frozen=True)
class WrittenPlan:
    """The steps of one planner, and where they stand."""

    steps: dict[str, Step]
    source: Source
    trail: Trail
    goal: str


@dataclass(frozen=True)
class Making:
    """What a top graph was made from, so that another version of it can be."""

    reader: Reader = field(default_factory=Reader)
    tools: Supplied = field(default_factory=Supplied)
    model: Any = None


@dataclass(eq=False)
class Graph:
    source: Source
    spec: GraphSpec
    models: Models
    tools: dict[str, Tool] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)  # By node.
    written: dict[str, WrittenPlan] = field(default_factory=dict)  # By planner.
    plans: dict[str, Plan] = field(default_factory=dict)  # By planner.
    files: dict[str, str] = field(default_factory=dict)  # What each file says, as a digest.
    tool_files: list[str] = field(default_factory=list)  # Those that the caller named by path.
    supplied: list[str] = field(default_factory=list)  # The names of the top caller's tools.
    replaced: list[str] = field(default_factory=list)  # Its own tools of those names.
    problems: list[Problem] = field(default_factory=list)
    has_all_tools: bool = True
    children: dict[str, Graph] = field(default_factory=dict, repr=False)  # By tool.
    callers: list[Graph] = field(default_factory=list, repr=False)  # The top graph first.
    ruled_effects: dict[str, Effect] = field(default_factory=dict)  # By tool, where rules apply.
    making: Making = field(default_factory=Making, repr=False)
    stored_as: tuple[str, dict[str, str]] | None = None  # A stored version's name, and digests.

    @property
    def name(self) -> str:
        if self.stored_as:
            return self.stored_as[0]
        return self.spec.name or (self.source.path.stem if self.source.path else "agent")

    @property
    def folder(self) -> Path | None:
        return self.source.path.parent if self.source.path else None

    def folder_at(self, *trail: str | int) -> Path | None:
        """Give the folder of the file that wrote a part, which may be one that this extends."""
        path = self.source.origin(trail)[0].path
        return path.parent if path else None

    @cached_property
    def reference(self) -> str | None:
        """How another process finds this graph's file."""
        return portable(self.source.path) if self.source.path else None

    @property
    def is_shipped(self) -> bool:
        return self.folder == library() / "graphs"

    @property
    def needs(self) -> list[str]:
        return [identifier(name) for name in self.spec.needs if name != OTHERS]

    @property
    def is_open(self) -> bool:
        """Whether it takes whatever further tools its caller brings."""
        return OTHERS in self.spec.needs

    def unnamed_tools(self) -> list[str]:
        """List the tools that `...` stands for: those to which the file gives no job by name."""
        steps = (step for plan in self.written.values() for step in plan.steps.values())
        named = {call.tool for step in steps for call in (step.call, step.undo) if call}
        planners = (node for node in self.spec.nodes.values() if isinstance(node, Planner))
        named.update(identifier(name) for node in planners for name in node.tools or ())
        named.update(self.needs)
        return [name for name in self.tools if name not in named]

    def offered(self, node: Planner) -> list[str]:
        """List the tools that a planner's model or function may call."""
        if node.tools is None:
            return list(dict.fromkeys([*self.tools, *self.needs]))
        named = [identifier(name) for name in node.tools if name != OTHERS]
        return [*named, *self.unnamed_tools()] if OTHERS in node.tools else named

    def effect_of(self, tool: str) -> Effect:
        if tool in self.tools:
            return self.ruled_effects.get(tool) or self.tools[tool].effect
        policy = {identifier(name): p for name, p in self.spec.policies.items()}.get(tool)
        return Effect(policy.effect if policy else None)

    @cached_property
    def rules(self) -> dict[str, Policy]:
        """Its own policies that have rules, by tool. They bind its sub-agents too."""
        return {identifier(name): p for name, p in self.spec.policies.items() if p.has_rules}

    def rules_on(self, tool: str) -> list[tuple[Graph, Policy]]:
        """List the rules that bind a tool here, each with the graph that declares them."""
        return [(it, it.rules[tool]) for it in (*self.callers, self) if tool in it.rules]

    @cached_property
    def flow(self) -> nx.DiGraph[str]:
        """Which node can follow which."""
        flow: nx.DiGraph[str] = nx.DiGraph()
        flow.add_nodes_from(self.spec.nodes)
        for name, edges in self.spec.edges.items():
            flow.add_edges_from((name, edge.target) for edge in edges if edge.target)
        return flow

    @cached_property
    def may_recheck(self) -> bool:
        """Whether any step can have a `recheck`. One that a function plans can, unless bounded."""
        planners = (node for node in self.spec.nodes.values() if isinstance(node, Planner))
        steps = (step for plan in self.written.values() for step in plan.steps.values())
        return any(step.recheck for step in steps) or any(
            node.uses and math.isinf(node.most_steps) for node in planners
        )

    @cached_property
    def may_release(self) -> bool:
        return any(edge.release for edges in self.spec.edges.values() for edge in edges)

    def executors_of(self, planner: str) -> list[str]:
        """List the executors that may run a planner's plan."""
        nodes = self.spec.nodes.items()
        others = [name for name, node in nodes if node.role == "planner" and name != planner]
        ahead = nx.descendants(nx.restricted_view(self.flow, others, []), planner)
        return [
            name
            for name, node in nodes
            if isinstance(node, Executor) and (node.runs == planner if node.runs else name in ahead)
        ]

    def family(self) -> list[Graph]:
        """List this graph and every one beneath it, each once."""
        found = [self]
        for graph in found:
            found += [
                child for child in dict.fromkeys(graph.children.values()) if child not in found
            ]
        return found

    def all_files(self) -> dict[str, str]:
        """Give what each file says, of this graph and of those beneath it."""
        if self.stored_as:
            return dict(self.stored_as[1])
        files = dict(self.files)
        for child in self.family()[1:]:
            assert child.source.path is not None
            name = os.path.relpath(child.source.path, self.folder)
            files |= {
                name if k == "the graph" else f"{k} of {name}": v for k, v in child.files.items()
            }
        return files

    def model_users(self) -> Iterator[tuple[Trail, str]]:
        """Yield each place that prompts a model, with the model's alias."""
        for name, node in self.spec.nodes.items():
            if isinstance(node, Thinker) and node.prompt:
                yield ("nodes", name, "model"), self.models.alias(node.model)
        for index, entry in enumerate(self.spec.tools):
            if isinstance(entry, PromptTool):
                tool = self.tools.get(identifier(entry.name))
                if tool and tool.prompt:  # Else the caller has replaced it.
                    yield ("tools", index, "model"), self.models.alias(entry.model)

    def report(self, trail: Trail, fault: Fault) -> None:
        self.problems.append(self.source.problem(trail, fault))

    @contextlib.contextmanager
    def reporting(self, *trail: str | int) -> Iterator[None]:
        """Note what goes wrong inside as a problem at `trail`, and go on."""
        try:
            yield
        except Fault as fault:
            self.report(trail, fault)
        except GraphError as error:
            self.problems += error.problems
