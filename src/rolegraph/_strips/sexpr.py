"""Read PDDL's brackets into lists that remember where each part was written."""

from __future__ import annotations

import re
from functools import partial
from typing import NamedTuple

from rolegraph._base.diagnostics import Fault
from rolegraph._strips.builder import Place, Word
from rolegraph.errors import GraphError, Problem

MAX_CHARACTERS = 2_000_000
MAX_NESTING = 64

# A dash or a `?` begins a new word, as in `?x -block` and `(on?x?y)`.
_TOKEN = re.compile(r"[()]|-(?![0-9.])|[^\s()][^\s()?]*")
_FENCE = re.compile(r"\s*```\w*\s*")


class Group(NamedTuple):
    """What stands between two brackets."""

    items: list[Word | Group]
    place: Place

    @property
    def head(self) -> str:
        return self.items[0].text if self.items and isinstance(self.items[0], Word) else ""


def read_brackets(text: str, name: str) -> Group:
    """Give the one form that a PDDL text holds, or raise `GraphError`."""
    if len(text) > MAX_CHARACTERS:
        message = f"it is longer than {MAX_CHARACTERS:,} characters."
        raise GraphError([Problem(name, None, None, "limit", message)])
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))

    def problem(line: int, column: int, fault: Fault) -> Problem:
        excerpt = lines[line].replace("\t", " ")
        return Problem(
            name, line + 1, column + 1, fault.code, fault.message, fault.hint, excerpt=excerpt
        )

    unclosed = [Group([], partial(problem, 0, 0))]
    for number, line in enumerate(lines):
        code = "" if _FENCE.fullmatch(line) else line.partition(";")[0]
        for token in _TOKEN.finditer(code):
            _take(Word(token[0], partial(problem, number, token.start())), unclosed)
    if len(unclosed) > 1:
        raise _not_closed(unclosed[-1])
    if not unclosed[0].items:
        raise GraphError([Problem(name, None, None, "syntax", "it is empty.", "Write (define …).")])
    [form] = unclosed[0].items
    assert isinstance(form, Group)
    return form


def _take(word: Word, unclosed: list[Group]) -> None:
    inner = unclosed[-1]
    if dash := re.search("[\u2010-\u2015\u2212]", word.spelling):
        fault = Fault("syntax", f"'{dash[0]}' is a typographic dash.", "Write a plain '-'.")
        raise GraphError([word.place(fault)])
    if len(unclosed) == 1 and (inner.items or word.text != "("):
        if inner.items:
            message = f"'{word.spelling[:40]}' stands after the bracket that closes (define …)."
            hint = "Remove it, or a ')' too many before it."
        else:
            message = f"'{word.spelling[:40]}' stands before (define …)."
            hint = "Give the PDDL alone. A comment begins with ';'."
        raise GraphError([word.place(Fault("syntax", message, hint))])
    if word.text == ")":
        unclosed.pop()
    elif word.text == "(":
        if len(unclosed) > MAX_NESTING:
            message = f"it is nested more than {MAX_NESTING} deep."
            raise GraphError([word.place(Fault("limit", message))])
        unclosed.append(Group([], word.place))
        inner.items.append(unclosed[-1])
    elif word.text.startswith(":") and len(unclosed) > 3:
        # Keywords belong to the outer levels, so the missing bracket is near, and not at the end.
        raise _not_closed(inner if inner.items else unclosed[-2], f" before '{word.text[:40]}'")
    else:
        inner.items.append(word)


def _not_closed(group: Group, where: str = "") -> GraphError:
    message = f"the bracket of ({group.head[:40]} …) is not closed{where}."
    return GraphError([group.place(Fault("syntax", message, "Add the missing ')'."))])
