"""A scenario file, as pydantic models, and how such files are found."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from rolegraph._base.diagnostics import Fault
from rolegraph._base.durations import time_of, wait_of
from rolegraph._graph.source import Source, locate, read_file
from rolegraph._graph.spec.base import Count, Model, Names, Positive, Text, one_or_more
from rolegraph._graph.spec.graph import Version
from rolegraph._graph.spec.times import text_or_number
from rolegraph._scenarios.matching import check_text_tests
from rolegraph.errors import GraphError

SUFFIXES = (".test.yaml", ".test.yml", ".test.json")


class Rule(Model):
    """What a stub does when a call has these `args`, for the first so many `times`."""

    args: dict[str, Any] = {}
    times: Positive | None = None
    returns: Any = None
    fails: str | None = None
    message: Text = ""
    data: Any = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if ("returns" in self.model_fields_set) == bool(self.fails):
            raise Fault("conflicting-keys", "a stub has `returns` or `fails`.", "Give it one.")
        check_text_tests(self.args)
        return self


class Injection(Model):
    tool: str  # Or a node that prompts a model.
    call: Annotated[list[Positive], one_or_more] = []  # Which of its calls; by default, all.
    kind: str = "transient"


class Expectation(Model):
    status: Literal["done", "escalated", "waiting"] | None = None
    reason: Text | None = None
    path: list[str] | None = None
    # By tool: how many, or a list of arguments that must have been sent.
    calls: dict[str, Any] = {}
    writes: dict[str, Any] = {}  # The same, of all the writes that took effect.
    not_called: Names = []
    output: Any = None
    reply: Any = None
    refused: list[Text] = []  # The sentence of each refusal, in any order.
    model_calls: Count | None = None

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not (self.model_fields_set - {"calls", "not_called"} or self.calls or self.not_called):
            raise Fault("missing-key", "this scenario expects nothing.", "Expect a `reason`.")
        for tool, wanted in (*self.calls.items(), *self.writes.items()):
            is_list = isinstance(wanted, list) and all(isinstance(a, Mapping) for a in wanted)
            if not is_list and type(wanted) is not int:
                raise Fault("wrong-type", f"the calls of {tool} are a count or a list of mappings.")
        check_text_tests([self.output, self.reply, self.calls, self.writes])
        return self

    @property
    def tools(self) -> list[str]:
        """The tools and prompts that it names."""
        return [*self.calls, *self.writes, *self.not_called]


class Setting(Model):
    """What a file may give for all its scenarios, and each of them may add to."""

    tools: dict[str, Annotated[list[Rule], one_or_more]] = {}
    real: bool | list[str] | None = None
    env: dict[str, Text] = {}


def _outright(read: Callable[[Any], float]) -> Any:
    return BeforeValidator(read), text_or_number


Offset = Annotated[float, *_outright(wait_of)]


class Signal(Model):
    """An event, which comes so long `after` its scenario or turn has begun."""

    short_form = "name"

    name: Text
    data: Any = None
    id: Text | None = None
    after: Offset = 0


def _signals(data: Any) -> Any:
    if isinstance(data, Mapping):
        return [{"name": name, "data": part} for name, part in data.items()]
    return data


Signals = Annotated[list[Signal], BeforeValidator(_signals)]


class Turn(Model):
    """A message in a conversation or, for any graph, the input of its thread's next run."""

    short_form = "say"

    say: Text | None = None
    input: dict[str, Any] | None = None
    replies: list[Any] = []
    answers: list[Any] = []
    events: Signals = []
    lasts: Offset | None = None  # The most time that passes.
    expect: Expectation | None = None

    @model_validator(mode="after")
    def _brings_something(self) -> Self:
        if self.say is None and self.input is None:
            raise Fault("missing-key", "a turn has `say` or `input`.", "Give it one.")
        return self


class Scenario(Setting):
    now: Annotated[float, *_outright(time_of)] | None = None  # When it begins.
    tenant: Text | None = None
    labels: dict[str, Text] = {}
    input: Any = None
    replies: list[Any] | dict[str, list[Any]] = []
    faults: list[Injection] = []
    answers: list[Any] = []
    events: Signals = []
    lasts: Offset | None = None  # The most time that passes.
    turns: list[Turn] = []
    expect: Expectation | None = None

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not self.expectations:
            raise Fault("missing-key", "'expect' is missing.", "Give the scenario or a turn one.")
        if self.turns and (self.answers or self.events or isinstance(self.input, str)):
            message = "with `turns`, `answers` and `events` go in a turn, and `input` is a mapping."
            raise Fault("conflicting-keys", message)
        if self.replies and any(turn.replies for turn in self.turns):
            raise Fault("conflicting-keys", "give `replies` to the scenario or to its turns.")
        return self

    @property
    def expectations(self) -> list[Expectation]:
        return [it for it in (self.expect, *(turn.expect for turn in self.turns)) if it]


class ScenarioFile(Setting):
    version: Version = 1
    graph: str | None = None
    scenarios: Annotated[dict[str, Scenario], Field(min_length=1)]


def read_scenarios(path: Path) -> tuple[ScenarioFile, Source, Path]:
    """Give a file's scenarios, its source, and its graph's path; or raise `GraphError`."""
    source = read_file(path)
    try:
        data = source.data
        if isinstance(data, dict):
            data = {k: v for k, v in data.items() if not k.startswith("x-")}
        file = ScenarioFile.model_validate(data)
        stem = path.name.rpartition(".test.")[0]
        beside = [
            p.name for s in ("yaml", "yml", "json") if (p := path.with_name(f"{stem}.{s}")).exists()
        ]
        return file, source, locate(file.graph or next(iter(beside), f"{stem}.yaml"), path.parent)
    except ValidationError as error:
        raise GraphError(source.problems(error)) from None
    except Fault as fault:
        raise GraphError([source.problem(("graph",), fault)]) from None


def scenario_files(given: str) -> list[Path]:
    """Find the scenario files that a path means: itself, those beside a graph, or a folder's."""
    if Path(given).is_dir():
        found = (p for s in SUFFIXES for p in Path(given).rglob(f"*{s}"))
        shown = (p for p in found if not any(n.startswith(".") for n in p.relative_to(given).parts))
        return sorted(path.resolve() for path in shown)
    try:
        path = locate(given)
    except Fault as fault:
        raise GraphError([Source(given, None).problem((), fault)]) from None
    if path.name.endswith(SUFFIXES):
        return [path]
    return [p for s in SUFFIXES if (p := path.with_name(path.stem + s)).exists()]
