"""Plans as text: statements that begin `name = tool(` and may span lines."""

from __future__ import annotations

import re

from rolegraph._base.diagnostics import Fault

_START = re.compile(r"[ \t]*([^\W\d]\w*)[ \t]*=(?!=)[ \t]*")
_TOKEN = re.compile(
    r"""(?P<quotes>"{3}|'{3})(?:(?:\\.|[^\\])*?(?P=quotes))?"""
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#[^\n]*|[()\[\]{}\n]""",
    re.DOTALL,
)


def split_statements(text: str) -> dict[str, str]:
    """Give the call of each step by its name. Only comments and blank lines may lie between."""
    steps: dict[str, str] = {}
    position = 0
    while position < len(text):
        start = _START.match(text, position)
        end = end_of_statement(text, position) or len(text)
        line = text[position:end].strip()
        if start and start[1] in steps:
            raise Fault("repeated-key", f"two steps are called '{start[1]}'.", "Rename one.")
        if start:
            steps[start[1]] = text[start.end() : end].strip()
        elif line and not line.startswith("#"):
            hint = "Write each step as name = tool(argument=expression)."
            raise Fault("not-a-call", f"`{line[:80]}` is not a step.", hint)
        position = end
    return steps


def end_of_statement(text: str, position: int) -> int | None:
    """Find the first end of a line that is outside brackets and quotes."""
    depth = 0
    for token in _TOKEN.finditer(text, position):
        if token[0] in ('"""', "'''"):  # Text that has not been closed.
            break
        if token[0] == "\n" and depth <= 0:
            return token.end()
        depth += (token[0] in "([{") - (token[0] in ")]}")
    return None
