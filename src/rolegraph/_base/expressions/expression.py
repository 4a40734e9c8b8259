"""A compiled expression, and the ways to write one: as source, as data, or inside text."""

from __future__ import annotations

import ast
import datetime as dt
import decimal
import math
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions.compiler import Code, Compiler, Path
from rolegraph._base.expressions.operations import MAX_WORK, EvaluationError, Scope, as_text
from rolegraph._base.values import Unstorable, Written, to_value
from rolegraph.errors import ToolFailure

MAX_LENGTH = 100_000

_CURLY_QUOTES = "\u2018\u2019\u201c\u201d"
_IN_BRACES = re.compile(r"""'[^']*'|"[^"]*"|[{}\[\]():]""")


@dataclass(frozen=True)
class Expression:
    """Source text, what it reads, and the means to evaluate it."""

    text: str
    paths: tuple[Path, ...]
    code: Code = field(repr=False, compare=False)
    # Of a template: each stretch of text, with the expression after it and that one's format.
    pieces: tuple[tuple[str, Expression | None, str], ...] = ()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(path[0] for path in self.paths))

    def __call__(
        self, values: Mapping[str, Any], weigh: Callable[[Scope, Any], None] = Scope.weigh
    ) -> Any:
        """Evaluate over `values`, or raise `EvaluationError`."""
        scope = Scope(values)
        try:
            result = self.code(scope)
            if scope.work < MAX_WORK:  # Whatever was built is about to be copied.
                weigh(scope, result)
        except decimal.DecimalException as error:
            cause = "division by zero" if isinstance(error, ZeroDivisionError) else "no such number"
        except (EvaluationError, ArithmeticError, TypeError, ValueError, LookupError) as error:
            cause = str(error).replace("'Written'", "'float'")
        except RecursionError:
            cause = "a value is nested too deeply"
        else:
            return result
        raise EvaluationError(f"in `{_shorten(self.text)}`: {cause}")

    @staticmethod
    def text_of(value: Any, spec: str) -> str:
        """Write a value as a template does."""
        return str(Expression(f"{{…:{spec}}}", (), lambda scope: as_text(value, scope, spec))({}))

    @classmethod
    def from_tree(cls, node: ast.expr, source: str, text: str | None = None) -> Expression:
        """Compile a part of the tree that `parse(source)` gave."""
        compiler = Compiler(_enclose(source))
        try:
            code = compiler.compile(node)
            return cls(ast.unparse(node) if text is None else text, tuple(compiler.paths), code)
        except RecursionError:
            raise Fault("limit", "the expression is nested too deeply.") from None

    @classmethod
    def of(cls, data: Any) -> Expression:
        """Compile what a file holds: source text, a constant, or a list or mapping of these."""
        if isinstance(data, str):
            return cls.from_tree(parse(data), data, data.strip())
        if isinstance(data, list | tuple):
            parts = [cls.of(part) for part in data]
            text = "[" + ", ".join(part.text for part in parts) + "]"
            return cls(text, _paths(parts), lambda scope: [part.code(scope) for part in parts])
        if isinstance(data, Mapping):
            named = {str(key): cls.of(part) for key, part in data.items()}
            text = "{" + ", ".join(f"{key!r}: {part.text}" for key, part in named.items()) + "}"
            paths = _paths(list(named.values()))
            return cls(text, paths, lambda scope: {k: v.code(scope) for k, v in named.items()})
        if type(data) is float and math.isfinite(data):
            data = Written(data)
        if data is None or isinstance(data, int | float | decimal.Decimal | dt.date):
            return cls(str(data), (), lambda _: data)
        raise Fault("expression", f"a {type(data).__name__} is not an expression.")

    @classmethod
    def template(cls, text: str) -> Expression:
        """Compile text in which `{expression}` stands for a value, and `{{` for a brace."""
        pieces: list[tuple[str, Expression | None, str]] = []
        position = 0
        while found := re.compile(r"\{\{|\}\}|\{").search(text, position):
            before = text[position : found.start()]
            if found[0] == "{":
                source, spec, position = _braced(text, found.end())
                pieces.append((before, cls.of(source), spec))
            else:
                pieces.append((before + found[0][0], None, ""))
                position = found.end()
        pieces.append((text[position:], None, ""))

        def render(scope: Scope) -> str:
            return "".join(
                before + (as_text(part.code(scope), scope, spec) if part else "")
                for before, part, spec in pieces
            )

        return cls(text, _paths([part for _, part, _ in pieces if part]), render, tuple(pieces))


