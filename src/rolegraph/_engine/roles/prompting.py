"""What the roles share when a model does their work."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import Expression
from rolegraph._engine.calls.model_calls import ModelRequest, request_for
from rolegraph._engine.calls.pipeline import CallPipeline
from rolegraph._engine.calls.site import CallSite
from rolegraph._engine.prompts.attachments import Content
from rolegraph._engine.prompts.data import opening_of, render
from rolegraph._engine.roles.arguments import Inputs
from rolegraph._graph.spec.inputs import to_messages
from rolegraph._graph.tools.registry import Tool
from rolegraph._state.provenance import Origin, origin_of
from rolegraph.errors import ToolFailure


def alias_of(inputs: Inputs) -> str:
    return inputs.context.graph.models.alias(inputs.node.model)


def gives_answer(inputs: Inputs) -> bool:
    """Whether the node's reply is worth showing as it comes, being part of the run's output."""
    context = inputs.context
    return not context.caller and context.frame.at in context.graph.spec.answering


def data_limit(inputs: Inputs) -> int:
    return inputs.node.data_limit or inputs.context.graph.models.spec(alias_of(inputs)).data_limit


def prompt_and_history(inputs: Inputs) -> tuple[Content, list[dict[str, Any]]]:
    node = inputs.node
    assert node.prompt is not None
    own = {"input"}
    own |= {name for name, value in node.bindings.items() if own.issuperset(value.names)}
    try:
        history = to_messages(node.messages(inputs.values) or []) if node.messages else []
    except Fault as fault:
        raise ToolFailure("error", f"`messages` is wrong: {fault}") from None
    return render(node.prompt, inputs.values, own, data_limit(inputs)), history


async def consult(inputs: Inputs, request: ModelRequest) -> tuple[Any, Origin]:
    """Put a request to the node's model, unless its reply is kept. Raises `ToolFailure`."""
    context, node, name = inputs.context, inputs.node, inputs.context.frame.at
    tool = Tool.of_model(context.graph.models, alias_of(inputs), node.timeout)
    calls = CallPipeline(
        context, f"{name}/model", await context.world.earlier(context.visit), {}, 1
    )
    call = calls.index.find(tool, {}, request.signature, request.signature, adopt=True)
    call.model = request.prompt.model
    value = await calls.settle(call, CallSite(step=name, tool=tool, request=request))
    read: list[Expression | None] = [node.prompt, node.messages]
    origin = origin_of([path for part in read if part for path in part.paths], inputs.origins)
    origin.reads.append(call.id)  # So a doubt about the reply makes the model reply again.
    return value, origin


async def ask(inputs: Inputs, shape: type[BaseModel] | None) -> tuple[Any, Origin]:
    text, history = prompt_and_history(inputs)
    shown, opening = gives_answer(inputs), opening_of(inputs.node.prompt)
    request = request_for(
        inputs.context, alias_of(inputs), text, history, shape, opening=opening, is_answer=shown
    )
    return await consult(inputs, request)
