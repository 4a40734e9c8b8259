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

from rolegraph._base.diagnostics import Fault
from rolegraph._checks import checked_graph
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import identifier
from rolegraph._graph.source import Trail, locate, read_file
from rolegraph._graph.spec.edges import NAMED_ONLY
from rolegraph._graph.tools.declaration import tool as declare
from rolegraph._graph.tools.registry import Tool
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._hosts.local import LocalHost
from rolegraph._hosts.threads import Thread, message_input
from rolegraph._journal import Journal
from rolegraph._scenarios.clock import VirtualLoop
from rolegraph._scenarios.expectations import Deeds, unmet
from rolegraph._scenarios.matching import typed
from rolegraph._scenarios.scripted_invoker import Script, ScriptedInvoker
from rolegraph._scenarios.spec import Injection, Scenario, Setting, Turn, read_scenarios
from rolegraph._scenarios.surroundings import Surroundings
from rolegraph._scenarios.validation import mistakes_in
from rolegraph._state.frame import Frame
from rolegraph._state.run_keys import run_key
from rolegraph.errors import GraphError, RolegraphError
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
    tripped: set[tuple[str, str]] = field(default_factory=set)  # Rules, by tool and sentence.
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
                for ruler in (member, *reversed(member.callers)):
                    policy = ruler.spec.policies.get(name)
                    stub = stub.under(policy) if policy else stub
                member.tools[name] = stub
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
                loop.run(self._play(given, scenario, script, result))
        except (RolegraphError, Fault) as error:
            result.mistakes.append(str(error))
            return result
        result.calls, result.has_gaps = [name for name, _ in script.calls], bool(script.gaps)
        result.mistakes[:0] = dict.fromkeys(script.gaps)
        missed = (f for f in scenario.faults if script.struck[id(f)] < max(len(set(f.call)), 1))
        result.mistakes += [f"the fault of {fault.tool} never struck" for fault in missed]
        return result

    def _input(self, scenario: Scenario) -> Any:
        if isinstance(scenario.input, str):
            return read_file(locate(scenario.input, self._folder))
        return typed(scenario.input)

    async def _play(self, given: Any, scenario: Scenario, script: Script, result: Result) -> None:
        graph, journal = self._graph_for(scenario), Journal(None)
        invoker = functools.partial(
            ScriptedInvoker, script, cast(VirtualLoop, asyncio.get_running_loop())
        )
        lifecycle = Lifecycle(graph, journal, LocalHost(graph, journal, journal.store(), invoker))
        deeds, whose = Deeds(), Options(tenant=scenario.tenant, labels=scenario.labels)
        if scenario.now is not None:
            journal.schedule.skip(scenario.now - journal.schedule.now())
        with contextlib.closing(journal):
            for number, turn in enumerate(scenario.turns or [None], 1):
                if turn and not scenario.replies:
                    script.go_on_with(turn.replies)
                around = Surroundings(lifecycle, turn or scenario, scenario.tenant)
                await around.deliver()
                run = (
                    await around.play(await _begin(lifecycle, given, turn, number, whose))
                ).to_run()
                unused = len(around.answers)
                history = await journal.history(run_key(run.id, run.tenant))
                earlier, deeds = deeds, deeds.after(history, script.calls)
                result.ending = f"{run.status}: {run.reason}" if run.reason else run.status
                result.edges.update(history.taken)
                result.tripped = set(deeds.refusals.values())
                mistakes = [f"{unused} of `answers` were never asked for"] * bool(unused)
                is_last = number >= len(scenario.turns)
                if (is_last or not scenario.replies) and script.unused_replies:
                    mistakes.append(f"{script.unused_replies} of `replies` were never asked for")
                if turn and turn.expect:
                    mistakes += unmet(turn.expect, run, history, deeds.since(earlier))
                result.mistakes += [f"turn {number}: {it}" if turn else it for it in mistakes]
        if scenario.expect:
            result.mistakes += unmet(scenario.expect, run, history, deeds)

    def untripped(self, results: list[Result]) -> list[str]:
        tripped = {rule for result in results for rule in result.tripped}
        rules: list[tuple[Graph, Trail, str]] = []
        for graph in self.graph.family():
            for tool, policy in graph.spec.policies.items():
                rules += [(graph, (tool, "require", it), it) for it in policy.require]
                rules += [(graph, (tool, "quota"), it.sentence) for it in policy.quota]
        lines = (
            f"{place.file}:{place.line}: {trail[0]}: {sentence}"
            for graph, trail, sentence in rules
            if (identifier(str(trail[0])), sentence) not in tripped
            for place in [graph.source.problem(("policies", *trail), Fault("", ""))]
        )
        return list(dict.fromkeys(lines))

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


async def _begin(
    lifecycle: Lifecycle, given: Any, turn: Turn | None, number: int, whose: Options
) -> Frame:
    if turn is None:
        return await lifecycle.start(given, "scenario", whose)
    thread, id = Thread(lifecycle, "scenario", whose), f"turn-{number}"
    given = {**(given or {}), **typed(turn.input or {})}
    if turn.say is None:
        return await thread.run(given, id)
    given[message_input(lifecycle.graph)] = turn.say
    return await thread.chat(turn.say, given, None, id)
