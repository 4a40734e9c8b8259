"""Follow the fields and items that an expression reads into the shapes that tools return."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.expressions import Expression, parse
from rolegraph._base.expressions.operations import TIME_FIELDS
from rolegraph._checks.by_name import read_by_name
from rolegraph._graph.graph import Graph
from rolegraph._graph.tools.schemas import Shape

_UNKNOWN = Shape()
_BUILT = {ast.List: "array", ast.ListComp: "array", ast.Dict: "object", ast.JoinedStr: "string"}


def shape_of(
    text: str, shapes: Mapping[str, Shape], faults: list[Fault], *, thorough: bool = False
) -> Shape:
    """Give an expression's shape where it is known, noting each field that cannot exist."""
    tree, walk = parse(text), _Walk(is_thorough=thorough)
    shape = walk(tree, shapes)
    # A field that `has` tests for may be one that only some results have.
    tested = {f"'{node.attr}'." for node in under_has(tree) if isinstance(node, ast.Attribute)}
    faults += [fault for fault in walk.faults if not fault.message.endswith(tuple(tested))]
    return shape


def shapes_within(tree: ast.expr, shapes: Mapping[str, Shape]) -> dict[ast.AST, Shape]:
    walk = _Walk(is_thorough=True)
    walk(tree, shapes)
    return walk.found


def field_faults(
    expression: Expression, shapes: Mapping[str, Shape], *, thorough: bool = False
) -> list[Fault]:
    faults: list[Fault] = []
    with contextlib.suppress(Fault):  # A mapping of expressions may not read back as one.
        shape_of(expression.text, shapes, faults, thorough=thorough) if shapes else None
    by_name = ("`input` has", "`meta` has", "`meta.calls` has")  # These are reported as names.
    return [fault for fault in faults if not fault.message.startswith(by_name)]


def input_shape(graph: Graph) -> Shape:
    inputs = {name: spec.type.adapter.json_schema() for name, spec in graph.spec.input.items()}
    return Shape.of({"properties": inputs})


def calls_shape(graph: Graph) -> Shape:
    """Give the shape of `meta`, as far as its `calls` go."""
    listed: dict[str, Shape] = {}
    for member in reversed(graph.family()):
        for name in (name for name in member.tools if name in read_by_name(graph).tools):
            tool = member.tools[name]
            parts = {"args": Shape.of(tool.function.schema), "result": tool.returns}
            call = _Joined({"type": "object"}, parts=parts)
            listed[name] = _Joined({"type": "array"}, item=call)
    return _Joined(parts={"calls": _Joined(parts=listed)})


@dataclass(frozen=True)
class _Joined(Shape):
    """A shape whose parts come from schemas of their own."""

    parts: dict[str, Shape] | None = None
    item: Shape = _UNKNOWN

    def fields(self) -> dict[str, Shape] | None:
        return self.parts

    def items(self) -> Shape:
        return self.item


def tested_in(tree: ast.expr) -> Iterator[ast.expr]:
    """Yield the parts of a condition whose truth is asked, through `and`, `or` and `not`."""
    parts = [tree]
    for part in parts:
        if isinstance(part, ast.BoolOp):
            parts += part.values
        elif isinstance(part, ast.UnaryOp) and isinstance(part.op, ast.Not):
            parts.append(part.operand)
        else:
            yield part


def under_has(tree: ast.expr) -> Iterator[ast.AST]:
    """Yield every part of an expression that stands inside a call of `has`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "has":
            yield from ast.walk(node.args[0])


@dataclass
class _Walk:
    faults: list[Fault] = field(default_factory=list)
    found: dict[ast.AST, Shape] = field(default_factory=dict)
    is_thorough: bool = False  # For rules, where a slip may let a call through.

    def __call__(self, node: ast.AST, shapes: Mapping[str, Shape]) -> Shape:
        shape = self._shape(node, shapes)
        is_lost = self.is_thorough and shape == Shape(None, shape.root)
        self.found[node] = self._further(node) if is_lost else shape
        return self.found[node]

    def _further(self, node: ast.AST) -> Shape:
        """Follow a mapping into its values, and lists through `+` and `sorted`."""
        found = self.found
        match node:
            case ast.Subscript(value=owner) if len(options := found[owner].options()) == 1:
                values = options[0].get("additionalProperties")
                is_uniform = isinstance(values, dict) and not options[0].get("properties")
                return Shape(values, found[owner].root) if is_uniform else _UNKNOWN
            case ast.BinOp(left=left, op=ast.Add(), right=right) if found[left].kinds() == {"list"}:
                return _Joined(
                    {"type": "array"}, item=_either(found[left].items(), found[right].items())
                )
            case ast.Call(func=ast.Name(id="sorted"), args=[items, *_]):
                return found[items] if found[items].kinds() == {"list"} else _UNKNOWN
        return _UNKNOWN

    def _shape(self, node: ast.AST, shapes: Mapping[str, Shape]) -> Shape:
        match node:
            case ast.Name(id=name):
                return shapes.get(name, _UNKNOWN)
            case (
                ast.Attribute(value=owner, attr=name)
                | ast.Subscript(value=owner, slice=ast.Constant(value=str(name)))
            ):
                return _field(self(owner, shapes), name, owner, self.faults)
            case ast.Subscript(value=owner, slice=index):
                shape = self(owner, shapes)
                self(index, shapes)
                if isinstance(index, ast.Constant) and (fields := shape.fields()):
                    message = f"`{ast.unparse(owner)}` is not a list."
                    self.faults.append(
                        Fault("unknown-field", message, suggest("", fields, "fields"))
                    )
                return shape if isinstance(index, ast.Slice) else shape.items()
            case ast.Call(func=ast.Name(id="has")):
                return _UNKNOWN
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                shapes = dict(shapes)
                for clause in node.generators:
                    items = self(clause.iter, shapes).items()
                    for part in ast.walk(clause.target):
                        if isinstance(part, ast.Name):
                            shapes[part.id] = items if part is clause.target else _UNKNOWN
                    for test in clause.ifs:
                        self(test, shapes)
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.comprehension):
                self(child, shapes)
        return Shape({"type": _BUILT[type(node)]}) if type(node) in _BUILT else _UNKNOWN


def _either(one: Shape, other: Shape, depth: int = 3) -> Shape:
    """Give a shape with the fields of both, where those of both are known."""
    ours, theirs = one.fields(), other.fields()
    if one == other or not (ours and theirs and depth):
        return one if one == other else _UNKNOWN
    both = {name: _either(ours[name], theirs[name], depth - 1) for name in ours.keys() & theirs}
    return _Joined({"type": "object"}, parts=ours | theirs | both)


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
