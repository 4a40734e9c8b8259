"""Compile a whitelist of Python's syntax tree to closures, noting the names that it reads."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.expressions import operations as do
from rolegraph._base.expressions.functions import FUNCTIONS
from rolegraph._base.expressions.operations import EvaluationError, Missing, Scope
from rolegraph._base.values import Written

Code: TypeAlias = Callable[[Scope], Any]
Path: TypeAlias = tuple[str, ...]  # A name, then the fields that are read from it.

# Of released values. They are there only when read by name.
ADDED_FIELDS = ("calls", "thread", "now", "tenant", "labels")
CONSTANTS = {"true": True, "false": False, "null": None}
MAX_NESTING = 100

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_COMPARISONS: dict[type, Callable[[Any, Any, Scope], bool]] = {
    ast.Eq: lambda a, b, scope: do.compare(operator.eq, a, b, scope),
    ast.NotEq: lambda a, b, scope: do.compare(operator.ne, a, b, scope),
    ast.Lt: lambda a, b, scope: do.compare(operator.lt, a, b, scope),
    ast.LtE: lambda a, b, scope: do.compare(operator.le, a, b, scope),
    ast.Gt: lambda a, b, scope: do.compare(operator.gt, a, b, scope),
    ast.GtE: lambda a, b, scope: do.compare(operator.ge, a, b, scope),
    ast.In: do.contains,
    ast.NotIn: lambda a, b, scope: not do.contains(a, b, scope),
    ast.Is: lambda a, b, _: a is b,
    ast.IsNot: lambda a, b, _: a is not b,
}


def _refuse(
    node: ast.AST, hint: str = "Move it into a function, and name that with `uses`."
) -> Fault:
    return Fault("expression", f"`{ast.unparse(node)}` is not allowed in an expression.", hint)


class Compiler:
    """Compiles one expression. `paths` then holds what it reads."""

    def __init__(self, text: str) -> None:
        self.paths: dict[Path, None] = {}
        self._lines = text.encode(errors="replace").splitlines()
        self._bound: list[str] = []
        self._depth = 0
        self._size = 0

    def compile(self, node: ast.expr) -> Code:
        build = getattr(self, f"_{type(node).__name__.lower()}", None)
        if build is None:
            raise _refuse(node)
        self._depth += 1
        self._size += 1
        if self._depth > MAX_NESTING:
            raise Fault("limit", f"the expression is nested more than {MAX_NESTING} deep.")
        code: Code = build(node)
        self._depth -= 1
        return code

    def _constant(self, node: ast.Constant) -> Code:
        value: Any = node.value
        if value is ... or isinstance(value, complex):
            raise _refuse(node, "Write a number, text, True, False or None.")
        if isinstance(value, float):
            value = self._written(node, value)
        return lambda _: value

    def _written(self, node: ast.Constant, value: float) -> Written:
        try:  # Before Python 3.12, positions inside an f-string are not reliable.
            digits = self._lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
            return Written(digits if float(digits) == value else value)
        except (IndexError, ValueError, ArithmeticError):
            return Written(value)

    def _name(self, node: ast.Name, fields: Path = ()) -> Code:
        name = node.id
        if name in self._bound:
            return lambda scope: scope.bound[name]
        if name in CONSTANTS:
            return lambda _: CONSTANTS[name]
        self.paths[(name, *fields)] = None

        def read(scope: Scope) -> Any:
            try:
                return scope.values[name]
            except KeyError:
                raise Missing(f"'{name}' is unset: it has not run, or it failed") from None

        return read

    def _owner(self, node: ast.expr, fields: Path) -> Code:
        """Compile what a field is read from, passing the fields down to the name."""
        self._size += 1
        if len(fields) > MAX_NESTING:
            raise Fault("limit", f"the expression is nested more than {MAX_NESTING} deep.")
        if isinstance(node, ast.Name):
            return self._name(node, fields)
        if isinstance(node, ast.Attribute):
            return self._attribute(node, fields)
        if isinstance(node, ast.Subscript):
            return self._subscript(node, fields)
        return self.compile(node)

    def _attribute(self, node: ast.Attribute, fields: Path = ()) -> Code:
        name = node.attr
        owner, label = self._owner(node.value, (name, *fields)), _label(node.value)
        return self._or_added(node.value, name, lambda scope: do.field(owner(scope), name, label))

    def _or_added(self, owner: ast.expr, field: Any, read: Code) -> Code:
        """Let `name.field` be a value of its own, so that `name`, read whole, is without it."""
        if not isinstance(owner, ast.Name) or owner.id in self._bound or field not in ADDED_FIELDS:
            return read
        name = f"{owner.id}.{field}"
        return lambda scope: scope.values[name] if name in scope.values else read(scope)

    def _subscript(self, node: ast.Subscript, fields: Path = ()) -> Code:
        key = node.slice
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            owner = self._owner(node.value, (key.value, *fields))
        else:
            owner = self.compile(node.value)
        label = _label(node.value)
        if not isinstance(key, ast.Slice):
            index = self.compile(key)
            field = key.value if isinstance(key, ast.Constant) else None
            return self._or_added(
                node.value, field, lambda scope: do.item(owner(scope), index(scope), label)
            )
        ends = [self.compile(end or ast.Constant(None)) for end in (key.lower, key.upper, key.step)]

        def cut(scope: Scope) -> Any:
            part = do.readable(owner(scope))[slice(*(end(scope) for end in ends))]
            scope.spend(len(part) // 8)
            return part

        return cut

    def _list(self, node: ast.List | ast.Tuple) -> Code:
        parts = [self.compile(part) for part in node.elts]
        return lambda scope: [part(scope) for part in parts]

    _tuple = _list

    def _set(self, node: ast.Set) -> Code:
        raise _refuse(node, "Write a name without braces, and a list in square brackets.")

    def _dict(self, node: ast.Dict) -> Code:
        pairs = [
            (key and self.compile(key), self.compile(value))
            for key, value in zip(node.keys, node.values, strict=True)
        ]

        def build(scope: Scope) -> dict[Any, Any]:
            built = {}
            for key, value in pairs:
                part = {key(scope): value(scope)} if key else {**value(scope)}
                scope.spend(len(part))
                built.update(part)
            return built

        return build

    def _binop(self, node: ast.BinOp) -> Code:
        if type(node.op) not in _ARITHMETIC:
            raise _refuse(node, "Use `and` and `or` for logic, and `**` for powers.")
        apply = _ARITHMETIC[type(node.op)]
        left, right = self.compile(node.left), self.compile(node.right)
        return lambda scope: do.arithmetic(apply, left(scope), right(scope), scope)

    def _unaryop(self, node: ast.UnaryOp) -> Code:
        operand = self.compile(node.operand)
        if isinstance(node.op, ast.Not):
            return lambda scope: not operand(scope)
        if isinstance(node.op, ast.Invert):
            raise _refuse(node, "Use `not`.")
        apply: Callable[[Any], Any] = operator.neg if type(node.op) is ast.USub else operator.pos

        def sign(scope: Scope) -> Any:
            value = operand(scope)
            if isinstance(value, Written):
                return Written(apply(value), apply(value.exact))
            return apply(value)

        return sign

    def _boolop(self, node: ast.BoolOp) -> Code:
        parts = [self.compile(part) for part in node.values]
        settles = isinstance(node.op, ast.Or)

        def decide(scope: Scope) -> Any:
            for part in parts:
                if bool(value := part(scope)) is settles:
                    break
            return value

        return decide

    def _compare(self, node: ast.Compare) -> Code:
        for op, other in zip(node.ops, node.comparators, strict=True):
            if isinstance(op, ast.Is | ast.IsNot) and not _is_singleton(other):
                raise _refuse(node, "`is` only tests for None, True or False. Use `==`.")
        first = self.compile(node.left)
        links = [
            (_COMPARISONS[type(op)], self.compile(other))
            for op, other in zip(node.ops, node.comparators, strict=True)
        ]

        def chain(scope: Scope) -> bool:
            left = first(scope)
            for holds, other in links:
                right = other(scope)
                if not holds(left, right, scope):
                    return False
                left = right
            return True

        return chain

    def _ifexp(self, node: ast.IfExp) -> Code:
        test, yes, no = self.compile(node.test), self.compile(node.body), self.compile(node.orelse)
        return lambda scope: yes(scope) if test(scope) else no(scope)

    def _joinedstr(self, node: ast.JoinedStr) -> Code:
        parts = [self.compile(part) for part in node.values]
        return lambda scope: "".join([part(scope) for part in parts])

    def _formattedvalue(self, node: ast.FormattedValue) -> Code:
        inner = self.compile(node.value)
        spec = self.compile(node.format_spec or ast.Constant(""))
        quoted = node.conversion in (ord("r"), ord("a"))

        def write(scope: Scope) -> str:
            value = inner(scope)
            if quoted and isinstance(value, str):
                value = show(value)
            return do.as_text(value, scope, spec(scope))

        return write

    def _call(self, node: ast.Call) -> Code:
        if isinstance(node.func, ast.Attribute):
            name, owner = node.func.attr, _label(node.func.value)
            owner = ", ".join([owner, *map(ast.unparse, node.args)])
            hint = f"Write {name}({owner})." if name in FUNCTIONS else "Use `in`, or has(a.b)."
            raise _refuse(node, f"Values have fields but no methods. {hint}")
        name = _label(node.func)
        if name == "has":
            return self._has(node)
        if name not in FUNCTIONS:
            hint = suggest(name, [*FUNCTIONS, "has"], "functions", most=len(FUNCTIONS) + 1)
            hint = "Write a length of time as duration('2h')." if name == "timedelta" else hint
            raise Fault(
                "unknown-function",
                f"'{name}' is not a function of expressions.",
                f"A tool is called in a step of its own. {hint}",
            )
        if any(keyword.arg is None for keyword in node.keywords):
            raise _refuse(node, "Name each argument.")
        function = FUNCTIONS[name]
        args = [self.compile(arg) for arg in node.args]
        named = {str(keyword.arg): self.compile(keyword.value) for keyword in node.keywords}
        return lambda scope: function(
            scope, *[arg(scope) for arg in args], **{k: arg(scope) for k, arg in named.items()}
        )

    def _has(self, node: ast.Call) -> Code:
        readable = ast.Name | ast.Attribute | ast.Subscript
        if node.keywords or len(node.args) != 1 or not isinstance(node.args[0], readable):
            raise _refuse(node, "has() takes one name or field, as in has(account.email).")
        read = self.compile(node.args[0])

        def has(scope: Scope) -> bool:
            try:
                read(scope)
            except Missing:
                return False
            return True

        return has

    def _listcomp(self, node: ast.ListComp | ast.GeneratorExp) -> Code:
        return self._comprehension(node.generators, node.elt)

    _generatorexp = _listcomp

    def _dictcomp(self, node: ast.DictComp) -> Code:
        pairs = self._comprehension(node.generators, ast.List([node.key, node.value], ast.Load()))
        return lambda scope: dict(pairs(scope))

    def _comprehension(self, clauses: list[ast.comprehension], element: ast.expr) -> Code:
        outer, size = len(self._bound), self._size
        loops: list[tuple[Code, list[str], list[Code]]] = []
        for clause in clauses:
            if clause.is_async or len(loops) > 10:
                raise _refuse(clause)
            source = self.compile(clause.iter)
            names = loop_names(clause.target)
            self._bound += names
            loops.append((source, names, [self.compile(test) for test in clause.ifs]))
        make = self.compile(element)
        del self._bound[outer:]
        cost = (self._size - size) // 4

        def walk(scope: Scope, level: int) -> Iterator[Any]:
            source, names, tests = loops[level]
            for value in do.items(source(scope), scope):
                scope.spend(cost)
                scope.bound.update(unpack(names, value))
                if not all(test(scope) for test in tests):
                    continue
                if level + 1 < len(loops):
                    yield from walk(scope, level + 1)
                else:
                    yield make(scope)

        def collect(scope: Scope) -> list[Any]:
            before = scope.bound
            scope.bound = dict(before)
            try:
                return list(walk(scope, 0))
            finally:
                scope.bound = before

        return collect


def loop_names(target: ast.expr) -> list[str]:
    """List the variables that the head of a loop binds."""
    parts = target.elts if isinstance(target, ast.Tuple) and len(target.elts) > 1 else [target]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    if len(names) < len(parts):
        raise _refuse(target, "A loop binds a name, or several with commas between them.")
    return names


def unpack(names: list[str], value: Any) -> dict[str, Any]:
    """Bind a loop's variables to one item."""
    if len(names) == 1:
        return {names[0]: value}
    if not isinstance(value, list) or len(value) != len(names):
        raise EvaluationError(f"{show(value, 40)} cannot be split into {', '.join(names)}")
    return dict(zip(names, value, strict=True))


def _is_singleton(node: ast.expr) -> bool:
    if isinstance(node, ast.Name):
        return node.id in CONSTANTS
    return isinstance(node, ast.Constant) and (node.value is None or type(node.value) is bool)


def _label(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else ast.unparse(node)
