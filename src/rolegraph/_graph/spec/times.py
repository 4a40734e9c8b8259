"""Durations and times, as a file writes them: outright, or as an expression that gives one."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import WithJsonSchema

from rolegraph._base.diagnostics import Fault
from rolegraph._base.durations import time_of, wait_of
from rolegraph._base.expressions import EvaluationError, Expression
from rolegraph._graph.spec.base import parsed_by


def _outright_or_computed(data: Any, read: Callable[[Any], float], outright: str) -> Expression:
    is_text = isinstance(data, str) and re.fullmatch(outright, data.strip())
    given = Expression(data, (), lambda _: data) if is_text else Expression.of(data)
    try:
        if not given.names:
            read(given({}))
    except EvaluationError as error:
        raise Fault("wrong-type", f"{error}.") from None
    return given


def duration(data: Any) -> Expression:
    return _outright_or_computed(data, wait_of, r"-?[\d.,]+ ?[a-zA-Z]*( ?\d+ ?[a-zA-Z]+)?|")


def _time(data: Any) -> Expression:
    return _outright_or_computed(data, time_of, r"\d+[-/.:]\d+[-/.:].*|\d+ ?[a-zA-Z]+|")


text_or_number = WithJsonSchema({"type": ["string", "number"]})
Duration = Annotated[Expression, parsed_by(duration), text_or_number]
Time = Annotated[Expression, parsed_by(_time), text_or_number]
