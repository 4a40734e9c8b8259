"""Decide whether a model's plan holds nothing of one run's own, and so may serve other runs.

A model can put a value anywhere that it writes: in a literal, a key, a field, an index, a name, a
comment, or a sum that comes to it. So nothing is searched for. The plan is written anew, from the
few forms that only refer to a value and from words that every run of its kind has.
"""

from __future__ import annotations

import ast
import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import parse
from rolegraph._checks.shapes import input_shape, shape_of
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import ToolCall, identifier
from rolegraph._graph.spec import Planner
from rolegraph._graph.tools.schemas import Shape


class NotReusable(Exception):
    """Its text says which part of the plan may be one run's own."""


def reusable(steps: Mapping[str, str], graph: Graph, node: Planner, kind: Any) -> dict[str, str]:
    """Give a verified plan as other runs may have it, or raise `NotReusable`."""
    if not steps:
        raise NotReusable("it has no steps")
    tools = {name: graph.tools[ToolCall.of(text).tool] for name, text in steps.items()}
    known = _known_shapes(graph, node)
    names = _step_names({name: tool.name for name, tool in tools.items()}, node)
    scope = {name: (name, shape) for name, shape in known.items()}
    scope |= {name: (names[name], tool.returns) for name, tool in tools.items()}
    of_the_kind, written = frozenset(_texts_in(kind)), {}
    for name, text in steps.items():
        call, function = ToolCall.of(text), tools[name].planned
        whole = Shape.of(function.schema)
        writer = _Writer(scope, of_the_kind.union(function.parameters))
        given = dict(zip(function.parameters, call.positional, strict=False)) | call.named
        if len(given) < len(call.positional) + len(call.named):
            raise NotReusable(f"`{text}` has an argument that its tool does not name")
        parts = []
        for key, part in given.items():
            takes = writer.field(whole, key)
            value = writer.value(parse(part.text), takes)
            parts.append(f"{key}={value}" if identifier(key) == key else f"**{{{key!r}: {value}}}")
        parts += [f"**{writer.reference(parse(part.text))[0]}" for part in call.spread]
        written[names[name]] = f"{call.tool}({', '.join(parts)})"
    _refuse_repeats(written.values())
    return written


def _refuse_repeats(parts: Iterable[str]) -> None:
    """How often something stands in a plan may be a quantity of the run's own."""
    for text, times in Counter(parts).items():
        if times > 1:
            raise NotReusable(f"`{text[:80]}` stands {times} times, which may be a quantity")


@dataclass(frozen=True)
class _Writer:
    scope: Mapping[str, tuple[str, Shape]]  # Each name's new name, and its shape.
    words: frozenset[str]  # Fields that need no type to declare them.

    def value(self, node: ast.expr, takes: Shape) -> str:
        match node:
            case ast.List(elts=[_, *_] as items) | ast.Tuple(elts=[_, *_] as items):
                _refuse_repeats(parts := [self.value(item, takes.items()) for item in items])
                return f"[{', '.join(parts)}]"
            case ast.Dict(keys=[_, *_]):
                pairs = zip(node.keys, node.values, strict=True)
                return f"{{{', '.join(self._entry(key, part, takes) for key, part in pairs)}}}"
            case ast.ListComp(
                generators=[ast.comprehension(target=ast.Name(id=each), ifs=[]) as loop]
            ):
                source, shape = self.reference(loop.iter)
                name = _unused("item", {new for new, _ in self.scope.values()})
                inner = _Writer({**self.scope, each: (name, shape.items())}, self.words)
                return f"[{inner.value(node.elt, takes.items())} for {name} in {source}]"
        return self.reference(node)[0]

    def _entry(self, key: ast.expr | None, part: ast.expr, takes: Shape) -> str:
        if key is None:
            return f"**{self.reference(part)[0]}"
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            return f"{key.value!r}: {self.value(part, self.field(takes, key.value))}"
        return f"{self.reference(key)[0]}: {self.value(part, Shape())}"

    def reference(self, node: ast.expr) -> tuple[str, Shape]:
        match node:
            case ast.Name(id=name) if name in self.scope:
                return self.scope[name]
            case (
                ast.Attribute(value=owner, attr=name)
                | ast.Subscript(value=owner, slice=ast.Constant(value=str(name)))
            ):
                text, shape = self.reference(owner)
                text += f".{name}" if identifier(name) == name else f"[{name!r}]"
                return text, self.field(shape, name)
            case ast.Subscript(value=owner, slice=index):
                text, shape = self.reference(owner)
                place = "0" if ast.unparse(index) == "0" else self.reference(index)[0]
                return f"{text}[{place}]", shape.items()
        raise NotReusable(f"`{ast.unparse(node)[:80]}` is not a reference")

    def field(self, shape: Shape, name: str) -> Shape:
        """A mapping's key may be data, such as an address, unless a type declares it."""
        for option in shape.options():
            if name in option.get("properties", ()):
                return Shape(option["properties"][name], shape.root)
        if name not in self.words:
            raise NotReusable(f"no type declares the field '{name[:80]}'")
        return Shape()


def _known_shapes(graph: Graph, node: Planner) -> dict[str, Shape]:
    """Give the shapes of `input` and of the planner's `with`."""
    steps = (pair for plan in graph.written.values() for pair in plan.steps.items())
    shapes = {
        name: graph.tools[step.call.tool].returns
        for name, step in steps
        if step.call.tool in graph.tools and not step.for_each
    }
    shapes["input"] = input_shape(graph)
    bound = dict.fromkeys(node.bindings, Shape())
    for name, value in node.bindings.items():
        with contextlib.suppress(Fault):  # A mapping of expressions may not read back as one.
            bound[name] = shape_of(value.text, shapes, [])
    return bound | {"input": shapes["input"]}


def _step_names(tools: Mapping[str, str], node: Planner) -> dict[str, str]:
    """Name each step after its tool, unless the graph's author wrote the name that it has."""
    fixed = [before for before, _, _ in node.prompt.pieces] if node.prompt else []
    words = set(re.findall(r"\w+", " ".join([*fixed, node.goal, *node.constraints])))
    names = {name: name for name in tools if name in words}
    for name, tool in tools.items():
        if name not in names:
            names[name] = _unused(tool.lstrip("_0123456789"), {*names.values(), *node.bindings})
    return names


def _unused(stem: str, taken: set[str]) -> str:
    return next(name for n in count(1) if (name := f"{stem or 'step'}_{n}") not in taken)


def _texts_in(kind: Any) -> Iterator[str]:
    if isinstance(kind, str):
        yield kind
    elif isinstance(kind, list | dict):
        for part in [*kind, *kind.values()] if isinstance(kind, dict) else kind:
            yield from _texts_in(part)
