"""The exceptions that Rolegraph raises, sorted by who can fix them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

__all__ = [
    "GraphError",
    "InputError",
    "JournalError",
    "NotAllowed",
    "Problem",
    "RolegraphError",
    "RunBusy",
    "RunError",
    "RunNotFound",
    "ToolFailure",
]


class RolegraphError(Exception):
    """The base of every exception that Rolegraph defines."""


@dataclass(frozen=True)
class Problem:
    """One thing wrong with a file: where it is, what it is and how to fix it."""

    file: str
    line: int | None
    column: int | None
    code: str
    message: str
    hint: str = ""
    severity: Literal["error", "warning"] = "error"
    excerpt: str = field(default="", compare=False)  # The line of the file.

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        text = f"{place}: {self.severity}[{self.code}]: {self.message}"
        lines = [text]
        if self.excerpt.strip():
            start = max(0, (self.column or 1) - 80)
            lines.append(f"  | {self.excerpt[start : start + 120]}")
            lines += [f"  | {'^':>{self.column - start}}"] if self.column else []
        return "\n".join([*lines, f"  {self.hint}"] if self.hint else lines)


def in_order(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line or 0))


class _ProblemsError(RolegraphError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = in_order(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class GraphError(_ProblemsError):
    """The graph, or a file that it names, is wrong. `problems` lists all that was found."""


class InputError(_ProblemsError):
    """A run's input does not fit the graph. `problems` lists all that was found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        super().__init__(replace(problem, excerpt="") for problem in problems)  # It may be secret.


class RunError(RolegraphError):
    """A request about a run was refused, and the run is as it was."""


class RunNotFound(RunError):
    """The journal has no run of that id. It may have been pruned."""


class RunBusy(RunError):
    """The run is going on now, in this process or another. Try again when it pauses or ends."""


class Malformed(RunError):
    """What was sent is wrong in itself, whatever the state of the run."""


class NotAllowed(RunError):
    """The request is for a group that this person is not in."""


class JournalError(RolegraphError):
    """The journal cannot be opened, read or written."""


class ToolFailure(RolegraphError):
    """Raised by a tool or a node's function, to fail with a kind that edges can catch.

    From a write it means that the effect did not happen. A write that cannot tell raises the
    kind `unknown_outcome`. `data` is any value that edges may want to read from the failure.
    """

    def __init__(self, kind: str, message: str = "", data: object = None) -> None:
        super().__init__(kind, message, data)
        self.data = data
        self.kind = str(kind)
        self.message = str(message) or self.kind

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"
