"""Find what loads and runs, but is almost never what its author meant."""

from __future__ import annotations

import ast
import difflib
import math
import re
from collections.abc import Iterator
from typing import Any

import networkx as nx

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.expressions import Expression, parse
from rolegraph._checks.shapes import tested_in
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import Step, identifier
from rolegraph._graph.source import Source, Trail
from rolegraph._graph.spec import Edge, Evaluator, Planner
from rolegraph._graph.spec.approvals import Approve, Terms
from rolegraph._graph.tools.declaration import MARK

KINDS = (
    *("any", "transient", "invalid", "doubt", "conflict", "rejected", "unknown_outcome"),
    *("no_progress", "no_model", "refused", "error"),
)


def check_likely_mistakes(graph: Graph) -> None:
    def note(source: Source, trail: Trail, faults: Iterator[tuple[Trail, Fault]]) -> None:
        for inner, fault in faults:
            is_error, place = fault.code == "verdict-as-condition", (*trail, *inner)
            graph.problems.append(source.problem(place, fault, "error" if is_error else "warning"))

    for name, edges in graph.spec.edges.items():
        for index, edge in enumerate(edges):
            note(graph.source, ("edges", name, index), _edge(graph, name, edge))
    for plan in graph.written.values():
        for name, step in plan.steps.items():
            note(plan.source, (*plan.trail, name), _step(graph, step))
    for name, node in graph.spec.nodes.items():
        for section in ("expect", "require"):
            for key, condition in (getattr(node, section, None) or {}).items():
                note(graph.source, ("nodes", name, section), _condition(graph, key, condition))
    note(graph.source, (), _tools(graph))


def check_supplied(top: Graph) -> None:
    """A graph that is supplied, or any tool that is supplied for `...`, is meant to be called."""
    called: set[str] = set()
    for graph in top.family():
        steps = (step for plan in graph.written.values() for step in plan.steps.values())
        called.update(call.tool for step in steps for call in (step.call, step.undo) if call)
        called.update(call.tool for it in graph.rules.values() for call in it.given.values())
        for name, node in graph.spec.nodes.items():
            if isinstance(node, Planner) and name not in graph.written:
                called.update(graph.offered(node))
    for name in top.supplied if all(p.severity != "error" for p in top.problems) else ():
        if name not in called and (name in top.children or top.is_open):
            hint = suggest(name, called, "tools that it calls")
            fault = Fault("unused-tool", f"'{name}' was supplied, and nothing can call it.", hint)
            severity: Any = "error" if name in top.children else "warning"
            top.problems.append(top.source.problem(("needs",), fault, severity))


def _condition(
    graph: Graph, key: str, condition: Expression | None
) -> Iterator[tuple[Trail, Fault]]:
    """A verdict is a mapping, so as a condition it would hold even when it is not ok."""
    if condition is None or not condition.names:
        return
    for part in tested_in(parse(condition.text)):
        if isinstance(part, ast.Name) and isinstance(graph.spec.nodes.get(part.id), Evaluator):
            message = f"'{part.id}' is a whole verdict, which is true even when it is not ok."
            yield (key,), Fault("verdict-as-condition", message, f"Write {part.id}.ok.")


def _edge(graph: Graph, node: str, edge: Edge) -> Iterator[tuple[Trail, Fault]]:
    yield from _condition(graph, "when", edge.when)
    for kind in edge.catch:
        near = difflib.get_close_matches(kind.lower(), KINDS, n=1, cutoff=0.85)
        if kind not in KINDS and (near or kind.endswith(("Error", "Exception"))):
            hint = (
                f"Did you mean '{near[0]}'?" if near else "Exceptions are `transient` or `error`."
            )
            message = f"no failure has the kind '{kind}', unless a tool raises it by that name."
            yield ("catch",), Fault("unknown-kind", message, hint)
    steps = [step for plan in graph.written.values() for step in plan.steps.values()]
    if edge.undo and not graph.functions and not any(step.undo for step in steps):
        yield ("undo",), Fault("no-effect", "no step has an `undo`.", "Give each write one.")
    keyed = (tool.policy.key for it in graph.family() for tool in it.tools.values())
    if edge.release and not any(keyed) and not graph.needs and not graph.is_open:
        yield ("release",), Fault("no-effect", "no tool has a `key`.", "Give the write one.")
    if edge.event and (unguarded := _unguarded_event(edge)):
        message = "'event' is None after a timeout, and reading its fields then fails."
        hint = "Write `event.data.status if event else 'late'`."
        yield ("set", unguarded), Fault("maybe-unset", message, hint)
    if edge.catch and edge.goes_on and edge.max and (tool := _repeated_write(graph, node, edge)):
        message = f"this edge starts a new lap, in which {tool} is made again even if it finished."
        hint = "Use `retry` or `repair`, which keep finished calls, or give the tool a `key`."
        yield (edge.kind,), Fault("repeats-write", message, hint)


