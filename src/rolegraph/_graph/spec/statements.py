"""Plans as text: statements that begin `name = tool(` and may span lines."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions.expression import MAX_LENGTH

_START = re.compile(r"[ \t]*([^\W\d]\w*)[ \t]*=(?!=)[ \t]*")
_NOTHING = re.compile(r"(?:\s*\n|[ \t]*#[^\n]*)*+")
# An escaped quote opens no text, or a line of them would be read again from each.
_TOKEN = re.compile(
    r"""(?P<quotes>"{3}|'{3})(?:(?:\\.|[^\\])*?(?P=quotes))?"""
    r"""|(?<!\\)(?:"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')|#[^\n]*|[()\[\]{}\n]""",
    re.DOTALL,
)


def split_statements(text: str) -> dict[str, str]:
    """Give the call of each step by its name. Only comments and blank lines may lie between."""
    return dict(statements(text))


def statements(text: str) -> Iterator[tuple[str, str]]:
    names: set[str] = set()
    position = 0
    while position < len(text):
        if nothing := _NOTHING.match(text, position):
            position = nothing.end()
        start = _START.match(text, position)
        # One that is far too long to be compiled is not read to its end.
        end = end_of_statement(text, position, position + 2 * MAX_LENGTH) or len(text)
        line = text[position:end].strip()
        if start and start[1] in names:
            raise Fault("repeated-key", f"two steps are called '{start[1]}'.", "Rename one.")
        if start:
            names.add(start[1])
            yield start[1], text[start.end() : end].strip()
        elif line and not line.startswith("#"):
            hint = "Write each step as name = tool(argument=expression)."
            raise Fault("not-a-call", f"`{line[:80]}` is not a step.", hint)
        position = end


def end_of_statement(text: str, position: int, stop: int = sys.maxsize) -> int | None:
    """Find the first end of a line that is outside brackets and quotes."""
    depth = 0
    for token in _TOKEN.finditer(text, position, stop):
        if token[0] in ('"""', "'''"):  # Text that has not been closed.
            break
        if token[0] == "\n" and depth <= 0:
            return token.end()
        depth += (token[0] in "([{") - (token[0] in ")]}")
    return None
