"""Check that a step calls a tool that exists, with arguments that it takes."""

from __future__ import annotations

from collections.abc import Iterator

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import Step, ToolCall
from rolegraph._graph.tools.function import Function


def step_faults(step: Step, graph: Graph) -> Iterator[tuple[str, Fault]]:
    """Yield what is wrong with a step's calls, each with the key at which it stands."""
    for key, call in (("call", step.call), ("undo", step.undo)):
        if call is None:
            continue
        faults = list(call_faults(call, graph))
        if faults and graph.is_shipped and call.tool in graph.supplied and call.tool in graph.tools:
            faults = [_misfit(call, graph, faults[0].code)]
        yield from ((key, fault) for fault in faults)
    tool = graph.tools.get(step.call.tool)
    if tool and tool.is_graph and (step.timeout or tool.policy.timeout or tool.policy.key):
        message = f"{tool.name} is a graph, so it takes no `timeout` and no `key`."
        yield "call", Fault("conflicting-keys", message, "Give it a budget, and its writes keys.")
    if step.undo and graph.effect_of(step.call.tool).kind == "read":
        message = f"{step.call.tool} only reads, so there is nothing to undo."
        yield "undo", Fault("conflicting-keys", message, "Remove `undo`.")


def _misfit(call: ToolCall, graph: Graph, code: str) -> Fault:
    """Nobody mends a shipped file, so put a fault of a supplied tool to whoever supplied it."""
    taken = ", ".join(graph.tools[call.tool].function.parameters)
    given = ", ".join([*(part.text for part in call.positional), *call.named])
    message = f"the {call.tool}({taken}) that was supplied does not fit {call.tool}({given})."
    hint = "Give it those parameters."
    if call.tool not in graph.needs:
        hint += f" If it is not meant as this graph's '{call.tool}', rename it."
    return Fault(code, message, hint)


def call_faults(call: ToolCall, graph: Graph) -> Iterator[Fault]:
    if call.tool not in graph.tools:
        if call.tool not in graph.needs and graph.has_all_tools:
            hint = suggest(call.tool, [*graph.tools, *graph.needs], "tools")
            if not graph.tools:
                hint = "List its file under `tools`, or its name under `needs`."
            if graph.is_open and not hint.startswith("Did you mean"):
                hint = "Pass it with tools= or --tools FILE."
            yield Fault("unknown-tool", f"there is no tool '{call.tool}'.", hint)
        return
    yield from argument_faults(call, graph.tools[call.tool].planned)


def argument_faults(call: ToolCall, function: Function) -> Iterator[Fault]:
    by_place = list(function.parameters)[: len(call.positional)]
    if len(by_place) < len(call.positional):
        message = f"{call.tool} takes {len(by_place)} arguments, not {len(call.positional)}."
        yield Fault("unknown-argument", message, "Name each argument.")
    for name in call.named.keys() & by_place:
        yield Fault("repeated-argument", f"the argument '{name}' is given twice.")
    yield from function.name_faults([*by_place, *call.named], complete=not call.spread)
