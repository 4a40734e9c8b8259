"""Verify a plan that a model wrote, and word every fault so that the model can mend it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.expressions import EvaluationError, Expression
from rolegraph._base.secrets import markers
from rolegraph._base.values import Unstorable, to_value
from rolegraph._checks.calls import call_faults
from rolegraph._checks.shapes import shape_of
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import PlanError, Step, ToolCall, compile_plan
from rolegraph._graph.spec.base import Name
from rolegraph._graph.tools.registry import Tool
from rolegraph._graph.tools.schemas import Shape
from rolegraph.errors import ToolFailure

_NAME = TypeAdapter(Name)
_CONTAINERS = {"list", "dict"}


def verify(
    statements: list[tuple[str, str]],
    graph: Graph,
    allowed: Mapping[str, Tool],
    known: Mapping[str, Any],
    max_steps: int,
) -> list[str]:
    """List a plan's faults. `known` has the values that it may read beside its own steps."""
    if len(statements) > max_steps:
        return [f"The plan has {len(statements)} steps. Write at most {max_steps}."]
    faults: list[tuple[str, Fault]] = []
    calls: list[tuple[str, ToolCall]] = []
    names: set[str] = set()
    for name, text in statements:
        faults += [(name, fault) for fault in _name_faults(name, names, known)]
        names.add(name)
        try:
            calls.append((name, ToolCall.of(text)))
        except Fault as fault:
            hint = fault.hint
            if "cannot be read" in fault.message or fault.code == "not-a-call":
                hint = "Write one call, as name = tool(argument=value), with text in quotes."
            elif "`uses`" in hint:
                hint = "Use plain values, the names of steps and their fields."
            faults.append((name, Fault(fault.code, fault.message, hint)))
    shapes = {name: allowed[call.tool].returns for name, call in calls if call.tool in allowed}
    for name, call in calls:
        found = [*_tool_faults(call, graph, allowed), *_name_reads(call, names, known)]
        found += value_faults(call, allowed.get(call.tool), shapes, known)
        faults += [(name, fault) for fault in found]
    try:
        compile_plan(
            {name: Step.model_construct(call=call) for name, call in calls}, graph.effect_of
        )
    except PlanError as error:
        hint = "A step cannot use its own result."
        faults += [(name, Fault(fault.code, fault.message, hint)) for name, fault in error.faults]
    return list(dict.fromkeys(f"Step '{name}': {fault}" for name, fault in faults))


def _name_faults(name: str, earlier: set[str], known: Mapping[str, Any]) -> Iterator[Fault]:
    try:
        is_valid = _NAME.validate_python(name) == name
    except ValidationError:
        is_valid = False
    if name in earlier:
        yield Fault("repeated-key", "two steps have this name.", "Give each its own.")
    elif name in known or not is_valid:
        yield Fault("bad-name", "a step cannot have this name.", "Use another plain word.")


def _tool_faults(call: ToolCall, graph: Graph, allowed: Mapping[str, Tool]) -> Iterator[Fault]:
    if call.tool in allowed:
        yield from call_faults(call, graph)
    else:
        what = "you may not call" if call.tool in graph.tools else "there is no tool"
        yield Fault("unknown-tool", f"{what} '{call.tool}'.", suggest(call.tool, allowed, "tools"))


def _name_reads(call: ToolCall, steps: set[str], known: Mapping[str, Any]) -> Iterator[Fault]:
    for name in dict.fromkeys(path[0] for path in call.paths):
        if name not in steps and name not in known:
            hint = suggest(name, [*steps, *known], "names")
            if name in known.get("input", ()):
                hint = f"Write input.{name}."
            yield Fault("unknown-name", f"nothing is called '{name}'.", hint)


def value_faults(
    call: ToolCall, tool: Tool | None, shapes: Mapping[str, Shape], known: Mapping[str, Any]
) -> list[Fault]:
    faults: list[Fault] = []
    parameters = tool.planned.parameters if tool else {}
    arguments = dict(zip(parameters, call.positional, strict=False)) | call.named
    for part in call.spread:
        shape_of(part.text, shapes, faults)
    for name, part in arguments.items():
        if all(read in known for read in part.names):
            faults += _known_value_faults(name, part, tool, known)
            continue
        shape = shape_of(part.text, shapes, faults)
        if tool and name in parameters and not parameters[name].takes_other_forms:
            schema = tool.function.schema
            faults += _fit(name, part, shape, Shape(schema["properties"].get(name), schema))
    return faults


def _known_value_faults(
    name: str, part: Expression, tool: Tool | None, known: Mapping[str, Any]
) -> Iterator[Fault]:
    try:
        value = to_value(part(known))
        if tool and not markers(value):
            for key, mended in tool.function.mended({name: value}).items():
                if parameter := tool.function.parameter(key):
                    parameter.convert(mended)
    except (EvaluationError, Unstorable) as error:
        yield Fault("expression", f"{error}")
    except ToolFailure as failure:
        yield Fault("wrong-type", f"{failure.message}.")


def _fit(name: str, part: Expression, given: Shape, wanted: Shape) -> Iterator[Fault]:
    """Refuse only what no conversion could mend: a list, a mapping and a plain value differ."""
    kinds = [shape.kinds() for shape in (given, wanted)]
    if kinds[0] and kinds[1]:
        forms = [{kind if kind in _CONTAINERS else "" for kind in found or ()} for found in kinds]
        if not forms[0] & forms[1]:
            is_a = " or ".join(sorted(kinds[0]))
            message = f"argument '{name}' takes {wanted.worded(3)}, but `{part.text}` is a {is_a}."
            fields = given.fields()
            yield Fault("wrong-type", message, suggest(name, fields, "fields") if fields else "")
