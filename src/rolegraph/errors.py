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
    """One error or warning about a file or an input. `str(problem)` formats it for a terminal.

    - `file`, `line`, `column`: where it is. The line and the column may be None.
    - `code`: a short name for this kind of problem, such as `unchecked-write`.
    - `message`: what is wrong.
    - `hint`: how to fix it.
    - `severity`: `error` or `warning`. A graph with only warnings still loads.
    - `excerpt`: the text of that line of the file.
    """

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
    """The graph, or a file that it names, is wrong. `problems` lists each `Problem` found."""


class InputError(_ProblemsError):
    """A run's input does not fit the graph. `problems` lists each `Problem` found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        super().__init__(replace(problem, excerpt="") for problem in problems)  # It may be secret.


class RunError(RolegraphError):
    """Something that was asked of a run, such as taking an answer, was refused.

    The refusal does not change the run. `RunNotFound`, `RunBusy` and `NotAllowed` are subclasses.
    """


class RunNotFound(RunError):
    """The journal has no run of that id. It may have been pruned."""


class RunBusy(RunError):
    """The run is going on now, in this process or another, or a thread cannot take a turn yet.

    Try again when the run has paused or ended, or when the thread's last run has ended.
    """


class Malformed(RunError):
    """What was sent is wrong in itself, whatever the state of the run."""


class NotAllowed(RunError):
    """The person who answered a request is not in the group that may answer it."""


class JournalError(RolegraphError):
    """The journal cannot be opened, read or written."""


class ToolFailure(RolegraphError):
    """Raise this in a tool or a node's function, to fail with a kind that edges can catch.

    - `kind`: a name of your choosing, such as `not_found`, or one of Rolegraph's, such as
      `transient`.
    - `message`: what went wrong, in words. The default is the kind.
    - `data`: any value that edges may want to read from the failure.

    From a write, it says that the effect did not happen. But the write stays in doubt if an
    exception such as a timeout is in the chain, or if its tool declares `certain` without naming
    this class. `raise ToolFailure(…) from None` is always believed. A write that cannot tell should
    raise the kind `unknown_outcome`.
    """

    def __init__(self, kind: str, message: str = "", data: object = None) -> None:
        super().__init__(kind, message, data)
        self.data = data
        self.kind = str(kind)
        self.message = str(message) or self.kind

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"
