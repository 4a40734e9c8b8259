"""Refuse a graph or a plan that is past a limit, before the slow work of loading it.

Validation has the last word. This only gets there sooner: it counts each plan's steps without
compiling them, and validates the parts that hold a text too long to be an expression.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions.expression import MAX_LENGTH
from rolegraph._base.values import MAX_DEPTH
from rolegraph._graph.source.positions import Source, Trail
from rolegraph._graph.source.yaml import MAX_ALIASED
from rolegraph._graph.spec.nodes import MAX_STEPS
from rolegraph._graph.spec.statements import statements
from rolegraph.errors import GraphError

_MAX_SHARED = 10 * MAX_ALIASED  # In a dict, every step of the longest plan may be one object.


@dataclass(frozen=True)
class Limits:
    """Those of a graph or of a plan file, whichever `model` reads."""

    model: type[BaseModel]

    def count(self, trail: Trail, keys: int) -> None:
        """Raise a `Fault` if the mapping at `trail` may not have so many keys."""
        if keys > MAX_STEPS and _is_plan(trail):
            raise Fault("limit", f"the plan has more than {MAX_STEPS:,} steps.", "Use `for_each`.")

    def check(self, source: Source) -> None:
        """Raise `GraphError` if the source is past a limit. Its other problems are passed over."""
        outline = self._outline(source, source.data, ())
        _require_finite(source)
        if _keep_long_texts(outline, ()):
            try:
                self.model.model_validate(outline)
            except ValidationError as error:
                if past := [p for p in source.problems(error) if p.code == "limit"]:
                    raise GraphError(past) from None

    def _outline(self, source: Source, data: Any, trail: Trail) -> Any:
        """Copy the data down to its plans' steps, counting them."""
        if _is_plan(trail):
            steps = _first_statements(data) if isinstance(data, str) else data
            if not isinstance(steps, dict):
                return None
            try:
                self.count(trail, len(steps))
            except Fault as fault:
                raise GraphError([source.problem(trail, fault)]) from None
            return dict(steps)
        if isinstance(data, dict) and _may_hold_plans(trail):
            return {key: self._outline(source, part, (*trail, key)) for key, part in data.items()}
        return data


def _keep_long_texts(outline: Any, trail: Trail) -> bool:
    """Drop the steps that hold no long text. Say whether any is left, there or elsewhere."""
    if isinstance(outline, dict) and _is_plan(trail):
        for name in [name for name, step in outline.items() if not _has_long_text(step)]:
            del outline[name]
    elif isinstance(outline, dict) and _may_hold_plans(trail):
        return sum(_keep_long_texts(part, (*trail, key)) for key, part in outline.items()) > 0
    return _has_long_text(outline)


def _may_hold_plans(trail: Trail) -> bool:
    return trail[:1] in ((), ("nodes",)) and len(trail) < 3


def _is_plan(trail: Trail) -> bool:
    return trail == ("steps",) or (trail[:1], trail[2:]) == (("nodes",), ("steps",))


def _first_statements(text: str) -> dict[str, str]:
    steps: dict[str, str] = {}
    with contextlib.suppress(Fault):  # Validation will place it.
        steps.update(itertools.islice(statements(text), MAX_STEPS + 1))
    return steps


def _has_long_text(data: Any) -> bool:
    if isinstance(data, str):
        return len(data) > MAX_LENGTH
    return any(map(_has_long_text, _parts(data)))


def _parts(data: Any) -> Collection[Any]:
    if isinstance(data, list | tuple):
        return data
    return data.values() if isinstance(data, Mapping) else ()


def _require_finite(source: Source) -> None:
    """Refuse data that no walk could finish: it is too deep, or shares its parts too often."""
    sizes: dict[int, tuple[int, Any]] = {}  # Each part is held, so that its id is not used again.
    shared = 0

    def size(data: Any, depth: int) -> int:
        nonlocal shared
        if isinstance(data, str | int | float) or not (parts := _parts(data)):
            return 1
        if depth > MAX_DEPTH:
            raise Fault("limit", f"it contains itself, or is nested more than {MAX_DEPTH} deep.")
        if id(data) not in sizes:
            sizes[id(data)] = 1 + sum(size(part, depth + 1) for part in parts), data
        elif (shared := shared + sizes[id(data)][0]) > _MAX_SHARED:
            raise Fault("limit", f"its shared parts expand to over {_MAX_SHARED:,} values.")
        return sizes[id(data)][0]

    try:
        size(source.data, 0)
    except Fault as fault:
        raise GraphError([source.problem((), fault)]) from None
