"""One step of a plan: a tool call, and the options that say when and how often to make it."""

from __future__ import annotations

import ast
import keyword
import sys
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import WithJsonSchema

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import EvaluationError, Expression, Path, parse
from rolegraph._base.expressions.compiler import loop_names, unpack
from rolegraph._base.values import type_name
from rolegraph._graph.spec.approvals import Approval
from rolegraph._graph.spec.base import (
    Backoff,
    Expr,
    Flag,
    Model,
    Names,
    Positive,
    Retry,
    listed,
    parsed_by,
)


def identifier(name: str) -> str:
    """Give a tool's name as a plan writes it."""
    name = unicodedata.normalize("NFKC", name)  # As Python's parser does.
    name = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in name)
    if keyword.iskeyword(name):
        return f"{name}_"
    return name if name.isidentifier() else f"_{name}"


@dataclass(frozen=True)
class ToolCall:
    """`tool(a, b=c, **d)`, with each argument compiled."""

    text: str
    tool: str
    positional: tuple[Expression, ...]
    named: dict[str, Expression]
    spread: tuple[Expression, ...]

    @classmethod
    def of(cls, text: Any) -> ToolCall:
        tree = parse(text) if isinstance(text, str) else None
        if not isinstance(tree, ast.Call):
            hint = "Write it as tool(argument=expression). To compute a value, use an observer."
            raise Fault("not-a-call", f"`{text}` is not a call of a tool.", hint)
        if not isinstance(tree.func, ast.Name):
            written = ast.unparse(tree.func)
            hint = f"A tool of that name is written {identifier(written)}."
            raise Fault("not-a-call", f"`{written}` is not the name of a tool.", hint)
        named: dict[str, Expression] = {}
        spread = []
        for name, node in _keywords(tree):
            if name is None:
                spread.append(Expression.from_tree(node, text))
            elif name in named:
                raise Fault("repeated-argument", f"the argument '{name}' is given twice.")
            else:
                named[name] = Expression.from_tree(node, text)
        positional = tuple(Expression.from_tree(node, text) for node in tree.args)
        return cls(text.strip(), tree.func.id, positional, named, tuple(spread))

    @property
    def parts(self) -> tuple[Expression, ...]:
        return (*self.positional, *self.named.values(), *self.spread)

    @property
    def paths(self) -> list[Path]:
        return [path for part in self.parts for path in part.paths]

    def arguments(self, values: Mapping[str, Any], order: list[str]) -> dict[str, Any]:
        """Evaluate the arguments, naming those without a name after `order`."""
        args = {}
        for name, part in zip(order, self.positional, strict=False) if order else ():
            args[name] = part(values)
        for name, part in self.named.items():
            args[name] = part(values)
        for part in self.spread:
            more = part(values)
            if not isinstance(more, dict):
                raise EvaluationError(f"`**{part.text}` needs a mapping, not {type_name(more)}")
            if twice := args.keys() & more.keys():
                raise EvaluationError(f"the argument '{min(twice)}' is given twice")
            args.update(more)
        return args


def _keywords(call: ast.Call) -> Iterator[tuple[str | None, ast.expr]]:
    """List a call's named arguments, opening `**{"odd name": …}` so that it can be checked."""
    for argument in call.keywords:
        node = argument.value
        if argument.arg is None and isinstance(node, ast.Dict):
            keys = [key.value for key in node.keys if isinstance(key, ast.Constant)]
            names = [key for key in keys if isinstance(key, str)]
            if len(names) == len(node.keys):
                yield from zip(names, node.values, strict=True)
                continue
        yield argument.arg, node


@dataclass(frozen=True)
class Loop:
    """`item in expression`."""

    names: list[str]
    source: Expression

    @classmethod
    def of(cls, text: Any) -> Loop:
        source = f"[0 for {text}\n]"
        try:
            tree = parse(source)
        except Fault as fault:
            if fault.code == "limit":
                raise
            tree = None
        if not isinstance(tree, ast.ListComp) or len(tree.generators) > 1 or tree.generators[0].ifs:
            hint = "Write it as `item in expression`. To filter, use `when` or a comprehension."
            raise Fault("expression", f"`{text}` cannot be read as a loop.", hint)
        [clause] = tree.generators
        return cls(loop_names(clause.target), Expression.from_tree(clause.iter, source))

    def bindings(self, values: Mapping[str, Any], limit: int) -> list[dict[str, Any]]:
        items = self.source(values)
        if not isinstance(items, list | dict):
            raise EvaluationError(f"`{self.source.text}` is {type_name(items)}, not a list")
        if len(items) > limit:
            raise EvaluationError(
                f"`{self.source.text}` has {len(items):,} items, and the step's limit is {limit:,}"
            )
        return [unpack(self.names, item) for item in items]


