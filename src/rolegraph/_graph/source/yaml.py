"""Turn YAML into plain data with positions.

ruamel.yaml only parses here. The data is built from its events, because its own composer keeps
repeated keys, expands aliases without limit, makes dates of plain text and obeys `%YAML 1.1`.

It is slow, so a large text is first skimmed with libyaml, to see whether it is past a limit. That
reads an older YAML, so its data is never used for anything else.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml import events as ruamel_events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from rolegraph._base.diagnostics import Fault
from rolegraph._base.values import Written
from rolegraph._graph.source.positions import Position, Trail
from rolegraph.errors import GraphError, Problem

MAX_NESTING = 64
MAX_ALIASED = 1_000_000

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INT = re.compile(r"[-+]?(0|[1-9][0-9]{0,999})")
_FLOAT = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]{1,3})?")


Count = Callable[
    [Trail, int], None
]  # Is told how many keys a mapping has, and may raise a `Fault`.


def skim_yaml(
    text: str, name: str, count: Count | None = None
) -> tuple[Any, dict[Trail, Position]] | None:
    """Read quickly, and raise `GraphError` only for a limit. None: it cannot be read so."""
    import yaml  # type: ignore[import-untyped, unused-ignore]

    if not yaml.__with_libyaml__:
        return None
    try:
        reader = _Reader(name, iter(yaml.CBaseLoader(text).get_event, None), yaml.events, count)
        reader.placed = 4  # Down to a plan's steps.
        return reader.document(), reader.positions
    except GraphError as error:
        if error.problems[-1].code == "limit":
            raise
    except (yaml.YAMLError, ValueError):
        pass
    return None


def read_yaml(
    text: str, name: str, count: Count | None = None
) -> tuple[Any, dict[Trail, Position]]:
    reader = _Reader(name, iter(YAML(typ="safe", pure=True).parse(text)), ruamel_events, count)
    try:
        with warnings.catch_warnings(action="ignore"):
            data = reader.document()
    except MarkedYAMLError as error:
        reader.problems.append(_syntax_problem(error, text, name))
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        cause = str(error).partition("\n")[0]
        reader.problems.append(Problem(name, line, None, "syntax", cause, "Save it as UTF-8 text."))
    if reader.problems:
        raise GraphError(reader.problems)
    return data, reader.positions


class _Reader:
    def __init__(self, name: str, stream: Iterator[Any], kinds: Any, count: Count | None) -> None:
        """`kinds` is the module of the stream's classes of event."""
        self.name, self._kinds, self._count = name, kinds, count
        self.problems: list[Problem] = []
        self.positions: dict[Trail, Position] = {}
        self.placed = MAX_NESTING  # How deep positions are kept.
        self._events = stream
        self._anchors: dict[str, tuple[Any, int]] = {}  # The value, and how many parts it has.
        self._parts = 0
        self._aliased = 0

    def document(self) -> Any:
        data = None
        for event in self._events:
            if isinstance(event, self._kinds.DocumentStartEvent):
                first = next(self._events)
                if isinstance(first, self._kinds.ScalarEvent) and not first.value:
                    continue
                if data is not None:
                    hint = "Remove the '---', or split the file."
                    raise self._refuse(event, "syntax", "a second document begins here.", hint)
                data = self._value(first, (), first)
        return data

    def _problem(self, event: Any, code: str, message: str, hint: str = "") -> Problem:
        return Problem(self.name, *_start(event), code, message, hint)

    def _refuse(self, event: Any, code: str, message: str, hint: str = "") -> GraphError:
        return GraphError([*self.problems, self._problem(event, code, message, hint)])

    def _value(self, event: Any, trail: Trail, key: Any) -> Any:
        if len(trail) > MAX_NESTING:
            raise self._refuse(event, "limit", f"it is nested more than {MAX_NESTING} deep.")
        if len(trail) <= self.placed:
            block = event.value if getattr(event, "style", None) == "|" else None
            self.positions[trail] = Position(_start(event), _start(key), block)
        if isinstance(event, self._kinds.AliasEvent):
            return self._alias(event)
        if event.tag is not None and not str(event.tag).endswith(":str"):
            hint = "Put the value in quotes. For a negation, write `not`."
            raise self._refuse(event, "syntax", "YAML reads a leading '!' as a tag.", hint)
        before = self._parts
        self._parts += 1
        if isinstance(event, self._kinds.ScalarEvent):
            value = event.value if event.style or event.tag else plain_scalar(event.value)
        elif isinstance(event, self._kinds.MappingStartEvent):
            value = self._mapping(trail)
        else:
            value = []
            while not isinstance(item := next(self._events), self._kinds.SequenceEndEvent):
                value.append(self._value(item, (*trail, len(value)), item))
        if event.anchor:
            self._anchors[event.anchor] = value, self._parts - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            message = f"no finished anchor is called '{event.anchor}'."
            raise self._refuse(event, "syntax", message, "Quote a value that begins with '*'.")
        value, parts = self._anchors[event.anchor]
        self._parts += parts
        self._aliased += parts
        if self._aliased > MAX_ALIASED:
            raise self._refuse(event, "limit", f"aliases expand to over {MAX_ALIASED:,} values.")
        return value

    def _mapping(self, trail: Trail) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        lines: dict[str, int] = {}
        while not isinstance(event := next(self._events), self._kinds.MappingEndEvent):
            if not isinstance(event, self._kinds.ScalarEvent):
                hint = "Put a value that begins with '{' or '[' in quotes."
                raise self._refuse(event, "syntax", "a key must be plain text.", hint)
            key = event.value
            if key in lines:
                message = f"'{key}' is given twice; the first is on line {lines[key]}."
                self.problems.append(self._problem(event, "repeated-key", message, "Remove one."))
            lines[key] = event.start_mark.line + 1
            value = self._value(next(self._events), (*trail, key), event)
            if self._count:
                try:
                    self._count(trail, len(mapping) + (key != "<<"))
                except Fault as fault:
                    raise self._refuse(event, fault.code, fault.message, fault.hint) from None
            if key != "<<" or event.style:
                mapping[key] = value
                continue
            for merged in value if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise self._refuse(event, "syntax", "'<<' merges only mappings.")
                mapping |= {k: v for k, v in merged.items() if k not in mapping}
        return mapping


