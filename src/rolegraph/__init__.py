"""Agents as graph files, on LangGraph. Begin with `load`."""

import importlib
from typing import TYPE_CHECKING, Any

from rolegraph._graph.tools.declaration import tool
from rolegraph.errors import (
    GraphError,
    InputError,
    JournalError,
    Problem,
    RolegraphError,
    RunError,
    ToolFailure,
)
from rolegraph.run import Failure, Request, Run

if TYPE_CHECKING:
    from rolegraph._base.expressions.expression import expression
    from rolegraph._base.verdict import Verdict
    from rolegraph._strips import ActionModel
    from rolegraph.agent import Agent, load

__all__ = [
    "ActionModel",
    "Agent",
    "Failure",
    "GraphError",
    "InputError",
    "JournalError",
    "Problem",
    "Request",
    "RolegraphError",
    "Run",
    "RunError",
    "ToolFailure",
    "Verdict",
    "expression",
    "load",
    "tool",
]

_LAZY = {
    "ActionModel": "_strips",
    "Agent": "agent",
    "load": "agent",
    "expression": "_base.expressions.expression",
    "Verdict": "_base.verdict",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'rolegraph' has no attribute '{name}'")
    return getattr(importlib.import_module(f"rolegraph.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
