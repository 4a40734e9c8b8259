"""A scenario file, as pydantic models, and how such files are found."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.source import Source, locate, read_file
from rolegraph._graph.spec.base import Count, Model, Names, Positive, Text, one_or_more
from rolegraph._graph.spec.graph import Version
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
    not_called: Names = []
    output: Any = None
    model_calls: Count | None = None

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not (self.model_fields_set - {"calls", "not_called"} or self.calls or self.not_called):
            raise Fault("missing-key", "this scenario expects nothing.", "Expect a `reason`.")
        for tool, wanted in self.calls.items():
            is_list = isinstance(wanted, list) and all(isinstance(a, Mapping) for a in wanted)
            if not is_list and type(wanted) is not int:
                raise Fault("wrong-type", f"the calls of {tool} are a count or a list of mappings.")
        return self


class Setting(Model):
    """What a file may give for all its scenarios, and each of them may add to."""

    tools: dict[str, Annotated[list[Rule], one_or_more]] = {}
    real: bool | list[str] | None = None
    env: dict[str, Text] = {}


class Scenario(Setting):
    input: Any = None
    replies: list[Any] | dict[str, list[Any]] = []
    faults: list[Injection] = []
    answers: list[Any] = []
    expect: Expectation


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
