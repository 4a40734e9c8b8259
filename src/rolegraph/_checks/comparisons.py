"""Find comparisons whose answer the types settle already, as that of text with a number."""

from __future__ import annotations

import ast
import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.expressions import Expression, parse
from rolegraph._checks.shapes import shapes_within, tested_in
from rolegraph._graph.tools.schemas import Shape

_SORTS = {"str": "text", "int": "a number", "float": "a number"}
_SORTS |= {"bool": "a number", "list": "a list", "dict": "a mapping"}
_DURATION = "Compare times as in start - meta.now > duration('2h')."


def sort_of(expression: Expression, shapes: Mapping[str, Shape]) -> str | None:
    """Say what sort of value an expression has, where that is certain."""
    with contextlib.suppress(Fault):
        tree = parse(expression.text)
        return _sort(tree, shapes_within(tree, shapes))
    return None


def comparison_faults(expression: Expression, shapes: Mapping[str, Shape]) -> Iterator[Fault]:
    try:
        tree = parse(expression.text)
    except Fault:  # A mapping of expressions may not read back as one.
        return
    known = shapes_within(tree, shapes)
    yield from _of_calls(tree)
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.Compare)):
        pairs = itertools.pairwise([node.left, *node.comparators])
        for operator, (left, right) in zip(node.ops, pairs, strict=True):
            is_equality = isinstance(operator, ast.Eq | ast.NotEq | ast.In | ast.NotIn)
            others = [right]
            if isinstance(operator, ast.In | ast.NotIn):
                item = ast.Name(f"{ast.unparse(right)}[0]")
                others = getattr(right, "elts", [item])
                known[item] = known.get(right, Shape()).items()
            for other in others:
                yield from _compared(left, other, known, is_equality=is_equality)


def constant_faults(condition: Expression) -> Iterator[Fault]:
    """`status == 'a' or 'b'` is always true."""
    try:
        tree = parse(condition.text)
    except Fault:
        return
    for node in tested_in(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            hint = "To allow several values, write x in ['a', 'b']."
            yield Fault("wrong-type", f"the text {node.value!r} is no condition.", hint)


def _of_calls(tree: ast.expr) -> Iterator[Fault]:
    for node in ast.walk(tree):
        match node:
            case (
                ast.Call(func=ast.Name(id="has"), args=[tested])
                | ast.Compare(left=tested, comparators=[ast.Constant(value=None)])
                | ast.Compare(
                    ops=[ast.In() | ast.NotIn()],
                    comparators=[ast.Attribute(attr="calls") as tested],
                )
            ) if re.fullmatch(r"meta\.calls(\.\w+)?", ast.unparse(tested)):
                message = "`meta.calls` has a list for every tool, so this never depends on a call."
                yield Fault("wrong-type", message, "Write meta.calls.TOOL alone: [] is false.")
            case ast.Attribute(value=ast.BinOp(op=ast.Sub()), attr="seconds") if not any(
                getattr(part, "attr", "") == "days" for part in ast.walk(tree)
            ):
                message = "`.seconds` leaves out whole days, and is never negative."
                yield Fault("wrong-type", message, _DURATION)


def _compared(
    left: ast.expr, right: ast.expr, known: Mapping[ast.AST, Shape], *, is_equality: bool
) -> Iterator[Fault]:
    sorts = _sort(left, known), _sort(right, known)
    if all(sorts) and sorts[0] != sorts[1]:
        message = f"`{ast.unparse(left)}` is {sorts[0]}, and `{ast.unparse(right)}` is {sorts[1]}."
        yield Fault("wrong-type", message, "Compare values of one type.")
    elif "text" in sorts and any(isinstance(getattr(it, "op", 0), ast.Sub) for it in (left, right)):
        yield Fault("wrong-type", "a difference is never text.", _DURATION)
    for one, other in ((left, right), (right, left)) if is_equality else ():
        choices = _choices(known.get(one, Shape()))
        is_text = isinstance(other, ast.Constant) and isinstance(other.value, str)
        if choices and is_text and (value := ast.literal_eval(other)) not in choices:
            message = f"`{ast.unparse(one)}` is never {value!r}."
            yield Fault("wrong-type", message, suggest(value, map(str, choices), "values"))


def _choices(shape: Shape) -> list[Any]:
    options = [option for option in shape.options() if option.get("type") != "null"]
    if not all("enum" in option or "const" in option for option in options):
        return []
    return [value for it in options for value in it.get("enum") or [it.get("const")]]


def _sort(node: ast.expr, known: Mapping[ast.AST, Shape]) -> str | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        node = node.operand
    if isinstance(node, ast.Constant):
        return _SORTS.get(type(node.value).__name__)
    shape = known.get(node, Shape())
    if {it.get("format") for it in shape.options() if it.get("type") != "null"} == {"decimal"}:
        return "a number"
    if any("format" in option or "pattern" in option for option in shape.options()):
        return None  # Such as a date, which a schema gives as text.
    sorts = {_SORTS.get(kind) for kind in shape.kinds() or ()}
    return sorts.pop() if len(sorts) == 1 else None