def parse(text: str) -> ast.expr:
    """Parse one expression, which may span lines, or raise a `Fault` that says why not."""
    if len(text) > MAX_LENGTH:
        raise Fault("limit", f"the expression is longer than {MAX_LENGTH:,} characters.")
    if not text.strip():
        raise Fault("expression", "the expression is empty.", "For empty text, write \"''\".")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_enclose(text), mode="eval").body
        if tree.lineno == 1 and not isinstance(tree, ast.Tuple | ast.GeneratorExp):
            raise SyntaxError("unmatched ')'")  # It closed the enclosing bracket itself.
    except (RecursionError, MemoryError):
        raise Fault("limit", "the expression is nested too deeply.") from None
    except (SyntaxError, ValueError) as error:
        cause = re.sub(r" \(detected at line \d+\)| on line \d+", "", str(error.args[0]))
        if text.count("(") > text.count(")") and "string" not in cause:
            cause = "'(' was never closed"
        cause += "" if cause.endswith((".", "?")) else "."
        message = f"`{_shorten(text)}` cannot be read: {cause}"
        raise Fault("expression", message, _syntax_hint(text, cause)) from None
    return tree


def _enclose(text: str) -> str:
    return f"(\n{text}\n)"


def _syntax_hint(text: str, cause: str) -> str:
    if any(quote in text for quote in _CURLY_QUOTES):
        return "It has curly quotes. Use straight ones."
    if "unterminated" in cause or "never closed" in cause:
        return "YAML cuts a line at ' #', and at a comma inside {...}. Quote the whole expression."
    if "'==' or ':='" in cause:
        return "To compare, write ==. To assign, use an edge's `set`."
    if "&&" in text or "||" in text:
        return "Write `and` and `or`."
    if re.search(r"\$\{|\{\{", text):
        return "Write the name alone, as in account.id."
    return "This is an expression, so plain text needs quotes of its own: \"'like this'\"."


def _braced(text: str, start: int) -> tuple[str, str, int]:
    """Find the end of a `{…}`: give its expression, its format, and the position after it."""
    depth = 0
    for token in _IN_BRACES.finditer(text, start):
        if depth == 0 and token[0] in ":}":
            end = text.find("}", token.start())
            spec = text[token.end() : end]
            if end < 0 or (spec and text[start:].lstrip()[0] in "'\""):  # It looks like JSON.
                break
            return text[start : token.start()], spec, end + 1
        depth += (token[0] in "{[(") - (token[0] in "}])")
    raise Fault(
        "expression",
        f"the '{{' before `{_shorten(text[start : start + 30])}` does not enclose an expression.",
        "Close it with '}', or write '{{' for a brace.",
    )


def _paths(parts: list[Expression]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(path for part in parts for path in part.paths))


def _shorten(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 120 else text[:119] + "…"


def expression(text: str) -> Callable[[Mapping[str, Any]], Any]:
    """Compile `text`, in the expression language of graph files, and give it as a function.

    The function takes a mapping of names to values, and gives the expression's value:
    `expression("price * 2")({"price": 4})` is 8. The text may be untrusted, since it can reach no
    method or module, and its work is limited.

    Raises a `ToolFailure` of the kind `invalid` if the text cannot be read. The function raises
    the same if there is no value, as when a name is missing or a number is divided by zero.
    """
    try:
        compiled = Expression.of(text)
    except Fault as fault:
        raise ToolFailure("invalid", str(fault)) from None

    def evaluate(names: Mapping[str, Any]) -> Any:
        try:
            return compiled(
                {name: to_value(names[name]) for name in compiled.names if name in names}
            )
        except (EvaluationError, Unstorable) as error:
            raise ToolFailure("invalid", str(error)) from None

    return evaluate
