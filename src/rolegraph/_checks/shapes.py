"""Follow the fields and items that an expression reads into the shapes that tools return."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.expressions import parse
from rolegraph._base.expressions.operations import TIME_FIELDS
from rolegraph._graph.tools.schemas import Shape

_UNKNOWN = Shape()
_BUILT = {ast.List: "array", ast.ListComp: "array", ast.Dict: "object", ast.JoinedStr: "string"}


def shape_of(text: str, shapes: Mapping[str, Shape], faults: list[Fault]) -> Shape:
    """Give an expression's shape where it is known, noting each field that cannot exist."""
    tree, found = parse(text), list[Fault]()
    shape = _walk(tree, shapes, found)
    # A field that `has` tests for may be one that only some results have.
    tested = {f"'{node.attr}'." for node in under_has(tree) if isinstance(node, ast.Attribute)}
    faults += [fault for fault in found if not fault.message.endswith(tuple(tested))]
    return shape


def under_has(tree: ast.expr) -> Iterator[ast.AST]:
    """Yield every part of an expression that stands inside a call of `has`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "has":
            yield from ast.walk(node.args[0])


def _walk(node: ast.AST, shapes: Mapping[str, Shape], faults: list[Fault]) -> Shape:
    match node:
        case ast.Name(id=name):
            return shapes.get(name, _UNKNOWN)
        case (
            ast.Attribute(value=owner, attr=name)
            | ast.Subscript(value=owner, slice=ast.Constant(value=str(name)))
        ):
            return _field(_walk(owner, shapes, faults), name, owner, faults)
        case ast.Subscript(value=owner, slice=index):
            shape = _walk(owner, shapes, faults)
            _walk(index, shapes, faults)
            if isinstance(index, ast.Constant) and (fields := shape.fields()):
                message = f"`{ast.unparse(owner)}` is not a list."
                faults.append(Fault("unknown-field", message, suggest("", fields, "fields")))
            return shape if isinstance(index, ast.Slice) else shape.items()
        case ast.Call(func=ast.Name(id="has")):
            return _UNKNOWN
        case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
            shapes = dict(shapes)
            for clause in node.generators:
                items = _walk(clause.iter, shapes, faults).items()
                for part in ast.walk(clause.target):
                    if isinstance(part, ast.Name):
                        shapes[part.id] = items if part is clause.target else _UNKNOWN
                for test in clause.ifs:
                    _walk(test, shapes, faults)
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.comprehension):
            _walk(child, shapes, faults)
    return Shape({"type": _BUILT[type(node)]}) if type(node) in _BUILT else _UNKNOWN


def _field(shape: Shape, name: str, owner: ast.expr, faults: list[Fault]) -> Shape:
    fields, kinds, written = shape.fields(), shape.kinds(), ast.unparse(owner)
    if fields and name in fields:
        return fields[name]
    if fields:
        hint = suggest(name, fields, "fields")
    elif kinds == {"list"}:
        hint = f"It is a list: write {written}[0].{name}, or [x.{name} for x in {written}]."
    elif kinds and "dict" not in kinds and name not in TIME_FIELDS:
        hint = f"It is a plain {shape.worded()}: write {written} alone."
    else:
        return _UNKNOWN
    faults.append(Fault("unknown-field", f"`{written}` has no field '{name}'.", hint))
    return _UNKNOWN
