"""The evaluator judges progress. A verdict that is not ok is a value, never a failure."""

from __future__ import annotations

from typing import Any

from pydantic import ValidationError

from rolegraph._base.codec import show
from rolegraph._base.verdict import Verdict
from rolegraph._engine.context import Context
from rolegraph._engine.roles.arguments import Inputs
from rolegraph._engine.roles.prompting import ask
from rolegraph._graph.spec import Evaluator
from rolegraph._graph.spec.models import reply_model
from rolegraph._state.provenance import origin_of
from rolegraph.errors import ToolFailure

# Feedback comes first, so that the model gives its reasons before its verdict.
_ASKED = {
    "feedback": (str, "", "Your reasons, and what to change"),
    "ok": (bool, ..., "Whether it passes"),
}


async def evaluate(context: Context, node: Evaluator) -> None:
    inputs = Inputs.of(context, node)
    if node.prompt:
        value, origin = await ask(inputs, reply_model(node.returns or {}, _ASKED))
        verdict = _verdict(value, "the model")
    elif node.uses:
        value, origin = await inputs.call()
        verdict = _verdict(value, node.uses)
    else:
        conditions = node.require or {}
        unmet = [name for name, condition in conditions.items() if not condition(inputs.values)]
        origin = origin_of([p for c in conditions.values() for p in c.paths], inputs.origins)
        verdict = Verdict(
            ok=not unmet,
            label=unmet[0] if unmet else None,
            score=1 - len(unmet) / (len(conditions) or 1),
            feedback=f"Not met: {'; '.join(unmet)}." if unmet else "",
            unmet=unmet,
        )
    context.frame.judge = context.frame.at
    context.frame.set(context.frame.at, context.vault.admit(verdict), origin)


def _verdict(value: Any, function: str) -> Verdict:
    try:
        return Verdict.model_validate({"ok": value} if isinstance(value, bool) else value)
    except ValidationError:
        wanted = "a Verdict, a bool, or a mapping with `ok`"
        message = f"{function} must return {wanted}, and it returned {show(value, 200)}"
        raise ToolFailure("invalid", message) from None
