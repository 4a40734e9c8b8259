"""Hold each `stop` edge to the output that the graph declares, or that its caller expects."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.expressions import EvaluationError, Expression, parse
from rolegraph._checks.shapes import shape_of
from rolegraph._checks.types import known_shapes
from rolegraph._graph.graph import Graph
from rolegraph._graph.spec import Edge
from rolegraph._graph.spec.inputs import Type
from rolegraph._graph.spec.outputs import accept_part, as_declared, schema_of
from rolegraph._graph.tools.schemas import Shape
from rolegraph.errors import Problem

_FORMS = {"list": "a list", "dict": "a mapping"}
_NOTHING = Expression.of("None")


def check_outputs(graph: Graph) -> None:
    if (declared := graph.spec.output) is None:
        return
    wanted, shapes = schema_of(declared), known_shapes(graph)
    if not isinstance(declared, Type):
        wanted["required"] = [name for name, field in declared.items() if field.required]
        wanted["additionalProperties"] = False
    for trail, edge in _stops(graph):
        faults = [*_misfits(edge, Shape.of(wanted), shapes)] or [*_wrong_constants(graph, edge)]
        graph.problems += [graph.source.problem(trail, fault) for fault in faults]


def problems_for_caller(graph: Graph, schema: dict[str, Any]) -> list[Problem]:
    """List the ways in which the graph's output cannot be one of the caller's type."""
    wanted, shapes = Shape.of(schema), known_shapes(graph)
    if (declared := graph.spec.output) is not None:
        faults = _of_shapes("the output", Shape.of(schema_of(declared)), wanted)
        return [graph.source.problem(("output",), fault) for fault in faults]
    return [
        graph.source.problem(trail, fault)
        for trail, edge in _stops(graph)
        for fault in _misfits(edge, wanted, shapes)
    ]


def _stops(graph: Graph) -> Iterator[tuple[tuple[str | int, ...], Edge]]:
    for name, edges in graph.spec.edges.items():
        for index, edge in enumerate(edges):
            if edge.kind == "stop":
                yield ("edges", name, index, "output" if edge.output else "stop"), edge


def _fields(output: Expression) -> dict[str, str] | None:
    """Give the source of each field, if the expression spells out a mapping."""
    with contextlib.suppress(Fault):  # A mapping of expressions may not read back as one.
        if isinstance(tree := parse(output.text), ast.Dict):
            names = [key.value for key in tree.keys if isinstance(key, ast.Constant)]
            if len(names) == len(tree.keys):
                return dict(zip(map(str, names), map(ast.unparse, tree.values), strict=True))
    return None


def _shape(text: str, shapes: Mapping[str, Shape]) -> Shape:
    with contextlib.suppress(Fault):
        return shape_of(text, shapes, [])
    return Shape()


def _misfits(edge: Edge, wanted: Shape, shapes: Mapping[str, Shape]) -> Iterator[Fault]:
    if edge.output is None:
        if all(_needs_a_value(option) for option in wanted.options()):
            message = "this edge has no `output`, and a run that stops must give one."
            yield Fault("missing-key", message, "Give it one, or make it an `escalate` edge.")
    elif fields := _fields(edge.output):
        given = {name: _shape(text, shapes) for name, text in fields.items()}
        yield from _of_kinds("the output", Shape({"type": "object"}), wanted)
        yield from _of_fields(given, wanted)
    else:
        yield from _of_shapes(f"`{edge.output.text}`", _shape(edge.output.text, shapes), wanted)


def _needs_a_value(option: dict[str, Any]) -> bool:
    has_defaults = "properties" in option and not option.get("required")
    return option.get("type", "null") != "null" and not has_defaults


def _of_shapes(subject: str, given: Shape, wanted: Shape) -> Iterator[Fault]:
    yield from _of_kinds(subject, given, wanted)
    if fields := given.fields():
        yield from _of_fields(fields, wanted)


def _of_fields(given: Mapping[str, Shape], wanted: Shape) -> Iterator[Fault]:
    if not (fields := wanted.fields()):
        return
    [schema] = [option for option in wanted.options() if "properties" in option]
    for name in (name for name in schema.get("required", ()) if name not in given):
        yield Fault("missing-key", f"the output lacks '{name}'.", "Add it, or make it optional.")
    for name, shape in given.items():
        if name in fields:
            yield from _of_kinds(f"the output's '{name}'", shape, fields[name])
        elif schema.get("additionalProperties") is False:
            message = f"the output has '{name}', which is not declared."
            yield Fault("unknown-field", message, suggest(name, fields, "fields"))


def _of_kinds(subject: str, given: Shape, wanted: Shape) -> Iterator[Fault]:
    """Refuse only what no conversion could mend."""
    has, takes = (
        {_FORMS.get(k, "a single value") for k in it.kinds() or ()} for it in (given, wanted)
    )
    if has and takes and has.isdisjoint(takes):
        message = f"{subject} must be {' or '.join(sorted(takes))}, but it is {min(has)}."
        yield Fault("wrong-type", message, "Mend the value, or its declared type.")


def _wrong_constants(graph: Graph, edge: Edge) -> Iterator[Fault]:
    declared, output = graph.spec.output, edge.output or _NOTHING
    assert declared is not None
    try:
        if not output.names:
            as_declared(declared, output({}))
        elif not isinstance(declared, Type):
            for name, text in (_fields(output) or {}).items():
                if name in declared and not (part := Expression.of(text)).names:
                    accept_part(declared[name], part({}), f"the output's '{name}'")
    except EvaluationError as error:
        yield Fault("expression", f"{error}")
    except Fault as fault:
        yield fault
