"""Work out the new value of a piece of state, at the cost of what is new in it.

A list that has only grown, as in `state.pages + [page]`, holds the very items that it held before.
Those have been weighed against the limit on an expression's work, and cleared of secrets.
"""

from __future__ import annotations

from collections.abc import Mapping
from operator import is_
from typing import Any

from rolegraph._base.expressions import Expression
from rolegraph._base.expressions.operations import Scope
from rolegraph._engine.context import Context


def new_value(context: Context, name: str, value: Expression, names: Mapping[str, Any]) -> Any:
    vault, (old, weight) = context.vault, context.weighed.pop(name, ([], 0))
    kept, was_weighed = 0, False  # What is only passed on is not weighed.

    def weigh(scope: Scope, result: Any) -> None:
        nonlocal kept, weight, was_weighed
        has_grown = type(result) is list and len(result) >= len(old) and all(map(is_, old, result))
        kept, before = len(old) * has_grown, scope.work
        scope.spend(weight * has_grown)
        scope.weigh(result[kept:] if kept else result)
        weight, was_weighed = before - scope.work, True

    result = value(names, weigh)
    if kept and not vault.is_watching:  # A secret that is found later may stand in an old item.
        result = old + vault.admit(result[kept:])
        result = vault.admit(result) if vault.is_watching else result
    else:
        result = vault.admit(result)
    if type(result) is list and was_weighed:
        context.weighed[name] = result, weight
    return result
