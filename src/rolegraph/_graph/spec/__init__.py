"""The graph file as pydantic models. What its names refer to is for `_checks` to decide."""

from rolegraph._graph.spec.edges import Edge
from rolegraph._graph.spec.graph import Budget, GraphSpec, PlanFile
from rolegraph._graph.spec.inputs import Input
from rolegraph._graph.spec.nodes import (
    Controller,
    Evaluator,
    Executor,
    Node,
    Observer,
    Planner,
    Steps,
)
from rolegraph._graph.spec.policies import Policy

__all__ = [
    "Budget",
    "Controller",
    "Edge",
    "Evaluator",
    "Executor",
    "GraphSpec",
    "Input",
    "Node",
    "Observer",
    "PlanFile",
    "Planner",
    "Policy",
    "Steps",
]
