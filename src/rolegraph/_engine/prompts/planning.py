"""The words in which a planner is told its tools, and what became of its last plan."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from rolegraph._engine.prompts.data import as_data
from rolegraph._graph.plans import identifier
from rolegraph._graph.spec import Planner
from rolegraph._graph.tools.registry import Tool
from rolegraph._graph.tools.schemas import Shape

_FORMAT = """\
You write plans of tool calls. Write the whole plan now, one step on each line:

first = some_tool(argument="text")
second = other_tool(argument=first.field)

- Give each step a different name. A value is a Python literal, the name of a step, or a field of \
one, such as first.items[0].id.
- Use only the tools below, and no other code. Never guess a value that a tool can give you.
- Steps that do not use each other run at the same time.
- Write at most {max_steps} steps. If no tool is needed, write "Answer:" and then your answer."""

_REUSABLE = """\
This plan will also serve other tasks of its kind. So, wherever a name or a field of one gives the \
value that you need, write that and not the value."""

_NATIVE = "Call the tools that you need. When you need no more, reply with your answer."


def instructions(
    node: Planner, tools: Iterable[Tool], readable: list[str], *, is_native: bool, has_kind: bool
) -> str:
    parts = [_NATIVE]
    if not is_native:
        parts = [_FORMAT.format(max_steps=node.max_steps)]
        parts += [f"A value may also be one of these names: {', '.join(readable)}"] * bool(readable)
        parts.append("Tools:\n\n" + "\n".join(map(_signature, tools)))
    parts += [f"Goal: {node.goal}"] * bool(node.goal)
    if node.constraints:
        parts.append("Constraints:\n" + "\n".join(f"- {line}" for line in node.constraints))
    return "\n\n".join(parts + [_REUSABLE] * has_kind)


def _signature(tool: Tool) -> str:
    function = tool.planned
    whole = Shape.of(function.schema)
    arguments, notes = [], []
    for name, parameter in function.parameters.items():
        shape = Shape(function.schema["properties"].get(name), whole.root)
        takes = shape.worded() + ("" if parameter.required else " = optional")
        is_plain = identifier(name) == name
        arguments.append(f"{name}: {takes}" if is_plain else f"**{{{name!r}: {takes}}}")
        notes += [f"{name}: {shape.description}"] * bool(shape.description)
    arguments += ["**others"] * function.takes_any
    returns = tool.returns.worded()
    head = f"{tool.name}({', '.join(arguments)})" + ("" if returns == "Any" else f" -> {returns}")
    effect = "It changes things." if tool.effect.kind == "write" else ""
    lines = [" ".join(f"{tool.description} {effect}".split()), *notes, *_rules(tool)]
    return "\n    ".join([head, *filter(None, lines)])


def definition(tool: Tool) -> dict[str, Any]:
    """Describe a tool for a provider's own tool calling."""
    returns = tool.returns.worded()
    about = tool.description + ("" if returns == "Any" else f"\nReturns {returns}")
    about = "\n".join([about, *_rules(tool)])
    described = {"name": tool.name, "description": about.strip() or tool.name}
    return {"type": "function", "function": described | {"parameters": tool.planned.schema}}


def _rules(tool: Tool) -> list[str]:
    """Tell a model what a call must meet, so that it can avoid a refusal."""
    sentences = [sentence for policy in tool.rules for sentence in policy.require]
    sentences += [quota.sentence for policy in tool.rules for quota in policy.quota]
    lines = [f"A call is refused unless: {'; '.join(dict.fromkeys(sentences))}."] * bool(sentences)
    confirms = [policy.confirm for policy in tool.rules if policy.confirm]
    where = " where that is needed" if all(confirm.when for confirm in confirms) else ""
    asks = f"Calling it asks the user to confirm{where}, so do not ask first."
    return lines + [asks] * bool(confirms)


def repair_note(
    plan: str, outcomes: Mapping[str, str], failures: list[str], verdict: Any, limit: int
) -> str:
    parts = [f"This reply was tried, and did not succeed:\n{plan}"] * bool(plan)
    if outcomes:
        parts.append("Its results:\n" + "\n".join(f"{k}: {v}" for k, v in outcomes.items()))
    if failures:
        parts.append("What went wrong:\n" + "\n".join(failures))
    if verdict is not None:
        parts.append(f"The verdict on it: {as_data(verdict, limit)}")
    parts.append(
        "Reply again, with all of this corrected. Give the whole plan, with the steps that worked: "
        "a call that has finished is not made twice."
    )
    return "\n\n".join(parts)