def _seconds(value: Any) -> float:
    is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    if not is_number or not 0 < value < sys.float_info.max:
        raise EvaluationError(
            f"'timeout' must be a number of seconds above 0, not {show(value, 60)}"
        )
    return float(value)


def _timeout(data: Any) -> Expression:
    timeout = Expression.of(data)
    try:
        if not timeout.names:
            _seconds(timeout({}))
    except EvaluationError as error:
        raise Fault("wrong-type", f"{error}.") from None
    return timeout


def _optional(data: Any) -> Any:
    if not isinstance(data, bool) and data != "some":
        raise Fault("wrong-type", "'optional' must be true or false, or some.")
    return data


def _call(data: Any) -> ToolCall:
    """People, unlike models, write a tool as Python reaches it: by its module, or with `invoke`."""
    try:
        return ToolCall.of(data)
    except Fault as fault:
        if not fault.hint.startswith("A tool of that name"):
            raise
        hint = f"Call a tool by its name alone, with no module and no method. {fault.hint}"
        raise Fault(fault.code, fault.message, hint) from None


_Call = Annotated[ToolCall, parsed_by(_call)]
_Loop = Annotated[Loop, parsed_by(Loop.of)]
_Timeout = Annotated[Expression, parsed_by(_timeout)]
_Optional = Annotated[Literal[True, False, "some"], parsed_by(_optional)]
_Reread = Annotated[Expr, WithJsonSchema({"type": "string"})]


class Step(Model):
    """A step as it is written. The short form is the `call` alone."""

    short_form = "call"

    call: Annotated[_Call, "tool(argument=expression)"]
    after: Annotated[Names, "Steps to wait for without reading them."] = []
    when: Annotated[Expr | None, "If this is false, no call is made and the value is None."] = None
    for_each: Annotated[
        _Loop | None, "item in expression: one call for each item, in parallel."
    ] = None
    limit: Annotated[Positive, "The most items of for_each."] = 1000
    retry: Retry | None = None
    backoff: Backoff | None = None
    timeout: Annotated[_Timeout | None, "Seconds for one try, as an expression."] = None
    optional: Annotated[_Optional, "A failure gives None; with some, unless all do."] = False
    merge: Annotated[Flag, "If false, equal reads are each made, as samples must be."] = True
    approve: Annotated[Approval | None, "If this is true, a person must approve the call."] = None
    recheck: Annotated[
        list[_Reread], listed, "Expressions that are read again just before the call."
    ] = []
    undo: Annotated[_Call | None, "A call that reverses this one."] = None

    def seconds(self, values: Mapping[str, Any]) -> float | None:
        """Work out the timeout of one call."""
        return _seconds(self.timeout(values)) if self.timeout else None

    @property
    def loop_names(self) -> list[str]:
        return self.for_each.names if self.for_each else []

    def expressions(self) -> list[tuple[str, Expression]]:
        """List what is worked out before each of the step's calls, with the key that holds it."""
        found = [("call", part) for part in self.call.parts]
        options = {"when": self.when, "approve": self.approve, "timeout": self.timeout}
        found += [(key, part) for key, part in options.items() if part]
        terms = self.approve and self.approve.terms
        found += [("approve", part) for part in terms.parts] if terms else []
        return found + [("recheck", part) for part in self.recheck]

    def reads(self, name: str) -> list[tuple[str, Path]]:
        """List what the step called `name` reads from outside itself, with the key that does."""
        found = [(key, path) for key, part in self.expressions() for path in part.paths]
        if self.undo:
            found += [("undo", path) for path in self.undo.paths if path[0] != name]
        found = [(key, path) for key, path in found if path[0] not in self.loop_names]
        if self.for_each:
            found += [("for_each", path) for path in self.for_each.source.paths]
        return found
