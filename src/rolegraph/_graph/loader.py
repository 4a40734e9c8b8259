"""Load a graph and all that it names: plan files, Python, servers and other graphs."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError

from rolegraph._base.codec import digest
from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.values import Unstorable, to_value
from rolegraph._graph.effects import settle_effects
from rolegraph._graph.graph import Graph, Making, WrittenPlan
from rolegraph._graph.models import Models
from rolegraph._graph.plans import PlanError, compile_plan, identifier
from rolegraph._graph.source import Source
from rolegraph._graph.source.extends import with_bases
from rolegraph._graph.source.files import locate_given
from rolegraph._graph.source.limits import Limits
from rolegraph._graph.source.reader import Reader
from rolegraph._graph.spec import GraphSpec, PlanFile, Planner
from rolegraph._graph.spec.models import PromptTool
from rolegraph._graph.spec.nodes import Thinker
from rolegraph._graph.spec.servers import GraphTool, ServerTools
from rolegraph._graph.tools.function import Function
from rolegraph._graph.tools.imports import import_reference
from rolegraph._graph.tools.mcp import server_tools
from rolegraph._graph.tools.registry import Supplied, Tool, Tools, tools_at
from rolegraph.errors import GraphError

GraphSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

_Spec = TypeVar("_Spec", bound=BaseModel)


def read_source(given: GraphSource, reader: Reader) -> Source:
    if not isinstance(given, Mapping):
        given = Path(given) if reader.is_stored else locate_given(given)
    return with_bases(reader.read(given, Limits(GraphSpec)), reader, Limits(GraphSpec))


def read_graph(source: Source, reader: Reader, tools: Tools | Supplied, model: Any) -> Graph:
    """Load a graph. A wrong shape raises `GraphError`; what else is wrong is left in `problems`."""
    spec = _validate(GraphSpec, source)
    graph, supplied = Graph(source, spec, Models(spec.models, model)), Supplied()
    graph.making = Making(reader, supplied, model)
    functions: dict[str, Tool] = {}
    with graph.reporting():
        supplied.add(tools)
        _add_tools(functions, supplied.tools)
        graph.tool_files = supplied.references
    graph.has_all_tools = not graph.problems
    _Loader(reader, functions, supplied.graphs).load_tools(graph)
    # A graph may call itself, so effects and plans wait until every graph has its tools.
    settle_effects(graph)
    for member in graph.family():
        _load_nodes(member)
    return graph


@dataclass
class _Loader:
    reader: Reader
    functions: dict[str, Tool]  # These two are the caller's, and replace tools of their names.
    graphs: dict[str, Path]
    above: list[Graph] = field(default_factory=list)

    def load_tools(self, graph: Graph) -> None:
        graph.files["the graph"] = _meaning(graph.source)
        graph.callers = self.above
        graph.supplied = [*self.functions, *self.graphs]
        # The plans say which tools have a job, and so which are left for `...`.
        _read_plans(graph, self.reader)
        entries, earlier = list(enumerate(graph.spec.tools)), len(graph.problems)
        for index, entry in entries:
            with graph.reporting("tools", index):
                _add_tools(graph.tools, _tools_of(entry, graph, index))
        if self.above:  # A sub-agent gets what it needs from its caller, and nothing else.
            caller = self.above[-1]
            theirs = {name: tool for name, tool in caller.tools.items() if not tool.is_graph}
            others = caller.unnamed_tools() if graph.is_open else ()
            graph.tools = {n: theirs[n] for n in others if n in theirs} | graph.tools
            graph.tools |= {n: theirs[n] for n in graph.needs if n in theirs}
        graph.replaced = [
            name
            for name, tool in graph.tools.items()
            if name in self.functions
            and self.functions[name].function.source is not tool.function.source
        ]
        graph.tools |= {
            n: t for n, t in self.functions.items() if not self.above or n in graph.tools
        }
        for index, entry in entries:
            if isinstance(entry, GraphTool):
                with graph.reporting("tools", index):
                    self._add_entry(graph, entry, graph.folder_at("tools", index))
        for name, path in self._supplied_graphs(graph).items():
            if name not in graph.children and (
                not self.above or name in graph.tools or name in graph.needs
            ):
                old = graph.tools.pop(name, None)
                model = old.prompt.model if old and old.prompt else None
                with graph.reporting():
                    self._add_child(graph, GraphTool(graph=str(path), name=name, model=model))
        graph.has_all_tools &= all(p.severity == "warning" for p in graph.problems[earlier:])
        for ruler in (graph, *reversed(self.above)):
            for written, policy in ruler.spec.policies.items():
                if (name := identifier(written)) in graph.tools:
                    graph.tools[name] = graph.tools[name].under(policy)
        known = {name for member in graph.family() for name in (*member.tools, *member.needs)}
        for written in graph.spec.policies if graph.has_all_tools else ():
            if (name := identifier(written)) not in known:
                message = f"there is no tool '{name}' for this policy."
                fault = Fault("unknown-tool", message, suggest(name, known, "tools"))
                graph.report(("policies", written), fault)

    def _supplied_graphs(self, graph: Graph) -> dict[str, Path]:
        """Give those that apply here. Inside one of them, its name means what its file says."""
        inside = {g.source.path for g in (*self.above, graph)[1:]}
        return {name: path for name, path in self.graphs.items() if path not in inside}

    def _add_entry(self, graph: Graph, entry: GraphTool, folder: Path | None) -> None:
        path = self.reader.locate(entry.graph, folder)
        own = entry.name or _validate(GraphSpec, read_source(path, self.reader)).name
        name = identifier(own or path.stem)
        if name in self.functions:
            graph.tools[name] = self.functions[name]
        else:
            path = self._supplied_graphs(graph).get(name, path)
            self._add_child(graph, entry.model_copy(update={"graph": str(path), "name": name}))

    def _add_child(self, graph: Graph, entry: GraphTool) -> None:
        path = Path(entry.graph)
        child = next((g for g in (*self.above, graph) if g.source.path == path), None)
        depth = entry.max_depth
        if child:
            depth = child.spec.max_depth if depth is None else depth
            if depth is None:
                message = f"'{child.name}' calls itself, so it might never end."
                raise Fault("unbounded-cycle", message, "Give this tool a `max_depth`.")
        else:
            source = read_source(path, self.reader)
            spec = _validate(GraphSpec, source)
            child = Graph(source, spec, graph.models.for_subagent(spec.models, entry.model))
            replace(self, above=[*self.above, graph]).load_tools(child)
        tool = Tool.of_graph(entry.name or child.name, child.spec, entry.description, depth)
        _add_tools(graph.tools, [tool])
        graph.children[tool.name] = child


def _tools_of(entry: Any, graph: Graph, index: int) -> list[Tool]:
    if isinstance(entry, str):
        return tools_at(entry, graph.folder_at("tools", index))
    if isinstance(entry, PromptTool):
        return [Tool.of_prompt(graph.models, entry)]
    if isinstance(entry, ServerTools):
        tools, left_out = server_tools(entry, graph.folder_at("tools", index))
        trail = ("tools", graph.spec.tools.index(entry))
        graph.problems += [graph.source.problem(trail, fault, "warning") for fault in left_out]
        return tools
    return []


def _add_tools(known: dict[str, Tool], tools: list[Tool]) -> None:
    for tool in tools:
        if known.setdefault(tool.name, tool).function.source is not tool.function.source:
            hint = "Rename one: with @tool(name=…), a graph's `name`, or a server's `prefix`."
            raise Fault("name-clash", f"two tools are called '{tool.name}'.", hint)


def _load_nodes(graph: Graph) -> None:
    for name, node in graph.spec.nodes.items():
        if isinstance(node, Thinker) and node.uses:
            with graph.reporting("nodes", name, "uses"):
                folder = graph.folder_at("nodes", name, "uses")
                graph.functions[name] = _load_function(node.uses, folder)
        elif written := graph.written.get(name):
            try:
                graph.plans[name] = compile_plan(written.steps, graph.effect_of)
            except PlanError as error:
                for step, fault in error.faults:
                    graph.problems.append(written.source.problem((*written.trail, step), fault))


def _validate(model: type[_Spec], source: Source) -> _Spec:
    try:
        return model.model_validate(source.data)
    except ValidationError as error:
        raise GraphError(source.problems(error)) from None


def _meaning(source: Source) -> str:
    """Digest a file's data, in its order, so that comments and layout do not count."""

    def ordered(data: Any) -> Any:
        if isinstance(data, dict):
            return [[key, ordered(part)] for key, part in data.items()]
        return [ordered(part) for part in data] if isinstance(data, list) else data

    try:
        return digest(ordered(to_value(source.data)))
    except Unstorable as error:
        raise GraphError([source.problem((), Fault("wrong-type", f"{error}."))]) from None


def _load_function(reference: str, folder: Path | None) -> Function:
    found = import_reference(reference, folder)
    if isinstance(found, ModuleType) or not callable(found):
        hint = "Write it as file.py:function or package.module:function."
        raise Fault("import", f"'{reference}' does not name a function.", hint)
    return Function(found, reference)


def _read_plans(graph: Graph, reader: Reader) -> None:
    for name, node in graph.spec.planners.items():
        if not (node.prompt or node.uses):
            with graph.reporting("nodes", name, "plan"):
                graph.written[name] = _read_plan(graph, name, node, reader)


def _read_plan(graph: Graph, name: str, node: Planner, reader: Reader) -> WrittenPlan:
    if node.plan is None:
        return WrittenPlan(node.steps or {}, graph.source, ("nodes", name, "steps"), node.goal)
    folder = graph.folder_at("nodes", name, "plan")
    source = reader.read(reader.locate(node.plan, folder), Limits(PlanFile))
    file = _validate(PlanFile, source)
    graph.files[node.plan] = _meaning(source)
    return WrittenPlan(file.steps, source, ("steps",), node.goal or file.goal)
