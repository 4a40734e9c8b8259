"""Plans: steps that call tools, and the order that their names and effects impose."""

from rolegraph._graph.plans.compiler import Effect, Plan, PlanError, compile_plan
from rolegraph._graph.plans.steps import Loop, Step, ToolCall, identifier
from rolegraph._graph.plans.text import split_statements

__all__ = [
    "Effect",
    "Loop",
    "Plan",
    "PlanError",
    "Step",
    "ToolCall",
    "compile_plan",
    "identifier",
    "split_statements",
]
