"""The observer turns results into facts, and doubts them."""

from __future__ import annotations

from typing import Any

from rolegraph._base.expressions.readings import readings, worded
from rolegraph._engine.context import Context
from rolegraph._engine.roles.arguments import Inputs
from rolegraph._engine.roles.prompting import ask
from rolegraph._graph.spec import Observer
from rolegraph._graph.spec.models import reply_model
from rolegraph._state.provenance import Origin, origin_of
from rolegraph.run import Failure


async def observe(context: Context, node: Observer) -> list[Failure]:
    frame, name = context.frame, context.frame.at
    inputs = Inputs.of(context, node)
    facts: Any
    if node.prompt:
        facts, origin = await ask(inputs, reply_model(node.returns) if node.returns else None)
    else:
        facts, origin = await inputs.call() if node.uses else ({}, Origin())
    # Later facts and `expect` read the node's own name, and see the facts so far.
    inputs.values[name], inputs.origins[name] = facts, origin
    for fact, expression in (node.facts or {}).items():
        facts[fact], origin.parts[fact] = inputs.evaluate(expression)
    frame.set(name, facts, origin)

    doubts = []
    for expectation, condition in node.expect.items():
        if not condition(inputs.values):
            for read in filter(None, origin_of(condition.paths, inputs.origins).reads):
                frame.calls[read].freshness = "doubted"
            found = worded(readings(condition, inputs.values))
            message = f"expected that {expectation}, but `{condition.text}` is false{found}"
            doubts.append(Failure(name, "doubt", message, name))
    return doubts
