"""Agents as graph files, on LangGraph. Begin with `load`."""

import importlib
from typing import TYPE_CHECKING, Any

from rolegraph._graph.tools.declaration import tool
from rolegraph.errors import (
    GraphError,
    InputError,
    JournalError,
    NotAllowed,
    Problem,
    RolegraphError,
    RunBusy,
    RunError,
    RunNotFound,
    ToolFailure,
)
from rolegraph.run import Failure, Request, Run, RunInfo, Usage, Wait

if TYPE_CHECKING:
    from rolegraph._base.expressions.expression import expression
    from rolegraph._base.verdict import Verdict
    from rolegraph._checks.report import Report
    from rolegraph._hosts.replay import Replay
    from rolegraph._strips import ActionModel
    from rolegraph.agent import Agent, load

__version__ = "0.2.0"

__all__ = [
    "ActionModel",
    "Agent",
    "Failure",
    "GraphError",
    "InputError",
    "JournalError",
    "NotAllowed",
    "Problem",
    "Replay",
    "Report",
    "Request",
    "RolegraphError",
    "Run",
    "RunBusy",
    "RunError",
    "RunInfo",
    "RunNotFound",
    "ToolFailure",
    "Usage",
    "Verdict",
    "Wait",
    "__version__",
    "expression",
    "load",
    "tool",
]

_LAZY = {
    "ActionModel": "_strips",
    "Agent": "agent",
    "Replay": "_hosts.replay",
    "Report": "_checks.report",
    "Verdict": "_base.verdict",
    "expression": "_base.expressions.expression",
    "load": "agent",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'rolegraph' has no attribute '{name}'")
    return getattr(importlib.import_module(f"rolegraph.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