def _unguarded_event(edge: Edge) -> str | None:
    for name, value in edge.assignments.items():
        paths = [path for path in value.paths if path[0] == "event"]
        if paths and ("event",) not in paths and "has(" not in value.text:
            return name
    return None


def _repeated_write(graph: Graph, node: str, edge: Edge) -> str | None:
    flow = graph.flow
    if edge.undo or edge.target is None or node not in flow:
        return None
    loop = {edge.target, *nx.descendants(flow, edge.target)} & nx.ancestors(flow, node)
    for planner, plan in graph.written.items():
        if loop.intersection(graph.executors_of(planner)):
            for step in plan.steps.values():
                tool = graph.tools.get(step.call.tool)
                if tool and tool.effect.kind == "write" and not tool.policy.key:
                    return tool.name
    return None


def _strays(approve: Approve | None) -> Iterator[Fault]:
    if approve and approve.strays:
        message = (
            f"'{approve.strays[0]}' is no key of `approve`, so this mapping is an expression that "
            "always holds, and any one person's approval is enough."
        )
        yield Fault("unknown-key", message, suggest(approve.strays[0], Terms.model_fields, "keys"))


def _step(graph: Graph, step: Step) -> Iterator[tuple[Trail, Fault]]:
    yield from _condition(graph, "when", step.when)
    yield from _condition(graph, "approve", step.approve)
    yield from ((("approve",), fault) for fault in _strays(step.approve))
    for expression in step.recheck:
        reads_results = any(path[:2] == ("meta", "results") for path in expression.paths)
        if {"input", "meta"}.issuperset(expression.names) and not reads_results:
            message = f"`{expression.text}` rests on no read, so it cannot change."
            yield ("recheck",), Fault("no-effect", message, "Name a step that reads.")
    tool = graph.tools.get(step.call.tool)
    for name, argument in step.call.named.items():
        if not argument.names and re.search(r"\{(input|state)\.\w+\}", argument.text):
            message = f"the braces in {argument.text} are sent as they are."
            yield ("call",), Fault("plain-braces", message, "Put an f before the quote.")
        parameter = tool.function.parameters.get(name) if tool else None
        declared = graph.spec.input.get(argument.text.removeprefix("input."))
        if parameter and parameter.is_secret and declared and not declared.is_secret:
            message = f"'{name}' is a secret, but `{argument.text}` is stored in the journal."
            yield ("call",), Fault("plain-secret", message, "Declare the input as SecretStr.")


def _tools(graph: Graph) -> Iterator[tuple[Trail, Fault]]:
    written = {identifier(name): name for name in graph.spec.policies}
    for name, tool in graph.tools.items():
        trail: Trail = ("policies", written[name]) if name in written else ("tools",)
        yield from ((trail, fault) for approve in tool.approve for fault in _strays(approve))
        declared = getattr(tool.function.function, MARK, {}).get("effect")
        if declared == "write" and tool.effect.kind == "read":
            message = f"{name} says that it writes, and as a read it may be made twice."
            yield trail, Fault("write-as-read", message, "Remove `effect` from its policy.")
        if tool.policy.idempotent_for not in (None, math.inf) and not tool.idempotent:
            message = f"{name} has `idempotent_for`, but takes no idempotency key."
            hint = "Give it a parameter called idempotency_key, and send that to its provider."
            yield trail, Fault("no-effect", message, hint)
        if tool.function.certain is not None and tool.effect.kind == "read":
            message = f"{name} has `certain`, but a read is never in doubt."
            yield trail, Fault("no-effect", message, "Remove it, or declare the tool a write.")
        if tool.policy.key and not tool.policy.key.names and tool.function.parameters:
            message = f"the key of {name} is the same for every call, so only one is ever made."
            yield trail, Fault("constant-key", message, "Put an argument in it, in braces.")
