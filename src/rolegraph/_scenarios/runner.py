"""Run a file's scenarios, each in an empty folder with a journal of its own, and judge them."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast
from unittest import mock

import networkx as nx

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import Fault
from rolegraph._checks import checked_graph
from rolegraph._graph.graph import Graph
from rolegraph._graph.source import locate, read_file
from rolegraph._graph.spec.edges import NAMED_ONLY
from rolegraph._graph.tools.declaration import tool as declare
from rolegraph._graph.tools.registry import Tool
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._hosts.local import LocalHost
from rolegraph._journal import Journal
from rolegraph._scenarios.clock import VirtualLoop
from rolegraph._scenarios.scripted_invoker import Script, ScriptedInvoker, matches, typed
from rolegraph._scenarios.spec import Expectation, Injection, Scenario, Setting, read_scenarios
from rolegraph._scenarios.validation import mistakes_in
from rolegraph._state.history import RunHistory
from rolegraph.errors import GraphError, RolegraphError
from rolegraph.run import Run
from rolegraph.testing import ScriptedModel

FAULT_KINDS = ("transient", "lost", "timeout", "invalid", "error")
# No call fails so by itself.
_NOT_OF_A_CALL = ("any", "doubt", "no_progress", "no_model", "escalated", *NAMED_ONLY)


@dataclass
class Result:
    name: str
    line: int | None
    ending: str = "no run"
    mistakes: list[str] = field(default_factory=list)
    edges: set[tuple[str, int]] = field(default_factory=set)
    calls: list[str] = field(default_factory=list)
    has_gaps: bool = False


class Suite:
    """One scenario file, and its graph. A wrong file or graph raises `GraphError`."""

    def __init__(self, path: Path) -> None:
        self.file, self.source, graph = read_scenarios(path)
        self._folder, self._path = path.parent, graph
        self._graphs: dict[frozenset[str], Graph] = {}
        self.graph = self._load({})
        if problems := list(mistakes_in(self.file, self.source, self._graph_for)):
            raise GraphError(problems)

    def _load(self, supplied: dict[str, Any]) -> Graph:
        graph = checked_graph(self._path, supplied, ScriptedModel([]))
        for member in graph.family():  # What the caller would supply can only be a stub.
            for name in set(member.needs) - member.tools.keys():
                stub = Tool.of(lambda *_, **__: None, name)
                policy = member.spec.policies.get(name)
                member.tools[name] = stub.under(policy) if policy else stub
        return graph

    def _graph_for(self, setting: Setting) -> Graph:
        """Give the graph in which stubs replace prompts and sub-agents, and stand for `...`."""
        family = self.graph.family()
        known = {name: it for member in family for name, it in member.tools.items()}
        is_open = any(member.is_open for member in family)
        supplied = {}
        for name in self.file.tools | setting.tools:
            old = known.get(name)
            if (old.prompt or old.is_graph) if old else is_open:
                supplied[name] = declare(effect=old.effect.kind if old else None)(lambda **_: None)
        if (key := frozenset(supplied)) not in self._graphs:
            self._graphs[key] = self._load(supplied) if supplied else self.graph
        return self._graphs[key]

    def run(self, name: str, extra: Injection | None = None) -> Result:
        scenario, file = self.file.scenarios[name], self.file
        real = file.real if scenario.real is None else scenario.real
        faults = [*filter(None, [extra]), *scenario.faults]
        script = Script(file.tools | scenario.tools, real or False, scenario.replies, faults)
        result = Result(name, self.source.problem(("scenarios", name), Fault("no-edge", "")).line)
        try:
            given = self._input(scenario)
            with (
                tempfile.TemporaryDirectory() as folder,
                contextlib.chdir(folder),
                mock.patch.dict(os.environ, file.env | scenario.env),
                asyncio.Runner(loop_factory=VirtualLoop) as loop,
            ):
                run, history, unused = loop.run(self._play(given, scenario, script))
        except (RolegraphError, Fault) as error:
            result.mistakes.append(str(error))
            return result
        result.ending = f"{run.status}: {run.reason}" if run.reason else run.status
        result.edges, result.calls = set(history.taken), [name for name, _ in script.calls]
        result.has_gaps = bool(script.gaps)
        result.mistakes += dict.fromkeys(script.gaps)
        result.mistakes += [f"{unused} of `answers` were never asked for"] * bool(unused)
        missed = (f for f in scenario.faults if script.struck[id(f)] < max(len(set(f.call)), 1))
        result.mistakes += [f"the fault of {fault.tool} never struck" for fault in missed]
        if script.unused_replies:
            result.mistakes.append(f"{script.unused_replies} of `replies` were never asked for")
        result.mistakes += _mistakes(scenario.expect, run, history, script)
        return result

    def _input(self, scenario: Scenario) -> Any:
        if isinstance(scenario.input, str):
            return read_file(locate(scenario.input, self._folder))
        return typed(scenario.input)

    async def _play(
        self, given: Any, scenario: Scenario, script: Script
    ) -> tuple[Run, RunHistory, int]:
        graph, journal, answers = self._graph_for(scenario), Journal(None), list(scenario.answers)
        invoker = functools.partial(
            ScriptedInvoker, script, cast(VirtualLoop, asyncio.get_running_loop())
        )
        lifecycle = Lifecycle(graph, journal, LocalHost(graph, journal, journal.store(), invoker))
        with contextlib.closing(journal):
            run = (await lifecycle.start(given, "scenario")).to_run()
            while run.pending and answers:
                batch = {r.id: typed(answers.pop(0)) for r in run.pending[: len(answers)]}
                run = (await lifecycle.resume(run.id, batch, Options(by="the scenario"))).to_run()
            return run, await journal.history(run.id), len(answers)

    def untaken(self, results: list[Result]) -> list[str]:
        taken = {edge for result in results for edge in result.edges}
        return [
            f"{place.file}:{place.line}: {node} -> {edge.kind} {edge.target or edge.reason}"
            for node, edges in self.graph.spec.edges.items()
            for index, edge in enumerate(edges)
            if (node, index) not in taken
            for place in [self.graph.source.problem(("edges", node, index), Fault("", ""))]
        ]

    def under_faults(self, result: Result) -> Iterator[dict[str, Any]]:
        """Fail each call of a scenario in turn, by each kind, and say where the run ends."""
        edges = (edge for some in self.graph.spec.edges.values() for edge in some)
        caught = (kind for edge in edges for kind in edge.catch if kind not in _NOT_OF_A_CALL)
        kinds = dict.fromkeys([*FAULT_KINDS, *caught])
        for tool, count in Counter(result.calls).items():
            for call in range(1, count + 1):
                endings = {}
                for kind in kinds:
                    end = self.run(result.name, Injection(tool=tool, call=[call], kind=kind))
                    endings[kind] = end.ending + " (off script)" * end.has_gaps
                yield {"scenario": result.name, "tool": tool, "call": call, "endings": endings}


def path_of(history: RunHistory) -> list[str]:
    return [visit.node for visit in history.path if visit.finished]


def _mistakes(expect: Expectation, run: Run, history: RunHistory, script: Script) -> Iterator[str]:
    found = {"status": run.status, "reason": run.reason, "output": run.output}
    found |= {"path": path_of(history), "model_calls": run.usage.model_calls}
    for key, value in found.items():
        if key in expect.model_fields_set and not matches(typed(getattr(expect, key)), value):
            why = f" ({run.failures[0].message})" if run.failures and key != "output" else ""
            yield f"{key} is {show(value, 400)}, not {show(getattr(expect, key), 400)}{why}"
    for tool, wanted in (*expect.calls.items(), *((name, 0) for name in expect.not_called)):
        made = [args for name, args in script.calls if name == tool]
        if isinstance(wanted, int):
            if len(made) != wanted:
                yield f"{tool} was called {len(made)} times, not {wanted}"
        elif not _pair_off(typed(wanted), made):
            yield f"{tool} was called with {show(made, 400)}, not {show(wanted, 400)}"


def _pair_off(wanted: list[Any], made: list[dict[str, Any]]) -> bool:
    """Whether each wanted call can be given a call of its own, with none left over."""
    fits: Any = nx.Graph()
    fits.add_edges_from(
        (i, ~j) for i, w in enumerate(wanted) for j, m in enumerate(made) if matches(w, m)
    )
    return len(wanted) == len(made) == len(nx.max_weight_matching(fits, maxcardinality=True))
