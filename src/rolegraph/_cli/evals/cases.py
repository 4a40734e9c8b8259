"""Read the cases of an evaluation, and hold a run to one."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.values import Written
from rolegraph._cli.batch.lines import CsvRow, Line, read_lines
from rolegraph._graph.graph import Graph
from rolegraph._graph.source import locate, read_file
from rolegraph._graph.spec.base import Model, Text
from rolegraph._graph.spec.inputs import Typed
from rolegraph._scenarios.expectations import Deeds, unmet
from rolegraph._scenarios.matching import TEXT_TESTS, matches, typed
from rolegraph._scenarios.spec import Expectation
from rolegraph._state.history import RunHistory
from rolegraph.errors import GraphError, InputError, Problem
from rolegraph.run import Run

_COLUMNS = ("name", "group", "answers", "input", "input.", "expect", "expect.")
_TEXT_COLUMNS = ("name", "group", "expect.status", "expect.reason")


class _Written(Model):
    name: Text | None = None
    group: Text | None = None
    input: Any = None
    answers: list[Any] = []
    expect: Expectation


@dataclass(frozen=True)
class Case:
    line: int
    name: str | None
    group: str | None  # Cases of one group are not independent of each other.
    input: dict[str, Any]
    answers: list[Any]
    expect: Expectation

    def judge(self, run: Run, history: RunHistory) -> dict[str, str]:
        """Give, for each thing that is expected, how the run differs, or else empty text."""
        calls = [
            (it.step if it.model and it.tool.startswith("model ") else it.tool, it.args)
            for it in (call.record for call in history.made)
        ]
        deeds = Deeds().after(history, calls)
        return dict(self._checks(run, lambda part: "; ".join(unmet(part, run, history, deeds))))

    def _checks(
        self, run: Run, mistakes: Callable[[Expectation], str]
    ) -> Iterator[tuple[str, str]]:
        """Each field of the output, and each tool under `calls`, is a check of its own."""
        for key in filter(self.expect.model_fields_set.__contains__, Expectation.model_fields):
            wanted = getattr(self.expect, key)
            wanted = _read_like(wanted, run.output) if key == "output" else wanted
            if key == "output" and _has_fields(wanted):
                for name, part in wanted.items():
                    yield f"output.{name}", _mismatch(name, part, run.output)
            elif key == "calls":
                for name, part in wanted.items():
                    yield f"calls.{name}", mistakes(Expectation(calls={name: part}))
            else:
                yield key, mistakes(Expectation.model_construct(**{key: wanted}))


def _has_fields(wanted: Any) -> bool:
    """A tag or a test of text is a mapping too, but stands for one value."""
    return isinstance(wanted, dict) and any(not key.startswith("$") for key in wanted)


def _mismatch(name: str, wanted: Any, output: Any) -> str:
    if not (isinstance(output, dict) and name in output):
        return f"the output has no '{name}'"
    if matches(typed(wanted), output[name]):
        return ""
    return f"output.{name} is {show(output[name], 400)}, not {show(wanted, 400)}"


def read_cases(file: str, graphs: list[Graph]) -> tuple[list[Case], list[Problem]]:
    """Give the sound cases, and what is wrong with the others."""
    inputs = {name for graph in graphs for name in graph.spec.input}
    callable_ = {name for graph in graphs for name in _called_by(graph)}
    cases, problems = [], []
    for line in read_lines(file, "--cases", [*inputs, *_COLUMNS]):
        try:
            cases.append(_case(line, inputs, callable_, Path(file).parent))
        except (Fault, GraphError, InputError) as error:
            problems += problems_at(file, line.number, error)
    return cases, problems


def problems_at(file: str, line: int, error: Fault | GraphError | InputError) -> list[Problem]:
    faults: list[Fault | Problem] = [error] if isinstance(error, Fault) else [*error.problems]
    return [Problem(file, line, None, it.code, it.message, it.hint) for it in faults]


def _called_by(graph: Graph) -> Iterator[str]:
    """Yield what an expectation can count the calls of. A sub-agent's own calls stand for it."""
    for member in graph.family():
        yield from (name for name, tool in member.tools.items() if not tool.is_graph)
        yield from (name for name, it in member.spec.nodes.items() if getattr(it, "prompt", None))


def _case(line: Line, inputs: Collection[str], callable_: Collection[str], folder: Path) -> Case:
    source = line.parse()
    data = _nested(source.data, inputs) if isinstance(line, CsvRow) else source.data
    if "expect" not in data:
        hint = 'A case is like {"input": {…}, "expect": {"output": …}}.'
        hint = "Fill a column such as expect.output." if isinstance(line, CsvRow) else hint
        raise Fault("missing-key", "this case expects nothing.", hint)
    try:
        case = _Written.model_validate({k: v for k, v in data.items() if not k.startswith("x-")})
    except ValidationError as error:
        raise InputError(source.problems(error)) from None
    for name in case.expect.tools:
        if name not in callable_:
            hint = suggest(name, callable_, "tools and prompts")
            raise Fault("unknown-tool", f"'{name}' is not among the tools and prompts.", hint)
    given = read_file(locate(case.input, folder)).data if type(case.input) is str else case.input
    if not isinstance(given, dict | None):
        raise Fault("wrong-type", "'input' must be a mapping, or the path of a file.")
    try:
        typed([case.expect.output, case.expect.calls, case.expect.writes])
        given = {name: _untagged(value) for name, value in (given or {}).items()}
        return Case(line.number, case.name, case.group, given, typed(case.answers), case.expect)
    except (ValueError, TypeError, ArithmeticError):
        hint = 'Write it as {"$decimal": "1.50"} or {"$date": "2024-02-29"}.'
        raise Fault("wrong-type", "a tagged value here cannot be read.", hint) from None


def _untagged(value: Any) -> Any:
    """A cell or a number is left as it was written, for its input's type to read."""
    return typed(value) if isinstance(value, dict | list) else value


def _nested(cells: Mapping[str, Typed], inputs: Collection[str]) -> dict[str, Any]:
    """Give a row as a case: the column `expect.output.total` is a path into it."""
    case: dict[str, Any] = {}
    paths = {name: ["input", name] if name in inputs else name.split(".") for name in cells}
    for name, path in paths.items():
        for other in (o for o in paths if o != name and paths[o][: len(path)] == path):
            raise Fault("conflicting-keys", f"'{name}' and '{other}' give the same thing.")
        place = case
        for key in path[:-1]:
            place = place.setdefault(key, {})
        is_untyped = (path[0] == "input" and len(path) == 2) or path[:2] == ["expect", "output"]
        if name in _TEXT_COLUMNS or path[-1] in TEXT_TESTS:
            place[path[-1]] = cells[name] if name in inputs else "".join(cells[name])
        else:
            place[path[-1]] = cells[name] if is_untyped else _read_like(cells[name], None)
    return case


def _read_like(wanted: Any, found: Any) -> Any:
    """A cell has no type. It is text where the output has text, and is otherwise read as JSON."""
    if isinstance(wanted, dict):
        parts = found if isinstance(found, dict) else {}
        return {key: _read_like(part, parts.get(key)) for key, part in wanted.items()}
    if not isinstance(wanted, Typed):
        return wanted
    if not isinstance(found, str):
        is_flag = wanted.lower() in ("true", "false")  # A spreadsheet writes TRUE.
        with contextlib.suppress(ValueError, RecursionError, ArithmeticError):
            read = json.loads(wanted.lower() if is_flag else wanted, parse_float=Written)
            typed(read)  # It raises for a tag that cannot be read.
            return read
    return "".join(wanted)
