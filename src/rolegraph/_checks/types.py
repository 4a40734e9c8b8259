"""Where the types of inputs and results are known, check the fields and arguments that use them."""

from __future__ import annotations

from collections import Counter

from rolegraph._checks.expression_sites import sites
from rolegraph._checks.model_plans import value_faults
from rolegraph._checks.shapes import calls_shape, field_faults, input_shape
from rolegraph._graph.graph import Graph
from rolegraph._graph.tools.schemas import Shape


def check_types(graph: Graph) -> None:
    shapes = known_shapes(graph)
    for site in sites(graph):
        known = {n: shapes[n] for n in site.expression.names if n in shapes and n not in site.own}
        faults = field_faults(site.expression, known)
        graph.problems += [site.source.problem(site.trail, fault) for fault in faults]
    for planner, plan in graph.written.items():
        bound = getattr(graph.spec.nodes[planner], "bindings", {})
        for name, step in plan.steps.items():
            read = {path[0] for path in step.call.paths}.difference(bound, step.loop_names)
            known = {key: shapes[key] for key in read if key in shapes}
            for fault in value_faults(step.call, graph.tools.get(step.call.tool), known, {}):
                if fault.code != "unknown-field":
                    graph.problems.append(plan.source.problem((*plan.trail, name, "call"), fault))


def known_shapes(graph: Graph) -> dict[str, Shape]:
    shapes = {"input": input_shape(graph), "meta": calls_shape(graph)}
    steps = [pair for plan in graph.written.values() for pair in plan.steps.items()]
    uses = Counter(name for name, _ in {(name, step.call.tool) for name, step in steps})
    for name, step in steps:
        if uses[name] == 1 and (tool := graph.tools.get(step.call.tool)):
            each = tool.returns
            listed = Shape({"type": "array", "items": each.schema}, each.root)
            shapes[name] = listed if step.for_each else each
    for name, function in graph.functions.items():
        if graph.spec.nodes[name].role == "observer":
            shapes[name] = Shape.of(function.result.value_schema())
    return shapes
