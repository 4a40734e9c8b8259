"""Check that every name that a graph reads exists, means one thing, and can be set by then."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

import networkx as nx

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.expressions import Expression, Path
from rolegraph._checks.calls import step_faults
from rolegraph._checks.rules import ruled_tools
from rolegraph._graph.graph import Graph, WrittenPlan
from rolegraph._graph.source import Source, Trail
from rolegraph._graph.spec import Edge, Executor, Observer, Planner
from rolegraph._graph.spec.base import RESERVED
from rolegraph._graph.spec.nodes import Thinker
from rolegraph._graph.tools.registry import Tool

_FIELDS = {
    "meta": (
        "id",
        "usage",
        "visits",
        "lap",
        "results",
        "calls",
        "thread",
        "now",
        "tenant",
        "labels",
    ),
    "executor": ("results", "remaining"),
    "planner": ("steps", "calls"),
    "controller": ("kind", "to", "reason", "when"),
}
_TYPE = re.compile(r"(Annotated|Optional|List|Any|int|float|str|bool|list|dict)(\[.*\]| *\|.*)?")
_OF_THE_RUN = ("input", "state", "meta")


def check_names(graph: Graph) -> None:
    _Names(graph).check()


def _cannot_be_paced(tool: Tool) -> str:
    policy = tool.policy
    if tool.is_graph and (policy.rate or policy.hedge):
        return "is a graph, and only its tools can have a `rate` or `hedge`"
    if policy.hedge and (tool.prompt or tool.effect.kind != "read"):
        return "has a `hedge`, which makes a call twice, so it must be a function that is a `read`"
    if policy.hedge and policy.concurrency:
        return "has a `hedge`, which would exceed its `concurrency`"
    return ""


def _for_author(fault: Fault) -> Fault:
    """Add what a file's author can do about a missing tool, and a model that plans cannot."""
    if fault.code != "unknown-tool" or not fault.hint.startswith("The tools are"):
        return fault
    hint = f"{fault.hint} A function needs @tool above it, and its file listed under `tools`."
    return Fault(fault.code, fault.message, hint)


