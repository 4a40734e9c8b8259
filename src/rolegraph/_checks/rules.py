"""Check that each rule fits its tool, so that none can match nothing or never be false."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import networkx as nx

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._checks.calls import argument_faults, call_faults
from rolegraph._checks.comparisons import comparison_faults, constant_faults, sort_of
from rolegraph._checks.model_plans import value_faults
from rolegraph._checks.shapes import calls_shape, field_faults, input_shape
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import ToolCall, identifier
from rolegraph._graph.source import Trail
from rolegraph._graph.spec import Policy
from rolegraph._graph.tools.registry import Tool
from rolegraph._graph.tools.schemas import Shape

_Found = Iterator[tuple[Trail, Fault]]


def ruled_tools(graph: Graph) -> Iterator[tuple[str, Policy, list[Tool]]]:
    """Yield each policy that has rules, by its key, with the tools of that name that it binds."""
    for written, policy in graph.spec.policies.items():
        found = (member.tools.get(identifier(written)) for member in graph.family())
        if policy.has_rules:
            yield written, policy, [tool for tool in found if tool]


def check_rules(graph: Graph) -> None:
    for written, policy, tools in ruled_tools(graph):
        found = [*_givens(graph, policy), *_order(policy), *_slips(graph, written, policy)]
        for tool in tools:
            found += [*_fit(policy, tool), *_types(graph, policy, tool)]
        distinct = {(trail, str(fault)): fault for trail, fault in found}
        for (inner, _), fault in distinct.items():
            graph.report(("policies", written, *inner), fault)


def _slips(graph: Graph, written: str, policy: Policy) -> _Found:
    if graph.rules[identifier(written)] is not policy:
        message = f"'{written}' has rules under another spelling too."
        yield (), Fault("name-clash", message, "Spell it one way, here and in any file extended.")
    for sentence, condition in policy.require.items():
        yield from ((("require", sentence), fault) for fault in constant_faults(condition))
    place = graph.source.problem(("policies", written, "confirm", "say"), Fault("syntax", ""))
    if policy.confirm and re.search(r"(confirm|say): +[^\s'\"|>].* #[^\s#]", place.excerpt or ""):
        message = "YAML takes what follows ` #` for a comment, so the question is cut short."
        yield ("confirm",), Fault("syntax", message, "Put the whole question in quotes.")


def _givens(graph: Graph, policy: Policy) -> _Found:
    for name, call in policy.given.items():
        trail, tool = ("given", name), graph.tools.get(call.tool)
        faults = argument_faults(call, tool.function) if tool else call_faults(call, graph)
        yield from ((trail, fault) for fault in faults)
        if name == "args":
            yield trail, Fault("bad-name", "in a rule, 'args' is the call's arguments.")
        if tool and (tool.effect.kind != "read" or tool.is_graph or tool.prompt):
            message = f"a `given` is made unasked, and {call.tool} is no function that reads."
            yield trail, Fault("conflicting-keys", message, "If it is, give it effect='read'.")
        elif tool and tool.approve:
            message = f"a `given` is made unasked, and {call.tool} has an `approve`."
            yield trail, Fault("conflicting-keys", message, "Read this with another tool.")


def _order(policy: Policy) -> _Found:
    """Bound arguments come first, with the `given` reads that they need, and then the others."""
    needs = nx.DiGraph(
        (name, path[0]) for name, call in policy.given.items() for path in call.paths
    )
    for group in nx.strongly_connected_components(needs):
        if len(group) > 1 or needs.has_edge(*group, *group):
            message = f"{' and '.join(sorted(group))} cannot be read before {min(group)} is."
            yield ("given", min(group)), Fault("dependency-cycle", message, "Rename the `given`.")
    first = [(("bind", name), list(value.paths)) for name, value in policy.bind.items()]
    first += [(("given", name), policy.given[name].paths) for name in policy.givens_of_bind]
    for trail, paths in first:
        read = {path[1] if path[0] == "args" and path[1:] else path[0] for path in paths}
        for name in sorted(read & policy.bind.keys() - {"input", "state", "meta"}):
            message = f"'{name}' is bound, so nothing that `bind` needs can read it."
            yield trail, Fault("dependency-cycle", message, "Write out what it is bound to.")


def _fit(policy: Policy, tool: Tool) -> _Found:
    function = tool.function
    for name in policy.bind:
        if name not in function.parameters and (
            name in function.injected or not function.takes_any
        ):
            hint = suggest(name, function.parameters, "arguments")
            yield ("bind", name), Fault("unknown-argument", f"{tool.name} takes no '{name}'.", hint)
    for name in policy.given:
        if name in function.parameters:
            message = f"'{name}' is also an argument of {tool.name}."
            yield ("given", name), Fault("name-clash", message, "Rename the `given`.")
    if policy.quota and (tool.is_graph or tool.effect.kind == "read"):
        what = "is a graph" if tool.is_graph else "only reads"
        message = f"a `quota` counts writes, and {tool.name} {what}."
        hint = "Put it on the tool that writes. To pace a read, use `rate`."
        yield ("quota",), Fault("conflicting-keys", message, hint)


def _types(graph: Graph, policy: Policy, tool: Tool) -> _Found:
    args = Shape.of(tool.function.schema)
    shapes = {n: Shape(part, args.root) for n, part in args.schema.get("properties", {}).items()}
    givens = {name: graph.tools.get(call.tool) for name, call in policy.given.items()}
    shapes |= {name: read.returns for name, read in givens.items() if read}
    shapes |= {"args": args, "input": input_shape(graph), "meta": calls_shape(graph)}
    shapes.pop("state", None)
    parts = [*policy.expressions(), *([(("approve",), policy.approve)] if policy.approve else [])]
    if policy.approve and policy.approve.terms:
        parts += [(("approve",), part) for part in policy.approve.terms.parts]
    for trail, whole in parts:
        for part in [part for _, part, _ in whole.pieces if part] if whole.pieces else [whole]:
            faults = [*field_faults(part, shapes, thorough=True), *comparison_faults(part, shapes)]
            yield from ((trail, fault) for fault in faults)
    bound = ToolCall("", tool.name, (), {}, ())
    calls = [(("given", name), policy.given[name], read) for name, read in givens.items()]
    calls += [(("bind", n), replace(bound, named={n: v}), tool) for n, v in policy.bind.items()]
    for trail, call, called in calls:
        faults = value_faults(call, called and replace(called, rules=()), shapes, {})
        yield from ((trail, fault) for fault in faults if fault.code != "unknown-field")
    for index, quota in enumerate(policy.quota):
        for key, amount in (("sum", quota.sum), ("max", quota.max)):
            if amount and (sort := sort_of(amount, shapes)) not in (None, "a number"):
                message = f"`{amount.text}` is {sort}, and a quota needs a number."
                yield ("quota", index, key), Fault("wrong-type", message)
