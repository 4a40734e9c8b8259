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

    other_keys = "The call's result goes under `returns`."

    args: Annotated[dict[str, Any], "It applies only to calls with these arguments."] = {}
    times: Annotated[Positive | None, "It applies only to so many calls."] = None
    returns: Annotated[Any, "The call's result."] = None
    fails: Annotated[str | None, "The kind of failure that the call ends in."] = None
    message: Annotated[Text, "The failure's message."] = ""
    data: Annotated[Any, "The failure's data."] = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if ("returns" in self.model_fields_set) == bool(self.fails):
            raise Fault("conflicting-keys", "a stub has `returns` or `fails`.", "Give it one.")
        check_text_tests(self.args)
        return self


class Injection(Model):
    tool: Annotated[str, "A tool, or a node that prompts a model."]
    call: Annotated[
        list[Positive], one_or_more, "Which of its calls fail, from 1. By default, all."
    ] = []
    kind: Annotated[str, "A kind of failure, or lost or timeout."] = "transient"


class Expectation(Model):
    other_keys = "The fields of the run's output go under `output`."

    status: Annotated[
        Literal["done", "escalated", "waiting"] | None, "How the run stands at the end."
    ] = None
    reason: Annotated[Text | None, "The reason on the edge that ended the run."] = None
    path: Annotated[list[str] | None, "The nodes that were visited, in order."] = None
    calls: Annotated[dict[str, Any], "By tool: how many calls, or a list of their arguments."] = {}
    writes: Annotated[dict[str, Any], "All the writes that took effect, given as calls are."] = {}
    not_called: Annotated[Names, "Tools that were not called."] = []
    output: Annotated[Any, "The output. Mappings may leave keys out."] = None
    reply: Annotated[Any, "The run's reply."] = None
    refused: Annotated[list[Text], "The sentence of each refusal, in any order."] = []
    model_calls: Annotated[Count | None, "How many calls of models were made."] = None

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

    tools: Annotated[dict[str, Annotated[list[Rule], one_or_more]], "Stubs, by tool."] = {}
    real: Annotated[
        bool | list[str] | None, "The tools that may really be called, or true for all."
    ] = None
    env: Annotated[dict[str, Text], "Environment variables during the run."] = {}


def _outright(read: Callable[[Any], float]) -> Any:
    return BeforeValidator(read), text_or_number


Offset = Annotated[float, *_outright(wait_of)]


class Signal(Model):
    """An event, which comes so long `after` its scenario or turn has begun."""

    short_form = "name"

    name: Annotated[Text, "The event's name."]
    data: Annotated[Any, "What it carries."] = None
    id: Annotated[Text | None, "Its id."] = None
    after: Annotated[Offset, "How long after the start it comes, such as 2h."] = 0


def _signals(data: Any) -> Any:
    if isinstance(data, Mapping):
        return [{"name": name, "data": part} for name, part in data.items()]
    return data


Signals = Annotated[list[Signal], BeforeValidator(_signals)]


class Turn(Model):
    """A message in a conversation or, for any graph, the input of its thread's next run."""

    short_form = "say"

    say: Annotated[Text | None, "The user's message."] = None
    input: Annotated[dict[str, Any] | None, "Inputs of this turn, over the scenario's."] = None
    replies: Annotated[list[Any], "Models' replies in this turn, in order."] = []
    answers: Annotated[list[Any], "Answers to this turn's requests, in order."] = []
    events: Annotated[Signals, "The events that come in this turn."] = []
    lasts: Annotated[Offset | None, "The most time that passes."] = None
    expect: Annotated[Expectation | None, "What must come of this turn."] = None

    @model_validator(mode="after")
    def _brings_something(self) -> Self:
        if self.say is None and self.input is None:
            raise Fault("missing-key", "a turn has `say` or `input`.", "Give it one.")
        return self


class Scenario(Setting):
    now: Annotated[Annotated[float, *_outright(time_of)] | None, "When it begins."] = None
    tenant: Annotated[Text | None, "Whose run it is."] = None
    labels: Annotated[dict[str, Text], "The run's labels."] = {}
    input: Annotated[Any, "The run's input, or the path of a file."] = None
    replies: Annotated[
        list[Any] | dict[str, list[Any]], "Models' replies in order, or by node."
    ] = []
    faults: Annotated[list[Injection], "Calls that are made to fail."] = []
    answers: Annotated[list[Any], "Answers to the run's requests, in order."] = []
    events: Annotated[Signals, "The events that come."] = []
    lasts: Annotated[Offset | None, "The most time that passes."] = None
    turns: Annotated[list[Turn], "The turns of a conversation."] = []
    expect: Annotated[Expectation | None, "What must come of it."] = None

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
    version: Annotated[Version, "The version of this format."] = 1
    graph: Annotated[str | None, "The graph's path, if it is not the one beside this file."] = None
    scenarios: Annotated[dict[str, Scenario], Field(min_length=1), "The scenarios by name."]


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