def plain_scalar(text: str) -> Any:
    """Give unquoted text its type. `on`, `no`, dates and numbers like 007 stay text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INT.fullmatch(text):
        return int(text)
    return Written(text) if _FLOAT.fullmatch(text) else text


def _start(event: Any) -> tuple[int, int]:
    return event.start_mark.line + 1, event.start_mark.column + 1


def _syntax_problem(error: MarkedYAMLError, text: str, name: str) -> Problem:
    cause = str(error.problem or error.context)
    unclosed = "end of stream" in cause or "stream end" in cause or "could not find" in cause
    mark = (unclosed and error.context_mark) or error.problem_mark or error.context_mark
    line = [*text.splitlines(), ""][min(mark.line, len(text.splitlines()))]
    if "\t" in line:
        hint = "This line has a tab. YAML indents with spaces."
    elif "\u00a0" in text:
        where = text.count("\n", 0, text.index("\u00a0")) + 1
        hint = f"Line {where} has a non-breaking space. Replace each with a plain one."
    elif "```" in line:
        hint = "Remove the Markdown fence."
    elif "mapping values are not allowed" in cause and line.count(": ") > 1:
        hint = "YAML reads ': ' as the start of a mapping. Put the whole value in quotes."
    elif "flow" in str(error.context):
        hint = "Close the bracket, and quote each value in it that has a bracket, comma or colon."
    elif unclosed:
        hint = "A quote or a bracket is not closed, or a ':' is missing."
    else:
        hint = "Check the indentation, and quote a whole value that begins with a quote or bracket."
    return Problem(name, mark.line + 1, mark.column + 1, "syntax", f"{cause}.", hint)
