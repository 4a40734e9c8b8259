"""What a planner, an observer or an evaluator reads, and the call of the function that it uses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rolegraph._base.expressions import Expression
from rolegraph._engine.context import Context
from rolegraph._graph.spec.base import DEFAULT_TIMEOUT
from rolegraph._graph.spec.nodes import Thinker
from rolegraph._state.provenance import Origin, origin_of
from rolegraph.errors import ToolFailure


@dataclass
class Inputs:
    """The run's values, with the node's `with` laid over them."""

    context: Context
    node: Thinker
    values: dict[str, Any]
    origins: dict[str, Origin]

    @classmethod
    def of(cls, context: Context, node: Thinker) -> Inputs:
        run = cls(context, node, context.frame.names(), dict(context.frame.origins))
        bound = {name: run.evaluate(expression) for name, expression in node.bindings.items()}
        for name, (value, origin) in bound.items():
            run.values[name], run.origins[name] = value, origin
        return run

    def evaluate(self, expression: Expression) -> tuple[Any, Origin]:
        value = self.context.vault.admit(expression(self.values))
        return value, origin_of(expression.paths, self.origins)

    async def call(self) -> tuple[Any, Origin]:
        """Call the node's function, with its parameters filled by name."""
        context, node = self.context, self.node
        function = context.graph.functions[context.frame.at]
        wanted = [*function.parameters, *(node.bindings if function.takes_any else ())]
        args = {name: self.values[name] for name in wanted if name in self.values}
        for name, parameter in function.parameters.items():
            if parameter.required and name not in args:
                message = f"{function.name} needs '{name}', which is unset. Give it a default."
                raise ToolFailure("error", message)
        timeout = node.timeout or DEFAULT_TIMEOUT
        outcome = await context.world.apply(
            function, args, timeout, context.frame.at, context.visit
        )
        if outcome.kind:
            raise ToolFailure(outcome.kind, outcome.message, outcome.data)
        return outcome.value, origin_of([(name,) for name in args], self.origins)
