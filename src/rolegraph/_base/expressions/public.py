"""The expression language for functions and tools that take conditions as data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from rolegraph._base.expressions import EvaluationError, Expression
from rolegraph._base.values import Unstorable, to_value
from rolegraph.errors import Fault, ToolFailure


def expression(text: str) -> Callable[[Mapping[str, Any]], Any]:
    """Compile `text` to a function of the names that it reads. It is safe on untrusted text.

    Text that cannot be read, and a call that has no value, raise `ToolFailure("invalid", …)`.
    """
    try:
        compiled = Expression.of(text)
    except Fault as fault:
        raise ToolFailure("invalid", str(fault)) from None

    def evaluate(names: Mapping[str, Any]) -> Any:
        try:
            return compiled(
                {name: to_value(names[name]) for name in compiled.names if name in names}
            )
        except (EvaluationError, Unstorable) as error:
            raise ToolFailure("invalid", str(error)) from None

    return evaluate
