"""The most that an expression can be, or hold, given the `maximum` of each input."""

from __future__ import annotations

import ast
import math

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import EvaluationError, Expression, parse
from rolegraph._graph.spec import GraphSpec


def largest(expression: Expression, spec: GraphSpec) -> float:
    """Give a whole number that the expression cannot exceed, or infinity."""
    most = _most(parse(expression.text), spec)
    return max(0, math.floor(most)) if math.isfinite(most) else math.inf


def longest(expression: Expression, spec: GraphSpec) -> float:
    """Give the most items that the expression can have, or infinity."""
    return _length(parse(expression.text), spec)


def _constant(node: ast.expr) -> object:
    try:
        expression = Expression.of(ast.unparse(node))
        return None if expression.names else expression({})
    except (Fault, EvaluationError):
        return None


def _maximum(node: ast.expr, spec: GraphSpec) -> float:
    match node:
        case ast.Attribute(value=ast.Name(id="input"), attr=name) if name in spec.input:
            maximum = spec.input[name].maximum
            return math.inf if maximum is None else float(maximum)
    return math.inf


def _most(node: ast.expr, spec: GraphSpec) -> float:
    if isinstance(value := _constant(node), int | float):
        return value
    match node:
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _most(left, spec) + _most(right, spec)
        case ast.BinOp(left=left, op=op, right=right):
            if isinstance(op, ast.Mult) and _constant(right) is None:
                left, right = right, left
            if isinstance(by := _constant(right), int) and by > 0:
                most = _most(left, spec)
                results = {ast.Sub: most - by, ast.Mult: most * by, ast.FloorDiv: most / by}
                return results.get(type(op), math.inf)
        case ast.Call(func=ast.Name(id="len"), args=[inner]):
            return _length(inner, spec)
        case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_], keywords=[]):
            return (min if name == "min" else max)(_most(arg, spec) for arg in node.args)
        case ast.IfExp(body=yes, orelse=no):
            return max(_most(yes, spec), _most(no, spec))
    return _maximum(node, spec)


def _length(node: ast.expr, spec: GraphSpec) -> float:
    if isinstance(value := _constant(node), list | dict | str):
        return len(value)
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return len(items)
        case ast.Call(func=ast.Name(id="range"), args=[stop]):
            return max(0, _most(stop, spec))
        case ast.ListComp(generators=[clause]):
            return _length(clause.iter, spec)
        case ast.Subscript(value=whole, slice=ast.Slice(lower=None, upper=upper, step=None)):
            end = _constant(upper) if upper else None
            return min(_length(whole, spec), end if isinstance(end, int) and end >= 0 else math.inf)
    return _maximum(node, spec)
