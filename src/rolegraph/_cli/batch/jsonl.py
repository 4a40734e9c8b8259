"""Read a file of JSON lines one at a time. A bad line spoils no other."""

from __future__ import annotations

import codecs
import io
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.source import Source, locate, read_text
from rolegraph._graph.source.files import encoding_of
from rolegraph.errors import GraphError, InputError, RunError

MAX_LINE = 2**24  # Characters.

_BAD_BYTES = "\udcff"  # No decoder gives a lone surrogate by itself.
_BLANK = re.compile(r"[\s\ufeff\x1a]*")

codecs.register_error("rolegraph-mark", lambda error: (_BAD_BYTES, error.end))


@dataclass(frozen=True)
class Line:
    number: int
    text: str | None  # None if it is too long.

    def parse(self) -> Source:
        """Give the line's object, or raise a `Fault` that quotes none of it."""
        if self.text is None:
            raise Fault("limit", f"it is longer than {MAX_LINE:,} characters.")
        if _BAD_BYTES in self.text:
            raise Fault("encoding", "it has bytes that are not text.", "Save the file as UTF-8.")
        try:
            source = read_text(self.text.lstrip("\ufeff").rstrip(), "the line", is_json=True)
        except GraphError as error:
            [problem, *_] = error.problems
            where = f" at column {problem.column}" if problem.column else ""
            raise Fault(problem.code, f"it is not valid JSON{where}: {problem.message}") from None
        if not isinstance(source.data, dict):
            hint = "Write one object of inputs on each line."
            raise Fault("wrong-type", "it is not a JSON object.", hint)
        return source


def read_lines(name: str) -> Iterator[Line]:
    """Give the lines that are not blank, numbered as an editor does. `-` is standard input."""
    if name == "-" and sys.stdin is None:
        raise RunError("--each - reads standard input, which is closed.")
    try:
        file = io.FileIO(sys.stdin.fileno(), closefd=False) if name == "-" else _opened(name)
        with io.BufferedReader(file) as raw:
            text = io.TextIOWrapper(raw, encoding_of(raw.peek(4)), "rolegraph-mark")
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE and not line.endswith("\n"):
                    while (rest := text.readline(MAX_LINE)) and not rest.endswith("\n"):
                        pass
                    yield Line(number, None)
                elif not _BLANK.fullmatch(line):
                    yield Line(number, line)
    except OSError as error:
        raise RunError(f"--each: '{name}' cannot be read: {error.strerror}.") from None


def _opened(name: str) -> io.FileIO:
    try:
        return io.FileIO(name)  # As it is named, since a shell's <(…) cannot be resolved.
    except (FileNotFoundError, IsADirectoryError):
        try:
            return io.FileIO(locate(name))
        except Fault as fault:
            raise InputError([Source("--each", None).problem((), fault)]) from None
