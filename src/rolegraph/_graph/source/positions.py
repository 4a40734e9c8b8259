"""A file's data, the positions of its parts, and problems placed at those positions."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import ValidationError

from rolegraph._base.diagnostics import Fault
from rolegraph._base.secrets import mask_urls
from rolegraph._graph.source.misfits import misfits
from rolegraph.errors import Problem

Trail: TypeAlias = tuple[str | int, ...]  # The keys and indexes that lead to a part of the data.

ADDED_TO = ("tools", "needs", "keep")  # The lists that `extends` adds to. It replaces others.

_AT_KEY = {
    "unknown-key",
    "unknown-input",
    "bad-name",
    "name-clash",
    "unreachable",
    "no-edge",
    "no-plan",
}
_ABOUT_A_NAME = {"unknown-name", "unknown-field", "unknown-argument", "never-set", "maybe-unset"}


class Position(NamedTuple):
    """Where a value begins and where its key does, as (line, column) from 1."""

    value: tuple[int, int]
    key: tuple[int, int]
    block: str | None = None  # The text of a `|` block.


@dataclass
class Source:
    name: str
    data: Any
    path: Path | None = None
    find_positions: Callable[[], Mapping[Trail, Position]] = field(default=dict, repr=False)
    text: str = field(default="", repr=False)
    # Where it extends another: that one, and the data as this file alone has it.
    base: Source | None = field(default=None, repr=False)
    own: Any = field(default=None, repr=False)

    def origin(self, trail: Trail) -> tuple[Source, Trail]:
        """Give the file that wrote the part at `trail`, and the trail to it there."""
        if self.base is None or not trail:
            return self, trail
        if trail[0] in ADDED_TO and len(trail) > 1 and isinstance(index := trail[1], int):
            inherited = len(entries(self.base.data.get(trail[0])))
            if index >= inherited:
                return self, (trail[0], index - inherited, *trail[2:])
            return self.base.origin(trail)
        ours, theirs = _reach(self.own, trail), _reach(self.base.data, trail)
        return (
            self.base.origin(trail) if ours < theirs <= _reach(self.data, trail) else (self, trail)
        )

    @cached_property
    def _positions(self) -> Mapping[Trail, Position]:
        return self.find_positions()

    def problem(
        self, trail: Trail, fault: Fault, severity: Literal["error", "warning"] = "error"
    ) -> Problem:
        """Place `fault` at `trail`, or as near to it as the file goes."""
        source, trail = self.origin(trail)
        return source._own_problem(trail, fault, severity)

    def _own_problem(
        self, trail: Trail, fault: Fault, severity: Literal["error", "warning"]
    ) -> Problem:
        place = self._place(trail, fault.code in _AT_KEY)
        line, column = place or (None, None)
        where = "" if place or not trail else f"at {'.'.join(map(str, trail))}: "
        message = where + fault.message
        return self.quoted(
            Problem(self.name, line, column, fault.code, message, fault.hint, severity)
        )

    @cached_property
    def _lines(self) -> list[str]:
        return re.split(r"\r\n|\r|\n", self.text)

    def quoted(self, problem: Problem) -> Problem:
        """Add the problem's line, and move its column on to the name that its message is about."""
        if not problem.line or problem.line > len(self._lines):
            return problem
        line, column, hint = self._lines[problem.line - 1], problem.column, problem.hint
        names = re.findall(r"'(\w+)'", problem.message) if problem.code in _ABOUT_A_NAME else []
        if column and names and (found := re.compile(rf"\b{names[-1]}\b").search(line, column - 1)):
            column = found.start() + 1
        if (
            re.search("[\u2018\u2019\u201c\u201d]", line)
            and problem.severity == "error"
            and "curly" not in hint
        ):
            hint = f"This line has curly quotes, which YAML takes as letters. {hint}"
        return replace(
            problem, column=column, hint=hint, excerpt=mask_urls(line.replace("\t", " "))
        )

    def _place(self, trail: Trail, at_key: bool) -> tuple[int, int] | None:
        reached: Trail = ()
        if reached not in self._positions:
            return None
        for part in trail:
            if (*reached, part) in self._positions:
                reached = (*reached, part)
            elif block := self._positions[reached].block:
                found = re.search(rf"^\s*?({re.escape(str(part))})\s*=", block, re.MULTILINE)
                if found:
                    first = self._positions[reached].value[0] + 1
                    return first + block.count("\n", 0, found.start(1)), 1
        position = self._positions[reached]
        return position.key if at_key else position.value

    def problems(self, error: ValidationError, under: Trail = ()) -> list[Problem]:
        """Say what pydantic found, in the file's terms."""
        return [self.problem((*under, *trail), it) for trail, it in misfits(error, self.data)]


def entries(data: Any) -> list[Any]:
    return [] if data is None else list(data) if isinstance(data, list | tuple) else [data]


def _reach(data: Any, trail: Trail) -> int:
    """Count the keys of `trail` that the data has."""
    found = 0
    for key in trail:
        if isinstance(data, Mapping) and key in data:
            data, found = data[key], found + 1
    return found