class _Names:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.spec = graph, graph.spec
        self.flow = graph.flow
        self.steps = {step for plan in graph.written.values() for step in plan.steps}
        self.all = {*RESERVED, *self.spec.nodes, *self.steps}
        # Where the edges are already wrong, order cannot be judged.
        flawed = {"unknown-node", "no-edge", "unreachable", "no-plan"}
        self.ordered = not any(problem.code in flawed for problem in graph.problems)
        planners = self.spec.planners.items()
        self.complete = all(p.uses or p.prompt or name in graph.written for name, p in planners)
        self.runners = {name: graph.executors_of(name) for name, _ in planners}

    def _set_after(self, nodes: Iterable[str]) -> set[str]:
        """Give the names that may be set once any of `nodes` has run."""
        if not self.ordered:
            return self.all
        ran = {earlier for node in nodes for earlier in (node, *nx.ancestors(self.flow, node))}
        names = {*RESERVED, *ran}
        for planner, plan in self.graph.written.items():
            if ran.intersection(self.runners[planner]):
                names.update(plan.steps)
        return names

    def _set_before(self, *nodes: str) -> set[str]:
        return self._set_after(p for node in nodes for p in self.flow.predecessors(node))

    def check(self) -> None:
        spec = self.spec
        for name, first in spec.state.items():
            if _TYPE.fullmatch(first.text) and first.names:
                message = f"`{first.text}` is a type, and `state` holds first values."
                hint = "Write one such as 0 or []. An edge changes it with `set`."
                self.graph.report(("state", name), Fault("unknown-name", message, hint))
            else:
                self._read(first, ("state", name), {"input"})
        self._read(spec.budget.output, ("budget", "output"), self.all)
        self._check_policies()
        self._check_rules()
        for name in spec.keep:
            if name not in spec.state:
                hint = suggest(name, spec.state, "state variables")
                fault = Fault("unknown-name", f"there is no state variable '{name}'.", hint)
                self.graph.report(("keep",), fault)
        for name in spec.nodes:
            self._check_node(name)
            known = self._set_after([name])
            for index, edge in enumerate(spec.edges.get(name, [])):
                trail = ("edges", name, index)
                for key, part in (("max", edge.max), *edge.expressions()):
                    self._read(part, (*trail, key), known)
                for key, value in edge.assignments.items():
                    self._read(value, (*trail, "set", key), known, ["event"] * bool(edge.event))
                    self._check_event(value, (*trail, "set", key), edge)
        for name, plan in self.graph.written.items():
            self._check_plan(name, plan)

    def _check_event(self, value: Expression, trail: Trail, edge: Edge) -> None:
        for path in value.paths if edge.event else ():
            if path[0] == "event" and path[1:2] not in ((), ("name",), ("data",)):
                message, hint = f"'event' has no field '{path[1]}'.", f"Write event.data.{path[1]}."
                self.graph.report(trail, Fault("unknown-field", message, hint))

    def _check_policies(self) -> None:
        for name, tool in self.graph.tools.items():
            trail = ("policies", name) if name in self.spec.policies else ("tools",)
            own = tool.function.parameters
            if tool.policy.key and tool.effect.kind == "read":
                message = f"{name} only reads, so it needs no `key`."
                self.graph.report(trail, Fault("conflicting-keys", message, "Remove the key."))
            if why := _cannot_be_paced(tool):
                self.graph.report(trail, Fault("conflicting-keys", f"{name} {why}.", "Remove one."))
            if tool.function.takes_any:
                continue
            for read in tool.policy.key.names if tool.policy.key else []:
                if read not in own:
                    message = f"the key of {name} reads '{read}', which is not its argument."
                    fault = Fault("unknown-name", message, suggest(read, own, "arguments"))
                    self.graph.report((*trail, "key"), fault)
            for condition in tool.approve:
                given = [name for it in tool.rules if it.approve is condition for name in it.given]
                self._read(condition, (*trail, "approve"), self.all, [*own, *given])

    def _check_rules(self) -> None:
        """A rule holds wherever its tool is called, so it reads no node and no step."""
        for written, policy, tools in ruled_tools(self.graph):
            functions = [tool.function for tool in tools]
            own = {"args", *policy.given, *(name for it in functions for name in it.parameters)}
            is_open = not functions or any(function.takes_any for function in functions)
            for inner, expression in policy.expressions():
                for path in expression.paths:
                    name, fault = path[0], None
                    if name in _OF_THE_RUN:
                        fault = self._fault(path, self.all, ())
                    elif name not in own and not is_open:
                        hint = self._hint(name, set(_OF_THE_RUN), own)
                        if inner[-1] == "per":
                            hint = "Write a period, such as 1h or 30d."
                        elif name in self.all:
                            hint = "Rules read arguments, `given`, `input`, `state` and `meta`."
                        message = f"a rule of {written} reads '{name}', which it does not have."
                        fault = Fault("unknown-name", message, hint)
                    if fault:
                        self.graph.report(("policies", written, *inner), fault)

    def _check_node(self, name: str) -> None:
        node, trail = self.spec.nodes[name], ("nodes", name)
        known = self._set_before(name)
        if isinstance(node, Executor):
            self._read(node.take, (*trail, "take"), known)
        for key, value in node.bindings.items() if isinstance(node, Executor | Thinker) else ():
            self._read(value, (*trail, "with", key), known)
            if key in RESERVED:
                self._clash((*trail, "with", key), key, "a reserved word")
        if not isinstance(node, Thinker):
            return
        for key in ("prompt", "messages", "native", "reuse"):
            self._read(getattr(node, key, None), (*trail, key), known, node.bindings)
        if name in self.graph.functions:
            self._check_function(name, node, known)
        if isinstance(node, Observer):
            known = known | {name}
        for section in ("facts", "expect", "require"):
            for key, value in (getattr(node, section, None) or {}).items():
                self._read(value, (*trail, section, key), known, node.bindings)

    def _check_function(self, name: str, node: Thinker, known: set[str]) -> None:
        function, trail = self.graph.functions[name], ("nodes", name)
        if not isinstance(node, Planner):  # A planner's steps may read its `with` too.
            for fault in function.name_faults(node.bindings, complete=False):
                self.graph.report((*trail, "with"), fault)
        for key, parameter in function.parameters.items():
            is_read = parameter.required and key not in node.bindings
            if is_read and (unset := self._fault((key,), known, ())):
                message = f"{function.name} has the parameter '{key}', but {unset.message}"
                hint = f"{unset.hint} Or give it under `with`."
                self.graph.report((*trail, "uses"), Fault(unset.code, message, hint))

    def _check_plan(self, planner: str, plan: WrittenPlan) -> None:
        node = self.spec.planners[planner]
        known = self._set_before(*self.runners[planner]) if self.runners[planner] else self.all
        own = {*plan.steps, *node.bindings}
        for name, step in plan.steps.items():
            trail = (*plan.trail, name)
            if name in self.spec.nodes or name in node.bindings:
                other = "a node" if name in self.spec.nodes else "a name under `with`"
                self._clash(trail, name, other, plan.source)
            faults = [(key, _for_author(fault)) for key, fault in step_faults(step, self.graph)]
            for key, path in step.reads(name):
                if fault := self._fault(path, known, own):
                    faults.append(
                        (key, Fault(fault.code, f"step '{name}': {fault.message}", fault.hint))
                    )
            self.graph.problems += [plan.source.problem((*trail, key), f) for key, f in faults]

    def _clash(self, trail: Trail, name: str, other: str, source: Source | None = None) -> None:
        fault = Fault("name-clash", f"'{name}' is also {other}.", "Rename one of them.")
        self.graph.problems.append((source or self.graph.source).problem(trail, fault))

    def _read(
        self,
        expression: Expression | None,
        trail: Trail,
        known: set[str],
        own: Collection[str] = (),
    ) -> None:
        for path in expression.paths if expression else ():
            if fault := self._fault(path, known, own):
                self.graph.report(trail, fault)

    def _fault(self, path: Path, known: set[str], own: Collection[str]) -> Fault | None:
        name = path[0]
        if name in own:
            return None
        if name not in self.all:
            if not self.complete:
                return None
            return Fault(
                "unknown-name", f"nothing is called '{name}'.", self._hint(name, known, own)
            )
        if name not in known:
            hint = "Read it only after the node or step that sets it has run."
            for planner, plan in self.graph.written.items():
                if name in plan.steps and not self.runners[planner]:
                    hint = (
                        f"No executor runs the plan of '{planner}'. "
                        "Put one after it, or give it the role executor."
                    )
            return Fault("never-set", f"'{name}' is never set by this point.", hint)
        if path[:2] == ("meta", "calls") and len(path) > 2:
            return self._unknown_tool(path[2])
        fields = self._fields(name)
        if len(path) > 1 and fields is not None and path[1] not in fields:
            hint = suggest(path[1], fields, "fields")
            if not hint.startswith("Did you mean"):
                hint = self._elsewhere(name, path[1]) or hint
            return Fault("unknown-field", f"'{name}' has no field '{path[1]}'.", hint)
        return None

    def _elsewhere(self, owner: str, field: str) -> str:
        """Say where a name is found, for one who expects the state or a node to hold them all."""
        if owner == "state" and field in self.spec.input:
            return f"Did you mean 'input.{field}'?"
        if owner not in ("input", "meta") and field in self.steps:
            return f"A step's result is read by its name alone: {field}."
        return "Declare it under `state`." if owner == "state" and not self.spec.state else ""

    def _unknown_tool(self, name: str) -> Fault | None:
        family = self.graph.family()
        tools = {tool for member in family for tool in (*member.tools, *member.needs)}
        if name in tools or not all(member.has_all_tools for member in family):
            return None
        message = f"`meta.calls.{name}` is always empty: there is no tool '{name}'."
        return Fault("unknown-tool", message, suggest(name, tools, "tools"))

    def _hint(self, name: str, known: set[str], own: Collection[str]) -> str:
        for owner in ("input", "state", *self.spec.nodes):
            if name in (self._fields(owner) or ()):
                return f"Did you mean '{owner}.{name}'?"
        if name == "event":
            return "Only the `set` of an edge that waits for an event has it. Keep it in `state`."
        if name.lower() in ("yes", "no", "on", "off"):
            return "Write true or false."
        hint = suggest(name, {*known, *own}, "names here")
        return hint if hint.startswith("Did") else f"If it is text, write \"'{name}'\". {hint}"

    def _fields(self, name: str) -> Collection[str] | None:
        if name in ("input", "state"):
            return self.spec.input if name == "input" else self.spec.state
        node = self.spec.nodes.get(name)
        if isinstance(node, Observer):
            return node.facts or node.returns
        if isinstance(node, Planner) and node.prompt:
            return ("steps", "answer", "messages", "calls", *["reused"] * bool(node.reuse))
        return _FIELDS.get(node.role if node else name) if node or name == "meta" else None
