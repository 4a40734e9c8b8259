"""Plans: steps that call tools, and the order that their names and effects impose."""

from rolegraph._graph.plans.compiler import Effect, Plan, PlanError, compile_plan
from rolegraph._graph.spec.statements import split_statements
from rolegraph._graph.spec.steps import Loop, Step, ToolCall, identifier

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
