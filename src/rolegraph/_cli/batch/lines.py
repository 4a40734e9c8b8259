"""Read a file of JSON lines, or of CSV rows, one at a time. A bad line spoils no other."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TextIO

from rolegraph._base.diagnostics import Fault, plural, suggest
from rolegraph._graph.source import Source, locate, read_text
from rolegraph._graph.source.files import encoding_of
from rolegraph._graph.spec.inputs import Typed
from rolegraph.errors import GraphError, InputError, Problem, RunError

MAX_LINE = 2**24  # Characters.

_BAD_BYTES = "\udcff"  # No decoder gives a lone surrogate by itself.
_BLANK = re.compile(r"[\s\ufeff\x1a]*")
_OWN = "x-"  # Begins the name of a column that the user keeps for themselves.
_NOT_TEXT = "it has bytes that are not text.", "Save the file as UTF-8: in Excel, CSV UTF-8."

codecs.register_error("rolegraph-mark", lambda error: (_BAD_BYTES, error.end))


@dataclass(frozen=True)
class JsonLine:
    number: int
    text: str | None  # None if it is too long.

    def parse(self) -> Source:
        """Give the line's object, or raise a `Fault` that quotes none of it."""
        if self.text is None:
            raise Fault("limit", f"it is longer than {MAX_LINE:,} characters.")
        if _BAD_BYTES in self.text:
            raise Fault("encoding", *_NOT_TEXT)
        text = self.text.lstrip("\ufeff").rstrip()
        try:
            source = read_text(text, "the line", is_json=True)
        except GraphError as error:
            [problem, *_] = error.problems
            where = f" at column {problem.column}" if problem.column else ""
            hint = "The name of a CSV file must end in .csv." * (
                self.number == 1 and "{" not in text
            )
            message = f"it is not valid JSON{where}: {problem.message}"
            raise Fault(problem.code, message, hint) from None
        if not isinstance(source.data, dict):
            raise Fault("wrong-type", "it is not a JSON object.", "Write one object on each line.")
        return source


@dataclass(frozen=True)
class CsvRow:
    number: int  # Of the line on which it begins.
    header: list[str]
    cells: list[str]

    def parse(self) -> Source:
        """Give the cells that are not empty, by column, or raise a `Fault` that quotes none."""
        if any(_BAD_BYTES in cell for cell in self.cells):
            raise Fault("encoding", *_NOT_TEXT)
        pairs = list(itertools.zip_longest(self.header, self.cells))
        if any(cell is None if name else cell for name, cell in pairs):
            named = plural(sum(map(bool, self.header)), "column")
            message = f"it has {plural(len(self.cells), 'cell')}, and the header names {named}."
            raise Fault(
                "syntax", message, "Give each a cell, and quote one that holds a separator."
            )
        kept = {name: Typed(cell) for name, cell in pairs if cell and not name.startswith(_OWN)}
        return Source("the line", kept)


Line = JsonLine | CsvRow


def read_lines(name: str, flag: str, columns: Collection[str]) -> Iterator[Line]:
    """Give the lines that are not blank, numbered as an editor does. `-` is standard input.

    `columns` are those that a CSV file may have. One that ends in a dot begins longer names.
    """
    if name == "-" and sys.stdin is None:
        raise RunError(f"{flag} - reads standard input, which is closed.")
    try:
        file = io.FileIO(sys.stdin.fileno(), closefd=False) if name == "-" else _opened(name, flag)
        with io.BufferedReader(file) as raw:
            text = io.TextIOWrapper(raw, encoding_of(raw.peek(4)), "rolegraph-mark")
            is_csv = name.lower().endswith((".csv", ".tsv"))
            yield from _csv_rows(text, name, columns) if is_csv else _json_lines(text)
    except OSError as error:
        raise RunError(f"{flag}: '{name}' cannot be read: {error.strerror}.") from None


def _opened(name: str, flag: str) -> io.FileIO:
    try:
        return io.FileIO(name)  # As it is named, since a shell's <(…) cannot be resolved.
    except (FileNotFoundError, IsADirectoryError):
        try:
            return io.FileIO(locate(name))
        except Fault as fault:
            raise InputError([Source(flag, None).problem((), fault)]) from None


def _json_lines(text: TextIO) -> Iterator[JsonLine]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE and not line.endswith("\n"):
            while (rest := text.readline(MAX_LINE)) and not rest.endswith("\n"):
                pass
            yield JsonLine(number, None)
        elif not _BLANK.fullmatch(line):
            yield JsonLine(number, line)


def _csv_rows(text: TextIO, name: str, columns: Collection[str]) -> Iterator[CsvRow]:
    """A wrong header or quote raises `InputError`, since no row after it can be trusted."""
    filled = ((n, line) for n, line in enumerate(text, 1) if re.search(r'[^\s,;"\ufeff\x1a]', line))
    top, first = next(filled, (1, ""))
    # No column's name holds a separator, so the header shows which one the file has.
    separator = next((mark for mark in ",;\t" if mark in first), ",")
    if re.fullmatch(r"sep=.\s*", first):  # As exports for Excel begin.
        first = "\n"
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    lines = itertools.chain([first], text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number, written, header = top, None, None
    try:
        for row in reader:
            cells = ["" if _BLANK.fullmatch(cell) else cell.strip() for cell in row]
            if any(cells) and header is None:
                written, header = cells, _checked(cells, columns)
            elif any(cells) and header and cells != written:
                yield CsvRow(number, header, cells)
            number = top + reader.line_num
    except csv.Error as error:
        hint = 'Close each quoted cell, and write a quote inside one as "".'
        problem = Problem(name, number, None, "syntax", f"this is not CSV: {error}.", hint)
        raise InputError([problem]) from None
    except Fault as fault:
        problem = Problem(name, number, None, fault.code, fault.message, fault.hint)
        raise InputError([problem]) from None


def _checked(header: list[str], columns: Collection[str]) -> list[str]:
    """A name is not quoted back: in a file with no header it is a value, and may be a secret."""
    stems = tuple(column for column in columns if column.endswith("."))
    spelt = {column.lower(): column for column in columns}
    header = [name if name in columns else spelt.get(name.lower(), name) for name in header]
    for place, name in enumerate(header, 1):
        if _BAD_BYTES in name or "\0" in name:
            raise Fault("encoding", *_NOT_TEXT)
        if name and name not in columns and not name.startswith((*stems, _OWN)):
            known = (f"{column}…" if column in stems else column for column in columns)
            message = f"the first row must be the header, and its column {place} is not known."
            hint = f"{suggest(name, known, 'columns')} One whose name begins with x- is ignored."
            raise Fault("unknown-input", message, hint)
        if name and header.count(name) > 1:
            raise Fault("repeated-key", f"the header has '{name}' twice.")
    return header
